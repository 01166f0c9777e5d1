//! Algorithm 1 of Zhang, Guo, Blais and Czarnecki, "Performance Prediction of Configurable Software Systems by Fourier
//! Learning". Its sample sizes and threshold are as printed; its model is called certified only on a sound bound.

use super::goal::Goal;
use crate::certificate::{Certificate, MAX_LOSS, loss, mean_limit};
use crate::error::{Result, refuse};
use crate::findings::{Findings, Fitted, Predictor};
use crate::ledger::{Plan, Record};
use crate::measure::Session;
use crate::metric::Metric;
use crate::model::walsh::{Series, check_size, large_means};
use crate::progress::StopReason;
use crate::random::{Random, stream};
use crate::space::Config;
use crate::stats::{mean, min_max};
use itertools::Itertools;

/// The algorithm's own parameters.
#[derive(Clone, Copy, Debug)]
pub struct Paper {
    /// The sparsity to start with, and the factor by which it grows.
    pub t0: f64,
    pub inc: f64,
    pub max_degree: Option<usize>,
    /// The values that are normalised to −1 and 1. The range seen, if `None`.
    pub range: Option<(f64, f64)>,
}

impl Default for Paper {
    fn default() -> Self {
        Paper { t0: 1.0, inc: 2.0, max_degree: None, range: None }
    }
}

/// Rounds after which the samples would be past any budget.
const MOST_ROUNDS: i32 = 200;

impl Paper {
    /// m1 and m2, for sparsity `t`.
    fn sample_sizes(t: f64, options: usize, goal: Goal) -> (f64, f64) {
        let (d, delta) = (0.75 * goal.gamma, 1.0 - (1.0 - goal.delta).sqrt());
        let learning = 32.0 * t * t / (d * d) * (std::f64::consts::LN_2 * (options + 1) as f64 - delta.ln());
        (learning.ceil(), (4.5 / (d * d) * (2.0 / delta).ln()).ceil())
    }

    /// The configurations that the first round measures at most.
    pub fn first_round(&self, size: f64, options: usize, goal: Goal) -> f64 {
        let (learning, testing) = Paper::sample_sizes(self.t0, options, goal);
        (learning + testing).min(size)
    }

    fn checked(self) -> Result<Paper> {
        if !(self.t0 >= 1.0 && self.inc > 1.0) {
            refuse!("--t0 must be at least 1, and --inc more than 1");
        }
        if self.range.is_some_and(|(low, high)| !(low < high && (high - low).is_finite())) {
            refuse!("--range takes two finite numbers, the lower first");
        }
        Ok(self)
    }
}

