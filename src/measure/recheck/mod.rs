//! Runs a few stored configurations again before their values are reused, since a program may read anything.
//! These runs decide only whether to go on. They are never recorded.

mod rerun;
mod stored;

pub use rerun::RecheckContext;
pub use stored::{stored_in_comparisons, stored_in_ledger};

use super::meter::Meter;
use crate::attempt::{Failure, Prepared, Stage};
use crate::error::Result;
use crate::space::Space;
use itertools::Itertools;
use rerun::Rerun;
use std::time::{Duration, Instant};
use stored::StoredConfig;

/// The reference and the two extremes, which are checked whatever that takes.
const ALWAYS_RECHECKED: usize = 3;
/// How long further sets are checked: those that show each option both on and off, and then any others.
const TIME_FOR_COVER: Duration = Duration::from_secs(20);
const TIME_FOR_OTHERS: Duration = Duration::from_millis(1500);
const TIME_IN_DOUBT: Duration = Duration::from_secs(30);

/// The most of a time limit that goes into checking more than those three.
const SHARE_OF_THE_TIME: f64 = 0.1;

pub struct Recheck {
    pub context: RecheckContext,
    pub deadline: Option<Instant>,
}

/// Moves sets forward until, with the first `ALWAYS_RECHECKED`, they show each option on and off. Gives how many that takes.
fn cover_options(sets: &mut [&StoredConfig], width: usize) -> usize {
    for count in ALWAYS_RECHECKED.min(sets.len())..sets.len() {
        let (first, rest) = sets.split_at_mut(count);
        let unseen =
            (0..width).filter(|&option| first.iter().map(|set| set.config.has(option)).all_equal()).collect_vec();
        let gain = |set: &&StoredConfig| {
            unseen.iter().filter(|&&option| set.config.has(option) != first[0].config.has(option)).count()
        };
        match rest.iter().map(gain).position_max().filter(|&best| gain(&rest[best]) > 0) {
            Some(best) => rest.swap(0, best),
            None => return count,
        }
    }
    sets.len()
}

impl Recheck {
    /// Why the stored values no longer hold, if they do not. The first of `stored` is the reference.
    pub fn find_change(
        &self,
        meter: &mut Meter,
        side: usize,
        space: &Space,
        stored: &[StoredConfig],
    ) -> Result<Option<String>> {
        // Unfinished measurements have no extremes, and with slow runs they need all of the time.
        let always = stored.len().min(if stored.iter().any(|set| set.has_all_metrics) { ALWAYS_RECHECKED } else { 1 });
        let oracle = meter.oracle(side);
        let is_built = |set: &StoredConfig| oracle.is_built(&set.config);
        let is_worth_a_build = |index: usize| index < always || self.context.inputs_differ;
        let candidates = stored.iter().enumerate().filter(|(index, set)| is_worth_a_build(*index) || is_built(set));
        let mut sets = candidates.map(|(_, set)| set).collect_vec();
        let cover = cover_options(&mut sets, space.width());
        let sets = sets.into_iter().enumerate().filter(|(index, set)| *index < cover || is_built(set));
        let sets = sets.map(|(_, set)| set).collect_vec();

        let prepared = meter.prepare(side, &sets.iter().map(|set| set.config.clone()).collect_vec())?;
        let started = Instant::now();
        let time_left = self.deadline.map(|deadline| deadline.saturating_duration_since(started));
        let most = time_left.map_or(Duration::MAX, |left| left.mul_f64(SHARE_OF_THE_TIME));
        let mut reference_now = None;
        for (index, (set, mut prepared)) in sets.iter().zip(prepared).enumerate() {
            let time = if self.context.inputs_differ {
                TIME_IN_DOUBT
            } else if index < cover {
                TIME_FOR_COVER
            } else {
                TIME_FOR_OTHERS
            };
            if index >= always && started.elapsed() > time.min(most) {
                break;
            }
            if prepared.as_ref().is_ok_and(|prepared| self.has_other_program(set, prepared)) {
                prepared = Err(Failure::new(Stage::Link, "its program is not the same"));
            }
            let change = match meter.add_run_once(side, &set.config, prepared)? {
                Ok(Prepared { readings, .. }) => {
                    let mut rerun = Rerun::new(self.context, side, set, readings, sets[0], &mut reference_now);
                    meter.run(&mut rerun, None)?;
                    rerun.change()
                }
                Err(failure) => Some(failure.reason),
            };
            if let Some(change) = change {
                let features = space.names(&set.config).join(",");
                return Ok(Some(format!("a new run of [{features}] disagrees with them: {change}")));
            }
        }
        Ok(None)
    }

    /// Other machines build other bytes from the same sources.
    fn has_other_program(&self, set: &StoredConfig, prepared: &Prepared) -> bool {
        self.context.inputs_differ
            && !self.context.is_merged
            && set.identity.is_some()
            && set.identity != prepared.identity
    }
}
