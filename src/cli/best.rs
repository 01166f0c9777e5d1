//! `best`.

use super::flags::SettingFlags;
use super::output::{Exit, Output};
use crate::error::Result;
use crate::job::{self, BestOptions};
use crate::strategy::best::MetricLimit;

#[derive(clap::Args)]
pub struct BestArgs {
    /// Features that the winner must have
    #[arg(long, value_name = "FEATURES")]
    require: Vec<String>,
    /// Features that the winner must not have
    #[arg(long, value_name = "FEATURES")]
    forbid: Vec<String>,
    /// A limit on another metric, such as 'size<=2MB'; repeatable
    #[arg(long, value_name = "BOUND")]
    limit: Vec<MetricLimit>,
    /// A shell command that the winner must pass, such as 'cargo test --no-default-features --features {features}'
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn run(BestArgs { require, forbid, limit, verify, settings }: BestArgs, output: &Output) -> Result<Exit> {
    let options = BestOptions { settings: settings.into(), require, forbid, limits: limit, verify };
    let best = job::best(options, &output.observer())?;
    best.model.iter().try_for_each(|model| output.add_page(model))?;
    output.show(&best)?;
    Ok(Exit::of_completeness(best.is_complete()))
}
