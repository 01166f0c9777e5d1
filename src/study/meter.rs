//! The measuring protocol: shuffled rounds beside a reference, with no build running. It never sees a prediction.

use super::ledger::{Ledger, Outcome, Protocol, Purpose, Record, Run};
use super::rounds::{Rounds, Series};
use crate::error::{Result, refuse};
use crate::metric::Metric;
use crate::oracle::{Attempt, Oracle, Prepared, Reading};
use crate::random::stream;
use crate::space::Config;
use crate::stats::{median, min_max};
use crate::units::convert;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

/// A median of this many outvotes two stalls.
const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 15;
/// Rounds beyond the fewest are added only while one configuration's runs fit in this time.
const PATIENCE: Duration = Duration::from_secs(3);
/// This many rounds of equal values show that a metric has no noise.
const ROUNDS_TO_SEE_NOISE: usize = 3;

/// Measures `configs`, which are planned and have no outcome, and records each outcome.
pub fn measure(ledger: &mut Ledger, oracle: &mut dyn Oracle, configs: &[Config]) -> Result<()> {
    if oracle.is_recorded() {
        return look_up(ledger, oracle, configs);
    }
    let reference = ledger.protocol().map(|protocol| protocol.reference.clone());
    let batch: Vec<Config> = configs.iter().chain(&reference).unique().cloned().collect();
    let mut ready: Vec<(Config, Prepared)> = Vec::new();
    for (config, attempt) in batch.iter().zip(oracle.prepare(&batch)?) {
        match attempt {
            Ok(prepared) if configs.contains(config) => ready.push((config.clone(), prepared)),
            Err(failure) if reference.as_ref() == Some(config) => return Err(Rounds::lost_reference(&failure)),
            Err(failure) => record(ledger, config, Outcome::Failed(failure))?,
            Ok(_) => {}
        }
    }
    // Equal executables share one measurement.
    let mut twins: HashMap<String, Config> = HashMap::new();
    for (config, outcome) in ledger.outcomes() {
        if let Outcome::Measured { identity: Some(identity), .. } = outcome {
            twins.entry(identity.clone()).or_insert_with(|| config.clone());
        }
    }
    let mut twin_of = |(config, prepared): &(Config, Prepared)| {
        prepared
            .identity
            .clone()
            .map_or(config.clone(), |identity| twins.entry(identity).or_insert_with(|| config.clone()).clone())
    };
    let twins: Vec<Config> = ready.iter().map(&mut twin_of).collect();
    let mut distinct = Vec::new();
    for ((config, prepared), _) in ready.iter_mut().zip(&twins).filter(|((config, _), twin)| config == *twin) {
        match run_once(ledger, oracle, config)? {
            Ok(readings) => {
                prepared.readings.extend(readings);
                distinct.push(config.clone());
            }
            Err(failure) => record(ledger, config, Outcome::Failed(failure))?,
        }
    }
    let mut values = run_rounds(ledger, oracle, distinct, reference)?;
    declare_once_only(ledger, &ready.iter().flat_map(|(_, prepared)| &prepared.readings).collect_vec())?;
    for ((config, prepared), twin) in ready.into_iter().zip(twins) {
        if ledger.outcome(&config).is_some() {
            continue;
        }
        let measured =
            values.remove(&config).unwrap_or_else(|| match ledger.outcome(&twin).expect("a twin comes first") {
                Outcome::Measured { values, .. } => Ok(values.clone()),
                Outcome::Failed(failure) => Err(failure.clone()),
            });
        let outcome = measured.map_or_else(Outcome::Failed, |mut values| {
            values.extend(prepared.readings.into_iter().map(|reading| (reading.name, reading.value)));
            Outcome::Measured { values, identity: prepared.identity }
        });
        record(ledger, &config, outcome)?;
    }
    Ok(())
}

fn record(ledger: &mut Ledger, config: &Config, outcome: Outcome) -> Result<()> {
    ledger.append(Record::Outcome { config: config.clone(), outcome })
}

/// The readings that one run settles, from an earlier sitting if it got that far.
fn run_once(ledger: &mut Ledger, oracle: &mut dyn Oracle, config: &Config) -> Result<Attempt<Vec<Reading>>> {
    if let Some(run) = ledger.runs().iter().find(|run| run.purpose == Purpose::Once && run.config == *config) {
        return Ok(Ok(run.readings.clone()));
    }
    let attempt = oracle.run_once(config)?;
    if let Some(readings) = attempt.clone().ok().filter(|readings| !readings.is_empty()) {
        ledger.append(Record::Run(Run {
            config: config.clone(),
            purpose: Purpose::Once,
            moment: 0,
            seconds: 0.0,
            readings,
        }))?;
    }
    Ok(attempt)
}

