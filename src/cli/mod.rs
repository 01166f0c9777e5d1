//! The command line.

mod arguments;
mod base;
mod best;
mod check;
mod gate_settings;
mod layers;
mod oracles;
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
use crate::oracle::cargo::{helpers, lock_builds, toolchain};
use crate::oracle::{checkout, process};
use crate::random::stream;
use crate::report;
use arguments::{Cli, Command};
use output::Output;
use settings::Settings;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use subject::Subject;

const MOST_SAMPLED: usize = 5_000_000;

/// The whole program. It also runs as a helper of itself, and of Cargo.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let result = match helper(&arguments) {
        Some(result) => result.at(&arguments[0]),
        None => Cli::read(arguments).and_then(run),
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

fn run(Cli { command, study, output, words }: Cli) -> Result<u8> {
    output.apply_color();
    for name in toolchain::inherited_variables() {
        // SAFETY: no other thread is running yet.
        unsafe { std::env::remove_var(name) };
    }
    process::handle_interrupts().at("signals")?;
    match command {
        None => study::run(study, output),
        Some(Command::Space { sample, settings }) => space(*settings, sample, output),
        Some(Command::Best(args)) => best::run(*args, output),
        Some(Command::Check(args)) => check::run(*args, output, &words),
        Some(Command::Merge(args)) => shard::merge(args, output),
        Some(Command::Fit(args)) => study::fit(args, output),
        Some(Command::Predict(args)) => predict::run(args, output),
        Some(Command::Report(args)) => saved::report(args, output),
        Some(Command::Clean(flags)) => clean(flags, output),
        Some(Command::Completions { shell }) => output::print(Cli::completions(shell).as_bytes()).map(|()| 0),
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
    let settings = Settings { cargo: flags, ..Settings::default() }.over_project(&project)?;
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
