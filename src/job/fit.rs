//! A model of measurements that already exist.

use super::session::SavedModel;
use crate::error::Result;
use crate::findings::{Findings, Provenance};
use crate::oracle::inputs::{Inputs, RecordedInputs};
use crate::progress::Observer;
use crate::settings::{MetricSettings, Rules};
use crate::store::Store;
use crate::strategy;
use crate::subject::read_table;
use std::path::PathBuf;

/// What [`fit`] is asked.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    /// A CSV file with a row for each measurement, and a column for each option and metric.
    pub file: PathBuf,
    pub metrics: MetricSettings,
    /// The output folder. By default it is under `fourier.out`.
    pub out: Option<PathBuf>,
}

/// Models the rows of a table, and saves the model. They may not be random, so its error is only an estimate.
///
/// ```
/// use cargo_fourier::Observer;
/// use cargo_fourier::job::{self, FitOptions};
///
/// let folder = tempfile::tempdir()?;
/// let file = folder.path().join("runs.csv");
/// std::fs::write(&file, "cache,tls,time\n0,0,80 ms\n1,0,40 ms\n0,1,100 ms\n1,1,50 ms\n")?;
/// let options = FitOptions { file, out: Some(folder.path().join("model")), ..FitOptions::default() };
/// let findings = job::fit(options, &Observer::default())?.findings;
///
/// assert!(findings.metrics[0].certificate.is_none());
/// assert_eq!(job::predict(&findings, &["cache", "tls"])?.metrics[0].value, Some(50.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn fit(FitOptions { file, metrics, out }: FitOptions, observer: &Observer) -> Result<SavedModel> {
    let table = read_table(&file, &metrics, &Rules::default(), &[], observer)?;
    let higher_is_better = metrics.higher_is_better();
    higher_is_better.check_metrics(&table.metrics)?;
    let folder_name = format!("fit-{}", file.file_stem().unwrap_or_default().display());
    let store = Store::chosen_or_default(out.as_deref(), ".".as_ref(), &folder_name)?;
    let findings = Findings {
        subject: file.file_name().unwrap_or_default().display().to_string(),
        origin: Some(RecordedInputs::of(&Inputs::of_file(&file)?)),
        provenance: Some(Provenance::here_and_now()),
        ..strategy::fit(&table, &higher_is_better)?
    };
    SavedModel::save(findings, &store)
}
