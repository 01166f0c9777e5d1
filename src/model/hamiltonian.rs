//! Draws from the posterior over hyperparameters, by Hamiltonian Monte Carlo.

use super::evidence::{Evaluation, Evidence};
use crate::random::Random;
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

// More of either makes the draws less alike. Each leapfrog step factorises once.
const LEAPFROG_STEPS: usize = 10;
const PROPOSALS_PER_DRAW: usize = 3;

// A larger step goes further, but is rejected more often. These factors settle where about 80% are accepted.
const FIRST_STEP: f64 = 0.1;
const MAX_STEP: f64 = 0.3;
const STEP_GROWTH: f64 = 1.15;
const STEP_SHRINKAGE: f64 = 0.6;

/// Keeps a normal quantile finite.
const MIN_PROBABILITY: f64 = 1e-12;

/// The z-scores of `count` draws, from a chain that starts at the posterior's `mode`.
pub fn sample_posterior(evidence: &Evidence, mode: &[f64], count: usize, random: &mut Random) -> Vec<Vec<f64>> {
    let Some(mut current) = evidence.evaluate(mode.to_vec()) else { return vec![] };
    let mut step = FIRST_STEP;
    let next_draw = || {
        for _ in 0..PROPOSALS_PER_DRAW {
            match accepted_proposal(evidence, &current, step, random) {
                Some(proposal) => (current, step) = (proposal, (step * STEP_GROWTH).min(MAX_STEP)),
                None => step *= STEP_SHRINKAGE,
            }
        }
        current.z_scores.clone()
    };
    // The first is the burn-in.
    std::iter::repeat_with(next_draw).skip(1).take(count).collect()
}

/// The end of a trajectory with a random momentum, unless the Metropolis test rejects it.
fn accepted_proposal(evidence: &Evidence, start: &Evaluation, step: f64, random: &mut Random) -> Option<Evaluation> {
    let normal_draw = |_| Normal::standard().inverse_cdf(random.random_range(MIN_PROBABILITY..1.0));
    let mut momentum: Vec<f64> = start.z_scores.iter().map(normal_draw).collect();
    let start_energy = energy(start, &momentum);
    let half_kick = |momentum: &mut [f64], at: &Evaluation| {
        momentum.iter_mut().zip(&at.gradient).for_each(|(p, slope)| *p += 0.5 * step * slope);
    };
    let mut end = start.clone();
    for _ in 0..LEAPFROG_STEPS {
        half_kick(&mut momentum, &end);
        end = evidence.evaluate(end.z_scores.iter().zip(&momentum).map(|(z, p)| z + step * p).collect())?;
        half_kick(&mut momentum, &end);
    }
    (random.random::<f64>().ln() < start_energy - energy(&end, &momentum)).then_some(end)
}

fn energy(at: &Evaluation, momentum: &[f64]) -> f64 {
    0.5 * momentum.iter().map(|p| p * p).sum::<f64>() - at.log_posterior
}
