//! The regression gate: compares two revisions over uniform draws of configurations. `docs/gate.md` has the proofs.

mod batch;
mod blame;
mod comparison;
mod draws;
mod outcome;
mod policy;
mod resume;
mod shrink;

pub use comparison::{Comparison, Pair, Samples};
pub use outcome::{Harm, Outcome, Regression, Verdict};
pub use policy::Policy;
pub use resume::Comparisons;

use super::ledger::Ledger;
use super::session::HOPELESS;
use super::{Limit, Status};
use crate::certificate::signs::clean_draws_needed;
use crate::error::{Error, Result};
use crate::model::{Effort, Learner};
use crate::oracle::Oracle;
use crate::random::{Random, stream};
use crate::space::{Config, Domain, Space};
use crate::stats::min_max;
use draws::Draws;
use itertools::Itertools;
use std::collections::BTreeMap;

const BATCH: usize = 8;
/// Rounds after which a draw that noise keeps open is given up, and how many such draws end the gate.
const MOST_ROUNDS: usize = 150;
const MOST_UNSETTLED: usize = 3;
/// After the draws, the model picks up to this many configurations that have this chance of having regressed.
const PICKS: usize = 9;
const WORTH_A_PICK: f64 = 0.002;

type Sink<'a> = Box<dyn FnMut(&Pair, &Comparison) -> Result<()> + 'a>;

