//! The command line.

mod best;
mod check;
mod layers;
mod output;
mod predict;
mod saved;
pub mod settings;
mod shard;
mod study;
mod subject;

use crate::error::{At, Result, refuse};
use crate::numbers::count;
use crate::oracle::cargo::project::{CargoFlags, Project};
use crate::oracle::cargo::{helpers, lock_builds};
use crate::oracle::{checkout, process};
use crate::random::stream;
use crate::report;
use clap::{CommandFactory, Parser};
use output::Output;
use settings::Settings;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use subject::Subject;

const MOST_SAMPLED: usize = 5_000_000;

const EXAMPLES: &str = "\
Examples:
  cargo fourier --bench sort                    What does each feature cost?
  cargo fourier --bench sort --budget 30        A quick estimate, with no guarantee
  cargo fourier --lib --metric size --metric build-time
  cargo fourier best --bench sort --require std
  cargo fourier check --bench sort --base origin/main

Exit codes: 0 done, 1 regression, 2 bad input, 3 limit reached, 4 nothing measurable, 130 interrupted";

/// Learns what each Cargo feature costs from about a hundred builds, with a proven error bound
#[derive(Parser)]
#[command(name = "cargo-fourier", bin_name = "cargo fourier", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    study: study::StudyArgs,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the options, the rules, the exact count and the builds to expect; builds nothing
    Space {
        /// Also show this many uniform samples
        #[arg(long, value_name = "K", default_value_t = 0)]
        sample: usize,
        #[command(flatten)]
        settings: Box<Settings>,
    },
    /// Find the best feature set, and confirm it by measuring
    Best(Box<best::BestArgs>),
    /// Fail if some feature combination got worse since another revision
    Check(Box<check::CheckArgs>),
    /// Join the results of shards
    Merge(shard::MergeArgs),
    /// Make a model of measurements that already exist, with an estimated error
    Fit(study::FitArgs),
    /// Predict a feature set, or each row of a table
    Predict(predict::PredictArgs),
    /// Report on a saved model again, without measuring
    Report(saved::ReportArgs),
    /// Remove our builds, and keep the measurements
    Clean(CargoFlags),
    /// Print a completion script for cargo-fourier
    Completions { shell: clap_complete::Shell },
}

/// The whole program. It also runs as a helper of itself, and of Cargo.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let result = if let Some(result) = helper(&arguments) {
        result.at(&arguments[0])
    } else {
        if arguments.get(1).is_some_and(|first| first == "fourier") {
            arguments.remove(1);
        }
        run(Cli::parse_from(arguments))
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let style = anstyle::AnsiColor::Red.on_default().bold();
        let _ = writeln!(
            anstream::stderr(),
            "{style}error{style:#}: {}",
            report::document::printable_lines(&error.to_string())
        );
        error.exit_code()
    }))
}

fn helper(arguments: &[OsString]) -> Option<std::io::Result<u8>> {
    match arguments {
        [name, rest @ ..] if Path::new(name).ends_with(helpers::CAPTURE) => Some(helpers::capture(rest)),
        [name, rest @ ..] if Path::new(name).ends_with(helpers::STOPWATCH) => {
            Some(helpers::stopwatch(name.as_ref(), rest))
        }
        [_, first, rest @ ..] if first == process::SUPERVISE => Some(process::supervise(rest).map(|()| 0)),
        _ => None,
    }
}

fn run(Cli { command, study, output }: Cli) -> Result<u8> {
    output.apply_color();
    process::handle_interrupts().at("signals")?;
    match command {
        None => study::run(study, output),
        Some(Command::Space { sample, settings }) => space(*settings, sample, output),
        Some(Command::Best(args)) => best::run(*args, output),
        Some(Command::Check(args)) => check::run(*args, output),
        Some(Command::Merge(args)) => shard::merge(args, output),
        Some(Command::Fit(args)) => study::fit(args, output),
        Some(Command::Predict(args)) => predict::run(args, output),
        Some(Command::Report(args)) => saved::report(args, output),
        Some(Command::Clean(flags)) => clean(flags, output),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cargo-fourier", &mut script);
            output::print(&script).map(|()| 0)
        }
    }
}

fn space(settings: Settings, sample: usize, output: Output) -> Result<u8> {
    let Subject { settings, title, space, unmeasurable, .. } = Subject::open(settings, &[], output.volume())?;
    let goal = study::goal(&settings)?;
    if sample.saturating_mul(space.features.len().max(5)) > MOST_SAMPLED {
        refuse!("--sample times the number of features is more than the limit of {}", count(MOST_SAMPLED));
    }
    let mut random = stream(settings.effort.seed.unwrap_or(0), "space", 0);
    let samples: Vec<_> = (0..sample).map(|_| space.domain.sample(&mut random)).collect();
    let json = || {
        let (fewest, expected) = goal.expected(space.domain.count(), space.width());
        let samples: Vec<_> = samples.iter().map(|sample| space.names(sample)).collect();
        serde_json::json!({ "space": report::json::space(&space), "samples": samples, "unmeasurable": unmeasurable, "builds": { "fewest": fewest, "expected": expected } })
    };
    output.show(json, || report::space::document(&title, &space, &unmeasurable, goal, &samples)).map(|()| 0)
}

fn clean(flags: CargoFlags, output: Output) -> Result<u8> {
    let project = Project::open(&flags)?;
    let settings = Settings { cargo: flags, ..Settings::default() }
        .over(project.root(), project.package.metadata.get("fourier"))?;
    let dir = Project { flags: settings.cargo, ..project }.work_dir()?;
    if dir.exists() {
        let _lock =
            lock_builds(&dir, || output.volume().say("Blocking", "waiting for a study that is using the builds"))?;
        for dir in [checkout::home(&dir)?, dir.clone()].into_iter().filter(|dir| dir.exists()) {
            std::fs::remove_dir_all(&dir).at(&dir)?;
        }
    }
    output.volume().say("Removed", &format!("{}; the measurements are kept", dir.display()));
    Ok(0)
}
