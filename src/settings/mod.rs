//! What to study, and how. Each field is the flag with the same name, and takes the same text.
//!
//! A job puts the settings that it is given on top of those in `fourier.toml` and `[package.metadata.fourier]`. A field
//! that is left at its default is not set, so the files decide it.

mod layers;

pub use crate::oracle::cargo::features::ExtraOptions;
pub use crate::oracle::cargo::project::CargoSettings;
pub use crate::space::Rules;

use crate::error::{Error, Result, refuse};
use crate::metric::HigherIsBetter;
use crate::strategy::Goal;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Room for a few build folders of a mid-sized crate. Less means building dependencies again more often.
const DEFAULT_MAX_DISK: &str = "4GB";

/// All settings, in the groups of `cargo fourier --help`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Settings {
    #[serde(flatten)]
    pub subject: SubjectSettings,
    #[serde(flatten)]
    pub metrics: MetricSettings,
    #[serde(flatten)]
    pub effort: EffortSettings,
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(flatten)]
    pub extras: ExtraOptions,
    #[serde(flatten)]
    pub cargo: CargoSettings,
    #[serde(flatten)]
    pub gate: GateSettings,
}

/// What to measure: at most one of a bench, a bin, an example, the library, a command and a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct SubjectSettings {
    pub bench: Option<String>,
    pub bin: Option<String>,
    pub example: Option<String>,
    pub lib: bool,
    pub command: Option<String>,
    pub setup: Option<String>,
    pub table: Option<PathBuf>,
    pub dimacs: Option<PathBuf>,
    /// What follows `--` on the command line.
    pub args: Vec<String>,
}

/// Which numbers to take, and which rows and columns of a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct MetricSettings {
    pub metric: Vec<String>,
    /// `*` stands for the flag with no name.
    pub higher_is_better: Vec<String>,
    pub filter: Option<String>,
    pub ignore: Vec<String>,
    pub r#where: Vec<String>,
}

/// How far to go, and where the results are stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct EffortSettings {
    pub gamma: Option<f64>,
    pub delta: Option<f64>,
    pub budget: Option<NonZeroUsize>,
    /// Such as `90s` or `1h 30m`.
    pub time_limit: Option<String>,
    pub timeout: Option<String>,
    /// Such as `4GB`.
    pub max_disk: Option<String>,
    pub seed: Option<u64>,
    pub out: Option<PathBuf>,
}

/// What the gate takes for a regression. Other jobs pass over these.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct GateSettings {
    /// Such as `10%` or `size=1%`.
    pub threshold: Vec<String>,
    pub share: Option<String>,
    pub accept: Vec<String>,
}

impl SubjectSettings {
    /// Whether a Cargo target is named.
    pub(crate) fn names_a_target(&self) -> bool {
        self.lib || self.bench.is_some() || self.bin.is_some() || self.example.is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let named = [&self.bench, &self.bin, &self.example, &self.command].into_iter().flatten().count();
        if named + usize::from(self.lib) + usize::from(self.table.is_some()) > 1 {
            refuse!("name only one of a bench, a bin, an example, the library, a command and a table");
        }
        if self.command.is_none() && self.setup.is_some() {
            refuse!("--setup goes with --command");
        }
        if !self.args.is_empty() && (self.command.is_some() || self.table.is_some()) {
            refuse!(
                "arguments after `--` go to a bench, a bin or an example; a command takes its own inside its quotes"
            );
        }
        Ok(())
    }
}

impl MetricSettings {
    pub(crate) fn higher_is_better(&self) -> HigherIsBetter {
        let (all, names): (Vec<String>, _) = self.higher_is_better.iter().cloned().partition(|name| name == "*");
        HigherIsBetter { all_others: !all.is_empty(), names }
    }
}

impl EffortSettings {
    pub(crate) fn goal(&self) -> Result<Goal> {
        let usual = Goal::default();
        Goal { gamma: self.gamma.unwrap_or(usual.gamma), delta: self.delta.unwrap_or(usual.delta) }.checked()
    }

    /// When the time limit ends, if its clock starts now.
    pub(crate) fn deadline(&self) -> Result<Option<Instant>> {
        Ok(duration("time-limit", self.time_limit.as_ref())?.map(|limit| Instant::now() + limit))
    }

    pub(crate) fn run_timeout(&self) -> Result<Option<Duration>> {
        duration("timeout", self.timeout.as_ref())
    }

    pub(crate) fn disk_cap(&self) -> Result<u64> {
        let size = self.max_disk.as_deref().unwrap_or(DEFAULT_MAX_DISK).parse::<ByteSize>();
        Ok(size.map_err(|error| Error::Input(format!("--max-disk: {error}")))?.as_u64())
    }
}

/// A time such as `90s` or `1h 30m`. A bare number is in seconds.
fn duration(flag: &str, text: Option<&String>) -> Result<Option<Duration>> {
    let parse = |text: &String| {
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let time = seconds
            .or_else(|| humantime::parse_duration(text).ok())
            .filter(|time| !time.is_zero() && time.as_secs() < 1 << 32);
        time.ok_or_else(|| Error::Input(format!("--{flag} takes a time such as 500ms, 30s or 1h, not `{text}`")))
    };
    text.map(parse).transpose()
}
