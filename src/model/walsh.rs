//! Sparse Fourier series from sample means, as the paper's Algorithm 1 estimates them.

use super::spectrum::Coefficient;
use crate::error::{Result, refuse};
use crate::space::Config;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A dense transform of this many options takes 1 GB.
pub const MAX_DENSE_OPTIONS: usize = 28;
const MAX_SETS: f64 = 2e6;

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
        let terms = self
            .terms
            .iter()
            .filter(|term| !term.options.is_empty())
            .k_largest_by(count, |a, b| a.value.abs().total_cmp(&b.value.abs()));
        terms
            .map(|term| Coefficient { value: term.value * (self.range.1 - self.range.0) / 2.0, ..term.clone() })
            .collect()
    }

    pub fn predict(&self, configs: &[Config]) -> Vec<f64> {
        let (low, high) = self.range;
        let one = |config: &Config| {
            let sum: f64 = self.terms.iter().map(|term| term.value * character(&term.options, config)).sum();
            (low + (sum + 1.0) / 2.0 * (high - low)).max(self.limits.0).min(self.limits.1)
        };
        configs.par_iter().with_min_len(256).map(one).collect()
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
        Some(degree) if width > MAX_DENSE_OPTIONS && sets(width, degree) > MAX_SETS => {
            refuse!("--max-degree {degree} leaves more than {MAX_SETS} coefficients of {width} options; lower it")
        }
        _ => Ok(()),
    }
}

fn sets(width: usize, degree: usize) -> f64 {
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
    let count = samples.len() as f64;
    if width > MAX_DENSE_OPTIONS {
        let sets = (0..=degree).flat_map(|size| (0..width).combinations(size)).collect_vec();
        let mean = |options: Vec<usize>| Coefficient {
            value: samples.iter().map(|(config, value)| value * character(&options, config)).sum::<f64>() / count,
            options,
        };
        return sets.into_par_iter().map(mean).filter(|term| term.value.abs() >= threshold).collect();
    }
    let mut table = vec![0.0_f32; 1 << width];
    for (config, value) in samples {
        table[config.ones().map(|option| 1 << option).sum::<usize>()] += (value / count) as f32;
    }
    transform(&mut table);
    let large = table
        .par_iter()
        .enumerate()
        .filter(|(set, value)| value.abs() >= threshold as f32 && set.count_ones() as usize <= degree);
    large
        .map(|(set, &value)| Coefficient {
            options: (0..width).filter(|option| set >> option & 1 == 1).collect(),
            value: value.into(),
        })
        .collect()
}

/// The fast Walsh–Hadamard transform, in place. Recursing keeps the small stages inside the cache.
pub fn transform(table: &mut [f32]) {
    let butterfly =
        |low: &mut [f32], high: &mut [f32]| low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
    if table.len() > 1 << 12 {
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
