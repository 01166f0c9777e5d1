//! The gate's main steps: compare draws until a pass or a confirmed regression, then give the verdict.

use super::draws::Draws;
use super::result::{GateResult, GateVerdict, Regression};
use super::state::{Gate, MODEL_PICKS, MOST_EXTRA_ROUNDS, MOST_ROUNDS};
use crate::comparison::{Comparison, Pair};
use crate::error::{Error, Result};
use crate::measure::{FAILURES_BEFORE_GIVING_UP, ShardId};
use crate::model::{Effort, Learner};
use crate::progress::{Status, StopReason};
use crate::random::stream;
use crate::space::Config;
use crate::stats::min_max;
use itertools::Itertools;

/// Larger batches build in parallel better, and smaller ones reach a regression sooner.
const BATCH: usize = 8;
/// One unsettled draw already rules out a pass. Going on to this many may still find a clear regression.
const MOST_UNSETTLED: usize = 3;
/// A pick costs two builds, so it needs this chance of having regressed.
const WORTH_A_PICK: f64 = 0.002;
/// Where the local search for a pick starts.
const PICK_CANDIDATES: usize = 4096;

/// How the first draws stand, in order and up to the first that is not compared, or to as many as a pass needs.
#[derive(Default)]
struct DrawCounts {
    clean: usize,
    not_clean: usize,
    /// With those that have no base to compare with.
    looked_at: usize,
}

impl DrawCounts {
    fn with_base(&self) -> usize {
        self.clean + self.not_clean
    }
}

