//! A ledger on disk: a header, then one record a line, each written as it is made.

use super::format::{FORMAT, checksum, parse_versioned};
use super::migrate::untagged_comparison;
use crate::attempt::Failure;
use crate::error::{At, Error, Result};
use crate::files::write_atomically;
use crate::fingerprint::Fingerprint;
use crate::ledger::{Ledger, Outcome, Plan, Record};
use crate::oracle::inputs::{Inputs, Snapshot};
use crate::output_folder::log_name;
use crate::space::{Config, Domain};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// What a journal is of. All have the same form; the kind only starts the file's name.
#[derive(Clone, Copy)]
pub enum JournalKind {
    Measurements,
    Comparisons,
    Shard,
}

impl JournalKind {
    pub fn prefix(self) -> &'static str {
        match self {
            JournalKind::Measurements => "measurements",
            JournalKind::Comparisons => "comparisons",
            JournalKind::Shard => "shard",
        }
    }
}

/// A journal's first line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub fingerprint: Fingerprint,
    pub shard: Option<Shard>,
    /// What the subject read. A table's journal needs none, since the fingerprint covers the table.
    pub inputs: Option<Snapshot>,
    /// How busy the machine was when the journal was begun.
    pub contention: Option<f64>,
}

/// A line that replaces the header's inputs, since builds go on finding more.
#[derive(Serialize, Deserialize)]
struct NewInputs {
    inputs: Snapshot,
}

/// Which share of a study, or of the gate, a journal holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
    /// The draws of all of a study's shards. The gate has none.
    pub plan: Option<Plan>,
}

impl Header {
    pub fn new(fingerprint: Fingerprint) -> Header {
        Header { format: FORMAT, fingerprint, shard: None, inputs: None, contention: None }
    }

    /// The name of its journal, without the extension.
    pub fn file_stem(&self, kind: JournalKind) -> String {
        let kind = if self.shard.is_some() { JournalKind::Shard } else { kind };
        format!("{}-{}", kind.prefix(), self.fingerprint.id())
    }
}

/// One line: a checksum, and a record.
type Line<'a> = (String, &'a RawValue);

fn to_line(record: &impl Serialize) -> String {
    let json = serde_json::value::to_raw_value(record).expect("records are plain data");
    serde_json::to_string(&(checksum(json.get()), json)).expect("it is JSON already") + "\n"
}

/// All that a journal holds.
pub struct Contents {
    pub header: Header,
    pub records: Vec<Record>,
    /// The bytes that they take. A last line that a crash cut short is not a record.
    pub length: u64,
}

pub fn read(path: &Path) -> Result<Contents> {
    let bytes = fs::read(path).at(path)?;
    let whole = &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)];
    let mut lines = whole.split_inclusive(|&byte| byte == b'\n');
    let mut header: Header = parse_versioned(path, lines.next().unwrap_or_default())?;
    let mut records = Vec::new();
    for (index, line) in lines.enumerate() {
        let intact = serde_json::from_slice::<Line>(line).ok().filter(|(sum, json)| *sum == checksum(json.get()));
        let json = intact.ok_or_else(|| damaged(path, index))?.1.get();
        let parsed = if json.starts_with(r#"{"inputs":"#) {
            serde_json::from_str(json).map(|NewInputs { inputs }| header.inputs = Some(inputs))
        } else if json.starts_with('[') {
            untagged_comparison(json).map(|record| records.push(record))
        } else {
            serde_json::from_str(json).map(|record| records.push(record))
        };
        parsed.map_err(|_| damaged(path, index))?;
    }
    Ok(Contents { header, records, length: whole.len() as u64 })
}

fn damaged(path: &Path, record: usize) -> Error {
    let line = record + 2;
    Error::Input(format!(
        "{} is damaged at line {line}; delete that line and those after it to go on from the rest",
        path.display()
    ))
}

/// Writes a whole journal.
pub fn write(path: &Path, header: &Header, records: &[Record]) -> Result<()> {
    let header = serde_json::to_string(header).at(path)? + "\n";
    write_atomically(path, std::iter::once(header).chain(records.iter().map(to_line)).collect::<String>().as_bytes())
}

/// The journals in a folder whose names start so, the newest last.
pub fn list(dir: &Path, prefix: &str) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(dir).at(dir)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| name.starts_with(prefix) && name.ends_with(".jsonl"))
    });
    paths.sort_by_key(|path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok());
    Ok(paths)
}

/// The open end of a journal. Clones share it.
#[derive(Clone)]
pub struct Journal {
    pub path: PathBuf,
    inputs: Option<Inputs>,
    /// With the revision of the inputs that it has.
    file: Arc<Mutex<(File, Option<usize>)>>,
}

impl Journal {
    /// Goes on after the first `length` bytes.
    pub fn open(path: &Path, length: u64, inputs: Option<&Inputs>) -> Result<Journal> {
        let file = File::options().append(true).open(path).at(path)?;
        file.set_len(length).at(path)?;
        Ok(Journal { path: path.into(), inputs: inputs.cloned(), file: Arc::new(Mutex::new((file, None))) })
    }

    /// What a record was made from is on disk before the record is.
    fn write_after_inputs(&self, line: &str) -> Result<()> {
        let (file, written) = &mut *self.file.lock().expect("no holder panics");
        if let Some(inputs) = self.inputs.as_ref().filter(|inputs| Some(inputs.revision()) != *written) {
            file.write_all(to_line(&NewInputs { inputs: inputs.snapshot() }).as_bytes()).at(&self.path)?;
            *written = Some(inputs.revision());
        }
        file.write_all(line.as_bytes()).at(&self.path)
    }

    /// Notes the files that the subject has left, so that they do not count as a change next time.
    pub fn close(&self) -> Result<()> {
        self.inputs.as_ref().map_or(Ok(()), Inputs::add_new_files)?;
        self.write_after_inputs("")
    }

    /// Drops the single runs of a ledger whose batches are all finished. Nothing can be appended afterwards.
    pub fn drop_runs(self) -> Result<()> {
        if self.inputs.is_none() {
            return Ok(());
        }
        let Contents { header, mut records, .. } = read(&self.path)?;
        records.retain(|record| !matches!(record, Record::Run(_)));
        write(&self.path, &header, &records)
    }

    /// Has `ledger` write each record here, and the log of each failure under `logs`.
    pub fn attach(&self, ledger: &mut Ledger, logs: PathBuf) {
        let journal = self.clone();
        ledger.write_to(move |record| {
            if let Some((config, Failure { reason, output, .. })) = failure_in(record) {
                let path = logs.join(log_name(config));
                fs::create_dir_all(&logs).and_then(|()| fs::write(&path, format!("{reason}\n\n{output}"))).at(&path)?;
            }
            journal.write_after_inputs(&to_line(record))
        });
    }
}

fn failure_in(record: &Record) -> Option<(&Config, &Failure)> {
    match record {
        Record::Outcome { config, outcome: Outcome::Failed(failure) } => Some((config, failure)),
        Record::Comparison([_, new], comparison) => Some((new, comparison.breakage()?)),
        _ => None,
    }
}

/// The ledger that the records of the journal at `path` add up to.
pub fn replay(path: &Path, records: Vec<Record>, domain: &Domain) -> Result<Ledger> {
    let mut ledger = Ledger::new(domain);
    for (index, record) in records.into_iter().enumerate() {
        ledger.append(record).map_err(|_| damaged(path, index))?;
    }
    Ok(ledger)
}
