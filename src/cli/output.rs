//! Where and how results are printed, and the exit code.

use super::progress::{Progress, Verbosity};
use crate::error::{At, Result};
use crate::files::write_atomically;
use crate::job::SavedModel;
use crate::output_folder::{MODEL, PAGE};
use crate::progress::Observer;
use crate::report::{Length, Report, StudyReport, page};
use std::io::Write;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// One JSON document on stdout
    #[arg(long, global = true)]
    json: bool,
    /// The report as Markdown
    #[arg(long, global = true, conflicts_with = "json")]
    markdown: bool,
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

/// The exit code of a job that gave a result. An error has its own.
#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Regression = 1,
    LimitReached = 3,
}

impl Exit {
    pub fn of_completeness(is_complete: bool) -> Exit {
        if is_complete { Exit::Done } else { Exit::LimitReached }
    }
}

pub struct Output {
    flags: OutputFlags,
    progress: Progress,
}

impl Output {
    pub fn new(flags: OutputFlags) -> Output {
        let choices = [anstream::ColorChoice::Auto, anstream::ColorChoice::Always, anstream::ColorChoice::Never];
        choices[flags.color as usize].write_global();
        let verbosity = match flags {
            OutputFlags { quiet: true, .. } => Verbosity::Quiet,
            OutputFlags { verbose: 1.., .. } => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        Output { flags, progress: Progress::new(verbosity) }
    }

    pub fn is_json(&self) -> bool {
        self.flags.json
    }

    /// Shows a job's events on standard error.
    pub fn observer(&self) -> Observer {
        let progress = self.progress.clone();
        Observer::new(move |event| progress.show(event))
    }

    /// A line on standard error.
    pub fn say(&self, verb: &str, text: &str) {
        self.progress.say(verb, text);
    }

    /// Prints a result in the form that was asked for.
    pub fn show(&self, report: &impl Report) -> Result<Exit> {
        self.progress.clear_bar();
        if self.flags.json {
            print(report.json().as_bytes())?;
        } else if self.flags.markdown {
            print(report.markdown().as_bytes())?;
        } else {
            allow_closed_pipe(anstream::stdout().write_all(report.terminal().as_bytes()))?;
        }
        Ok(Exit::Done)
    }

    /// Writes the page beside a model.
    pub fn add_page(&self, model: &SavedModel) -> Result<()> {
        if let Some(kept) = &model.kept_model {
            self.say("Kept", &format!("the model before this one, as {}", kept.display()));
        }
        write_atomically(&model.out_dir.join(PAGE), page(&model.findings).as_bytes())
    }

    /// Ends a job whose result is a model.
    pub fn show_model(&self, model: &SavedModel) -> Result<Exit> {
        self.add_page(model)?;
        self.show(&StudyReport { findings: &model.findings, length: Length::OneScreen })?;
        self.say("Saved", &format!("{}, with {PAGE} beside it", model.out_dir.join(MODEL).display()));
        Ok(Exit::of_completeness(model.findings.is_complete()))
    }
}

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout();
    allow_closed_pipe(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// A reader such as `head` that has seen enough is no failure.
fn allow_closed_pipe(result: std::io::Result<()>) -> Result<()> {
    result
        .or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
        .at("standard output")
}
