//! Experimental design: choosing the configurations whose measurement teaches the most.

use super::mixture::Model;
use super::posterior::{Posterior, PosteriorAt};
use super::vector::dot;
use crate::space::Config;
use crate::stats::min_by_score;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

/// More components choose more robustly, but each needs a table of all candidates against all targets.
const MAX_COMPONENTS: usize = 4;
/// Keeps a candidate that is already known from winning by a division of rounding errors.
const MIN_NOISE_VARIANCE: f64 = 1e-9;

impl Model {
    /// The `count` candidates whose measurement most reduces the uncertainty about `targets`, chosen one after another.
    pub fn most_informative(&self, candidates: &[Config], targets: &[Config], count: usize) -> Vec<Config> {
        let thinned = self.thinned(MAX_COMPONENTS);
        let posteriors: Vec<Posterior> =
            thinned.components.par_iter().map(|component| Posterior::new(component, &self.support)).collect();
        let predicted = self.predict(targets);
        let start = |posterior| RemainingUncertainty::new(self, posterior, candidates, targets, &predicted);
        let mut uncertainties: Vec<RemainingUncertainty> = posteriors.par_iter().map(start).collect();
        let mut chosen: Vec<usize> = Vec::new();
        while chosen.len() < count {
            let open = (0..candidates.len()).filter(|candidate| !chosen.contains(candidate));
            let reduction = |candidate| {
                uncertainties.iter().map(|uncertainty| uncertainty.variance_reduction(candidate)).sum::<f64>()
            };
            let Some(next) = min_by_score(open, |&candidate| -reduction(candidate)) else { break };
            chosen.push(next);
            if chosen.len() < count {
                uncertainties.par_iter_mut().for_each(|uncertainty| uncertainty.condition_on(next));
            }
        }
        chosen.into_iter().map(|index| candidates[index].clone()).collect()
    }
}

/// One component's posterior, as it will be once the candidates chosen so far are measured.
struct RemainingUncertainty<'a> {
    /// Before any was chosen.
    at_candidates: PosteriorAt<'a>,
    /// Of each candidate with each target, in the unit in which the target's error is judged.
    target_covariances: Array2<f64>,
    variances: Vec<f64>,
    noise_variances: Vec<f64>,
    /// For each chosen candidate, its covariance with all candidates over the standard deviation of its measurement.
    updates: Vec<Vec<f64>>,
}

impl<'a> RemainingUncertainty<'a> {
    fn new(
        model: &Model,
        posterior: &'a Posterior<'a>,
        candidates: &'a [Config],
        targets: &[Config],
        predicted: &[f64],
    ) -> Self {
        let (component, at_candidates) = (posterior.component, posterior.at(candidates));
        // Errors are judged relative to the value, whatever the component's scale.
        let error_per_unit = |&value: &f64| {
            if model.is_positive() { 1.0 / (component.scale.derivative(value) * value) } else { component.scale.unit }
        };
        RemainingUncertainty {
            target_covariances: at_candidates.covariance(targets)
                * Array1::from_iter(predicted.iter().map(error_per_unit)),
            variances: at_candidates.variances(),
            noise_variances: component.kernel.noise_variances(candidates),
            updates: vec![],
            at_candidates,
        }
    }

    fn measurement_variance(&self, candidate: usize) -> f64 {
        self.variances[candidate].max(0.0) + self.noise_variances[candidate] + MIN_NOISE_VARIANCE
    }

    /// How much measuring this candidate takes from the sum of the targets' variances.
    fn variance_reduction(&self, candidate: usize) -> f64 {
        let covariances = self.target_covariances.row(candidate);
        dot(covariances, covariances) / self.measurement_variance(candidate)
    }

    fn condition_on(&mut self, chosen: usize) {
        let measurement_sd = self.measurement_variance(chosen).sqrt();
        let explained =
            |candidate: usize| self.updates.iter().map(|update| update[candidate] * update[chosen]).sum::<f64>();
        let covariances = self.at_candidates.covariance_with(chosen).into_iter().enumerate();
        let update: Vec<f64> =
            covariances.map(|(candidate, covariance)| (covariance - explained(candidate)) / measurement_sd).collect();
        let with_targets = self.target_covariances.row(chosen).to_owned();
        for (candidate, factor) in update.iter().enumerate() {
            self.variances[candidate] -= factor * factor;
            self.target_covariances.row_mut(candidate).scaled_add(-factor / measurement_sd, &with_targets);
        }
        self.updates.push(update);
    }
}
