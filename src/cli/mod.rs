//! The command line: it reads the arguments, calls a job, and prints. Nothing else knows clap.

mod arguments;
mod best;
mod check;
mod commands;
mod completions;
mod fit;
mod flags;
mod model_flags;
mod output;
mod predict;
mod progress;
mod report;
mod study;

use crate::error::{At, Result};
use crate::init::init;
use crate::oracle::process::handle_interrupts;
use crate::report::document::printable_lines;
use arguments::Cli;
use clap::CommandFactory;
use output::{Exit, Output};
use std::io::Write;
use std::process::ExitCode;

/// The whole program.
pub fn main() -> ExitCode {
    init();
    match Cli::read(std::env::args_os().collect()).and_then(run) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            let style = anstyle::AnsiColor::Red.on_default().bold();
            let _ = writeln!(anstream::stderr(), "{style}error{style:#}: {}", printable_lines(&error.to_string()));
            ExitCode::from(error.exit_code())
        }
    }
}

fn run(Cli { command, study, output, words }: Cli) -> Result<Exit> {
    let output = Output::new(output);
    handle_interrupts().at("signals")?;
    match command {
        Some(command) => command.run(&output, &words, Cli::command),
        None => study::run(study, &output),
    }
}
