//! Runs a few stored configurations again before their values are reused, since a program may read anything.
//! These runs decide only whether to go on. They are never recorded.

mod known;

pub use known::{Expected, Known, known_in};

use crate::error::Result;
use crate::metric::Kind;
use crate::numbers::quantity;
use crate::oracle::process::contention;
use crate::oracle::{Attempt, Oracle, Prepared, Reading};
use crate::space::{Config, Space};
use crate::stats::median;
use crate::units::convert;
use itertools::Itertools;
use known::UNKNOWN_NOISE;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A value has changed only if this many runs in a row are off to one side, which a busy machine rarely brings about.
const RUNS: usize = 7;
const FAILURES: usize = 3;
/// The share of a noisy value that a busy machine may explain. More would hide changes that are real.
const MOST_FOR_LOAD: f64 = 1.5;
/// The reference and the two extremes, which are checked whatever that takes.
const ALWAYS: usize = 3;
/// How long further sets are checked: those that show each option both on and off, and then any others.
const TIME_FOR_COVER: Duration = Duration::from_secs(20);
const TIME_FOR_OTHERS: Duration = Duration::from_millis(1500);
const TIME_IN_DOUBT: Duration = Duration::from_secs(30);

pub struct Recheck {
    /// Whether something has changed that the subject may read. More sets are run then, and less is put down to noise.
    pub is_doubtful: bool,
    /// Whether the values come from other machines, so that only their ratios can be compared.
    pub is_merged: bool,
    /// How busy the machine was when the values were taken.
    pub contention: f64,
    pub deadline: Option<Instant>,
}

/// Moves sets forward until, with the first `ALWAYS`, they show each option on and off. Gives how many that takes.
fn cover_options(sets: &mut [&Known], width: usize) -> usize {
    for count in ALWAYS.min(sets.len())..sets.len() {
        let (first, rest) = sets.split_at_mut(count);
        let unseen =
            (0..width).filter(|&option| first.iter().map(|set| set.config.has(option)).all_equal()).collect_vec();
        let gain = |set: &&Known| {
            unseen.iter().filter(|&&option| set.config.has(option) != first[0].config.has(option)).count()
        };
        match rest.iter().map(gain).position_max().filter(|&best| gain(&rest[best]) > 0) {
            Some(best) => rest.swap(0, best),
            None => return count,
        }
    }
    sets.len()
}

type Fresh = BTreeMap<String, Reading>;

fn run(oracle: &mut dyn Oracle, config: &Config, once: &[Reading]) -> Result<Attempt<Fresh>> {
    let by_name = |readings: Vec<Reading>| {
        readings.into_iter().chain(once.to_vec()).map(|reading| (reading.name.clone(), reading)).collect()
    };
    Ok(oracle.run(config)?.map(by_name))
}

fn value_of(fresh: &Fresh, name: &str, expected: &Expected) -> Option<f64> {
    fresh.get(name).and_then(|reading| Some(reading.value * convert(&reading.unit, &expected.unit, name).ok()?))
}

