//! A ledger on disk: a header, then one record a line, each written as it is made.

use super::fingerprint::Fingerprint;
use super::{FORMAT, Store, checksum, parse_versioned, write_whole};
use crate::error::{At, Error, Result};
use crate::space::{Config, Domain};
use crate::study::ledger::{Ledger, Outcome, Plan, Record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The kinds of journal, which start their files' names.
pub const MEASUREMENTS: &str = "measurements";
pub const COMPARISONS: &str = "comparisons";
pub const SHARD: &str = "shard";

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub fingerprint: Fingerprint,
    pub shard: Option<Shard>,
}

/// Which share of a study, or of the gate, a journal holds.
#[derive(Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
    /// The draws of all of a study's shards. The gate has none.
    pub plan: Option<Plan>,
}

impl Header {
    pub fn new(fingerprint: Fingerprint) -> Header {
        Header { format: FORMAT, fingerprint, shard: None }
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
    let header = parse_versioned(path, lines.next().unwrap_or_default())?;
    let record = |(index, line)| {
        let intact = serde_json::from_slice::<Line>(line).ok().filter(|(sum, json)| *sum == checksum(json.get()));
        intact.and_then(|(_, json)| serde_json::from_str(json.get()).ok()).ok_or_else(|| damaged(path, index))
    };
    Ok((header, lines.enumerate().map(record).collect::<Result<_>>()?, whole.len() as u64))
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

/// The open end of a journal.
pub struct Appender {
    path: PathBuf,
    file: File,
}

impl Appender {
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        self.file.write_all(to_line(record).as_bytes()).at(&self.path)
    }
}

impl Store {
    /// Where the journal for this fingerprint is. One merged from several machines serves on any.
    fn journal_path(&self, kind: &str, header: &Header) -> PathBuf {
        let merged = self.dir.join(Header::new(header.fingerprint.on_any_machine()).file_name(kind));
        if merged.exists() { merged } else { self.dir.join(header.file_name(kind)) }
    }

    /// The records that have this fingerprint, and the means to add more.
    pub fn journal<R: DeserializeOwned + Serialize>(&self, kind: &str, header: &Header) -> Result<(Vec<R>, Appender)> {
        let path = self.journal_path(kind, header);
        if !path.exists() {
            write(&path, header, &[] as &[R])?;
        }
        let (_, records, length) = read(&path)?;
        let file = File::options().append(true).open(&path).at(&path)?;
        file.set_len(length).at(&path)?;
        Ok((records, Appender { path, file }))
    }

    /// What differs from the latest measurements here, if there are none with this fingerprint.
    pub fn changes_since_last(&self, header: &Header) -> Option<Vec<String>> {
        let last = list(&self.dir, MEASUREMENTS)
            .ok()?
            .pop()
            .filter(|_| header.shard.is_none() && !self.journal_path(MEASUREMENTS, header).exists())?;
        Some(read::<serde::de::IgnoredAny>(&last).ok()?.0.fingerprint.differences(&header.fingerprint))
    }

    /// The ledger for this fingerprint, which from now on writes each record before it counts.
    pub fn ledger(&self, header: &Header, domain: &Domain) -> Result<Ledger> {
        let (records, mut appender) = self.journal(MEASUREMENTS, header)?;
        let mut ledger = Ledger::new(domain);
        for (index, record) in records.into_iter().enumerate() {
            ledger.append(record).map_err(|_| damaged(&appender.path, index))?;
        }
        let logs = self.logs();
        ledger.write_to(move |record| {
            if let Record::Outcome { config, outcome: Outcome::Failed(failure) } = record {
                super::write_log(&logs.join(log_name(config)), failure)?;
            }
            appender.append(record)
        });
        Ok(ledger)
    }
}
