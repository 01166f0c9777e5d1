//! The JSON of `check`.

use super::shared::Condition;
use crate::job;
use crate::progress::StopReason;
use crate::strategy::gate::{self, GateVerdict, RegressionKind};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Of `check`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub verdict: GateVerdict,
    pub measured: usize,
    pub clean: usize,
    pub needed: usize,
    pub unsettled: usize,
    pub equal_executables: usize,
    pub absent: f64,
    pub limit: Option<StopReason>,
    pub built: usize,
    pub unbuildable: Vec<Condition>,
    pub failed_on_base: Vec<FailedOnBase>,
    pub untracked: Vec<String>,
    /// Only a pass has one.
    pub guarantee: Option<Guarantee>,
    pub regressions: Vec<Regression>,
    pub added: Unmatched,
    pub removed: Unmatched,
}

/// A configuration with nothing to compare with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedOnBase {
    pub features: Vec<String>,
    pub reason: String,
}

/// At confidence 1 − `delta`, under `share` of the configurations are worse by more than their threshold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guarantee {
    pub delta: f64,
    pub share: f64,
    pub threshold: f64,
    pub thresholds: BTreeMap<String, f64>,
}

/// A confirmed regression: a metric with its change, or a failure with its reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regression {
    pub metric: Option<String>,
    pub features: Vec<String>,
    pub when: Option<Condition>,
    pub change: Option<f64>,
    pub reason: Option<String>,
    /// Shows it again.
    pub command: String,
}

/// What only one revision has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmatched {
    pub features: Vec<String>,
    pub metrics: Vec<String>,
}

impl Check {
    pub(crate) fn of(check: &job::Check, command: impl Fn(&gate::Regression) -> String) -> Check {
        let job::Check { spaces: [base, new], policy, result, .. } = check;
        let regression = |regression: &gate::Regression| {
            let (metric, change, reason) = match &regression.kind {
                RegressionKind::Worse { metric, samples } => {
                    (Some(metric.clone()), Some(samples.typical_change()), None)
                }
                RegressionKind::Broken(failure) => (None, None, Some(failure.reason.clone())),
            };
            let when = regression.when.as_ref().map(|when| Condition::of(base, when));
            Regression {
                metric,
                features: new.names(&regression.pair[1]),
                when,
                change,
                reason,
                command: command(regression),
            }
        };
        let failed_on_base = result
            .base_failures()
            .map(|(config, failure)| FailedOnBase { features: base.names(config), reason: failure.reason.clone() });
        let (features, metrics) = (check.unmatched_features(), result.unmatched());
        let [removed, added] = [0, 1].map(|side| Unmatched {
            features: features[side].iter().copied().cloned().collect(),
            metrics: metrics[side].iter().copied().cloned().collect(),
        });
        let guarantee = Guarantee {
            delta: policy.delta,
            share: policy.share,
            threshold: policy.threshold,
            thresholds: policy.thresholds.clone(),
        };
        Check {
            verdict: result.verdict,
            measured: result.comparisons.len(),
            clean: result.clean,
            needed: result.needed,
            unsettled: result.unsettled,
            equal_executables: result.equal_executables(),
            absent: result.absent,
            limit: result.limit,
            built: result.built,
            unbuildable: result.unbuildable.iter().map(|rule| Condition::of(base, rule)).collect(),
            failed_on_base: failed_on_base.collect(),
            untracked: check.untracked.clone(),
            guarantee: (result.verdict == GateVerdict::Pass).then_some(guarantee),
            regressions: result.regressions.iter().map(regression).collect(),
            added,
            removed,
        }
    }
}
