//! Runs a program once and reads the wanted metrics from it, whether Cargo built it or the user named it.

use super::harness::{self, Harness};
use super::process::{Finished, Invocation, Watch};
use super::{Attempt, MAX_METRICS, Reading, Stage, Wanted, instructions, reported};
use crate::error::{At, Result, refuse};
use itertools::Itertools;
use std::time::Duration;

/// The timeout until one run has finished. After that it is `PATIENCE` times that run, and at least `SHORTEST_TIMEOUT`.
const FIRST_TIMEOUT: Duration = Duration::from_secs(1800);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(30);
const PATIENCE: u32 = 100;

pub struct Runner {
    pub wanted: Wanted,
    timeout: Option<Duration>,
    /// Names that some run has given.
    seen: Vec<String>,
}

impl Runner {
    pub fn new(wanted: Wanted, timeout: Option<Duration>) -> Self {
        Runner { wanted, timeout, seen: vec![] }
    }

    fn watch(&self) -> Watch {
        Watch { timeout: Some(self.timeout.unwrap_or(FIRST_TIMEOUT)), ..Watch::default() }
    }

    /// The metrics that are taken once for a configuration.
    pub fn once(&self, invocation: &Invocation, harness: Option<Harness>) -> Result<Attempt<Vec<Reading>>> {
        if !self.wanted.has(crate::Kind::Instructions) || harness == Some(Harness::Gungraun) {
            return Ok(Ok(vec![]));
        }
        let invocation = harness::single_pass(harness, invocation, &self.wanted, self.watch())?;
        Ok(instructions::count(&invocation, self.watch())?.map(|reading| vec![reading]))
    }

    pub fn run(&mut self, invocation: &Invocation, harness: Option<Harness>) -> Result<Attempt<Vec<Reading>>> {
        let counted_by_harness = harness == Some(Harness::Gungraun) && self.wanted.has(crate::Kind::Instructions);
        let mut readings = Vec::new();
        let mut peak = None;
        if self.wanted.default || counted_by_harness || self.wanted.timed().any(|name| name != "memory") {
            let scratch = tempfile::tempdir().at("the temporary folder")?;
            let full = harness::measuring(harness, invocation, &self.wanted, scratch.path(), self.watch())?;
            let finished = match full.run(self.watch())?.succeeded() {
                Ok(finished) => finished,
                Err(failure) => return Ok(Err(failure)),
            };
            self.timeout.get_or_insert((finished.usage.wall * PATIENCE).max(SHORTEST_TIMEOUT));
            match self.read(&finished, harness, scratch.path()) {
                Ok(found) => readings = self.select(found, counted_by_harness)?,
                Err(reason) => return Ok(Err(finished.failure(Stage::Run, reason))),
            }
            if readings.is_empty() {
                let filter = self
                    .wanted
                    .filter
                    .as_ref()
                    .map_or(String::new(), |filter| format!(" that matches the filter `{filter}`"));
                return Ok(Err(finished.failure(Stage::Run, format!("it exited with 0, but gave no result{filter}"))));
            }
            peak = harness.is_none().then_some(finished.usage.peak_bytes);
        }
        if self.wanted.has(crate::Kind::Memory) && !readings.iter().any(|reading| reading.name == "memory") {
            // A harness keeps samples in proportion to the speed, so its memory is taken from a single pass.
            let peak = match peak {
                Some(peak) => Ok(peak),
                None => harness::single_pass(harness, invocation, &self.wanted, self.watch())?
                    .run(self.watch())?
                    .succeeded()
                    .map(|finished| finished.usage.peak_bytes),
            };
            return Ok(
                peak.map(|peak| readings.into_iter().chain([Reading::new("memory", "B", peak as f64)]).collect())
            );
        }
        Ok(Ok(readings))
    }

    fn read(&self, finished: &Finished, harness: Option<Harness>, scratch: &std::path::Path) -> Result<Found, String> {
        let benchmarks = harness::read(harness, &finished.stdout, scratch)?;
        let wall = (harness.is_none() && benchmarks.is_empty())
            .then(|| Reading::new("time", "ns", finished.usage.wall.as_nanos() as f64));
        Ok(Found { reported: reported::parse(&finished.stdout)?, benchmarks, wall })
    }

    fn select(&mut self, Found { reported, benchmarks, wall }: Found, all_benchmarks: bool) -> Result<Vec<Reading>> {
        let wanted = &self.wanted;
        if reported.len() + benchmarks.len() > MAX_METRICS {
            refuse!("one run gave more metrics than the limit of {MAX_METRICS}");
        }
        let first_run = self.seen.is_empty();
        self.seen = self
            .seen
            .drain(..)
            .chain(reported.iter().chain(&benchmarks).chain(&wall).map(|reading| reading.name.clone()))
            .unique()
            .collect();
        let known =
            || self.seen.iter().map(String::as_str).chain(["time", "size", "build-time", "memory", "instructions"]);
        if first_run
            && wanted.timed().all(|name| !known().any(|other| other == name))
            && let Some(name) = wanted.timed().next()
            && self.seen.len() > usize::from(wall.is_some())
        {
            return Err(crate::error::unknown("metric", name, known()));
        }
        // Once a program has reported metrics, a run that reports none has failed; its wall time is no substitute.
        let reports = !reported.is_empty() || self.seen.iter().any(|name| name != "time");
        let wall =
            wall.filter(|_| wanted.has(crate::Kind::Time) || wanted.default && !reports && wanted.filter.is_none());
        let matches = |reading: &Reading| wanted.filter.as_ref().is_none_or(|filter| filter.is_match(&reading.name));
        let reported =
            reported.into_iter().filter(|reading| wanted.is_named(&reading.name) || wanted.default && matches(reading));
        let benchmarks = benchmarks.into_iter().filter(|reading| {
            wanted.is_named(&reading.name)
                || (wanted.default || wanted.has(crate::Kind::Time) || all_benchmarks) && matches(reading)
        });
        Ok(reported.chain(benchmarks).chain(wall).unique_by(|reading| reading.name.clone()).collect())
    }
}

/// Every number that one run gave.
struct Found {
    reported: Vec<Reading>,
    benchmarks: Vec<Reading>,
    /// Absent under a harness, whose running time says nothing.
    wall: Option<Reading>,
}
