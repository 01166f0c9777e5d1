//! The main job: what each feature costs.

use super::session::{SavedModel, StoredSubject};
use super::shard::{Shard, shard_header};
use crate::error::{Result, refuse};
use crate::measure::{DEFAULT_BUDGET, ShardId};
use crate::numbers::count;
use crate::progress::Observer;
use crate::settings::Settings;
use crate::strategy::Paper;
use crate::strategy::shard::common_plan;
use crate::subject::Subject;

/// Every shard's header holds all of the draws.
const MOST_SHARED_DRAWS: usize = 10_000;

/// What [`study`] is asked.
#[derive(Clone, Debug, Default)]
pub struct StudyOptions {
    pub settings: Settings,
    /// Runs Algorithm 1 of the paper with these parameters, in place of the usual learner.
    pub paper: Option<Paper>,
}

/// Measures until every metric's model is certified, and saves it. With a budget and no γ, it spends the budget on the
/// most accurate model instead. It goes on from what earlier jobs stored.
///
/// A budget or a time limit that runs out is no error: see [`Findings::is_complete`](crate::Findings::is_complete).
///
/// ```standalone_crate
/// use cargo_fourier::Observer;
/// use cargo_fourier::job::{self, StudyOptions};
///
/// cargo_fourier::init();
/// # let _package = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/job/example_package.rs.in"));
/// let mut options = StudyOptions::default();
/// options.settings.subject.bin = Some("app".into());
/// let findings = job::study(options, &Observer::new(|event| eprintln!("{event:?}")))?.findings;
///
/// assert!(findings.is_complete());
/// let largest = &findings.metrics[0].effects[0];
/// assert_eq!(findings.space.label(largest.options[0]), "checked");
/// assert_eq!((100.0 * largest.change).round(), 200.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn study(StudyOptions { settings, paper }: StudyOptions, observer: &Observer) -> Result<SavedModel> {
    let stored = open(settings, observer)?;
    let (effort, space) = (&stored.subject.settings.effort, &stored.subject.space);
    let goal = effort.goal()?;
    let usual_budget = if paper.is_some() { usize::MAX } else { DEFAULT_BUDGET };
    let findings = stored.in_session(effort.budget.map_or(usual_budget, usize::from), |session| {
        let findings = match paper {
            Some(paper) => {
                let builds = count(paper.first_round(space.domain.count(), space.width(), goal));
                observer.note(format!("Algorithm 1 needs {builds} builds for its first round"));
                session.follow_paper(paper, goal)?
            }
            None if effort.budget.is_some() && effort.gamma.is_none() => session.explore()?,
            None => session.certify(goal)?,
        };
        stored.check_metrics(session).map(|()| findings)
    })?;
    stored.save(findings)
}

/// Measures one share of a study's first draws, for [`merge`](super::merge). The budget is that of all shards together.
pub fn study_shard(
    StudyOptions { settings, paper }: StudyOptions,
    shard_id: ShardId,
    observer: &Observer,
) -> Result<Shard> {
    let mut stored = open(settings, observer)?;
    let effort = &stored.subject.settings.effort;
    let (Some(draws), None) = (effort.budget.filter(|draws| draws.get() <= MOST_SHARED_DRAWS), paper) else {
        refuse!(
            "--shard needs --budget, the draws of all shards together (at most {MOST_SHARED_DRAWS}), and the default \
             algorithm"
        );
    };
    let (seed, gamma) = (effort.seed.unwrap_or(0), effort.goal()?.gamma);
    let common = common_plan(&stored.subject.space, seed, gamma, draws.get());
    stored.header = shard_header(stored.header, shard_id, seed, &format!("{draws} {gamma}"), Some(common.clone()));
    let measured = stored.in_session(usize::MAX, |session| session.measure_share(&common, shard_id))?;
    Ok(Shard { id: shard_id, measured, out_dir: stored.store.dir })
}

fn open(settings: Settings, observer: &Observer) -> Result<StoredSubject> {
    // A wrong goal is refused before any slow step, whether it is given here or in a file.
    settings.effort.goal()?;
    let subject = Subject::open(settings, &[], observer)?;
    subject.settings.effort.goal()?;
    StoredSubject::open(subject, observer)
}
