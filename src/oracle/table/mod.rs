//! Recorded measurements: a row for each configuration, and a column for each option and metric.

mod cells;
mod options;
pub mod rows;
pub mod sheet;

use super::Oracle;
use crate::attempt::{Attempt, Reading};
use crate::error::{Error, Result, refuse};
use crate::fingerprint::name_list;
use crate::metric::Metric;
use crate::space::{Config, Rules, Space};
use crate::stats::median;
use cells::as_switch;
use itertools::Itertools;
use options::MOST_CHOICES;
use sheet::{Column, Sheet};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// Which columns and rows to use.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The last column, if empty.
    pub metrics: Vec<String>,
    /// Further metrics.
    pub also: Vec<String>,
    pub ignore: Vec<String>,
    /// `COLUMN=VALUE`.
    pub only: Vec<String>,
    pub rules: Rules,
}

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
        let last =
            selection.metrics.is_empty().then(|| default_metric(sheet, &selection.also, &mut notes)).transpose()?;
        let metrics: Vec<&Column> = last
            .into_iter()
            .chain(&selection.metrics)
            .chain(&selection.also)
            .unique()
            .map(|name| sheet.column(name))
            .try_collect()?;
        let advice = |error| {
            if selection.metrics.is_empty() {
                Error::Input(format!("{error}; the last column is the metric unless --metric names another"))
            } else {
                error
            }
        };
        let (numbers, units): (Vec<Vec<Option<f64>>>, Vec<&str>) =
            metrics.iter().map(|column| sheet.values(column).map_err(advice)).collect::<Result<_>>()?;
        let mut unused: Vec<&Column> = selection.ignore.iter().map(|name| sheet.column(name)).try_collect()?;
        let mut rows: Vec<usize> = (0..sheet.lines.len()).collect();
        for condition in &selection.only {
            let Some((name, wanted)) = condition.split_once('=') else {
                refuse!("--where takes COLUMN=VALUE, not `{condition}`")
            };
            let column = sheet.column(name.trim())?;
            let same = |text: &String| {
                text == wanted.trim() || as_switch(text).is_some() && as_switch(text) == as_switch(wanted.trim())
            };
            let matching = column.texts.iter().map(same).collect_vec();
            rows.retain(|&row| matching[column.cells[row] as usize]);
            if rows.is_empty() {
                refuse!("no row has {condition}; that column holds {}", column.texts.iter().take(30).format(", "));
            }
            unused.push(column);
        }
        let value = |row: usize| {
            metrics
                .iter()
                .zip(&numbers)
                .map(|(column, numbers)| numbers[column.cells[row] as usize])
                .collect::<Option<Vec<f64>>>()
        };
        let empty = rows.extract_if(.., |&mut row| value(row).is_none()).collect_vec();
        if rows.is_empty() {
            refuse!("no row has a value for `{}`", metrics.iter().map(|column| &column.name).format("` and `"));
        } else if let Some(&first) = empty.first() {
            notes.push(format!(
                "rows with no value are left out: {}, the first on line {}",
                empty.len(),
                sheet.lines[first]
            ));
        }
        let is_option = |column: &&Column| {
            !column.name.is_empty() && !metrics.iter().chain(&unused).any(|other| other.name == column.name)
        };
        let (space, configs) = options::space_of(
            sheet,
            &sheet.columns.iter().filter(is_option).collect_vec(),
            &mut rows,
            &selection.rules,
            &mut notes,
        )?;
        let repeats = configs.into_iter().zip(&rows).map(|(config, &row)| (config, row)).into_group_map();
        if repeats.len() < rows.len() {
            notes.push(format!(
                "{} rows hold {} distinct configurations; each gets the median of its rows",
                rows.len(),
                repeats.len()
            ));
        }
        let medians = |rows: &[usize]| {
            (0..metrics.len())
                .map(|metric| {
                    median(rows.iter().filter_map(|&row| numbers[metric][metrics[metric].cells[row] as usize]))
                })
                .collect()
        };
        let values =
            repeats.into_iter().map(|(config, rows)| (config, medians(&rows))).collect::<HashMap<_, _>>().into();
        let metrics = metrics.iter().zip(units).map(|(column, unit)| Metric::exact(&column.name, unit)).collect();
        Ok(Table { space, metrics, values, notes })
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

/// The last column that has a number in it. Remarks often follow the measurements.
fn default_metric<'s>(sheet: &'s Sheet, taken: &[String], notes: &mut Vec<String>) -> Result<&'s String> {
    let is_switch = |column: &Column| column.texts.iter().all(|text| as_switch(text).is_some());
    let is_varied = |column: &Column| 2 * column.texts.len() > sheet.lines.len().min(2 * MOST_CHOICES);
    // Beside a plain measurement, a few values such as `64MB` and `128MB` are a choice.
    let has_plain = sheet.columns.iter().any(|column| column.has_number() && is_varied(column) && !is_switch(column));
    let is_numeric =
        |column: &Column| column.has_number() || column.has_quantities() && (is_varied(column) || !has_plain);
    let mut numeric = sheet.columns.iter().rev().filter(|column| !taken.contains(&column.name) && is_numeric(column));
    let last = numeric.next();
    // A column with a limit on it may be the only measurement.
    let limited = taken.iter().find_map(|name| sheet.column(name).ok());
    let is_option = |column: &Column| is_switch(column) || !is_varied(column) && limited.is_some_and(is_varied);
    if let Some(limited) = limited.filter(|_| last.is_none_or(is_option)) {
        notes.push(format!("the metric is `{}`, the only measurement; --metric picks another", limited.name));
        return Ok(&limited.name);
    }
    let Some(last) = last else { refuse!("no column holds numbers, so none can be the metric") };
    if let Some(other) = numeric.find(|other| is_varied(other) && !is_switch(other)).filter(|_| is_switch(last)) {
        refuse!(
            "the last column, `{}`, looks like an option, and `{}` like a measurement; name the metric with --metric",
            last.name,
            other.name
        );
    }
    if sheet.columns.last().is_some_and(|column| column.name != last.name && !taken.contains(&column.name)) {
        notes.push(format!("the metric is `{}`, the last column of numbers; --metric picks another", last.name));
    }
    Ok(&last.name)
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
