//! The given settings on top of `fourier.toml`, on top of the manifest's metadata.

use super::Settings;
use crate::error::{Error, Result, refuse, unknown};
use crate::oracle::cargo::project::Project;
use crate::space::{parse_rule, split_names};
use cargo_metadata::Package;
use itertools::Itertools;
use serde_json::{Map, Value};
use std::path::Path;

const SUBJECTS: [&str; 6] = ["bench", "bin", "example", "lib", "command", "table"];
const GROUPS: [&str; 3] = ["group-features", "mutually-exclusive-features", "at-least-one-of"];
const LISTS: [&str; 5] = ["features", "include-features", "exclude-features", "optional-deps", "dep-features"];
/// Rules from every source hold together; for other settings the last source wins.
const ADDITIVE: [&str; 4] = ["constraint", "exclude-features", "accept", "threshold"];
const PATHS: [&str; 4] = ["table", "dimacs", "out", "target-dir"];

fn fields(settings: &Settings) -> Result<Layer> {
    serde_json::to_value(settings).and_then(serde_json::from_value).map_err(|error| Error::Input(error.to_string()))
}

type Layer = Map<String, Value>;

/// The settings in a folder's `fourier.toml`, if it has one.
fn file_layer(dir: &Path) -> Result<Layer> {
    let path = dir.join("fourier.toml");
    if !path.exists() {
        return Ok(Layer::new());
    }
    let table: Value =
        toml::from_str(&crate::files::read_text(&path, bytesize::ByteSize::mb(1))?).map_err(|error| {
            let shown = error.to_string().lines().map(|line| format!("{line:.200}")).join("\n");
            Error::Input(format!("{}: {shown}", path.display()))
        })?;
    read_layer(&table, dir, &path.display().to_string())
}

impl Settings {
    /// These on top of a package's settings, on top of its workspace's.
    /// Also gives the features that the workspace's rules name, and that only other members have.
    pub(crate) fn over_project(self, project: &Project) -> Result<(Settings, Vec<String>)> {
        let (workspace, root) = (&project.metadata, project.metadata.workspace_root.as_std_path());
        let in_manifest = |metadata: &Value, dir: &Path, source: &str| {
            metadata.get("fourier").map_or(Ok(Layer::new()), |table| read_layer(table, dir, source))
        };
        // Where the workspace's root is a package too, the file there is that package's own.
        let is_virtual = !workspace
            .workspace_packages()
            .iter()
            .any(|member| member.manifest_path.parent() == Some(&workspace.workspace_root));
        let mut shared = [
            in_manifest(&workspace.workspace_metadata, root, "[workspace.metadata.fourier]")?,
            if is_virtual { file_layer(root)? } else { Layer::new() },
        ];
        let is_others = |name: &str| {
            !offers(&project.package, name) && workspace.workspace_packages().iter().any(|member| offers(member, name))
        };
        let of_other_members = shared.iter_mut().flat_map(|layer| leave_out(layer, &is_others)).unique().collect();
        let own = [
            in_manifest(&project.package.metadata, project.root(), "[package.metadata.fourier]")?,
            file_layer(project.root())?,
        ];
        Ok((self.over(shared.into_iter().chain(own))?, of_other_members))
    }

    /// Whether the folder's own `fourier.toml` names a file that stands in for a package.
    pub(crate) fn stand_in_for_a_package(dir: &Path) -> Result<bool> {
        let is_outside = !dir.join("Cargo.toml").exists();
        Ok(is_outside && file_layer(dir)?.keys().any(|key| key == "table" || key == "dimacs"))
    }

    /// These on top of those in a folder's `fourier.toml`.
    pub fn over_folder(self, dir: &Path) -> Result<Settings> {
        self.over([file_layer(dir)?])
    }

    fn over(self, layers: impl IntoIterator<Item = Layer>) -> Result<Settings> {
        let unset = fields(&Settings::default())?;
        let flags = fields(&self)?.into_iter().filter(|(key, value)| unset[key] != *value).collect();
        let mut merged = Map::new();
        for layer in layers.into_iter().chain([flags]) {
            // Another subject comes with its own setup and arguments.
            if SUBJECTS.iter().any(|key| layer.get(*key).is_some_and(|value| merged.get(*key) != Some(value)))
                && SUBJECTS.iter().any(|key| merged.contains_key(*key))
            {
                merged.retain(|key, _| !SUBJECTS.contains(&key.as_str()) && !["setup", "args"].contains(&key.as_str()));
            }
            for (key, value) in layer {
                match (merged.get_mut(&key), value) {
                    (Some(Value::Array(earlier)), Value::Array(later))
                        if ADDITIVE.contains(&&*key) || GROUPS.contains(&&*key) =>
                    {
                        earlier.extend(later)
                    }
                    (_, value) => drop(merged.insert(key, value)),
                }
            }
        }
        let mut settings: Settings =
            serde_json::from_value(merged.into()).map_err(|error| Error::Input(error.to_string()))?;
        (settings.cargo.manifest_path, settings.cargo.package) = (self.cargo.manifest_path, self.cargo.package);
        Ok(settings)
    }
}

