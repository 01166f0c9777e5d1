//! Matches the rows of a table to the features of a model, by name.

use super::sheet::{Column, Sheet};
use crate::error::{Result, refuse};
use crate::space::Space;
use itertools::Itertools;

/// The columns that a model knows, with the feature that each of their texts turns on.
pub struct Rows<'a>(Vec<(&'a Column, Vec<Option<String>>)>);

impl<'a> Rows<'a> {
    pub fn of(sheet: &'a Sheet, space: &Space) -> Result<Self> {
        let has = |name: &str| sheet.columns.iter().any(|column| column.name == name);
        let is_given = |name: &String| has(name) || space.choice(name).is_some_and(|(column, _)| has(column));
        if let Some(names) = space.options.iter().find(|names| !names.iter().any(is_given)) {
            let name = space.choice(&names[0]).map_or(&*names[0], |(column, _)| column);
            refuse!(
                "the model needs the option `{name}`, but {}",
                sheet.column(name).err().map(|error| error.to_string()).unwrap_or_default()
            );
        }
        let mut matched = Vec::new();
        for column in &sheet.columns {
            let names: Vec<Option<String>> = if space.columns.contains(&column.name) {
                let spelled = |(level, text): (String, &String)| {
                    [text.clone(), level]
                        .map(|value| format!("{}={value}", column.name))
                        .into_iter()
                        .find_or_last(|name| space.has(name))
                };
                sheet.levels(column).into_iter().zip(&column.texts).map(spelled).collect()
            } else if space.has(&column.name) {
                sheet.switches(column)?.into_iter().map(|on| on.then(|| column.name.clone())).collect()
            } else {
                continue;
            };
            matched.push((column, names));
        }
        Ok(Rows(matched))
    }

    /// The features that a row turns on. A value that the model never saw is among them too.
    pub fn features(&self, row: usize) -> Vec<&str> {
        self.0.iter().filter_map(|(column, names)| names[column.cells[row] as usize].as_deref()).collect()
    }
}
