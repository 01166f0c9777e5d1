//! `check`.

use super::flags::{GateFlags, SettingFlags, ShardFlag};
use super::output::{Exit, Output};
use crate::error::{At, Result};
use crate::files::write_atomically;
use crate::job::{self, Base, CheckOptions};
use crate::report::{CheckReport, Report};
use crate::settings::Settings;
use crate::strategy::gate::GateVerdict;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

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
    settings: SettingFlags,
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

/// `words` is what was typed after the program's name.
pub fn run(args: CheckArgs, output: &Output, words: &[String]) -> Result<Exit> {
    let base = args.base.map(Base::Revision).or(args.base_table.map(Base::Table));
    let options = CheckOptions {
        settings: Settings { gate: args.gate.into(), ..args.settings.into() },
        base: base.expect("clap requires one of the two"),
        exactly: args.exactly,
    };
    if let Some(shard_id) = args.shard.shard {
        return output.show(&job::check_shard(options, shard_id, &output.observer())?);
    }
    let check = job::check(options, &output.observer())?;
    let report = CheckReport { check: &check, command: command_to_repeat(words) };
    output.show(&report)?;
    args.files.write(&report, output)?;
    Ok(match check.result.verdict {
        GateVerdict::Pass => Exit::Done,
        GateVerdict::Regressed => Exit::Regression,
        GateVerdict::Inconclusive => Exit::LimitReached,
    })
}

/// The command that ran the gate, without what only says where its output goes or how much it compares.
fn command_to_repeat(words: &[String]) -> Vec<String> {
    const WITH_VALUE: [&str; 6] = ["--out", "--summary", "--bencher", "--github-benchmark", "--exactly", "--budget"];
    const SWITCHES: [&str; 3] = ["--json", "--markdown", "--annotations"];
    let (own, passed_on) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let is_left_out = |index: usize| {
        let flag = own[index].split('=').next().unwrap_or_default();
        let is_its_value = index > 0 && WITH_VALUE.contains(&&*own[index - 1]);
        WITH_VALUE.contains(&flag) || SWITCHES.contains(&flag) || is_its_value
    };
    let kept = (0..own.len()).filter(|&index| !is_left_out(index)).map(|index| &own[index]);
    ["cargo", "fourier"].into_iter().map(String::from).chain(kept.chain(passed_on).cloned()).collect()
}

impl CiFlags {
    fn write(&self, report: &CheckReport, output: &Output) -> Result<()> {
        if let Some(path) = &self.summary {
            let mut file = File::options().append(true).create(true).open(path).at(path)?;
            file.write_all(report.markdown().as_bytes()).at(path)?;
        }
        if self.annotations {
            let _ = std::io::stderr().write_all(report.annotations().as_bytes());
        }
        for file in [(&self.bencher, report.bencher()), (&self.github_benchmark, report.github_benchmark())] {
            match file {
                (Some(path), Some(json)) => write_atomically(path, json.as_bytes())?,
                (Some(path), None) => {
                    output.say(
                        "Warning",
                        &format!("{} is not written, since nothing was measured on both sides", path.display()),
                    );
                }
                (None, _) => {}
            }
        }
        Ok(())
    }
}