/// Whether a package has a feature or a dependency with this name, or the dependency in `DEP/FEATURE`.
fn offers(package: &Package, name: &str) -> bool {
    let dependency = name.split('/').next().unwrap_or(name);
    package.features.contains_key(name)
        || package.dependencies.iter().any(|other| other.rename.as_ref().unwrap_or(&other.name) == dependency)
}

/// Takes names out of a layer's lists of features. Gives those of them that its rules name, which must count as off.
fn leave_out(layer: &mut Layer, is_absent: &dyn Fn(&str) -> bool) -> Vec<String> {
    let texts = |value: &Value| serde_json::from_value::<Vec<String>>(value.clone()).unwrap_or_default();
    for (_, value) in
        layer.iter_mut().filter(|(key, _)| LISTS.contains(&key.as_str()) || GROUPS.contains(&key.as_str()))
    {
        let lists = texts(value)
            .chunks(1)
            .map(|list| split_names(list).filter(|name| !is_absent(name)).join(","))
            .collect_vec();
        *value = lists.into_iter().filter(|list| !list.is_empty()).collect();
    }
    let rules = ["constraint", "accept"].iter().filter_map(|key| layer.get(*key)).flat_map(texts);
    let named = rules
        .filter_map(|text| parse_rule(&text).ok())
        .flat_map(|rule| rule.variables().into_iter().cloned().collect_vec());
    named.filter(|name| is_absent(name)).collect()
}

/// A file's settings, in the shapes that flags have.
fn read_layer(table: &Value, dir: &Path, source: &str) -> Result<Layer> {
    let unset = fields(&Settings::default())?;
    let accepts = |key: &str, value: &Value| {
        serde_json::from_value::<Settings>(Map::from_iter([(key.to_owned(), value.clone())]).into())
    };
    let setting = |(written, value): (&String, &Value)| {
        let key = written.replace('_', "-");
        let key = match key.as_str() {
            "skip" => "exclude-features".to_owned(),
            "constraints" | "metrics" => key.trim_end_matches('s').to_owned(),
            _ => key,
        };
        let Some(shape) = unset.get(&key) else { return Err(unknown("setting", written, unset.keys())) };
        // A flag's value has no type, so `500` and "500" are the same.
        let retyped = match value {
            _ if shape.is_array() => Some(as_list(&key, value).into()),
            Value::Number(number) if accepts(&key, value).is_err() => Some(number.to_string().into()),
            Value::String(text) if accepts(&key, value).is_err() => text.parse().ok(),
            _ => None,
        };
        let value = retyped.filter(|value| accepts(&key, value).is_ok()).unwrap_or_else(|| value.clone());
        let path = value.as_str().filter(|_| PATHS.contains(&&*key)).map(|path| dir.join(path));
        let value = path.map_or(value, |path| path.to_string_lossy().into());
        accepts(&key, &value).map(|_| (key, value)).map_err(|error| Error::Input(format!("`{written}`: {error}")))
    };
    let layer: Layer = match table.as_object().map(|table| table.iter().map(setting).try_collect()) {
        Some(Ok(layer)) => layer,
        Some(Err(error)) => refuse!("{source}: {error}"),
        None => refuse!("{source} must be a table of settings"),
    };
    if let [first, second, ..] = SUBJECTS.iter().filter(|key| layer.contains_key(**key)).collect_vec()[..] {
        refuse!("{source} names two subjects, `{first}` and `{second}`");
    }
    Ok(layer)
}

/// The texts that the flag would be given, once each.
fn as_list(key: &str, value: &Value) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::Array(_) => as_list("", value).join(","),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match value {
        Value::Bool(all) if ["optional-deps", "higher-is-better"].contains(&key) => {
            Vec::from_iter(all.then(|| "*".to_owned()))
        }
        Value::Object(pairs) => pairs.iter().map(|(name, value)| format!("{name}={}", text(value))).collect(),
        // `["a", "b"]` is one group, and `[["a", "b"], ["c", "d"]]` is two.
        Value::Array(items)
            if GROUPS.contains(&key)
                && !items.is_empty()
                && items.iter().all(|item| item.as_str().is_some_and(|name| !name.contains([',', ' ']))) =>
        {
            vec![text(value)]
        }
        Value::Array(items) => items.iter().map(text).collect(),
        other => vec![text(other)],
    }
}
