//! A ledger on disk: a header, then one record a line, each written as it is made.

use super::fingerprint::Fingerprint;
use super::{FORMAT, checksum, parse_versioned, write_whole};
use crate::error::{At, Error, Result};
use crate::inputs::{Inputs, Snapshot};
use crate::space::{Config, Domain};
use crate::study::ledger::{Ledger, Outcome, Plan, Record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The kinds of journal, which start their files' names.
pub const MEASUREMENTS: &str = "measurements";
pub const COMPARISONS: &str = "comparisons";
pub const SHARD: &str = "shard";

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

    pub fn file_name(&self, kind: &str) -> String {
        format!("{}-{}.jsonl", if self.shard.is_some() { SHARD } else { kind }, self.fingerprint.id())
    }
}

/// One line: a checksum, and a record.
type Line<'a> = (String, &'a RawValue);

fn to_line(record: &impl Serialize) -> String {
    let json = serde_json::value::to_raw_value(record).expect("records are plain data");
    serde_json::to_string(&(checksum(json.get()), json)).expect("it is JSON already") + "\n"
}

/// A journal's header, its records, and how many bytes they take. A last line that a crash cut short is not a record.
pub fn read<R: DeserializeOwned>(path: &Path) -> Result<(Header, Vec<R>, u64)> {
    let bytes = fs::read(path).at(path)?;
    let whole = &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)];
    let mut lines = whole.split_inclusive(|&byte| byte == b'\n');
    let mut header: Header = parse_versioned(path, lines.next().unwrap_or_default())?;
    let mut records = Vec::new();
    for (index, line) in lines.enumerate() {
        let intact = serde_json::from_slice::<Line>(line).ok().filter(|(sum, json)| *sum == checksum(json.get()));
        let json = intact.ok_or_else(|| damaged(path, index))?.1.get();
        if json.starts_with(r#"{"inputs":"#) {
            header.inputs = Some(serde_json::from_str::<NewInputs>(json).map_err(|_| damaged(path, index))?.inputs);
        } else {
            records.push(serde_json::from_str(json).map_err(|_| damaged(path, index))?);
        }
    }
    Ok((header, records, whole.len() as u64))
}

fn damaged(path: &Path, record: usize) -> Error {
    let line = record + 2;
    Error::Input(format!(
        "{} is damaged at line {line}; delete that line and those after it to go on from the rest",
        path.display()
    ))
}

/// Writes a whole journal.
pub fn write(path: &Path, header: &Header, records: &[impl Serialize]) -> Result<()> {
    let header = serde_json::to_string(header).at(path)? + "\n";
    write_whole(path, std::iter::once(header).chain(records.iter().map(to_line)).collect::<String>().as_bytes())
}

/// The journals of one kind in a folder, the newest last.
pub fn list(dir: &Path, kind: &str) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(dir).at(dir)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| name.starts_with(kind) && name.ends_with(".jsonl"))
    });
    paths.sort_by_key(|path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok());
    Ok(paths)
}

pub fn log_name(config: &Config) -> String {
    format!("{:.12}.log", blake3::hash(config.bytes()).to_hex())
}

/// The open end of a journal. Clones share it.
#[derive(Clone)]
pub struct Appender {
    pub path: PathBuf,
    inputs: Option<Inputs>,
    /// With the revision of the inputs that it has.
    file: Arc<Mutex<(File, Option<usize>)>>,
}

impl Appender {
    /// Goes on after the first `length` bytes.
    pub fn open(path: &Path, length: u64, inputs: Option<&Inputs>) -> Result<Appender> {
        let file = File::options().append(true).open(path).at(path)?;
        file.set_len(length).at(path)?;
        Ok(Appender { path: path.into(), inputs: inputs.cloned(), file: Arc::new(Mutex::new((file, None))) })
    }

    /// What a record was made from is on disk before the record is.
    pub fn append(&self, record: &impl Serialize) -> Result<()> {
        self.write_after_inputs(&to_line(record))
    }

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
        let (header, mut records, _) = read::<Box<RawValue>>(&self.path)?;
        records.retain(|json| !json.get().starts_with(r#"{"run":"#));
        write(&self.path, &header, &records)
    }

    /// Has `ledger` write each record here, and the log of each failure under `logs`.
    pub fn attach(&self, ledger: &mut Ledger, logs: PathBuf) {
        let appender = self.clone();
        ledger.write_to(move |record| {
            if let Record::Outcome { config, outcome: Outcome::Failed(failure) } = record {
                super::write_log(&logs.join(log_name(config)), failure)?;
            }
            appender.append(record)
        });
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
