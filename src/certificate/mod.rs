//! The proven bound on a model's error. `docs/guarantee.md` has the proof, in the steps named here.

mod betting;
pub mod signs;

pub use betting::mean_limit;

use serde::{Deserialize, Serialize};

/// The largest loss: an error of the whole spread.
pub const MAX_LOSS: f64 = 4.0;
/// The part of δ that pays for the share of failing configurations, and again for sampling the gap.
const SLIVER: f64 = 0.01;
/// The values of θ that are tried.
pub const THETAS: i32 = 48;

/// What is claimed about one metric's model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Certificate {
    pub certified: bool,
    /// The error is at most this, at confidence 1 − δ.
    pub bound: f64,
    pub gamma: f64,
    pub delta: f64,
}

/// The squared error in units of half the spread.
pub fn loss(error: f64, spread: f64) -> f64 {
    if error == 0.0 { 0.0 } else { (2.0 * error / spread).powi(2) }
}

/// The draws that any method needs before it can rule out a hidden share γ/4 of `size` configurations.
pub fn fewest_draws(size: f64, gamma: f64, delta: f64) -> f64 {
    /// Past this the count is cut short, which leaves it a lower bound.
    const MOST: u32 = 1_000_000;
    let size = size.min(1e15);
    let hidden = (gamma / MAX_LOSS * size).floor() + 1.0;
    let mut all_missed = 1.0;
    let fewest = (0..MOST).find(|&drawn| {
        all_missed *= 1.0 - hidden / (size - f64::from(drawn));
        all_missed <= delta
    });
    f64::from(fewest.map_or(MOST, |drawn| drawn + 1))
}

/// How far the study had come at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolCounts {
    /// Valid configurations not yet tried.
    pub pool: f64,
    /// Configurations with a value.
    pub measured: f64,
    /// Untried configurations that inferred rules took out of the pool.
    pub excluded: f64,
}

/// One uniform draw from the pool.
#[derive(Clone, Debug)]
pub struct Draw {
    /// The state just before it.
    pub before: PoolCounts,
    /// `None` if the configuration gave no value.
    pub bet: Option<Bet>,
}

/// A prediction and a stake, both fixed before the draw.
#[derive(Clone, Debug)]
pub struct Bet {
    /// Which of the staked models predicted. Unused while the stake is 0.
    pub model: usize,
    pub stake: f64,
    pub error: f64,
}

/// Everything that the bound is computed from, but the models.
pub struct DrawHistory<'a> {
    pub draws: &'a [Draw],
    pub now: PoolCounts,
    /// The length of the range seen, inside which every model stays.
    pub seen: f64,
    /// That or the noise floor, whichever is greater.
    pub spread: f64,
    pub may_fail: bool,
}

/// A bound on the weighted mean error of the staked models, ready to be carried to the final one.
pub struct AveragedBound {
    pub bound: f64,
    /// For each staked model; they sum to 1.
    pub weights: Vec<f64>,
    /// An upper bound on the pool's size over the number of configurations that work.
    pool_share: f64,
    spread: f64,
    may_fail: bool,
}

/// At one configuration, as losses: how far the final model is from the staked models' mean, and their variance.
#[derive(Clone, Copy)]
pub struct Gap {
    shift: f64,
    scatter: f64,
}

impl DrawHistory<'_> {
    /// Step 1: a lower bound on the configurations in the pool that work.
    fn working(&self, delta: f64) -> f64 {
        if !self.may_fail {
            return self.now.pool;
        }
        let draws: Vec<(f64, bool)> =
            self.draws.iter().map(|draw| (self.now.pool / draw.before.pool, draw.bet.is_none())).collect();
        self.now.pool * (1.0 - betting::share_limit(&draws, delta * SLIVER))
    }

    /// The bound that needs no draws: measured configurations have no error, and the rest at most the whole spread.
    pub fn bound_by_coverage(&self) -> f64 {
        if self.now.pool == 0.0 { 0.0 } else { MAX_LOSS * self.now.pool / (self.now.pool + self.now.measured) }
    }

    /// Steps 2 and 3. `None` until a stake has been placed.
    pub fn averaged(&self, delta: f64) -> Option<AveragedBound> {
        let (now, working) = (self.now, self.working(delta));
        let (mut weights, mut bets) = (Vec::new(), Vec::new());
        for (before, bet) in
            self.draws.iter().filter_map(|draw| Some((draw.before, draw.bet.as_ref().filter(|bet| bet.stake > 0.0)?)))
        {
            let left_since = (now.measured - before.measured) + (now.excluded - before.excluded);
            let unmeasured_share = |working: f64| (working + left_since) / (working + now.measured);
            weights.resize(weights.len().max(bet.model + 1), 0.0);
            weights[bet.model] += bet.stake / MAX_LOSS / unmeasured_share(working).max(unmeasured_share(now.pool));
            bets.push(bet);
        }
        let total: f64 = weights.iter().sum();
        // The floor may depend on the draws, so the martingale is the one for the true spread, which may lie under it.
        let allowance = |spread: f64| {
            let scaled_losses = bets.iter().map(|bet| bet.stake * loss(bet.error, spread) / MAX_LOSS);
            betting::allowance(scaled_losses, delta * (1.0 - 2.0 * SLIVER))
        };
        let under_floor = loss(self.seen, self.spread) / MAX_LOSS * allowance(self.seen);
        (total > 0.0).then(|| AveragedBound {
            bound: betting::sum_limit(bets.len(), allowance(self.spread).max(under_floor)) / total,
            weights: weights.iter().map(|weight| weight / total).collect(),
            pool_share: now.pool / (working + now.measured),
            spread: self.spread,
            may_fail: self.may_fail,
        })
    }
}

