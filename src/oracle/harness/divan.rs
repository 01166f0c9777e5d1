//! Divan's tree. It has no other output, and what a benchmark prints lands between a leaf's name and its times.

use crate::oracle::{MAX_METRICS, Reading};
use crate::units::{in_base, parse_quantity};
use regex::Regex;
use std::sync::LazyLock;

pub const FLAGS: &[&str] = &["--bench", "--color=never"];
/// The seconds that a benchmark gets. The study repeats runs, so each can be short.
pub const MAX_TIME: f64 = 0.1;
/// With fewer samples, the median may be that of a first call, which fills caches and lazy statics.
const FEWEST_SAMPLES: u64 = 3;

pub struct Leaf {
    pub reading: Reading,
    /// The slowest sample in seconds, where there were too few to outvote it.
    pub too_slow: Option<f64>,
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
pub fn read(stdout: &str) -> Result<Vec<Leaf>, String> {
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
