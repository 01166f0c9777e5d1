//! Recorded measurements: a row for each configuration, and a column for each option and metric.

mod cells;
mod options;
pub mod rows;
mod selection;
pub mod sheet;

pub use selection::Selection;

use super::Oracle;
use crate::attempt::{Attempt, Reading};
use crate::error::{Error, Result, refuse};
use crate::fingerprint::name_list;
use crate::metric::Metric;
use crate::space::{Config, Space};
use crate::stats::median;
use itertools::Itertools;
use selection::{drop_rows_with_no_value, metric_columns, selected_rows};
use sheet::{Column, Sheet};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// A table as an oracle.
#[derive(Clone)]
pub struct Table {
    pub space: Space,
    pub metrics: Vec<Metric>,
    /// The median of each configuration's rows, for each metric.
    values: Arc<HashMap<Config, Vec<f64>>>,
    /// How the columns were understood, where that is not obvious.
    pub notes: Vec<String>,
}

impl Table {
    pub fn read(path: &Path, selection: &Selection) -> Result<Table> {
        Table::from_sheet(&Sheet::read(path)?, selection)
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }

    pub fn from_sheet(sheet: &Sheet, selection: &Selection) -> Result<Table> {
        let mut notes = Vec::new();
        let metrics = metric_columns(sheet, selection, &mut notes)?;
        let ignored: Vec<&Column> = selection.ignore.iter().map(|name| sheet.column(name)).try_collect()?;
        let (mut rows, selecting) = selected_rows(sheet, &selection.row_filters)?;
        drop_rows_with_no_value(sheet, &metrics, &mut rows, &mut notes)?;

        let others = metrics.iter().map(|metric| metric.column).chain(ignored).chain(selecting).collect_vec();
        let is_option =
            |column: &&Column| !column.name.is_empty() && others.iter().all(|other| other.name != column.name);
        let options = sheet.columns.iter().filter(is_option).collect_vec();
        let (space, configs) = options::space_of(sheet, &options, &mut rows, &selection.rules, &mut notes)?;

        let rows_by_config = configs.into_iter().zip(rows.iter().copied()).into_group_map();
        if rows_by_config.len() < rows.len() {
            let (all, distinct) = (rows.len(), rows_by_config.len());
            notes.push(format!("{all} rows hold {distinct} distinct configurations; each gets the median of its rows"));
        }
        let medians = |rows: &[usize]| {
            metrics.iter().map(|metric| median(rows.iter().filter_map(|&row| metric.value(row)))).collect()
        };
        let values: HashMap<_, _> = rows_by_config.into_iter().map(|(config, rows)| (config, medians(&rows))).collect();
        let metrics = metrics.iter().map(|metric| Metric::exact(&metric.column.name, metric.unit)).collect();
        Ok(Table { space, metrics, values: values.into(), notes })
    }

    /// Every configuration with its value of one metric, in a fixed order.
    pub fn data(&self, metric: usize) -> Vec<(Config, f64)> {
        self.values
            .iter()
            .map(|(config, values)| (config.clone(), values[metric]))
            .sorted_by(|a, b| a.0.cmp(&b.0))
            .collect()
    }

    /// A hash of all that a study can see.
    pub fn identity(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(name_list(self.metrics.iter().map(|metric| &metric.name)).as_bytes());
        hasher.update(self.metrics.iter().map(|metric| &metric.unit).join("").as_bytes());
        for (config, values) in self.values.iter().sorted_unstable_by_key(|(config, _)| *config) {
            values.iter().fold(hasher.update(config.bytes()), |hasher, value| hasher.update(&value.to_le_bytes()));
        }
        hasher.finalize().to_string()
    }
}

impl Oracle for Table {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let Some(values) = self.values.get(config) else {
            refuse!("[{}] is not a row of the table", self.space.names(config).join(","))
        };
        Ok(Ok(self
            .metrics
            .iter()
            .zip(values)
            .map(|(metric, &value)| Reading::new(&metric.name, &metric.unit, value))
            .collect()))
    }

    fn is_recorded(&self) -> bool {
        true
    }
}
