//! Going on from the comparisons of an earlier run.

use super::{Comparison, Gate, Pair};
use crate::error::Result;
use crate::study::recheck::{Expected, Known, Recheck};
use itertools::Itertools;
use std::collections::BTreeMap;

pub type Comparisons = BTreeMap<Pair, Comparison>;

impl Gate<'_> {
    /// Why earlier comparisons no longer hold, if new runs of some of them show that.
    pub fn find_change(&mut self, earlier: &Comparisons, recheck: &Recheck) -> Result<Option<String>> {
        let working = earlier.iter().filter(|(_, comparison)| comparison.works() && comparison.rounds > 0);
        let working = working.sorted_by_key(|(_, comparison)| std::cmp::Reverse(comparison.rounds)).collect_vec();
        for side in [1, 0] {
            let known = working.iter().map(|(pair, comparison)| {
                let values = comparison.metrics.iter().map(|(name, samples)| {
                    let runs = samples.pairs.iter().map(|round| round[side]).collect_vec();
                    (name.clone(), Expected::of_runs(&runs, &samples.unit))
                });
                Known { config: pair[side].clone(), values: values.collect(), is_whole: false, identity: None }
            });
            if let Some(change) = recheck.find_change(self.oracles[side], self.spaces[side], &known.collect_vec())? {
                return Ok(Some(change));
            }
        }
        Ok(None)
    }

    /// Takes earlier comparisons over. What failed in them for a reason that may have passed is tried again.
    pub fn resume(&mut self, mut earlier: Comparisons) {
        earlier.retain(|_, comparison| comparison.forget_passing_failures());
        self.comparisons = earlier;
    }
}
