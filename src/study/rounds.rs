//! Runs a batch in shuffled rounds, and corrects each run by the reference runs around it.

use crate::error::{Error, Result};
use crate::oracle::{Attempt, Failure, Oracle, Reading};
use crate::random::Random;
use crate::space::Config;
use crate::stats::{mean, median, quantile};
use crate::units::convert;
use itertools::Itertools;
use rand::seq::SliceRandom;
use std::collections::{BTreeMap, HashMap};

/// Runs between two runs of the reference. Noise on shared machines lasts for a few runs.
const GROUP: usize = 4;

pub struct Rounds {
    configs: Vec<Config>,
    reference: Option<Config>,
    random: Random,
    done: usize,
    clock: usize,
    failed: HashMap<Config, Failure>,
    series: Vec<Series>,
}

/// One metric's runs, each with its place in time.
pub struct Series {
    pub name: String,
    pub unit: String,
    reference: Vec<(usize, f64)>,
    runs: BTreeMap<Config, Vec<(usize, f64)>>,
}

impl Rounds {
    /// Without a reference, the first of `configs` that runs becomes it.
    pub fn new(configs: Vec<Config>, reference: Option<Config>, random: Random) -> Self {
        Rounds { configs, reference, random, done: 0, clock: 0, failed: HashMap::new(), series: vec![] }
    }

    pub fn lost_reference(failure: &Failure) -> Error {
        Error::Unmeasurable(format!(
            "the reference configuration worked before, and now it does not: {}",
            failure.reason
        ))
    }

    pub fn extend_to(&mut self, rounds: usize, oracle: &mut dyn Oracle) -> Result<()> {
        for config in self.configs.clone() {
            // This first run also warms the caches, so it is not kept.
            if self.reference.is_none() && !self.failed.contains_key(&config) {
                match oracle.run(&config)? {
                    Ok(_) => self.reference = Some(config),
                    Err(failure) => drop(self.failed.insert(config, failure)),
                }
            }
        }
        let Some(reference) = self.reference.clone() else { return Ok(()) };
        if self.done == 0 {
            self.run_reference(&reference, oracle)?;
        }
        while self.done < rounds {
            let mut order: Vec<Config> =
                self.configs.iter().filter(|config| !self.failed.contains_key(config)).cloned().collect();
            order.shuffle(&mut self.random);
            for group in order.chunks(GROUP) {
                for config in group {
                    if let Err(failure) = self.run(config, false, oracle)? {
                        self.failed.insert(config.clone(), failure);
                    }
                }
                self.run_reference(&reference, oracle)?;
            }
            self.done += 1;
        }
        Ok(())
    }

    fn run_reference(&mut self, reference: &Config, oracle: &mut dyn Oracle) -> Result<()> {
        // A program that fails now and then should not end the study.
        for _ in 0..3 {
            if self.run(reference, true, oracle)?.is_ok() {
                return Ok(());
            }
        }
        self.run(reference, true, oracle)?.map_err(|failure| Rounds::lost_reference(&failure))
    }

    fn run(&mut self, config: &Config, as_reference: bool, oracle: &mut dyn Oracle) -> Result<Attempt<()>> {
        let readings = match oracle.run(config)?.and_then(Reading::all_usable) {
            Ok(readings) => readings,
            Err(failure) => return Ok(Err(failure)),
        };
        self.clock += 1;
        for reading in readings {
            let index = self.series.iter().position(|series| series.name == reading.name).unwrap_or(self.series.len());
            if index == self.series.len() {
                self.series.push(Series {
                    name: reading.name,
                    unit: reading.unit.clone(),
                    reference: vec![],
                    runs: BTreeMap::new(),
                });
            }
            let series = &mut self.series[index];
            let value = reading.value * convert(&reading.unit, &series.unit, &series.name)?;
            if as_reference { &mut series.reference } else { series.runs.entry(config.clone()).or_default() }
                .push((self.clock, value));
        }
        Ok(Ok(()))
    }

    pub fn reference(&self) -> Option<&Config> {
        self.reference.as_ref()
    }

    pub fn configs(&self) -> &[Config] {
        &self.configs
    }

    pub fn runs(&self) -> usize {
        self.clock
    }

    pub fn series(&self) -> &[Series] {
        &self.series
    }

    pub fn failures<T>(&self) -> HashMap<Config, Attempt<T>> {
        self.failed.iter().map(|(config, failure)| (config.clone(), Err(failure.clone()))).collect()
    }
}

impl Series {
    pub fn varies(&self) -> bool {
        self.runs.values().chain([&self.reference]).any(|runs| !runs.iter().map(|(_, value)| value).all_equal())
    }

    pub fn baseline(&self) -> Option<f64> {
        (!self.reference.is_empty()).then(|| median(self.reference.iter().map(|(_, value)| *value)))
    }

    /// The reference's value at a moment, interpolated between its runs.
    fn level(&self, moment: usize) -> Option<f64> {
        let next = self.reference.partition_point(|(other, _)| *other < moment);
        let ((start, before), (end, after)) = (*self.reference.get(next.checked_sub(1)?)?, *self.reference.get(next)?);
        Some(before + (after - before) * (moment - start) as f64 / (end - start) as f64)
    }

    /// Each configuration's runs, as they would have been had the reference stayed at `baseline`.
    pub fn corrected(&self, baseline: Option<f64>) -> Vec<(Config, Vec<f64>)> {
        // A reference that reaches zero says nothing about the machine's speed.
        let positive = self.reference.iter().all(|(_, value)| *value > 0.0);
        let baseline = baseline.filter(|&baseline| baseline > 0.0 && positive);
        let correct = |&(moment, value): &(usize, f64)| {
            baseline.zip(self.level(moment)).map_or(value, |(baseline, level)| value * (baseline / level))
        };
        self.runs.iter().map(|(config, runs)| (config.clone(), runs.iter().map(correct).collect())).collect()
    }

    /// The standard error of a median of `rounds` corrected runs, for a typical configuration.
    pub fn standard_error(&self, rounds: usize) -> f64 {
        /// For normal noise: the upper quartile of |a − b| in deviations, and a median's error over a mean's.
        const QUARTILE: f64 = 1.627;
        const MEDIAN_COST: f64 = 1.253;
        let corrected = self.corrected(self.baseline());
        let gaps: Vec<f64> = corrected
            .iter()
            .flat_map(|(_, runs)| runs.iter().array_combinations().map(|[a, b]| (a - b).abs()))
            .collect();
        if gaps.is_empty() {
            return 0.0;
        }
        // The quartile ignores stalls, but is zero for values that only now and then step, such as memory.
        let quartile = quantile(gaps.iter().copied(), 0.75) / QUARTILE;
        MEDIAN_COST * if quartile > 0.0 { quartile } else { mean(gaps) } / (rounds as f64).sqrt()
    }
}
