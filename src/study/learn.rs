//! The main job: measure until every metric's model is certified.

use super::ledger::Plan;
use super::session::Session;
use super::track::MetricHistory;
use super::{Findings, Fitted};
use crate::certificate::fewest_draws;
use crate::error::{Result, refuse};
use crate::model::{Effort, Learner, Model};
use crate::random::stream;
use crate::space::Config;
use crate::stats::min_by_score;
use itertools::Itertools;
use rayon::prelude::*;
use std::time::Instant;

/// Draws in the first batch, from which the noise is estimated.
const PILOT: usize = 7;
/// The expected widening of the range, as a share of it, for which an extreme configuration is built.
const WORTH_WIDENING: f64 = 0.1;
/// How many configurations an informative one is picked from, and over how many its use is judged.
const CANDIDATES: usize = 1500;
const TARGETS: usize = 400;
/// Under this many measurements the hyperparameters are too uncertain to steer by their peak alone.
const FEW: usize = 60;

/// The error bound to prove, and the chance that the proof may fail.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub gamma: f64,
    pub delta: f64,
}

impl Default for Goal {
    fn default() -> Self {
        Goal { gamma: 0.15, delta: 0.05 }
    }
}

impl Goal {
    /// Refuses values outside (0, 1).
    pub fn checked(self) -> Result<Goal> {
        for (name, value, example) in [("gamma", self.gamma, 0.15), ("delta", self.delta, 0.05)] {
            if !(value > 0.0 && value < 1.0) {
                refuse!("--{name} must lie between 0 and 1, such as {example}, and {value} does not");
            }
        }
        Ok(self)
    }

    /// The fewest configurations that any method needs in a space of this size, and about how many a study takes.
    pub fn expected(self, size: f64, options: usize) -> (usize, usize) {
        let fewest = fewest_draws(size, self.gamma, self.delta);
        (fewest as usize, (1.25 * fewest + 8.0 + options as f64).min(size) as usize)
    }
}

