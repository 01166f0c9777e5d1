//! What the gate found.

use crate::attempt::Failure;
use crate::comparison::{Comparison, Pair, Samples};
use crate::progress::StopReason;
use crate::space::{Config, Literal};
use std::collections::{BTreeMap, BTreeSet};

/// The gate's answer.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateVerdict {
    Pass,
    Regressed,
    Inconclusive,
}

/// A regression that fresh runs confirmed.
pub struct Regression {
    pub pair: Pair,
    pub kind: RegressionKind,
    /// The smallest condition found under which every configuration tried had regressed, in the base's options.
    /// Flipping any one of its options alone undid it. `None` where no such condition was found.
    pub when: Option<Vec<Literal>>,
}

/// What happened to a configuration that regressed.
pub enum RegressionKind {
    Worse { metric: String, samples: Samples },
    Broken(Failure),
}

/// What the gate found, and what its verdict rests on.
pub struct GateResult {
    pub verdict: GateVerdict,
    pub regressions: Vec<Regression>,
    pub comparisons: BTreeMap<Pair, Comparison>,
    /// Uniform draws that were clean, that noise left open (with the defaults), and that a pass needs.
    pub clean: usize,
    pub unsettled: usize,
    pub needed: usize,
    /// Whether every configuration was drawn.
    pub exhaustive: bool,
    /// The share of draws that the new revision does not have.
    pub absent: f64,
    /// Conditions under which the base does not build, and which were no longer drawn.
    pub unbuildable: Vec<Vec<Literal>>,
    pub limit: Option<StopReason>,
    pub built: usize,
}

impl GateResult {
    /// The metrics that only the base had, and those that only the new revision has.
    pub fn unmatched(&self) -> [BTreeSet<&String>; 2] {
        [0, 1].map(|side| self.comparisons.values().flat_map(|comparison| &comparison.unmatched[side]).collect())
    }

    /// The comparisons that needed no timing.
    pub fn equal_executables(&self) -> usize {
        self.comparisons.values().filter(|comparison| comparison.same_program).count()
    }

    /// The comparisons in which both sides ran, and had no metric in common.
    pub fn without_common_metric(&self) -> usize {
        let has_none = |comparison: &&Comparison| comparison.works() && comparison.rounds > 0 && !comparison.has_base();
        self.comparisons.values().filter(has_none).count()
    }

    /// The configurations that do not work on the base, each with the reason.
    pub fn base_failures(&self) -> impl Iterator<Item = (&Config, &Failure)> {
        self.comparisons.iter().filter_map(|(pair, comparison)| Some((&pair[0], comparison.failures[0].as_ref()?)))
    }
}
