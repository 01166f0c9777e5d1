//! What a column's texts mean: switches, numbers, or the values of a choice.

use super::sheet::{Column, Sheet};
use crate::attempt::Reading;
use crate::error::Result;
use crate::units::convert;
use itertools::Itertools;
use regex::Regex;
use std::sync::LazyLock;
use unicode_normalization::UnicodeNormalization;

pub fn as_switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "y" | "t" | "x" => Some(true),
        "false" | "no" | "off" | "n" | "f" => Some(false),
        other => match other.replace(',', ".").parse::<f64>() {
            Ok(number) if (number == 0.0 || number == 1.0) && !other.contains(",000") => Some(number == 1.0),
            _ => None,
        },
    }
}

/// Whole numbers written in groups of three, with the mark between the groups captured.
static GROUPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-+]?[1-9]\d{0,2}(?:([.,'’_\s])\d{3})+$").expect("it is valid"));

/// A number with this decimal mark, and perhaps groups of three digits.
fn as_number(text: &str, decimal: char) -> Option<f64> {
    let text = text.replace('−', "-");
    let (whole, fraction) =
        text.split_once(decimal).map_or((&*text, None), |(whole, fraction)| (whole, Some(fraction)));
    let whole = if GROUPED.is_match(whole) {
        whole.replace(|c: char| !c.is_ascii_digit() && c != '-', "")
    } else {
        whole.to_owned()
    };
    let number = fraction.map_or(whole.clone(), |fraction| format!("{whole}.{fraction}"));
    number.parse().ok().filter(|number: &f64| number.is_finite() && !whole.contains('.'))
}

fn is_number(text: &str) -> bool {
    as_number(text, '.').or_else(|| as_number(text, ',')).is_some()
}

/// A cell's number and the unit after it, as in `1,5 ms` or `40%`. Any other cell stays whole, with no unit.
fn split_unit(text: &str) -> (&str, &str) {
    static QUANTITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(.*\d)\s*(%|\pL[\pL/]*)$").expect("it is valid"));
    let parts = QUANTITY.captures(text).map(|parts| parts.extract().1);
    parts.filter(|[number, _]| is_number(number)).map_or((text, ""), |[number, unit]| (number, unit))
}

impl Column {
    pub fn has_number(&self) -> bool {
        self.texts.iter().any(|text| is_number(text))
    }

    /// Whether most texts are a number with a unit. One remark such as "2 retries" does not make it so.
    pub fn has_quantities(&self) -> bool {
        self.texts.iter().filter(|text| !split_unit(text).1.is_empty()).count() > (self.texts.len() / 2).max(1)
    }
}

impl Sheet {
    /// Refuses values of a choice that differ only as slips of typing do: they may be one value or two.
    pub fn check_spelling(&self, column: &Column, values: &[&String]) -> Result<()> {
        let simplified = |text: &str| text.nfkc().collect::<String>().to_lowercase().trim_end_matches('.').to_owned();
        let Some([a, b]) = values.iter().array_combinations().find(|[a, b]| simplified(a) == simplified(b)) else {
            return Ok(());
        };
        let index = |value: &String| column.texts.get_index_of(value).unwrap_or(0);
        let uses = |value: &String| column.cells.iter().filter(|&&cell| cell as usize == index(value)).count();
        let (rare, usual) = if uses(a) < uses(b) { (a, b) } else { (b, a) };
        Err(self.error_at(
            column,
            index(rare),
            &format!("may be the same value as `{usual}`; spell them alike, or further apart"),
        ))
    }

    /// Each of a column's texts as a number, and `None` for an empty cell. One decimal mark serves the whole column.
    pub fn numbers(&self, column: &Column) -> Result<Vec<Option<f64>>> {
        self.parse_numbers(column, &column.texts.iter().map(String::as_str).collect_vec())
    }

    fn parse_numbers(&self, column: &Column, texts: &[&str]) -> Result<Vec<Option<f64>>> {
        let read = |decimal: char| -> Result<Vec<Option<f64>>, usize> {
            let one = |(index, text): (usize, &&str)| {
                if text.is_empty() { Ok(None) } else { as_number(text, decimal).map(Some).ok_or(index) }
            };
            texts.iter().enumerate().map(one).collect()
        };
        let with_comma = texts.iter().position(|text| text.contains(','));
        match (read('.'), with_comma.map(|_| read(','))) {
            (Ok(numbers), None | Some(Err(_))) | (Err(_), Some(Ok(numbers))) => Ok(numbers),
            // Spreadsheets separate with semicolons where the comma is the decimal mark.
            (Ok(_), Some(Ok(numbers))) if self.separator == b';' => Ok(numbers),
            (Ok(_), Some(Ok(_))) => {
                let problem = "could have a decimal comma or a thousands separator; save numbers with a decimal point \
                               and no separator";
                Err(self.error_at(column, with_comma.unwrap_or(0), problem))
            }
            // The mark that got further is likely the one that was meant.
            (Err(with_point), with_comma) => {
                let furthest = with_comma.and_then(Result::err).unwrap_or(0).max(with_point);
                Err(self.error_at(column, furthest, "is not a finite number"))
            }
        }
    }

    /// The same for a metric, whose cells may have units. The values are in the first of those, which is returned too.
    pub fn values<'c>(&self, column: &'c Column) -> Result<(Vec<Option<f64>>, &'c str)> {
        let (texts, units): (Vec<&str>, Vec<&str>) = column.texts.iter().map(|text| split_unit(text)).unzip();
        let common = units.iter().copied().find(|unit| !unit.is_empty()).unwrap_or_default();
        let mut values = self.parse_numbers(column, &texts)?;
        for (index, (value, unit)) in values.iter_mut().zip(units).enumerate() {
            let Some(value) = value.as_mut().filter(|value| **value != 0.0) else { continue };
            *value *= convert(unit, common, &column.name).map_err(|_| {
                self.error_at(column, index, &format!("cannot be converted to `{common}`, the unit of other cells"))
            })?;
            if let Some(flaw) = Reading::flaw(*value) {
                return Err(self.error_at(column, index, flaw));
            }
        }
        Ok((values, common))
    }

    /// Each of a column's texts as on or off. Where only ticks are written, an empty cell is off.
    pub fn switches(&self, column: &Column) -> Result<Vec<bool>> {
        let ticks_only = !column.texts.iter().any(|text| as_switch(text) == Some(false));
        let one = |(index, text): (usize, &String)| {
            let switch = if text.is_empty() && ticks_only { Some(false) } else { as_switch(text) };
            switch.ok_or_else(|| {
                self.error_at(column, index, "is neither on nor off; write 1 or 0, true or false, yes or no")
            })
        };
        column.texts.iter().enumerate().map(one).collect()
    }

    /// Each of a column's texts as the name of a value, with one spelling for each number.
    pub fn levels(&self, column: &Column) -> Vec<String> {
        match self.numbers(column) {
            Ok(numbers) => {
                numbers.into_iter().map(|number| number.map_or(String::new(), |number| number.to_string())).collect()
            }
            Err(_) => column.texts.iter().cloned().collect(),
        }
    }
}
