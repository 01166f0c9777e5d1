//! What one Gaussian process does not know, on its standardised scale.

use super::cholesky::{Cholesky, squared_column_norms};
use super::component::Component;
use super::kernel::CONSTANT_VARIANCE;
use super::vector::subtract_rows;
use crate::space::Config;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Axis};

/// The measurements that are left out in turn, at a cubic cost. A larger support must be in random order.
pub const MAX_LEFT_OUT: usize = 400;
/// The configurations whose variances are worked out together: few enough for their matrix to stay in the cache.
const VARIANCE_CHUNK: usize = 512;
/// Rounding can take a variance to zero or under, and callers divide by its root.
const MIN_VARIANCE: f64 = 1e-12;

pub struct Posterior<'a> {
    pub component: &'a Component,
    support: &'a [Config],
    cholesky: Cholesky,
}

impl<'a> Posterior<'a> {
    pub fn new(component: &'a Component, support: &'a [Config]) -> Self {
        let cholesky = component.kernel.factorise(support).expect("it factorised when it was fitted");
        Posterior { component, support, cholesky }
    }

    /// A column for each configuration. The product of two is the covariance that the measurements explain.
    fn explained(&self, configs: &[Config]) -> Array2<f64> {
        self.cholesky.whiten(self.prior_covariance(self.support, configs))
    }

    fn prior_covariance(&self, rows: &[Config], columns: &[Config]) -> Array2<f64> {
        self.component.kernel.matrix(rows, columns) + CONSTANT_VARIANCE
    }

    /// The posterior at `configs`, with the work that all covariances with them share.
    pub fn at(&'a self, configs: &'a [Config]) -> PosteriorAt<'a> {
        PosteriorAt { posterior: self, configs, explained: self.explained(configs) }
    }

    pub fn variances(&self, configs: &[Config]) -> Vec<f64> {
        configs.chunks(VARIANCE_CHUNK).flat_map(|chunk| self.at(chunk).variances()).collect()
    }

    /// The variance of a weighted sum of the function's values.
    pub fn variance_of_sum(&self, configs: &[Config], weights: &[f64]) -> f64 {
        let (kernel, total) = (&self.component.kernel, weights.iter().sum::<f64>());
        let with_each = kernel.weighted_sums(configs, weights, configs);
        let by_kernel: f64 = with_each.iter().zip(weights).map(|(sum, weight)| sum * weight).sum();
        let prior_variance = by_kernel + CONSTANT_VARIANCE * total * total;
        let with_support =
            Array1::from(kernel.weighted_sums(configs, weights, self.support)) + CONSTANT_VARIANCE * total;
        let explained = self.cholesky.whiten_vector(with_support);
        (prior_variance - explained.dot(&explained)).max(0.0)
    }

    /// For each of the last points of the support, its prediction without its own value, and that value.
    pub fn leave_one_out(&self, values: &[f64]) -> Vec<(f64, f64)> {
        let (alphas, scale) = (self.component.alphas(self.support), self.component.scale);
        let first = values.len().saturating_sub(MAX_LEFT_OUT);
        let without = |(precision, i): (f64, usize)| {
            let residual = alphas[i] / precision;
            (scale.backward(scale.forward(values[i]) - residual), values[i])
        };
        self.cholesky.inverse_diagonal_from(first).into_iter().zip(first..).map(without).collect()
    }
}

/// A posterior at some configurations.
pub struct PosteriorAt<'a> {
    posterior: &'a Posterior<'a>,
    configs: &'a [Config],
    explained: Array2<f64>,
}

impl PosteriorAt<'_> {
    pub fn variances(&self) -> Vec<f64> {
        let kernel = &self.posterior.component.kernel;
        let unexplained =
            |(config, explained)| f64::max(kernel.prior_variance(config) + CONSTANT_VARIANCE - explained, MIN_VARIANCE);
        self.configs.iter().zip(squared_column_norms(&self.explained)).map(unexplained).collect()
    }

    /// The covariance of these configurations with the one at `index` among them.
    pub fn covariance_with(&self, index: usize) -> Array1<f64> {
        let prior = self.posterior.prior_covariance(self.configs, &self.configs[index..=index]);
        let mut covariance = prior.remove_axis(Axis(1));
        subtract_rows(covariance.view_mut(), self.explained.column(index), self.explained.view(), 1.0);
        covariance
    }

    /// The covariance of each of these configurations with each of `columns`.
    pub fn covariance(&self, columns: &[Config]) -> Array2<f64> {
        let mut covariance = self.posterior.prior_covariance(self.configs, columns);
        general_mat_mul(-1.0, &self.explained.t(), &self.posterior.explained(columns), 1.0, &mut covariance);
        covariance
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{assert_close, configs, fit, numbers};

    #[test]
    fn leave_one_out_matches_refitting() {
        let (support, values) = (configs(25, 6, 0), numbers(25, 1));
        let left_out = Posterior::new(&fit(&support, &values), &support).leave_one_out(&values);
        assert_eq!(left_out.len(), support.len());
        for (index, (predicted, value)) in left_out.into_iter().enumerate() {
            let (mut others, mut other_values) = (support.clone(), values.clone());
            let point = others.remove(index);
            assert_eq!(value, other_values.remove(index));
            let refitted = fit(&others, &other_values);
            assert_close(predicted, refitted.scale.backward(refitted.posterior_means(&others, &[point])[0]), 1e-8);
        }
    }

    #[test]
    fn all_ways_to_a_covariance_agree() {
        let (support, others, weights) = (configs(25, 6, 0), configs(19, 6, 3), Array1::from(numbers(19, 4)));
        let component = fit(&support, &numbers(25, 1));
        let posterior = Posterior::new(&component, &support);
        let (covariance, with_fifth) =
            (posterior.at(&others).covariance(&others), posterior.at(&others).covariance_with(4));
        for (index, variance) in posterior.variances(&others).into_iter().enumerate() {
            assert_close(variance, covariance[(index, index)], 1e-9);
            assert_close(with_fifth[index], covariance[(index, 4)], 1e-9);
        }
        assert_close(
            posterior.variance_of_sum(&others, &weights.to_vec()),
            weights.dot(&covariance.dot(&weights)),
            1e-9,
        );
    }
}
