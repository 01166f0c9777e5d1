//! The prior over Fourier coefficients, as a covariance between configurations.
//!
//! With s = ±1 for each option, `k(x, x') = a Π (1 + r_i (s_i + m_i)(s'_i + m_i))`. `r_i` says how much option i takes
//! part in any coefficient. `m_i` lets its interactions lean to one side, as when a backend has settings that matter
//! only while it is on: m = 0 is a prior over parities, and m = ±1 one over conjunctions.

use super::sweep::{LANES, sweep};
use crate::space::Config;
use ndarray::{Array2, aview1};
use serde::{Deserialize, Serialize};

/// Hyperparameters as unbounded numbers: logit r for each option, m for each, how much each raises the logarithm of
/// the noise variance, then ln a and that logarithm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameters(pub Vec<f64>);

impl Parameters {
    pub fn width(&self) -> usize {
        self.0.len() / 3
    }

    pub fn relevance(&self, option: usize) -> f64 {
        1.0 / (1.0 + (-self.0[option]).exp())
    }

    pub fn lean(&self, option: usize) -> f64 {
        self.0[self.width() + option]
    }

    /// An option's factor where it is off in both configurations, on in one, and on in both.
    fn factors(&self, option: usize) -> [f64; 3] {
        let (r, m) = (self.relevance(option), self.lean(option));
        [1.0 + r * (m - 1.0).powi(2), 1.0 + r * (m * m - 1.0), 1.0 + r * (m + 1.0).powi(2)]
    }

    pub fn amplitude(&self) -> f64 {
        self.0[3 * self.width()].exp()
    }

    /// The noise variance of each configuration, from its row of [`signs`].
    pub fn noises(&self, signs: &Array2<f64>) -> Vec<f64> {
        let steps = signs.dot(&aview1(&self.0[2 * self.width()..][..self.width()]));
        steps.iter().map(|step| (self.0[3 * self.width() + 1] + step).exp()).collect()
    }
}

/// A row for each configuration: 1 where an option is on, and −1 where it is off.
pub fn signs(configs: &[Config], width: usize) -> Array2<f64> {
    Array2::from_shape_fn((configs.len(), width), |(row, option)| if configs[row].has(option) { 1.0 } else { -1.0 })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Parameters", into = "Parameters")]
pub struct Kernel {
    pub parameters: Parameters,
    /// Each option's factors, padded with ones to whole bytes.
    pub factors: Vec<[f64; 3]>,
}

impl From<Kernel> for Parameters {
    fn from(kernel: Kernel) -> Self {
        kernel.parameters
    }
}

impl From<Parameters> for Kernel {
    fn from(parameters: Parameters) -> Self {
        let mut factors: Vec<[f64; 3]> = (0..parameters.width()).map(|option| parameters.factors(option)).collect();
        factors.resize(factors.len().next_multiple_of(8), [1.0; 3]);
        Kernel { parameters, factors }
    }
}

impl Kernel {
    /// k(x, x).
    pub fn variance(&self, config: &Config) -> f64 {
        let byte = |(eight, byte): (&[[f64; 3]], &u8)| {
            eight.iter().enumerate().map(|(bit, factors)| factors[2 * usize::from(byte >> bit & 1)]).product::<f64>()
        };
        self.parameters.amplitude() * self.factors.chunks(8).zip(config.bytes()).map(byte).product::<f64>()
    }

    /// g(x) = √k(x, x).
    pub fn gain(&self, config: &Config) -> f64 {
        self.variance(config).sqrt()
    }

    pub fn noises(&self, configs: &[Config]) -> Vec<f64> {
        self.parameters.noises(&signs(configs, self.parameters.width()))
    }

    /// k between each of `rows` and each of `columns`.
    pub fn matrix(&self, rows: &[Config], columns: &[Config]) -> Array2<f64> {
        let (mut entries, width) = (vec![0.0; rows.len() * columns.len()], columns.len());
        sweep(&self.factors, columns, &vec![self.parameters.amplitude(); width], rows, |start, row, block| {
            let rest_of_row = &mut entries[row * width..][start..width];
            match rest_of_row.first_chunk_mut() {
                Some(whole_block) => *whole_block = block.0,
                None => rest_of_row.copy_from_slice(&block.0[..width - start]),
            }
        });
        Array2::from_shape_vec((rows.len(), width), entries).expect("there is an entry for each pair")
    }

    /// Σ_j weights_j k(points_j, x) for each x of `configs`.
    pub fn sums(&self, points: &[Config], weights: &[f64], configs: &[Config]) -> Vec<f64> {
        let mut sums = vec![[0.0; LANES]; configs.len()];
        sweep(&self.factors, points, weights, configs, |_, index, block| {
            sums[index].iter_mut().zip(block.0).for_each(|(sum, term)| *sum += term)
        });
        let amplitude = self.parameters.amplitude();
        sums.iter().map(|lanes| amplitude * lanes.iter().sum::<f64>()).collect()
    }
}
