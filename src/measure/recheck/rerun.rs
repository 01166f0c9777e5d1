//! The schedule that runs one stored configuration until its new values agree with the old, or clearly do not.

use super::stored::{StoredConfig, StoredValue, UNKNOWN_NOISE};
use crate::attempt::Reading;
use crate::error::Result;
use crate::ledger::Record;
use crate::measure::meter::{Completed, Request, Schedule};
use crate::metric::Kind;
use crate::numbers::quantity;
use crate::oracle::process::contention;
use crate::stats::median;
use crate::units::convert;
use itertools::Itertools;
use std::collections::BTreeMap;

/// A value has changed only if this many runs in a row are off to one side, which a busy machine rarely brings about.
const RUNS: usize = 7;
/// A set no longer works if its first runs all fail. Fewer would drop the measurements of a flaky program.
const FAILURES: usize = 3;
/// The share of a noisy value that a busy machine may explain. More would hide changes that are real.
const MOST_FOR_LOAD: f64 = 1.5;
/// The environment's length alone moves a count of instructions a little.
const ALLOWED_FOR_INSTRUCTIONS: f64 = 0.02;

/// What is known about stored values that bears on checking them.
#[derive(Clone, Copy)]
pub struct RecheckContext {
    /// Whether something has changed that the subject may read. More sets are run then, and less is put down to noise.
    pub inputs_differ: bool,
    /// Whether the values come from other machines, so that only their ratios can be compared.
    pub is_merged: bool,
    /// How busy the machine was when the values were taken.
    pub contention: f64,
}

/// One run's readings, by name.
pub type Readings = BTreeMap<String, Reading>;

fn by_name(readings: impl IntoIterator<Item = Reading>) -> Readings {
    readings.into_iter().map(|reading| (reading.name.clone(), reading)).collect()
}

fn value_of(readings: &Readings, name: &str, stored: &StoredValue) -> Option<f64> {
    let reading = readings.get(name)?;
    Some(reading.value * convert(&reading.unit, &stored.unit, name).ok()?)
}

pub struct Rerun<'a> {
    context: RecheckContext,
    side: usize,
    set: &'a StoredConfig,
    /// Its readings that are taken only once.
    single_readings: Vec<Reading>,
    reference: &'a StoredConfig,
    /// The latest run of the reference, which shows how fast the machine is now.
    reference_now: &'a mut Option<Readings>,
    runs: usize,
    failures: Vec<String>,
    /// For each metric that is still in question, its new values as they compare with the stored one.
    open: BTreeMap<&'a String, Vec<Option<f64>>>,
    /// A metric that every new run gave, and that is not among the stored ones.
    added: Option<String>,
}

impl<'a> Rerun<'a> {
    pub fn new(
        context: RecheckContext,
        side: usize,
        set: &'a StoredConfig,
        single_readings: Vec<Reading>,
        reference: &'a StoredConfig,
        reference_now: &'a mut Option<Readings>,
    ) -> Self {
        let open = set.values.keys().map(|name| (name, vec![])).collect();
        Rerun {
            context,
            side,
            set,
            single_readings,
            reference,
            reference_now,
            runs: 0,
            failures: vec![],
            open,
            added: None,
        }
    }

    fn is_reference(&self) -> bool {
        self.set.config == self.reference.config
    }

    fn has_worked(&self) -> bool {
        self.runs > self.failures.len()
    }

    fn is_broken(&self) -> bool {
        !self.has_worked() && self.failures.len() == FAILURES
    }

    fn agrees(&self) -> bool {
        self.has_worked() && self.open.is_empty() && self.added.is_none()
    }

    /// What has changed, once the schedule has ended.
    pub fn change(mut self) -> Option<String> {
        if self.is_broken() {
            return self.failures.pop();
        } else if self.agrees() {
            return None;
        }
        // Other work on the machine slows runs, and short ones less than long ones.
        let for_load = (2.0 * (contention().max(self.context.contention) - 1.0)).min(MOST_FOR_LOAD);
        let moved = self.open.iter().find(|(name, values)| self.is_off(name, values, for_load));
        let moved = moved.map(|(name, values)| {
            let StoredValue { value, unit, .. } = &self.set.values[*name];
            let given = values.iter().flatten().copied().collect_vec();
            let now = if given.is_empty() { "missing".into() } else { quantity(median(given), unit) };
            format!("`{name}` was {}, and is now {now}", quantity(*value, unit))
        });
        moved.or(self.added.map(|name| format!("`{name}` is new")))
    }

