//! Picks the winner among the finalists, and measures its gain afresh.

use super::final_rounds::{Change, FinalRounds};
use super::question::Objective;
use super::search::Search;
use crate::error::Result;
use crate::space::Config;
use crate::stats::min_by_score;
use itertools::Itertools;

/// The most rivals that are measured again, and how many standard errors behind the leader they may be.
/// More of either would lengthen the final rounds for sets that hardly ever win.
const FINALISTS: usize = 5;
const CLOSE: f64 = 4.0;

/// The best configuration that was found, and its gain.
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

impl Search<'_, '_> {
    pub fn winner(&mut self) -> Result<Option<Winner>> {
        let (objective, defaults) = (self.objectives[0].clone(), self.session.space.defaults.clone());
        let Some((_, best)) = self.leader()? else { return Ok(None) };
        self.session.report_status(0, "measuring the finalists again".into());
        let ranking = self.ranking();
        let close = ranking
            .iter()
            .filter(|(_, value)| (value - best).abs() <= CLOSE * objective.relative_noise * best.abs())
            .map(|(config, _)| config)
            .collect_vec();
        let nearest_to_defaults = close.iter().copied().min_by_key(|config| config.distance(&defaults));
        let eligible_defaults = ranking.iter().map(|(config, _)| config).find(|config| **config == defaults);
        let finalists = close
            .iter()
            .copied()
            .take(FINALISTS)
            .chain(nearest_to_defaults)
            .chain(eligible_defaults)
            .unique()
            .cloned()
            .collect_vec();
        let final_rounds = FinalRounds::measure(self.session, &finalists, 0)?;
        let mut remaining =
            finalists.into_iter().filter(|config| final_rounds.value(&objective, config).is_some()).collect_vec();
        let (config, ties) = loop {
            let cost = |config: &&Config| objective.sign * final_rounds.value(&objective, config).unwrap_or(f64::NAN);
            let Some(fastest) = min_by_score(&remaining, cost) else { return Ok(None) };
            let tied = remaining
                .iter()
                .filter(|config| {
                    final_rounds
                        .compare(&objective, config, fastest)
                        .is_some_and(|change| !change.is_worse(objective.sign))
                })
                .collect_vec();
            let choice =
                tied.iter().copied().min_by_key(|config| config.distance(&defaults)).unwrap_or(fastest).clone();
            if self.is_verified(&choice)? {
                break (choice, tied.len().saturating_sub(1));
            }
            remaining.retain(|config| *config != choice);
        };
        // The runs that chose the winner flatter it, so its gain comes from new ones.
        let works = objective.recorded(&self.session.ledger, &defaults).is_some();
        let last = FinalRounds::measure(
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
