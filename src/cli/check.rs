//! `check`: the regression gate.

use super::base::Base;
use super::gate_settings::{check_names, domain, policy};
use super::output::Output;
use super::settings::{GateFlags, Settings};
use super::shard::ShardFlag;
use super::study::deadline;
use super::subject::Subject;
use crate::error::{At, Result};
use crate::inputs::Inputs;
use crate::report::gate::GateReport;
use crate::report::progress::{Progress, Volume};
use crate::store::fingerprint::Fingerprint;
use crate::store::journal::{Appender, COMPARISONS, Header, log_name};
use crate::store::reuse::Candidate;
use crate::store::{Store, write_whole};
use crate::study::gate::{Comparisons, Gate, Policy, Verdict};
use crate::study::recheck::Recheck;
use itertools::Itertools;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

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

/// What comparisons depend on, besides the new revision's inputs.
fn header(base: &Base, [of_base, of_new]: [Fingerprint; 2], policy: &Policy) -> Header {
    let revision = base.checkout.as_ref().map(|checkout| {
        let changes = checkout.changes.iter().map(|(path, hash)| (path.to_string_lossy(), hash)).collect_vec();
        json!([checkout.commit, changes, of_base.part("toolchain")]).to_string()
    });
    Header::new(
        of_new.with("base", revision.unwrap_or_else(|| of_base.id())).with("left out", policy.unwanted.join(",")),
    )
}

/// Goes on from the comparisons of an earlier run that still hold, and stores those that follow.
fn resume(
    gate: &mut Gate,
    store: &Store,
    header: &Header,
    inputs: Option<&Inputs>,
    deadline: Option<Instant>,
    volume: Volume,
) -> Result<Appender> {
    let resumed =
        store.resume(COMPARISONS, header, inputs, |Candidate { records, recheck, mentioned_change, .. }| {
            let earlier = Comparisons::from_iter(records);
            let change = match recheck.is_merged {
                _ if inputs.is_none() || mentioned_change.is_some() => mentioned_change,
                // Each shard's values are in the units of its own machine.
                true => recheck.is_doubtful.then(|| "something that the subject may read has changed".to_owned()),
                false => gate.find_change(&earlier, &Recheck { deadline, ..recheck })?,
            };
            Ok(change.map_or(Ok(earlier), Err))
        })?;
    if let Some(reason) = &resumed.passed_over {
        volume.say("Note", &format!("earlier comparisons are not reused, since {reason}"));
    }
    gate.resume(resumed.earlier.unwrap_or_default());
    let (logs, appender) = (store.logs(), resumed.appender.clone());
    gate.sink = Box::new(move |pair, comparison| {
        if let Some(failure) = comparison.breakage() {
            crate::store::write_log(&logs.join(log_name(&pair[1])), failure)?;
        }
        appender.append(&(pair, comparison))
    });
    Ok(resumed.appender)
}