    /// How many times its stored value the reference takes now, where a metric should be corrected for that.
    fn drift(&self, name: &str) -> Option<f64> {
        let is_corrected = !self.is_reference() && (self.context.is_merged || self.set.values[name].noise.is_some());
        let then = self.reference.values.get(name).filter(|_| is_corrected)?;
        let now = value_of(self.reference_now.as_ref()?, name, then)?;
        Some(now / then.value).filter(|drift| drift.is_normal())
    }

    fn add_run(&mut self, readings: Readings) {
        // The reference of merged shards only sets this machine's speed.
        let is_exempt = self.is_reference() && self.context.is_merged;
        for (name, mut values) in std::mem::take(&mut self.open) {
            let value = value_of(&readings, name, &self.set.values[name]);
            values.push(value.map(|value| value / self.drift(name).unwrap_or(1.0)));
            if !is_exempt && self.is_off(name, &values, 0.0) {
                self.open.insert(name, values);
            }
        }
        let always_had_one = !self.has_worked() || self.added.is_some();
        let is_added = |name: &&String| self.set.has_all_metrics && !self.set.values.contains_key(*name);
        self.added = readings.keys().find(is_added).filter(|_| always_had_one).cloned();
        if self.is_reference() {
            *self.reference_now = Some(readings);
        }
    }

    /// The share by which a value may differ whatever its noise, and the standard errors that come on top.
    /// Wider would reuse stale values, and narrower would throw good ones away on a busy machine.
    fn tolerance(&self, noise: Option<f64>) -> (f64, f64) {
        match (self.context.inputs_differ, self.is_reference()) {
            // The reference carries the machine's own drift, which the others are corrected for. A quiet one drifts less.
            (false, true) => ((0.1 + 20.0 * noise.unwrap_or(0.0)).min(0.5), 6.0),
            (false, false) => (0.2, 5.0),
            (true, _) => (0.08, 3.0),
        }
    }

    /// Whether all of `values` are missing, or further from the stored value than noise explains, to one side.
    fn is_off(&self, name: &str, values: &[Option<f64>], for_load: f64) -> bool {
        let stored = &self.set.values[name];
        let noise = stored.noise.or((!values.iter().all_equal()).then_some(UNKNOWN_NOISE / 2.0));
        let (share, standard_errors) = self.tolerance(noise);
        let allowed = match (Kind::of(name, &stored.unit), noise) {
            (Kind::BuildTime, _) => return false,
            (Kind::Instructions, _) => ALLOWED_FOR_INSTRUCTIONS,
            (_, Some(noise)) => share + standard_errors * noise + for_load,
            (Kind::Memory, None) => share,
            (_, None) => 1e-9,
        };
        let direction = |value: f64| {
            let gap = value - stored.value;
            if gap.abs() > allowed * value.abs().min(stored.value.abs()) { gap.signum() as i8 } else { 0 }
        };
        values.iter().map(|value| value.map(direction)).all_equal_value().is_ok_and(|direction| direction != Some(0))
    }
}

impl Schedule for Rerun<'_> {
    fn next_runs(&mut self) -> Vec<Request> {
        if self.runs == RUNS || self.is_broken() || self.agrees() {
            return vec![];
        }
        // A value that seems off may only show that the machine's speed has changed since the reference ran.
        let reference = (self.runs > 0 && !self.is_reference()).then_some(self.reference);
        reference
            .into_iter()
            .chain([self.set])
            .map(|set| Request { side: self.side, ..Request::of(&set.config) })
            .collect()
    }

    fn finish_runs(&mut self, mut runs: Vec<Completed>) -> Result<Vec<Record>> {
        let own = runs.pop().expect("the set itself runs last");
        if let Some(Completed { readings: Ok(readings), .. }) = runs.pop() {
            *self.reference_now = Some(by_name(readings));
        }
        match own.readings {
            Ok(readings) => self.add_run(by_name(readings.into_iter().chain(self.single_readings.clone()))),
            Err(failure) => self.failures.push(failure.reason),
        }
        self.runs += 1;
        Ok(vec![])
    }
}
