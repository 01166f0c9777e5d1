//! One Gaussian process: a scale, a kernel and the weights that fit the measurements.

use super::evidence::{CONSTANT, factorise, with_constant};
use super::kernel::Kernel;
use super::scale::Scale;
use crate::space::Config;
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{Llt, Solve};
use faer::{Accum, Col, ColRef, Mat, Par};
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
        let factor = factorise(kernel.matrix(support, support), &kernel.noises(support))?;
        let alpha = factor.solve(Col::from_fn(values.len(), |i| scale.forward(values[i])));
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
            factor: factorise(self.kernel.matrix(support, support), &noises).expect("it factorised when it was fitted"),
        }
    }
}

/// What a member does not know, on its standardised scale.
pub struct Posterior<'a> {
    pub member: &'a Member,
    support: &'a [Config],
    factor: Llt<f64>,
}

impl Posterior<'_> {
    /// A matrix whose Gram matrix is the covariance that the measurements explain.
    fn explained(&self, configs: &[Config]) -> Mat<f64> {
        let mut cross = with_constant(self.member.kernel.matrix(self.support, configs));
        self.factor.L().solve_lower_triangular_in_place(&mut cross);
        cross
    }

    fn variances_left(&self, configs: &[Config], explained: &Mat<f64>) -> Vec<f64> {
        let left = |(config, column): (&Config, ColRef<f64>)| {
            (self.member.kernel.variance(config) + CONSTANT - column.transpose() * column).max(1e-12)
        };
        configs.iter().zip(explained.col_iter()).map(left).collect()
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
        let mut explained =
            Col::from_iter(kernel.sums(configs, weights, self.support).iter().map(|sum| sum + CONSTANT * total));
        self.factor.L().solve_lower_triangular_in_place(explained.as_mat_mut());
        (prior + CONSTANT * total * total - explained.squared_norm_l2()).max(0.0)
    }

    /// For each of the last points of the support, its prediction without its own value, and that value.
    /// Their entries on the diagonal of K⁻¹ need only the last block of the factor.
    pub fn leave_one_out(&self, values: &[f64]) -> Vec<(f64, f64)> {
        let (alphas, scale) = (self.member.alphas(self.support), self.member.scale);
        let (count, first) = (values.len().min(MOST_LEFT_OUT), values.len().saturating_sub(MOST_LEFT_OUT));
        let mut inverse = Mat::<f64>::identity(count, count);
        self.factor.L().submatrix(first, first, count, count).solve_lower_triangular_in_place(&mut inverse);
        let without = |(column, i): (ColRef<f64>, usize)| {
            (scale.backward(scale.forward(values[i]) - alphas[i] / column.squared_norm_l2()), values[i])
        };
        inverse.col_iter().zip(first..).map(without).collect()
    }
}

/// A posterior at some configurations.
pub struct Uncertainty<'a> {
    posterior: &'a Posterior<'a>,
    configs: &'a [Config],
    explained: Mat<f64>,
}

impl Uncertainty<'_> {
    pub fn variances(&self) -> Vec<f64> {
        self.posterior.variances_left(self.configs, &self.explained)
    }

    /// The covariance of each of `rows` with each of these configurations.
    pub fn covariance(&self, rows: &[Config]) -> Mat<f64> {
        let mut covariance = with_constant(self.posterior.member.kernel.matrix(rows, self.configs));
        let explained = self.posterior.explained(rows);
        matmul(&mut covariance, Accum::Add, explained.transpose(), &self.explained, -1.0, Par::Seq);
        covariance
    }
}
