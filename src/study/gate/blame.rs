//! From a suspect to a failure: confirming it on fresh runs, and shrinking it to the features to blame.

use super::comparison::sides;
use super::{Comparison, Gate, Harm, MOST_ROUNDS, PICKS, Pair, Policy, Regression};
use crate::certificate::signs::mostly_true;
use crate::error::Result;
use crate::oracle::Stage;
use crate::study::Status;
use crate::study::cause::Verdicts;
use itertools::Itertools;

const MOST_REGRESSIONS: usize = 3;
/// Suspects that one batch may send to fresh runs.
const MOST_SUSPECTS: usize = 6;
/// Shrinking may bring the configurations compared to this many more than a pass needs, and always gets the fewest.
const BEYOND_A_PASS: usize = 18;
const FEWEST_CHECKS: usize = 8;
const MOST_CHECKS: usize = 32;

/// Whether a comparison is free of this harm: `None` where it cannot tell. No metric stands for breakage.
fn is_unharmed(comparison: &Comparison, metric: Option<&String>, policy: &Policy) -> Option<bool> {
    let Some(metric) = metric else { return comparison.has_base().then(|| comparison.works()) };
    let excess = comparison.excesses(policy).find(|(name, _)| *name == metric);
    excess.map(|(_, excess)| excess <= 0.0).or(comparison.same_program.then_some(true))
}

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
            let explained = found.iter().filter(same_kind).any(|regression| pair[0].meets(&regression.when));
            if explained || self.examined.contains(&(pair.clone(), metric.clone())) {
                continue;
            } else if found.len() == MOST_REGRESSIONS || self.examined.len() - start == MOST_SUSPECTS {
                break;
            }
            self.examined.push((pair.clone(), metric.clone()));
            if let Some(harm) = self.confirm(&pair, metric.as_ref(), found.len())? {
                // It stands even if the time runs out while it is shrunk.
                let whole = (0..self.domain.width()).map(|option| (option, pair[0].has(option))).collect();
                found.push(Regression { pair: pair.clone(), harm, when: whole });
                let last = found.len() - 1;
                found[last].when = self.shrink(&pair, metric.as_ref(), if last == 0 { FEWEST_CHECKS } else { 0 })?;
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
        let mut only_new_failed = Vec::new();
        for _ in 0..MOST_ROUNDS / 5 {
            let mut failures = [None, None];
            for side in sides(&mut self.random) {
                failures[side] = self.oracles[side].run(&pair[side])?.err();
            }
            match failures {
                [None, Some(failure)] => {
                    only_new_failed.push(true);
                    if mostly_true(only_new_failed.iter().copied(), alpha) {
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

    fn shrink(&mut self, pair: &Pair, metric: Option<&String>, fewest: usize) -> Result<Vec<crate::space::Literal>> {
        let mut verdicts = Verdicts { good: vec![], bad: vec![pair[0].clone()] };
        for (other, comparison) in self.comparisons.iter().filter(|(other, _)| other[0] != pair[0]) {
            if let Some(good) = is_unharmed(comparison, metric, &self.policy) {
                if good { &mut verdicts.good } else { &mut verdicts.bad }.push(other[0].clone());
            }
        }
        let spent = self.comparisons.len();
        let checks = (self.needed() + BEYOND_A_PASS)
            .saturating_sub(spent)
            .clamp(fewest, MOST_CHECKS)
            .min(self.budget.saturating_sub(spent));
        let cause = verdicts.explain(&self.domain.clone(), &pair[0], checks, |config| {
            let Some(probe) = self.pair(config) else { return Ok(None) };
            (self.watcher)(Status {
                tried: self.comparisons.len(),
                expected: spent + checks,
                note: "finding the features to blame".into(),
            });
            self.compare(std::slice::from_ref(&probe), MOST_ROUNDS / 5)?;
            Ok(is_unharmed(&self.comparisons[&probe], metric, &self.policy))
        })?;
        Ok(cause.literals)
    }
}
