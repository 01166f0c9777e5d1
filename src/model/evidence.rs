//! How well hyperparameters explain the measurements, and the search for good ones.

use super::cholesky::Cholesky;
use super::kernel::{Kernel, Parameters};
use super::vector::dot;
use crate::random::Random;
use crate::space::Config;
use crate::stats::{mean, min_by_score};
use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, Zip};
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

/// The prior variance of the mean of standardised values.
pub const CONSTANT: f64 = 1.0;

/// Standardised values at some configurations.
pub struct Evidence<'a> {
    pub width: usize,
    /// The mean and the deviation of the prior on each option's logit r.
    pub relevance: (f64, f64),
    pub points: &'a [Config],
    /// The points as rows of ±1.
    pub signs: &'a Array2<f64>,
    pub values: Array1<f64>,
}

/// The Cholesky factor of the covariance of the measurements. The jitter keeps it positive definite in floating point.
pub fn factorise(signal: &Array2<f64>, noises: &[f64]) -> Option<Cholesky> {
    let mut covariance = signal + CONSTANT;
    noises.iter().enumerate().for_each(|(i, noise)| covariance[(i, i)] = covariance[(i, i)] * (1.0 + 1e-10) + noise);
    Cholesky::new(covariance)
}

/// A place in the hyperparameter space, in units of the prior's deviations from its mean.
#[derive(Clone, Debug)]
pub struct Position {
    pub at: Vec<f64>,
    /// The log of likelihood times prior.
    pub score: f64,
    slope: Vec<f64>,
}

