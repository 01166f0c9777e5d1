//! A study's protocol for one batch: build it, run it in rounds, and record each configuration's median.

use super::meter::{Meter, Request};
use super::rounds::Rounds;
use super::series::RunSeries;
use crate::attempt::{Attempt, Prepared, Reading, Stage};
use crate::error::{Error, Result, refuse};
use crate::ledger::{Ledger, Outcome, Protocol, Record, Run, RunRole};
use crate::metric::Metric;
use crate::random::stream;
use crate::space::Config;
use crate::stats::{median, min_max};
use crate::units::convert;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

/// A median of this many outvotes two stalls.
pub const FEWEST_ROUNDS: usize = 5;
/// More rounds would sharpen noisy values only by their square root, at the cost of the whole study's time.
const MOST_ROUNDS: usize = 15;
/// Rounds beyond the fewest are added only while one configuration's runs fit in this time.
const TIME_FOR_EXTRA_ROUNDS: Duration = Duration::from_millis(1500);
/// This many rounds of equal values show that a metric has no noise.
const ROUNDS_TO_SEE_NOISE: usize = 3;

/// Measures `configs`, which are planned and have no outcome, and records each outcome.
pub fn measure(ledger: &mut Ledger, meter: &mut Meter, configs: &[Config]) -> Result<()> {
    if meter.is_recorded() {
        return look_up(ledger, meter, configs);
    }
    let reference = ledger.protocol().map(|protocol| protocol.reference.clone());
    let mut ready = build(ledger, meter, configs, reference.as_ref())?;
    let representatives = representatives(ledger, &ready);
    let mut to_run = Vec::new();
    for ((config, prepared), representative) in ready.iter_mut().zip(&representatives) {
        if config != representative {
            continue;
        }
        match run_once(ledger, meter, config)? {
            Ok(readings) => {
                prepared.readings.extend(readings);
                to_run.push(config.clone());
            }
            Err(failure) => record(ledger, config, Outcome::Failed(failure))?,
        }
    }
    // One that has just been tried saves the search for a reference.
    let has_run = |config: &&Config| {
        ledger
            .failure_checks()
            .iter()
            .any(|check| check.passed && check.stage == Stage::Run && check.config == **config)
    };
    let reference = reference.or_else(|| to_run.first().filter(has_run).cloned());
    let mut values = run_rounds(ledger, meter, to_run, reference)?;
    declare_once_only(ledger, &ready.iter().flat_map(|(_, prepared)| &prepared.readings).collect_vec())?;
    for ((config, prepared), representative) in ready.into_iter().zip(representatives) {
        if ledger.outcome(&config).is_some() {
            continue;
        }
        let shared = || match ledger.outcome(&representative).expect("a representative comes first") {
            Outcome::Measured { values, .. } => Ok(values.clone()),
            Outcome::Failed(failure) => Err(failure.clone()),
        };
        let outcome = values.remove(&config).unwrap_or_else(shared).map_or_else(Outcome::Failed, |mut values| {
            values.extend(prepared.readings.into_iter().map(|reading| (reading.name, reading.value)));
            Outcome::Measured { values, identity: prepared.identity }
        });
        record(ledger, &config, outcome)?;
    }
    Ok(())
}

/// Builds `configs` and the reference. Records those that fail, and gives the others.
fn build(
    ledger: &mut Ledger,
    meter: &mut Meter,
    configs: &[Config],
    reference: Option<&Config>,
) -> Result<Vec<(Config, Prepared)>> {
    let batch = configs.iter().chain(reference).unique().cloned().collect_vec();
    let mut ready = Vec::new();
    for (config, attempt) in batch.iter().zip(meter.prepare(0, &batch)?) {
        match attempt {
            Ok(prepared) if configs.contains(config) => ready.push((config.clone(), prepared)),
            Err(failure) if reference == Some(config) => return Err(Rounds::lost_reference(&failure)),
            Err(failure) => record(ledger, config, Outcome::Failed(failure))?,
            Ok(_) => {}
        }
    }
    Ok(ready)
}

/// Programs with the same code share one measurement. For each of `ready`, the first configuration with its code.
fn representatives(ledger: &Ledger, ready: &[(Config, Prepared)]) -> Vec<Config> {
    let mut first_with: HashMap<&String, &Config> = HashMap::new();
    for (config, outcome) in ledger.outcomes() {
        if let Outcome::Measured { identity: Some(identity), .. } = outcome {
            first_with.entry(identity).or_insert(config);
        }
    }
    let firsts = ready.iter().map(|(config, prepared)| match &prepared.identity {
        Some(identity) => *first_with.entry(identity).or_insert(config),
        None => config,
    });
    firsts.cloned().collect()
}