impl Recheck {
    /// Why the stored values no longer hold, if they do not. The first of `known` is the reference.
    pub fn find_change(&self, oracle: &mut dyn Oracle, space: &Space, known: &[Known]) -> Result<Option<String>> {
        // Unfinished measurements have no extremes, and with slow runs they need all of the time.
        let always = &known[..known.len().min(if known.iter().any(|set| set.is_whole) { ALWAYS } else { 1 })];
        let mut sets = known.iter().collect_vec();
        if !self.is_doubtful {
            sets.retain(|set| always.iter().any(|other| other.config == set.config) || oracle.is_built(&set.config));
        }
        let cover = cover_options(&mut sets, space.width());
        let sets = sets.into_iter().enumerate().filter(|(index, set)| *index < cover || oracle.is_built(&set.config));
        let sets = sets.map(|(_, set)| set).collect_vec();
        let prepared = oracle.prepare(&sets.iter().map(|set| set.config.clone()).collect_vec())?;
        let started = Instant::now();
        let most = self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(started) / 10);
        let mut reference = None;
        for (index, (set, prepared)) in sets.iter().zip(prepared).enumerate() {
            let time = if self.is_doubtful {
                TIME_IN_DOUBT
            } else if index < cover {
                TIME_FOR_COVER
            } else {
                TIME_FOR_OTHERS
            };
            if index >= always.len() && started.elapsed() > time.min(most) {
                break;
            }
            let change = match prepared {
                Ok(prepared) => self.check(oracle, set, prepared, sets[0], &mut reference)?,
                Err(failure) => Some(failure.reason),
            };
            if let Some(change) = change {
                return Ok(Some(format!(
                    "a new run of [{}] disagrees with them: {change}",
                    space.names(&set.config).join(",")
                )));
            }
        }
        Ok(None)
    }

    /// `latest` is the latest run of the reference, which shows how fast the machine is now.
    fn check(
        &self,
        oracle: &mut dyn Oracle,
        set: &Known,
        prepared: Prepared,
        reference: &Known,
        latest: &mut Option<Fresh>,
    ) -> Result<Option<String>> {
        if self.is_doubtful && !self.is_merged && set.identity.is_some() && set.identity != prepared.identity {
            return Ok(Some("its program is not the same".into()));
        }
        let once = match oracle.run_once(&set.config)? {
            Ok(readings) => [prepared.readings, readings].concat(),
            Err(failure) => return Ok(Some(failure.reason)),
        };
        let is_reference = set.config == reference.config;
        // For each metric that is still in question, its new values as they compare with the stored one.
        let mut open: BTreeMap<&String, Vec<Option<f64>>> = set.values.keys().map(|name| (name, vec![])).collect();
        let (mut failures, mut added) = (0, None);
        for attempt in 0..RUNS {
            if attempt > 0 && !is_reference {
                *latest = run(oracle, &reference.config, &[])?.ok().or(latest.take());
            }
            let fresh = match run(oracle, &set.config, &once)? {
                Ok(fresh) => fresh,
                Err(failure) if failures + 1 == FAILURES && attempt == failures => return Ok(Some(failure.reason)),
                Err(_) => {
                    failures += 1;
                    continue;
                }
            };
            open.retain(|name, values| {
                let expected = &set.values[*name];
                let speed = latest
                    .as_ref()
                    .zip(reference.values.get(*name))
                    .and_then(|(now, then)| Some(value_of(now, name, then)? / then.value));
                let speed = speed
                    .filter(|speed| speed.is_normal() && !is_reference && (self.is_merged || expected.noise.is_some()));
                values.push(value_of(&fresh, name, expected).map(|value| value / speed.unwrap_or(1.0)));
                !(is_reference && self.is_merged) && self.is_off(name, expected, values, is_reference, 0.0)
            });
            let is_added = |name: &&String| set.is_whole && !set.values.contains_key(*name);
            added = fresh.keys().find(is_added).filter(|_| attempt == failures || added.is_some()).cloned();
            if is_reference {
                *latest = Some(fresh);
            }
            if open.is_empty() && added.is_none() {
                return Ok(None);
            }
        }
        // Other work on the machine slows runs, and short ones less than long ones.
        let for_load = (2.0 * (contention().max(self.contention) - 1.0)).min(MOST_FOR_LOAD);
        open.retain(|name, values| self.is_off(name, &set.values[*name], values, is_reference, for_load));
        let moved = open.pop_first().map(|(name, values)| {
            let Expected { value, unit, .. } = &set.values[name];
            let given = values.iter().flatten().copied().collect_vec();
            let now = if given.is_empty() { "missing".into() } else { quantity(median(given), unit) };
            format!("`{name}` was {}, and is now {now}", quantity(*value, unit))
        });
        Ok(moved.or(added.map(|name| format!("`{name}` is new"))))
    }

    /// Whether all of `values` are missing, or further from the stored value than noise explains, to one side.
    fn is_off(
        &self,
        name: &str,
        expected: &Expected,
        values: &[Option<f64>],
        is_reference: bool,
        for_load: f64,
    ) -> bool {
        let noise = expected.noise.or((!values.iter().all_equal()).then_some(UNKNOWN_NOISE / 2.0));
        // The reference also carries the machine's own drift, which the other sets are corrected for.
        // A quiet machine drifts less.
        let (share, errors) = match (self.is_doubtful, is_reference) {
            (false, true) => ((0.1 + 20.0 * noise.unwrap_or(0.0)).min(0.5), 6.0),
            (false, false) => (0.2, 5.0),
            (true, _) => (0.08, 3.0),
        };
        let allowed = match (Kind::of(name, &expected.unit), noise) {
            (Kind::BuildTime, _) => return false,
            // The environment's length alone moves these a little.
            (Kind::Instructions, _) => 0.02,
            (_, Some(noise)) => share + errors * noise + for_load,
            (Kind::Memory, None) => share,
            (_, None) => 1e-9,
        };
        let side = |value: &Option<f64>| {
            value.map(|value| {
                let gap = value - expected.value;
                if gap.abs() > allowed * value.abs().min(expected.value.abs()) { gap.signum() as i8 } else { 0 }
            })
        };
        values.iter().map(side).all_equal_value().is_ok_and(|side| side != Some(0))
    }
}
