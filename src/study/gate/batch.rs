//! Builds a batch of pairs, and runs it in rounds until each is settled.

use super::{Comparison, Gate, Pair};
use crate::error::Result;
use crate::oracle::{Attempt, Failure, Oracle, Prepared, Stage};
use crate::space::Config;
use itertools::Itertools;
use rand::seq::SliceRandom;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// A comparison is stored whole, so quick rounds are stored only this often.
const BETWEEN_SAVES: Duration = Duration::from_secs(1);

impl Gate<'_> {
    /// Builds both sides of each pair.
    pub(super) fn begin(&mut self, pairs: &[Pair]) -> Result<Vec<Comparison>> {
        let [base, new] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side].clone()).collect_vec());
        let built = prepare(self.oracles[0], &base)?.into_iter().zip(prepare(self.oracles[1], &new)?);
        let mut begun: Vec<Comparison> =
            built.map(|(base, new)| Comparison::begin([base, new], &self.policy)).try_collect()?;
        for (comparison, base) in begun.iter_mut().zip(&base).filter(|(comparison, _)| comparison.needs_base_run()) {
            comparison.failures[0] = self.oracles[0].run(base)?.err();
        }
        Ok(begun)
    }

    /// Runs shuffled rounds over these pairs until each is settled. Earlier rounds of a pair keep counting.
    pub(super) fn compare(&mut self, pairs: &[Pair], most_rounds: usize) -> Result<()> {
        let is_open = |pair: &&Pair| self.comparisons.get(*pair).is_none_or(|known| known.wants_round(&self.policy));
        let pairs = pairs.iter().unique().filter(is_open).cloned().collect_vec();
        if pairs.is_empty() {
            return Ok(());
        }
        let begun = self.begin(&pairs)?;
        let go_on = |(pair, begun): (Pair, Comparison)| match self.comparisons.get(&pair) {
            Some(earlier) => Some((earlier.continued_by(begun)?, pair)),
            None => Some((begun, pair)),
        };
        let mut batch = pairs.into_iter().zip(begun).filter_map(go_on).collect_vec();
        // The rounds that are done stand even if the time runs out in a later one.
        let result = self.run_rounds(&mut batch, most_rounds);
        for (comparison, pair) in batch {
            (self.sink)(&pair, &comparison)?;
            self.comparisons.insert(pair, comparison);
        }
        self.mark_lost_metrics();
        result
    }

    fn run_rounds(&mut self, batch: &mut [(Comparison, Pair)], most_rounds: usize) -> Result<()> {
        let mut saved = Instant::now();
        for _ in 0..most_rounds {
            batch.shuffle(&mut self.random);
            for (comparison, pair) in batch.iter_mut().filter(|(comparison, _)| comparison.wants_round(&self.policy)) {
                comparison.run_round(&mut self.oracles, pair, &self.policy, &mut self.random)?;
                if saved.elapsed() >= BETWEEN_SAVES {
                    (self.sink)(pair, comparison)?;
                    saved = Instant::now();
                }
            }
            // A clear suspect is worth more than settling its neighbours.
            let alarming = |comparison: &Comparison| {
                comparison.has_base() && !comparison.wants_round(&self.policy) && !comparison.is_clean(&self.policy)
            };
            if batch.iter().all(|(comparison, _)| !comparison.wants_round(&self.policy) || comparison.rounds >= 30)
                && batch.iter().any(|(comparison, _)| alarming(comparison))
            {
                break;
            }
        }
        Ok(())
    }

    /// The metrics that a comparison lacks on the new side, though the new revision has them elsewhere.
    pub(super) fn lost_metrics(&self, comparison: &Comparison) -> BTreeSet<String> {
        let still_exists = |name: &&String| {
            let has_it = |other: &Comparison| other.metrics.contains_key(*name) || other.unmatched[1].contains(*name);
            !self.may_remove_metrics || self.named_metrics.contains(name) || self.comparisons.values().any(has_it)
        };
        comparison.missing().filter(still_exists).cloned().collect()
    }

    /// A metric that is lost under some features could hide any slowdown, so it counts as a failure there.
    pub(super) fn mark_lost_metrics(&mut self) {
        let working = self.comparisons.iter().filter(|(_, comparison)| comparison.works());
        let lost =
            working.filter_map(|(pair, comparison)| Some((pair.clone(), self.lost_metrics(comparison).pop_first()?)));
        for (pair, name) in lost.collect_vec() {
            self.comparisons.entry(pair).and_modify(|comparison| comparison.failures[1] = Some(lacks(&name)));
        }
    }
}

/// Builds one side, and adds the readings that one run settles.
fn prepare(oracle: &mut dyn Oracle, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
    let mut attempts = oracle.prepare(configs)?;
    for (attempt, config) in attempts.iter_mut().zip(configs) {
        if let Ok(prepared) = attempt {
            match oracle.run_once(config)? {
                Ok(readings) => prepared.readings.extend(readings),
                Err(failure) => *attempt = Err(failure),
            }
        }
    }
    Ok(attempts)
}

pub(super) fn lacks(metric: &str) -> Failure {
    Failure::new(Stage::Run, format!("it gives no `{metric}`"))
}
