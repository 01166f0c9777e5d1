//! `predict`.

use super::model_flags::ModelFlags;
use super::output::{Exit, Output, print};
use crate::error::Result;
use crate::job;
use crate::report::json::{RowPredictions, Versioned};
use crate::report::predictions_csv;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct PredictArgs {
    #[command(flatten)]
    model: ModelFlags,
    /// The features that are on, with all that they imply. The default ones are off unless `default` is among them
    #[arg(short = 'F', long, group = "what")]
    features: Vec<String>,
    /// Print these rows as CSV with a `predicted` column
    #[arg(long, value_name = "ROWS.csv", group = "what")]
    table: Option<PathBuf>,
}

pub fn run(args: PredictArgs, output: &Output) -> Result<Exit> {
    let findings = job::load(args.model.into())?.findings;
    let unseen = match &args.table {
        Some(path) => {
            let rows = job::predict_rows(&findings, path)?;
            let json = || Versioned::new(RowPredictions::from(&rows)).on_one_line().into_bytes();
            print(&if output.is_json() { json() } else { predictions_csv(&rows) })?;
            rows.unseen
        }
        None => {
            let prediction = job::predict(&findings, &args.features)?;
            output.show(&prediction)?;
            prediction.unseen
        }
    };
    // Rows and JSON have no room for a sentence.
    if let Some(reason) = findings.outdated.as_ref().filter(|_| args.table.is_some() || output.is_json()) {
        output.say("Warning", reason);
    }
    for name in unseen {
        output.say("Warning", &format!("the model never saw `{name}`, so its predictions for that are guesses"));
    }
    Ok(Exit::Done)
}
