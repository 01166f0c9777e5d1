//! The prior over Fourier coefficients, as a covariance between configurations.
//!
//! With s = ±1 for each option, `k(x, x') = a Π (1 + r_i (s_i + m_i)(s'_i + m_i))`. The relevance `r_i` says how much
//! option i takes part in any coefficient. The asymmetry `m_i` lets its interactions favour one side, as when a backend
//! has settings that matter only while it is on: m = 0 is a prior over parities, and m = ±1 one over conjunctions.

use super::cholesky::Cholesky;
use super::hyperparameters::{Hyperparameter, Hyperparameters};
use super::products::{LANES, for_each_product};
use crate::space::Config;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// The prior variance of the constant term, which is added to the kernel. Values are standardised.
pub const CONSTANT_VARIANCE: f64 = 1.0;
/// The share that is added to the diagonal to keep it positive definite in floating point. More would blur exact data.
const JITTER: f64 = 1e-10;

/// A row for each configuration: 1 where an option is on, and −1 where it is off.
pub fn signs(configs: &[Config], width: usize) -> Array2<f64> {
    Array2::from_shape_fn((configs.len(), width), |(row, option)| if configs[row].has(option) { 1.0 } else { -1.0 })
}

/// The Cholesky factor of the covariance of measurements, from their kernel matrix and their noise.
pub fn factorise(kernel_matrix: &Array2<f64>, noise_variances: &[f64]) -> Option<Cholesky> {
    let mut covariance = kernel_matrix + CONSTANT_VARIANCE;
    for (variance, noise) in covariance.diag_mut().into_iter().zip(noise_variances) {
        *variance = *variance * (1.0 + JITTER) + noise;
    }
    Cholesky::new(covariance)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Hyperparameters", into = "Hyperparameters")]
pub struct Kernel {
    pub hyperparameters: Hyperparameters,
    /// Each option's factor where it is off in both configurations, on in one, and on in both.
    /// Padded with ones to whole bytes.
    pub factors: Vec<[f64; 3]>,
}

impl From<Kernel> for Hyperparameters {
    fn from(kernel: Kernel) -> Self {
        kernel.hyperparameters
    }
}

impl From<Hyperparameters> for Kernel {
    fn from(hyperparameters: Hyperparameters) -> Self {
        let factors_of = |option: usize| {
            let (r, m) = (hyperparameters.relevance(option), hyperparameters.get(Hyperparameter::Asymmetry(option)));
            [1.0 + r * (m - 1.0).powi(2), 1.0 + r * (m * m - 1.0), 1.0 + r * (m + 1.0).powi(2)]
        };
        let mut factors: Vec<[f64; 3]> = (0..hyperparameters.width()).map(factors_of).collect();
        factors.resize(factors.len().next_multiple_of(8), [1.0; 3]);
        Kernel { hyperparameters, factors }
    }
}

impl Kernel {
    /// k(x, x).
    pub fn prior_variance(&self, config: &Config) -> f64 {
        let of_byte = |(eight, byte): (&[[f64; 3]], &u8)| {
            eight.iter().enumerate().map(|(bit, factors)| factors[2 * usize::from(byte >> bit & 1)]).product::<f64>()
        };
        self.hyperparameters.amplitude() * self.factors.chunks(8).zip(config.bytes()).map(of_byte).product::<f64>()
    }

    pub fn prior_sd(&self, config: &Config) -> f64 {
        self.prior_variance(config).sqrt()
    }

    pub fn noise_variances(&self, configs: &[Config]) -> Vec<f64> {
        self.hyperparameters.noise_variances(&signs(configs, self.hyperparameters.width()))
    }

    /// The Cholesky factor of the covariance of measurements at `points`.
    pub fn factorise(&self, points: &[Config]) -> Option<Cholesky> {
        factorise(&self.matrix(points, points), &self.noise_variances(points))
    }

    /// k between each of `rows` and each of `columns`.
    pub fn matrix(&self, rows: &[Config], columns: &[Config]) -> Array2<f64> {
        let row_length = columns.len();
        let mut entries = vec![0.0; rows.len() * row_length];
        let amplitudes = vec![self.hyperparameters.amplitude(); row_length];
        for_each_product(&self.factors, columns, &amplitudes, rows, |start, row, block| {
            let rest_of_row = &mut entries[row * row_length..][start..row_length];
            match rest_of_row.first_chunk_mut() {
                Some(whole_block) => *whole_block = block.0,
                None => rest_of_row.copy_from_slice(&block.0[..row_length - start]),
            }
        });
        Array2::from_shape_vec((rows.len(), row_length), entries).expect("there is an entry for each pair")
    }

    /// Σ_j weights_j k(points_j, x) for each x of `configs`.
    pub fn weighted_sums(&self, points: &[Config], weights: &[f64], configs: &[Config]) -> Vec<f64> {
        let mut sums = vec![[0.0; LANES]; configs.len()];
        for_each_product(&self.factors, points, weights, configs, |_, index, block| {
            sums[index].iter_mut().zip(block.0).for_each(|(sum, term)| *sum += term)
        });
        let amplitude = self.hyperparameters.amplitude();
        sums.iter().map(|lanes| amplitude * lanes.iter().sum::<f64>()).collect()
    }
}
