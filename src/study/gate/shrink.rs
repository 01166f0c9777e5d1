//! From a confirmed regression to the features to blame. A feature is named only if flipping it alone undoes the harm.

use super::{Comparison, Gate, MOST_ROUNDS, Pair, Policy};
use crate::error::Result;
use crate::space::{Config, Domain, Formula, Literal};
use crate::study::Status;
use crate::study::cause::Verdicts;

/// The search may bring the configurations compared to this many more than a pass needs, and the first regression
/// always gets the fewest. Flips come on top.
const BEYOND_A_PASS: usize = 18;
const FEWEST_CHECKS: usize = 8;
const MOST_CHECKS: usize = 32;
/// Conditions that are put to the test before none is named. Each that fails teaches the next.
const MOST_CONDITIONS: usize = 6;

/// Whether a comparison is free of this harm: `None` unless its rounds show which. No metric stands for breakage.
fn is_unharmed(comparison: &Comparison, metric: Option<&String>, policy: &Policy) -> Option<bool> {
    let Some(metric) = metric else { return comparison.has_base().then(|| comparison.works()) };
    let samples = comparison.metrics.get(metric)?;
    if comparison.same_program && samples.once.is_none() {
        return Some(true);
    }
    [true, false].into_iter().find(|&unharmed| samples.shows(!unharmed, metric, policy, policy.delta))
}

/// Two configurations near `harmed` that differ in `literal` alone, the first having it. Where the rules allow no such
/// pair, as for the values of a setting, they differ in one more option.
fn flip(domain: &Domain, harmed: &Config, literal @ (option, on): Literal) -> Result<Option<[Config; 2]>> {
    let Some(without) = domain.narrowed(Formula::literal(option, !on))?.nearest(harmed) else { return Ok(None) };
    let with = domain.step(&without, &[literal]).unwrap_or_else(|| harmed.clone());
    Ok((with.distance(&without) <= 2).then_some([with, without]))
}

impl Gate<'_> {
    pub(super) fn shrink(
        &mut self,
        pair: &Pair,
        metric: Option<&String>,
        is_first: bool,
    ) -> Result<Option<Vec<Literal>>> {
        let (domain, spent) = (self.on_base.domain().clone(), self.comparisons.len());
        let fewest = if is_first { FEWEST_CHECKS } else { 0 };
        let until = spent + (self.needed() + BEYOND_A_PASS).saturating_sub(spent).clamp(fewest, MOST_CHECKS);
        let (mut anchor, mut tried) = (pair[0].clone(), Vec::new());
        for _ in 0..MOST_CONDITIONS {
            let mut verdicts = self.verdicts(pair, metric);
            let checks = until.saturating_sub(self.comparisons.len());
            let cause = verdicts.explain(&domain, &anchor, checks, |config| self.probe(config, pair, metric, until))?;
            let (mut is_confirmed, mut still_harmed) = (cause.confirmed || !cause.literals.is_empty(), None);
            for &literal in &cause.literals {
                let Some([with, without]) = flip(&domain, &anchor, literal)? else {
                    is_confirmed = false;
                    break;
                };
                let undone = self.probe(&without, pair, metric, until)?;
                still_harmed = (undone == Some(false)).then_some(without);
                if undone != Some(true) || self.probe(&with, pair, metric, until)? != Some(false) {
                    is_confirmed = false;
                    break;
                }
            }
            if is_confirmed {
                return Ok(Some(cause.literals));
            }
            // With two causes at once, neither flip undoes the harm, but each leads to a set that has only the other.
            tried.push(anchor.clone());
            let others = verdicts.bad.into_iter().filter(|other| other.meets(&cause.literals));
            anchor = still_harmed.into_iter().chain(others).find(|other| !tried.contains(other)).unwrap_or(anchor);
        }
        Ok(None)
    }

    fn verdicts(&self, confirmed: &Pair, metric: Option<&String>) -> Verdicts {
        let mut verdicts = Verdicts { good: vec![], bad: vec![confirmed[0].clone()] };
        for (other, comparison) in self.comparisons.iter().filter(|(other, _)| other[0] != confirmed[0]) {
            if let Some(good) = is_unharmed(comparison, metric, &self.policy) {
                if good { &mut verdicts.good } else { &mut verdicts.bad }.push(other[0].clone());
            }
        }
        verdicts
    }

    /// Whether a configuration is free of the harm, after comparing it if the budget allows.
    fn probe(
        &mut self,
        config: &Config,
        confirmed: &Pair,
        metric: Option<&String>,
        expected: usize,
    ) -> Result<Option<bool>> {
        let Some(pair) = self.pair(config) else { return Ok(None) };
        if pair == *confirmed {
            return Ok(Some(false));
        }
        let tried = self.comparisons.len();
        if tried < self.budget {
            (self.watcher)(Status {
                tried,
                expected: expected.max(tried + 1),
                note: "finding the features to blame".into(),
            });
            self.compare(std::slice::from_ref(&pair), MOST_ROUNDS / 5)?;
        }
        Ok(self.comparisons.get(&pair).and_then(|comparison| is_unharmed(comparison, metric, &self.policy)))
    }
}
