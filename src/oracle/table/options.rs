//! Which columns of a table are options, and the space that they span.

use super::cells::as_switch;
use super::sheet::{Column, Sheet};
use crate::error::{Result, refuse};
use crate::space::{Config, Definition, MAX_FEATURES, Rules, Space};
use crate::units::{in_base, parse_quantity};
use itertools::Itertools;
use std::hash::BuildHasher;

/// A column with more values than this is a measurement or a label, not a choice.
pub const MOST_CHOICES: usize = 32;

/// A feature that a column stands for, and which of the column's texts turn it on.
struct Feature<'s> {
    name: String,
    column: &'s Column,
    is_on: Vec<bool>,
}

/// The space, and the configuration of each row that the rules keep.
pub fn space_of(
    sheet: &Sheet,
    columns: &[&Column],
    rows: &mut Vec<usize>,
    rules: &Rules,
    notes: &mut Vec<String>,
) -> Result<(Space, Vec<Config>)> {
    let features = features_of(sheet, columns, rows, notes)?;
    let names = features.iter().map(|feature| feature.name.clone()).collect_vec();
    if let Some(name) = names.iter().duplicates().next() {
        refuse!("`{name}` is both a column and a value of another column; rename one");
    }
    let config = |row: usize| {
        Config::from_fn(features.len(), |index| features[index].is_on[features[index].column.cells[row] as usize])
    };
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
    let of_choices = features.iter().filter(|feature| feature.name != feature.column.name);
    space.columns = of_choices.map(|feature| feature.column.name.clone()).dedup().collect();
    Ok((space, configs))
}

/// A feature for each column of on and off, and one for each value of a column that is a choice.
fn features_of<'s>(
    sheet: &Sheet,
    columns: &[&'s Column],
    rows: &[usize],
    notes: &mut Vec<String>,
) -> Result<Vec<Feature<'s>>> {
    let row_hashes = std::cell::LazyCell::new(|| {
        rows.iter().map(|&row| columns.iter().fold(0, |hash, column| hash ^ cell_hash(column, row))).collect_vec()
    });
    let mut features = Vec::new();
    for &column in columns {
        let name = &column.name;
        if is_switch(sheet, column, rows) {
            features.push(Feature { name: name.clone(), column, is_on: sheet.switches(column)? });
            continue;
        }
        let levels = sheet.levels(column);
        let texts = rows.iter().map(|&row| column.cells[row] as usize).unique();
        let present = texts.map(|text| &levels[text]).unique().take(MOST_CHOICES + 1).collect_vec();
        let others_tell_rows_apart =
            || rows.iter().zip(&*row_hashes).map(|(&row, hash)| hash ^ cell_hash(column, row)).all_unique();
        if is_measurement(&present, rows.len(), others_tell_rows_apart) {
            notes.push(format!(
                "`{name}` looks like a measurement or a label, so it is not an option; --metric picks a column to study"
            ));
            continue;
        }
        sheet.check_spelling(column, &present)?;
        if let count @ 2.. = present.len() {
            notes.push(format!(
                "`{name}` is taken as an option with {count} values; if it is a measurement, pass --ignore {name}"
            ));
        }
        let number = |level: &str| level.parse::<f64>().unwrap_or(f64::INFINITY);
        for level in present.into_iter().sorted_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b))) {
            let is_on = levels.iter().map(|other| other == level).collect();
            features.push(Feature { name: format!("{name}={level}"), column, is_on });
        }
        if features.len() > MAX_FEATURES {
            refuse!("the columns have more values than the limit of {MAX_FEATURES}; leave some out with --ignore");
        }
    }
    Ok(features)
}

/// Whether a column holds on and off. A stray word among those is a slip, not a third value.
fn is_switch(sheet: &Sheet, column: &Column, rows: &[usize]) -> bool {
    let is_stray = column.texts.iter().map(|text| !text.is_empty() && as_switch(text).is_none()).collect_vec();
    let words = column.texts.iter().filter(|text| as_switch(text).is_some()).count();
    let strays = || rows.iter().filter(|&&row| is_stray[column.cells[row] as usize]).count();
    !is_stray.contains(&true) || words >= 2 && strays() * 10 < rows.len() && sheet.numbers(column).is_err()
}

/// A hash of a cell, and 0 in a column that has too many values to be an option.
fn cell_hash(column: &Column, row: usize) -> u64 {
    let hash = foldhash::quality::FixedState::default().hash_one((&column.name, column.cells[row]));
    if column.texts.len() <= MOST_CHOICES { hash } else { 0 }
}

/// Whether a column with the values `present` is something that was observed, not chosen.
fn is_measurement(present: &[&String], rows: usize, redundant: impl FnOnce() -> bool) -> bool {
    // People choose small or round numbers for options.
    let is_irregular =
        |number: f64| number.fract() != 0.0 || number > 1000.0 && number % 100.0 != 0.0 && number % 128.0 != 0.0;
    let irregular = present.iter().any(|level| {
        parse_quantity(level).is_some_and(|(number, unit)| {
            is_irregular(number) && (unit.is_empty() || matches!(in_base(unit).0, "ns" | "B"))
        })
    });
    present.len() > MOST_CHOICES || present.len() > 1 && (2 * present.len() > rows || irregular) && redundant()
}
