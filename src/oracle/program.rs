//! Runs a program once and reads the wanted metrics from it, whether Cargo built it or the user named it.

use super::harness::{Benchmarks, Harness, without_threads};
use super::process::{Finished, Invocation, Watch};
use super::{Attempt, MAX_METRICS, Reading, Stage, Wanted, instructions, reported};
use crate::error::{At, Result, refuse, unknown};
use crate::metric::Kind;
use indexmap::IndexSet;
use std::collections::HashMap;
use std::time::Duration;

/// The timeout until one run has finished. After that it is `PATIENCE` times that run, and at least `SHORTEST_TIMEOUT`.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1800);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: u32 = 100;

pub struct Runner {
    pub wanted: Wanted,
    /// What the user passes to the program.
    arguments: Vec<String>,
    timeout: Option<Duration>,
    /// The names of the program's own numbers that some run has given.
    seen: IndexSet<String>,
}

impl Runner {
    pub fn new(wanted: Wanted, arguments: Vec<String>, timeout: Option<Duration>) -> Self {
        Runner { wanted, arguments, timeout, seen: IndexSet::new() }
    }

    fn benchmarks<'a>(&'a self, invocation: &'a Invocation, harness: Option<&'a Harness>) -> Benchmarks<'a> {
        let watch = Watch { timeout: Some(self.timeout.unwrap_or(FIRST_TIMEOUT)), ..Watch::default() };
        Benchmarks { invocation, harness, arguments: &self.arguments, filter: self.wanted.benchmarks(), watch }
    }

    /// The metrics that are taken once for a configuration.
    pub fn once(&self, invocation: &Invocation, harness: Option<&Harness>) -> Result<Attempt<Vec<Reading>>> {
        if !self.wanted.has(Kind::Instructions) || harness == Some(&Harness::Gungraun) {
            return Ok(Ok(vec![]));
        }
        let benchmarks = self.benchmarks(invocation, harness);
        let scratch = tempfile::tempdir().at("the temporary folder")?;
        let invocation = benchmarks.single_pass(Kind::Instructions.name(), scratch.path())?;
        Ok(instructions::count(&invocation, benchmarks.watch)?.map(|reading| vec![reading]))
    }

    pub fn run(&mut self, invocation: &Invocation, harness: Option<&Harness>) -> Result<Attempt<Vec<Reading>>> {
        let counted_by_harness = harness == Some(&Harness::Gungraun) && self.wanted.has(Kind::Instructions);
        let (mut readings, mut whole_run) = (Vec::new(), None);
        if self.wanted.default
            || counted_by_harness
            || self.wanted.timed().any(|name| Kind::named(name) != Kind::Memory)
        {
            match self.measure(invocation, harness, counted_by_harness)? {
                Ok((finished, found)) => (readings, whole_run) = (found, Some(finished)),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        if self.wanted.has(Kind::Memory) && !readings.iter().any(|reading| reading.name == Kind::Memory.name()) {
            // A harness keeps samples in proportion to the speed, so its memory is taken from a single pass.
            let benchmarks = self.benchmarks(invocation, harness);
            let finished = match whole_run.filter(|_| harness.is_none()) {
                Some(finished) => Ok(finished),
                None => {
                    let scratch = tempfile::tempdir().at("the temporary folder")?;
                    benchmarks.single_pass(Kind::Memory.name(), scratch.path())?.run(benchmarks.watch)?.succeeded()
                }
            };
            match finished {
                Ok(finished) => readings.push(Reading::new(Kind::Memory.name(), "B", finished.usage.peak_bytes as f64)),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok(readings))
    }

    fn measure(
        &mut self,
        invocation: &Invocation,
        harness: Option<&Harness>,
        all_benchmarks: bool,
    ) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let measured = self.benchmarks(invocation, harness).measure()?.and_then(|(finished, benchmarks)| {
            let reported = reported::parse(&finished.stdout).map_err(|reason| finished.failure(Stage::Run, reason))?;
            Ok((finished, reported, benchmarks))
        });
        let has_numbers =
            measured.as_ref().is_ok_and(|(_, reported, benchmarks)| reported.len() + benchmarks.len() > 0);
        if let Some(Harness::Unread(name)) = harness.filter(|_| !has_numbers && self.seen.is_empty()) {
            refuse!(
                "this bench uses the harness `{name}`, whose results cannot be read, and how long a harness runs says \
                 nothing about the code; use Criterion, Divan, libtest or Gungraun, or print `fourier: NAME=NUMBER`"
            );
        }
        let (finished, mut reported, mut benchmarks) = match measured {
            Ok(measured) => measured,
            Err(failure) => return Ok(Err(failure)),
        };
        self.timeout.get_or_insert((finished.usage.wall * PATIENCE).max(SHORTEST_TIMEOUT));
        if reported.len() + benchmarks.len() > MAX_METRICS {
            refuse!("one run gave more metrics than the limit of {MAX_METRICS}");
        }
        self.name_apart(&mut reported, &mut benchmarks);
        self.check_names(reported.iter().chain(&benchmarks))?;
        // A harness's running time says nothing.
        let wall = (harness.is_none() && benchmarks.is_empty()).then_some(finished.usage.wall);
        let readings = self.select(reported, benchmarks, wall, all_benchmarks);
        if readings.is_empty() {
            let filter = self.wanted.filter.as_ref().map(|filter| format!(" that matches the filter `{filter}`"));
            let reason = format!("it exited with 0, but gave no result{}", filter.unwrap_or_default());
            return Ok(Err(finished.failure(Stage::Run, reason)));
        }
        Ok(Ok((finished, readings)))
    }

    /// Numbers each result whose name another has, or a metric that we take ourselves, so that none hides another.
    fn name_apart(&self, reported: &mut [Reading], benchmarks: &mut [Reading]) {
        let is_ours = |kind: &Kind| match kind {
            Kind::Size => !self.wanted.is_command,
            Kind::BuildTime | Kind::Instructions => self.wanted.has(*kind),
            Kind::Time | Kind::Memory | Kind::Other => false,
        };
        let mut uses: HashMap<String, usize> =
            Kind::BUILT_IN.into_iter().filter(is_ours).map(|kind| (kind.name().to_owned(), 1)).collect();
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
        let known = || self.seen.iter().map(String::as_str).chain(Kind::BUILT_IN.map(Kind::name));
        let is_unknown = |name: &String| !known().any(|other| other == name);
        match self.wanted.timed().next() {
            Some(name) if is_first && !self.seen.is_empty() && self.wanted.timed().all(is_unknown) => {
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
        let (wanted, time) = (&self.wanted, Kind::Time.name());
        // Once a program has reported metrics, a run that reports none has failed; its wall time is no substitute.
        let is_default = wanted.default && self.seen.is_empty() && wanted.filter.is_none();
        let wall = wall.filter(|_| (wanted.has(Kind::Time) || is_default) && !self.seen.contains(time));
        let matches = |reading: &Reading| {
            let names = [&*reading.name, without_threads(&reading.name)];
            wanted.filter.as_ref().is_none_or(|filter| names.iter().any(|name| filter.is_match(name)))
        };
        reported.retain(|reading| wanted.is_named(&reading.name) || wanted.default && matches(reading));
        let takes_all = wanted.default || wanted.has(Kind::Time) || all_benchmarks;
        benchmarks.retain(|reading| wanted.is_named(&reading.name) || takes_all && matches(reading));
        let wall = wall.map(|wall| Reading::new(time, "ns", wall.as_nanos() as f64));
        reported.into_iter().chain(benchmarks).chain(wall).collect()
    }
}
