//! The prior over Fourier coefficients, as a covariance between configurations.
//!
//! With s = ±1 for each option, `k(x, x') = a Π (1 + r_i (s_i + m_i)(s'_i + m_i))`. `r_i` says how much option i takes
//! part in any coefficient. `m_i` lets its interactions lean to one side, as when a backend has settings that matter
//! only while it is on: m = 0 is a prior over parities, and m = ±1 one over conjunctions.

use crate::space::Config;
use faer::{ColRef, Mat};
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
    pub fn noises(&self, signs: &Mat<f64>) -> Vec<f64> {
        let steps = signs * ColRef::from_slice(&self.0[2 * self.width()..][..self.width()]);
        steps.iter().map(|step| (self.0[3 * self.width() + 1] + step).exp()).collect()
    }
}

/// A row for each configuration: 1 where an option is on, and −1 where it is off.
pub fn signs(configs: &[Config], width: usize) -> Mat<f64> {
    Mat::from_fn(configs.len(), width, |row, option| if configs[row].has(option) { 1.0 } else { -1.0 })
}

/// Points whose covariances with a configuration are worked out side by side.
const LANES: usize = 16;
type Lanes = [f64; LANES];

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

#[inline(always)]
fn times(a: &Lanes, b: &Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane] * b[lane])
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

    /// Calls `visit` with the first point of a block, a configuration's index, and its weighted covariances with the block.
    /// The block is tabulated four options at a time, which leaves two vector products for each byte of a configuration.
    fn sweep(
        &self,
        points: &[Config],
        weight: impl Fn(usize) -> f64,
        configs: &[Config],
        mut visit: impl FnMut(usize, usize, &Lanes),
    ) {
        let mut tables = vec![[[1.0; LANES]; 16]; self.factors.len() / 4];
        let amplitude = self.parameters.amplitude();
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for (start, block) in (0..).step_by(LANES).zip(points.chunks(LANES)) {
                    for (nibble, table) in tables.iter_mut().enumerate() {
                        let mut bits = [0; LANES];
                        for (bits, point) in bits.iter_mut().zip(block) {
                            *bits = point.bytes()[nibble / 2] >> (nibble % 2 * 4);
                        }
                        table[0] = [1.0; LANES];
                        for (bit, factors) in self.factors[4 * nibble..][..4].iter().enumerate() {
                            let (mut clear, mut set) = ([0.0; LANES], [0.0; LANES]);
                            for lane in 0..LANES {
                                let own = usize::from(bits[lane] >> bit & 1);
                                (clear[lane], set[lane]) = (factors[own], factors[own + 1]);
                            }
                            for lower in 0..1 << bit {
                                table[lower | 1 << bit] = times(&table[lower], &set);
                                table[lower] = times(&table[lower], &clear);
                            }
                        }
                    }
                    let weights: Lanes =
                        std::array::from_fn(
                            |lane| if lane < block.len() { amplitude * weight(start + lane) } else { 0.0 },
                        );
                    for (index, config) in configs.iter().enumerate() {
                        let mut product = weights;
                        for ([low, high], byte) in tables.as_chunks().0.iter().zip(config.bytes()) {
                            product =
                                times(&product, &times(&low[usize::from(byte & 15)], &high[usize::from(byte >> 4)]));
                        }
                        visit(start, index, &product);
                    }
                }
            },
        );
    }

    /// k between each of `rows` and each of `columns`.
    pub fn matrix(&self, rows: &[Config], columns: &[Config]) -> Mat<f64> {
        let mut matrix = Mat::zeros(rows.len().next_multiple_of(LANES), columns.len());
        self.sweep(
            rows,
            |_| 1.0,
            columns,
            |start, column, block| matrix.col_as_slice_mut(column)[start..][..LANES].copy_from_slice(block),
        );
        matrix.truncate(rows.len(), columns.len());
        matrix
    }

    /// Σ_j weights_j k(points_j, x) for each x of `configs`.
    pub fn sums(&self, points: &[Config], weights: &[f64], configs: &[Config]) -> Vec<f64> {
        let mut sums = vec![[0.0; LANES]; configs.len()];
        self.sweep(
            points,
            |point| weights[point],
            configs,
            |_, index, block| sums[index].iter_mut().zip(block).for_each(|(sum, term)| *sum += term),
        );
        sums.iter().map(|lanes| lanes.iter().sum()).collect()
    }
}
