//! A package's features as a [`Definition`], with Cargo's implications.

use super::project::Project;
use super::resolver::{Entry, Resolver};
use super::target::Target;
use super::varied_settings::VariedSetting;
use super::{forced, other_tools};
use crate::attempt::Unmeasurable;
use crate::error::{Error, Result, unknown};
use crate::space::{Definition, Feature, Formula, Rule, Rules, Space, split_names};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// What varies beyond the features that a package names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ExtraOptions {
    /// Also vary optional dependencies: all of them, or those named
    pub optional_deps: Vec<String>,
    /// Also vary every feature of these direct dependencies
    pub dep_features: Vec<String>,
    /// Vary a setting, such as opt-level=3,2,s; also lto, codegen-units, panic, target-cpu. The first value is the default
    pub vary: Vec<String>,
}

/// Features that the settings name, and that the package may lack. They count as off.
#[derive(Clone, Default)]
pub struct MayBeAbsent {
    /// Any feature: the settings were written for another revision.
    pub any: bool,
    /// Those that the workspace's rules name, and that only other members have.
    pub of_other_members: Vec<String>,
}

/// A package's space, and what was learned while reading it.
pub struct Described {
    pub space: Space,
    pub unmeasurable: Vec<Unmeasurable>,
    pub notes: Vec<String>,
}

pub fn describe(
    project: &mut Project,
    target: Option<&Target>,
    rules: &Rules,
    extras: &ExtraOptions,
    absent: &MayBeAbsent,
) -> Result<Described> {
    let required = target.map_or(&[][..], |target| &target.required_features);
    let named = rules.mentioned()?.into_iter().chain(required.iter().cloned());
    let mut of_dependencies =
        named.filter(|name| name.contains('/') && !absent.of_other_members.contains(name)).collect_vec();
    if !of_dependencies.is_empty() || !extras.dep_features.is_empty() || target.is_some() {
        project.resolve()?;
    }
    for dependency in split_names(&extras.dep_features) {
        let features = Resolver(&project.metadata).direct(&project.package, dependency)?.features.keys();
        of_dependencies.extend(features.filter(|name| *name != "default").map(|name| format!("{dependency}/{name}")));
    }
    let keeps_default = required.iter().any(|name| name == "default") || other_tools::hides_defaults(&project.package);
    let mut definition = own_features(project, extras, absent, keeps_default)?;
    add_dependency_features(&mut definition, project, of_dependencies.into_iter().unique().collect())?;
    let mut notes = other_tools::apply(&project.package.metadata, &mut definition);
    let settings: Vec<VariedSetting> =
        extras.vary.iter().map(|text| VariedSetting::parse(text, target)).try_collect()?;
    settings.iter().for_each(|setting| add_setting(&mut definition, setting));
    let mut definition = with_rules(definition, rules, extras, absent)?;
    for name in required {
        definition.feature(name)?.always = true;
        notes.push(format!("`{name}` is always on: it is in the target's required-features"));
    }
    let unmeasurable =
        target.map_or(Ok(vec![]), |target| forced::find_unmeasurable(project, target, &mut definition))?;
    let mut space = definition.build()?;
    space.columns = settings.into_iter().map(|setting| setting.name).unique().collect();
    Ok(Described { space, unmeasurable, notes })
}

/// Adds a feature for each value of a setting. The first is the default.
fn add_setting(definition: &mut Definition, setting: &VariedSetting) {
    let names = setting.features();
    for (index, name) in names.iter().enumerate() {
        definition.features.push(Feature { name: name.clone(), default: index == 0, ..Feature::default() });
    }
    let text = format!("{} takes one of its values at a time", setting.name);
    definition.rules.push(Rule { text, formula: Formula::ExactlyOne(Formula::each(names)) });
}

