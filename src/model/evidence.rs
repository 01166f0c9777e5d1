//! How well hyperparameters explain the measurements: the marginal likelihood times the prior, and its gradient.

use super::hyperparameters::{Hyperparameter, Hyperparameters, Prior};
use super::kernel::{Kernel, factorise};
use super::vector::dot;
use crate::space::Config;
use itertools::izip;
use ndarray::{Array1, Array2, Axis, Zip};

/// Standardised values at some configurations.
pub struct Evidence<'a> {
    /// One for each hyperparameter.
    pub priors: &'a [Prior],
    pub points: &'a [Config],
    /// The points as rows of ±1.
    pub signs: &'a Array2<f64>,
    pub values: Array1<f64>,
}

/// Hyperparameters, and how probable they are.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// Each hyperparameter's distance from its prior's mean, in standard deviations.
    pub z_scores: Vec<f64>,
    /// Up to a constant.
    pub log_posterior: f64,
    /// Of `log_posterior`, by the z-scores.
    pub gradient: Vec<f64>,
}

impl Evidence<'_> {
    /// The number of options.
    pub fn width(&self) -> usize {
        self.signs.ncols()
    }

    pub fn kernel(&self, z_scores: &[f64]) -> Kernel {
        Hyperparameters(self.priors.iter().zip(z_scores).map(|(prior, z)| prior.mean + prior.sd * z).collect()).into()
    }

    /// `None` where the covariance is too near to singular, or the result is not finite.
    pub fn evaluate(&self, z_scores: Vec<f64>) -> Option<Evaluation> {
        let kernel = self.kernel(&z_scores);
        let kernel_matrix = kernel.matrix(self.points, self.points);
        let noise_variances = kernel.hyperparameters.noise_variances(self.signs);
        let cholesky = factorise(&kernel_matrix, &noise_variances)?;
        let inverse = cholesky.inverse();
        let alphas: Array1<f64> = inverse.outer_iter().map(|row| dot(row, self.values.view())).collect();

        let log_likelihood = -0.5 * alphas.dot(&self.values) - 0.5 * cholesky.log_determinant();
        let log_prior = -0.5 * z_scores.iter().map(|z| z * z).sum::<f64>();
        let log_posterior = log_likelihood + log_prior;

        let of_likelihood = self.likelihood_gradient(&kernel, kernel_matrix, &noise_variances, &inverse, &alphas);
        let gradient =
            izip!(of_likelihood, self.priors, &z_scores).map(|(slope, prior, z)| slope * prior.sd - z).collect();
        log_posterior.is_finite().then_some(Evaluation { z_scores, log_posterior, gradient })
    }

    /// Each entry is half the sum of `(α αᵀ − K⁻¹) ∘ ∂K`. For one option, ∂K / K depends only on that option's two
    /// signs, so products with the signs give the sums for all options at once.
    fn likelihood_gradient(
        &self,
        kernel: &Kernel,
        kernel_matrix: Array2<f64>,
        noise_variances: &[f64],
        inverse: &Array2<f64>,
        alphas: &Array1<f64>,
    ) -> Vec<f64> {
        // The derivatives by the logarithm of each entry of the kernel matrix, and of each noise variance.
        let mut by_entry = kernel_matrix;
        for (row, inverse_row, row_alpha) in izip!(by_entry.outer_iter_mut(), inverse.outer_iter(), alphas) {
            let entries = Zip::from(row).and(inverse_row).and(alphas);
            entries.for_each(|entry, inverse, alpha| *entry *= 0.5 * (alpha * row_alpha - inverse));
        }
        let by_noise: Array1<f64> = izip!(alphas, inverse.diag(), noise_variances)
            .map(|(alpha, inverse, noise)| 0.5 * (alpha * alpha - inverse) * noise)
            .collect();

        let (total, signed) = (by_entry.sum(), by_entry.dot(self.signs));
        let on_minus_off = signed.sum_axis(Axis(0));
        let agreeing_minus_differing = (signed * self.signs).sum_axis(Axis(0));
        let by_noise_effect = by_noise.dot(self.signs);

        let width = self.width();
        let mut gradient = vec![0.0; self.priors.len()];
        let mut set = |which: Hyperparameter, slope: f64| gradient[which.index(width)] = slope;
        for option in 0..width {
            let agreeing = 0.5 * (total + agreeing_minus_differing[option]);
            let [off, mixed, on] = kernel.factors[option];
            let by_off = 0.5 * (agreeing - on_minus_off[option]) / off;
            let by_mixed = (total - agreeing) / mixed;
            let by_on = 0.5 * (agreeing + on_minus_off[option]) / on;
            let r = kernel.hyperparameters.relevance(option);
            let m = kernel.hyperparameters.get(Hyperparameter::Asymmetry(option));
            let by_relevance = (1.0 - r) * (by_off * (off - 1.0) + by_mixed * (mixed - 1.0) + by_on * (on - 1.0));
            let by_asymmetry = 2.0 * r * (by_off * (m - 1.0) + by_mixed * m + by_on * (m + 1.0));
            set(Hyperparameter::Relevance(option), by_relevance);
            set(Hyperparameter::Asymmetry(option), by_asymmetry);
            set(Hyperparameter::NoiseEffect(option), by_noise_effect[option]);
        }
        set(Hyperparameter::Amplitude, total);
        set(Hyperparameter::Noise, by_noise.sum());
        gradient
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::hyperparameters::{DENSE_RELEVANCE, priors};
    use crate::model::kernel::signs;
    use crate::model::testing::{assert_close, configs, numbers};

    #[test]
    fn gradient_matches_finite_differences() {
        const STEP: f64 = 1e-5;
        let (points, priors) = (configs(37, 11, 0), priors(11, DENSE_RELEVANCE));
        let evidence =
            Evidence { priors: &priors, points: &points, signs: &signs(&points, 11), values: numbers(37, 1).into() };
        let z_scores = numbers(priors.len(), 2);
        let gradient = evidence.evaluate(z_scores.clone()).unwrap().gradient;
        assert_eq!(gradient.len(), priors.len());
        for (index, slope) in gradient.into_iter().enumerate() {
            let moved_by = |step: f64| {
                let mut moved = z_scores.clone();
                moved[index] += step;
                evidence.evaluate(moved).unwrap().log_posterior
            };
            assert_close(slope, (moved_by(STEP) - moved_by(-STEP)) / (2.0 * STEP), 1e-5);
        }
    }
}
