//! Runs a batch in shuffled rounds, and corrects each run by the reference runs around it.

use super::ledger::{Ledger, Outcome, Purpose, Record, Run};
use crate::error::{Error, Result};
use crate::oracle::{Attempt, Failure, Oracle, Reading};
use crate::random::Random;
use crate::space::Config;
use crate::stats::{mean, median, quantile};
use crate::units::convert;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::seq::SliceRandom;
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

/// Stands for the time between two sittings, so that a run is corrected by a reference run of its own sitting.
const PAUSE: usize = 1 << 20;
/// Runs between two runs of the reference. Noise on shared machines lasts for a few runs.
const GROUP: usize = 4;

pub struct Rounds {
    configs: Vec<Config>,
    reference: Option<Config>,
    random: Random,
    done: usize,
    clock: usize,
    /// Whether the reference has run in this sitting.
    has_begun: bool,
    /// How often each configuration has run, and how long each run took.
    counts: HashMap<Config, usize>,
    seconds: Vec<f64>,
    failed: HashMap<Config, Failure>,
    series: IndexMap<String, Series>,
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
        Rounds {
            configs,
            reference,
            random,
            done: 0,
            clock: 0,
            has_begun: false,
            counts: HashMap::new(),
            seconds: vec![],
            failed: HashMap::new(),
            series: IndexMap::new(),
        }
    }

    /// Goes on from the runs of an earlier sitting.
    pub fn resume(&mut self, runs: &[Run]) -> Result<()> {
        for run in runs {
            let counts = match run.purpose {
                Purpose::Reference if self.reference.is_none() && !self.configs.contains(&run.config) => false,
                Purpose::Reference => *self.reference.get_or_insert_with(|| run.config.clone()) == run.config,
                Purpose::Round => self.configs.contains(&run.config),
                Purpose::Once => false,
            };
            if counts {
                self.add(run)?;
            }
            self.clock = self.clock.max(run.moment + PAUSE);
        }
        Ok(())
    }

    pub fn lost_reference(failure: &Failure) -> Error {
        Error::Unmeasurable(format!(
            "the reference configuration worked before, and now it does not: {}",
            failure.reason
        ))
    }

    /// Each run and each failure goes to `ledger` as it ends, if there is one.
    pub fn extend_to(&mut self, rounds: usize, oracle: &mut dyn Oracle, mut ledger: Option<&mut Ledger>) -> Result<()> {
        for config in self.configs.clone() {
            // This first run also warms the caches, so it is not kept.
            if self.reference.is_none() && !self.failed.contains_key(&config) {
                match oracle.run(&config)? {
                    Ok(_) => self.reference = Some(config),
                    Err(failure) => self.fail(config, failure, &mut ledger)?,
                }
            }
        }
        let Some(reference) = self.reference.clone() else { return Ok(()) };
        while self.done < rounds {
            let is_due = |config: &&Config| {
                !self.failed.contains_key(config) && self.counts.get(*config).is_none_or(|count| *count <= self.done)
            };
            let mut order: Vec<Config> = self.configs.iter().filter(is_due).cloned().collect();
            order.shuffle(&mut self.random);
            for group in order.chunks(GROUP) {
                if !std::mem::replace(&mut self.has_begun, true) {
                    self.run_reference(&reference, oracle, &mut ledger)?;
                }
                for config in group {
                    if let Err(failure) = self.run(config, Purpose::Round, oracle, &mut ledger)? {
                        self.fail(config.clone(), failure, &mut ledger)?;
                    }
                }
                self.run_reference(&reference, oracle, &mut ledger)?;
            }
            self.done += 1;
        }
        Ok(())
    }

    fn fail(&mut self, config: Config, failure: Failure, ledger: &mut Option<&mut Ledger>) -> Result<()> {
        self.failed.insert(config.clone(), failure.clone());
        ledger
            .as_mut()
            .map_or(Ok(()), |ledger| ledger.append(Record::Outcome { config, outcome: Outcome::Failed(failure) }))
    }

    fn run_reference(
        &mut self,
        reference: &Config,
        oracle: &mut dyn Oracle,
        ledger: &mut Option<&mut Ledger>,
    ) -> Result<()> {
        // A program that fails now and then should not end the study.
        for _ in 0..3 {
            if self.run(reference, Purpose::Reference, oracle, ledger)?.is_ok() {
                return Ok(());
            }
        }
        self.run(reference, Purpose::Reference, oracle, ledger)?.map_err(|failure| Rounds::lost_reference(&failure))
    }

    fn run(
        &mut self,
        config: &Config,
        purpose: Purpose,
        oracle: &mut dyn Oracle,
        ledger: &mut Option<&mut Ledger>,
    ) -> Result<Attempt<()>> {
        let started = Instant::now();
        let readings = match oracle.run(config)?.and_then(Reading::all_usable) {
            Ok(readings) => readings,
            Err(failure) => return Ok(Err(failure)),
        };
        self.clock += 1;
        let run = Run {
            config: config.clone(),
            purpose,
            moment: self.clock,
            seconds: started.elapsed().as_secs_f64(),
            readings,
        };
        self.add(&run)?;
        ledger.as_mut().map_or(Ok(()), |ledger| ledger.append(Record::Run(run))).map(Ok)
    }

    fn add(&mut self, Run { config, purpose, moment, seconds, readings }: &Run) -> Result<()> {
        self.seconds.push(*seconds);
        *self.counts.entry(config.clone()).or_default() += usize::from(*purpose == Purpose::Round);
        for Reading { name, unit, value, .. } in readings {
            let new = || Series { name: name.clone(), unit: unit.clone(), reference: vec![], runs: BTreeMap::new() };
            let series = self.series.entry(name.clone()).or_insert_with(new);
            let value = value * convert(unit, &series.unit, name)?;
            let runs = if *purpose == Purpose::Reference {
                &mut series.reference
            } else {
                series.runs.entry(config.clone()).or_default()
            };
            runs.push((*moment, value));
        }
        Ok(())
    }

    pub fn reference(&self) -> Option<&Config> {
        self.reference.as_ref()
    }

    pub fn configs(&self) -> &[Config] {
        &self.configs
    }

    /// The mean seconds of a run.
    pub fn run_time(&self) -> f64 {
        mean(self.seconds.iter().copied())
    }

    pub fn series(&self) -> impl Iterator<Item = &Series> {
        self.series.values()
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
