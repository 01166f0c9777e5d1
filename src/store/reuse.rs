//! Which stored journal a job goes on from. One fingerprint may have several, made from different inputs.

use super::folder::Store;
use super::journal::{self, Contents, Header, Journal, JournalKind};
use crate::error::{At, Result};
use crate::ledger::Ledger;
use crate::oracle::inputs::{Difference, Inputs};
use crate::oracle::process::contention;
use crate::space::Domain;
use itertools::Itertools;
use std::cmp::Reverse;
use std::path::PathBuf;

/// As many changes as a note has room for.
const MOST_NAMED: usize = 4;

/// A stored ledger whose certain inputs are all as they were.
pub struct Candidate {
    pub ledger: Ledger,
    /// Whether it was merged from shards.
    pub is_merged: bool,
    /// Whether something has changed that the subject may read.
    pub inputs_differ: bool,
    /// Names the files and variables that have changed, and that the subject mentions.
    pub mentioned_change: Option<String>,
    /// How busy the machine was when it was begun.
    pub contention: f64,
}

pub struct Resumed {
    /// It writes to `journal`.
    pub ledger: Ledger,
    pub journal: Journal,
    /// Why earlier measurements in the folder are not used, if there are any.
    pub passed_over: Option<String>,
}

fn names(differences: &[Difference]) -> impl Iterator<Item = String> {
    let certain = differences.iter().filter(|difference| !difference.has_only_come_or_gone);
    certain.map(ToString::to_string).unique().take(MOST_NAMED)
}

fn differences(inputs: Option<&Inputs>, stored: &Header) -> Vec<Difference> {
    inputs.zip(stored.inputs.as_ref()).map_or(vec![], |(now, then)| now.differences(then))
}

impl Store {
    /// The journals with exactly this fingerprint, the fullest first.
    pub fn journals(&self, kind: JournalKind, header: &Header) -> Result<Vec<PathBuf>> {
        let mut paths = journal::list(&self.dir, &header.file_stem(kind))?;
        paths.sort_by_cached_key(|path| Reverse(path.metadata().map_or(0, |metadata| metadata.len())));
        Ok(paths)
    }

    /// A place for one more journal with this fingerprint.
    pub fn new_journal(&self, kind: JournalKind, header: &Header) -> PathBuf {
        let stem = header.file_stem(kind);
        let names =
            std::iter::once(format!("{stem}.jsonl")).chain((2..).map(|number| format!("{stem}-{number}.jsonl")));
        names.map(|name| self.dir.join(name)).find(|path| !path.exists()).expect("there are more numbers than files")
    }

    /// Goes on from the first ledger in which `find_change` finds none, or else starts one.
    /// A merged one serves on any machine.
    pub fn resume(
        &self,
        kind: JournalKind,
        header: &Header,
        domain: &Domain,
        inputs: Option<&Inputs>,
        mut find_change: impl FnMut(&Candidate) -> Result<Option<String>>,
    ) -> Result<Resumed> {
        let open = |path: &PathBuf, length, mut ledger, passed_over| {
            let journal = Journal::open(path, length, inputs)?;
            journal.attach(&mut ledger, self.logs());
            Ok(Resumed { ledger, journal, passed_over })
        };
        let anywhere = Header::new(header.fingerprint.on_any_machine());
        let merged = if anywhere.fingerprint == header.fingerprint { vec![] } else { self.journals(kind, &anywhere)? };
        let mut first_change = None;
        for path in merged.iter().chain(&self.journals(kind, header)?) {
            let Contents { header: stored, records, length } = journal::read(path)?;
            let differences = differences(inputs, &stored);
            let is_stale = |difference: &Difference| difference.role.is_certain() && !difference.has_only_come_or_gone;
            if differences.iter().any(is_stale) || inputs.is_some() != stored.inputs.is_some() {
                continue;
            }
            if let Some((now, then)) = inputs.zip(stored.inputs.as_ref()) {
                now.adopt(then);
            }
            let names = names(&differences).join(", ");
            let candidate = Candidate {
                ledger: journal::replay(path, records, domain)?,
                is_merged: merged.contains(path),
                inputs_differ: !differences.is_empty(),
                mentioned_change: (!names.is_empty()).then(|| format!("these changed: {names}")),
                contention: stored.contention.unwrap_or(1.0),
            };
            let Some(change) = find_change(&candidate)? else { return open(path, length, candidate.ledger, None) };
            first_change.get_or_insert(change);
        }
        let passed_over = first_change.or_else(|| self.changes_since_last(kind, header, inputs));
        let path = self.new_journal(kind, header);
        let header =
            Header { inputs: inputs.map(Inputs::snapshot), contention: inputs.map(|_| contention()), ..header.clone() };
        journal::write(&path, &header, &[])?;
        open(&path, path.metadata().at(&path)?.len(), Ledger::new(domain), passed_over)
    }

    /// What differs from the latest journal here.
    fn changes_since_last(&self, kind: JournalKind, header: &Header, inputs: Option<&Inputs>) -> Option<String> {
        let last = journal::list(&self.dir, kind.prefix()).ok()?.pop().filter(|_| header.shard.is_none())?;
        let last = journal::read(&last).ok()?.header;
        if inputs.is_some() && last.format == 1 {
            return Some("the release that made them did not record what they were made from".into());
        }
        let parts = last.fingerprint.differences(&header.fingerprint);
        let parts = parts.into_iter().map(|part| part.replace("options", "options or rules"));
        Some(format!("these changed: {}", parts.chain(names(&differences(inputs, &last))).format(", ")))
    }
}
