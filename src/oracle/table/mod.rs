//! Recorded measurements: a row for each configuration, and a column for each option and metric.

mod cells;
pub mod rows;
pub mod sheet;

use super::{Attempt, Oracle, Reading};
use crate::error::{Error, Result, refuse};
use crate::space::{Config, Definition, Rules, Space};
use crate::stats::median;
use cells::as_switch;
use itertools::Itertools;
use sheet::{Column, Sheet};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// A column with more values than this is a measurement or a label, not a choice.
const MOST_CHOICES: usize = 32;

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
    pub metrics: Vec<String>,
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
        let numbers: Vec<Vec<Option<f64>>> =
            metrics.iter().map(|column| sheet.numbers(column).map_err(advice)).try_collect()?;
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
        let (space, configs) =
            options(sheet, sheet.columns.iter().filter(is_option).collect(), &mut rows, &selection.rules, &mut notes)?;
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
        Ok(Table { space, metrics: metrics.iter().map(|column| column.name.clone()).collect(), values, notes })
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
        hasher.update(format!("{:?}", self.metrics).as_bytes());
        for (config, values) in self.values.iter().sorted_unstable_by_key(|(config, _)| *config) {
            values.iter().fold(hasher.update(config.bytes()), |hasher, value| hasher.update(&value.to_le_bytes()));
        }
        hasher.finalize().to_string()
    }
}

/// The last column that has a number in it. Remarks often follow the measurements.
fn default_metric<'s>(sheet: &'s Sheet, taken: &[String], notes: &mut Vec<String>) -> Result<&'s String> {
    let is_switch = |column: &Column| column.texts.iter().all(|text| as_switch(text).is_some());
    let mut numeric = sheet.columns.iter().rev().filter(|column| !taken.contains(&column.name) && column.has_number());
    let Some(last) = numeric.next() else { refuse!("no column holds numbers, so none can be the metric") };
    if let Some(other) = numeric
        .find(|other| 2 * other.texts.len() > sheet.lines.len().min(2 * MOST_CHOICES) && !is_switch(other))
        .filter(|_| is_switch(last))
    {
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

/// The space that the option columns span, and the configuration of each row that the rules keep.
fn options(
    sheet: &Sheet,
    columns: Vec<&Column>,
    rows: &mut Vec<usize>,
    rules: &Rules,
    notes: &mut Vec<String>,
) -> Result<(Space, Vec<Config>)> {
    // For each feature: its name, its column, and which of the column's texts turn it on.
    let mut features: Vec<(String, &Column, Vec<bool>)> = Vec::new();
    let mut choices = Vec::new();
    for &column in &columns {
        let words = column.texts.iter().filter(|text| as_switch(text).is_some()).count();
        let others = rows
            .iter()
            .filter(|&&row| {
                words > 0
                    && words < column.texts.len()
                    && as_switch(column.text(row)).is_none()
                    && !column.text(row).is_empty()
            })
            .count();
        // A stray word among switches is a slip, not a third value.
        let slipped = words >= 2 && others * 10 < rows.len() && sheet.numbers(column).is_err();
        if column.texts.iter().all(|text| text.is_empty() || as_switch(text).is_some()) || slipped {
            features.push((column.name.clone(), column, sheet.switches(column)?));
            continue;
        }
        let levels = sheet.levels(column);
        let present = rows
            .iter()
            .map(|&row| column.cells[row] as usize)
            .unique()
            .map(|text| &levels[text])
            .unique()
            .take(MOST_CHOICES + 1)
            .collect_vec();
        // People choose small or round numbers for options.
        let is_irregular =
            |number: f64| number.fract() != 0.0 || number > 1000.0 && number % 100.0 != 0.0 && number % 128.0 != 0.0;
        let irregular = present.iter().any(|level| level.parse().is_ok_and(is_irregular));
        let redundant = || {
            rows.iter()
                .map(|&row| {
                    columns
                        .iter()
                        .filter(|other| other.name != column.name && other.texts.len() <= MOST_CHOICES)
                        .map(|other| other.cells[row])
                        .collect_vec()
                })
                .all_unique()
        };
        if present.len() > MOST_CHOICES
            || present.len() > 1 && (2 * present.len() > rows.len() || irregular) && redundant()
        {
            notes.push(format!(
                "`{}` looks like a measurement or a label, so it is not an option; --metric picks a column to study",
                column.name
            ));
            continue;
        }
        sheet.check_spelling(column, &present)?;
        if present.len() > 1 {
            notes.push(format!(
                "`{}` is taken as an option with {} values; if it is a measurement, pass --ignore {0}",
                column.name,
                present.len()
            ));
        }
        let number = |level: &str| level.parse::<f64>().unwrap_or(f64::INFINITY);
        for level in present.into_iter().sorted_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b))) {
            features.push((
                format!("{}={level}", column.name),
                column,
                levels.iter().map(|other| other == level).collect(),
            ));
        }
        choices.push(column.name.clone());
    }
    let names = features.iter().map(|(name, ..)| name.clone()).collect_vec();
    let config =
        |row: usize| Config::from_fn(features.len(), |index| features[index].2[features[index].1.cells[row] as usize]);
    if *rules != Rules::default() {
        let allowed = rules.apply(Definition::of(&names))?.build()?;
        rows.retain(|&row| {
            let on = config(row).ones().map(|index| names[index].clone()).collect_vec();
            allowed.config(&on).is_ok_and(|config| allowed.domain.contains(&config) && allowed.names(&config) == on)
        });
        if rows.is_empty() {
            refuse!("no row follows the rules");
        }
    }
    let (mut space, configs) = Space::from_rows(&names, &rows.iter().map(|&row| config(row)).collect_vec());
    if space.width() == 0 {
        refuse!("no column is an option that varies between the rows");
    }
    space.columns = choices;
    Ok((space, configs))
}

impl Oracle for Table {
    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let Some(values) = self.values.get(config) else {
            refuse!("[{}] is not a row of the table", self.space.names(config).join(","))
        };
        Ok(Ok(self.metrics.iter().zip(values).map(|(name, &value)| Reading::new(name, "", value)).collect()))
    }

    fn is_recorded(&self) -> bool {
        true
    }
}
