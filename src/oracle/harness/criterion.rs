//! Criterion's results. What it prints has every benchmark and its unit, wherever its files go.

use super::interface::{Executable, Harness, Output, SecondTry};
use super::program::{Program, has_flag, with_defaults};
use crate::attempt::{MAX_METRICS, Reading};
use crate::error::{At, Result};
use crate::oracle::process::{Finished, Invocation, write_script};
use crate::units::{in_base, parse_quantity};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The study repeats runs, so each can be short. Three times as long gives little less noise.
const WARM_UP_SECONDS: f64 = 0.01;
const MEASUREMENT_SECONDS: f64 = 0.03;
/// The fewest that Criterion takes.
const SAMPLES: u32 = 10;
/// With one of these, the user has chosen how long a benchmark runs.
const LENGTH_FLAGS: [&str; 3] = ["--warm-up-time", "--measurement-time", "--quick"];
/// Below this, a sample of a few calls shows the clock and cold caches.
const NANOSECONDS_OF_A_LONG_CALL: f64 = 100_000.0;

pub struct Criterion {
    /// Before version 0.4, its flags take no fractions of a second.
    pub needs_whole_seconds: bool,
}

impl Harness for Criterion {
    fn name(&self) -> &'static str {
        if self.needs_whole_seconds { "criterion 0.3" } else { self.family() }
    }

    fn family(&self) -> &'static str {
        "criterion"
    }

    fn is_used_by(&self, executable: &Executable) -> bool {
        let is_old = || !executable.holds("until the significance level has been reached");
        executable.links(self.family(), "Warming up for ") && is_old() == self.needs_whole_seconds
    }

    fn short_run(&self, program: &Program, invocation: Invocation, scratch: &Path) -> Invocation {
        let is_given = |flag: &str| program.arguments.iter().any(|given| given == flag);
        let (warm_up, measurement) = if self.needs_whole_seconds { (1.0, 1.0) } else { seconds(program.stretch) };
        let samples = format!("--sample-size={SAMPLES}");
        let (warm_up, measurement) = (format!("--warm-up-time={warm_up}"), format!("--measurement-time={measurement}"));
        let mut flags = vec!["--bench", "--nresamples=1001", &warm_up, &measurement];
        // criterion2 knows `--noplot` only by its short name, and `--quick` excludes a sample size.
        flags.extend((!is_given("--noplot")).then_some("-n"));
        flags.extend((!is_given("--quick")).then_some(samples.as_str()));
        with_defaults(invocation, &flags).env("CRITERION_HOME", scratch)
    }

    fn read(&self, output: &Output) -> Result<Vec<Reading>, String> {
        read(output.stdout, output.stderr, output.scratch)
    }

    fn is_read_from_any_program(&self) -> bool {
        true
    }

    fn with_filter(&self, program: &Program, filter: &Regex) -> Result<Option<Invocation>> {
        Ok(program.with_pattern(filter))
    }

    fn can_stretch(&self, program: &Program, reading: &Reading, stretch: u32) -> bool {
        let (_, measurement) = seconds(stretch);
        let has_one_call_a_sample = reading.unit == "ns" && reading.value * f64::from(SAMPLES) > measurement * 1e9;
        let is_wanted = program.filter.as_ref().is_none_or(|filter| filter.is_match(&reading.name));
        let is_fixed = self.needs_whole_seconds || LENGTH_FLAGS.iter().any(|flag| has_flag(program.invocation, flag));
        is_wanted && !is_fixed && !has_one_call_a_sample
    }

    /// A first call that uses up the warm-up makes Criterion take every call for as slow, and time them one by one.
    fn second_try(&self, program: &Program, first: &Finished, readings: &[Reading]) -> Option<SecondTry> {
        if self.needs_whole_seconds || has_flag(program.invocation, "--warm-up-time") {
            return None;
        }
        let expected = expected_seconds_per_call(&first.stderr);
        if expected.len() != readings.len() {
            return None;
        }
        let (warm_up, _) = seconds(program.stretch);
        let is_misled = |(reading, expected): &(&Reading, f64)| {
            *expected > warm_up / 2.0 && reading.unit == "ns" && reading.value < NANOSECONDS_OF_A_LONG_CALL
        };
        let (doubted, expected): (Vec<&Reading>, Vec<f64>) = readings.iter().zip(expected).filter(is_misled).unzip();
        // With as much time again for warm calls, it expects at most twice what they take.
        let seconds = warm_up + 2.0 * expected.into_iter().reduce(f64::max)?;
        Some(SecondTry { doubted: doubted.into_iter().cloned().collect(), flag: format!("--warm-up-time={seconds}") })
    }

    /// Criterion would start `cargo metadata` to find a home, and gnuplot to ask its version. Both would be counted.
    fn single_pass(&self, invocation: Invocation, _metric: &str, scratch: &Path) -> Result<Invocation> {
        write_script(&scratch.join("gnuplot"), "exit 1").at(scratch)?;
        with_defaults(invocation, &["--test"]).env("CRITERION_HOME", scratch).finding_programs_in(scratch)
    }
}

