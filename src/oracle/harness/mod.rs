//! Benchmark harnesses: recognising them, cutting their run lengths, and reading their own numbers.

mod criterion;
mod detect;
mod divan;
mod gungraun;
mod libtest;

pub use detect::{Evidence, Harness};
pub use divan::without_threads;

use super::process::{Finished, Invocation, Watch, write_script};
use super::{Attempt, Reading, Stage};
use crate::error::{At, Result, refuse};
use itertools::Itertools;
use regex::Regex;
use std::path::Path;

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

/// A program, and what is wanted of its harness.
pub struct Benchmarks<'a> {
    pub invocation: &'a Invocation,
    pub harness: Option<&'a Harness>,
    /// The user's own arguments, which are part of the invocation.
    pub arguments: &'a [String],
    /// The benchmarks that are wanted, unless all are.
    pub filter: Option<Regex>,
    pub watch: Watch,
}

/// Adds flags, but for those that the user gave.
fn with_defaults(invocation: Invocation, flags: &[&str]) -> Invocation {
    let missing = flags.iter().filter(|flag| !has_flag(&invocation, flag)).collect_vec();
    invocation.args(missing)
}

fn has_flag(invocation: &Invocation, flag: &str) -> bool {
    invocation.argv.iter().any(|given| given.to_string_lossy().split('=').next() == flag.split('=').next())
}

