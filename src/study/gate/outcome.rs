//! What the gate found.

use super::{Comparison, Pair, Samples};
use crate::oracle::Failure;
use crate::space::{Config, Literal};
use crate::study::Limit;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Regressed,
    Inconclusive,
}

/// A regression that fresh runs confirmed.
pub struct Regression {
    pub pair: Pair,
    pub harm: Harm,
    /// The smallest condition found under which every configuration tried had regressed, in the base's options.
    /// Flipping any one of its options alone undid the harm. `None` where no such condition was found.
    pub when: Option<Vec<Literal>>,
}

pub enum Harm {
    Worse { metric: String, samples: Samples },
    Broken(Failure),
}

pub struct Outcome {
    pub verdict: Verdict,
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
    pub limit: Option<Limit>,
    pub built: usize,
}

impl Outcome {
    /// The metrics that only the base had, and those that only the new revision has.
    pub fn unmatched(&self) -> [BTreeSet<&String>; 2] {
        [0, 1].map(|side| self.comparisons.values().flat_map(|comparison| &comparison.unmatched[side]).collect())
    }

    /// The configurations that do not work on the base, each with the reason.
    pub fn base_failures(&self) -> impl Iterator<Item = (&Config, &Failure)> {
        self.comparisons.iter().filter_map(|(pair, comparison)| Some((&pair[0], comparison.failures[0].as_ref()?)))
    }
}
