//! libtest's lines: `test NAME ... bench: 1,473.89 ns/iter (+/- 333.80)`.

use crate::error::Result;
use crate::oracle::process::{Invocation, Watch};
use crate::oracle::{MAX_METRICS, Reading};
use crate::units::{in_base, parse_quantity};
use regex::Regex;

pub fn read(stdout: &str) -> Result<Vec<Reading>, String> {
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

/// libtest knows no regular expressions, so it is given the exact names that match.
pub fn narrowed(invocation: &Invocation, filter: &Regex, watch: Watch) -> Result<Invocation> {
    let listing = invocation.clone().args(["--list"]).run(watch)?.stdout;
    let names =
        listing.lines().filter_map(|line| line.strip_suffix(": benchmark")).filter(|name| filter.is_match(name));
    // With no name at all it would run everything.
    Ok(invocation.clone().args(["--exact", "no such benchmark"]).args(names))
}