impl Session<'_> {
    /// Measures until every metric is certified or a limit is reached.
    pub fn certify(&mut self, goal: Goal) -> Result<Findings> {
        let Goal { gamma, delta } = goal.checked()?;
        let reused = self.ledger.successes().count();
        self.report(goal.expected(self.space.domain.count(), self.space.width()).1, "the first batch".into());
        self.pilot(PILOT)?;
        let (mut histories, end): (Vec<MetricHistory>, _) = (Vec::new(), self.deadline);
        loop {
            for metric in self.metrics().into_iter().skip(histories.len()) {
                histories.push(MetricHistory::new(metric, &self.space.domain, !self.oracle.is_recorded()));
            }
            let ledger = &self.ledger;
            histories.par_iter_mut().for_each(|history| history.catch_up(ledger, gamma, delta));
            let Some(worst) =
                min_by_score(histories.iter().filter(|history| history.model.is_some()), |history| -history.bound())
            else {
                if !ledger.pending().is_empty() {
                    return Err(crate::Error::OutOfTime);
                }
                refuse!("the subject gives no metric")
            };
            let seed = ledger.plans()[0].0.seed;
            self.leave_time_to_finish(end, |session| {
                let proof = worst.certify(session.ledger.domain(), gamma, delta, seed);
                let _ =
                    Findings::new(session, Vec::from_iter(proof.map(|proof| Fitted::certified(worst, proof))), 0, None);
            });
            let (limit, domain) = (self.limit(), self.ledger.domain());
            let must_stop = limit.is_some() || self.room() == 0;
            if must_stop || worst.bound() <= gamma {
                let prove = |history: &MetricHistory| {
                    let proof = history
                        .certify(domain, gamma, delta, seed)
                        .filter(|(_, certificate)| must_stop || certificate.certified);
                    proof.map(|proof| Fitted::certified(history, proof))
                };
                // One metric that falls short saves proving the others.
                let with_models = histories.par_iter().filter(|history| history.model.is_some());
                if let Some(fitted) = with_models.map(prove).collect::<Option<Vec<Fitted>>>() {
                    let done =
                        fitted.iter().flat_map(|fitted| fitted.certificate).all(|certificate| certificate.certified);
                    return Findings::new(self, fitted, reused, limit.filter(|_| !done));
                }
            }
            let needed = self.draws_needed(worst, goal);
            let note = if worst.has_staked() {
                format!("bound about {:.3}, goal {gamma}", worst.bound())
            } else {
                "learning; no bound yet".into()
            };
            self.report(self.ledger.tried() + needed, note);
            let plan = self.next_plan(worst, gamma, needed);
            self.carry_out(plan)?;
        }
    }

    /// An estimate: the part of the bound that comes from δ falls with the number of stakes.
    fn draws_needed(&self, history: &MetricHistory, goal: Goal) -> usize {
        let usual = goal.expected(self.ledger.domain().count(), self.space.width()).1;
        let stakes = history.stakes() as f64;
        if stakes < 20.0 {
            usual.saturating_sub(self.ledger.tried()).max(20)
        } else {
            (stakes * (history.bound() / goal.gamma - 1.0)).ceil().max(1.0) as usize
        }
    }

    /// Small batches keep the model fresh; real runs need a few companions to be shuffled with.
    pub(super) fn batch_size(&self) -> usize {
        (self.ledger.tried() / 10).max(if self.oracle.is_recorded() { 3 } else { 6 }).min(self.room())
    }

    fn next_plan(&self, history: &MetricHistory, gamma: f64, needed: usize) -> Plan {
        let size = self.batch_size().min(needed.max(2));
        let mut plan = Plan { gamma, ..self.plan() };
        if let Some(model) = &history.model {
            plan.chosen = self.extremes(model, history, needed);
            // Until there is a stake a uniform draw proves nothing, so a chosen one is the better buy.
            let warming_up = !history.has_staked() && history.stake(gamma, self.ledger.counts().pool) == 0.0;
            if warming_up && self.ledger.tried() < 4 * self.space.width() {
                plan.chosen.extend(self.informative(model, size.saturating_sub(plan.chosen.len())));
            }
            plan.chosen = plan.chosen.into_iter().unique().take(size).collect();
        }
        let draws = size - plan.chosen.len();
        self.ledger.draw(&mut plan, draws);
        plan
    }

    /// The likely slowest and fastest configurations, where they would widen the range seen by enough to repay a
    /// build: every loss is divided by that range.
    fn extremes(&self, model: &Model, history: &MetricHistory, needed: usize) -> Vec<Config> {
        let ((low, high), domain) = (history.range(), self.ledger.domain());
        let worth = history.spread() * WORTH_WIDENING;
        if needed < 4 || high - low < history.metric.floor() {
            return vec![];
        }
        let candidates = domain.list_or_sample(512, &mut stream(self.seed, "extremes", self.ledger.tried()));
        let beyond = |(edge, sign): (f64, f64)| {
            let found = domain.maximise(
                candidates.clone(),
                |config| self.ledger.is_open(config),
                |configs| model.expected_improvement(configs, edge, sign),
            );
            found.filter(|(_, gain)| *gain > worth).map(|(config, _)| config)
        };
        [(high, -1.0), (low, 1.0)].into_iter().filter_map(beyond).collect()
    }

    fn informative(&self, model: &Model, count: usize) -> Vec<Config> {
        let mut random = stream(self.seed, "informative", self.ledger.tried());
        let mut open = |limit: usize| {
            let mut configs = self.ledger.domain().list_or_sample(limit + self.ledger.tried(), &mut random);
            configs.retain(|config| self.ledger.is_open(config));
            configs.into_iter().unique().collect_vec()
        };
        model.most_informative(&open(CANDIDATES), &open(TARGETS), count)
    }

    /// Spends the whole budget on the most accurate model. Nothing is certified.
    pub fn explore(&mut self) -> Result<Findings> {
        let reused = self.ledger.successes().count();
        self.pilot(self.batch_size().saturating_sub(1))?;
        let (mut learners, end): (Vec<Learner>, _) = (Vec::new(), self.deadline);
        for turn in 0.. {
            self.leave_time_to_estimate(end);
            let metrics = self.metrics();
            if self.limit().is_some() || self.room() == 0 || metrics.is_empty() {
                break;
            }
            self.report(self.budget, "choosing the most informative".into());
            learners.resize(metrics.len(), Learner::new(self.space.width()));
            let effort = if self.ledger.tried() < FEW { Effort::Thorough } else { Effort::Quick };
            let data = self.ledger.data(&metrics[turn % metrics.len()].name);
            let mut plan = self.plan();
            if !data.is_empty() {
                plan.chosen = self.informative(&learners[turn % metrics.len()].fit(&data, effort), self.batch_size());
            }
            let draws = self.batch_size() - plan.chosen.len();
            self.ledger.draw(&mut plan, draws);
            self.carry_out(plan)?;
        }
        self.estimated(reused)
    }

    fn leave_time_to_estimate(&mut self, end: Option<Instant>) {
        self.leave_time_to_finish(end, |session| {
            // On one thread, as each metric will be.
            let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started");
            let (metric, width) = (session.ledger.metrics()[0].clone(), session.space.width());
            let data = session.ledger.data(&metric.name);
            let fitted = alone.install(|| Fitted::estimated(width, data, metric));
            let _ = Findings::new(session, Vec::from_iter(fitted), 0, None);
        });
    }

    /// [`Session::estimated`], unless that would end long after the deadline.
    pub fn estimated_in_time(&mut self, reused: usize) -> Result<Option<Findings>> {
        let end = self.deadline;
        self.leave_time_to_estimate(end);
        let is_late = self.deadline != end && self.limit() == Some(super::Limit::Time);
        (!is_late).then(|| self.estimated(reused)).transpose()
    }

    /// The best models of what is in the ledger, with an estimated error.
    pub fn estimated(&self, reused: usize) -> Result<Findings> {
        let (ledger, width) = (&self.ledger, self.space.width());
        let fitted = self
            .metrics()
            .into_par_iter()
            .filter_map(|metric| Fitted::estimated(width, ledger.data(&metric.name), metric));
        Findings::new(self, fitted.collect(), reused, self.limit().filter(|limit| *limit == super::Limit::Time))
    }
}
