//! The main job, and `fit`.

use super::oracles::Side;
use super::output::Output;
use super::settings::{MetricFlags, Settings, duration};
use super::shard::ShardFlag;
use super::subject::{Subject, default_out, read_table};
use crate::error::{Error, Result, refuse};
use crate::inputs::{Inputs, Origin};
use crate::metric::{HigherIsBetter, Metric};
use crate::numbers::{count, counted};
use crate::oracle::process;
use crate::report::page::page;
use crate::report::progress::{Progress, Volume};
use crate::report::summary::Length;
use crate::report::{json, summary};
use crate::store::journal::{self, Appender, Header, MEASUREMENTS};
use crate::store::reuse::Candidate;
use crate::store::{self, Store};
use crate::study::ledger::Record;
use crate::study::recheck::{Recheck, known_in};
use crate::study::shard::common_plan;
use crate::study::{self, Findings, Goal, Paper, Session};
use std::path::PathBuf;
use std::time::Instant;

const MOST_SHARED_DRAWS: usize = 10_000;

#[derive(clap::Args)]
pub struct StudyArgs {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    paper: PaperFlags,
    #[command(flatten)]
    shard: ShardFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Algorithm {
    /// Bayesian Fourier regression: about a hundred builds
    #[value(alias = "default")]
    Bayes,
    /// Algorithm 1 of the paper: tens of thousands
    Paper,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The paper's algorithm")]
struct PaperFlags {
    /// The learner
    #[arg(long, value_enum, default_value = "bayes")]
    algorithm: Algorithm,
    /// The sparsity to start with [default: 1]
    #[arg(long)]
    t0: Option<f64>,
    /// The factor by which the sparsity grows [default: 2]
    #[arg(long)]
    inc: Option<f64>,
    /// Only coefficients of at most this many options
    #[arg(long, value_name = "N")]
    max_degree: Option<usize>,
    /// The values to normalise by [default: the range seen]
    #[arg(long, value_name = "LO..HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<(f64, f64)>,
}

fn parse_range(text: &str) -> Result<(f64, f64), &'static str> {
    let range =
        text.split_once("..").and_then(|(low, high)| Some((low.parse::<f64>().ok()?, high.parse::<f64>().ok()?)));
    range
        .filter(|(low, high)| low < high && (high - low).is_finite())
        .ok_or("expected two numbers, the lower first, such as 0..500")
}

impl PaperFlags {
    fn paper(&self) -> Result<Option<Paper>> {
        let usual = Paper::default();
        match self.algorithm {
            Algorithm::Paper => Ok(Some(Paper {
                t0: self.t0.unwrap_or(usual.t0),
                inc: self.inc.unwrap_or(usual.inc),
                max_degree: self.max_degree,
                range: self.range,
            })),
            _ if self.t0.or(self.inc).is_some() || self.max_degree.is_some() || self.range.is_some() => {
                refuse!("--t0, --inc, --max-degree and --range go with --algorithm paper")
            }
            _ => Ok(None),
        }
    }
}

pub fn goal(settings: &Settings) -> Result<Goal> {
    let usual = Goal::default();
    Goal { gamma: settings.effort.gamma.unwrap_or(usual.gamma), delta: settings.effort.delta.unwrap_or(usual.delta) }
        .checked()
}

/// Starts the clock of `--time-limit`.
pub fn deadline(settings: &Settings) -> Result<Option<Instant>> {
    let deadline = duration("time-limit", settings.effort.time_limit.as_ref())?.map(|limit| Instant::now() + limit);
    Ok(deadline.inspect(|deadline| process::set_deadline(*deadline)))
}

/// The stored ledger that still holds, or else a new one.
fn resume(
    session: &mut Session,
    store: &Store,
    header: &Header,
    inputs: Option<&Inputs>,
    volume: Volume,
) -> Result<Appender> {
    let resumed =
        store.resume(MEASUREMENTS, header, inputs, |Candidate { path, records, recheck, mentioned_change }| {
            let ledger = journal::replay(path, records, &session.space.domain)?;
            // After failures, the change is likely their cure, such as a server's address. A close check settles that.
            if let Some(change) = mentioned_change.filter(|_| ledger.failures().all(|(_, failure)| failure.lasting)) {
                return Ok(Err(change));
            } else if inputs.is_none() || ledger.is_just_merged() && !recheck.is_doubtful {
                return Ok(Ok(ledger));
            }
            volume.say("Checking", "whether the earlier measurements still hold");
            let recheck = Recheck { deadline: session.deadline, ..recheck };
            Ok(recheck.find_change(session.oracle, session.space, &known_in(&ledger))?.map_or(Ok(ledger), Err))
        })?;
    if let Some(reason) = &resumed.passed_over {
        volume.say("Note", &format!("earlier measurements are kept but not reused, since {reason}"));
    }
    if let Some(ledger) = resumed.earlier {
        session.ledger = ledger;
    }
    resumed.appender.attach(&mut session.ledger, store.logs());
    if session.ledger.is_just_merged() {
        session.ledger.append(Record::Continued)?;
    }
    Ok(resumed.appender)
}

/// Runs `job` on the subject's oracle and its stored ledger. Also gives the files that were measured.
pub fn in_session<T>(
    subject: &Subject,
    store: &Store,
    header: &Header,
    volume: Volume,
    job: impl FnOnce(&mut Session, &Progress) -> Result<T>,
) -> Result<(T, Origin)> {
    let effort = &subject.settings.effort;
    let _lock = subject.lock_builds(false, volume)?;
    let (progress, inputs) = (Progress::new(volume), subject.inputs()?);
    let mut oracle = subject.oracle(&inputs, Side::working_tree(), &progress)?;
    let mut session = Session::new(&subject.space, oracle.as_mut());
    session.budget = effort.budget.map_or(session.budget, usize::from);
    session.deadline = deadline(&subject.settings)?;
    session.seed = effort.seed.unwrap_or(0);
    session.unwanted = subject.unwanted();
    session.higher_is_better = subject.settings.metrics.higher_is_better();
    let journal = resume(&mut session, store, header, Some(&inputs).filter(|_| !subject.space.is_table()), volume)?;
    session.watcher = Box::new(|status| progress.show(status));
    let result = session.retry_failures().and_then(|reopened| {
        if reopened > 0 {
            progress.say(
                "Note",
                &format!("{} that failed earlier will be measured again", counted(reopened, "feature set")),
            );
        }
        job(&mut session, &progress)
    });
    let closed = journal.close();
    let answer = result.map_err(|error| match error {
        Error::Unmeasurable(reason) if store.logs().exists() => {
            Error::Unmeasurable(format!("{reason}\nthe logs are in {}", store.logs().display()))
        }
        other => other,
    })?;
    closed?;
    if session.ledger.runs().is_empty() {
        journal.drop_runs()?;
    }
    Ok((answer, Origin::of(&inputs, &store.dir)))
}

pub fn run(StudyArgs { settings, paper, shard }: StudyArgs, output: Output) -> Result<u8> {
    let (paper, volume) = (paper.paper()?, output.volume());
    goal(&settings)?;
    let mut subject = Subject::open(settings, &[], volume)?;
    let goal = goal(&subject.settings)?;
    let header = Header::new(subject.fingerprint()?);
    let store = Store::open(&subject.out_dir()?)?;
    let (effort, space) = (&subject.settings.effort, &subject.space);
    if let Some(share) = shard.shard {
        let (Some(draws), None) = (effort.budget.filter(|draws| draws.get() <= MOST_SHARED_DRAWS), paper) else {
            refuse!(
                "--shard needs --budget, the draws of all shards together (at most {MOST_SHARED_DRAWS}), and the default algorithm"
            );
        };
        let common = common_plan(space, effort.seed.unwrap_or(0), goal.gamma, draws.get());
        let header = shard.header(header, common.seed, &format!("{draws} {}", goal.gamma), Some(common.clone()));
        let (measured, _) = in_session(&subject, &store, &header, volume, |session, _| {
            session.measure_share(&common, share.index, share.count)
        })?;
        return share.finish(measured, &store, output);
    }
    let (findings, origin) = in_session(&subject, &store, &header, volume, |session, _| {
        let findings = match paper {
            Some(paper) => {
                session.budget = effort.budget.map_or(usize::MAX, usize::from);
                volume.say(
                    "Note",
                    &format!(
                        "Algorithm 1 needs {} builds for its first round",
                        count(paper.first_round(space.domain.count(), space.width(), goal))
                    ),
                );
                session.follow_paper(paper, goal)
            }
            None if effort.budget.is_some() && effort.gamma.is_none() => session.explore(),
            None => session.certify(goal),
        }?;
        check_metrics(&subject, session).map(|()| findings)
    })?;
    finish(&subject.label(findings, origin), &store, output)
}

/// Refuses a metric that was asked for by name and that no run gave.
pub fn check_metrics(subject: &Subject, session: &Session) -> Result<()> {
    let given = session.ledger.metrics().iter().map(|metric| metric.name.as_str());
    subject.wanted.check_given(&given.collect::<Vec<_>>())?;
    check_directions(&session.higher_is_better, &session.metrics())
}

fn check_directions(higher: &HigherIsBetter, metrics: &[Metric]) -> Result<()> {
    higher.check(&metrics.iter().map(|metric| (&*metric.name, &*metric.unit)).collect::<Vec<_>>())
}

pub fn save(findings: &Findings, store: &Store, volume: Volume) -> Result<()> {
    if let Some(kept) = store.replace_model(findings)? {
        volume.say("Kept", &format!("the model before this one, as {}", kept.display()));
    }
    store::write_whole(&store.dir.join(store::PAGE), page(findings).as_bytes())
}

fn finish(findings: &Findings, store: &Store, output: Output) -> Result<u8> {
    save(findings, store, output.volume())?;
    output.show(|| json::findings(findings), || summary::document(findings, Length::OneScreen))?;
    output
        .volume()
        .say("Saved", &format!("{}, with {} beside it", store.dir.join(store::MODEL).display(), store::PAGE));
    Ok(if findings.is_complete() { 0 } else { 3 })
}

#[derive(clap::Args)]
pub struct FitArgs {
    /// A row for each measurement, with a column for each option and metric
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// The folder for model.json [default: under fourier.out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Accepted as everywhere; a fit is the same for every seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    metrics: MetricFlags,
}

pub fn fit(FitArgs { file, out, metrics, .. }: FitArgs, output: Output) -> Result<u8> {
    let higher = metrics.higher_is_better();
    let table = read_table(&file, &Settings { metrics, ..Settings::default() }, &[], output.volume())?;
    check_directions(&higher, &table.metrics)?;
    let name = format!("fit-{}", file.file_stem().unwrap_or_default().display());
    let store = Store::open(&out.map_or_else(|| default_out(".".as_ref(), &name), Ok)?)?;
    let subject = file.file_name().unwrap_or_default().display().to_string();
    let origin = Some(Origin::of(&Inputs::of_file(&file)?, &store.dir));
    finish(&Findings { subject, origin, ..study::fit(&table, &higher)? }, &store, output)
}
