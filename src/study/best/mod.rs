//! `best`: the best feature set, found with the model and confirmed by measuring.

mod question;
mod runoff;
mod search;

pub use question::{Bound, Objective, Question, pareto};
pub use runoff::Change;
pub use search::Verify;

use super::{Limit, Session};
use crate::error::{Result, refuse};
use crate::random::stream;
use crate::space::Config;
use crate::stats::least;
use itertools::Itertools;
use runoff::Runoff;
use search::Search;

/// Configurations drawn at random before the model is trusted to choose.
const OPENING: usize = 3;
/// The most rivals that are measured again, and how many standard errors behind the leader they may be.
const FINALISTS: usize = 5;
const CLOSE: f64 = 4.0;

pub struct Answer {
    pub objectives: Vec<Objective>,
    /// `None` if no measured set meets the rule, the limits and the user's check.
    pub winner: Option<Winner>,
    /// The measured sets that no other beats in every objective, with their recorded values.
    pub pareto: Vec<(Config, Vec<f64>)>,
    pub measured: usize,
    pub reused: usize,
    /// Sets that the user's check rejected.
    pub rejected: usize,
    /// Whether every set that could win was measured.
    pub exhaustive: bool,
    /// Whether, besides, no noise, flaky run or inferred rule leaves room for a better one.
    pub proven: bool,
    /// What ended the search, unless it ended by itself.
    pub limit: Option<Limit>,
}

pub struct Winner {
    pub config: Config,
    /// The first objective, from runs that had no part in choosing the winner.
    pub value: f64,
    pub defaults: Option<f64>,
    pub against_defaults: Option<Change>,
    /// Benchmarks that are clearly worse than with the defaults.
    pub slower: Vec<(String, Change)>,
    /// Finalists that noise cannot tell from the winner.
    pub ties: usize,
}

impl Session<'_> {
    /// The budget counts the configurations that were built for this very question, in this run or an earlier one.
    pub fn best<'s>(&'s mut self, question: &Question, verify: Option<Verify<'s>>) -> Result<Answer> {
        let region = self.space.domain.narrowed(question.rule.clone())?;
        let Some(start) = region.nearest(&self.space.defaults) else {
            refuse!("no valid configuration meets --require and --forbid")
        };
        self.purpose = blake3::hash(format!("{question:?}").as_bytes()).to_hex()[..12].to_owned();
        let others: usize = self
            .ledger
            .plans()
            .iter()
            .filter(|(plan, _)| plan.purpose != self.purpose)
            .map(|(plan, _)| plan.configs().count())
            .sum();
        let (reused, reserve) =
            (self.ledger.successes().count(), if self.space.is_table() { 0 } else { (self.budget / 10).min(3) });
        self.budget = self.budget.saturating_add(others);
        self.finish_plans()?;
        if self.ledger.successes().filter(|config| region.contains(config)).count() < OPENING {
            let mut random = stream(self.seed, "opening", 0);
            let opening = [self.space.defaults.clone(), start]
                .into_iter()
                .chain((0..OPENING).map(|_| region.sample(&mut random)));
            let chosen = opening.unique().filter(|config| self.ledger.is_open(config)).take(self.room()).collect();
            self.carry_out(super::ledger::Plan { chosen, ..self.plan() })?;
        }
        self.pilot(OPENING)?;

        let mut search = Search::new(self, question, verify)?;
        let converged = search.run(reserve)?;
        if !search.session.space.is_table() {
            search.simplify()?;
        }
        let winner = search.winner()?;
        let (ledger, objectives) = (&search.session.ledger, &search.objectives);
        let values = |config: &Config| {
            objectives.iter().map(|objective| objective.recorded(ledger, config)).collect::<Option<Vec<f64>>>()
        };
        let points = search
            .ranking()
            .into_iter()
            .filter_map(|(config, _)| Some((config.clone(), values(&config)?)))
            .collect_vec();
        let costs = points
            .iter()
            .map(|(_, values)| values.iter().zip(objectives).map(|(value, objective)| value * objective.sign).collect())
            .collect_vec();
        let region = ledger.domain().narrowed(question.rule.clone())?;
        let exhaustive = ledger.outcomes().filter(|(config, _)| region.contains(config)).count() as f64
            >= region.count()
            && search.verdicts.bad.is_empty();
        let is_exact = |name: &String| ledger.metric(name).is_some_and(|metric| metric.noise == 0.0);
        let is_certain = ledger.rules().is_empty()
            && ledger.failures().all(|(_, failure)| failure.stage <= crate::Stage::Link)
            && objectives[0].parts.iter().chain(search.bounds.iter().map(|bound| &bound.metric)).all(is_exact);
        Ok(Answer {
            pareto: pareto(&costs).into_iter().map(|index| points[index].clone()).collect(),
            measured: ledger.successes().count(),
            reused,
            rejected: search.verdicts.bad.len(),
            exhaustive,
            proven: exhaustive && is_certain,
            limit: search
                .session
                .limit()
                .filter(|limit| *limit == Limit::Time)
                .or((!converged).then_some(Limit::Budget)),
            objectives: objectives.clone(),
            winner,
        })
    }
}