impl Evidence<'_> {
    /// The mean and deviation of each hyperparameter's normal prior. With many options, each is expected to matter less.
    fn prior(&self, index: usize) -> (f64, f64) {
        let crowding = (self.width as f64 / 16.0).max(1.0);
        match index.checked_sub(3 * self.width) {
            None if index < self.width => (self.relevance.0 - crowding.ln(), self.relevance.1),
            None if index < 2 * self.width => (0.0, 1.5),
            None => (0.0, 0.5 / crowding.sqrt()),
            Some(0) => (1.0, 2.0),
            Some(_) => (-5.0, 3.0),
        }
    }

    fn prior_mean(&self) -> Vec<f64> {
        vec![0.0; 3 * self.width + 2]
    }

    /// The best position found from the last fit's peak, and from elsewhere if `restart` and that peak leaves doubt.
    pub fn summit(&self, last: Option<Vec<f64>>, restart: bool) -> Position {
        let steps = if last.is_some() { 15 } else { 60 };
        let top = self.climb(last.unwrap_or_else(|| self.prior_mean()), steps, |_| false);
        // An early model that takes interactions for noise sits on a hill of its own, and no warm start leaves it.
        let is_doubtful = restart && mean(self.kernel(&top.at).parameters.noises(self.signs)) > 0.01;
        let starts = [is_doubtful.then(|| (self.start_without_noise(), 40)), self.start_at_parity().map(|at| (at, 60))];
        let others = starts.into_iter().flatten().map(|(at, steps)| self.climb(at, steps, |_| false));
        min_by_score([top].into_iter().chain(others), |position| -position.score).expect("there is a climb")
    }

    /// Where a climb ends that has many relevant options and is held to low noise, so that it must find whatever
    /// structure there is.
    fn start_without_noise(&self) -> Vec<f64> {
        let mut at = self.prior_mean();
        at[..self.width].fill(0.8);
        at[3 * self.width + 1] = -1.0;
        self.climb(at, 30, |index| index >= 2 * self.width && index != 3 * self.width).at
    }

    /// The pair of options whose parity explains most of the values, if there is one. Such a pair has no effect alone,
    /// so no slope leads to it.
    fn start_at_parity(&self) -> Option<Vec<f64>> {
        let count = self.values.len() as f64;
        if count < 16.0 || self.values.dot(self.signs).iter().any(|sum| sum.abs() > 0.6 * count) {
            return None;
        }
        let sums = self.signs.t().dot(&(self.signs * &self.values.view().insert_axis(Axis(1))));
        let pair = min_by_score((0..self.width).array_combinations(), |&[a, b]| -sums[(a, b)].abs())
            .filter(|&[a, b]| sums[(a, b)].abs() > 0.8 * count)?;
        let mut at = self.prior_mean();
        pair.into_iter().for_each(|option| at[option] = 2.0);
        Some(at)
    }

    pub fn kernel(&self, at: &[f64]) -> Kernel {
        Parameters(at.iter().enumerate().map(|(index, z)| self.prior(index).0 + self.prior(index).1 * z).collect())
            .into()
    }

    fn evaluate(&self, at: Vec<f64>) -> Option<Position> {
        let kernel = self.kernel(&at);
        let (signal, noises) = (kernel.matrix(self.points, self.points), kernel.parameters.noises(self.signs));
        let factor = factorise(&signal, &noises)?;
        let inverse = factor.inverse();
        let weights: Array1<f64> = inverse.outer_iter().map(|row| dot(row, self.values.view())).collect();
        let fit = weights.dot(&self.values);
        let volume = 0.5 * factor.log_determinant();
        let score = -0.5 * fit - volume - 0.5 * at.iter().map(|z| z * z).sum::<f64>();
        let raw = self.gradient(&kernel, signal, &noises, &inverse, &weights);
        let slope = raw.iter().zip(&at).enumerate().map(|(index, (raw, z))| raw * self.prior(index).1 - z).collect();
        score.is_finite().then_some(Position { at, score, slope })
    }

    /// The likelihood's gradient is half the sum of `(α αᵀ − K⁻¹) ∘ ∂K`. For one option, ∂K / K depends only on that
    /// option's two signs, so products with the signs give the sums for all options at once.
    fn gradient(
        &self,
        kernel: &Kernel,
        mut terms: Array2<f64>,
        noises: &[f64],
        inverse: &Array2<f64>,
        weights: &Array1<f64>,
    ) -> Vec<f64> {
        let (count, width) = (weights.len(), self.width);
        for ((row, inverse), own) in terms.outer_iter_mut().zip(inverse.outer_iter()).zip(weights) {
            Zip::from(row)
                .and(inverse)
                .and(weights)
                .for_each(|term, inverse, weight| *term *= 0.5 * (weight * own - inverse));
        }
        let by_noise = Array1::from_shape_fn(count, |j| 0.5 * (weights[j] * weights[j] - inverse[(j, j)]) * noises[j]);
        let (total, signed, noise_steps) = (terms.sum(), terms.dot(self.signs), by_noise.dot(self.signs));
        let (once, twice) = (signed.sum_axis(Axis(0)), (signed * self.signs).sum_axis(Axis(0)));
        let mut gradient = vec![0.0; 3 * width + 2];
        for option in 0..width {
            let (on_minus_off, agreeing_minus_differing) = (once[option], twice[option]);
            let agreeing = 0.5 * (total + agreeing_minus_differing);
            let [off, mixed, on] = kernel.factors[option];
            let [by_off, by_mixed, by_on] = [
                0.5 * (agreeing - on_minus_off) / off,
                (total - agreeing) / mixed,
                0.5 * (agreeing + on_minus_off) / on,
            ];
            let (r, m) = (kernel.parameters.relevance(option), kernel.parameters.lean(option));
            gradient[option] = (1.0 - r) * (by_off * (off - 1.0) + by_mixed * (mixed - 1.0) + by_on * (on - 1.0));
            gradient[width + option] = 2.0 * r * (by_off * (m - 1.0) + by_mixed * m + by_on * (m + 1.0));
            gradient[2 * width + option] = noise_steps[option];
        }
        (gradient[3 * width], gradient[3 * width + 1]) = (total, by_noise.sum());
        gradient
    }

    /// The best position found in `steps` of resilient propagation, which needs no line search.
    fn climb(&self, start: Vec<f64>, steps: usize, is_held: impl Fn(usize) -> bool) -> Position {
        let mut here = self
            .evaluate(start)
            .or_else(|| self.evaluate(self.prior_mean()))
            .expect("the prior's mean has noise enough to factorise");
        let mut best = here.clone();
        let mut strides: Vec<f64> = (0..here.at.len()).map(|index| if is_held(index) { 0.0 } else { 0.1 }).collect();
        for _ in 0..steps {
            let at = here
                .at
                .iter()
                .zip(&here.slope)
                .zip(&strides)
                .map(|((z, slope), stride)| if *slope == 0.0 { *z } else { z + stride * slope.signum() });
            let Some(mut next) = self.evaluate(at.collect()) else { break };
            for ((stride, before), now) in strides.iter_mut().zip(&here.slope).zip(&mut next.slope) {
                if before * *now > 0.0 {
                    *stride = (*stride * 1.2).min(0.5);
                } else if before * *now < 0.0 {
                    (*stride, *now) = (*stride * 0.5, 0.0);
                }
            }
            here = next;
            if here.score > best.score {
                best = here.clone();
            }
        }
        best
    }

    /// Draws from the posterior over hyperparameters by Hamiltonian Monte Carlo, starting at its peak.
    pub fn wander(&self, peak: &[f64], draws: usize, random: &mut Random) -> Vec<Vec<f64>> {
        const LEAPS: usize = 10;
        const TURNS_PER_DRAW: usize = 3;
        let Some(mut here) = self.evaluate(peak.to_vec()) else { return vec![] };
        let mut stride = 0.1;
        let mut kept = Vec::new();
        for turn in 1..=(draws + 1) * TURNS_PER_DRAW {
            let mut momentum: Vec<f64> =
                here.at.iter().map(|_| Normal::standard().inverse_cdf(random.random_range(1e-12..1.0))).collect();
            let energy = |position: &Position, momentum: &[f64]| {
                0.5 * momentum.iter().map(|p| p * p).sum::<f64>() - position.score
            };
            let before = energy(&here, &momentum);
            let end = (0..LEAPS).try_fold(here.clone(), |position, _| {
                momentum.iter_mut().zip(&position.slope).for_each(|(p, slope)| *p += 0.5 * stride * slope);
                let next = self.evaluate(position.at.iter().zip(&momentum).map(|(z, p)| z + stride * p).collect())?;
                momentum.iter_mut().zip(&next.slope).for_each(|(p, slope)| *p += 0.5 * stride * slope);
                Some(next)
            });
            match end.filter(|end| random.random::<f64>().ln() < before - energy(end, &momentum)) {
                Some(end) => (here, stride) = (end, (stride * 1.15_f64).min(0.3)),
                None => stride *= 0.6,
            }
            if turn > TURNS_PER_DRAW && turn % TURNS_PER_DRAW == 0 {
                kept.push(here.at.clone());
            }
        }
        kept
    }
}
