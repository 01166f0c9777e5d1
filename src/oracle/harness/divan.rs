//! Divan's tree. It has no other output, and what a benchmark prints lands between a leaf's name and its times.

use super::interface::{Executable, Harness, Output, SecondTry};
use super::program::{Program, has_flag, with_defaults};
use crate::attempt::{MAX_METRICS, Reading};
use crate::error::Result;
use crate::oracle::process::{Finished, Invocation};
use crate::units::{in_base, parse_quantity};
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

const FLAGS: &[&str] = &["--bench", "--color=never"];
/// The seconds that a benchmark gets. The study repeats runs, so each can be short.
const MAX_TIME: f64 = 0.1;
/// With fewer samples, the median may be that of a first call, which fills caches and lazy statics.
const FEWEST_SAMPLES: u64 = 3;
/// Divan calibrates itself in the first benchmark's time, which takes half a second on some machines.
const MOST_FOR_CALIBRATION: f64 = 2.0;

struct Leaf {
    reading: Reading,
    /// The slowest sample in seconds, where there were too few to outvote it.
    too_slow: Option<f64>,
}

pub struct Divan;

impl Harness for Divan {
    fn family(&self) -> &'static str {
        "divan"
    }

    fn is_used_by(&self, executable: &Executable) -> bool {
        executable.links(self.family(), "DIVAN_SAMPLE_COUNT")
    }

    fn short_run(&self, _: &Program, invocation: Invocation, _scratch: &Path) -> Invocation {
        let limit = (!has_own_time(&invocation)).then(|| format!("--max-time={MAX_TIME}"));
        with_defaults(invocation, FLAGS).args(limit)
    }

    fn read(&self, output: &Output) -> Result<Vec<Reading>, String> {
        Ok(leaves(output.stdout)?.into_iter().map(|leaf| leaf.reading).collect())
    }

    fn is_read_from_any_program(&self) -> bool {
        true
    }

    fn with_filter(&self, program: &Program, filter: &Regex) -> Result<Option<Invocation>> {
        // Its filter does not see the rows for numbers of threads.
        Ok(program.with_pattern(filter).filter(|_| !filter.as_str().contains("t=")))
    }

    /// Without `--bench`, it runs each benchmark once as a test.
    fn single_pass(&self, invocation: Invocation, _metric: &str, _scratch: &Path) -> Result<Invocation> {
        Ok(invocation)
    }

    /// Divan has no warm-up, so a benchmark whose first call used up its time runs again with more.
    fn second_try(&self, program: &Program, first: &Finished, _: &[Reading]) -> Option<SecondTry> {
        let mut slow = leaves(&first.stdout).unwrap_or_default();
        slow.retain(|leaf| leaf.too_slow.is_some());
        // Where no sample is slow, the time went into making inputs, and only the whole run bounds that.
        let first_call = |slowest: f64| if slowest > MAX_TIME / 3.0 { slowest } else { first.usage.wall.as_secs_f64() };
        let longest = slow.iter().filter_map(|leaf| leaf.too_slow.map(first_call)).reduce(f64::max);
        let longest = longest.filter(|_| !has_own_time(program.invocation))?;
        let outside_samples =
            first.usage.wall.as_secs_f64() - slow.iter().filter_map(|leaf| leaf.too_slow).sum::<f64>();
        let calibration = (2.0 * outside_samples).clamp(0.0, MOST_FOR_CALIBRATION);
        let seconds = MAX_TIME + calibration + FEWEST_SAMPLES as f64 * longest;
        let doubted = slow.into_iter().map(|leaf| leaf.reading).collect();
        Some(SecondTry { doubted, flag: format!("--max-time={seconds}") })
    }
}

fn has_own_time(invocation: &Invocation) -> bool {
    has_flag(invocation, "--max-time") || invocation.variable("DIVAN_MAX_TIME").is_some()
}

/// A name as Divan's own filter sees it: without the row for a number of threads.
pub fn without_threads(name: &str) -> &str {
    let split = name.rsplit_once("::t=").filter(|(_, count)| count.parse::<usize>().is_ok());
    split.map_or(name, |(benchmark, _)| benchmark)
}

fn nanoseconds(text: &str) -> Option<f64> {
    let (value, unit) = parse_quantity(text)?;
    let (base, factor) = match unit {
        "m" => in_base("min"),
        "d" => ("ns", 24.0 * in_base("h").1),
        unit => in_base(unit),
    };
    (base == "ns").then_some(value * factor)
}

/// The name after a branch that ends at character `start`. Names are padded to `width` and two more spaces.
fn name(row: &str, start: usize, width: usize) -> &str {
    let padded = row.char_indices().nth(width.saturating_sub(start)).map_or(row.len(), |(index, _)| index);
    row[..row[padded..].find("  ").map_or(row.len(), |gap| padded + gap)].trim_end()
}

/// Each leaf's median, named by its full path.
fn leaves(stdout: &str) -> Result<Vec<Leaf>, String> {
    static BRANCH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(?:│  |   )*[├╰]─ ").expect("it is valid"));
    let (mut path, mut width, mut is_waiting): (Vec<&str>, _, _) = (vec![], 0, false);
    let mut leaves = Vec::new();
    for line in stdout.lines().filter(|line| !line.is_ascii()) {
        if let Some((root, _)) = line.split_once(" fastest ").filter(|(_, rest)| rest.contains("│ median")) {
            (path, width) = (vec![root.trim()], root.chars().count().saturating_sub(1));
        }
        let branch = BRANCH.find(line).filter(|_| !path.is_empty());
        // A tree that a running benchmark prints has no padding after its names.
        if let Some(branch) = branch.filter(|branch| !is_waiting || line[branch.end()..].contains("  ")) {
            let start = branch.as_str().chars().count();
            path.truncate(start / 3);
            path.push(name(&line[branch.end()..], start, width));
            // A parent's row and an ignored leaf's have empty columns.
            is_waiting = !line.trim_end().ends_with('│');
        }
        let cells: Vec<&str> = line.rsplitn(6, '│').map(str::trim).collect();
        // Rows of throughput and allocations have no count of samples.
        let ([_iterations, samples, _mean, median, slowest, _], false) = (&cells[..], path.is_empty()) else {
            continue;
        };
        let Ok(samples) = samples.parse::<u64>() else { continue };
        let Some((median, slowest)) = nanoseconds(median).zip(nanoseconds(slowest)).filter(|_| is_waiting) else {
            return Err(format!("the line `{line:.200}` has no benchmark's name, or no finite median"));
        };
        is_waiting = false;
        let too_slow = (samples < FEWEST_SAMPLES).then_some(slowest / 1e9);
        leaves.push(Leaf { reading: Reading::new(path.join("::"), "ns", median), too_slow });
        if leaves.len() > MAX_METRICS {
            break;
        }
    }
    Ok(leaves)
}
