//! `check`: the regression gate.

use super::output::Output;
use super::settings::{GateFlags, Settings};
use super::shard::ShardFlag;
use super::study::{deadline, goal};
use super::subject::Subject;
use crate::error::{At, Error, Result, refuse};
use crate::metric::Kind;
use crate::oracle::checkout::{self, Checkout};
use crate::report::gate::GateReport;
use crate::report::progress::{Progress, Volume};
use crate::space::{Domain, Formula, parse_rule, split_among};
use crate::store::journal::{COMPARISONS, Header, log_name};
use crate::store::{Store, write_whole};
use crate::study::gate::{Comparison, Gate, Outcome, Pair, Policy, Verdict};
use itertools::Itertools;
use std::io::Write;
use std::path::PathBuf;

/// A build is timed only once, so under the usual threshold even equal code would be too close to call.
const BUILD_TIME_THRESHOLD: f64 = 0.25;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("against").required(true))]
pub struct CheckArgs {
    /// The git revision to compare the working tree with
    #[arg(long, value_name = "REV", group = "against", conflicts_with = "table")]
    base: Option<String>,
    /// The measurements to compare --table with
    #[arg(long, value_name = "OLD.csv", group = "against", requires = "table")]
    base_table: Option<PathBuf>,
    /// Compare only this feature set
    #[arg(long, value_name = "FEATURES")]
    exactly: Option<String>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    files: CiFlags,
    #[command(flatten)]
    shard: ShardFlag,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For CI")]
struct CiFlags {
    /// Append the report as Markdown, such as to $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Print GitHub annotations on stderr
    #[arg(long)]
    annotations: bool,
    /// Write the figures in Bencher Metric Format
    #[arg(long, value_name = "FILE")]
    bencher: Option<PathBuf>,
    /// Write the figures for github-action-benchmark
    #[arg(long, value_name = "FILE")]
    github_benchmark: Option<PathBuf>,
}

/// `10%` or `0.1`. A bare 10 could mean either.
fn share(flag: &str, text: &str) -> Result<f64> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    let share = text
        .trim()
        .strip_suffix('%')
        .map_or_else(|| number(text).filter(|number| *number < 1.0), |percent| Some(number(percent)? / 100.0));
    share.ok_or_else(|| Error::Input(format!("--{flag} takes a percentage such as 10%, not `{text}`")))
}

fn policy(subject: &Subject) -> Result<Policy> {
    let (settings, usual) = (&subject.settings, Policy::default());
    let mut policy = Policy {
        delta: goal(settings)?.delta,
        higher_is_better: settings.metrics.higher_is_better(),
        unwanted: subject.unwanted(),
        ..usual
    };
    if subject.wanted.has(Kind::BuildTime) && settings.gate.threshold.iter().all(|text| text.contains('=')) {
        policy.thresholds.insert(Kind::BuildTime.name().into(), BUILD_TIME_THRESHOLD);
    }
    for text in &settings.gate.threshold {
        match text.rsplit_once('=') {
            Some((metric, text)) => drop(policy.thresholds.insert(metric.to_owned(), share("threshold", text)?)),
            None => policy.threshold = share("threshold", text)?,
        }
    }
    policy.share = settings.gate.share.as_ref().map_or(Ok(policy.share), |text| share("share", text))?;
    if !(0.001..1.0).contains(&policy.share) {
        refuse!("--share must be at least 0.1% and under 100%");
    }
    Ok(policy)
}

/// The base's configurations that still exist and whose slowdown is not accepted.
fn domain(base: &Subject, new: &Subject, exactly: Option<&String>) -> Result<Domain> {
    let (space, off) = (&base.space, |name: &String| !Formula::On(name.clone()));
    if let Some(list) = exactly {
        let names = split_among(std::slice::from_ref(list), |name| space.has(name)).collect_vec();
        let config = space.config(&names)?;
        return space.check(&config, &names).map(|()| Domain::listed(space.width(), vec![config]));
    }
    let removed =
        space.features.iter().map(|feature| &feature.name).filter(|name| space.varies(name) && !new.space.has(name));
    let mut rules = removed.map(off).collect_vec();
    for text in &new.settings.gate.accept {
        let accepted = parse_rule(text)?;
        accepted
            .variables()
            .into_iter()
            .filter(|name| !space.has(name))
            .try_for_each(|name| new.space.feature(name).map(drop))?;
        rules.push(!accepted.substitute(&|name| {
            if space.has(name) { Formula::On(name.clone()) } else { Formula::constant(false) }
        }));
    }
    let domain = space.domain.narrowed(space.resolve(&Formula::All(rules))?)?;
    if domain.is_empty() {
        refuse!("no configuration is left to check: each is accepted, or needs a feature that was removed");
    }
    Ok(domain)
}

/// The command line that ran the gate, without what only says where its output goes.
fn command_line(words: &[String]) -> [Vec<String>; 2] {
    const WITH_VALUE: [&str; 6] = ["--out", "--summary", "--bencher", "--github-benchmark", "--exactly", "--budget"];
    let (own, passed) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let is_output = |index: usize| {
        let flag = own[index].split('=').next().unwrap_or_default();
        WITH_VALUE.contains(&flag)
            || ["--json", "--markdown", "--annotations"].contains(&flag)
            || index > 0 && WITH_VALUE.contains(&&*own[index - 1])
    };
    let kept = (0..own.len()).filter(|&index| !is_output(index)).map(|index| own[index].clone());
    [["cargo".to_owned(), "fourier".to_owned()].into_iter().chain(kept).collect(), passed.to_vec()]
}

