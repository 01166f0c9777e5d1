//! Fits a [`Model`]: Bayesian Fourier regression, averaged over scales and hyperparameters.

use super::evidence::Evidence;
use super::kernel::signs;
use super::scale::Scale;
use super::{Member, Model};
use crate::random::stream;
use crate::space::Config;
use crate::stats::min_max;
use ndarray::Array1;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// Fitting is cubic in the measurements. Hyperparameters settle on this many, and the series uses at most `SUPPORT`.
pub const TUNING: usize = 400;
const SUPPORT: usize = 2000;
/// Hyperparameter draws in a thorough fit of up to 100 measurements. More measurements need fewer.
const DRAWS: f64 = 32.0;
/// A quick fit tries only the first two: the values, and their logarithms.
const POWERS: [f64; 4] = [1.0, 0.0, 0.5, -0.5];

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
    relevance: (f64, f64),
    peaks: [Option<Vec<f64>>; POWERS.len()],
    /// The number of measurements when the climb last started afresh too.
    restarted_at: usize,
}

impl Learner {
    pub fn new(width: usize) -> Self {
        Learner { width, relevance: (-4.5, 3.0), peaks: Default::default(), restarted_at: 0 }
    }

    /// A learner that is slower to write an option off: near the optimum, small effects decide.
    pub fn for_search(width: usize) -> Self {
        Learner { relevance: (-3.5, 2.0), ..Learner::new(width) }
    }

    /// A model of `data`, which must not be empty.
    pub fn fit(&mut self, data: &[(Config, f64)], effort: Effort) -> Model {
        let mut random = stream(0, "fit", data.len());
        let mut data = data.to_vec();
        let seen = min_max(data.iter().map(|(_, value)| *value));
        if data.len() > TUNING {
            data.shuffle(&mut random);
        }
        let (support, values): (Vec<Config>, Vec<f64>) = data.into_iter().take(SUPPORT).unzip();
        let tuned = values.len().min(TUNING);
        let signs = signs(&support[..tuned], self.width);
        let scales = if seen.0 <= 0.0 {
            1
        } else if effort == Effort::Quick {
            2
        } else {
            POWERS.len()
        };
        let (width, restarts) = (self.width, tuned * 2 >= self.restarted_at * 3);
        self.restarted_at = if restarts { tuned } else { self.restarted_at };
        let climbs = self.peaks[..scales].par_iter_mut().zip(POWERS).map(|(peak, power)| {
            let scale = Scale::fit(power, &values);
            let evidence = Evidence {
                width,
                relevance: self.relevance,
                points: &support[..tuned],
                signs: &signs,
                values: Array1::from_shape_fn(tuned, |i| scale.forward(values[i])),
            };
            let top = evidence.summit(peak.take(), restarts);
            *peak = Some(top.at.clone());
            let stretch: f64 = values[..tuned].iter().map(|&value| scale.slope(value).ln()).sum();
            (top.score + stretch, scale, evidence, top.at)
        });
        let mut climbs: Vec<_> = climbs.collect();
        let best = min_max(climbs.iter().map(|climb| climb.0)).1;
        climbs.iter_mut().for_each(|climb| climb.0 = (climb.0 - best).exp());
        climbs.retain(|climb| climb.0 > 0.05);
        let total: f64 = climbs.iter().map(|climb| climb.0).sum();
        let draws = if effort == Effort::Quick { 0.0 } else { DRAWS * (100.0 / tuned as f64).powi(2).min(1.0) };
        let members = climbs.par_iter().enumerate().flat_map_iter(|(index, (weight, scale, evidence, peak))| {
            let wanted = (draws * weight / total).round() as usize;
            let mut places =
                if wanted > 1 { evidence.wander(peak, wanted, &mut stream(0, "wander", index)) } else { vec![] };
            places.push(peak.clone());
            let share = weight / total / places.len() as f64;
            let fitted =
                places.iter().filter_map(|at| Member::fit(share, *scale, evidence.kernel(at), &support, &values));
            fitted.collect::<Vec<_>>()
        });
        Model::new(members.collect(), support, values, seen)
    }
}
