//! Where and how results are printed.

use crate::error::{At, Result};
use crate::report::document::Document;
use crate::report::progress::Volume;
use std::io::Write;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// One JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// The report as Markdown
    #[arg(long, global = true, conflicts_with = "json")]
    pub markdown: bool,
    /// No progress and no notes
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// A line for every batch and build
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", env = "CARGO_TERM_COLOR", hide_env = true)]
    color: clap::ColorChoice,
}

impl Output {
    pub fn apply_color(self) {
        let choices = [anstream::ColorChoice::Auto, anstream::ColorChoice::Always, anstream::ColorChoice::Never];
        choices[self.color as usize].write_global();
    }

    pub fn volume(self) -> Volume {
        if self.quiet {
            Volume::Quiet
        } else if self.verbose > 0 {
            Volume::Verbose
        } else {
            Volume::Normal
        }
    }

    /// Prints a result in the form that was asked for.
    pub fn show(self, json: impl FnOnce() -> serde_json::Value, document: impl FnOnce() -> Document) -> Result<()> {
        if self.json {
            print(format!("{:#}\n", json()).as_bytes())
        } else if self.markdown {
            print(document().markdown().as_bytes())
        } else {
            forgive_closed_pipe(anstream::stdout().write_all(document().terminal().as_bytes()))
        }
    }
}

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout();
    forgive_closed_pipe(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// A reader such as `head` that has seen enough is no failure.
fn forgive_closed_pipe(result: std::io::Result<()>) -> Result<()> {
    result
        .or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
        .at("standard output")
}
