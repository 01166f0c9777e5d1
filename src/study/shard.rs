//! One study on many machines: each measures a share of one order of draws, and their ledgers are joined.

use super::Session;
use super::ledger::{Ledger, Outcome, Plan, Record};
use crate::error::{Result, refuse};
use crate::metric::Metric;
use crate::oracle::Stage;
use crate::space::{Config, Space};
use crate::units::convert;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

const BATCH: usize = 8;

/// What all shards of a study share: the defaults, then the first `draws` uniform draws.
pub fn common_plan(space: &Space, seed: u64, gamma: f64, draws: usize) -> Plan {
    let mut plan = Plan { chosen: vec![space.defaults.clone()], gamma, seed, ..Plan::default() };
    Ledger::new(&space.domain).draw(&mut plan, draws);
    plan
}

impl Session<'_> {
    /// Measures share `index` of `count` of the plan's draws, beside the first of its configurations that works.
    pub fn measure_share(&mut self, common: &Plan, index: usize, count: usize) -> Result<usize> {
        self.budget = usize::MAX;
        self.measure_plans()?;
        let mut share = common.drawn.iter().skip(index).step_by(count).cloned().collect_vec();
        if self.ledger.tried() == 0 {
            let mut leading = Vec::new();
            for config in common.configs().take(super::session::HOPELESS) {
                leading.push(config.clone());
                if self.oracle.passes(config, Stage::Run)? {
                    break;
                }
            }
            share.splice(..0, leading);
        }
        let open = share.into_iter().unique().filter(|config| self.ledger.is_open(config)).collect_vec();
        let expected = self.ledger.tried() + open.len();
        for batch in open.chunks(BATCH) {
            self.report(expected, "measuring this shard's share".into());
            self.ledger.append(Record::Plan(Plan { chosen: batch.to_vec(), ..self.plan() }))?;
            self.measure_plans()?;
            if self.limit().is_some() {
                return Err(crate::Error::OutOfTime);
            }
        }
        Ok(self.ledger.successes().count())
    }
}

/// The plans of a study that drew `common` in batches.
pub fn batches(common: &Plan) -> Vec<Record> {
    let mut plans = Vec::new();
    let mut done = 0;
    while plans.is_empty() || done < common.drawn.len() {
        let drawn = common.drawn[done..].iter().take((done / 10).max(4)).cloned().collect_vec();
        let chosen = if done == 0 { common.chosen.clone() } else { vec![] };
        done += drawn.len();
        plans.push(Record::Plan(Plan { chosen, drawn, ..common.clone() }));
    }
    plans
}

/// A ledger's reference, metrics and outcomes.
#[derive(Default)]
struct Contents<'a> {
    reference: Option<&'a Config>,
    metrics: HashMap<&'a String, &'a Metric>,
    outcomes: HashMap<&'a Config, &'a Outcome>,
    planned: HashSet<&'a Config>,
}

impl<'a> Contents<'a> {
    fn of(records: &'a [Record]) -> Self {
        let mut contents = Contents::default();
        for record in records {
            match record {
                Record::Protocol(protocol) => contents.reference = Some(&protocol.reference),
                Record::Metric(metric) => drop(contents.metrics.insert(&metric.name, metric)),
                Record::Outcome { config, outcome } => drop(contents.outcomes.insert(config, outcome)),
                Record::Plan(plan) => contents.planned.extend(plan.configs()),
                Record::Retry { configs, .. } => contents.outcomes.retain(|config, _| !configs.contains(config)),
                _ => {}
            }
        }
        contents
    }

    /// The reference's value on this machine, where that shows the machine's speed.
    fn level(&self, metric: &Metric) -> Option<f64> {
        let recorded = || match self.outcomes.get(self.reference?)? {
            Outcome::Measured { values, .. } => values.get(&metric.name).copied().filter(|_| metric.noise > 0.0),
            Outcome::Failed(_) => None,
        };
        metric.baseline.or_else(recorded).filter(|level| *level > 0.0)
    }
}

/// Adds to `merged` the outcomes that it lacks and `shard` has, scaled to the speed of the machine that came first.
pub fn absorb(merged: &mut Vec<Record>, shard: &[Record]) -> Result<()> {
    let (ours, theirs) = (Contents::of(merged), Contents::of(shard));
    if ours.reference.zip(theirs.reference).is_some_and(|(ours, theirs)| ours != theirs) {
        refuse!(
            "the shards have different reference configurations, so one failed on only some machines; their speeds cannot be compared"
        );
    }
    let mut factors: HashMap<&String, f64> = HashMap::new();
    for (name, metric) in &theirs.metrics {
        let Some(known) = ours.metrics.get(name) else { continue };
        let by_speed = ours.level(known).zip(theirs.level(metric)).map(|(ours, theirs)| ours / theirs);
        factors.insert(name, by_speed.map_or_else(|| convert(&metric.unit, &known.unit, name), Ok)?);
    }
    // A failure that was tried again has a later outcome, or none.
    let stands = |record: &&Record| match record {
        Record::Outcome { config, outcome } => {
            theirs.outcomes.get(config).is_some_and(|last| std::ptr::eq(*last, outcome))
        }
        _ => true,
    };
    let added = shard.iter().filter(stands).cloned().filter_map(|mut record| {
        let is_new = match &mut record {
            Record::Protocol(_) => ours.reference.is_none(),
            Record::Metric(metric) => !ours.metrics.contains_key(&metric.name),
            Record::Outcome { config, outcome } => {
                if let Outcome::Measured { values, .. } = outcome {
                    values.iter_mut().for_each(|(name, value)| *value *= factors.get(name).unwrap_or(&1.0));
                }
                ours.planned.contains(config) && !ours.outcomes.contains_key(config)
            }
            _ => false,
        };
        is_new.then_some(record)
    });
    let added = added.collect_vec();
    merged.extend(added);
    Ok(())
}
