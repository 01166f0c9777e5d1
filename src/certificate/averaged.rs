//! Steps 4 and 5: from the staked models to the saved one.

use super::betting::{MEAN_STAKE, mean_limit};
use super::claim::{MAX_LOSS, loss};
use super::confidence::THETAS;

// The values of θ, from 0.001 to about 5. A finer grid would not reach as far.
const FIRST_THETA: f64 = 0.001;
const THETA_RATIO: f64 = 1.2;

/// A bound on the weighted mean error of the staked models, ready to be carried to the final one.
pub struct AveragedBound {
    pub bound: f64,
    /// For each staked model; they sum to 1.
    pub weights: Vec<f64>,
    /// An upper bound on the pool's size over the number of configurations that work.
    pub(super) pool_share: f64,
    pub(super) spread: f64,
    pub(super) may_fail: bool,
}

/// At one configuration, as losses: how far the final model is from the staked models' mean, and their variance.
#[derive(Clone, Copy)]
pub struct Gap {
    squared_distance: f64,
    variance: f64,
}

impl AveragedBound {
    /// The gaps at some configurations, from the last model's predictions and each staked model's.
    /// The final model is the last one, moved the share `blend_share` of the way to the staked models' mean.
    pub fn gaps(&self, last: &[f64], blend_share: f64, staked: impl Iterator<Item = Vec<f64>>) -> Vec<Gap> {
        let mut moments = vec![(0.0, 0.0); last.len()];
        for (weight, predictions) in self.weights.iter().zip(staked) {
            for (((offset, mean_loss), predicted), last) in moments.iter_mut().zip(predictions).zip(last) {
                *offset += weight * (predicted - last);
                *mean_loss += weight * loss(predicted - last, self.spread);
            }
        }
        let gap = |(offset, mean_loss): (f64, f64)| Gap {
            squared_distance: loss((1.0 - blend_share) * offset, self.spread),
            // Unlike `max`, `clamp` keeps a NaN.
            variance: (mean_loss - loss(offset, self.spread)).clamp(0.0, f64::INFINITY),
        };
        moments.into_iter().map(gap).collect()
    }

    /// G of step 4. Where configurations can fail, a negative term might belong to one that does not count.
    fn excess(&self, gap: &Gap, theta: f64) -> f64 {
        let excess = (1.0 + 1.0 / theta) * gap.squared_distance - (1.0 + theta) * gap.variance;
        if excess.is_nan() {
            // Nothing is known here, and `max` would count that as no gap at all.
            max_excess(theta)
        } else if self.may_fail {
            excess.max(0.0)
        } else {
            excess
        }
    }

    fn total(&self, theta: f64, mean_excess: f64) -> f64 {
        let total = (1.0 + theta) * self.bound + self.pool_share * mean_excess.clamp(0.0, f64::INFINITY);
        if total.is_nan() { f64::INFINITY } else { total }
    }

    /// The best θ of step 4 and its bound. The bound is proven only if `gaps` covers the whole pool.
    /// `sample` is the size of the sample that will confirm it, and its δ, so that their cost is foreseen.
    pub fn best_theta(&self, gaps: &[Gap], sample: Option<(usize, f64)>) -> (f64, f64) {
        let bound_at = |theta: f64| {
            let mean = gaps.iter().map(|gap| self.excess(gap, theta)).sum::<f64>() / gaps.len().max(1) as f64;
            let margin =
                sample.map_or(0.0, |(size, delta)| -delta.ln() * max_excess(theta) / (MEAN_STAKE * size as f64));
            (theta, self.total(theta, mean + margin))
        };
        let thetas = (0..THETAS).map(|step| FIRST_THETA * THETA_RATIO.powi(step));
        crate::stats::min_by_score(thetas.map(bound_at), |(_, bound)| *bound).expect("there are thetas")
    }

    /// Step 5: the proven bound from gaps at fresh uniform draws from the pool, with θ chosen before them.
    pub fn confirm(&self, gaps: &[Gap], theta: f64, delta: f64) -> f64 {
        let excesses: Vec<f64> = gaps.iter().map(|gap| self.excess(gap, theta)).collect();
        self.total(theta, mean_limit(&excesses, max_excess(theta), delta))
    }
}

fn max_excess(theta: f64) -> f64 {
    (1.0 + 1.0 / theta) * MAX_LOSS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_prediction_gives_no_small_bound() {
        for may_fail in [false, true] {
            let averaged = AveragedBound { bound: 0.01, weights: vec![1.0], pool_share: 1.0, spread: 1.0, may_fail };
            let bounds = |predicted: f64| {
                let gaps = averaged.gaps(&[0.0; 1000], 0.0, [vec![predicted; 1000]].into_iter());
                [averaged.best_theta(&gaps, None).1, averaged.confirm(&gaps, 1.0, 0.05)]
            };
            assert!(bounds(0.0).iter().all(|&bound| bound < 0.1));
            assert!(bounds(f64::NAN).iter().all(|&bound| bound >= MAX_LOSS));
        }
    }
}
