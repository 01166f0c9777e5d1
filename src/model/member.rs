//! One Gaussian process: a scale, a kernel and the weights that fit the measurements.

use super::cholesky::{Cholesky, squared_column_norms};
use super::evidence::{CONSTANT, factorise};
use super::kernel::Kernel;
use super::scale::Scale;
use super::vector::subtract_rows;
use crate::space::Config;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

/// A support larger than this is in random order, so this many of its points speak for all.
const MOST_LEFT_OUT: usize = super::learner::TUNING;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// Its part in the average.
    pub share: f64,
    pub scale: Scale,
    pub kernel: Kernel,
    pub constant: f64,
    /// α_j g(x_j) for each point of the support.
    pub weights: Vec<f64>,
}

impl Member {
    pub fn fit(share: f64, scale: Scale, kernel: Kernel, support: &[Config], values: &[f64]) -> Option<Member> {
        let factor = factorise(&kernel.matrix(support, support), &kernel.noises(support))?;
        let alpha = factor.solve(Array1::from_shape_fn(values.len(), |i| scale.forward(values[i])));
        let weights = alpha.iter().zip(support).map(|(alpha, config)| alpha * kernel.gain(config)).collect();
        Some(Member { share, scale, constant: CONSTANT * alpha.sum(), kernel, weights })
    }

    /// α_j for each point of the support.
    pub fn alphas(&self, support: &[Config]) -> Vec<f64> {
        self.weights.iter().zip(support).map(|(weight, point)| weight / self.kernel.gain(point)).collect()
    }

    /// The posterior means on the standardised scale.
    pub fn latents(&self, support: &[Config], configs: &[Config]) -> Vec<f64> {
        self.kernel.sums(support, &self.alphas(support), configs).into_iter().map(|sum| self.constant + sum).collect()
    }

    pub fn posterior<'a>(&'a self, support: &'a [Config]) -> Posterior<'a> {
        let noises = self.kernel.noises(support);
        Posterior {
            member: self,
            support,
            factor: factorise(&self.kernel.matrix(support, support), &noises)
                .expect("it factorised when it was fitted"),
        }
    }
}

/// What a member does not know, on its standardised scale.
pub struct Posterior<'a> {
    pub member: &'a Member,
    support: &'a [Config],
    factor: Cholesky,
}

impl Posterior<'_> {
    /// A matrix whose Gram matrix is the covariance that the measurements explain.
    fn explained(&self, configs: &[Config]) -> Array2<f64> {
        self.factor.whiten(self.member.kernel.matrix(self.support, configs) + CONSTANT)
    }

    fn variances_left(&self, configs: &[Config], explained: &Array2<f64>) -> Vec<f64> {
        let left = |(config, explained): (&Config, f64)| {
            (self.member.kernel.variance(config) + CONSTANT - explained).max(1e-12)
        };
        configs.iter().zip(squared_column_norms(explained)).map(left).collect()
    }

    pub fn variances(&self, configs: &[Config]) -> Vec<f64> {
        // A chunk's matrix stays in the cache.
        configs.chunks(512).flat_map(|chunk| self.variances_left(chunk, &self.explained(chunk))).collect()
    }

    /// The uncertainty at `configs`, with the work that all covariances with them share.
    pub fn at<'c>(&'c self, configs: &'c [Config]) -> Uncertainty<'c> {
        Uncertainty { posterior: self, configs, explained: self.explained(configs) }
    }

    /// The variance of a weighted sum of the function's values.
    pub fn variance_of_sum(&self, configs: &[Config], weights: &[f64]) -> f64 {
        let (kernel, total) = (&self.member.kernel, weights.iter().sum::<f64>());
        let prior: f64 =
            kernel.sums(configs, weights, configs).iter().zip(weights).map(|(sum, weight)| sum * weight).sum();
        let explained =
            self.factor.whiten_vector(Array1::from(kernel.sums(configs, weights, self.support)) + CONSTANT * total);
        (prior + CONSTANT * total * total - explained.dot(&explained)).max(0.0)
    }

    /// For each of the last points of the support, its prediction without its own value, and that value.
    /// Their entries on the diagonal of K⁻¹ need only the last block of the factor.
    pub fn leave_one_out(&self, values: &[f64]) -> Vec<(f64, f64)> {
        let (alphas, scale) = (self.member.alphas(self.support), self.member.scale);
        let first = values.len().saturating_sub(MOST_LEFT_OUT);
        let without = |(precision, i): (f64, usize)| {
            (scale.backward(scale.forward(values[i]) - alphas[i] / precision), values[i])
        };
        self.factor.inverse_diagonal_from(first).into_iter().zip(first..).map(without).collect()
    }
}

/// A posterior at some configurations.
pub struct Uncertainty<'a> {
    posterior: &'a Posterior<'a>,
    configs: &'a [Config],
    explained: Array2<f64>,
}

impl Uncertainty<'_> {
    pub fn variances(&self) -> Vec<f64> {
        self.posterior.variances_left(self.configs, &self.explained)
    }

    /// The covariance of these configurations with the one at `index` among them.
    pub fn covariance_with(&self, index: usize) -> Array1<f64> {
        let prior = self.posterior.member.kernel.matrix(self.configs, &self.configs[index..=index]);
        let mut covariance = prior.remove_axis(ndarray::Axis(1)) + CONSTANT;
        subtract_rows(covariance.view_mut(), self.explained.column(index), self.explained.view(), 1.0);
        covariance
    }

    /// The covariance of each of these configurations with each of `columns`.
    pub fn covariance(&self, columns: &[Config]) -> Array2<f64> {
        let mut covariance = self.posterior.member.kernel.matrix(self.configs, columns) + CONSTANT;
        general_mat_mul(-1.0, &self.explained.t(), &self.posterior.explained(columns), 1.0, &mut covariance);
        covariance
    }
}
