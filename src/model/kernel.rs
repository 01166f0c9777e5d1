//! The prior over Fourier coefficients, as a covariance between configurations.
//!
//! With s = ±1 for each option, `k(x, x') = a Π (1 + r_i (s_i + m_i)(s'_i + m_i))`. `r_i` says how much option i takes
//! part in any coefficient. `m_i` lets its interactions lean to one side, as when a backend has settings that matter
//! only while it is on: m = 0 is a prior over parities, and m = ±1 one over conjunctions.

use crate::space::Config;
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
    pub fn factors(&self, option: usize) -> [f64; 3] {
        let (r, m) = (self.relevance(option), self.lean(option));
        [1.0 + r * (m - 1.0).powi(2), 1.0 + r * (m * m - 1.0), 1.0 + r * (m + 1.0).powi(2)]
    }

    pub fn amplitude(&self) -> f64 {
        self.0[3 * self.width()].exp()
    }

    /// The noise variance of a typical configuration.
    pub(super) fn noise(&self) -> f64 {
        self.0[3 * self.width() + 1].exp()
    }

    pub fn mean_noise(&self, configs: &[Config]) -> f64 {
        crate::stats::mean(configs.iter().map(|config| self.noise_at(config)))
    }

    /// The noise variance of one configuration.
    pub fn noise_at(&self, config: &Config) -> f64 {
        let steps = self.0[2 * self.width()..][..self.width()].iter().enumerate();
        self.noise() * steps.map(|(option, step)| if config.has(option) { *step } else { -step }).sum::<f64>().exp()
    }
}

/// The covariance as g(x) g(x') times a correlation, tabulated a byte of options at a time so that an evaluation is a few look-ups.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Parameters", into = "Parameters")]
pub struct Kernel {
    pub parameters: Parameters,
    /// By the bits in which two configurations differ.
    likeness: Vec<[f64; 256]>,
    /// By the bits of one configuration.
    gains: Vec<[f64; 256]>,
    root_amplitude: f64,
}

impl From<Kernel> for Parameters {
    fn from(kernel: Kernel) -> Self {
        kernel.parameters
    }
}

impl From<Parameters> for Kernel {
    fn from(parameters: Parameters) -> Self {
        let width = parameters.width();
        let factors: Vec<[f64; 3]> = (0..width).map(|option| parameters.factors(option)).collect();
        Kernel {
            likeness: tabulate(&factors, |[off, mixed, on]| (1.0, mixed / (off * on).sqrt())),
            gains: tabulate(&factors, |[off, _, on]| (off.sqrt(), on.sqrt())),
            root_amplitude: parameters.amplitude().sqrt(),
            parameters,
        }
    }
}

/// For each byte of options and each value of it, the product of the options' factors for a clear or a set bit.
fn tabulate(factors: &[[f64; 3]], pick: impl Fn([f64; 3]) -> (f64, f64)) -> Vec<[f64; 256]> {
    let table = |eight: &[[f64; 3]]| {
        let mut table = [1.0; 256];
        for (bit, &factors) in eight.iter().enumerate() {
            let (clear, set) = pick(factors);
            for lower in 0..1 << bit {
                table[lower | 1 << bit] = table[lower] * set;
                table[lower] *= clear;
            }
        }
        table
    };
    factors.chunks(8).map(table).collect()
}

impl Kernel {
    /// g(x) = √k(x, x).
    pub fn gain(&self, config: &Config) -> f64 {
        self.gains
            .iter()
            .zip(config.bytes())
            .fold(self.root_amplitude, |gain, (table, &byte)| gain * table[byte as usize])
    }

    /// Multiplies each entry of `row` by the correlation between `config` and that point.
    pub fn scale_by_likeness(&self, config: &Config, points: &Points, row: &mut [f64]) {
        for ((table, &byte), column) in self.likeness.iter().zip(config.bytes()).zip(&points.columns) {
            row.iter_mut().zip(column).for_each(|(entry, &other)| *entry *= table[(byte ^ other) as usize]);
        }
    }

    /// k between each of `rows` and each of `columns`.
    pub fn matrix(&self, rows: &[Config], columns: &[Config]) -> faer::Mat<f64> {
        let points = Points::from(rows.to_vec());
        let gains: Vec<f64> = rows.iter().map(|config| self.gain(config)).collect();
        let mut matrix = faer::Mat::zeros(rows.len(), columns.len());
        for (index, config) in columns.iter().enumerate() {
            let (column, gain) = (matrix.col_as_slice_mut(index), self.gain(config));
            column.iter_mut().zip(&gains).for_each(|(entry, other)| *entry = gain * other);
            self.scale_by_likeness(config, &points, column);
        }
        matrix
    }

    /// k(x, x).
    pub fn variance(&self, config: &Config) -> f64 {
        self.gain(config).powi(2)
    }
}

/// Configurations, also laid out byte by byte for the kernel's inner loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<Config>", into = "Vec<Config>")]
pub struct Points {
    pub configs: Vec<Config>,
    pub columns: Vec<Vec<u8>>,
}

impl From<Vec<Config>> for Points {
    fn from(configs: Vec<Config>) -> Self {
        let bytes = configs.iter().map(|config| config.bytes().len()).min().unwrap_or(0);
        Points {
            columns: (0..bytes).map(|byte| configs.iter().map(|config| config.bytes()[byte]).collect()).collect(),
            configs,
        }
    }
}

impl From<Points> for Vec<Config> {
    fn from(points: Points) -> Self {
        points.configs
    }
}
