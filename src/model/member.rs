//! One Gaussian process: a scale, a kernel and the weights that fit the measurements.

use super::evidence::{CONSTANT, factorise};
use super::kernel::{Kernel, Points};
use super::scale::Scale;
use crate::space::Config;
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{Col, Mat};
use serde::{Deserialize, Serialize};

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
    pub fn fit(share: f64, scale: Scale, kernel: Kernel, support: &Points, values: &[f64]) -> Option<Member> {
        let factor = factorise(&kernel, &kernel.matrix(&support.configs, &support.configs), &support.configs)?;
        let alpha = factor.solve(Col::from_fn(values.len(), |i| scale.forward(values[i])));
        let weights = alpha.iter().zip(&support.configs).map(|(alpha, config)| alpha * kernel.gain(config)).collect();
        Some(Member { share, scale, constant: CONSTANT * alpha.sum(), kernel, weights })
    }

    /// The posterior mean on the standardised scale. `scratch` saves an allocation in hot loops.
    pub fn latent(&self, support: &Points, config: &Config, scratch: &mut Vec<f64>) -> f64 {
        scratch.clone_from(&self.weights);
        self.kernel.scale_by_likeness(config, support, scratch);
        let (fours, rest) = scratch.as_chunks::<4>();
        // Four running sums let the additions overlap.
        let sums =
            fours.iter().fold([0.0; 4], |sums, four| std::array::from_fn::<f64, 4, _>(|lane| sums[lane] + four[lane]));
        self.constant + self.kernel.gain(config) * sums.iter().chain(rest).sum::<f64>()
    }

    pub fn posterior<'a>(&'a self, support: &'a Points) -> Posterior<'a> {
        let signal = self.kernel.matrix(&support.configs, &support.configs);
        Posterior {
            mean_noise: self.kernel.parameters.mean_noise(&support.configs),
            member: self,
            support,
            factor: factorise(&self.kernel, &signal, &support.configs).expect("it factorised when it was fitted"),
        }
    }
}

/// What a member does not know, on its standardised scale.
pub struct Posterior<'a> {
    pub member: &'a Member,
    pub mean_noise: f64,
    support: &'a Points,
    factor: Llt<f64>,
}

impl Posterior<'_> {
    fn cross(&self, configs: &[Config]) -> Mat<f64> {
        let mut cross = self.member.kernel.matrix(&self.support.configs, configs);
        cross.col_iter_mut().for_each(|column| column.iter_mut().for_each(|entry| *entry += CONSTANT));
        cross
    }

    /// A matrix whose Gram matrix is the covariance that the measurements explain.
    fn explained(&self, configs: &[Config]) -> Mat<f64> {
        let mut cross = self.cross(configs);
        self.factor.L().solve_lower_triangular_in_place(&mut cross);
        cross
    }

    pub fn variances(&self, configs: &[Config]) -> Vec<f64> {
        let explained = self.explained(configs);
        let left = configs
            .iter()
            .zip(explained.col_iter())
            .map(|(config, column)| self.member.kernel.variance(config) + CONSTANT - column.squared_norm_l2());
        left.map(|variance| variance.max(1e-12)).collect()
    }

    pub fn covariance(&self, rows: &[Config], columns: &[Config]) -> Mat<f64> {
        let prior = self.member.kernel.matrix(rows, columns) + Mat::full(rows.len(), columns.len(), CONSTANT);
        prior - self.explained(rows).transpose() * self.explained(columns)
    }

    /// The variance of a weighted sum of the function's values.
    pub fn variance_of_sum(&self, configs: &[Config], weights: &[f64]) -> f64 {
        let weights = faer::ColRef::from_slice(weights);
        let prior: f64 = weights.transpose() * (self.member.kernel.matrix(configs, configs) * weights);
        let mut explained = self.cross(configs) * weights;
        self.factor.L().solve_lower_triangular_in_place(explained.as_mat_mut());
        (prior + CONSTANT * weights.sum().powi(2) - explained.squared_norm_l2()).max(0.0)
    }

    /// What each point of the support would be predicted as without its own value.
    pub fn left_out(&self, values: &[f64]) -> Vec<f64> {
        let (inverse, Member { scale, kernel, weights, .. }) = (self.factor.inverse(), self.member);
        let without =
            |i: usize| scale.forward(values[i]) - weights[i] / kernel.gain(&self.support.configs[i]) / inverse[(i, i)];
        (0..values.len()).map(|i| scale.backward(without(i))).collect()
    }
}