impl Gate<'_> {
    /// Compares a share of the first `count` draws, for a later run to judge. Gives how many that is.
    pub fn measure_share(mut self, shard_id: ShardId, count: usize) -> Result<usize> {
        let first = Vec::from_iter(self.defaults().filter(|_| shard_id.index == 0));
        // A stored comparison may still want rounds, so none counts as done.
        shard_id.measure(first, &self.draws(count, self.question.seed).pairs, &[], |batch, status| {
            self.report_status(status);
            self.compare(batch, MOST_ROUNDS)
        })
    }

    pub fn judge(mut self) -> Result<GateResult> {
        let mut draws = self.draws(self.most_draws(), self.question.seed);
        let mut regressions = Vec::new();
        let limit = match self.search(&mut draws, &mut regressions) {
            Ok(()) => None,
            Err(Error::OutOfTime) => Some(StopReason::Time),
            Err(error) => return Err(error),
        };
        if limit.is_none() && !self.comparisons().values().any(Comparison::has_base) {
            return Err(self.nothing_compared());
        }
        let (counts, needed) = (self.count(&draws.pairs), self.needed());
        let undrawn_defaults = self.defaults().filter(|pair| !draws.pairs[..counts.looked_at].contains(pair));
        let are_defaults_unsettled = undrawn_defaults
            .and_then(|pair| self.comparisons().get(&pair))
            .is_some_and(|defaults| defaults.has_base() && !defaults.is_clean(&self.question.policy));
        let unsettled = counts.not_clean + usize::from(are_defaults_unsettled);
        let exhaustive = draws.is_exhaustive && counts.looked_at == draws.pairs.len();
        let has_enough = counts.clean > 0 && (counts.clean >= needed || exhaustive);
        let (verdict, limit) = if !regressions.is_empty() {
            (GateVerdict::Regressed, None)
        } else if limit.is_none() && unsettled == 0 && has_enough {
            (GateVerdict::Pass, None)
        } else {
            (GateVerdict::Inconclusive, limit.or((unsettled == 0).then_some(StopReason::Budget)))
        };
        Ok(GateResult {
            verdict,
            regressions,
            comparisons: self.comparisons().clone(),
            clean: counts.clean,
            unsettled,
            needed,
            exhaustive,
            absent: draws.absent,
            unbuildable: self.base_builds.rules().to_vec(),
            built: self.meter.builds(),
            limit,
        })
    }

    fn nothing_compared(&self) -> Error {
        let cause = match self.comparisons().values().find_map(|comparison| comparison.failures[0].as_ref()) {
            Some(failure) => format!("the base does not work: {}", failure.reason),
            None => "the revisions have no configuration or no metric in common".into(),
        };
        Error::Unmeasurable(format!("nothing could be compared: {cause}"))
    }

    fn count(&self, draws: &[Pair]) -> DrawCounts {
        let (mut counts, needed) = (DrawCounts::default(), self.needed());
        for comparison in draws.iter().map_while(|pair| self.comparisons().get(pair)) {
            if counts.with_base() == needed {
                break;
            }
            counts.looked_at += 1;
            if comparison.has_base() && comparison.is_clean(&self.question.policy) {
                counts.clean += 1;
            } else if comparison.has_base() {
                counts.not_clean += 1;
            }
        }
        counts
    }

    /// Compares the defaults, the draws and then the model's picks, until a regression is confirmed.
    fn search(&mut self, draws: &mut Draws, regressions: &mut Vec<Regression>) -> Result<()> {
        self.mark_lost_metrics()?;
        let needed = self.needed();
        let mut batch = Vec::from_iter(self.defaults());
        let budget_for_draws = self.budget().saturating_sub(batch.len());
        let mut taken: Vec<Pair> = Vec::new();
        loop {
            let done = draws.pairs.iter().take_while(|pair| taken.contains(pair)).count();
            let counts = self.count(&draws.pairs[..done]);
            let note = format!("{} clean", counts.clean);
            self.report_status(Status { tried: counts.with_base(), expected: needed.min(draws.pairs.len()), note });
            let is_base_broken = done >= FAILURES_BEFORE_GIVING_UP && counts.with_base() == 0;
            if counts.not_clean >= MOST_UNSETTLED || is_base_broken {
                return Ok(());
            }
            let size = (needed - counts.with_base()).min(BATCH).min(budget_for_draws.saturating_sub(taken.len()));
            let more = draws.pairs[done..].iter().take(size).cloned();
            batch.extend(more.clone());
            taken.extend(more);
            if batch.is_empty() {
                return self.search_picks(regressions);
            }
            self.compare(&batch, MOST_ROUNDS)?;
            self.avoid_unbuildable(&std::mem::take(&mut batch), draws)?;
            self.confirm_suspects(regressions)?;
            if !regressions.is_empty() {
                return Ok(());
            }
        }
    }

    fn search_picks(&mut self, regressions: &mut Vec<Regression>) -> Result<()> {
        for _ in 0..MODEL_PICKS {
            let may_go_on = regressions.is_empty() && self.comparisons().len() < self.budget();
            let Some(pair) = may_go_on.then(|| self.most_suspect()).flatten() else { break };
            self.compare(&[pair], MOST_EXTRA_ROUNDS)?;
            self.confirm_suspects(regressions)?;
        }
        Ok(())
    }

    /// The configuration that a model of the changes so far thinks most likely to have regressed.
    fn most_suspect(&self) -> Option<Pair> {
        let worst =
            |comparison: &Comparison| min_max(comparison.excesses(&self.question.policy).map(|(_, excess)| excess)).1;
        let data = self
            .comparisons()
            .iter()
            .map(|(pair, comparison)| (pair[0].clone(), worst(comparison)))
            .filter(|(_, excess)| excess.is_finite())
            .collect_vec();
        let model = (!data.is_empty()).then(|| Learner::new(self.question.domain.width()).fit(&data, Effort::Quick))?;
        let domain = self.base_builds.domain();
        let candidates =
            domain.list_or_sample(PICK_CANDIDATES, &mut stream(self.question.seed, "suspects", data.len()));
        let is_new = |config: &Config| self.pair(config).is_some_and(|pair| !self.comparisons().contains_key(&pair));
        let chance = |configs: &[Config]| model.probability_beyond(configs, 0.0, false);
        domain
            .maximise(candidates, is_new, chance)
            .filter(|(_, chance)| *chance >= WORTH_A_PICK)
            .and_then(|(config, _)| self.pair(&config))
    }
}