fn record(ledger: &mut Ledger, config: &Config, outcome: Outcome) -> Result<()> {
    ledger.append(Record::Outcome { config: config.clone(), outcome })
}

/// The readings that one run settles, from an earlier job if it got that far.
fn run_once(ledger: &mut Ledger, meter: &mut Meter, config: &Config) -> Result<Attempt<Vec<Reading>>> {
    if let Some(run) = ledger.runs().iter().find(|run| run.role == RunRole::Once && run.config == *config) {
        return Ok(Ok(run.readings.clone()));
    }
    let attempt = meter.oracle(0).run_once(config)?;
    if let Some(readings) = attempt.clone().ok().filter(|readings| !readings.is_empty()) {
        ledger.append(Record::Run(Run {
            config: config.clone(),
            role: RunRole::Once,
            moment: 0,
            seconds: 0.0,
            readings,
        }))?;
    }
    Ok(attempt)
}

fn look_up(ledger: &mut Ledger, meter: &mut Meter, configs: &[Config]) -> Result<()> {
    for config in configs {
        let readings =
            meter.run_request(Request::of(config))?.readings.map_err(|failure| Error::Unmeasurable(failure.reason))?;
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
    meter: &mut Meter,
    configs: Vec<Config>,
    reference: Option<Config>,
) -> Result<Values> {
    if configs.is_empty() {
        return Ok(Values::new());
    }
    let mut rounds = Rounds::new(configs, reference, stream(0, "rounds", ledger.tried()));
    rounds.resume(ledger.runs())?;
    rounds.extend_to(1, meter, Some(ledger))?;
    let Some(reference) = rounds.reference().cloned() else { return Ok(rounds.failures()) };
    if rounds.series().any(|series| ledger.metric(&series.name).is_none()) {
        rounds.extend_to(ROUNDS_TO_SEE_NOISE, meter, Some(ledger))?;
    }
    let varies =
        |series: &RunSeries| series.varies() || ledger.metric(&series.name).is_some_and(|metric| metric.varies);
    let noisy = rounds.series().any(varies);
    if noisy {
        rounds.extend_to(FEWEST_ROUNDS, meter, Some(ledger))?;
    }
    if ledger.protocol().is_none() {
        let rounds = if noisy { rounds_for_protocol(&rounds) } else { FEWEST_ROUNDS };
        ledger.append(Record::Protocol(Protocol { reference, rounds }))?;
    }
    let count = ledger.protocol().map_or(FEWEST_ROUNDS, |protocol| protocol.rounds);
    if noisy {
        rounds.extend_to(count, meter, Some(ledger))?;
    }
    let mut values = rounds.failures();
    for series in rounds.series() {
        record_noise(ledger, series, count)?;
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

/// Declares a new metric. Until the first answer is in, later batches add to what is known of its noise: sets with the
/// same code can leave the first batch with one program, and a few quiet seconds.
fn record_noise(ledger: &mut Ledger, series: &RunSeries, rounds: usize) -> Result<()> {
    let (noise, relative_noise) = (series.standard_error(rounds), series.relative_standard_error(rounds));
    let record = match (ledger.metric(&series.name), relative_noise) {
        (None, _) => Record::Metric(Metric {
            baseline: series.baseline(),
            varies: series.varies(),
            noise,
            relative_noise: relative_noise.filter(|_| series.varies()),
            ..Metric::exact(&series.name, &series.unit)
        }),
        (Some(metric), Some(relative_noise))
            if (metric.varies || series.varies()) && ledger.has_only_the_first_answer() =>
        {
            let noise = noise * convert(&series.unit, &metric.unit, &series.name)?;
            Record::Noise { metric: series.name.clone(), noise, relative_noise }
        }
        _ => return Ok(()),
    };
    ledger.append(record)
}

/// As many as a typical noisy metric calls for and the time allows, and odd, so that the median is a real run.
fn rounds_for_protocol(pilot: &Rounds) -> usize {
    let affordable = (TIME_FOR_EXTRA_ROUNDS.as_secs_f64() / pilot.run_time()) as usize;
    let called_for = median(pilot.series().filter(|series| series.varies()).map(rounds_called_for)) as usize;
    called_for.min(affordable).clamp(FEWEST_ROUNDS, MOST_ROUNDS) | 1
}

/// The rounds that bring the noise floor under the spread seen.
fn rounds_called_for(series: &RunSeries) -> f64 {
    let (low, high) = min_max(series.corrected(series.baseline()).into_iter().map(|(_, runs)| median(runs)));
    (Metric::floor_of(series.standard_error(1)) / (high - low)).powi(2).min(MOST_ROUNDS as f64).ceil()
}
