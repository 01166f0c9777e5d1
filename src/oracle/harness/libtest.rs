//! libtest's lines: `test NAME ... bench: 1,473.89 ns/iter (+/- 333.80)`.

use super::interface::{Executable, Harness, Output};
use super::program::{Program, with_defaults};
use crate::attempt::{MAX_METRICS, Reading};
use crate::error::Result;
use crate::oracle::process::Invocation;
use crate::units::{in_base, parse_quantity};
use regex::Regex;
use std::path::Path;

pub struct Libtest;

impl Harness for Libtest {
    fn name(&self) -> &'static str {
        "libtest"
    }

    /// libtest is no dependency, but this crate prints the same lines.
    fn family(&self) -> &'static str {
        "bencher"
    }

    fn is_used_by(&self, executable: &Executable) -> bool {
        executable.holds("RUST_TEST_NOCAPTURE") && executable.holds("Run benchmarks instead of tests")
    }

    fn short_run(&self, _: &Program, invocation: Invocation, _scratch: &Path) -> Invocation {
        with_defaults(invocation, &["--bench"])
    }

    fn read(&self, output: &Output) -> Result<Vec<Reading>, String> {
        read(output.stdout)
    }

    fn is_read_from_any_program(&self) -> bool {
        true
    }

    /// Without `--bench`, it runs each benchmark once as a test.
    fn single_pass(&self, invocation: Invocation, _metric: &str, _scratch: &Path) -> Result<Invocation> {
        Ok(invocation)
    }

    /// libtest knows no regular expressions, so it is given the exact names that match.
    fn with_filter(&self, program: &Program, filter: &Regex) -> Result<Option<Invocation>> {
        let listing = program.invocation.clone().args(["--list"]).run(program.options)?.stdout;
        let names = listing.lines().filter_map(|line| line.strip_suffix(": benchmark"));
        // With no name at all it would run everything.
        let invocation = program.invocation.clone().args(["--exact", "no such benchmark"]);
        Ok(Some(invocation.args(names.filter(|name| filter.is_match(name)))))
    }
}

fn read(stdout: &str) -> Result<Vec<Reading>, String> {
    let mut readings = Vec::new();
    let mut name = None;
    for line in stdout.lines() {
        // A benchmark that prints pushes its result onto a later line.
        name =
            line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... ")).map(|(name, _)| name.trim()).or(name);
        let Some((time, name)) = line.rsplit_once("bench:").and_then(|(_, rest)| rest.split_once("/iter")).zip(name)
        else {
            continue;
        };
        let time = time.0.replace(',', "");
        let (value, unit) =
            parse_quantity(&time).ok_or_else(|| format!("the line `{line:.200}` has no finite time"))?;
        let (base, factor) = in_base(unit);
        readings.push(Reading::new(name, base, value * factor));
        if readings.len() > MAX_METRICS {
            break;
        }
    }
    Ok(readings)
}
