//! Which stored journal a run goes on from. One fingerprint may have several, made from different inputs.

use super::Store;
use super::journal::{self, Appender, Header};
use crate::error::{At, Result};
use crate::inputs::{Difference, Inputs};
use crate::oracle::process::contention;
use crate::study::recheck::Recheck;
use itertools::Itertools;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

/// A journal whose certain inputs are all as they were.
pub struct Candidate<'a, R> {
    pub path: &'a Path,
    pub records: Vec<R>,
    /// How to check it by running, with no deadline yet.
    pub recheck: Recheck,
    /// Names the files and variables that have changed, and that the subject mentions.
    pub mentioned_change: Option<String>,
}

/// What a check makes of a candidate: what to go on from, or why not.
pub type Checked<T> = std::result::Result<T, String>;

pub struct Resumed<T> {
    /// `None` if the journal is new.
    pub earlier: Option<T>,
    pub appender: Appender,
    /// Why earlier measurements in the folder are not used, if there are any.
    pub passed_over: Option<String>,
}

fn changed(differences: &[Difference]) -> impl Iterator<Item = String> {
    differences.iter().filter(|difference| !difference.is_doubtful).map(ToString::to_string).unique()
}

impl Store {
    /// The journals with exactly this fingerprint, the fullest first.
    pub fn journals(&self, kind: &str, header: &Header) -> Result<Vec<PathBuf>> {
        let mut paths = journal::list(&self.dir, header.file_name(kind).trim_end_matches(".jsonl"))?;
        paths.sort_by_cached_key(|path| Reverse(path.metadata().map_or(0, |metadata| metadata.len())));
        Ok(paths)
    }

    /// A place for one more journal with this fingerprint.
    pub fn new_journal(&self, kind: &str, header: &Header) -> PathBuf {
        let name = header.file_name(kind);
        let numbered = (2..).map(|number| name.replace(".jsonl", &format!("-{number}.jsonl")));
        let mut paths = std::iter::once(name.clone()).chain(numbered).map(|name| self.dir.join(name));
        paths.find(|path| !path.exists()).expect("there are more numbers than files")
    }

    /// Goes on from the first journal that `check` accepts, or else starts one. A merged one serves on any machine.
    pub fn resume<R: DeserializeOwned, T>(
        &self,
        kind: &str,
        header: &Header,
        inputs: Option<&Inputs>,
        mut check: impl FnMut(Candidate<R>) -> Result<Checked<T>>,
    ) -> Result<Resumed<T>> {
        let anywhere = Header::new(header.fingerprint.on_any_machine());
        let merged = if anywhere.fingerprint == header.fingerprint { vec![] } else { self.journals(kind, &anywhere)? };
        let mut refusal = None;
        for path in merged.iter().chain(&self.journals(kind, header)?) {
            let (stored, records, length) = journal::read(path)?;
            let differences = inputs.zip(stored.inputs.as_ref()).map_or(vec![], |(now, then)| now.differences(then));
            let is_stale = |difference: &Difference| difference.role.is_certain() && !difference.is_doubtful;
            if differences.iter().any(is_stale) || inputs.is_some() != stored.inputs.is_some() {
                continue;
            }
            inputs.zip(stored.inputs.as_ref()).inspect(|(now, then)| now.adopt(then));
            let recheck = Recheck {
                is_merged: merged.contains(path),
                is_doubtful: !differences.is_empty(),
                contention: stored.contention.unwrap_or(1.0),
                deadline: None,
            };
            let names = changed(&differences).take(4).join(", ");
            let mentioned_change = (!names.is_empty()).then(|| format!("these changed: {names}"));
            match check(Candidate { path, records, recheck, mentioned_change })? {
                Ok(earlier) => {
                    let appender = Appender::open(path, length, inputs)?;
                    return Ok(Resumed { earlier: Some(earlier), appender, passed_over: None });
                }
                Err(reason) => drop(refusal.get_or_insert(reason)),
            }
        }
        let passed_over = refusal.or_else(|| self.changes_since_last(kind, header, inputs));
        let path = self.new_journal(kind, header);
        journal::write(
            &path,
            &Header {
                inputs: inputs.map(Inputs::snapshot),
                contention: inputs.map(|_| contention()),
                ..header.clone()
            },
            &[] as &[()],
        )?;
        let appender = Appender::open(&path, path.metadata().at(&path)?.len(), inputs)?;
        Ok(Resumed { earlier: None, appender, passed_over })
    }

    /// What differs from the latest journal here.
    fn changes_since_last(&self, kind: &str, header: &Header, inputs: Option<&Inputs>) -> Option<String> {
        let last = journal::list(&self.dir, kind).ok()?.pop().filter(|_| header.shard.is_none())?;
        let (last, ..) = journal::read::<IgnoredAny>(&last).ok()?;
        if inputs.is_some() && last.format == 1 {
            return Some("the release that made them did not record what they were made from".into());
        }
        let of_inputs = inputs.zip(last.inputs.as_ref()).map_or(vec![], |(now, then)| now.differences(then));
        let parts = last.fingerprint.differences(&header.fingerprint);
        let parts = parts.into_iter().map(|part| part.replace("options", "options or rules"));
        Some(format!("these changed: {}", parts.chain(changed(&of_inputs).take(4)).format(", ")))
    }
}
