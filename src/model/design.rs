//! Choosing configurations on purpose: those that teach the most, and those that promise the most.

use super::Model;
use super::member::{Posterior, Uncertainty};
use super::vector::dot;
use crate::space::Config;
use crate::stats::min_by_score;
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// Each member that is consulted needs a table of all candidates against all targets.
const MEMBERS_CONSULTED: usize = 4;

impl Model {
    /// The `count` candidates whose measurement most reduces the uncertainty about `targets`, chosen one after another.
    pub fn most_informative(&self, candidates: &[Config], targets: &[Config], count: usize) -> Vec<Config> {
        let panel = self.thinned(MEMBERS_CONSULTED);
        let posteriors: Vec<Posterior> =
            panel.members.par_iter().map(|member| member.posterior(&self.support)).collect();
        let predicted = self.predict(targets);
        let mut views: Vec<View> = posteriors
            .par_iter()
            .map(|posterior| {
                let (member, uncertainty) = (posterior.member, posterior.at(candidates));
                // Errors are judged relative to the value, whatever the member's scale.
                let importance = Array1::from_iter(predicted.iter().map(|&value| {
                    if self.limits.0 > 0.0 { 1.0 / (member.scale.slope(value) * value) } else { member.scale.unit }
                }));
                View {
                    shared: uncertainty.covariance(targets) * importance,
                    variances: uncertainty.variances(),
                    noises: member.kernel.noises(candidates),
                    earlier: vec![],
                    uncertainty,
                }
            })
            .collect();
        let mut chosen: Vec<usize> = Vec::new();
        while let Some(next) =
            min_by_score((0..candidates.len()).filter(|i| chosen.len() < count && !chosen.contains(i)), |&i| {
                -views.iter().map(|view| view.gain(i)).sum::<f64>()
            })
        {
            chosen.push(next);
            if chosen.len() < count {
                views.par_iter_mut().for_each(|view| view.observe(next));
            }
        }
        chosen.into_iter().map(|index| candidates[index].clone()).collect()
    }

    /// For each candidate, the expected gain over `best`, in the metric's units. `sign` is 1 where less is better, else −1.
    pub fn expected_improvement(&self, candidates: &[Config], best: f64, sign: f64) -> Vec<f64> {
        let normal = Normal::standard();
        self.average(candidates, |scale, mean, posterior_sd| {
            let z = sign * (scale.forward(best) - mean) / posterior_sd;
            posterior_sd * (z * normal.cdf(z) + normal.pdf(z)) / scale.slope(best)
        })
    }

    /// For each candidate, the probability that its value is `below` the limit, or else above it.
    pub fn chance(&self, candidates: &[Config], limit: f64, below: bool) -> Vec<f64> {
        self.average(candidates, |scale, mean, posterior_sd| {
            let z = (scale.forward(limit) - mean) / posterior_sd;
            // A limit under zero has no place on a scale for positive values, and all of them are above it.
            let z = if z.is_nan() { f64::NEG_INFINITY } else { z };
            Normal::standard().cdf(if below { z } else { -z })
        })
    }

    /// Averages over the members a function of each candidate's posterior mean and deviation.
    fn average(&self, candidates: &[Config], of: impl Fn(&super::scale::Scale, f64, f64) -> f64 + Sync) -> Vec<f64> {
        let parts = self.members.par_iter().map(|member| {
            let variances = member.posterior(&self.support).variances(candidates);
            let part = |(mean, variance): (f64, f64)| member.share * of(&member.scale, mean, variance.sqrt());
            member.latents(&self.support, candidates).into_iter().zip(variances).map(part).collect::<Vec<f64>>()
        });
        let parts: Vec<Vec<f64>> = parts.collect();
        (0..candidates.len()).map(|index| parts.iter().map(|part| part[index]).sum()).collect()
    }
}

/// One member's uncertainty, updated as candidates are chosen.
struct View<'a> {
    uncertainty: Uncertainty<'a>,
    /// The covariance of each candidate with each target, in units of the target's value.
    shared: Array2<f64>,
    variances: Vec<f64>,
    noises: Vec<f64>,
    /// The scaled covariance of each chosen candidate with all candidates.
    earlier: Vec<Vec<f64>>,
}

impl View<'_> {
    fn measured_variance(&self, candidate: usize) -> f64 {
        self.variances[candidate].max(0.0) + self.noises[candidate] + 1e-9
    }

    fn gain(&self, candidate: usize) -> f64 {
        let shared = self.shared.row(candidate);
        dot(shared, shared) / self.measured_variance(candidate)
    }

    fn observe(&mut self, chosen: usize) {
        let posterior_sd = self.measured_variance(chosen).sqrt();
        let row = self.uncertainty.covariance_with(chosen);
        let left = |i: usize| row[i] - self.earlier.iter().map(|earlier| earlier[i] * earlier[chosen]).sum::<f64>();
        let update: Vec<f64> = (0..row.len()).map(|i| left(i) / posterior_sd).collect();
        let on_targets = self.shared.row(chosen).to_owned();
        for (candidate, factor) in update.iter().enumerate() {
            self.variances[candidate] -= factor * factor;
            self.shared.row_mut(candidate).scaled_add(-factor / posterior_sd, &on_targets);
        }
        self.earlier.push(update);
    }
}
