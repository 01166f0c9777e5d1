//! A model's values for a feature set, or for each row of a table.

use crate::error::{Error, Result, refuse};
use crate::findings::{Findings, Fitted};
use crate::oracle::table::rows::Rows;
use crate::oracle::table::sheet::Sheet;
use crate::space::{Config, split_among};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::path::Path;

/// What the models give for one feature set.
pub struct Prediction<'f> {
    pub findings: &'f Findings,
    pub config: Config,
    /// In the order of the findings' metrics.
    pub metrics: Vec<MetricPrediction>,
    /// Values that a model from `fit` never saw, and for which it only guesses.
    pub unseen: BTreeSet<String>,
}

/// What one metric's model gives.
pub struct MetricPrediction {
    /// `None` if the metric was never seen with features like these.
    pub value: Option<f64>,
    /// Whether that is a measurement.
    pub is_measured: bool,
}

/// What the models give for each row of a table.
pub struct RowPredictions<'f> {
    pub findings: &'f Findings,
    pub(crate) sheet: Sheet,
    /// For each metric, its value for each row.
    pub values: Vec<Vec<Option<f64>>>,
    /// Values that a model from `fit` never saw, and for which it only guesses.
    pub unseen: BTreeSet<String>,
}

/// Predicts the set with these features on, and all that they imply. The default ones are off unless `default` is
/// among them. It refuses a set that is not valid, or that the models do not cover.
pub fn predict<'f>(findings: &'f Findings, features: &[impl AsRef<str>]) -> Result<Prediction<'f>> {
    let lists = features.iter().map(|list| list.as_ref().to_owned()).collect_vec();
    let names = split_among(&lists, |name| findings.space.has(name)).collect_vec();
    let mut unseen = BTreeSet::new();
    let config = configuration(findings, &names, &mut unseen)?;
    if let Some(reason) = findings.why_uncovered(&config) {
        refuse!("there is no prediction for this feature set: {reason}");
    }
    let of_metric = |fitted: &Fitted| MetricPrediction {
        value: values(findings, fitted, std::slice::from_ref(&config))[0],
        is_measured: fitted.measurement(&config).is_some(),
    };
    Ok(Prediction { findings, metrics: findings.metrics.iter().map(of_metric).collect(), config, unseen })
}

/// Predicts each row of a CSV file, whose columns are matched to the options by name.
pub fn predict_rows<'f>(findings: &'f Findings, path: &Path) -> Result<RowPredictions<'f>> {
    let sheet = Sheet::read(path)?;
    let in_file = |place: String, error: Error| Error::Input(format!("{}: {place}{error}", path.display()));
    let rows = Rows::of(&sheet, &findings.space).map_err(|error| in_file(String::new(), error))?;
    let mut unseen = BTreeSet::new();
    let configure = |(row, line): (usize, &u64)| {
        configuration(findings, &rows.features(row), &mut unseen)
            .map_err(|error| in_file(format!("line {line}: "), error))
    };
    let configs: Vec<Config> = sheet.lines.iter().enumerate().map(configure).try_collect()?;
    let values = findings.metrics.iter().map(|fitted| values(findings, fitted, &configs)).collect();
    Ok(RowPredictions { findings, sheet, values, unseen })
}

/// The configuration with these features on. A model from `fit` takes any, and notes in `unseen` what is new to it.
fn configuration(findings: &Findings, names: &[&str], unseen: &mut BTreeSet<String>) -> Result<Config> {
    let space = &findings.space;
    if !findings.accepts_any_row {
        let config = space.config(names)?;
        return space.check(&config, names).map(|()| config);
    }
    let (new, known): (Vec<&str>, Vec<&str>) =
        names.iter().partition(|name| !space.has(name) && space.choice(name).is_some());
    let (config, asked) = (space.config(&known)?, foldhash::HashSet::from_iter(known));
    for feature in &space.features {
        let is_asked = asked.contains(&*feature.name);
        if feature.on.holds(&config) != is_asked && space.choice(&feature.name).is_none() {
            unseen.insert(format!("{}={}", feature.name, u8::from(is_asked)));
        }
    }
    unseen.extend(new.into_iter().map(str::to_owned));
    Ok(config)
}

fn values(findings: &Findings, fitted: &Fitted, configs: &[Config]) -> Vec<Option<f64>> {
    let predicted = fitted.predict(configs).into_iter().zip(configs);
    predicted.map(|(value, config)| findings.covers(fitted, config).then_some(value)).collect()
}
