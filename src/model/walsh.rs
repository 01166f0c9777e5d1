//! Sparse Fourier series from sample means, as the paper's Algorithm 1 estimates them.

use super::spectrum::Coefficient;
use crate::error::{Result, refuse};
use crate::space::Config;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A dense transform of this many options takes 1 GB.
pub const MAX_DENSE_OPTIONS: usize = 28;
/// Past that width each set of options takes its own pass over the samples, and this bounds the wait.
const MAX_SETS: f64 = 2e6;
/// A table this long fits in the first-level cache, and is not worth another thread.
const MAX_SERIAL_LENGTH: usize = 1 << 12;
/// Fewer predictions than this are not worth another thread.
const MIN_PREDICTION_CHUNK: usize = 256;

/// A sum of characters, mapped from [−1, 1] to `range` and clipped to `limits`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    pub terms: Vec<Coefficient>,
    pub range: (f64, f64),
    pub limits: (f64, f64),
}

impl Series {
    /// The largest coefficients but for the constant, in the metric's unit.
    pub fn largest(&self, count: usize) -> Vec<Coefficient> {
        let varying = self.terms.iter().filter(|term| !term.options.is_empty());
        let largest = varying.k_largest_by(count, |a, b| a.value.abs().total_cmp(&b.value.abs()));
        let half_range = (self.range.1 - self.range.0) / 2.0;
        largest.map(|term| Coefficient { value: term.value * half_range, ..term.clone() }).collect()
    }

    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        let (low, high) = self.range;
        let predict_one = |config: &Config| {
            let sum: f64 = self.terms.iter().map(|term| term.value * character(&term.options, config)).sum();
            let value = low + (sum + 1.0) / 2.0 * (high - low);
            value.max(self.limits.0).min(self.limits.1)
        };
        configs.par_iter().with_min_len(MIN_PREDICTION_CHUNK).map(predict_one).collect()
    }
}

fn character(options: &[usize], config: &Config) -> f64 {
    if options.iter().filter(|&&option| config.has(option)).count() % 2 == 0 { 1.0 } else { -1.0 }
}

/// Refuses a search for coefficients that would not fit.
pub fn check_size(width: usize, max_degree: Option<usize>) -> Result<()> {
    match max_degree {
        None if width > MAX_DENSE_OPTIONS => refuse!(
            "all 2^{width} coefficients do not fit in memory (the limit is {MAX_DENSE_OPTIONS} options); pass --max-degree 2"
        ),
        Some(degree) if width > MAX_DENSE_OPTIONS && count_sets(width, degree) > MAX_SETS => {
            refuse!("--max-degree {degree} leaves more than {MAX_SETS} coefficients of {width} options; lower it")
        }
        _ => Ok(()),
    }
}

fn count_sets(width: usize, degree: usize) -> f64 {
    (0..=degree.min(width)).map(|size| statrs::function::factorial::binomial(width as u64, size as u64)).sum()
}

/// The sample means of value times character whose size is at least `threshold`.
pub fn large_means(
    width: usize,
    samples: &[(Config, f64)],
    threshold: f64,
    max_degree: Option<usize>,
) -> Vec<Coefficient> {
    let degree = max_degree.unwrap_or(width).min(width);
    if width > MAX_DENSE_OPTIONS {
        large_means_one_by_one(width, samples, threshold, degree)
    } else {
        large_means_by_transform(width, samples, threshold, degree)
    }
}

fn large_means_one_by_one(width: usize, samples: &[(Config, f64)], threshold: f64, degree: usize) -> Vec<Coefficient> {
    let sets = (0..=degree).flat_map(|size| (0..width).combinations(size)).collect_vec();
    let mean = |options: Vec<usize>| {
        let sum: f64 = samples.iter().map(|(config, value)| value * character(&options, config)).sum();
        Coefficient { value: sum / samples.len() as f64, options }
    };
    sets.into_par_iter().map(mean).filter(|term| term.value.abs() >= threshold).collect()
}

fn large_means_by_transform(
    width: usize,
    samples: &[(Config, f64)],
    threshold: f64,
    degree: usize,
) -> Vec<Coefficient> {
    let mut table = vec![0.0_f32; 1 << width];
    for (config, value) in samples {
        let index: usize = config.ones().map(|option| 1 << option).sum();
        table[index] += (value / samples.len() as f64) as f32;
    }
    transform(&mut table);
    let is_wanted =
        |&(set, value): &(usize, &f32)| value.abs() >= threshold as f32 && set.count_ones() as usize <= degree;
    let coefficient = |(set, &value): (usize, &f32)| Coefficient {
        options: (0..width).filter(|option| set >> option & 1 == 1).collect(),
        value: value.into(),
    };
    table.par_iter().enumerate().filter(is_wanted).map(coefficient).collect()
}

/// The fast Walsh–Hadamard transform, in place. Recursing keeps the small stages inside the cache.
pub fn transform(table: &mut [f32]) {
    let butterfly =
        |low: &mut [f32], high: &mut [f32]| low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
    if table.len() > MAX_SERIAL_LENGTH {
        let (low, high) = table.split_at_mut(table.len() / 2);
        rayon::join(|| transform(low), || transform(high));
        return butterfly(low, high);
    }
    for half in (0..table.len().ilog2()).map(|stage| 1 << stage) {
        for block in table.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            butterfly(low, high);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, numbers};

    #[test]
    fn transform_matches_its_definition() {
        for length in [1, 64, 4 * MAX_SERIAL_LENGTH] {
            let values = numbers(length, 0);
            let mut table = values.iter().map(|&value| value as f32).collect_vec();
            transform(&mut table);
            for set in (0..length).step_by(1 + length / 100) {
                let term = |(index, &value): (usize, &f64)| {
                    if (index & set).count_ones().is_multiple_of(2) { value } else { -value }
                };
                assert_close(table[set].into(), values.iter().enumerate().map(term).sum(), 1e-3);
            }
        }
    }
}
