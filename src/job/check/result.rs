//! What the gate's job gives.

use crate::comparison::{Comparison, Pair, Policy, Samples};
use crate::space::{Literal, Space};
use crate::strategy::gate::{GateResult, Regression};
use itertools::Itertools;

/// What [`check`](super::check) found.
pub struct Check {
    /// The subject and the base, in words.
    pub subject: String,
    pub base: String,
    /// The base's, then the new revision's.
    pub spaces: [Space; 2],
    pub policy: Policy,
    /// The conditions whose slowdown is intended.
    pub accepted: Vec<String>,
    pub result: GateResult,
    /// Files that git neither tracks nor ignores, which both sides were given.
    pub untracked: Vec<String>,
    /// What `size` is the size of, if it is compared.
    pub size_of: Option<String>,
}

impl Check {
    /// The features that only the base has, and those that only the new revision has.
    pub fn unmatched_features(&self) -> [Vec<&String>; 2] {
        let possible =
            |space: &Space, name: &str| space.find(name).is_some_and(|feature| feature.on.as_constant() != Some(false));
        [0, 1].map(|side| {
            self.spaces[side]
                .features
                .iter()
                .map(|feature| &feature.name)
                .filter(|name| possible(&self.spaces[side], name) && !possible(&self.spaces[1 - side], name))
                .collect()
        })
    }

    /// Whether a pair is that of each revision's defaults. A table has none.
    pub(crate) fn is_defaults(&self, pair: &Pair) -> bool {
        !self.spaces[0].is_table() && pair.iter().eq(self.spaces.iter().map(|space| &space.defaults))
    }

    /// The condition to blame. One set alone does not show that every other has regressed.
    pub(crate) fn condition<'r>(&self, regression: &'r Regression) -> Option<&'r [Literal]> {
        regression.when.as_deref().filter(|when| !when.is_empty() || self.result.comparisons.len() > 1)
    }

    /// The set whose values are tracked: the defaults, or else the nearest to them that has any.
    pub(crate) fn tracked(&self) -> Option<(&Pair, &Comparison)> {
        let measured = self.result.comparisons.iter().filter(|(_, comparison)| !comparison.metrics.is_empty());
        measured.min_by_key(|(pair, _)| [1, 0].map(|side| pair[side].distance(&self.spaces[side].defaults)))
    }

    /// The new revision's values with the tracked set, and each metric's worst change in percent.
    pub(crate) fn figures(&self) -> Vec<(&String, Option<&Samples>, f64)> {
        let all = self.result.comparisons.values().flat_map(|comparison| &comparison.metrics);
        let worst = all
            .map(|(name, samples)| (name, samples.typical_worsening(self.policy.sign(name, &samples.unit))))
            .into_grouping_map()
            .max_by(|_, a, b| a.total_cmp(b));
        let tracked = self.tracked().map(|(_, comparison)| comparison);
        worst
            .into_iter()
            .sorted_by_key(|(name, _)| *name)
            .map(|(name, worst)| {
                (name, tracked.and_then(|comparison| comparison.metrics.get(name)), 100.0 * worst.exp_m1())
            })
            .collect()
    }
}
