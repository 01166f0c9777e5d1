//! The cells of a CSV file as people save it: any usual separator, a title above the header, empty rows.

use crate::error::{Error, Result, refuse};
use bytesize::ByteSize;
use itertools::Itertools;
use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

pub const MAX_BYTES: ByteSize = ByteSize::mb(256);
const MAX_ROWS: usize = 2_000_000;
const MAX_COLUMNS: usize = 5_000;
/// Rows looked at to find the separator and the header.
const HEAD: usize = 50;

pub struct Sheet {
    pub columns: Vec<Column>,
    /// The line of the file on which each row starts.
    pub lines: Vec<u64>,
    pub separator: u8,
}

/// A column's distinct texts, and which of them each row has.
#[derive(Default)]
pub struct Column {
    pub name: String,
    pub texts: Vec<String>,
    pub cells: Vec<u32>,
}

impl Column {
    pub fn text(&self, row: usize) -> &str {
        &self.texts[self.cells[row] as usize]
    }

    /// The first row with text number `index`.
    pub fn first_row(&self, index: usize) -> usize {
        self.cells.iter().position(|&cell| cell as usize == index).unwrap_or(0)
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

fn filled(record: &csv::StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// Text that a spreadsheet would run as a formula gets an apostrophe, which reading takes off again.
pub fn as_text(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.starts_with(['=', '+', '-', '@'])
        && !cell[1..].chars().all(|c| c.is_ascii_digit() || ".,eE".contains(c))
        && cell.parse::<f64>().is_err();
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

fn plain(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('\'').filter(|rest| as_text(rest) == cell).unwrap_or(cell)
}

impl Sheet {
    pub fn read(path: &Path) -> Result<Sheet> {
        Sheet::parse(&crate::text::read(path, MAX_BYTES)?)
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }

    pub fn parse(text: &str) -> Result<Sheet> {
        if text.contains('\0') {
            refuse!("this is not a CSV file in UTF-8, or in UTF-16 with a byte-order mark");
        }
        // The separator is the one that gives the most rows one width; decimal commas give fewer columns than it does.
        let head = &text[..text.floor_char_boundary(4 << 20)];
        let shape = |separator: u8| {
            let rows =
                reader(head, separator).into_records().flatten().filter(|row| filled(row) > 0).take(HEAD).collect_vec();
            let (count, width) = rows
                .iter()
                .map(csv::StringRecord::len)
                .filter(|&width| width > 1)
                .counts()
                .into_iter()
                .map(|(width, count)| (count, width))
                .max()
                .unwrap_or((0, 1));
            let fullest = rows.iter().filter(|row| row.len() == width).map(filled).max().unwrap_or(1);
            ((count, width), separator, fullest)
        };
        let ((_, width), separator, fullest) = [b',', b'|', b'\t', b';']
            .into_iter()
            .map(shape)
            .max_by_key(|(fit, ..)| *fit)
            .expect("there are separators");
        if width > MAX_COLUMNS {
            refuse!("{width} columns are more than the limit of {MAX_COLUMNS}");
        }
        let mut reader = reader(text, separator);
        let mut record = csv::StringRecord::new();
        let mut sheet = Sheet { columns: vec![], lines: vec![], separator };
        let mut indexes: Vec<HashMap<String, u32>> = Vec::new();
        while reader.read_record(&mut record).map_err(|error| Error::Input(error.to_string()))? {
            let line = record.position().map_or(0, csv::Position::line);
            if sheet.columns.is_empty() {
                // A header may leave one name out, as for row numbers; a title fills far less.
                if filled(&record) + 1 >= fullest && filled(&record) >= fullest.min(2) {
                    sheet.columns = record
                        .iter()
                        .map(|name| Column { name: plain(name).to_owned(), ..Column::default() })
                        .collect();
                    indexes.resize(record.len(), HashMap::new());
                }
                continue;
            }
            let named = sheet.columns.iter().rposition(|column| !column.name.is_empty()).map_or(0, |last| last + 1);
            if record.iter().all(|cell| cell.trim().is_empty())
                || record.iter().map(plain).eq(sheet.columns.iter().map(|column| &column.name))
            {
                continue;
            }
            if record.len() < named || record.iter().skip(sheet.columns.len()).any(|cell| !cell.trim().is_empty()) {
                refuse!("line {line} has {} cells, but the header has {named}", record.len());
            }
            if sheet.lines.len() == MAX_ROWS {
                refuse!("there are more rows than the limit of {MAX_ROWS}");
            }
            sheet.lines.push(line);
            for ((column, index), cell) in
                sheet.columns.iter_mut().zip(&mut indexes).zip(record.iter().map(plain).chain(std::iter::repeat("")))
            {
                let known = if column.texts.len() <= 4 {
                    column.texts.iter().position(|text| text == cell).map(|found| found as u32)
                } else {
                    index.get(cell).copied()
                };
                column.cells.push(known.unwrap_or_else(|| {
                    index.insert(cell.to_owned(), column.texts.len() as u32);
                    column.texts.push(cell.to_owned());
                    column.texts.len() as u32 - 1
                }));
            }
        }
        sheet.columns.retain(|column| !column.name.is_empty() || column.texts.iter().any(|text| !text.is_empty()));
        if let Some(name) =
            sheet.columns.iter().map(|column| &column.name).filter(|name| !name.is_empty()).duplicates().next()
        {
            refuse!("two columns are named `{name}`; the first row must be a header with a name for each column");
        }
        if sheet.lines.is_empty() {
            refuse!("expected a header and at least one row under it");
        }
        Ok(sheet)
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|column| column.name == name);
        found.ok_or_else(|| crate::error::unknown("column", name, self.columns.iter().map(|column| &column.name)))
    }

    /// An error about one of a column's texts.
    pub fn complain(&self, column: &Column, text: usize, problem: &str) -> Error {
        Error::Input(format!(
            "line {}, column `{}`: `{:.60}` {problem}",
            self.lines[column.first_row(text)],
            column.name,
            column.texts[text]
        ))
    }
}
