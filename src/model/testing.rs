//! Seeded inputs and comparisons for the unit tests.

use super::component::Component;
use super::hyperparameters::Hyperparameters;
use super::scale::Scale;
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

/// A component over six options, with fixed hyperparameters.
pub fn fit(support: &[Config], values: &[f64]) -> Component {
    let scale = Scale { power: 1.0, centre: 0.2, unit: 0.7 };
    Component::fit(1.0, scale, Hyperparameters(numbers(3 * 6 + 2, 2)).into(), support, values).unwrap()
}

/// Fails on a NaN too.
#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * (1.0 + expected.abs()), "{found} is not {expected}");
}
