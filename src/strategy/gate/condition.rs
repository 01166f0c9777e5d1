//! From a confirmed regression to the features to blame. A feature is named only if flipping it alone undoes the regression.

use super::state::{Gate, MOST_EXTRA_ROUNDS};
use crate::cause::LabelledConfigs;
use crate::comparison::{Comparison, Pair, Policy};
use crate::error::Result;
use crate::progress::Status;
use crate::space::{Config, Domain, Formula, Literal};

/// The search may bring the configurations compared to this many more than a pass needs, and the first regression
/// always gets the fewest. Flips come on top.
const BEYOND_A_PASS: usize = 18;
const FEWEST_CHECKS: usize = 8;
const MOST_CHECKS: usize = 32;
/// Conditions that are put to the test before none is named. Each that fails teaches the next.
const MOST_CONDITIONS: usize = 6;

/// Whether a comparison is free of this regression: `None` unless its rounds show which. No metric stands for breakage.
fn is_free_of(comparison: &Comparison, metric: Option<&String>, policy: &Policy) -> Option<bool> {
    let Some(metric) = metric else { return comparison.has_base().then(|| comparison.works()) };
    let samples = comparison.metrics.get(metric)?;
    if comparison.same_program && samples.single_value_error.is_none() {
        return Some(true);
    }
    [true, false].into_iter().find(|&is_free| samples.shows(!is_free, metric, policy, policy.delta))
}

/// Two configurations near `regressed` that differ in `literal` alone, the first having it. Where the rules allow no such
/// pair, as for the values of a setting, they differ in one more option.
fn flip(domain: &Domain, regressed: &Config, literal @ (option, on): Literal) -> Result<Option<[Config; 2]>> {
    let Some(without) = domain.narrowed(Formula::literal(option, !on))?.nearest(regressed) else { return Ok(None) };
    let with = domain.step(&without, &[literal]).unwrap_or_else(|| regressed.clone());
    Ok((with.distance(&without) <= 2).then_some([with, without]))
}

impl Gate<'_> {
    pub(super) fn find_condition(
        &mut self,
        pair: &Pair,
        metric: Option<&String>,
        is_first: bool,
    ) -> Result<Option<Vec<Literal>>> {
        let (domain, compared) = (self.base_builds.domain().clone(), self.comparisons().len());
        let fewest = if is_first { FEWEST_CHECKS } else { 0 };
        let checks_left = (self.needed() + BEYOND_A_PASS).saturating_sub(compared);
        let until = compared + checks_left.clamp(fewest, MOST_CHECKS);
        let (mut failing, mut tried) = (pair[0].clone(), Vec::new());
        for _ in 0..MOST_CONDITIONS {
            let mut examples = self.examples(pair, metric);
            let checks = until.saturating_sub(self.comparisons().len());
            let cause =
                examples.explain(&domain, &failing, checks, |config| self.test_config(config, pair, metric, until))?;
            let (mut is_confirmed, mut still_regressed) = (cause.confirmed || !cause.literals.is_empty(), None);
            for &literal in &cause.literals {
                let Some([with, without]) = flip(&domain, &failing, literal)? else {
                    is_confirmed = false;
                    break;
                };
                let is_undone = self.test_config(&without, pair, metric, until)?;
                still_regressed = (is_undone == Some(false)).then_some(without);
                if is_undone != Some(true) || self.test_config(&with, pair, metric, until)? != Some(false) {
                    is_confirmed = false;
                    break;
                }
            }
            if is_confirmed {
                return Ok(Some(cause.literals));
            }
            // With two causes at once, neither flip undoes the regression, but each leads to a set that has only the other.
            tried.push(failing.clone());
            let others = examples.bad.into_iter().filter(|other| other.meets(&cause.literals));
            failing = still_regressed.into_iter().chain(others).find(|other| !tried.contains(other)).unwrap_or(failing);
        }
        Ok(None)
    }

    fn examples(&self, confirmed: &Pair, metric: Option<&String>) -> LabelledConfigs {
        let mut examples = LabelledConfigs { good: vec![], bad: vec![confirmed[0].clone()] };
        for (other, comparison) in self.comparisons().iter().filter(|(other, _)| other[0] != confirmed[0]) {
            if let Some(good) = is_free_of(comparison, metric, &self.question.policy) {
                if good { &mut examples.good } else { &mut examples.bad }.push(other[0].clone());
            }
        }
        examples
    }

    /// Whether a configuration is free of the regression, after comparing it if the budget allows.
    fn test_config(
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
        let tried = self.comparisons().len();
        if tried < self.budget() {
            self.report_status(Status {
                tried,
                expected: expected.max(tried + 1),
                note: "finding the features to blame".into(),
            });
            self.compare(std::slice::from_ref(&pair), MOST_EXTRA_ROUNDS)?;
        }
        Ok(self.comparisons().get(&pair).and_then(|comparison| is_free_of(comparison, metric, &self.question.policy)))
    }
}
