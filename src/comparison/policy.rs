//! What counts as a regression, and how sure the gate must be.

use crate::metric::HigherIsBetter;
use std::collections::BTreeMap;

/// What counts as a regression, and how sure the gate must be.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Policy {
    /// The share by which a metric may get worse, and exceptions by metric.
    pub threshold: f64,
    pub thresholds: BTreeMap<String, f64>,
    /// A pass shows that less than this share of configurations regressed.
    pub share: f64,
    pub delta: f64,
    pub higher_is_better: HigherIsBetter,
    /// Metrics that an oracle gives, and that are not compared.
    pub unwanted: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Policy {
            threshold: 0.1,
            thresholds: BTreeMap::new(),
            share: 0.05,
            delta: 0.05,
            higher_is_better: HigherIsBetter::default(),
            unwanted: vec![],
        }
    }
}

impl Policy {
    pub fn threshold(&self, metric: &str) -> f64 {
        self.thresholds.get(metric).copied().unwrap_or(self.threshold)
    }

    /// The logarithm of the factor that is still allowed. Rounding must not push a change of exactly that past it.
    pub(crate) fn log_threshold(&self, metric: &str) -> f64 {
        self.threshold(metric).ln_1p() + 1e-12
    }

    /// 1 where more is worse, and −1 where less is.
    pub fn sign(&self, metric: &str, unit: &str) -> f64 {
        self.higher_is_better.direction(metric, unit).sign()
    }
}
