//! `report`.

use super::model_flags::ModelFlags;
use super::output::{Exit, Output};
use crate::error::{At, Result, refuse};
use crate::files::write_atomically;
use crate::job::{self, Loaded};
use crate::output_folder::PAGE;
use crate::report::{Length, StudyReport, measurements_csv, page};
use std::env::VarError;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    model: ModelFlags,
    /// Write the report as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Open the HTML report in a browser
    #[arg(long)]
    open: bool,
    /// Write the measurements as CSV, which `fit` reads
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

pub fn run(args: ReportArgs, output: &Output) -> Result<Exit> {
    let Loaded { findings, path: model } = job::load(args.model.into())?;
    if let Some(path) = &args.html.or(args.open.then(|| model.with_file_name(PAGE))) {
        write_atomically(path, page(&findings).as_bytes())?;
        output.say("Saved", &path.display().to_string());
        if args.open {
            open_in_browser(path)?;
        }
    }
    if let Some(path) = &args.csv {
        write_atomically(path, &measurements_csv(&findings))?;
        output.say("Saved", &path.display().to_string());
    }
    output.show(&StudyReport { findings: &findings, length: Length::Full })
}

fn open_in_browser(page: &Path) -> Result<()> {
    match std::env::var("BROWSER") {
        Ok(browser) => open::with_detached(page, &browser).at(browser),
        Err(VarError::NotUnicode(browser)) => refuse!("BROWSER is `{}`, which is not UTF-8", browser.display()),
        Err(VarError::NotPresent) => open::that_detached(page).at(page),
    }
}
