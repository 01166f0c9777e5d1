//! The runs that make one measurement of a program's benchmarks.

use super::interface::{Output, SecondTry};
use super::program::Program;
use super::run_length::Rerun;
use super::{UsedHarness, without_threads};
use crate::attempt::{Attempt, Reading};
use crate::error::{At, Result};
use crate::oracle::process::{Finished, Invocation};
use itertools::Itertools;
use regex::Regex;

pub struct Runs<'a> {
    pub harness: &'a UsedHarness,
    pub program: Program<'a>,
}

impl Runs<'_> {
    /// Takes one short measurement of each wanted benchmark, and perhaps of others.
    pub fn shortest(&self) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        self.run_with_second_try(self.of_all_wanted()?)
    }

    fn of_all_wanted(&self) -> Result<Invocation> {
        Ok(self.harness.filtered(&self.program)?.unwrap_or_else(|| self.program.invocation.clone()))
    }

    /// The invocation that runs these benchmarks, and no others if the harness can be told.
    fn of_named(&self, names: &[&str]) -> Result<Invocation> {
        let pattern = names.iter().map(|name| format!("^{}$", regex::escape(without_threads(name)))).join("|");
        let narrowed = match Regex::new(&pattern) {
            Ok(names) => self.harness.narrowed(&self.program, &names)?,
            Err(_) => None,
        };
        narrowed.map_or_else(|| self.of_all_wanted(), Ok)
    }

    fn run_with_second_try(&self, invocation: Invocation) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let first = self.run(invocation)?;
        let (Some(harness), Ok((finished, readings))) = (self.harness.readable(), &first) else { return Ok(first) };
        let Some(SecondTry { doubted, flag }) = harness.second_try(&self.program, finished, readings) else {
            return Ok(first);
        };
        let names = doubted.iter().map(|reading| reading.name.as_str()).collect_vec();
        let second = self.run(self.of_named(&names)?.args([flag]))?;
        Ok(first.and_then(|(finished, readings)| Ok((finished, replaced(&readings, &names, second?.1)))))
    }

    fn run(&self, mut invocation: Invocation) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let scratch = tempfile::tempdir().at("the temporary folder")?;
        let scratch = scratch.path();
        if let Some(harness) = self.harness.readable() {
            invocation = harness.short_run(&self.program, invocation, scratch);
        }
        let read = |Finished { stdout, stderr, .. }: &Finished| self.harness.read(&Output { stdout, stderr, scratch });
        self.program.run(&invocation, read)
    }
}

impl Rerun for Runs<'_> {
    fn again(&self, readings: &[Reading], names: &[&str], stretch: u32) -> Result<Attempt<Vec<Reading>>> {
        if names.is_empty() {
            return Ok(Ok(readings.to_vec()));
        }
        let longer = Runs { harness: self.harness, program: self.program.stretched(stretch) };
        let again = longer.run_with_second_try(longer.of_named(names)?)?;
        Ok(again.map(|(_, again)| replaced(readings, names, again)))
    }

    fn can_stretch(&self, reading: &Reading, stretch: u32) -> bool {
        let can_stretch = |harness: &dyn super::Harness| harness.can_stretch(&self.program, reading, stretch);
        self.harness.readable().is_some_and(can_stretch)
    }
}

/// `readings`, with those in `names` taken from `again`. Benchmarks that share a name keep their order.
fn replaced(readings: &[Reading], names: &[&str], mut again: Vec<Reading>) -> Vec<Reading> {
    again.retain(|reading| names.contains(&reading.name.as_str()));
    let newest = |old: &Reading| match again.iter().position(|new| new.name == old.name) {
        Some(place) => again.remove(place),
        None => old.clone(),
    };
    readings.iter().map(newest).collect()
}