impl AveragedBound {
    /// The gaps at some configurations, from the last model's predictions and each staked model's.
    /// The final model is the last one, moved the share `blend_share` of the way to the staked models' mean.
    pub fn gaps(&self, last: &[f64], blend_share: f64, staked: impl Iterator<Item = Vec<f64>>) -> Vec<Gap> {
        let mut moments = vec![(0.0, 0.0); last.len()];
        for (weight, predictions) in self.weights.iter().zip(staked) {
            for ((moment, predicted), last) in moments.iter_mut().zip(predictions).zip(last) {
                *moment =
                    (moment.0 + weight * (predicted - last), moment.1 + weight * loss(predicted - last, self.spread));
            }
        }
        let gap = |(offset, mean_loss): (f64, f64)| Gap {
            shift: loss((1.0 - blend_share) * offset, self.spread),
            scatter: (mean_loss - loss(offset, self.spread)).max(0.0),
        };
        moments.into_iter().map(gap).collect()
    }

    /// G of step 4. Where configurations can fail, a negative term might belong to one that does not count.
    fn excess(&self, gap: &Gap, theta: f64) -> f64 {
        let excess = (1.0 + 1.0 / theta) * gap.shift - (1.0 + theta) * gap.scatter;
        if self.may_fail { excess.max(0.0) } else { excess }
    }

    fn total(&self, theta: f64, mean_excess: f64) -> f64 {
        (1.0 + theta) * self.bound + self.pool_share * mean_excess.max(0.0)
    }

    /// The best θ of step 4 and its bound. The bound is proven only if `gaps` covers the whole pool.
    /// `sample` is the size of the sample that will confirm it, and its δ, so that their cost is foreseen.
    pub fn best_theta(&self, gaps: &[Gap], sample: Option<(usize, f64)>) -> (f64, f64) {
        let bound_at = |theta: f64| {
            let mean = gaps.iter().map(|gap| self.excess(gap, theta)).sum::<f64>() / gaps.len().max(1) as f64;
            let margin = sample
                .map_or(0.0, |(size, delta)| -delta.ln() * most_excess(theta) / (betting::BOLDNESS * size as f64));
            (theta, self.total(theta, mean + margin))
        };
        let thetas = (0..THETAS).map(|step| 0.001 * 1.2_f64.powi(step));
        crate::stats::min_by_score(thetas.map(bound_at), |(_, bound)| *bound).expect("there are thetas")
    }

    /// Step 5: the proven bound from gaps at fresh uniform draws from the pool, with θ chosen before them.
    pub fn confirm(&self, gaps: &[Gap], theta: f64, delta: f64) -> f64 {
        let excesses: Vec<f64> = gaps.iter().map(|gap| self.excess(gap, theta)).collect();
        self.total(theta, mean_limit(&excesses, most_excess(theta), delta))
    }
}

fn most_excess(theta: f64) -> f64 {
    (1.0 + 1.0 / theta) * MAX_LOSS
}

/// The δ for sampling the gap after this many batches. Over all counts, and over every θ that a rerun with another γ
/// might pick, these sum to the sliver.
pub fn delta_of_look(delta: f64, batches: usize) -> f64 {
    delta * SLIVER / f64::from(THETAS) / ((batches + 1) * (batches + 2)) as f64
}
