//! From a suspect to a failure: confirming it on fresh runs.

use super::batch::lacks;
use super::comparison::sides;
use super::{Gate, Harm, MOST_ROUNDS, PICKS, Pair, Regression};
use crate::certificate::signs::shows_majority;
use crate::error::Result;
use crate::oracle::{Reading, Stage};
use crate::study::Status;
use itertools::Itertools;

const MOST_REGRESSIONS: usize = 3;
/// Suspects that one batch may send to fresh runs.
const MOST_SUSPECTS: usize = 6;

impl Gate<'_> {
    /// Adds the regressions that the comparisons so far point to, and that fresh runs confirm.
    pub(super) fn blame(&mut self, found: &mut Vec<Regression>) -> Result<()> {
        let mut suspects: Vec<(f64, Pair, Option<String>)> = Vec::new();
        for (pair, comparison) in self.comparisons.iter().filter(|(_, comparison)| !comparison.is_clean(&self.policy)) {
            suspects.extend(comparison.breakage().map(|_| (f64::INFINITY, pair.clone(), None)));
            let past = comparison.excesses(&self.policy).filter(|(_, excess)| *excess > 0.0 && comparison.works());
            suspects.extend(past.map(|(name, excess)| (excess, pair.clone(), Some(name.clone()))));
        }
        let (start, mut runs_after_all) = (self.examined.len(), false);
        for (_, pair, metric) in suspects.into_iter().sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            let same_kind = |regression: &&Regression| match &regression.harm {
                Harm::Worse { metric: name, .. } => metric.as_ref() == Some(name),
                Harm::Broken(_) => metric.is_none(),
            };
            let explained = found
                .iter()
                .filter(same_kind)
                .any(|regression| regression.when.as_ref().is_none_or(|when| pair[0].meets(when)));
            if explained || self.examined.contains(&(pair.clone(), metric.clone())) {
                continue;
            } else if found.len() == MOST_REGRESSIONS || self.examined.len() - start == MOST_SUSPECTS {
                break;
            }
            self.examined.push((pair.clone(), metric.clone()));
            if let Some(harm) = self.confirm(&pair, metric.as_ref(), found.len())? {
                // It stands even if the time runs out while it is shrunk.
                found.push(Regression { pair: pair.clone(), harm, when: None });
                let last = found.len() - 1;
                found[last].when = self.shrink(&pair, metric.as_ref(), last == 0)?;
            } else {
                self.acquit(&pair)?;
                runs_after_all |= metric.is_none();
            }
        }
        // What seemed broken has only now been timed.
        if runs_after_all && found.is_empty() { self.blame(found) } else { Ok(()) }
    }

    fn confirm(&mut self, pair: &Pair, metric: Option<&String>, confirmed: usize) -> Result<Option<Harm>> {
        let tried = self.comparisons.len();
        (self.watcher)(Status { tried, expected: tried, note: "confirming a suspect on fresh runs".into() });
        // Suspects of an earlier, inconclusive run count too. These shares sum to 3/4 of δ.
        let number = 1 + confirmed + self.comparisons.values().map(|comparison| comparison.acquittals).sum::<usize>();
        let alpha = 0.75 * self.policy.delta / (number * (number + 1)) as f64;
        let mut fresh = self.begin(std::slice::from_ref(pair))?.remove(0);
        let Some(metric) = metric else {
            return if fresh.works() {
                self.confirm_breakage(pair, alpha)
            } else {
                Ok(fresh.breakage().cloned().map(Harm::Broken))
            };
        };
        let draws = self.comparisons.values().filter(|comparison| comparison.has_base()).count().max(self.needed());
        for _ in 0..MOST_ROUNDS {
            if !fresh.works() {
                break;
            }
            fresh.run_round(&mut self.oracles, pair, &self.policy, &mut self.random)?;
            let Some(samples) = fresh.metrics.get(metric) else { break };
            // A value that is taken once is the very one that raised the suspicion. So the last quarter of δ is shared
            // among all that a run can see: two imprecise metrics for each draw and pick.
            let alpha =
                if samples.once.is_some() { self.policy.delta / (8 * (draws + PICKS + 1)) as f64 } else { alpha };
            if samples.shows(true, metric, &self.policy, alpha) {
                return Ok(Some(Harm::Worse { metric: metric.clone(), samples: samples.clone() }));
            } else if samples.once.is_some() || samples.shows(false, metric, &self.policy, self.policy.delta) {
                break;
            }
        }
        Ok(None)
    }

    /// Where both revisions fail alike, either is as likely as the other to be the one that fails in a round.
    fn confirm_breakage(&mut self, pair: &Pair, alpha: f64) -> Result<Option<Harm>> {
        let (lost, mut only_new_failed) = (self.lost_metrics(&self.comparisons[pair]), Vec::new());
        let first_lost =
            |readings: Vec<Reading>| lost.iter().find(|name| readings.iter().all(|reading| reading.name != **name));
        for _ in 0..MOST_ROUNDS / 5 {
            let mut failures = [None, None];
            for side in sides(&mut self.random) {
                failures[side] = self.oracles[side]
                    .run(&pair[side])?
                    .map_or_else(Some, |readings| first_lost(readings).map(|name| lacks(name)));
            }
            match failures {
                [None, Some(failure)] => {
                    only_new_failed.push(true);
                    if shows_majority(only_new_failed.iter().copied(), alpha) {
                        return Ok(Some(Harm::Broken(failure)));
                    }
                }
                [Some(_), None] => only_new_failed.push(false),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Lets a suspect that was not confirmed go on with its rounds.
    fn acquit(&mut self, pair: &Pair) -> Result<()> {
        let comparison = self.comparisons.get_mut(pair).expect("a suspect has been compared");
        comparison.acquittals += 1;
        comparison.failures[1].take_if(|failure| failure.stage > Stage::Link);
        (self.sink)(pair, comparison)?;
        self.compare(std::slice::from_ref(pair), MOST_ROUNDS / 5)
    }
}
