//! Stored values, in the order in which they are checked.

use crate::metric::Kind;
use crate::oracle::Reading;
use crate::space::Config;
use crate::stats::{median, standard_deviation};
use crate::study::ledger::{Ledger, Outcome, Purpose};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The relative noise that is assumed where too few runs show it.
pub(super) const UNKNOWN_NOISE: f64 = 0.1;

/// A stored value.
pub struct Expected {
    pub(super) value: f64,
    pub(super) unit: String,
    /// Its relative standard error. `None` where runs gave equal values.
    pub(super) noise: Option<f64>,
}

/// A configuration with its stored values.
pub struct Known {
    pub config: Config,
    pub values: BTreeMap<String, Expected>,
    /// Whether the program gave no metric but these.
    pub is_whole: bool,
    pub identity: Option<String>,
}

impl Expected {
    pub fn of_runs(runs: &[f64], unit: &str) -> Expected {
        let value = median(runs.iter().copied());
        let noise = match runs.iter().all_equal() {
            _ if runs.len() < 3 => Some(UNKNOWN_NOISE),
            true => None,
            false => Some(standard_deviation(runs) / value.abs() / (runs.len() as f64).sqrt()),
        };
        Expected { value, unit: unit.to_owned(), noise }
    }
}

/// A ledger's values: the reference's, the extremes of the metric that varies most, and then the others.
pub fn known_in(ledger: &Ledger) -> Vec<Known> {
    let typical = |name: &str| median(ledger.data(name).iter().map(|(_, value)| value.abs()));
    let metrics = ledger.metrics().iter().map(|metric| (metric, metric.noise / typical(&metric.name))).collect_vec();
    let mut known = Vec::new();
    for (config, outcome) in ledger.outcomes() {
        let Outcome::Measured { values, identity } = outcome else { continue };
        let values = metrics.iter().filter_map(|(metric, noise)| {
            let (unit, noise) = (metric.unit.clone(), metric.varies.then_some(*noise));
            Some((metric.name.clone(), Expected { value: *values.get(&metric.name)?, unit, noise }))
        });
        known.push(Known {
            config: config.clone(),
            values: values.collect(),
            is_whole: true,
            identity: identity.clone(),
        });
    }
    let runs = ledger.runs().iter().filter(|run| run.purpose != Purpose::Once && ledger.outcome(&run.config).is_none());
    for (config, runs) in runs.into_group_map_by(|run| &run.config).into_iter().sorted_by_key(|(config, _)| *config) {
        let of_metric = |first: &Reading| {
            let same = runs
                .iter()
                .flat_map(|run| &run.readings)
                .filter(|other| (&other.name, &other.unit) == (&first.name, &first.unit));
            (first.name.clone(), Expected::of_runs(&same.map(|reading| reading.value).collect_vec(), &first.unit))
        };
        known.push(Known {
            config: config.clone(),
            values: runs[0].readings.iter().map(of_metric).collect(),
            is_whole: false,
            identity: None,
        });
    }
    let in_runs = ledger.runs().iter().find(|run| run.purpose == Purpose::Reference).map(|run| &run.config);
    let reference = ledger.protocol().map(|protocol| &protocol.reference).or(in_runs);
    let extremes = extremes(ledger);
    known.sort_by_key(|known| (Some(&known.config) != reference, !extremes.contains(&known.config)));
    known
}

fn extremes(ledger: &Ledger) -> Vec<Config> {
    let of_metric = ledger.metrics().iter().filter_map(|metric| {
        let (lowest, highest) =
            ledger.data(&metric.name).into_iter().minmax_by(|a, b| a.1.total_cmp(&b.1)).into_option()?;
        // What comes from the build is the same in a kept one.
        let is_run = metric.baseline.is_some() || metric.kind() == Kind::Instructions;
        Some((
            (is_run, (highest.1 - lowest.1) / (highest.1.abs() + lowest.1.abs() + f64::MIN_POSITIVE)),
            vec![lowest.0, highest.0],
        ))
    });
    of_metric.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or(vec![], |(_, configs)| configs)
}
