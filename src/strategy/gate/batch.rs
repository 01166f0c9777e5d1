//! Builds a batch of pairs, and runs it in rounds until each is settled.

use super::state::Gate;
use crate::attempt::{Attempt, Failure, Prepared, Stage};
use crate::comparison::{Comparison, Pair};
use crate::error::Result;
use crate::ledger::Record;
use crate::measure::Request;
use itertools::Itertools;
use std::collections::BTreeSet;

impl Gate<'_> {
    /// Builds both sides of each pair.
    pub(super) fn begin(&mut self, pairs: &[Pair]) -> Result<Vec<Comparison>> {
        let built = self.prepare_side(0, pairs)?.into_iter().zip(self.prepare_side(1, pairs)?);
        let mut begun: Vec<Comparison> =
            built.map(|(base, new)| Comparison::begin([base, new], &self.question.policy)).try_collect()?;
        for (comparison, [base, _]) in begun.iter_mut().zip(pairs).filter(|(comparison, _)| comparison.needs_base_run())
        {
            comparison.failures[0] = self.meter.run_request(Request::of(base))?.readings.err();
        }
        Ok(begun)
    }

    /// Builds one side, and adds the readings that one run settles.
    fn prepare_side(&mut self, side: usize, pairs: &[Pair]) -> Result<Vec<Attempt<Prepared>>> {
        let configs = pairs.iter().map(|pair| pair[side].clone()).collect_vec();
        let built = self.meter.prepare(side, &configs)?;
        configs.iter().zip(built).map(|(config, built)| self.meter.add_run_once(side, config, built)).collect()
    }

    /// Runs shuffled rounds over these pairs until each is settled. Earlier rounds of a pair keep counting.
    pub(super) fn compare(&mut self, pairs: &[Pair], most_rounds: usize) -> Result<()> {
        let is_unsettled =
            |pair: &&Pair| self.comparisons().get(*pair).is_none_or(|known| known.wants_round(&self.question.policy));
        let pairs = pairs.iter().unique().filter(is_unsettled).cloned().collect_vec();
        if pairs.is_empty() {
            return Ok(());
        }
        let begun = self.begin(&pairs)?;
        let go_on = |(pair, begun): (Pair, Comparison)| match self.comparisons().get(&pair) {
            Some(earlier) => Some((pair, earlier.continued_by(begun)?)),
            None => Some((pair, begun)),
        };
        let batch = pairs.into_iter().zip(begun).filter_map(go_on).collect_vec();
        let result = self.meter.compare(batch, most_rounds, &self.question.policy, &mut self.random, &mut self.ledger);
        self.mark_lost_metrics()?;
        result
    }

    /// Records a change to a comparison that exists.
    pub(super) fn amend(&mut self, pair: &Pair, change: impl FnOnce(&mut Comparison)) -> Result<()> {
        let mut comparison = self.comparisons()[pair].clone();
        change(&mut comparison);
        self.ledger.append(Record::Comparison(pair.clone(), comparison.into()))
    }

    /// The metrics that a comparison lacks on the new side, though the new revision has them elsewhere.
    pub(super) fn lost_metrics(&self, comparison: &Comparison) -> BTreeSet<String> {
        let still_exists = |name: &&String| {
            let has_it = |other: &Comparison| other.metrics.contains_key(*name) || other.unmatched[1].contains(*name);
            !self.question.may_remove_metrics
                || self.question.named_metrics.contains(name)
                || self.comparisons().values().any(has_it)
        };
        comparison.missing().filter(still_exists).cloned().collect()
    }

    /// A metric that is lost under some features could hide any slowdown, so it counts as a failure there.
    pub(super) fn mark_lost_metrics(&mut self) -> Result<()> {
        let working = self.comparisons().iter().filter(|(_, comparison)| comparison.works());
        let lost =
            working.filter_map(|(pair, comparison)| Some((pair.clone(), self.lost_metrics(comparison).pop_first()?)));
        for (pair, name) in lost.collect_vec() {
            self.amend(&pair, |comparison| comparison.failures[1] = Some(lacks(&name)))?;
        }
        Ok(())
    }
}

pub(super) fn lacks(metric: &str) -> Failure {
    Failure::new(Stage::Run, format!("it gives no `{metric}`"))
}
