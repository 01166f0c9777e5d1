//! What to study and how. Flags, `fourier.toml` and `[package.metadata.fourier]` share these names.

use crate::error::{Error, Result, refuse, unknown};
use crate::oracle::cargo::features::Extras;
use crate::oracle::cargo::project::CargoFlags;
use crate::space::Rules;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Settings {
    #[command(flatten)]
    #[serde(flatten)]
    pub subject: SubjectFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub metrics: MetricFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub effort: EffortFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub rules: Rules,
    #[command(flatten)]
    #[serde(flatten)]
    pub extras: Extras,
    #[command(flatten)]
    #[serde(flatten)]
    pub cargo: CargoFlags,
    /// Only `check` takes these as flags.
    #[arg(skip)]
    #[serde(flatten)]
    pub gate: GateFlags,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "What to measure")]
pub struct SubjectFlags {
    /// A bench target [default: the only one]
    #[arg(long, value_name = "NAME", group = "subject")]
    pub bench: Option<String>,
    /// A bin target
    #[arg(long, value_name = "NAME", group = "subject")]
    pub bin: Option<String>,
    /// An example target
    #[arg(long, value_name = "NAME", group = "subject")]
    pub example: Option<String>,
    /// The library, for its size or build time
    #[arg(long, group = "subject")]
    pub lib: bool,
    /// A shell command, which gets FOURIER_FEATURES=a,b and has {features} replaced
    #[arg(long, value_name = "CMD", group = "subject")]
    pub command: Option<String>,
    /// A shell command that runs untimed before --command whenever the configuration changes
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Recorded measurements: the rows are the valid configurations
    #[arg(long, value_name = "FILE.csv", group = "subject")]
    pub table: Option<PathBuf>,
    /// A feature model in place of a manifest, with --command or `space`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bench", "bin", "example", "lib", "table"])]
    pub dimacs: Option<PathBuf>,
    /// Arguments for the bench, bin or example
    #[arg(last = true, value_name = "ARGS")]
    pub args: Vec<String>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "Metrics")]
pub struct MetricFlags {
    /// time, size, build-time, memory, instructions, a reported name, or a table's column; repeatable
    #[arg(long, value_name = "NAME")]
    pub metric: Vec<String>,
    /// Larger values are the better ones
    #[arg(long)]
    pub higher_is_better: bool,
    /// Only the benchmarks whose names match
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<String>,
    /// A table's column that is no option
    #[arg(long, value_name = "COLUMN")]
    pub ignore: Vec<String>,
    /// Only a table's rows with this value
    #[arg(long, value_name = "COLUMN=VALUE")]
    pub r#where: Vec<String>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "How far to go")]
pub struct EffortFlags {
    /// The error bound to prove; 0.15 is a typical error of 19% of the spread [default: 0.15]
    #[arg(long, allow_negative_numbers = true)]
    pub gamma: Option<f64>,
    /// The chance that a guarantee may fail [default: 0.05]
    #[arg(long, allow_negative_numbers = true)]
    pub delta: Option<f64>,
    /// At most this many configurations. Without --gamma, they go to the most accurate model [default: 1000]
    #[arg(long, value_name = "N")]
    pub budget: Option<std::num::NonZeroUsize>,
    /// For the whole study, such as 30m
    #[arg(long, value_name = "TIME")]
    pub time_limit: Option<String>,
    /// For one run [default: 100 times the first run, and at least 30s]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
    /// The most disk that builds keep between batches [default: 4GB]
    #[arg(long, value_name = "SIZE")]
    pub max_disk: Option<String>,
    /// The same seed and the same values give the same draws and the same model
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The folder for measurements and model.json [default: under fourier.out]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "The gate")]
pub struct GateFlags {
    /// How much worse counts as a regression: 10%, or METRIC=5% for one metric; repeatable [default: 10%]
    #[arg(long, value_name = "[METRIC=]PERCENT", allow_hyphen_values = true)]
    pub threshold: Vec<String>,
    /// A pass shows that fewer than this share of configurations regressed [default: 5%]
    #[arg(long, value_name = "PERCENT")]
    pub share: Option<String>,
    /// An intended slowdown, by its condition, such as 'checked & !simd'; repeatable
    #[arg(long, value_name = "EXPR")]
    pub accept: Vec<String>,
}

const SUBJECTS: [&str; 6] = ["bench", "bin", "example", "lib", "command", "table"];
const GROUPS: [&str; 3] = ["group-features", "mutually-exclusive-features", "at-least-one-of"];
/// Rules from every source hold together; for other settings the last source wins.
const ADDITIVE: [&str; 4] = ["constraint", "exclude-features", "accept", "threshold"];
const PATHS: [&str; 4] = ["table", "dimacs", "out", "target-dir"];

fn fields(settings: &Settings) -> Result<Map<String, Value>> {
    serde_json::to_value(settings).and_then(serde_json::from_value).map_err(|error| Error::Input(error.to_string()))
}

impl Settings {
    /// These flags on top of the settings in a folder's `fourier.toml`, on top of those in the manifest's metadata.
    pub fn over(self, dir: &Path, metadata: Option<&Value>) -> Result<Settings> {
        let path = dir.join("fourier.toml");
        let mut layers = Vec::from_iter(metadata.map(|table| read_layer(table, dir, "[package.metadata.fourier]")));
        if path.exists() {
            let text = crate::text::read(&path, bytesize::ByteSize::mb(1))?;
            let table: Value =
                toml::from_str(&text).map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
            layers.push(read_layer(&table, dir, &path.display().to_string()));
        }
        let unset = fields(&Settings::default())?;
        layers.push(Ok(fields(&self)?.into_iter().filter(|(key, value)| unset[key] != *value).collect()));
        let mut merged = Map::new();
        for layer in layers {
            let layer = layer?;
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

/// A file's settings, in the shapes that flags have.
fn read_layer(table: &Value, dir: &Path, source: &str) -> Result<Map<String, Value>> {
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
        let value = match value {
            Value::String(path) if PATHS.contains(&&*key) => dir.join(path).to_string_lossy().into(),
            _ if shape.is_array() => as_list(&key, value).into(),
            Value::Number(number) if accepts(&key, value).is_err() && accepts(&key, &"1".into()).is_ok() => {
                number.to_string().into()
            }
            other => other.clone(),
        };
        accepts(&key, &value).map(|_| (key, value)).map_err(|error| Error::Input(format!("`{written}`: {error}")))
    };
    let layer: Map<String, Value> = match table.as_object().map(|table| table.iter().map(setting).try_collect()) {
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
        Value::Bool(all) if key == "optional-deps" => Vec::from_iter(all.then(|| "*".to_owned())),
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

/// A time such as `90s` or `1h 30m`. A bare number is in seconds.
pub fn duration(flag: &str, text: Option<&String>) -> Result<Option<Duration>> {
    let parse = |text: &String| {
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let time = seconds
            .or_else(|| humantime::parse_duration(text).ok())
            .filter(|time| !time.is_zero() && time.as_secs() < 1 << 32);
        time.ok_or_else(|| Error::Input(format!("--{flag} takes a time such as 500ms, 30s or 1h, not `{text}`")))
    };
    text.map(parse).transpose()
}
