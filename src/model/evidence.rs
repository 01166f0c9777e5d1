//! How well hyperparameters explain the measurements, and the search for good ones.

use super::kernel::{Kernel, Parameters, Points};
use crate::random::Random;
use crate::space::Config;
use crate::stats::{least, mean};
use faer::linalg::solvers::{DenseSolveCore, Llt};
use faer::{Col, ColRef, Mat, Side};
use itertools::Itertools;
use rand::RngExt;
use statrs::distribution::{ContinuousCDF, Normal};

/// The prior variance of the mean of standardised values.
pub const CONSTANT: f64 = 1.0;

/// Standardised values at some configurations.
pub struct Evidence<'a> {
    pub width: usize,
    /// The mean and the deviation of the prior on each option's logit r.
    pub relevance: (f64, f64),
    pub points: &'a Points,
    pub values: Col<f64>,
}

/// The Cholesky factor of the covariance of the measurements. The jitter keeps it positive definite in floating point.
pub fn factorise(kernel: &Kernel, signal: &Mat<f64>, configs: &[Config]) -> Option<Llt<f64>> {
    let entry = |i, j| {
        (signal[(i, j)] + CONSTANT) * if i == j { 1.0 + 1e-10 } else { 1.0 }
            + if i == j { kernel.parameters.noise_at(&configs[i]) } else { 0.0 }
    };
    Mat::from_fn(signal.nrows(), signal.ncols(), entry).llt(Side::Lower).ok()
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

    pub fn prior_mean(&self) -> Vec<f64> {
        vec![0.0; 3 * self.width + 2]
    }

    /// A climb that starts with many relevant options and holds the noise low at first, so that it must find whatever
    /// structure there is.
    pub fn climb_afresh(&self) -> Position {
        let mut at = self.prior_mean();
        at[..self.width].fill(0.8);
        at[3 * self.width + 1] = -1.0;
        let is_noise = |index: usize| index >= 2 * self.width && index != 3 * self.width;
        self.climb(self.climb_holding(at, 30, is_noise).at, 40)
    }

    /// A climb from the pair of options whose parity explains most of the values, if there is one. Such a pair has no
    /// effect alone, so no slope leads to it.
    pub fn climb_from_parity(&self) -> Option<Position> {
        let correlation = |options: &[usize]| {
            let is_even = |config: &Config| options.iter().filter(|&&option| config.has(option)).count() % 2 == 0;
            mean(
                self.points
                    .configs
                    .iter()
                    .zip(self.values.iter())
                    .map(|(config, value)| if is_even(config) { *value } else { -value }),
            )
            .abs()
        };
        if self.values.nrows() < 16 || (0..self.width).any(|option| correlation(&[option]) > 0.6) {
            return None;
        }
        let pair = least((0..self.width).array_combinations::<2>(), |pair| -correlation(pair))
            .filter(|pair| correlation(pair) > 0.8)?;
        let mut at = self.prior_mean();
        pair.into_iter().for_each(|option| at[option] = 2.0);
        Some(self.climb(at, 60))
    }

    pub fn kernel(&self, at: &[f64]) -> Kernel {
        Parameters(at.iter().enumerate().map(|(index, z)| self.prior(index).0 + self.prior(index).1 * z).collect())
            .into()
    }

    fn evaluate(&self, at: Vec<f64>) -> Option<Position> {
        let (kernel, configs) = (self.kernel(&at), &self.points.configs);
        let signal = kernel.matrix(configs, configs);
        let factor = factorise(&kernel, &signal, configs)?;
        let inverse = factor.inverse();
        let weights = &inverse * &self.values;
        let fit: f64 = weights.transpose() * &self.values;
        let volume: f64 = factor.L().diagonal().column_vector().iter().map(|entry| entry.ln()).sum();
        let score = -0.5 * fit - volume - 0.5 * at.iter().map(|z| z * z).sum::<f64>();
        let raw = self.gradient(&kernel, &signal, &inverse, weights.as_ref());
        let slope = raw.iter().zip(&at).enumerate().map(|(index, (raw, z))| raw * self.prior(index).1 - z).collect();
        score.is_finite().then_some(Position { at, score, slope })
    }

    /// The likelihood's gradient is half the sum of `(α αᵀ − K⁻¹) ∘ ∂K`. Binning its terms by the bytes in which two
    /// points differ gives every option's sum in one pass.
    fn gradient(&self, kernel: &Kernel, signal: &Mat<f64>, inverse: &Mat<f64>, weights: ColRef<f64>) -> Vec<f64> {
        let (count, width) = (weights.nrows(), self.width);
        let weights: Vec<f64> = weights.iter().copied().collect();
        let mut bins = vec![[0.0; 256]; self.points.columns.len()];
        let mut gradient = vec![0.0; 3 * width + 2];
        let (mut terms, mut total) = (vec![0.0; count], 0.0);
        for (j, config) in self.points.configs.iter().enumerate() {
            for (((term, weight), inverse), signal) in
                terms.iter_mut().zip(&weights).zip(inverse.col_as_slice(j)).zip(signal.col_as_slice(j))
            {
                *term = (weight * weights[j] - inverse) * signal;
            }
            for (bins, column) in bins.iter_mut().zip(&self.points.columns) {
                terms[..j].iter().zip(column).for_each(|(term, byte)| bins[(byte ^ column[j]) as usize] += term);
            }
            let sum: f64 = terms.iter().sum();
            total += 0.5 * sum;
            let by_noise = 0.5 * (weights[j] * weights[j] - inverse[(j, j)]) * kernel.parameters.noise_at(config);
            for option in 0..width {
                let sign = if config.has(option) { 1.0 } else { -1.0 };
                gradient[width + option] += sign * sum;
                gradient[2 * width + option] += sign * by_noise;
            }
            gradient[3 * width + 1] += by_noise;
        }
        for option in 0..width {
            let differing: f64 = bins[option / 8]
                .iter()
                .enumerate()
                .filter(|(byte, _)| byte >> (option % 8) & 1 == 1)
                .map(|(_, sum)| sum)
                .sum();
            let (agreeing, on_minus_off) = (total - differing, 0.5 * gradient[width + option]);
            let [off, mixed, on] = kernel.parameters.factors(option);
            let [by_off, by_mixed, by_on] =
                [0.5 * (agreeing - on_minus_off) / off, differing / mixed, 0.5 * (agreeing + on_minus_off) / on];
            let (r, m) = (kernel.parameters.relevance(option), kernel.parameters.lean(option));
            gradient[option] = (1.0 - r) * (by_off * (off - 1.0) + by_mixed * (mixed - 1.0) + by_on * (on - 1.0));
            gradient[width + option] = 2.0 * r * (by_off * (m - 1.0) + by_mixed * m + by_on * (m + 1.0));
        }
        gradient[3 * width] = total;
        gradient
    }

    /// The best position found in `steps` of resilient propagation, which needs no line search.
    pub fn climb(&self, start: Vec<f64>, steps: usize) -> Position {
        self.climb_holding(start, steps, |_| false)
    }

    fn climb_holding(&self, start: Vec<f64>, steps: usize, is_held: impl Fn(usize) -> bool) -> Position {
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
