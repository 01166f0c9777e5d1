//! `report`: a saved model, shown again without measuring.

use super::output::Output;
use crate::error::{Result, refuse};
use crate::report::summary::Length;
use crate::report::{json, summary};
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
}

pub fn report(args: ReportArgs, output: Output) -> Result<u8> {
    let findings = args.model.load()?;
    output.show(|| json::findings(&findings), || summary::document(&findings, Length::Full))?;
    Ok(0)
}
