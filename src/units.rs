//! Units of time and size, so that 995 ns and 1.002 µs are 0.7% apart.

use crate::error::{Error, Result};

/// A unit's base, and how many of the base it is.
pub fn in_base(unit: &str) -> (&str, f64) {
    match unit {
        "ps" => ("ns", 1e-3),
        "nsec" => ("ns", 1.0),
        "us" | "µs" | "μs" | "usec" => ("ns", 1e3),
        "ms" | "msec" => ("ns", 1e6),
        "s" | "sec" | "secs" | "seconds" => ("ns", 1e9),
        "min" => ("ns", 6e10),
        "h" => ("ns", 3.6e12),
        "bytes" => ("B", 1.0),
        _ if unit.ends_with('B') => {
            format!("1{unit}").parse::<bytesize::ByteSize>().map_or((unit, 1.0), |size| ("B", size.as_u64() as f64))
        }
        _ => (unit, 1.0),
    }
}

/// The factor that takes values of `metric` from one unit to another.
pub fn convert(from: &str, to: &str, metric: &str) -> Result<f64> {
    match (in_base(from), in_base(to)) {
        ((base, from), (other, to)) if base == other => Ok(from / to),
        _ => {
            let scaled = with_prefix(from)
                .find_map(|(stem, from)| with_prefix(to).find(|(other, _)| *other == stem).map(|(_, to)| from / to));
            scaled.ok_or_else(|| {
                Error::Input(format!("`{metric}` is given both in `{from}` and in `{to}`, which cannot be compared"))
            })
        }
    }
}

/// The ways to read a unit as a multiple of another, such as `Kcycles` or `MiB/s`.
fn with_prefix(unit: &str) -> impl Iterator<Item = (&str, f64)> {
    const PREFIXES: [(&str, f64); 8] = [
        ("", 1.0),
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("k", 1e3),
        ("K", 1e3),
        ("M", 1e6),
        ("G", 1e9),
    ];
    let readings = PREFIXES
        .into_iter()
        .filter_map(move |(prefix, factor)| Some((unit.strip_prefix(prefix)?.trim_start(), factor)));
    readings.filter(|(stem, _)| !stem.is_empty())
}

/// The number and the unit of text such as `1.5 ms` or `2MB`.
pub fn parse_quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let mut ends = (1..=text.len().min(400)).rev().filter(|&end| text.is_char_boundary(end));
    let (value, unit) = ends.find_map(|end| Some((text[..end].parse::<f64>().ok()?, text[end..].trim())))?;
    let plain = !unit.starts_with(|c: char| c.is_ascii_digit() || ",._".contains(c));
    (value.is_finite() && plain).then_some((value, unit))
}
