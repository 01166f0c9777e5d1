//! What the gate is asked, and what it holds while it runs.

use crate::certificate::sign_tests::clean_draws_needed;
use crate::comparison::{Comparisons, Pair, Policy};
use crate::ledger::Ledger;
use crate::measure::{DEFAULT_BUDGET, Meter};
use crate::oracle::Oracle;
use crate::progress::{Event, Observer, Status};
use crate::random::{Random, stream};
use crate::space::{Config, Domain, Space};
use itertools::Itertools;

/// Rounds after which a draw that noise keeps open is given up. More would settle changes nearer the threshold.
pub(super) const MOST_ROUNDS: usize = 150;
/// The same for a comparison that a pass does not depend on.
pub(super) const MOST_EXTRA_ROUNDS: usize = MOST_ROUNDS / 5;
/// After the draws, the model picks up to this many suspects. They find rare regressions, and lengthen every pass.
pub(super) const MODEL_PICKS: usize = 9;

pub struct GateQuestion {
    pub policy: Policy,
    /// The base's configurations that are checked.
    pub domain: Domain,
    /// Whether each revision's defaults are compared too, whether or not they are in `domain`.
    pub with_defaults: bool,
    /// Whether a metric that the new revision gives nowhere counts as removed on purpose.
    pub may_remove_metrics: bool,
    /// Metrics that the user named, which never count so.
    pub named_metrics: Vec<String>,
    pub seed: u64,
    /// The most configurations to compare. `None` leaves room for twice what a pass needs.
    pub budget: Option<usize>,
}

impl GateQuestion {
    /// About every configuration of the base.
    pub fn new(base: &Space, policy: Policy, seed: u64) -> GateQuestion {
        let (domain, with_defaults) = (base.domain.clone(), !base.is_table());
        GateQuestion {
            policy,
            domain,
            with_defaults,
            may_remove_metrics: true,
            named_metrics: vec![],
            seed,
            budget: None,
        }
    }

    /// The clean draws that a pass needs. Recorded values never make a regressed draw look clean.
    pub fn clean_draws_needed(&self, is_recorded: bool) -> usize {
        let Policy { share, delta, .. } = self.policy;
        clean_draws_needed(share, delta, if is_recorded { 0.0 } else { delta })
    }
}

pub struct Gate<'a> {
    /// The base's, then the new revision's, as the meter's sides are.
    pub(super) spaces: [&'a Space; 2],
    pub(super) meter: Meter<'a>,
    pub(super) question: GateQuestion,
    /// Holds the comparisons.
    pub(super) ledger: Ledger,
    observer: Observer,
    pub(super) random: Random,
    /// What built on the base, and the rules that follow from what did not.
    pub(super) base_builds: Ledger,
    /// Suspects that fresh runs were spent on, each with its metric unless it broke.
    pub(super) examined: Vec<(Pair, Option<String>)>,
}

impl<'a> Gate<'a> {
    /// Goes on from the comparisons in `ledger`.
    pub fn new(
        spaces: [&'a Space; 2],
        meter: Meter<'a>,
        question: GateQuestion,
        mut ledger: Ledger,
        observer: Observer,
    ) -> Self {
        ledger.reopen_comparisons();
        let (random, base_builds) = (stream(question.seed, "gate", 0), Ledger::new(&question.domain));
        Gate { spaces, meter, question, ledger, observer, random, base_builds, examined: vec![] }
    }

    /// A gate that stores nothing, and has no time limit.
    pub fn in_memory(spaces: [&'a Space; 2], oracles: [&'a mut dyn Oracle; 2], question: GateQuestion) -> Self {
        Gate::new(spaces, Meter::new(oracles, None), question, Ledger::new(&spaces[0].domain), Observer::default())
    }

    /// What asking the new revision for the same features gives, if that is valid.
    pub(super) fn pair(&self, base: &Config) -> Option<Pair> {
        let [old, new] = self.spaces;
        let names = old.names(base).into_iter().filter(|name| old.varies(name) || new.has(name)).collect_vec();
        let config = names.iter().all(|name| new.has(name)).then(|| new.config(&names).ok())??;
        // The new revision may imply more features, but a table's row must be the very same.
        let agrees = |feature: &crate::space::FeatureCondition| {
            let (before, after) =
                (feature.on.holds(base), new.find(&feature.name).is_some_and(|other| other.on.holds(&config)));
            feature.on.as_constant().is_some() || before == after || after && !new.is_table()
        };
        (new.domain.contains(&config) && old.features.iter().all(agrees)).then(|| [base.clone(), config])
    }

    pub(super) fn comparisons(&self) -> &Comparisons {
        self.ledger.comparisons()
    }

    /// The clean draws that a pass needs.
    pub(super) fn needed(&self) -> usize {
        self.question.clean_draws_needed(self.meter.is_recorded())
    }

    pub(super) fn budget(&self) -> usize {
        self.question.budget.unwrap_or(DEFAULT_BUDGET.max(2 * self.needed()))
    }

    pub(super) fn defaults(&self) -> Option<Pair> {
        self.question.with_defaults.then(|| self.spaces.map(|space| space.defaults.clone()))
    }

    pub(super) fn report_status(&self, status: Status) {
        self.observer.tell(Event::Status(status));
    }
}
