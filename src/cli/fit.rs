//! `fit`.

use super::flags::MetricFlags;
use super::output::{Exit, Output};
use crate::error::Result;
use crate::job::{self, FitOptions};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct FitArgs {
    /// A row for each measurement, with a column for each option and metric
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// The folder for model.json [default: under fourier.out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Accepted as everywhere; a fit is the same for every seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    metrics: MetricFlags,
}

pub fn run(FitArgs { file, out, metrics, .. }: FitArgs, output: &Output) -> Result<Exit> {
    output.show_model(&job::fit(FitOptions { file, metrics: metrics.into(), out }, &output.observer())?)
}
