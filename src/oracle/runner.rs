//! Runs a program once and reads the wanted metrics from it, whether Cargo built it or the user named it.

use super::harness::{Program, RunLengths, Runs, UsedHarness, without_threads};
use super::process::{Finished, Invocation, RunOptions, Usage, a_usable_core};
use super::{RequestedMetrics, instructions, reported};
use crate::attempt::{Attempt, MAX_METRICS, Reading, Stage};
use crate::error::{At, Result, refuse, unknown};
use crate::metric::{Kind, MetricSource};
use crate::space::Config;
use indexmap::IndexSet;
use itertools::izip;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// The timeout until one run has finished. After that it is `TIMEOUT_FACTOR` times that run, and at least `SHORTEST_TIMEOUT`.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1800);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_FACTOR: u32 = 100;

/// The reading of a metric whose source is the program's usage.
fn usage_reading(kind: Kind, usage: &Usage) -> Option<Reading> {
    let value = match kind {
        Kind::Memory => usage.peak_bytes as f64,
        _ => return None,
    };
    Some(Reading::new(kind.name(), kind.unit(), value))
}

pub struct Runner {
    pub requested: RequestedMetrics,
    /// What the user passes to the program.
    arguments: Vec<String>,
    timeout: Option<Duration>,
    pub deadline: Option<Instant>,
    /// The names of the program's own numbers that some run has given.
    seen: IndexSet<String>,
    /// What the latest run used, if its wall time was its only reading.
    pub timed_whole: Option<Usage>,
    pub run_lengths: RunLengths,
    /// The configurations whose short runs a longer one has checked.
    checked: HashSet<Config>,
}

impl Runner {
    pub fn new(requested: RequestedMetrics, arguments: Vec<String>, timeout: Option<Duration>) -> Self {
        Runner {
            requested,
            arguments,
            timeout,
            deadline: None,
            seen: IndexSet::new(),
            timed_whole: None,
            run_lengths: RunLengths::default(),
            checked: HashSet::new(),
        }
    }

    fn program<'a>(&'a self, invocation: &'a Invocation) -> Program<'a> {
        let timeout = Some(self.timeout.unwrap_or(FIRST_TIMEOUT));
        let options = RunOptions { timeout, deadline: self.deadline, ..RunOptions::default() };
        Program { invocation, arguments: &self.arguments, filter: self.requested.benchmarks(), options, stretch: 1 }
    }

    /// The times of two programs: the CPU time of each while they share one core, and what each waits when it runs alone.
    /// `None` if either fails, as it may beside a copy of itself.
    pub fn run_on_one_core(&self, invocations: &[Invocation; 2]) -> Result<Option<[Duration; 2]>> {
        let Some(core) = a_usable_core() else { return Ok(None) };
        let alone = self.program(&invocations[0]).options;
        let pinned = RunOptions { core: Some(core), ..alone };
        let together = std::thread::scope(|scope| {
            let runs = invocations.each_ref().map(|invocation| scope.spawn(move || invocation.run(pinned)));
            runs.map(|run| run.join().expect("a run does not panic"))
        });
        let mut times = [Duration::ZERO; 2];
        for (time, invocation, together) in izip!(&mut times, invocations, together) {
            let (Ok(together), Ok(alone)) = (together?.succeeded(), invocation.run(alone)?.succeeded()) else {
                return Ok(None);
            };
            *time = (together.usage.cpu + alone.usage.wall).saturating_sub(alone.usage.cpu);
        }
        Ok(Some(times))
    }

    /// The metrics that are taken once for a configuration.
    pub fn run_once(&self, invocation: &Invocation, harness: &UsedHarness) -> Result<Attempt<Vec<Reading>>> {
        if !self.requested.has(Kind::Instructions) || harness.counts_instructions() {
            return Ok(Ok(vec![]));
        }
        let program = self.program(invocation);
        let scratch = tempfile::tempdir().at("the temporary folder")?;
        let invocation = harness.single_pass(&program, Kind::Instructions.name(), scratch.path())?;
        Ok(instructions::count(&invocation, program.options)?.map(|reading| vec![reading]))
    }

