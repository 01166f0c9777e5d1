//! Metrics that a program prints itself: `fourier: NAME=NUMBER [UNIT]`.

use super::Reading;
use crate::stats::median;
use crate::units::{convert, parse_quantity};
use itertools::Itertools;

pub const MAX_METRICS: usize = 2000;

/// The reported metrics. A name printed several times gives its median.
pub fn parse(stdout: &str) -> Result<Vec<Reading>, String> {
    let mut readings = Vec::new();
    for line in stdout.lines() {
        let Some((name, quantity)) = line.trim().strip_prefix("fourier:").and_then(|rest| rest.rsplit_once('=')) else {
            continue;
        };
        match parse_quantity(quantity).filter(|_| !name.trim().is_empty()) {
            Some((value, unit)) => readings.push(Reading::new(name.trim(), unit, value)),
            None => return Err(format!("the line `{line:.200}` does not give a name and a finite number")),
        }
    }
    let mut by_name = readings.iter().into_group_map_by(|reading| &reading.name);
    let merge = |first: &Reading, all: Vec<&Reading>| {
        let values: Vec<f64> = all
            .iter()
            .map(|other| convert(&other.unit, &first.unit, &first.name).map(|factor| factor * other.value))
            .try_collect()
            .map_err(|error| error.to_string())?;
        Ok(Reading { value: median(values), ..first.clone() })
    };
    readings.iter().filter_map(|first| Some(merge(first, by_name.remove(&first.name)?))).collect()
}