impl Search<'_, '_> {
    fn winner(&mut self) -> Result<Option<Winner>> {
        let (objective, defaults) = (self.objectives[0].clone(), self.session.space.defaults.clone());
        let Some((_, best)) = self.leader()? else { return Ok(None) };
        self.session.report(0, "measuring the finalists again".into());
        let ranking = self.ranking();
        let close = ranking
            .iter()
            .filter(|(_, value)| (value - best).abs() <= CLOSE * objective.relative_noise * best.abs())
            .map(|(config, _)| config)
            .collect_vec();
        let plainest = close.iter().copied().min_by_key(|config| config.distance(&defaults));
        let eligible_defaults = ranking.iter().map(|(config, _)| config).find(|config| **config == defaults);
        let finalists = close
            .iter()
            .copied()
            .take(FINALISTS)
            .chain(plainest)
            .chain(eligible_defaults)
            .unique()
            .cloned()
            .collect_vec();
        let runoff = Runoff::hold(self.session, &finalists, 0)?;
        let mut standing =
            finalists.into_iter().filter(|config| runoff.value(&objective, config).is_some()).collect_vec();
        let (config, ties) = loop {
            let cost = |config: &&Config| objective.sign * runoff.value(&objective, config).unwrap_or(f64::NAN);
            let Some(fastest) = least(&standing, cost) else { return Ok(None) };
            let tied = standing
                .iter()
                .filter(|config| {
                    runoff.compare(&objective, config, fastest).is_some_and(|change| !change.is_worse(objective.sign))
                })
                .collect_vec();
            let choice =
                tied.iter().copied().min_by_key(|config| config.distance(&defaults)).unwrap_or(fastest).clone();
            if self.is_verified(&choice)? {
                break (choice, tied.len().saturating_sub(1));
            }
            standing.retain(|config| *config != choice);
        };
        // The runs that chose the winner flatter it, so its gain comes from new ones.
        let works = objective.recorded(&self.session.ledger, &defaults).is_some();
        let last = Runoff::hold(
            self.session,
            &[&config].into_iter().chain(works.then_some(&defaults)).unique().cloned().collect_vec(),
            1,
        )?;
        let part = |name: &String| {
            Some((
                name.clone(),
                last.compare(&Objective { parts: vec![name.clone()], ..objective.clone() }, &config, &defaults)?,
            ))
        };
        let slower = objective
            .parts
            .iter()
            .filter(|_| objective.parts.len() > 1)
            .filter_map(part)
            .filter(|(_, change)| change.is_worse(objective.sign))
            .collect();
        let (against_defaults, defaults) =
            (last.compare(&objective, &config, &defaults), last.value(&objective, &defaults));
        Ok(last.value(&objective, &config).map(|value| Winner {
            config,
            value,
            defaults,
            against_defaults,
            slower,
            ties,
        }))
    }
}
