//! What building or running one configuration gives: readings, or a failure.

use serde::{Deserialize, Serialize};

/// The most metrics of one run. Readers stop soon after it, so that a flood of them takes no memory.
pub const MAX_METRICS: usize = 2000;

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
    #[serde(default, rename = "lasting")]
    pub is_permanent: bool,
    /// What the build or the run printed.
    #[serde(skip)]
    pub output: String,
}

impl Failure {
    pub fn new(stage: Stage, reason: impl Into<String>) -> Self {
        Failure { stage, reason: reason.into(), is_permanent: false, output: String::new() }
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