impl Session<'_> {
    /// Runs Algorithm 1 of the paper, which takes tens of thousands of measurements.
    pub fn follow_paper(&mut self, paper: Paper, goal: Goal) -> Result<Findings> {
        let (paper, goal, width) = (paper.checked()?, goal.checked()?, self.space.width());
        let reused = self.ledger.successes().count();
        if paper.first_round(self.space.domain.count(), width, goal) < self.space.domain.count() {
            check_size(width, paper.max_degree)?;
        }
        // No rule is inferred here, since one would change the set that the samples are uniform over.
        self.measure_plans()?;
        self.measure_all(std::slice::from_ref(&self.space.defaults))?;
        // A rerun draws the same samples, so it is the same attempt, and finds them measured.
        let mut random = stream(self.seed, "paper", 0);
        let (mut learning, mut drawn) = (Vec::new(), 0);
        for round in 1..=MOST_ROUNDS {
            let t = paper.t0 * paper.inc.powi(round - 1);
            let (m1, m2) = Paper::sample_sizes(t, width, goal);
            if m1 + m2 > self.ledger.domain().count() {
                let Some(all) = self.ledger.domain().list(self.budget) else { break };
                self.measure_all(&all)?;
                break;
            }
            let missing = m1 as usize - learning.len();
            let (Some(more), Some(testing)) =
                (self.sample(missing, &mut random)?, self.sample(m2 as usize, &mut random)?)
            else {
                break;
            };
            learning.extend(more);
            drawn += missing + testing.len();
            // Over all rounds, these sum to δ.
            let goal_of_round = Goal { delta: goal.delta / f64::from(round * (round + 1)), ..goal };
            let judge = |metric: Metric| self.round(metric, &learning, &testing, t, paper, goal_of_round);
            let mut judged: Vec<Fitted> = self.metrics().into_iter().map(judge).try_collect()?;
            if judged.iter().all(|fitted| fitted.certificate.is_some_and(|certificate| certificate.certified)) {
                judged
                    .iter_mut()
                    .flat_map(|fitted| &mut fitted.certificate)
                    .for_each(|certificate| certificate.delta = goal.delta);
                return Ok(Findings { samples: Some(drawn), ..self.findings(judged, reused, None)? });
            }
        }
        self.without_a_series(goal, reused)
    }

    /// Either everything is measured, and the function is known exactly, or a limit cut the algorithm short.
    fn without_a_series(&self, Goal { gamma, delta }: Goal, reused: usize) -> Result<Findings> {
        let exhaustive = self.ledger.counts().pool == 0.0 && self.ledger.pending().is_empty();
        let bound = if exhaustive { 0.0 } else { MAX_LOSS };
        let mut findings = self.estimated(reused)?;
        for fitted in &mut findings.metrics {
            fitted.exhaustive = exhaustive;
            fitted.certificate = Some(Certificate { certified: exhaustive, bound, gamma, delta });
        }
        Ok(Findings { limit: (!exhaustive).then(|| self.limit().unwrap_or(StopReason::Budget)), ..findings })
    }

    /// Lines 16 to 21 for one metric.
    fn round(
        &self,
        metric: Metric,
        learning: &[Config],
        testing: &[Config],
        t: f64,
        paper: Paper,
        Goal { gamma, delta }: Goal,
    ) -> Result<Fitted> {
        let values = |configs: &[Config]| {
            configs
                .iter()
                .filter_map(|config| Some((config.clone(), self.ledger.value(config, &metric.name)?)))
                .collect_vec()
        };
        let (mut learning, testing, data) = (values(learning), values(testing), self.ledger.data(&metric.name));
        let learned = min_max(learning.iter().map(|(_, value)| *value));
        let (low, high) = paper.range.unwrap_or(learned);
        if learned.0 < low || learned.1 > high {
            refuse!("`{}` reaches from {} to {}, outside --range {low}..{high}", metric.name, learned.0, learned.1);
        }
        learning
            .iter_mut()
            .for_each(|(_, value)| *value = if high > low { 2.0 * (*value - low) / (high - low) - 1.0 } else { 0.0 });
        let (d, width) = (0.75 * gamma, self.space.width());
        // On a partial function the threshold applies to the sample means, and the scaling comes after it.
        let mut terms = large_means(width, &learning, 0.75 * d / t, paper.max_degree);
        let density = self.ledger.domain().count() / (width as f64).exp2();
        terms.iter_mut().for_each(|term| term.value *= density);
        let series = Series { terms, range: (low, high), limits: learned };
        let forecasts = series
            .predict(&testing.iter().map(|(config, _)| config.clone()).collect_vec())
            .into_iter()
            .zip(testing.iter().map(|(_, value)| *value))
            .collect_vec();
        let losses =
            |spread: f64| forecasts.iter().map(|(predicted, value)| loss(predicted - value, spread)).collect_vec();
        let seen = min_max(data.iter().map(|(_, value)| *value));
        let bound = mean_limit(&losses((seen.1 - seen.0).max(metric.floor())), MAX_LOSS, delta);
        let certified = mean(losses(high - low)) <= d && bound <= gamma;
        Ok(Fitted {
            certificate: Some(Certificate { certified, bound, gamma, delta }),
            forecasts,
            ..Fitted::new(metric, data, Predictor::Series(series))
        })
    }

    /// `count` uniform draws with replacement, all measured, unless a limit comes first.
    fn sample(&mut self, count: usize, random: &mut Random) -> Result<Option<Vec<Config>>> {
        let drawn =
            (0..count.min(self.budget.saturating_mul(50))).map(|_| self.ledger.domain().sample(random)).collect_vec();
        Ok((self.measure_all(&drawn)? && drawn.len() == count).then_some(drawn))
    }

    fn measure_all(&mut self, configs: &[Config]) -> Result<bool> {
        let configs = configs.iter().filter(|config| self.ledger.domain().contains(config)).collect_vec();
        let open = configs.iter().copied().filter(|config| self.ledger.is_in_pool(config)).unique().collect_vec();
        let expected = self.ledger.tried() + open.len();
        for batch in open.chunks(if self.oracle.is_recorded() { usize::MAX } else { 16 }) {
            if self.limit().is_some() {
                return Ok(false);
            }
            self.report_status(expected, "sampling for Algorithm 1".into());
            let chosen = batch
                .iter()
                .filter(|config| self.ledger.is_in_pool(config))
                .take(self.remaining_budget())
                .map(|&config| config.clone())
                .collect();
            self.ledger.append(Record::Plan(Plan { chosen, ..self.plan() }))?;
            self.measure_plans()?;
        }
        Ok(configs.iter().all(|config| self.ledger.outcome(config).is_some()))
    }
}