fn with_rules(
    mut definition: Definition,
    rules: &Rules,
    extras: &ExtraOptions,
    absent: &MayBeAbsent,
) -> Result<Definition> {
    // What --vary and --dep-features ask for stays varied under --include-features.
    let is_extra = |name: &&String| {
        let is_of_a_named_dependency =
            name.split_once('/').is_some_and(|(owner, _)| split_names(&extras.dep_features).contains(&owner));
        let is_excluded = split_names(&rules.exclude_features).contains(&name.as_str());
        (name.contains('=') || is_of_a_named_dependency) && !is_excluded
    };
    let stay_varied = definition.features.iter().map(|feature| &feature.name).filter(is_extra).cloned().collect_vec();

    // A feature that the package lacks is added, so that rules can name it, and is then kept off.
    let real_features = definition.features.len();
    let may_be_absent = rules.mentioned()?.into_iter().filter(|name| absent.any && name != "default");
    for name in may_be_absent.chain(absent.of_other_members.clone()) {
        if definition.feature(&name).is_err() {
            definition.features.push(Feature { name, ..Feature::default() });
        }
    }
    let mut definition = rules.apply(definition)?;
    definition.features[real_features..]
        .iter_mut()
        .for_each(|feature| (feature.varied, feature.always) = (false, false));
    for name in stay_varied {
        definition.feature(&name)?.varied = true;
    }
    Ok(definition)
}

/// With `keeps_default`, `default` is a feature like any other.
fn own_features(
    project: &Project,
    extras: &ExtraOptions,
    absent: &MayBeAbsent,
    keeps_default: bool,
) -> Result<Definition> {
    let (package, path) = (&project.package, project.package.manifest_path.as_std_path());
    // Cargo's metadata shows `a = ["dep:a"]` and the implicit feature of an optional dependency alike.
    let manifest = crate::files::read_text(path, bytesize::ByteSize::mb(16))?;
    let manifest: toml::Table =
        manifest.parse().map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
    let is_written = |name: &str| manifest.get("features").is_some_and(|features| features.get(name).is_some());
    let defaults = package.features.get("default").map_or(&[][..], Vec::as_slice);
    // `default` is only a list of other features, unless it reaches into a dependency itself.
    let default_is_option =
        keeps_default || defaults.iter().any(|entry| !matches!(Entry::parse(entry), Entry::Feature(_)));
    let implied = |entries: &[String]| -> Vec<String> {
        let expanded = entries.iter().flat_map(|entry| {
            if entry == "default" && !default_is_option { defaults } else { std::slice::from_ref(entry) }
        });
        expanded
            .filter_map(|entry| Entry::parse(entry).own_feature(package))
            .filter(|name| default_is_option || *name != "default")
            .map(str::to_owned)
            .collect()
    };
    let optional = split_names(&extras.optional_deps).collect_vec();
    let features =
        package.features.iter().filter(|(name, _)| default_is_option || *name != "default").map(|(name, entries)| {
            Feature {
                name: name.clone(),
                implies: implied(entries),
                // Without the optional dependencies that `default` names, the defaults could not be measured.
                varied: is_written(name)
                    || defaults.contains(name)
                    || optional.contains(&"*")
                    || optional.contains(&name.as_str()),
                always: false,
                default: name == "default" || implied(defaults).contains(name),
            }
        });
    let mut definition = Definition { features: features.collect(), rules: vec![] };
    optional
        .iter()
        .filter(|name| **name != "*" && !absent.any)
        .try_for_each(|name| definition.feature(name).map(drop))?;
    Ok(definition)
}

/// Adds features named `DEP/FEATURE`, with the implications among them and from the package's own.
fn add_dependency_features(definition: &mut Definition, project: &Project, names: Vec<String>) -> Result<()> {
    let (resolver, package) = (Resolver(&project.metadata), &project.package);
    let mut nodes = Vec::new();
    for name in &names {
        let (dependency, feature) = name.split_once('/').expect("it was picked for its slash");
        let owner = resolver.direct(package, dependency)?;
        if !owner.features.contains_key(feature) {
            return Err(unknown(
                "feature",
                name,
                owner.features.keys().map(|feature| format!("{dependency}/{feature}")),
            ));
        }
        nodes.push((&owner.id, feature));
        let implies = Entry::parse(name).own_feature(package).map(str::to_owned).into_iter().collect();
        definition.features.push(Feature { name: name.clone(), implies, varied: true, ..Feature::default() });
    }
    for feature in definition.features.iter_mut().filter(|_| !names.is_empty()) {
        let reached = resolver.turned_on(package, &feature.name, &|_| false);
        feature.implies.extend(
            names
                .iter()
                .zip(&nodes)
                .filter(|(name, node)| **name != feature.name && reached.contains(node))
                .map(|(name, _)| name.clone()),
        );
    }
    Ok(())
}
