//! Metrics that a program prints itself: `fourier: NAME=NUMBER [UNIT]`.

use crate::attempt::{MAX_METRICS, Reading};
use crate::stats::median;
use crate::units::{convert, parse_quantity};
use indexmap::IndexMap;

/// The reported metrics, up to one past the limit. A name printed several times gives its median.
pub fn parse(stdout: &str) -> Result<Vec<Reading>, String> {
    let mut by_name: IndexMap<&str, (&str, Vec<f64>)> = IndexMap::new();
    for line in stdout.lines() {
        // Output that ends with no newline, such as a harness's, may stand before it.
        let Some((before, report)) = line.split_once("fourier:").filter(|(before, _)| !before.ends_with('-')) else {
            continue;
        };
        let Some((name, quantity)) = report.rsplit_once('=') else { continue };
        let Some((value, unit)) = parse_quantity(quantity).filter(|_| !name.trim().is_empty()) else {
            if !before.trim().is_empty() {
                continue;
            }
            return Err(format!("the line `{line:.200}` does not give a name and a finite number"));
        };
        let (first_unit, values) = by_name.entry(name.trim()).or_insert((unit, vec![]));
        values.push(value * convert(unit, first_unit, name.trim()).map_err(|error| error.to_string())?);
        if by_name.len() > MAX_METRICS {
            break;
        }
    }
    Ok(by_name.into_iter().map(|(name, (unit, values))| Reading::new(name, unit, median(values))).collect())
}
