//! A program that runs benchmarks, with the user's own arguments, which ours must not clash with.

use crate::attempt::{Attempt, Stage};
use crate::error::Result;
use crate::oracle::process::{Finished, Invocation, RunOptions};
use itertools::Itertools;
use regex::Regex;

/// The harnesses' flags that take no value. A word after any other flag is that flag's.
const SWITCHES: [&str; 14] = [
    "--bench",
    "--test",
    "--exact",
    "--quick",
    "--quiet",
    "--verbose",
    "-v",
    "--noplot",
    "-n",
    "--discard-baseline",
    "--ignored",
    "--include-ignored",
    "--nocapture",
    "--show-output",
];

#[derive(Clone)]
pub struct Program<'a> {
    pub invocation: &'a Invocation,
    /// The user's own arguments, which are part of the invocation.
    pub arguments: &'a [String],
    /// The benchmarks that are wanted, unless all are.
    pub filter: Option<Regex>,
    pub options: RunOptions,
    /// How long its benchmarks run, as a multiple of the shortest run.
    pub stretch: u32,
}

impl Program<'_> {
    /// With longer runs, and as much longer a timeout.
    pub fn stretched(&self, stretch: u32) -> Self {
        let timeout = self.options.timeout.map(|timeout| timeout.saturating_mul(stretch));
        Program { options: RunOptions { timeout, ..self.options }, stretch, ..self.clone() }
    }

    /// Whether the user's arguments pick benchmarks. A harness takes one filter, or runs what any of several matches.
    pub fn has_own_filter(&self) -> bool {
        let takes_value = |word: &str| word.starts_with('-') && !word.contains('=') && !SWITCHES.contains(&word);
        let mut words = std::iter::once("").chain(self.arguments.iter().map(String::as_str)).tuple_windows();
        words.any(|(before, word)| word == "--exact" || !word.starts_with('-') && !takes_value(before))
    }

    /// The invocation with a regular expression as its filter. A harness does not know the names that we number.
    pub fn with_pattern(&self, filter: &Regex) -> Option<Invocation> {
        (!filter.as_str().contains('#')).then(|| self.invocation.clone().args([format!("(?:{filter})")]))
    }

    /// Runs an invocation of it. Output that `read` cannot make sense of is a failure.
    pub fn run<T>(
        &self,
        invocation: &Invocation,
        read: impl FnOnce(&Finished) -> Result<T, String>,
    ) -> Result<Attempt<(Finished, T)>> {
        Ok(invocation.run(self.options)?.succeeded().and_then(|finished| match read(&finished) {
            Ok(found) => Ok((finished, found)),
            Err(reason) => Err(finished.failure(Stage::Run, reason)),
        }))
    }
}

/// Adds flags, but for those that the user gave.
pub fn with_defaults(invocation: Invocation, flags: &[&str]) -> Invocation {
    let missing = flags.iter().filter(|flag| !has_flag(&invocation, flag)).collect_vec();
    invocation.args(missing)
}

pub fn has_flag(invocation: &Invocation, flag: &str) -> bool {
    invocation.argv.iter().any(|given| given.to_string_lossy().split('=').next() == flag.split('=').next())
}
