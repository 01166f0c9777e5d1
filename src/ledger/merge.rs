//! Joins the ledgers of shards into the one that a single machine would have written.

use super::record::{Outcome, Plan, Record};
use crate::comparison::{Comparison, Pair};
use crate::error::{Result, refuse};
use crate::metric::Metric;
use crate::space::Config;
use crate::units::convert;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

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

/// A ledger's reference, metrics, and latest outcomes and comparisons.
#[derive(Default)]
struct Contents<'a> {
    reference: Option<&'a Config>,
    metrics: HashMap<&'a String, &'a Metric>,
    outcomes: HashMap<&'a Config, &'a Outcome>,
    planned: HashSet<&'a Config>,
    comparisons: HashMap<&'a Pair, &'a Comparison>,
}

impl<'a> Contents<'a> {
    fn of(records: &'a [Record]) -> Self {
        let mut contents = Contents::default();
        for record in records {
            match record {
                Record::Protocol(protocol) => contents.reference = Some(&protocol.reference),
                Record::Metric(metric) => drop(contents.metrics.insert(&metric.name, metric)),
                Record::Outcome { config, outcome } => drop(contents.outcomes.insert(config, outcome)),
                Record::Comparison(pair, comparison) => drop(contents.comparisons.insert(pair, comparison)),
                Record::Plan(plan) => contents.planned.extend(plan.configs()),
                Record::Reopened { configs, .. } => contents.outcomes.retain(|config, _| !configs.contains(config)),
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

/// Adds to `merged` what it lacks and `shard` has. Outcomes are scaled to the speed of the machine that came first.
pub fn absorb(merged: &mut Vec<Record>, shard: &[Record]) -> Result<()> {
    let (ours, theirs) = (Contents::of(merged), Contents::of(shard));
    if ours.reference.zip(theirs.reference).is_some_and(|(ours, theirs)| ours != theirs) {
        refuse!(
            "the shards have different reference configurations, so one failed on only some machines; their speeds \
             cannot be compared"
        );
    }
    let mut factors: HashMap<&String, f64> = HashMap::new();
    for (name, metric) in &theirs.metrics {
        let Some(known) = ours.metrics.get(name) else { continue };
        let by_speed = ours.level(known).zip(theirs.level(metric)).map(|(ours, theirs)| ours / theirs);
        factors.insert(name, by_speed.map_or_else(|| convert(&metric.unit, &known.unit, name), Ok)?);
    }
    // A failure that was tried again has a later outcome, or none. A comparison is stored again as it grows.
    let is_latest = |record: &&Record| match record {
        Record::Outcome { config, outcome } => {
            theirs.outcomes.get(config).is_some_and(|last| std::ptr::eq(*last, outcome))
        }
        Record::Comparison(pair, comparison) => std::ptr::eq(theirs.comparisons[pair], &**comparison),
        _ => true,
    };
    let added = shard.iter().filter(is_latest).cloned().filter_map(|mut record| {
        let is_new = match &mut record {
            Record::Protocol(_) => ours.reference.is_none(),
            Record::Metric(metric) => !ours.metrics.contains_key(&metric.name),
            Record::Outcome { config, outcome } => {
                if let Outcome::Measured { values, .. } = outcome {
                    values.iter_mut().for_each(|(name, value)| *value *= factors.get(name).unwrap_or(&1.0));
                }
                ours.planned.contains(config) && !ours.outcomes.contains_key(config)
            }
            // The first run of a pair stands, so a shard that was run twice gets no second chance.
            Record::Comparison(pair, _) => !ours.comparisons.contains_key(pair),
            _ => false,
        };
        is_new.then_some(record)
    });
    let added = added.collect_vec();
    merged.extend(added);
    Ok(())
}
