//! What each harness's file provides.

use super::program::Program;
use crate::attempt::Reading;
use crate::error::{Error, Result};
use crate::oracle::process::{Finished, Invocation};
use regex::Regex;
use std::path::Path;

/// A benchmark harness whose results can be read. `scratch` is always an empty folder that lasts for one run.
pub trait Harness: Sync {
    /// What cached builds know it by.
    fn name(&self) -> &'static str {
        self.family()
    }

    /// What the names of its crate and of that crate's forks have in common.
    fn family(&self) -> &'static str;

    fn is_used_by(&self, executable: &Executable) -> bool;

    /// Adds what makes it take one short measurement of each benchmark, as far as it can be told. The study repeats runs.
    fn short_run(&self, program: &Program, invocation: Invocation, scratch: &Path) -> Invocation;

    /// Each benchmark's result. One that ran and cannot be read is an error, never left out.
    fn read(&self, output: &Output) -> Result<Vec<Reading>, String>;

    /// Whether its output is so unlike any other that it is read from every program, such as `cargo bench`.
    fn is_read_from_any_program(&self) -> bool {
        false
    }

    /// The invocation that runs only the benchmarks that match, if it can be told.
    fn with_filter(&self, _program: &Program, _filter: &Regex) -> Result<Option<Invocation>> {
        Ok(None)
    }

    /// Whether `short_run` would make more calls of this benchmark if the program had this stretch.
    fn can_stretch(&self, _program: &Program, _reading: &Reading, _stretch: u32) -> bool {
        false
    }

    /// Which of a run's results cannot be trusted, if any, and how to measure them again.
    fn second_try(&self, _program: &Program, _first: &Finished, _readings: &[Reading]) -> Option<SecondTry> {
        None
    }

    /// Makes it run each benchmark's body once, for `metric`. The invocation has no `--bench`.
    /// Without such a pass, `memory` and `instructions` would be the harness's own, and are refused.
    fn single_pass(&self, _invocation: Invocation, metric: &str, _scratch: &Path) -> Result<Invocation> {
        Err(no_single_pass(self.name(), metric))
    }

    /// Whether its results are the metric `instructions`.
    fn counts_instructions(&self) -> bool {
        false
    }
}

/// Benchmarks that a short run gave too little time.
pub struct SecondTry {
    pub doubted: Vec<Reading>,
    /// Gives them more time, in place of the flag that `short_run` would add.
    pub flag: String,
}

pub fn no_single_pass(harness: &str, metric: &str) -> Error {
    Error::Input(format!(
        "`{metric}` would be that of the harness `{harness}`, which cannot be told to run each benchmark once"
    ))
}

/// What one run left, with no colour codes in `stdout`.
pub struct Output<'a> {
    pub stdout: &'a str,
    pub stderr: &'a str,
    pub scratch: &'a Path,
}

/// What a build shows of the crates in a program. Cargo says which were compiled, and the bytes which are used.
pub struct Executable<'a> {
    pub bytes: &'a [u8],
    /// The names of all packages that were compiled for it.
    pub packages: Vec<&'a str>,
    /// The dependencies that a bench's own code names, each with its keywords.
    pub used_by_bench: Vec<(&'a str, &'a [String])>,
}

impl Executable<'_> {
    pub fn holds(&self, text: &str) -> bool {
        memchr::memmem::find(self.bytes, text.as_bytes()).is_some()
    }

    /// Whether a package of this family was compiled, and a text of its own is in the program.
    pub fn links(&self, family: &str, text: &str) -> bool {
        self.packages.iter().any(|name| name.contains(family)) && self.holds(text)
    }
}
