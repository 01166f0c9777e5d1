//! The search for the most probable hyperparameters. All places and distances are z-scores under the prior.

use super::evidence::{Evaluation, Evidence};
use super::hyperparameters::Hyperparameter;
use crate::stats::{mean, min_by_score};
use itertools::{Itertools, izip};
use ndarray::Axis;

// Each iteration factorises once. A start that is nearer to a maximum gets fewer.
const COLD_ITERATIONS: usize = 60;
const WARM_ITERATIONS: usize = 15;
const LOW_NOISE_HELD_ITERATIONS: usize = 30;
const LOW_NOISE_FREE_ITERATIONS: usize = 40;

// The step sizes of Rprop, with its usual factors. Larger steps arrive sooner, but jump over narrow maxima.
const FIRST_STEP: f64 = 0.1;
const MAX_STEP: f64 = 0.5;
const STEP_GROWTH: f64 = 1.2;
const STEP_SHRINKAGE: f64 = 0.5;

/// Noise above this share of the values' variance may be missed structure. A lower limit pays for more restarts.
const SUSPICIOUS_NOISE: f64 = 0.01;
/// Where the low-noise start puts every relevance, and the noise: far enough to leave the last maximum.
const LOW_NOISE_START_RELEVANCE: f64 = 0.8;
const LOW_NOISE_START_NOISE: f64 = -1.0;

/// With fewer measurements, some pair's parity fits them by chance.
const PARITY_MIN_POINTS: f64 = 16.0;
/// A parity is tried if it correlates this well with the values, and no single option does that well.
/// Looser limits pay for more starts.
const PARITY_MIN_CORRELATION: f64 = 0.8;
const SINGLE_MAX_CORRELATION: f64 = 0.6;
/// High enough for the pair's product to show in the gradient.
const PARITY_START_RELEVANCE: f64 = 2.0;

/// The best hyperparameters found from the last fit's, and from elsewhere if `restart` and those leave much noise.
pub fn maximise(evidence: &Evidence, last: Option<Vec<f64>>, restart: bool) -> Evaluation {
    let first = match last {
        Some(last) => ascend(evidence, last, WARM_ITERATIONS, |_| false),
        None => ascend(evidence, prior_mean(evidence), COLD_ITERATIONS, |_| false),
    };
    // A model that takes interactions for noise is a local maximum, and no warm start leaves it.
    let noise = || mean(evidence.kernel(&first.z_scores).hyperparameters.noise_variances(evidence.signs));
    let from_low_noise = (restart && noise() > SUSPICIOUS_NOISE)
        .then(|| ascend(evidence, low_noise_start(evidence), LOW_NOISE_FREE_ITERATIONS, |_| false));
    let from_parity = parity_start(evidence).map(|start| ascend(evidence, start, COLD_ITERATIONS, |_| false));
    let maxima = [Some(first), from_low_noise, from_parity].into_iter().flatten();
    min_by_score(maxima, |maximum| -maximum.log_posterior).expect("there is a first")
}

fn prior_mean(evidence: &Evidence) -> Vec<f64> {
    vec![0.0; evidence.priors.len()]
}

/// A fit with many relevant options that is held to low noise, so that it must find whatever structure there is.
fn low_noise_start(evidence: &Evidence) -> Vec<f64> {
    let start = Hyperparameter::all(evidence.width()).map(|which| match which {
        Hyperparameter::Relevance(_) => LOW_NOISE_START_RELEVANCE,
        Hyperparameter::Noise => LOW_NOISE_START_NOISE,
        _ => 0.0,
    });
    let is_noise = |which| matches!(which, Hyperparameter::Noise | Hyperparameter::NoiseEffect(_));
    ascend(evidence, start.collect(), LOW_NOISE_HELD_ITERATIONS, is_noise).z_scores
}

/// A start at the pair of options whose parity explains most of the values, if there is one. Such a pair has no effect
/// alone, so no gradient leads to it.
fn parity_start(evidence: &Evidence) -> Option<Vec<f64>> {
    let Evidence { signs, values, .. } = evidence;
    let (count, width) = (values.len() as f64, evidence.width());
    let single_sums = values.dot(*signs);
    if count < PARITY_MIN_POINTS || single_sums.iter().any(|sum| sum.abs() > SINGLE_MAX_CORRELATION * count) {
        return None;
    }
    let signed_values = *signs * &values.view().insert_axis(Axis(1));
    let pair_sums = signs.t().dot(&signed_values);
    let strength = |&[a, b]: &[usize; 2]| pair_sums[(a, b)].abs();
    let pair = min_by_score((0..width).array_combinations(), |pair| -strength(pair))
        .filter(|pair| strength(pair) > PARITY_MIN_CORRELATION * count)?;
    let mut start = prior_mean(evidence);
    for option in pair {
        start[Hyperparameter::Relevance(option).index(width)] = PARITY_START_RELEVANCE;
    }
    Some(start)
}

/// The best hyperparameters found by resilient propagation (Rprop), which needs no line search.
fn ascend(evidence: &Evidence, start: Vec<f64>, iterations: usize, is_held: fn(Hyperparameter) -> bool) -> Evaluation {
    let mut current = evidence
        .evaluate(start)
        .or_else(|| evidence.evaluate(prior_mean(evidence)))
        .expect("the prior's mean has noise enough to factorise");
    let mut best = current.clone();
    let first_step = |which| if is_held(which) { 0.0 } else { FIRST_STEP };
    let mut steps: Vec<f64> = Hyperparameter::all(evidence.width()).map(first_step).collect();
    for _ in 0..iterations {
        let moved = izip!(&current.z_scores, &current.gradient, &steps)
            .map(|(&z, &slope, step)| if slope == 0.0 { z } else { z + step * slope.signum() });
        let Some(mut next) = evidence.evaluate(moved.collect()) else { break };
        for (step, last_slope, slope) in izip!(&mut steps, &current.gradient, &mut next.gradient) {
            let agreement = last_slope * *slope;
            if agreement > 0.0 {
                *step = (*step * STEP_GROWTH).min(MAX_STEP);
            } else if agreement < 0.0 {
                // It overshot, so it rests for one iteration.
                *step *= STEP_SHRINKAGE;
                *slope = 0.0;
            }
        }
        current = next;
        if current.log_posterior > best.log_posterior {
            best = current.clone();
        }
    }
    best
}
