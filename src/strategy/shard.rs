//! A study's shards: the draws that they have in common, and measuring one's share of them.

use crate::attempt::Stage;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, Plan, Record};
use crate::measure::{FAILURES_BEFORE_GIVING_UP, Session, ShardId};
use crate::space::{Config, Space};
use itertools::Itertools;

/// What all shards of a study share: the defaults, then the first `draws` uniform draws.
pub fn common_plan(space: &Space, seed: u64, gamma: f64, draws: usize) -> Plan {
    let mut plan = Plan { chosen: vec![space.defaults.clone()], gamma, seed, ..Plan::default() };
    Ledger::new(&space.domain).draw(&mut plan, draws);
    plan
}

impl Session<'_> {
    /// Measures a share of the plan's draws, and gives how many have a value.
    pub(crate) fn measure_share(&mut self, common: &Plan, shard_id: ShardId) -> Result<usize> {
        self.measure_plans()?;
        let first = if self.ledger.tried() == 0 { self.up_to_the_reference(common)? } else { vec![] };
        let done = self.ledger.plans().iter().flat_map(|(plan, _)| plan.configs()).cloned().collect_vec();
        shard_id.measure(first, &common.drawn, &done, |batch, status| {
            (self.watcher)(status);
            self.ledger.append(Record::Plan(Plan { chosen: batch.to_vec(), ..self.plan() }))?;
            self.measure_plans()?;
            if self.limit().is_some() { Err(Error::OutOfTime) } else { Ok(()) }
        })?;
        Ok(self.ledger.successes().count())
    }

    /// The plan's configurations up to the first that works, which every shard then takes for its reference.
    fn up_to_the_reference(&mut self, common: &Plan) -> Result<Vec<Config>> {
        let mut tried = Vec::new();
        for config in common.configs().take(FAILURES_BEFORE_GIVING_UP) {
            tried.push(config.clone());
            if self.meter().0.oracle(0).passes(config, Stage::Run)? {
                break;
            }
        }
        Ok(tried)
    }
}
