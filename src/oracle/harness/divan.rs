//! Divan's tree. It has no other output.

use crate::oracle::{MAX_METRICS, Reading};
use crate::units::{in_base, parse_quantity};

pub const FLAGS: &[&str] = &["--bench", "--color=never", "--max-time=0.1"];

/// Each leaf's median, named by its full path as Divan's own filter sees it.
pub fn read(stdout: &str) -> Result<Vec<Reading>, String> {
    let mut path: Vec<&str> = Vec::new();
    let mut readings = Vec::new();
    for line in stdout.lines() {
        if let Some((root, _)) = line.split_once(" fastest ").filter(|(_, rest)| rest.contains("│ median")) {
            path = vec![root.trim()];
        }
        // Rows of throughput and allocations have no branch of their own.
        let Some((indent, row)) =
            line.split_once("├─ ").or_else(|| line.split_once("╰─ ")).filter(|_| !path.is_empty())
        else {
            continue;
        };
        let [_iterations, _samples, _mean, median, _slowest, first] =
            row.rsplitn(6, '│').map(str::trim).collect::<Vec<_>>()[..]
        else {
            continue;
        };
        path.truncate(indent.chars().count() / 3 + 1);
        // Two spaces or more stand between a leaf's name and its fastest time.
        path.push(if median.is_empty() {
            first
        } else {
            first.rsplit_once("  ").map_or(first, |(name, _)| name.trim())
        });
        if !median.is_empty() {
            let (value, unit) =
                parse_quantity(median).ok_or_else(|| format!("the line `{line:.200}` has no finite median"))?;
            readings.push(Reading::new(path.join("::"), "ns", value * in_base(unit).1));
        }
        if readings.len() > MAX_METRICS {
            break;
        }
    }
    Ok(readings)
}
