//! What every kind of study shares: carrying out plans, within a budget and a time limit.

use super::broken::infer_rules;
use super::ledger::{Ledger, Plan, Record};
use super::meter::measure;
use crate::error::{Error, Result, refuse};
use crate::metric::{HigherIsBetter, Metric};
use crate::oracle::Oracle;
use crate::space::Space;
use serde::{Deserialize, Serialize};
use std::time::Instant;

pub const MAX_OPTIONS: usize = 1000;
/// Configurations that must all fail before a study gives up.
pub(super) const HOPELESS: usize = 16;
/// From this many metrics on, trying the finish on one of them after each batch costs little beside the rest.
const MANY_METRICS: usize = 16;
/// The finish also fits the last batch and writes the reports.
const FINISH_MARGIN: f64 = 1.5;

/// A space, an oracle and the ledger of what has been measured.
pub struct Session<'a> {
    pub space: &'a Space,
    pub oracle: &'a mut dyn Oracle,
    pub ledger: Ledger,
    /// The most configurations to try, those of earlier runs included.
    pub budget: usize,
    pub deadline: Option<Instant>,
    pub seed: u64,
    /// Metrics that the oracle gives, but the study leaves alone.
    pub unwanted: Vec<String>,
    pub higher_is_better: HigherIsBetter,
    /// What new plans are marked with.
    pub purpose: String,
    pub watcher: Box<dyn FnMut(Status) + 'a>,
}

/// How a study stands after a batch.
pub struct Status {
    pub tried: usize,
    /// An estimate of what `tried` will be at the end.
    pub expected: usize,
    pub note: String,
}

/// Why a study stopped before it had its answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Budget,
    Time,
}

impl<'a> Session<'a> {
    /// A session that keeps its ledger in memory, with a budget of 1,000 configurations and seed 0.
    pub fn new(space: &'a Space, oracle: &'a mut dyn Oracle) -> Self {
        let ledger = Ledger::new(&space.domain);
        Session {
            space,
            oracle,
            ledger,
            budget: 1000,
            deadline: None,
            seed: 0,
            unwanted: vec![],
            higher_is_better: HigherIsBetter::default(),
            purpose: String::new(),
            watcher: Box::new(|_| {}),
        }
    }

    pub(crate) fn metrics(&self) -> Vec<Metric> {
        let wanted = self.ledger.metrics().iter().filter(|metric| !self.unwanted.contains(&metric.name));
        wanted.map(|metric| metric.clone().directed(&self.higher_is_better)).collect()
    }

    /// An empty plan.
    pub(super) fn plan(&self) -> Plan {
        Plan { seed: self.seed, purpose: self.purpose.clone(), ..Plan::default() }
    }

    /// How many more configurations may be planned.
    pub(super) fn room(&self) -> usize {
        self.budget.saturating_sub(self.ledger.tried()).min(self.ledger.counts().pool as usize)
    }

    pub(super) fn limit(&self) -> Option<Limit> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Some(Limit::Time)
        } else {
            (self.ledger.tried() >= self.budget).then_some(Limit::Budget)
        }
    }

    /// With many metrics the last models take long, so measuring must stop that much before `end`, the time limit.
    /// `finish_one` does for one metric what the end does for each.
    pub(super) fn leave_time_to_finish(&mut self, end: Option<Instant>, finish_one: impl FnOnce(&Self)) {
        let Some(end) = end.filter(|_| self.ledger.metrics().len() >= MANY_METRICS) else { return };
        let started = Instant::now();
        finish_one(self);
        let turns = self.ledger.metrics().len().div_ceil(rayon::current_num_threads());
        let deadline = end.checked_sub(started.elapsed().mul_f64(FINISH_MARGIN * turns as f64)).unwrap_or(started);
        self.deadline = Some(deadline);
        crate::oracle::process::move_deadline(deadline);
    }

    pub(super) fn report(&mut self, expected: usize, note: String) {
        let tried = self.ledger.tried();
        let expected = expected.min(tried + self.room()).max(tried);
        (self.watcher)(Status { tried, expected, note });
    }

    /// Records a plan and measures it.
    pub(super) fn carry_out(&mut self, plan: Plan) -> Result<()> {
        self.ledger.append(Record::Plan(plan))?;
        self.finish_plans()
    }

    /// Measures whatever is planned and lacks an outcome, then looks into failures.
    pub(super) fn finish_plans(&mut self) -> Result<()> {
        self.measure_plans()?;
        if self.limit().is_some() || self.room() == 0 {
            return Ok(());
        }
        let result = infer_rules(&mut self.ledger, self.oracle);
        self.forgive_deadline(result)
    }

    /// A study that has something to show stops quietly at the deadline.
    fn forgive_deadline(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(Error::OutOfTime) if self.ledger.successes().next().is_some() => Ok(()),
            result => result,
        }
    }

    pub(super) fn measure_plans(&mut self) -> Result<()> {
        if self.space.width() > MAX_OPTIONS {
            refuse!(
                "{} options are more than a study's limit of {MAX_OPTIONS}; narrow them with --include-features",
                self.space.width()
            );
        }
        let result = self.measure_pending();
        self.forgive_deadline(result)?;
        let failures = self.ledger.failures().count();
        if self.ledger.successes().next().is_none() && failures > 0 && (failures >= HOPELESS || self.room() == 0) {
            let (config, failure) = self.ledger.failures().next().expect("there is a failure");
            let features = self.space.names(config).join(",");
            return Err(Error::Unmeasurable(format!(
                "none of the {failures} feature sets tried works; the first, [{features}]: {}",
                failure.reason
            )));
        }
        Ok(())
    }

    fn measure_pending(&mut self) -> Result<()> {
        while let pending @ [_, ..] = self.ledger.pending().as_slice() {
            measure(&mut self.ledger, self.oracle, pending)?;
        }
        Ok(())
    }

    /// Measures the first batch if nothing has a value yet: the defaults, which become the reference, and `count` draws.
    pub(super) fn pilot(&mut self, count: usize) -> Result<()> {
        self.finish_plans()?;
        while self.ledger.successes().next().is_none() {
            if self.limit() == Some(Limit::Time) {
                return Err(Error::OutOfTime);
            }
            if self.room() == 0 {
                refuse!("a budget of {} leaves no configuration to measure", self.budget);
            }
            let mut plan = self.plan();
            // Where the defaults fail, everything or nothing is the next best guess at a set that works.
            let width = self.space.width();
            let guesses = if self.ledger.tried() == 0 {
                vec![self.space.defaults.clone()]
            } else {
                [true, false].map(|on| crate::space::Config::from_fn(width, |_| on)).to_vec()
            };
            let nearest = guesses.iter().filter_map(|guess| self.ledger.domain().nearest(guess));
            plan.chosen = itertools::Itertools::unique(nearest)
                .filter(|config| self.ledger.is_open(config))
                .take(self.room())
                .collect();
            let count = count.min(self.room() - plan.chosen.len());
            self.ledger.draw(&mut plan, count);
            self.carry_out(plan)?;
        }
        Ok(())
    }
}
