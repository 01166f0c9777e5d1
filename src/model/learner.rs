//! Fits a [`Model`]: Bayesian Fourier regression, averaged over scales and hyperparameters.

use super::component::Component;
use super::evidence::Evidence;
use super::hamiltonian::sample_posterior;
use super::hyperparameters::{DENSE_RELEVANCE, Prior, SPARSE_RELEVANCE, priors};
use super::kernel::signs;
use super::mixture::Model;
use super::optimiser::maximise;
use super::posterior::MAX_LEFT_OUT;
use super::scale::Scale;
use crate::random::stream;
use crate::space::Config;
use crate::stats::min_max;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// The measurements that hyperparameters are fitted on, at a cubic cost for each of many iterations.
/// More than this many are shuffled, which leave-one-out relies on too.
const MAX_TUNING_POINTS: usize = MAX_LEFT_OUT;
/// The measurements that the series is fitted on, at a cubic cost once. Each also slows every prediction.
const MAX_SUPPORT: usize = 2000;
/// Hyperparameter draws in a thorough fit, and the measurements up to which it gets them all. With more, each draw
/// costs more and they differ less.
const MAX_DRAWS: f64 = 32.0;
const POINTS_WITH_ALL_DRAWS: f64 = 100.0;
/// The scales that are tried. A quick fit tries only the first two: the values, and their logarithms.
const POWERS: [f64; 4] = [1.0, 0.0, 0.5, -0.5];
/// A scale with lower odds against the best would slow predictions and hardly change them.
const MIN_SCALE_ODDS: f64 = 0.05;
/// The optimiser may restart once the measurements have grown by this factor. Sooner escapes bad maxima earlier, but
/// a restart costs several warm fits.
const RESTART_GROWTH: f64 = 1.5;

/// How much work a fit may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// The most probable hyperparameters, for a model that will be evaluated very often.
    Quick,
    /// An average over plausible hyperparameters.
    Thorough,
}

/// Fits models to a growing list of measurements. Each fit starts where the last one ended.
#[derive(Clone)]
pub struct Learner {
    width: usize,
    relevance: Prior,
    /// The last fit's most probable hyperparameters on each scale, as z-scores.
    modes: [Option<Vec<f64>>; POWERS.len()],
    /// The number of measurements when the optimiser was last allowed to restart.
    restarted_at: usize,
}

/// The most probable hyperparameters on one scale.
struct ScaleFit<'a> {
    scale: Scale,
    evidence: Evidence<'a>,
    mode: Vec<f64>,
    /// For the values in their own unit, so that scales can be compared.
    log_posterior: f64,
}

impl Learner {
    pub fn new(width: usize) -> Self {
        Learner { width, relevance: SPARSE_RELEVANCE, modes: Default::default(), restarted_at: 0 }
    }

    /// A learner that is slower to write an option off: near the optimum, small effects decide.
    pub fn for_search(width: usize) -> Self {
        Learner { relevance: DENSE_RELEVANCE, ..Learner::new(width) }
    }

    /// A model of `data`, which must not be empty.
    pub fn fit(&mut self, data: &[(Config, f64)], effort: Effort) -> Model {
        let limits = min_max(data.iter().map(|(_, value)| *value));
        let (support, values) = choose_support(data);
        let tuning_count = values.len().min(MAX_TUNING_POINTS);
        let (points, tuning_values) = (&support[..tuning_count], &values[..tuning_count]);
        let (signs, priors) = (signs(points, self.width), priors(self.width, self.relevance));
        let scale_count = match effort {
            _ if limits.0 <= 0.0 => 1,
            Effort::Quick => 2,
            Effort::Thorough => POWERS.len(),
        };
        let restart = tuning_count as f64 >= self.restarted_at as f64 * RESTART_GROWTH;
        if restart {
            self.restarted_at = tuning_count;
        }

        let fits = self.modes[..scale_count].par_iter_mut().zip(POWERS).map(|(mode, power)| {
            let scale = Scale::fit(power, &values);
            let standardised = tuning_values.iter().map(|&value| scale.forward(value)).collect();
            let evidence = Evidence { priors: &priors, points, signs: &signs, values: standardised };
            let best = maximise(&evidence, mode.take(), restart);
            *mode = Some(best.z_scores.clone());
            let log_jacobian: f64 = tuning_values.iter().map(|&value| scale.derivative(value).ln()).sum();
            ScaleFit { scale, evidence, mode: best.z_scores, log_posterior: best.log_posterior + log_jacobian }
        });
        let draws = match effort {
            Effort::Quick => 0.0,
            Effort::Thorough => MAX_DRAWS * (POINTS_WITH_ALL_DRAWS / tuning_count as f64).powi(2).min(1.0),
        };
        let components = components(&fits.collect::<Vec<_>>(), draws, &support, &values);
        Model::new(components, support, values, limits)
    }
}

/// All measurements in order while they are few, and else a random part of them.
fn choose_support(data: &[(Config, f64)]) -> (Vec<Config>, Vec<f64>) {
    let mut data = data.to_vec();
    if data.len() > MAX_TUNING_POINTS {
        let mut random = stream(0, "fit", data.len());
        data.shuffle(&mut random);
    }
    data.into_iter().take(MAX_SUPPORT).unzip()
}

/// For each probable scale, its share of about `draws` draws of the hyperparameters, and then their mode.
fn components(fits: &[ScaleFit], draws: f64, support: &[Config], values: &[f64]) -> Vec<Component> {
    let (_, best) = min_max(fits.iter().map(|fit| fit.log_posterior));
    let with_odds = fits.iter().map(|fit| (fit, (fit.log_posterior - best).exp()));
    let probable: Vec<(&ScaleFit, f64)> = with_odds.filter(|&(_, odds)| odds > MIN_SCALE_ODDS).collect();
    let total_odds: f64 = probable.iter().map(|(_, odds)| odds).sum();
    let of_scales = probable.par_iter().enumerate().flat_map_iter(|(index, &(fit, odds))| {
        let count = (draws * odds / total_odds).round() as usize;
        let mut z_scores = match count {
            0 | 1 => vec![],
            _ => sample_posterior(&fit.evidence, &fit.mode, count, &mut stream(0, "wander", index)),
        };
        z_scores.push(fit.mode.clone());
        let share = odds / total_odds / z_scores.len() as f64;
        let kernels = z_scores.into_iter().map(|z_scores| fit.evidence.kernel(&z_scores));
        kernels.filter_map(move |kernel| Component::fit(share, fit.scale, kernel, support, values))
    });
    of_scales.collect()
}
