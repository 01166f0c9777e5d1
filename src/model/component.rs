//! One Gaussian process of a model's mixture: a scale, a kernel and the weights that fit the measurements.

use super::kernel::{CONSTANT_VARIANCE, Kernel};
use super::scale::Scale;
use crate::space::Config;
use serde::{Deserialize, Serialize};

/// With α = K⁻¹y for the standardised measurements y, its posterior mean is `constant + Σ α_j k(x_j, x)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Component {
    /// Its part in the mixture.
    pub share: f64,
    pub scale: Scale,
    pub kernel: Kernel,
    pub constant: f64,
    /// α_j √k(x_j, x_j) for each point of the support.
    pub weights: Vec<f64>,
}

impl Component {
    pub fn fit(share: f64, scale: Scale, kernel: Kernel, support: &[Config], values: &[f64]) -> Option<Component> {
        let alphas = kernel.factorise(support)?.solve(values.iter().map(|&value| scale.forward(value)).collect());
        let weights = alphas.iter().zip(support).map(|(alpha, point)| alpha * kernel.prior_sd(point)).collect();
        Some(Component { share, scale, constant: CONSTANT_VARIANCE * alphas.sum(), kernel, weights })
    }

    /// α_j for each point of the support.
    pub fn alphas(&self, support: &[Config]) -> Vec<f64> {
        self.weights.iter().zip(support).map(|(weight, point)| weight / self.kernel.prior_sd(point)).collect()
    }

    /// On the standardised scale.
    pub fn posterior_means(&self, support: &[Config], configs: &[Config]) -> Vec<f64> {
        let sums = self.kernel.weighted_sums(support, &self.alphas(support), configs);
        sums.into_iter().map(|sum| self.constant + sum).collect()
    }
}
