//! The regression gate.

mod base;
mod question;
mod result;

pub use result::Check;

use super::session::context;
use super::shard::{Shard, shard_header};
use crate::comparison::Policy;
use crate::error::{At, Result, refuse};
use crate::measure::recheck::{Recheck, stored_in_comparisons};
use crate::measure::{Meter, ShardId};
use crate::oracle::cargo::BuildsLock;
use crate::oracle::inputs::Inputs;
use crate::progress::Observer;
use crate::settings::Settings;
use crate::store::journal::{Header, Journal, JournalKind};
use crate::store::{Candidate, Store};
use crate::strategy::gate::{Gate, GateQuestion, GateVerdict};
use crate::subject::Subject;
use base::BaseSubject;
use itertools::Itertools;
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

/// What [`check`] is asked.
#[derive(Clone, Debug)]
pub struct CheckOptions {
    pub settings: Settings,
    pub base: Base,
    /// Compares only this feature set, written as `a,b`.
    pub exactly: Option<String>,
}

/// What the subject is compared with.
#[derive(Clone, Debug)]
pub enum Base {
    /// A git revision, against the working tree.
    Revision(String),
    /// Earlier measurements, against the table in the settings.
    Table(PathBuf),
}

/// Looks for a feature combination that got worse since the base. A regression is a verdict, and no error.
///
/// ```standalone_crate
/// use cargo_fourier::job::{self, Base, CheckOptions};
/// use cargo_fourier::settings::Settings;
/// use cargo_fourier::{GateVerdict, Observer};
///
/// cargo_fourier::init();
/// # let _package = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/job/example_package.rs.in"));
/// # let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -qm a";
/// # assert!(std::process::Command::new("sh").args(["-c", commit]).status()?.success());
/// // Since the last commit, `checked` has become slower.
/// # std::fs::write("src/main.rs", std::fs::read_to_string("src/main.rs")?.replace("3 *", "4 *"))?;
/// let mut settings = Settings::default();
/// settings.subject.bin = Some("app".into());
/// let options = CheckOptions { settings, base: Base::Revision("HEAD".into()), exactly: None };
/// let check = job::check(options, &Observer::default())?;
///
/// assert_eq!(check.result.verdict, GateVerdict::Regressed);
/// let cause = check.result.regressions[0].when.as_ref().unwrap();
/// assert_eq!(check.spaces[0].describe(cause), "`checked` on");
/// # job::clean(Default::default(), &Observer::default())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(options: CheckOptions, observer: &Observer) -> Result<Check> {
    let sides = Sides::open(&options, observer)?;
    let Sides { base, base_inputs, new, policy, store, .. } = &sides;
    let header = sides.header()?;
    let (result, journal) = sides.in_gate(sides.question(&options)?, &header, observer, |gate| gate.judge())?;
    let are_sides_apart = base.check_apart(base_inputs).and_then(|()| match result.verdict {
        GateVerdict::Pass => base.check_pass(base_inputs),
        _ => Ok(()),
    });
    // A verdict is reached once. Only a run that was cut short, or merged shards, leave something to go on from.
    let is_merged = !store.journals(JournalKind::Comparisons, &header)?.contains(&journal.path);
    if are_sides_apart.is_err() || result.verdict != GateVerdict::Inconclusive && !is_merged {
        std::fs::remove_file(&journal.path).at(&journal.path)?;
    }
    are_sides_apart?;
    question::check_names(new, policy, &result, observer)?;
    let untracked = base.checkout.iter().flat_map(|checkout| &checkout.untracked);
    Ok(Check {
        subject: new.title.clone(),
        base: if let Base::Revision(revision) = options.base { revision } else { base.subject.title.clone() },
        spaces: [base.subject.space.clone(), new.space.clone()],
        policy: policy.clone(),
        accepted: new.settings.gate.accept.clone(),
        result,
        untracked: untracked.map(|path| path.display().to_string()).collect(),
        size_of: new.size_of(),
    })
}

/// Compares one share of the gate's draws, for [`merge`](super::merge).
pub fn check_shard(options: CheckOptions, shard_id: ShardId, observer: &Observer) -> Result<Shard> {
    let sides = Sides::open(&options, observer)?;
    let question = sides.question(&options)?;
    let draws = question.budget.unwrap_or(question.clean_draws_needed(sides.new.space.is_table()));
    let settings = json!([sides.policy, sides.new.settings.gate.accept, draws]).to_string();
    let header = shard_header(sides.header()?, shard_id, question.seed, &settings, None);
    let (measured, _) = sides.in_gate(question, &header, observer, |gate| gate.measure_share(shard_id, draws))?;
    sides.base.check_apart(&sides.base_inputs)?;
    Ok(Shard { id: shard_id, measured, out_dir: sides.store.dir.clone() })
}

/// The two sides, ready to be built.
struct Sides {
    base: BaseSubject,
    base_inputs: Inputs,
    new: Subject,
    new_inputs: Inputs,
    policy: Policy,
    deadline: Option<Instant>,
    store: Store,
    /// Last, so that it is held until the base's checkout is removed.
    _builds_lock: Option<BuildsLock>,
}