    pub fn run(
        &mut self,
        config: &Config,
        invocation: &Invocation,
        harness: &UsedHarness,
    ) -> Result<Attempt<Vec<Reading>>> {
        let counted_by_harness = harness.counts_instructions() && self.requested.has(Kind::Instructions);
        let (mut readings, mut whole_run) = (Vec::new(), None);
        if self.requested.default
            || counted_by_harness
            || self.requested.in_rounds().any(|name| Kind::named(name).source() != MetricSource::Usage)
        {
            match self.measure(config, invocation, harness, counted_by_harness)? {
                Ok((finished, found)) => (readings, whole_run) = (found, Some(finished)),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        // A program may report such a number in our place.
        let is_missing = |kind: &Kind| readings.iter().all(|reading| reading.name != kind.name());
        let of_usage: Vec<Kind> = self.requested.kinds_from(MetricSource::Usage).filter(is_missing).collect();
        let is_only_time = matches!(&readings[..], [only] if only.name == Kind::Time.name()) && self.seen.is_empty();
        self.timed_whole = whole_run.as_ref().filter(|_| is_only_time && of_usage.is_empty()).map(|run| run.usage);
        if of_usage.is_empty() {
            return Ok(Ok(readings));
        }
        // A harness runs for as long as it likes and keeps samples in proportion to the speed, so it makes one pass.
        let finished = match whole_run.filter(|_| *harness == UsedHarness::None) {
            Some(finished) => Ok(finished),
            None => {
                let (program, scratch) = (self.program(invocation), tempfile::tempdir().at("the temporary folder")?);
                harness.single_pass(&program, of_usage[0].name(), scratch.path())?.run(program.options)?.succeeded()
            }
        };
        Ok(finished.map(|finished| {
            readings.extend(of_usage.into_iter().filter_map(|kind| usage_reading(kind, &finished.usage)));
            readings
        }))
    }

    /// Each benchmark's result at the length that it needs, and the shortest run.
    fn run_benchmarks(
        &mut self,
        config: &Config,
        invocation: &Invocation,
        harness: &UsedHarness,
    ) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let runs = Runs { harness, program: self.program(invocation) };
        let (finished, shortest) = match runs.shortest()? {
            Ok(shortest) => shortest,
            failure => return Ok(failure),
        };
        let readings = match self.run_lengths.apply(&runs, &shortest)? {
            Ok(readings) if !self.checked.contains(config) => self.run_lengths.check(&runs, readings)?,
            attempt => attempt,
        };
        self.checked.extend(readings.is_ok().then(|| config.clone()));
        Ok(readings.map(|readings| (finished, readings)))
    }

    fn measure(
        &mut self,
        config: &Config,
        invocation: &Invocation,
        harness: &UsedHarness,
        all_benchmarks: bool,
    ) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let measured = self.run_benchmarks(config, invocation, harness)?.and_then(|(finished, benchmarks)| {
            let reported = reported::parse(&finished.stdout).map_err(|reason| finished.failure(Stage::Run, reason))?;
            Ok((finished, reported, benchmarks))
        });
        let has_numbers =
            measured.as_ref().is_ok_and(|(_, reported, benchmarks)| reported.len() + benchmarks.len() > 0);
        if let UsedHarness::Unreadable(name) = harness
            && !has_numbers
            && self.seen.is_empty()
        {
            refuse!(
                "this bench uses the harness `{name}`, whose results cannot be read, and how long a harness runs says \
                 nothing about the code; use Criterion, Divan, libtest or Gungraun, or print `fourier: NAME=NUMBER`"
            );
        }
        let (finished, mut reported, mut benchmarks) = match measured {
            Ok(measured) => measured,
            Err(failure) => return Ok(Err(failure)),
        };
        self.timeout.get_or_insert((finished.usage.wall * TIMEOUT_FACTOR).max(SHORTEST_TIMEOUT));
        if reported.len() + benchmarks.len() > MAX_METRICS {
            refuse!("one run gave more metrics than the limit of {MAX_METRICS}");
        }
        self.name_apart(&mut reported, &mut benchmarks);
        self.check_names(reported.iter().chain(&benchmarks))?;
        // A harness's running time says nothing.
        let wall = (*harness == UsedHarness::None && benchmarks.is_empty()).then_some(finished.usage.wall);
        let readings = self.select(reported, benchmarks, wall, all_benchmarks);
        if readings.is_empty() {
            let filter = self.requested.filter.as_ref().map(|filter| format!(" that matches the filter `{filter}`"));
            let reason = format!("it exited with 0, but gave no result{}", filter.unwrap_or_default());
            return Ok(Err(finished.failure(Stage::Run, reason)));
        }
        Ok(Ok((finished, readings)))
    }

