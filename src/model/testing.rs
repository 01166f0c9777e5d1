//! Seeded inputs and comparisons for the unit tests.

use crate::random::stream;
use crate::space::Config;
use rand::RngExt;

/// Between −1 and 1.
pub fn numbers(count: usize, seed: u64) -> Vec<f64> {
    let mut random = stream(seed, "test numbers", 0);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

pub fn configs(count: usize, width: usize, seed: u64) -> Vec<Config> {
    let mut random = stream(seed, "test configurations", 0);
    (0..count).map(|_| Config::from_fn(width, |_| random.random())).collect()
}

/// Fails on a NaN too.
#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * (1.0 + expected.abs()), "{found} is not {expected}");
}
