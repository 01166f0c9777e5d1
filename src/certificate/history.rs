//! Steps 1 to 3: from the draws to a bound on the staked models' mean error.

use super::averaged::AveragedBound;
use super::betting;
use super::claim::{MAX_LOSS, loss};
use super::confidence::{delta_of_failures, delta_of_stakes};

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
    pub seen_spread: f64,
    /// That or the noise floor, whichever is greater.
    pub spread: f64,
    pub may_fail: bool,
}

impl DrawHistory<'_> {
    /// Step 1: a lower bound on the configurations in the pool that work.
    fn fewest_working(&self, delta: f64) -> f64 {
        if !self.may_fail {
            return self.now.pool;
        }
        let draws: Vec<(f64, bool)> =
            self.draws.iter().map(|draw| (self.now.pool / draw.before.pool, draw.bet.is_none())).collect();
        self.now.pool * (1.0 - betting::share_limit(&draws, delta_of_failures(delta)))
    }

    /// The bound that needs no draws: measured configurations have no error, and the rest at most the whole spread.
    pub fn bound_by_coverage(&self) -> f64 {
        let PoolCounts { pool, measured, .. } = self.now;
        // A pool too large for a float gives NaN, which `min` turns into the largest loss.
        if pool == 0.0 { 0.0 } else { (MAX_LOSS * pool / (pool + measured)).min(MAX_LOSS) }
    }

    /// Steps 2 and 3. `None` until a stake has been placed, or if a loss is not a number.
    pub fn averaged(&self, delta: f64) -> Option<AveragedBound> {
        let (now, working) = (self.now, self.fewest_working(delta));
        let (mut weights, mut bets) = (Vec::new(), Vec::new());
        for Draw { before, bet } in self.draws {
            let Some(bet) = bet.as_ref().filter(|bet| bet.stake > 0.0) else { continue };
            let left_since = (now.measured - before.measured) + (now.excluded - before.excluded);
            let unmeasured_share = |working: f64| (working + left_since) / (working + now.measured);
            let largest_share = unmeasured_share(working).max(unmeasured_share(now.pool));
            weights.resize(weights.len().max(bet.model + 1), 0.0);
            weights[bet.model] += bet.stake / MAX_LOSS / largest_share;
            bets.push(bet);
        }
        let total: f64 = weights.iter().sum();
        // The floor may depend on the draws, so the martingale is the one for the true spread, which may lie under it.
        let log_loss_limit = |spread: f64| {
            let scaled_losses = bets.iter().map(|bet| bet.stake * loss(bet.error, spread) / MAX_LOSS);
            betting::log_loss_limit(scaled_losses, delta_of_stakes(delta))
        };
        let under_floor = loss(self.seen_spread, self.spread) / MAX_LOSS * log_loss_limit(self.seen_spread);
        let at_spread = log_loss_limit(self.spread);
        // `max` would drop a NaN in favour of the smaller limit.
        (total > 0.0 && !at_spread.is_nan() && !under_floor.is_nan()).then(|| AveragedBound {
            bound: betting::sum_limit(bets.len(), at_spread.max(under_floor)) / total,
            weights: weights.iter().map(|weight| weight / total).collect(),
            pool_share: now.pool / (working + now.measured),
            spread: self.spread,
            may_fail: self.may_fail,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_that_is_not_a_number_gives_no_bound() {
        let bound = |error: f64, spread: f64| {
            let now = PoolCounts { pool: 1e6, measured: 100.0, excluded: 0.0 };
            let draws = vec![Draw { before: now, bet: Some(Bet { model: 0, stake: 0.98, error }) }; 100];
            let history = DrawHistory { draws: &draws, now, seen_spread: spread, spread, may_fail: false };
            history.averaged(0.05).map(|averaged| averaged.bound)
        };
        assert!(bound(0.0, 1.0).is_some_and(|bound| bound < 0.15));
        assert_eq!(bound(f64::NAN, 1.0), None);
        assert_eq!(bound(1.0, f64::INFINITY), None);
    }
}
