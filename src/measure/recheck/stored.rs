//! Stored values, in the order in which they are checked.

use crate::attempt::Reading;
use crate::comparison::Comparisons;
use crate::ledger::{Ledger, Outcome, RunRole};
use crate::metric::MetricSource;
use crate::space::Config;
use crate::stats::{median, standard_deviation};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The relative noise that is assumed where too few runs show it.
pub(super) const UNKNOWN_NOISE: f64 = 0.1;

/// A stored value.
pub struct StoredValue {
    pub(super) value: f64,
    pub(super) unit: String,
    /// Its relative standard error. `None` where runs gave equal values.
    pub(super) noise: Option<f64>,
}

/// A configuration with its stored values.
pub struct StoredConfig {
    pub config: Config,
    pub values: BTreeMap<String, StoredValue>,
    /// Whether the program gave no metric but these.
    pub has_all_metrics: bool,
    pub identity: Option<String>,
}

impl StoredValue {
    pub fn of_runs(runs: &[f64], unit: &str) -> StoredValue {
        let value = median(runs.iter().copied());
        let noise = match runs.iter().all_equal() {
            _ if runs.len() < 3 => Some(UNKNOWN_NOISE),
            true => None,
            false => Some(standard_deviation(runs) / value.abs() / (runs.len() as f64).sqrt()),
        };
        StoredValue { value, unit: unit.to_owned(), noise }
    }
}

/// A ledger's values: the reference's, the extremes of the metric that varies most, and then the others.
pub fn stored_in_ledger(ledger: &Ledger) -> Vec<StoredConfig> {
    let typical = |name: &str| median(ledger.data(name).iter().map(|(_, value)| value.abs()));
    let metrics = ledger.metrics().iter().map(|metric| (metric, metric.noise / typical(&metric.name))).collect_vec();
    let mut stored = Vec::new();
    for (config, outcome) in ledger.outcomes() {
        let Outcome::Measured { values, identity } = outcome else { continue };
        let values = metrics.iter().filter_map(|(metric, noise)| {
            let (unit, noise) = (metric.unit.clone(), metric.varies.then_some(*noise));
            Some((metric.name.clone(), StoredValue { value: *values.get(&metric.name)?, unit, noise }))
        });
        stored.push(StoredConfig {
            config: config.clone(),
            values: values.collect(),
            has_all_metrics: true,
            identity: identity.clone(),
        });
    }
    let runs = ledger.runs().iter().filter(|run| run.role != RunRole::Once && ledger.outcome(&run.config).is_none());
    for (config, runs) in runs.into_group_map_by(|run| &run.config).into_iter().sorted_by_key(|(config, _)| *config) {
        let of_metric = |first: &Reading| {
            let same = runs
                .iter()
                .flat_map(|run| &run.readings)
                .filter(|other| (&other.name, &other.unit) == (&first.name, &first.unit));
            (first.name.clone(), StoredValue::of_runs(&same.map(|reading| reading.value).collect_vec(), &first.unit))
        };
        stored.push(StoredConfig {
            config: config.clone(),
            values: runs[0].readings.iter().map(of_metric).collect(),
            has_all_metrics: false,
            identity: None,
        });
    }
    let in_runs = ledger.runs().iter().find(|run| run.role == RunRole::Reference).map(|run| &run.config);
    let reference = ledger.protocol().map(|protocol| &protocol.reference).or(in_runs);
    let extremes = extremes(ledger);
    stored.sort_by_key(|stored| (Some(&stored.config) != reference, !extremes.contains(&stored.config)));
    stored
}

/// One side's values in the comparisons that worked, those with the most rounds first.
pub fn stored_in_comparisons(comparisons: &Comparisons, side: usize) -> Vec<StoredConfig> {
    let working = comparisons.iter().filter(|(_, comparison)| comparison.works() && comparison.rounds > 0);
    let stored =
        working.sorted_by_key(|(_, comparison)| std::cmp::Reverse(comparison.rounds)).map(|(pair, comparison)| {
            let values = comparison.metrics.iter().map(|(name, samples)| {
                let runs = samples.pairs.iter().map(|round| round[side]).collect_vec();
                (name.clone(), StoredValue::of_runs(&runs, &samples.unit))
            });
            StoredConfig {
                config: pair[side].clone(),
                values: values.collect(),
                has_all_metrics: false,
                identity: None,
            }
        });
    stored.collect()
}

fn extremes(ledger: &Ledger) -> Vec<Config> {
    let of_metric = ledger.metrics().iter().filter_map(|metric| {
        let by_value = ledger.data(&metric.name).into_iter().minmax_by(|a, b| a.1.total_cmp(&b.1));
        let ((lowest, low), (highest, high)) = by_value.into_option()?;
        // What comes from the build is the same in a cached one.
        let is_run = metric.baseline.is_some() || metric.kind().source() == MetricSource::RunOnce;
        let relative_range = (high - low) / (high.abs() + low.abs() + f64::MIN_POSITIVE);
        Some((is_run, relative_range, vec![lowest, highest]))
    });
    of_metric.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or(vec![], |(.., configs)| configs)
}
