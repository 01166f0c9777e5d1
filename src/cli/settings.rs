//! What to study and how. Flags, `fourier.toml` and `[package.metadata.fourier]` share these names.

use crate::error::{Error, Result};
use crate::metric::HigherIsBetter;
use crate::oracle::cargo::features::Extras;
use crate::oracle::cargo::project::CargoFlags;
use crate::space::Rules;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use std::path::PathBuf;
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
    /// Larger values are the better ones: of this metric, or with no name, of all that are not a time or built in; repeatable
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    pub higher_is_better: Vec<String>,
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
    #[arg(long, allow_negative_numbers = true, value_parser = fraction)]
    pub gamma: Option<f64>,
    /// The chance that a guarantee may fail [default: 0.05]
    #[arg(long, allow_negative_numbers = true, value_parser = fraction)]
    pub delta: Option<f64>,
    /// At most this many configurations. Without --gamma, they go to the most accurate model [default: 1000]
    #[arg(long, value_name = "N", value_parser = whole_number)]
    pub budget: Option<NonZeroUsize>,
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
    /// How much worse counts as a regression: 10%, or METRIC=5% for one metric; repeatable [default: 10%, and build-time=25%]
    #[arg(long, value_name = "[METRIC=]PERCENT", allow_hyphen_values = true)]
    pub threshold: Vec<String>,
    /// A pass shows that fewer than this share of configurations regressed [default: 5%]
    #[arg(long, value_name = "PERCENT")]
    pub share: Option<String>,
    /// An intended slowdown, by its condition, such as 'checked & !simd'; repeatable
    #[arg(long, value_name = "EXPR")]
    pub accept: Vec<String>,
}

impl MetricFlags {
    pub fn higher_is_better(&self) -> HigherIsBetter {
        let (all, names): (Vec<String>, _) = self.higher_is_better.iter().cloned().partition(|name| name == "*");
        HigherIsBetter { all_others: !all.is_empty(), names }
    }
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "expected a number between 0 and 1, such as 0.1")
}

fn whole_number(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1")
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
