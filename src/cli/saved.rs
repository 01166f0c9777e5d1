//! `report`: a saved model, shown again without measuring.

use super::output::Output;
use crate::error::{At, Result, refuse};
use crate::report::page::page;
use crate::report::summary::Length;
use crate::report::{export, json, summary};
use crate::store::{self, MODEL};
use crate::study::Findings;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ModelFlags {
    /// A model.json, or its folder [default: the only one under fourier.out]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Only this metric; repeatable
    #[arg(long, value_name = "NAME")]
    metric: Vec<String>,
}

impl ModelFlags {
    fn path(&self) -> Result<PathBuf> {
        let nearby =
            std::fs::read_dir("fourier.out").into_iter().flatten().flatten().map(|entry| entry.path().join(MODEL));
        match (&self.model, nearby.filter(|path| path.exists()).collect::<Vec<_>>().as_slice()) {
            (Some(path), _) | (None, [path]) => Ok(if path.is_dir() { path.join(MODEL) } else { path.clone() }),
            (None, []) => refuse!("there is no model under fourier.out; run a study, or pass --model"),
            (None, several) => refuse!(
                "choose a model with --model: {}",
                itertools::join(several.iter().map(|path| path.display()), ", ")
            ),
        }
    }

    pub fn load(&self) -> Result<Findings> {
        let mut findings = store::load_model(&self.path()?)?;
        findings.select(&self.metric).map(|()| findings)
    }
}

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

pub fn report(args: ReportArgs, output: Output) -> Result<u8> {
    let findings = args.model.load()?;
    let beside_model = args.model.path()?.with_file_name(store::PAGE);
    if let Some(path) = args.html.as_ref().or(args.open.then_some(&beside_model)) {
        store::write_whole(path, page(&findings).as_bytes())?;
        output.volume().say("Saved", &path.display().to_string());
        if args.open {
            opener::open_browser(path).map_err(std::io::Error::other).at(path)?;
        }
    }
    if let Some(path) = &args.csv {
        store::write_whole(path, &export::csv(&findings).at(path)?)?;
        output.volume().say("Saved", &path.display().to_string());
    }
    output.show(|| json::findings(&findings), || summary::document(&findings, Length::Full))?;
    Ok(0)
}