/// The warm-up and the measurement.
fn seconds(stretch: u32) -> (f64, f64) {
    (WARM_UP_SECONDS * f64::from(stretch), MEASUREMENT_SECONDS * f64::from(stretch))
}

/// What each benchmark's warm-up made Criterion expect. It is 0 where it planned thousands of calls.
fn expected_seconds_per_call(stderr: &str) -> Vec<f64> {
    static PLAN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r": Collecting \d+ samples in estimated ([^(\n]+) \((\S+) iterations\)").expect("it is valid")
    });
    let per_call = |plan: Captures| {
        let (time, unit) = parse_quantity(plan[1].trim())?;
        Some(time * in_base(unit).1 / 1e9 / plan[2].parse::<f64>().ok()?)
    };
    PLAN.captures_iter(stderr).map(|plan| per_call(plan).unwrap_or(0.0)).collect()
}

#[derive(Deserialize)]
struct Benchmark {
    full_id: String,
    /// As it is printed: cut short, and numbered where it repeats.
    title: String,
}

/// Each benchmark's whole name, by its title.
fn whole_names(home: &Path) -> HashMap<String, String> {
    let files = walkdir::WalkDir::new(home).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let read = |path: PathBuf| {
        let Benchmark { full_id, title } = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        Some((title, full_id))
    };
    files.filter(|path| path.ends_with("new/benchmark.json")).filter_map(read).collect()
}

/// Each printed estimate, with the text before it. Unlike the median of the samples, it counts a cost that few calls pay.
fn estimates(stdout: &str) -> Result<Vec<Reading>, String> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(.*?) +time:   \[ *-?[\d.]+ *(\pL\S*) +(-?[\d.]+ *\S+) +-?[\d.]+ *\S+\]").expect("it is valid")
    });
    let mut readings = Vec::new();
    for (before, line) in std::iter::once("").chain(stdout.lines()).tuple_windows() {
        // A change against a baseline has the same lead, but is in percent.
        if !line.contains("time:   [") || line.contains("%]") || readings.len() > MAX_METRICS {
            continue;
        }
        let Some(parts) = RESULT.captures(line) else { continue };
        let (value, unit) =
            parse_quantity(&parts[3]).ok_or_else(|| format!("the line `{line:.200}` has no finite estimate"))?;
        // A long title has a line of its own.
        let title = Some(parts[1].trim()).filter(|title| !title.is_empty()).unwrap_or(before.trim());
        let (base, factor) = in_base(unit);
        readings.push(Reading::new(title, base, value * factor));
    }
    Ok(readings)
}

/// `home` is new for each run, so that old results are never read. It gives whole names, where Criterion wrote there.
fn read(stdout: &str, stderr: &str, home: &Path) -> Result<Vec<Reading>, String> {
    let mut readings = estimates(stdout)?;
    let lines = stderr.lines().chain(stdout.lines());
    let analysed = lines.filter_map(|line| Some(line.strip_suffix(": Analyzing")?.split_once("Benchmarking ")?.1));
    let analysed = analysed.take(MAX_METRICS + 1).collect_vec();
    if analysed.len() == readings.len() {
        // A benchmark's own output may stand before its title.
        readings.iter_mut().zip(&analysed).for_each(|(reading, title)| reading.name = (*title).to_owned());
    }
    if let Some(title) = analysed.iter().find(|title| !readings.iter().any(|reading| reading.name.ends_with(**title))) {
        return Err(format!(
            "Criterion ran `{title}`, but gave no estimate that can be read; did a sample take no time?"
        ));
    }
    let mut whole_names = if readings.is_empty() { HashMap::new() } else { whole_names(home) };
    for reading in &mut readings {
        if let Some(name) = whole_names.remove(&reading.name) {
            reading.name = name;
        }
    }
    Ok(readings)
}