impl Sides {
    fn open(options: &CheckOptions, observer: &Observer) -> Result<Sides> {
        let new = Subject::open(options.settings.clone(), &[], observer)?;
        let (policy, new) = (question::policy(&new)?, new.ready_to_measure()?);
        let (store, _builds_lock) = (new.open_store()?, new.lock_builds(observer)?);
        let (mut base, new) = match (&options.base, new.space.is_table()) {
            (Base::Revision(revision), false) => BaseSubject::of_revision(revision, new)?,
            (Base::Table(table), true) => (BaseSubject::of_table(table, &new, observer)?, new),
            _ => refuse!("a table is compared with --base-table, and any other subject with --base"),
        };
        let deadline = new.settings.effort.deadline()?;
        base.settle_ignored_files(&new, deadline, observer)?;
        let (base_inputs, new_inputs) = (base.subject.inputs()?, new.inputs()?);
        base.check_apart(&base_inputs)?;
        Ok(Sides { base, base_inputs, new, new_inputs, policy, deadline, store, _builds_lock })
    }

    fn question(&self, options: &CheckOptions) -> Result<GateQuestion> {
        let (base, effort) = (&self.base.subject, &self.new.settings.effort);
        // Draws that follow the base's commit change from one base to the next, yet let its builds be reused.
        let seed_of_commit =
            self.base.checkout.as_ref().and_then(|checkout| u64::from_str_radix(&checkout.commit[..12], 16).ok());
        let (domain, with_defaults) = question::domain(base, &self.new, options.exactly.as_ref())?;
        Ok(GateQuestion {
            policy: self.policy.clone(),
            domain,
            with_defaults: with_defaults && !base.space.is_table(),
            may_remove_metrics: options.exactly.is_none(),
            named_metrics: self.new.requested.names.clone(),
            seed: effort.seed.or(seed_of_commit).unwrap_or(0),
            budget: effort.budget.map(usize::from),
        })
    }

    /// What comparisons depend on, besides the new revision's inputs.
    fn header(&self) -> Result<Header> {
        let of_base = self.base.subject.fingerprint()?;
        let base = self.base.checkout.as_ref().map_or(of_base.id(), |checkout| {
            let changes = checkout.changes.iter().map(|(path, hash)| (path.to_string_lossy(), hash)).collect_vec();
            // The options say what a stored configuration of the base means.
            json!([checkout.commit, changes, of_base.part("toolchain"), of_base.part("options")]).to_string()
        });
        let both = self.new.fingerprint()?.with("base", base);
        let left_out = &self.policy.unwanted;
        Ok(Header::new(if left_out.is_empty() { both } else { both.with("left out", left_out.join(",")) }))
    }

    /// Runs `job` on a gate that goes on from the stored comparisons that still hold.
    fn in_gate<T>(
        &self,
        question: GateQuestion,
        header: &Header,
        observer: &Observer,
        job: impl FnOnce(Gate) -> Result<T>,
    ) -> Result<(T, Journal)> {
        let (base, new) = (&self.base.subject, &self.new);
        let [base_side, new_side] = self.base.sides(new);
        let mut base_oracle = base.oracle(&self.base_inputs, base_side, observer)?;
        let mut new_oracle = new.oracle(&self.new_inputs, new_side, observer)?;
        let mut meter = Meter::new([base_oracle.as_mut() as _, new_oracle.as_mut() as _], self.deadline);
        let inputs = (!new.space.is_table()).then_some(&self.new_inputs);
        let resumed = self.store.resume(JournalKind::Comparisons, header, &base.space.domain, inputs, |candidate| {
            self.find_change(candidate, &mut meter)
        })?;
        if let Some(reason) = &resumed.passed_over {
            observer.note(format!("earlier comparisons are not reused, since {reason}"));
        }
        let answer = job(Gate::new([&base.space, &new.space], meter, question, resumed.ledger, observer.clone()))?;
        resumed.journal.close()?;
        Ok((answer, resumed.journal))
    }

    /// Why stored comparisons no longer hold, if they do not.
    fn find_change(&self, candidate: &Candidate, meter: &mut Meter) -> Result<Option<String>> {
        if self.new.space.is_table() || candidate.mentioned_change.is_some() {
            return Ok(candidate.mentioned_change.clone());
        }
        // Each shard's values are in the units of its own machine, so no run here can check them.
        if candidate.is_merged {
            return Ok(candidate.inputs_differ.then(|| "something that the subject may read has changed".into()));
        }
        let recheck = Recheck { context: context(candidate), deadline: self.deadline };
        for (side, subject) in [(1, &self.new), (0, &self.base.subject)] {
            let stored = stored_in_comparisons(candidate.ledger.comparisons(), side);
            if let Some(change) = recheck.find_change(meter, side, &subject.space, &stored)? {
                return Ok(Some(change));
            }
        }
        Ok(None)
    }
}
