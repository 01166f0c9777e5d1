//! From a suspect to a failure: confirming it on fresh runs.

use super::batch::lacks;
use super::result::{Regression, RegressionKind};
use super::state::{Gate, MODEL_PICKS, MOST_EXTRA_ROUNDS, MOST_ROUNDS};
use crate::attempt::{Attempt, Reading, Stage};
use crate::certificate::sign_tests::shows_majority;
use crate::comparison::Pair;
use crate::error::Result;
use crate::measure::Tries;
use crate::measure::paired::COMPARISON_TRIES;
use crate::progress::Status;
use itertools::Itertools;
use std::ops::ControlFlow;

/// Each further one costs builds to confirm and to blame, and one is enough to fail.
const MOST_REGRESSIONS: usize = 3;
/// Suspects that one batch may send to fresh runs. Each takes a share of δ from those after it.
const MOST_SUSPECTS: usize = 6;

impl Gate<'_> {
    /// Adds the regressions that the comparisons so far point to, and that fresh runs confirm.
    pub(super) fn confirm_suspects(&mut self, found: &mut Vec<Regression>) -> Result<()> {
        let mut suspects: Vec<(f64, Pair, Option<String>)> = Vec::new();
        for (pair, comparison) in
            self.comparisons().iter().filter(|(_, comparison)| !comparison.is_clean(&self.question.policy))
        {
            suspects.extend(comparison.breakage().map(|_| (f64::INFINITY, pair.clone(), None)));
            let past =
                comparison.excesses(&self.question.policy).filter(|(_, excess)| *excess > 0.0 && comparison.works());
            suspects.extend(past.map(|(name, excess)| (excess, pair.clone(), Some(name.clone()))));
        }
        let (start, mut runs_after_all) = (self.examined.len(), false);
        for (_, pair, metric) in suspects.into_iter().sorted_by(|a, b| b.0.total_cmp(&a.0)) {
            let same_kind = |regression: &&Regression| match &regression.kind {
                RegressionKind::Worse { metric: name, .. } => metric.as_ref() == Some(name),
                RegressionKind::Broken(_) => metric.is_none(),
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
            if let Some(kind) = self.confirm(&pair, metric.as_ref(), found.len())? {
                // It stands even if the time runs out while its condition is sought.
                found.push(Regression { pair: pair.clone(), kind, when: None });
                let last = found.len() - 1;
                found[last].when = self.find_condition(&pair, metric.as_ref(), last == 0)?;
            } else {
                self.dismiss_alarm(&pair)?;
                runs_after_all |= metric.is_none();
            }
        }
        // What seemed broken has only now been timed.
        if runs_after_all && found.is_empty() { self.confirm_suspects(found) } else { Ok(()) }
    }

    fn confirm(&mut self, pair: &Pair, metric: Option<&String>, confirmed: usize) -> Result<Option<RegressionKind>> {
        let tried = self.comparisons().len();
        self.report_status(Status { tried, expected: tried, note: "confirming a suspect on fresh runs".into() });
        // Suspects of an earlier, inconclusive run count too. These shares sum to 3/4 of δ.
        let number =
            1 + confirmed + self.comparisons().values().map(|comparison| comparison.unconfirmed_alarms).sum::<usize>();
        let alpha = 0.75 * self.question.policy.delta / (number * (number + 1)) as f64;
        let mut fresh = self.begin(std::slice::from_ref(pair))?.remove(0);
        let Some(metric) = metric else {
            return if fresh.works() {
                self.confirm_breakage(pair, alpha)
            } else {
                Ok(fresh.breakage().cloned().map(RegressionKind::Broken))
            };
        };
        let draws = self.comparisons().values().filter(|comparison| comparison.has_base()).count().max(self.needed());
        if !fresh.works() {
            return Ok(None);
        }
        let (policy, is_recorded) = (&self.question.policy, self.meter.is_recorded());
        // A value that is taken once is the very one that raised the suspicion. So the last quarter of δ is shared among
        // all that a run can see: two imprecise metrics for each draw and pick.
        let alpha_if_taken_once = policy.delta / (8 * (draws + MODEL_PICKS + 1)) as f64;
        let answer = self.meter.repeat_pair(pair, MOST_ROUNDS, COMPARISON_TRIES, &mut self.random, |runs| {
            fresh.add_round(runs, is_recorded, policy)?;
            let Some(samples) = fresh.metrics.get(metric) else { return Ok(ControlFlow::Break(None)) };
            let is_taken_once = samples.single_value_error.is_some();
            Ok(if samples.shows(true, metric, policy, if is_taken_once { alpha_if_taken_once } else { alpha }) {
                ControlFlow::Break(Some(RegressionKind::Worse { metric: metric.clone(), samples: samples.clone() }))
            } else if is_taken_once || !fresh.works() || samples.shows(false, metric, policy, policy.delta) {
                ControlFlow::Break(None)
            } else {
                ControlFlow::Continue(())
            })
        })?;
        Ok(answer.flatten())
    }

    /// Where both revisions fail alike, either is as likely as the other to be the one that fails in a round.
    fn confirm_breakage(&mut self, pair: &Pair, alpha: f64) -> Result<Option<RegressionKind>> {
        let (lost, mut only_new_failed) = (self.lost_metrics(&self.comparisons()[pair]), Vec::new());
        let failure_of = |run: Attempt<Vec<Reading>>| match run {
            Ok(readings) => {
                let is_missing = |name: &&String| readings.iter().all(|reading| reading.name != **name);
                lost.iter().find(is_missing).map(|name| lacks(name))
            }
            Err(failure) => Some(failure),
        };
        self.meter.repeat_pair(pair, MOST_EXTRA_ROUNDS, Tries::One, &mut self.random, |runs| {
            match runs.map(failure_of) {
                [None, Some(failure)] => {
                    only_new_failed.push(true);
                    if shows_majority(only_new_failed.iter().copied(), alpha) {
                        return Ok(ControlFlow::Break(RegressionKind::Broken(failure)));
                    }
                }
                [Some(_), None] => only_new_failed.push(false),
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Lets a suspect that was not confirmed go on with its rounds.
    fn dismiss_alarm(&mut self, pair: &Pair) -> Result<()> {
        self.amend(pair, |comparison| {
            comparison.unconfirmed_alarms += 1;
            comparison.failures[1].take_if(|failure| failure.stage > Stage::Link);
        })?;
        self.compare(std::slice::from_ref(pair), MOST_EXTRA_ROUNDS)
    }
}
