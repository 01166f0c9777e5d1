//! How promising unmeasured configurations are: the acquisition functions of Bayesian optimisation.

use super::mixture::Model;
use super::posterior::Posterior;
use super::scale::Scale;
use crate::space::Config;
use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

impl Model {
    /// For each candidate, the expected gain over `best`, in the metric's units. `sign` is 1 where less is better, else −1.
    pub fn expected_improvement(&self, candidates: &[Config], best: f64, sign: f64) -> Vec<f64> {
        let normal = Normal::standard();
        self.average_over_components(candidates, &|scale, mean, posterior_sd| {
            let z = sign * (scale.forward(best) - mean) / posterior_sd;
            posterior_sd * (z * normal.cdf(z) + normal.pdf(z)) / scale.derivative(best)
        })
    }

    /// For each candidate, the probability that its value is `below` the limit, or else above it.
    pub fn probability_beyond(&self, candidates: &[Config], limit: f64, below: bool) -> Vec<f64> {
        self.average_over_components(candidates, &|scale, mean, posterior_sd| {
            let z = (scale.forward(limit) - mean) / posterior_sd;
            // A limit under zero has no place on a scale for positive values, and all of them are above it.
            let z = if z.is_nan() { f64::NEG_INFINITY } else { z };
            Normal::standard().cdf(if below { z } else { -z })
        })
    }

    /// `score` is given a component's scale, and a candidate's posterior mean and standard deviation on it.
    fn average_over_components(
        &self,
        candidates: &[Config],
        score: &(dyn Fn(&Scale, f64, f64) -> f64 + Sync),
    ) -> Vec<f64> {
        let parts = self.components.par_iter().map(|component| {
            let means = component.posterior_means(&self.support, candidates);
            let variances = Posterior::new(component, &self.support).variances(candidates);
            let part = |(mean, variance): (f64, f64)| component.share * score(&component.scale, mean, variance.sqrt());
            means.into_iter().zip(variances).map(part).collect()
        });
        let parts: Vec<Vec<f64>> = parts.collect();
        (0..candidates.len()).map(|index| parts.iter().map(|part| part[index]).sum()).collect()
    }
}
