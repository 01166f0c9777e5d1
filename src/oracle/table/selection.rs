//! Which columns of a table are metrics, and which rows count.

use super::cells::as_switch;
use super::options::MOST_CHOICES;
use super::sheet::{Column, Sheet};
use crate::error::{Error, Result, refuse};
use crate::space::Rules;
use itertools::Itertools;

/// Which columns and rows to use.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The last column, if empty.
    pub metrics: Vec<String>,
    /// Further metrics.
    pub extra_metrics: Vec<String>,
    pub ignore: Vec<String>,
    /// `COLUMN=VALUE`.
    pub row_filters: Vec<String>,
    pub rules: Rules,
}

pub struct MetricColumn<'s> {
    pub column: &'s Column,
    pub unit: &'s str,
    /// For each of the column's texts.
    numbers: Vec<Option<f64>>,
}

impl MetricColumn<'_> {
    pub fn value(&self, row: usize) -> Option<f64> {
        self.numbers[self.column.cells[row] as usize]
    }
}

pub fn metric_columns<'s>(
    sheet: &'s Sheet,
    selection: &Selection,
    notes: &mut Vec<String>,
) -> Result<Vec<MetricColumn<'s>>> {
    let default =
        selection.metrics.is_empty().then(|| default_metric(sheet, &selection.extra_metrics, notes)).transpose()?;
    let names = default.into_iter().chain(&selection.metrics).chain(&selection.extra_metrics).unique();
    let columns: Vec<&Column> = names.map(|name| sheet.column(name)).try_collect()?;
    let read = |column| match sheet.values(column) {
        Ok((numbers, unit)) => Ok(MetricColumn { column, unit, numbers }),
        Err(error) if default.is_some() => {
            Err(Error::Input(format!("{error}; the last column is the metric unless --metric names another")))
        }
        Err(error) => Err(error),
    };
    columns.into_iter().map(read).collect()
}

/// The rows that meet each `COLUMN=VALUE`, and those columns.
pub fn selected_rows<'s>(sheet: &'s Sheet, conditions: &[String]) -> Result<(Vec<usize>, Vec<&'s Column>)> {
    let (mut rows, mut columns) = ((0..sheet.lines.len()).collect_vec(), Vec::new());
    for condition in conditions {
        let Some((name, wanted)) = condition.split_once('=') else {
            refuse!("--where takes COLUMN=VALUE, not `{condition}`")
        };
        let (column, wanted) = (sheet.column(name.trim())?, wanted.trim());
        let is_wanted =
            |text: &String| text == wanted || as_switch(text).is_some_and(|on| as_switch(wanted) == Some(on));
        let matching = column.texts.iter().map(is_wanted).collect_vec();
        rows.retain(|&row| matching[column.cells[row] as usize]);
        if rows.is_empty() {
            refuse!("no row has {condition}; that column holds {}", column.texts.iter().take(30).format(", "));
        }
        columns.push(column);
    }
    Ok((rows, columns))
}

pub fn drop_rows_with_no_value(
    sheet: &Sheet,
    metrics: &[MetricColumn],
    rows: &mut Vec<usize>,
    notes: &mut Vec<String>,
) -> Result<()> {
    let dropped =
        rows.extract_if(.., |&mut row| metrics.iter().any(|metric| metric.value(row).is_none())).collect_vec();
    if rows.is_empty() {
        refuse!("no row has a value for `{}`", metrics.iter().map(|metric| &metric.column.name).format("` and `"));
    }
    if let Some(&first) = dropped.first() {
        notes.push(format!(
            "rows with no value are left out: {}, the first on line {}",
            dropped.len(),
            sheet.lines[first]
        ));
    }
    Ok(())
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