    /// Numbers each result whose name another has, or a metric that we take ourselves, so that none hides another.
    fn name_apart(&self, reported: &mut [Reading], benchmarks: &mut [Reading]) {
        // An executable's size is always recorded.
        let is_ours = |kind: &Kind| {
            !self.requested.source(*kind).is_in_rounds() && (self.requested.has(*kind) || *kind == Kind::Size)
        };
        let mut uses: HashMap<String, usize> =
            Kind::built_in().filter(is_ours).map(|kind| (kind.name().to_owned(), 1)).collect();
        let mut rename = |reading: &mut Reading, at_least: usize| {
            let count = uses.entry(reading.name.clone()).or_default();
            *count = at_least.max(*count + 1);
            if *count > 1 {
                reading.name = format!("{} #{count}", reading.name);
            }
        };
        // A program may report its memory in our place, but a benchmark of that name is a time.
        reported.iter_mut().for_each(|reading| rename(reading, 1));
        for reading in benchmarks {
            let is_built_in = !matches!(Kind::named(&reading.name), Kind::Time | Kind::Other);
            rename(reading, if is_built_in { 2 } else { 1 });
        }
    }

    /// Refuses at the first run if it gives numbers, and none of those that were named.
    fn check_names<'a>(&mut self, given: impl Iterator<Item = &'a Reading>) -> Result<()> {
        let is_first = self.seen.is_empty();
        self.seen.extend(given.map(|reading| reading.name.clone()));
        let known = || self.seen.iter().map(String::as_str).chain(Kind::built_in().map(|kind| kind.name()));
        let is_unknown = |name: &String| !known().any(|other| other == name);
        match self.requested.in_rounds().next() {
            Some(name) if is_first && !self.seen.is_empty() && self.requested.in_rounds().all(is_unknown) => {
                Err(unknown("metric", name, known()))
            }
            _ => Ok(()),
        }
    }

    fn select(
        &self,
        mut reported: Vec<Reading>,
        mut benchmarks: Vec<Reading>,
        wall: Option<Duration>,
        all_benchmarks: bool,
    ) -> Vec<Reading> {
        let (requested, time) = (&self.requested, Kind::Time.name());
        // Once a program has reported metrics, a run that reports none has failed; its wall time is no substitute.
        let is_default = requested.default && self.seen.is_empty() && requested.filter.is_none();
        let wall = wall.filter(|_| (requested.has(Kind::Time) || is_default) && !self.seen.contains(time));
        let matches = |reading: &Reading| {
            let names = [&*reading.name, without_threads(&reading.name)];
            requested.filter.as_ref().is_none_or(|filter| names.iter().any(|name| filter.is_match(name)))
        };
        reported.retain(|reading| requested.is_named(&reading.name) || requested.default && matches(reading));
        let takes_all = requested.default || requested.has(Kind::Time) || all_benchmarks;
        benchmarks.retain(|reading| requested.is_named(&reading.name) || takes_all && matches(reading));
        let wall = wall.map(|wall| Reading::new(time, Kind::Time.unit(), wall.as_nanos() as f64));
        reported.into_iter().chain(benchmarks).chain(wall).collect()
    }
}
