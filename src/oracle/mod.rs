//! Sources of measurements: a table, a shell command, or a Cargo target.

pub mod cargo;
pub mod checkout;
pub mod command;
pub mod harness;
mod instructions;
pub mod process;
mod program;
pub mod reported;
pub mod setup;
pub mod table;
mod wanted;
mod watched;

pub use wanted::Wanted;
pub use watched::Watched;

use crate::error::Result;
use crate::space::Config;
use serde::{Deserialize, Serialize};

/// Of one run. Readers stop soon after it, so that a flood of them takes no memory.
const MAX_METRICS: usize = 2000;
/// A build that takes longer than this counts as hanging.
const BUILD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);

/// A source of measurements. Only [`Oracle::run`] is required.
///
/// The outer `Result` ends the study; the inner [`Attempt`] is about one configuration, and the study goes on.
pub trait Oracle {
    /// Runs a configuration once.
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>>;

    /// Readies a batch, so that its runs can be mixed with no other work between them.
    /// Configurations of earlier batches need not stay ready.
    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        Ok(configs.iter().map(|_| Ok(Prepared::default())).collect())
    }

    /// The readings that one special run settles, such as a count of instructions. The configuration is ready.
    fn run_once(&mut self, _config: &Config) -> Result<Attempt<Vec<Reading>>> {
        Ok(Ok(vec![]))
    }

    /// Whether readying this configuration would take no build.
    fn is_built(&self, _config: &Config) -> bool {
        true
    }

    /// The builds started so far, failed ones and checks included.
    fn builds(&self) -> usize {
        0
    }

    /// Whether a configuration gets past the stage at which another one failed, found out as cheaply as can be.
    fn passes(&mut self, config: &Config, stage: Stage) -> Result<bool> {
        Ok(attempt_in_full(self, config, stage)?.is_ok())
    }

    /// Whether values are looked up: they then never fail, cost nothing and need no repeats.
    fn is_recorded(&self) -> bool {
        false
    }
}

/// Builds a configuration, and runs it if `stage` lies past the build.
pub(crate) fn attempt_in_full(
    oracle: &mut (impl Oracle + ?Sized),
    config: &Config,
    stage: Stage,
) -> Result<Attempt<()>> {
    let mut attempt = oracle.prepare(std::slice::from_ref(config))?.remove(0).map(drop);
    if attempt.is_ok() && stage > Stage::Link {
        attempt = oracle.run_once(config)?.map(drop);
    }
    if attempt.is_ok() && stage > Stage::Link {
        attempt = oracle.run(config)?.and_then(Reading::all_usable).map(drop);
    }
    Ok(attempt)
}

/// What one configuration gave, or why it gave nothing.
pub type Attempt<T> = std::result::Result<T, Failure>;

/// One number from one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    pub unit: String,
    pub value: f64,
    /// For a number that is taken only once, its relative standard error.
    pub imprecision: f64,
}

impl Reading {
    pub fn new(name: impl Into<String>, unit: impl Into<String>, value: f64) -> Self {
        Reading { name: name.into(), unit: unit.into(), value, imprecision: 0.0 }
    }

    /// Why a value cannot be modelled, if it cannot. Beyond these sizes, squares of values and of ratios overflow.
    pub(crate) fn flaw(value: f64) -> Option<&'static str> {
        let is_usable = value == 0.0 || (1e-50..=1e50).contains(&value.abs());
        (!is_usable).then_some("is outside the limits for a value, which is 0 or has a size from 1e-50 to 1e50")
    }

    /// A run that gave NaN, an infinity or the like has failed.
    pub(crate) fn all_usable(readings: Vec<Reading>) -> Attempt<Vec<Reading>> {
        match readings.iter().find_map(|reading| Some((reading, Reading::flaw(reading.value)?))) {
            Some((Reading { name, value, .. }, flaw)) => {
                Err(Failure::new(Stage::Run, format!("`{name}` = {value:e} {flaw}")))
            }
            None => Ok(readings),
        }
    }
}

/// What is known about a configuration before it runs.
#[derive(Clone, Debug, Default)]
pub struct Prepared {
    /// Configurations with equal identities behave alike.
    pub identity: Option<String>,
    /// Numbers that are taken once, such as the size.
    pub readings: Vec<Reading>,
}

/// Where a configuration failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// What `cargo check` would find too.
    Compile,
    /// The rest of a build.
    Link,
    Run,
    Timeout,
}

/// Why a configuration has no value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    /// One line.
    pub reason: String,
    /// Whether the fault is plainly the configuration's own, so that another try would be wasted.
    #[serde(default)]
    pub lasting: bool,
    /// What the build or the run printed.
    #[serde(skip)]
    pub output: String,
}

impl Failure {
    pub fn new(stage: Stage, reason: impl Into<String>) -> Self {
        Failure { stage, reason: reason.into(), lasting: false, output: String::new() }
    }
}

/// A feature that cannot really be turned off in this subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmeasurable {
    pub feature: String,
    /// Whether some of its work can still be measured.
    pub partly: bool,
    pub reason: String,
}

/// An oracle that knows one metric's values.
pub struct Lookup<F> {
    metric: String,
    value_of: F,
}

impl<F: FnMut(&Config) -> f64> Lookup<F> {
    pub fn new(metric: impl Into<String>, value_of: F) -> Self {
        Lookup { metric: metric.into(), value_of }
    }
}

impl<F: FnMut(&Config) -> f64> Oracle for Lookup<F> {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        Ok(Ok(vec![Reading::new(&self.metric, "", (self.value_of)(config))]))
    }

    fn is_recorded(&self) -> bool {
        true
    }
}