pub struct Gate<'a> {
    /// The base's, then the new revision's.
    pub spaces: [&'a Space; 2],
    pub oracles: [&'a mut dyn Oracle; 2],
    /// The base's configurations that are checked.
    pub domain: Domain,
    /// Whether each revision's defaults are compared too, whether or not they are in `domain`.
    pub with_defaults: bool,
    /// Whether a metric that the new revision gives nowhere counts as removed on purpose.
    pub may_remove_metrics: bool,
    /// Metrics that the user named, which never count so.
    pub named_metrics: Vec<String>,
    pub policy: Policy,
    pub seed: u64,
    pub budget: usize,
    pub comparisons: Comparisons,
    /// Is told of each comparison whenever it has grown.
    pub sink: Sink<'a>,
    pub watcher: Box<dyn FnMut(Status) + 'a>,
    random: Random,
    /// What built on the base, and the rules that follow from what did not.
    on_base: Ledger,
    /// Suspects that fresh runs were spent on, each with its metric unless it broke.
    examined: Vec<(Pair, Option<String>)>,
}

impl<'a> Gate<'a> {
    pub fn new(spaces: [&'a Space; 2], oracles: [&'a mut dyn Oracle; 2], policy: Policy, seed: u64) -> Self {
        Gate {
            domain: spaces[0].domain.clone(),
            with_defaults: !spaces[0].is_table(),
            may_remove_metrics: true,
            named_metrics: vec![],
            on_base: Ledger::new(&spaces[0].domain),
            spaces,
            oracles,
            policy,
            seed,
            budget: 1000,
            comparisons: BTreeMap::new(),
            sink: Box::new(|_, _| Ok(())),
            watcher: Box::new(|_| {}),
            random: stream(seed, "gate", 0),
            examined: vec![],
        }
    }

    /// What asking the new revision for the same features gives, if that is valid.
    fn pair(&self, base: &Config) -> Option<Pair> {
        let [old, new] = self.spaces;
        let names = old.names(base).into_iter().filter(|name| old.varies(name) || new.has(name)).collect_vec();
        let config = names.iter().all(|name| new.has(name)).then(|| new.config(&names).ok())??;
        // The new revision may imply more features, but a table's row must be the very same.
        let agrees = |feature: &crate::space::Named| {
            let (before, after) =
                (feature.on.holds(base), new.find(&feature.name).is_some_and(|other| other.on.holds(&config)));
            feature.on.as_constant().is_some() || before == after || after && !new.is_table()
        };
        (new.domain.contains(&config) && old.features.iter().all(agrees)).then(|| [base.clone(), config])
    }

    /// The clean draws that a pass needs.
    pub fn needed(&self) -> usize {
        let alpha = if self.oracles[0].is_recorded() { 0.0 } else { self.policy.delta };
        clean_draws_needed(self.policy.share, self.policy.delta, alpha)
    }

    fn most_draws(&self) -> usize {
        self.budget.min(16 * self.needed())
    }

    fn defaults(&self) -> Option<Pair> {
        self.with_defaults.then(|| self.spaces.map(|space| space.defaults.clone()))
    }

    /// Compares share `index` of `shards` of the first `count` draws, for a later run to judge.
    pub fn measure_share(mut self, index: usize, shards: usize, count: usize) -> Result<usize> {
        self.on_base = Ledger::new(&self.domain);
        let draws = self.draws(count, self.seed).pairs.into_iter().skip(index).step_by(shards);
        let share = self.defaults().filter(|_| index == 0).into_iter().chain(draws).collect_vec();
        for (done, batch) in share.chunks(BATCH).enumerate() {
            (self.watcher)(Status {
                tried: done * BATCH,
                expected: share.len(),
                note: "comparing this shard's share".into(),
            });
            self.compare(batch, MOST_ROUNDS)?;
        }
        Ok(share.len())
    }

    pub fn judge(mut self) -> Result<Outcome> {
        let needed = self.needed();
        self.on_base = Ledger::new(&self.domain);
        let mut draws = self.draws(self.most_draws(), self.seed);
        let mut regressions = Vec::new();
        let limit = match self.look(&mut draws, needed, &mut regressions) {
            Err(Error::OutOfTime) => Some(Limit::Time),
            result => result.map(|()| None)?,
        };
        let Draws { pairs: draws, absent, is_whole } = draws;
        let (clean, mut unsettled, reached) = self.count(&draws, needed);
        let defaults = self.defaults().filter(|pair| !draws[..reached].contains(pair));
        let defaults = defaults.and_then(|pair| self.comparisons.get(&pair));
        unsettled +=
            usize::from(defaults.is_some_and(|defaults| defaults.has_base() && !defaults.is_clean(&self.policy)));
        if limit.is_none() && !self.comparisons.values().any(Comparison::has_base) {
            let cause = self
                .comparisons
                .values()
                .find_map(|comparison| comparison.failures[0].as_ref())
                .map(|failure| format!("the base does not work: {}", failure.reason));
            return Err(Error::Unmeasurable(format!(
                "nothing could be compared: {}",
                cause.as_deref().unwrap_or("the revisions have no configuration or no metric in common")
            )));
        }
        let exhaustive = is_whole && reached == draws.len();
        let passes = limit.is_none() && unsettled == 0 && clean > 0 && (clean >= needed || exhaustive);
        let verdict = if !regressions.is_empty() {
            Verdict::Regressed
        } else if passes {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
        let limit = limit.or((unsettled == 0).then_some(Limit::Budget)).filter(|_| verdict == Verdict::Inconclusive);
        Ok(Outcome {
            verdict,
            regressions,
            comparisons: self.comparisons,
            clean,
            unsettled,
            needed,
            exhaustive,
            absent,
            unbuildable: self.on_base.rules().to_vec(),
            built: self.oracles.iter().map(|oracle| oracle.builds()).sum(),
            limit,
        })
    }

    /// Among the first `needed` draws that have a base, in order and up to the first gap: the clean, the others, and
    /// how many draws that took.
    fn count(&self, draws: &[Pair], needed: usize) -> (usize, usize, usize) {
        let (mut clean, mut others, mut reached) = (0, 0, 0);
        for comparison in draws.iter().map_while(|pair| self.comparisons.get(pair)) {
            if clean + others == needed {
                break;
            }
            reached += 1;
            if comparison.has_base() {
                *if comparison.is_clean(&self.policy) { &mut clean } else { &mut others } += 1;
            }
        }
        (clean, others, reached)
    }

    fn look(&mut self, draws: &mut Draws, needed: usize, regressions: &mut Vec<Regression>) -> Result<()> {
        self.mark_lost_metrics();
        let mut batch = Vec::from_iter(self.defaults());
        let mut taken: Vec<Pair> = Vec::new();
        loop {
            let done = draws.pairs.iter().take_while(|pair| taken.contains(pair)).count();
            let (clean, others, _) = self.count(&draws.pairs[..done], needed);
            (self.watcher)(Status {
                tried: clean + others,
                expected: needed.min(draws.pairs.len()),
                note: format!("{clean} clean"),
            });
            let is_hopeless = done >= HOPELESS && clean + others == 0;
            let room = self.budget.saturating_sub(taken.len() + usize::from(self.defaults().is_some()));
            let more =
                &draws.pairs[done..][..(needed - clean - others).min(BATCH).min(draws.pairs.len() - done).min(room)];
            batch.extend_from_slice(more);
            taken.extend_from_slice(more);
            if others >= MOST_UNSETTLED || is_hopeless {
                return Ok(());
            } else if batch.is_empty() {
                break;
            }
            self.compare(&batch, MOST_ROUNDS)?;
            self.avoid_unbuildable(&std::mem::take(&mut batch), draws)?;
            self.blame(regressions)?;
            if !regressions.is_empty() {
                return Ok(());
            }
        }
        for _ in 0..PICKS {
            let Some(pair) =
                self.most_suspect().filter(|_| regressions.is_empty() && self.comparisons.len() < self.budget)
            else {
                break;
            };
            self.compare(&[pair], MOST_ROUNDS / 5)?;
            self.blame(regressions)?;
        }
        Ok(())
    }

    /// The configuration that a model of the changes so far thinks most likely to have regressed.
    fn most_suspect(&self) -> Option<Pair> {
        let worst = |comparison: &Comparison| min_max(comparison.excesses(&self.policy).map(|(_, excess)| excess)).1;
        let data = self
            .comparisons
            .iter()
            .map(|(pair, comparison)| (pair[0].clone(), worst(comparison)))
            .filter(|(_, excess)| excess.is_finite())
            .collect_vec();
        let model = (!data.is_empty()).then(|| Learner::new(self.domain.width()).fit(&data, Effort::Quick))?;
        let domain = self.on_base.domain();
        let candidates = domain.list_or_sample(4096, &mut stream(self.seed, "suspects", data.len()));
        let is_new = |config: &Config| self.pair(config).is_some_and(|pair| !self.comparisons.contains_key(&pair));
        let chance = |configs: &[Config]| model.chance(configs, 0.0, false);
        domain
            .maximise(candidates, is_new, chance)
            .filter(|(_, chance)| *chance >= WORTH_A_PICK)
            .and_then(|(config, _)| self.pair(&config))
    }
}