impl Benchmarks<'_> {
    /// Whether the user's arguments pick benchmarks. A harness takes one filter, or runs what any of several matches.
    fn has_own_filter(&self) -> bool {
        let takes_value = |word: &str| word.starts_with('-') && !word.contains('=') && !SWITCHES.contains(&word);
        let mut words = std::iter::once("").chain(self.arguments.iter().map(String::as_str)).tuple_windows();
        words.any(|(before, word)| word == "--exact" || !word.starts_with('-') && !takes_value(before))
    }

    /// The invocation that runs only what `filter` matches, if the harness can be told.
    fn narrowed_to(&self, filter: &Regex) -> Result<Option<Invocation>> {
        let with = |filter: &str| Some(self.invocation.clone().args([format!("(?:{filter})")]));
        Ok(match self.harness {
            _ if self.has_own_filter() => None,
            Some(Harness::Divan) if filter.as_str().contains("t=") => None,
            Some(Harness::Criterion { .. } | Harness::Divan) if !filter.as_str().contains('#') => with(filter.as_str()),
            Some(Harness::Libtest) => Some(libtest::narrowed(self.invocation, filter, self.watch)?),
            _ => None,
        })
    }

    fn narrowed(&self) -> Result<Option<Invocation>> {
        self.filter.as_ref().map_or(Ok(Some(self.invocation.clone())), |filter| self.narrowed_to(filter))
    }

    /// Takes one short measurement of each wanted benchmark, and perhaps of others.
    pub fn measure(&self) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let scratch = tempfile::tempdir().at("the temporary folder")?;
        let narrowed = self.narrowed()?.unwrap_or_else(|| self.invocation.clone());
        let invocation = match self.harness {
            Some(Harness::Divan) => return self.measure_with_divan(narrowed),
            Some(Harness::Criterion { whole_seconds }) => {
                let flags = criterion::flags(*whole_seconds, self.arguments);
                with_defaults(narrowed, &flags).env("CRITERION_HOME", scratch.path())
            }
            Some(Harness::Gungraun) => with_defaults(narrowed, gungraun::FLAGS).env("GUNGRAUN_HOME", scratch.path()),
            Some(Harness::Libtest) => with_defaults(narrowed, &["--bench"]),
            Some(Harness::Unread(_)) | None => narrowed,
        };
        self.run(&invocation, |finished| read(self.harness, &finished.stdout, &finished.stderr, scratch.path()))
    }

    fn run<T>(
        &self,
        invocation: &Invocation,
        read: impl FnOnce(&Finished) -> Result<T, String>,
    ) -> Result<Attempt<(Finished, T)>> {
        Ok(invocation.run(self.watch)?.succeeded().and_then(|finished| match read(&finished) {
            Ok(found) => Ok((finished, found)),
            Err(reason) => Err(finished.failure(Stage::Run, reason)),
        }))
    }

    /// Divan has no warm-up, so a benchmark whose first call used up its time runs again with more.
    fn measure_with_divan(&self, narrowed: Invocation) -> Result<Attempt<(Finished, Vec<Reading>)>> {
        let may_limit = !has_flag(&narrowed, "--max-time") && narrowed.variable("DIVAN_MAX_TIME").is_none();
        let run = |invocation: Invocation, seconds: f64| {
            let limit = may_limit.then(|| format!("--max-time={seconds}"));
            self.run(&with_defaults(invocation, divan::FLAGS).args(limit), |finished| divan::read(&finished.stdout))
        };
        let (finished, mut leaves) = match run(narrowed.clone(), divan::MAX_TIME)? {
            Ok(first) => first,
            Err(failure) => return Ok(Err(failure)),
        };
        // Where no sample is slow, the time went into making inputs, and only the whole run bounds that.
        let first_call =
            |slowest: f64| if slowest > divan::MAX_TIME / 3.0 { slowest } else { finished.usage.wall.as_secs_f64() };
        let longest = leaves.iter().filter_map(|leaf| leaf.too_slow.map(first_call)).reduce(f64::max);
        if let Some(longest) = longest.filter(|_| may_limit) {
            let short = leaves.iter().filter(|leaf| leaf.too_slow.is_some());
            let names = short.map(|leaf| format!("^{}$", regex::escape(without_threads(&leaf.reading.name)))).join("|");
            let only_those = Regex::new(&names).map_or(Ok(None), |names| self.narrowed_to(&names))?;
            match run(only_those.unwrap_or(narrowed), divan::MAX_TIME + 3.0 * longest)? {
                Ok((_, mut again)) => {
                    for leaf in leaves.iter_mut().filter(|leaf| leaf.too_slow.is_some()) {
                        if let Some(place) = again.iter().position(|other| other.reading.name == leaf.reading.name) {
                            *leaf = again.remove(place);
                        }
                    }
                }
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok((finished, leaves.into_iter().map(|leaf| leaf.reading).collect())))
    }

    /// The invocation that runs each benchmark's body once, so that the work done does not depend on the speed.
    pub fn single_pass(&self, metric: &str, scratch: &Path) -> Result<Invocation> {
        let harness = match self.harness {
            None => return Ok(self.invocation.clone()),
            Some(Harness::Gungraun) => {
                refuse!("Gungraun runs its benchmarks under Valgrind, so `{metric}` would be Valgrind's")
            }
            Some(Harness::Unread(name)) => refuse!(
                "`{metric}` would be that of the harness `{name}`, which cannot be told to run each benchmark once"
            ),
            Some(harness) => harness,
        };
        let Some(mut invocation) = self.narrowed()? else {
            refuse!(
                "`{metric}` is taken from one pass over the chosen benchmarks, and the harness cannot be given this choice; use one filter that it understands, either --filter or its own"
            );
        };
        invocation.argv.retain(|argument| argument != "--bench");
        if !matches!(harness, Harness::Criterion { .. }) {
            return Ok(invocation);
        }
        // Criterion would start `cargo metadata` to find a home, and gnuplot to ask its version. Both would be counted.
        write_script(&scratch.join("gnuplot"), "exit 1").at(scratch)?;
        let search = invocation.variable("PATH").unwrap_or_default();
        let search = std::env::join_paths([scratch.into()].into_iter().chain(std::env::split_paths(&search)));
        let search = search.map_err(std::io::Error::other).at(scratch)?;
        Ok(with_defaults(invocation, &["--test"]).env("CRITERION_HOME", scratch).env("PATH", search))
    }
}

/// The benchmarks' results. Any program may print those of a harness, as `cargo bench` or the `bencher` crate does.
pub fn read(harness: Option<&Harness>, stdout: &str, stderr: &str, scratch: &Path) -> Result<Vec<Reading>, String> {
    static COLOUR: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("it is valid"));
    let stdout = &*COLOUR.replace_all(stdout, "");
    if harness == Some(&Harness::Gungraun) {
        return gungraun::read(stdout);
    }
    let of_divan = divan::read(stdout)?.into_iter().map(|leaf| leaf.reading).collect();
    Ok([criterion::read(stdout, stderr, scratch)?, of_divan, libtest::read(stdout)?].concat())
}