fn look_up(ledger: &mut Ledger, oracle: &mut dyn Oracle, configs: &[Config]) -> Result<()> {
    for config in configs {
        let readings = oracle
            .run(config)?
            .and_then(Reading::all_usable)
            .map_err(|failure| crate::Error::Unmeasurable(failure.reason))?;
        if ledger.successes().next().is_none() {
            declare_once_only(ledger, &readings.iter().collect_vec())?;
        }
        let values: BTreeMap<_, _> = readings.into_iter().map(|reading| (reading.name, reading.value)).collect();
        // The bound for recorded values rests on there being no gaps.
        if !values.keys().eq(ledger.metrics().iter().map(|metric| &metric.name).sorted()) {
            refuse!("an oracle with recorded values must give the same metrics for every configuration");
        }
        record(ledger, config, Outcome::Measured { values, identity: None })?;
    }
    Ok(())
}

fn declare_once_only(ledger: &mut Ledger, readings: &[&Reading]) -> Result<()> {
    for Reading { name, unit, imprecision, .. } in readings {
        if ledger.metric(name).is_none() {
            let typical = median(readings.iter().filter(|other| &other.name == name).map(|other| other.value.abs()));
            ledger.append(Record::Metric(Metric { noise: imprecision * typical, ..Metric::exact(name, unit) }))?;
        }
    }
    Ok(())
}

type Values = HashMap<Config, Attempt<BTreeMap<String, f64>>>;

fn run_rounds(
    ledger: &mut Ledger,
    oracle: &mut dyn Oracle,
    configs: Vec<Config>,
    reference: Option<Config>,
) -> Result<Values> {
    if configs.is_empty() {
        return Ok(Values::new());
    }
    let mut rounds = Rounds::new(configs, reference, stream(0, "rounds", ledger.tried()));
    rounds.resume(ledger.runs())?;
    rounds.extend_to(1, oracle, Some(ledger))?;
    let Some(reference) = rounds.reference().cloned() else { return Ok(rounds.failures()) };
    if rounds.series().any(|series| ledger.metric(&series.name).is_none()) {
        rounds.extend_to(ROUNDS_TO_SEE_NOISE, oracle, Some(ledger))?;
    }
    let varies = |series: &Series| series.varies() || ledger.metric(&series.name).is_some_and(|metric| metric.varies);
    let noisy = rounds.series().any(varies);
    if noisy {
        rounds.extend_to(FEWEST_ROUNDS, oracle, Some(ledger))?;
    }
    if ledger.protocol().is_none() {
        let affordable = (PATIENCE.as_secs_f64() / rounds.run_time()) as usize;
        let wanted = if noisy {
            median(rounds.series().filter(|series| series.varies()).map(rounds_called_for)) as usize
        } else {
            0
        };
        ledger.append(Record::Protocol(Protocol {
            reference,
            rounds: wanted.min(affordable).clamp(FEWEST_ROUNDS, MOST_ROUNDS) | 1,
        }))?;
    }
    let count = ledger.protocol().map_or(FEWEST_ROUNDS, |protocol| protocol.rounds);
    if noisy {
        rounds.extend_to(count, oracle, Some(ledger))?;
    }
    let mut values = rounds.failures();
    for series in rounds.series() {
        if ledger.metric(&series.name).is_none() {
            ledger.append(Record::Metric(Metric {
                baseline: series.baseline(),
                varies: series.varies(),
                noise: series.standard_error(count),
                ..Metric::exact(&series.name, &series.unit)
            }))?;
        }
        let metric = ledger.metric(&series.name).expect("it was just declared");
        let factor = convert(&series.unit, &metric.unit, &series.name)?;
        for (config, runs) in series.corrected(metric.baseline.map(|baseline| baseline / factor)) {
            if let Ok(values) = values.entry(config).or_insert_with(|| Ok(BTreeMap::new())) {
                values.insert(series.name.clone(), median(runs) * factor);
            }
        }
    }
    for config in rounds.configs() {
        values.entry(config.clone()).or_insert_with(|| Ok(BTreeMap::new()));
    }
    Ok(values)
}

/// The rounds that bring the noise floor under the spread seen.
fn rounds_called_for(series: &Series) -> f64 {
    let (low, high) = min_max(series.corrected(series.baseline()).into_iter().map(|(_, runs)| median(runs)));
    (Metric::floor_of(series.standard_error(1)) / (high - low)).powi(2).min(MOST_ROUNDS as f64).ceil()
}