pub fn run(mut args: CheckArgs, output: Output, words: &[String]) -> Result<u8> {
    let volume = output.volume();
    let flags = Settings { gate: std::mem::take(&mut args.gate), ..std::mem::take(&mut args.settings) };
    let mut new = Subject::open(flags, &[], volume)?;
    let (policy, new_print) = (policy(&new)?, new.fingerprint()?);
    let store = Store::open(&new.out_dir()?)?;
    let _lock = new.lock_builds(true, volume)?;
    let mut base = match (&args.base, &args.base_table) {
        (Some(revision), _) => Base::of_revision(revision, &mut new)?,
        (None, table) => Base::of_table(table.as_ref().expect("clap requires one of the two"), &new, volume)?,
    };
    let fingerprints = [base.subject.fingerprint()?, new_print];
    let (progress, deadline) = (Progress::new(volume), deadline(&new.settings)?);
    base.settle_ignored_files(&new, &progress)?;
    let (base_inputs, new_inputs, checkout) = (base.subject.inputs()?, new.inputs()?, base.checkout.as_ref());
    let check_apart = || checkout.map_or(Ok(()), |checkout| checkout.check_apart(&base_inputs));
    check_apart()?;
    let [base_side, new_side] = base.sides(&new);
    let mut oracles =
        [base.subject.oracle(&base_inputs, base_side, &progress)?, new.oracle(&new_inputs, new_side, &progress)?];
    // Draws that follow the base's commit change from one base to the next, yet let its builds be reused.
    let of_commit = checkout.and_then(|checkout| u64::from_str_radix(&checkout.commit[..12], 16).ok());
    let (effort, seed) = (&new.settings.effort, new.settings.effort.seed.or(of_commit).unwrap_or(0));
    let spaces = [&base.subject.space, &new.space];
    let mut gate = Gate::new(spaces, oracles.each_mut().map(|oracle| oracle.as_mut() as _), policy.clone(), seed);
    let (domain, with_defaults) = domain(&base.subject, &new, args.exactly.as_ref())?;
    (gate.domain, gate.with_defaults) = (domain, gate.with_defaults && with_defaults);
    gate.may_remove_metrics = args.exactly.is_none();
    gate.named_metrics.clone_from(&new.wanted.names);
    gate.budget = effort.budget.map_or(gate.budget.max(2 * gate.needed()), usize::from);
    gate.watcher = Box::new(move |status| progress.show(status));

    let draws = effort.budget.map_or(gate.needed(), usize::from);
    let question = json!([policy, new.settings.gate.accept, draws]).to_string();
    let header = args.shard.header(header(&base, fingerprints, &policy), seed, &question, None);
    let journal = resume(&mut gate, &store, &header, checkout.and(Some(&new_inputs)), deadline, volume)?;
    if let Some(share) = args.shard.shard {
        let measured = gate.measure_share(share.index, share.count, draws)?;
        journal.close()?;
        check_apart()?;
        drop(oracles);
        return share.finish(measured, &store, output);
    }
    let outcome = gate.judge()?;
    journal.close()?;
    // This clears the progress bar.
    drop(oracles);
    // A verdict is reached once. Only a run that was cut short, or merged shards, leave something to go on from.
    let is_merged = store.journals(COMPARISONS, &header)?.iter().all(|own| *own != journal.path);
    let leak = check_apart()
        .and_then(|()| if outcome.verdict == Verdict::Pass { base.check_pass(&base_inputs) } else { Ok(()) });
    if leak.is_err() || outcome.verdict != Verdict::Inconclusive && !is_merged {
        std::fs::remove_file(&journal.path).at(&journal.path)?;
    }
    leak?;
    check_names(&new, &policy, &outcome)?;
    let untracked = checkout.iter().flat_map(|checkout| &checkout.untracked);
    let report = GateReport {
        title: &new.title,
        base: args.base.as_ref().unwrap_or(&base.subject.title),
        spaces,
        policy: &policy,
        accepted: &new.settings.gate.accept,
        outcome: &outcome,
        untracked: untracked.map(|path| path.display().to_string()).collect(),
        size_of: new.size_of(),
        command: command_line(words),
    };
    output.show(|| report.json(), || report.document())?;
    args.files.write(&report, volume)?;
    Ok([0, 1, 3][outcome.verdict as usize])
}

impl CiFlags {
    fn write(&self, report: &GateReport, volume: Volume) -> Result<()> {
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
        let files = [(&self.bencher, report.bencher()), (&self.github_benchmark, report.github_benchmark().into())];
        for (path, json) in files.into_iter().filter_map(|(path, json)| Some((path.as_ref()?, json))) {
            if json == json!([]) || json == json!({}) {
                volume.say(
                    "Warning",
                    &format!("{} is not written, since nothing was measured on both sides", path.display()),
                );
            } else {
                write_whole(path, format!("{json:#}\n").as_bytes())?;
            }
        }
        Ok(())
    }
}