/// The base as a subject, with a number that stands for its revision.
fn open_base(args: &CheckArgs, new: &Subject, volume: Volume) -> Result<(Subject, u64)> {
    let Some(revision) = &args.base else {
        let mut settings = new.settings.clone();
        settings.subject.table.clone_from(&args.base_table);
        return Ok((Subject::open(settings, &[], volume)?, 0));
    };
    let project = new.project();
    let checkout = Checkout::find(
        &new.root,
        revision,
        &checkout::home(&project.map_or(Ok(new.root.clone()), |project| project.work_dir())?)?,
    )?;
    checkout.write(project)?;
    let base = new
        .elsewhere(|path| checkout.counterpart(path))
        .map_err(|error| Error::Input(format!("in the base, {revision}: {error}")))?;
    Ok((base, u64::from_str_radix(&checkout.commit[..12], 16).unwrap_or(0)))
}

pub fn run(mut args: CheckArgs, output: Output, words: &[String]) -> Result<u8> {
    let volume = output.volume();
    let flags = Settings { gate: std::mem::take(&mut args.gate), ..std::mem::take(&mut args.settings) };
    let mut new = Subject::open(flags, &[], volume)?;
    let (policy, new_print) = (policy(&new)?, new.fingerprint()?);
    let store = Store::open(&new.out_dir()?)?;
    let _lock = new.lock_builds(true, volume)?;
    let (mut base, revision) = open_base(&args, &new, volume)?;
    let base_print = base.fingerprint()?;
    let progress = Progress::new(volume);
    let mut oracles = [base.oracle(&base_print, "base", &progress)?, new.oracle(&new_print, "work", &progress)?];
    // Draws that follow the base's commit change from one base to the next, yet let its builds be reused.
    let (effort, seed) = (&new.settings.effort, new.settings.effort.seed.unwrap_or(revision));
    let mut gate = Gate::new(
        [&base.space, &new.space],
        oracles.each_mut().map(|oracle| oracle.as_mut() as _),
        policy.clone(),
        seed,
    );
    gate.domain = domain(&base, &new, args.exactly.as_ref())?;
    gate.with_defaults &= args.exactly.as_ref().is_none_or(|list| list == "default");
    gate.budget = effort.budget.map_or(gate.budget.max(2 * gate.needed()), usize::from);
    gate.watcher = Box::new(move |status| progress.show(status));

    let draws = effort.budget.map_or(gate.needed(), usize::from);
    let header = Header::new(new_print.with("base", base_print.on_any_machine().id()));
    let header = args.shard.header(header, seed, &format!("{:?}", (&policy, &new.settings.gate.accept, draws)), None);
    let (earlier, mut appender) = store.journal::<(Pair, Comparison)>(COMPARISONS, &header)?;
    gate.comparisons = earlier.into_iter().collect();
    let logs = store.logs();
    gate.sink = Box::new(move |pair, comparison| {
        if let Some(failure) = comparison.breakage() {
            crate::store::write_log(&logs.join(log_name(&pair[1])), failure)?;
        }
        appender.append(&(pair, comparison))
    });
    deadline(&new.settings)?;
    if let Some(share) = args.shard.shard {
        let measured = gate.measure_share(share.index, share.count, draws)?;
        drop(oracles);
        return share.finish(measured, &store, output);
    }
    let outcome = gate.judge()?;
    // This clears the progress bar.
    drop(oracles);
    // A verdict is reached once. Only a run that was cut short, or merged shards, leave something to go on from.
    let own_journal = store.dir.join(header.file_name(COMPARISONS));
    if outcome.verdict != Verdict::Inconclusive && own_journal.exists() {
        std::fs::remove_file(&own_journal).at(&own_journal)?;
    }
    check_names(&new, &policy, &outcome)?;
    let against = args.base.clone().unwrap_or_else(|| base.title.clone());
    let (spaces, accepted) = ([&base.space, &new.space], &new.settings.gate.accept);
    let report = GateReport {
        title: &new.title,
        base: &against,
        spaces,
        policy: &policy,
        accepted,
        outcome: &outcome,
        command: command_line(words),
    };
    output.show(|| report.json(), || report.document())?;
    args.files.write(&report)?;
    Ok([0, 1, 3][outcome.verdict as usize])
}

/// A metric or a threshold with a misspelt name must not let the gate pass unchecked.
fn check_names(subject: &Subject, policy: &Policy, outcome: &Outcome) -> Result<()> {
    let compared = outcome.comparisons.values().flat_map(|comparison| comparison.metrics.keys());
    let known = compared.chain(outcome.unmatched().into_iter().flatten()).map(String::as_str).unique().collect_vec();
    if outcome.verdict != Verdict::Pass {
        return Ok(());
    }
    subject.wanted.check_given(&known)?;
    let samples = outcome.comparisons.values().flat_map(|comparison| &comparison.metrics);
    policy.higher_is_better.check(&samples.map(|(name, samples)| (&**name, &*samples.unit)).unique().collect_vec())?;
    policy
        .thresholds
        .keys()
        .find(|name| !known.contains(&name.as_str()))
        .map_or(Ok(()), |name| Err(crate::error::unknown("metric", name, &known)))
}

impl CiFlags {
    fn write(&self, report: &GateReport) -> Result<()> {
        if let Some(path) = &self.summary {
            std::fs::File::options()
                .append(true)
                .create(true)
                .open(path)
                .and_then(|mut file| file.write_all(report.document().markdown().as_bytes()))
                .at(path)?;
        }
        if self.annotations {
            let _ = std::io::stderr().write_all(report.annotations().as_bytes());
        }
        let files = [(&self.bencher, report.bencher()), (&self.github_benchmark, report.github_benchmark())];
        files.into_iter().try_for_each(|(path, json)| {
            path.as_ref().map_or(Ok(()), |path| write_whole(path, format!("{json:#}\n").as_bytes()))
        })
    }
}
