//! The gate's uniform draws, and leaving out those that cannot be built on the base.

use super::state::Gate;
use crate::attempt::Stage;
use crate::comparison::Pair;
use crate::error::Result;
use crate::ledger::{Ledger, Outcome, Plan, Record};
use crate::measure::failure_rules::infer_rules;
use crate::space::Config;
use itertools::Itertools;

/// Draws without replacement, which the seed and the base's failures alone fix.
pub(super) struct Draws {
    pub pairs: Vec<Pair>,
    /// The share of draws that the new revision does not have.
    pub absent: f64,
    /// Whether no configuration is left out.
    pub is_exhaustive: bool,
}

impl Gate<'_> {
    /// Enough for a pass where most draws are not in the new revision, or fail on the base.
    pub(super) fn most_draws(&self) -> usize {
        self.budget().min(16 * self.needed())
    }

    pub(super) fn draws(&self, count: usize, seed: u64) -> Draws {
        let mut plan = Plan { seed, ..Plan::default() };
        Ledger::new(self.base_builds.domain()).draw(&mut plan, count);
        let pairs = plan.drawn.iter().filter_map(|config| self.pair(config)).collect_vec();
        let absent = 1.0 - pairs.len() as f64 / plan.drawn.len() as f64;
        Draws { pairs, absent, is_exhaustive: plan.drawn.len() as f64 >= self.base_builds.domain().count() }
    }

    /// Looks for the conditions under which the base did not build in `batch`, and takes them out of `draws`.
    /// Only builds count: runs that fail now and then would make a rule of chance, and hide what lies under it.
    pub(super) fn avoid_unbuildable(&mut self, batch: &[Pair], draws: &mut Draws) -> Result<()> {
        let known = self.base_builds.rules().len();
        for pair in batch {
            let (config, Some(comparison)) = (&pair[0], self.ledger.comparisons().get(pair)) else { continue };
            if self.base_builds.is_in_pool(config) {
                let failure = comparison.failures[0].clone().filter(|failure| failure.stage <= Stage::Link);
                let outcome =
                    failure.map_or(Outcome::Measured { values: Default::default(), identity: None }, Outcome::Failed);
                self.base_builds.append(Record::Plan(Plan { chosen: vec![config.clone()], ..Plan::default() }))?;
                self.base_builds.append(Record::Outcome { config: config.clone(), outcome })?;
            }
        }
        infer_rules(&mut self.base_builds, self.meter.oracle(0))?;
        let rules = self.base_builds.rules().len();
        if rules > known {
            let more = self.draws(self.most_draws(), self.question.seed.wrapping_add(rules as u64));
            let is_left = |config: &Config| self.base_builds.domain().contains(config);
            draws.pairs = draws.pairs.drain(..).filter(|pair| is_left(&pair[0])).chain(more.pairs).unique().collect();
            // After an outage, the few sets that are left would otherwise pass for all.
            draws.is_exhaustive |=
                more.is_exhaustive && self.base_builds.failures().all(|(_, failure)| failure.is_permanent);
        }
        Ok(())
    }
}
