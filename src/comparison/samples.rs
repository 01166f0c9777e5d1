//! One metric's paired values, and what they show.

use super::Policy;
use crate::certificate::sign_tests::shows_majority;
use crate::stats::{median, min_max};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

/// Stands for a change to or from zero.
const LARGEST_FACTOR: f64 = 1e9;

/// One metric's values on the base and on the new revision, round by round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub unit: String,
    pub pairs: Vec<[f64; 2]>,
    /// For a value that is taken only once, its relative standard error.
    #[serde(rename = "once")]
    pub single_value_error: Option<f64>,
    /// Rounds that gave no pair because the new revision timed out. They count against its being clean.
    #[serde(default)]
    pub timeouts: usize,
}

impl Samples {
    /// The logarithm of how many times worse the new value is.
    fn worsening([base, new]: [f64; 2], sign: f64) -> f64 {
        if base > 0.0 && new > 0.0 {
            sign * (new / base).ln()
        } else if base > 0.0 && sign < 0.0 {
            LARGEST_FACTOR.ln()
        } else {
            let step = sign * (new - base);
            if step == 0.0 { 0.0 } else { step.signum() * (step / base).abs().min(LARGEST_FACTOR).ln_1p() }
        }
    }

    /// The median of that logarithm. `sign` is 1 where more is worse, and −1 where less is.
    pub fn typical_worsening(&self, sign: f64) -> f64 {
        median(self.pairs.iter().map(|&pair| Samples::worsening(pair, sign)))
    }

    /// The round with the median change, so that the two values and the change between them agree.
    pub fn typical_round(&self) -> [f64; 2] {
        let by_change =
            self.pairs.iter().sorted_by(|a, b| Samples::worsening(**a, 1.0).total_cmp(&Samples::worsening(**b, 1.0)));
        by_change.copied().nth(self.pairs.len() / 2).unwrap_or_default()
    }

    /// In that round, the new value over the base's, less 1. A difference where either is zero or negative.
    pub fn typical_change(&self) -> f64 {
        let [base, new] = self.typical_round();
        if base > 0.0 && new > 0.0 { new / base - 1.0 } else { new - base }
    }

    /// The least and the greatest of the new revision's values.
    pub fn new_range(&self) -> (f64, f64) {
        min_max(self.pairs.iter().map(|pair| pair[1]))
    }

    /// The standard deviation of the new revision's values.
    pub fn new_deviation(&self) -> f64 {
        crate::stats::standard_deviation(&self.pairs.iter().map(|pair| pair[1]).collect_vec())
    }

    pub fn medians(&self) -> [f64; 2] {
        [0, 1].map(|side| median(self.pairs.iter().map(|pair| pair[side])))
    }

    /// Whether the runs show, with error probability `alpha`, that the metric is past its threshold, or that it is not.
    pub fn shows(&self, regressed: bool, name: &str, policy: &Policy, alpha: f64) -> bool {
        let threshold = policy.log_threshold(name);
        let mut excesses =
            self.pairs.iter().map(|&pair| Samples::worsening(pair, policy.sign(name, &self.unit)) - threshold);
        let Some(imprecision) = self.single_value_error else {
            let lost = std::iter::repeat_n(false, if regressed { 0 } else { self.timeouts });
            return shows_majority(lost.chain(excesses.map(|excess| (excess > 0.0) == regressed)), alpha);
        };
        let margin = -Normal::standard().inverse_cdf(alpha) * imprecision * std::f64::consts::SQRT_2;
        excesses.next().is_some_and(|excess| if regressed { excess > margin } else { excess <= -margin })
    }
}
