//! `model.json`, and the certified models that a later question would have replaced.

use super::folder::Store;
use super::format::{FORMAT, Version, checksum, parse_versioned};
use super::migrate::findings_of_format_1;
use crate::error::{At, Result, refuse};
use crate::files::{read_text, write_atomically};
use crate::findings::Findings;
use crate::oracle::inputs::RecordedInputs;
use crate::output_folder::{KEPT_MODEL, MODEL, PAGE};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct ModelFile<'a> {
    format: u32,
    /// Of the text of `findings`: a damaged model must not go on being called certified.
    checksum: String,
    #[serde(borrow)]
    findings: &'a RawValue,
}

#[derive(Serialize)]
struct StoredFindings<'a> {
    #[serde(flatten)]
    findings: &'a Findings,
    origin: Option<RecordedInputs>,
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(file).at(file)?.with_file_name(""))
}

impl Findings {
    /// Writes these findings as a `model.json`, in one step.
    ///
    /// ```
    /// use cargo_fourier::{Definition, Findings, Goal, Lookup, Session};
    ///
    /// let space = Definition::of(["cache", "tls"]).build()?;
    /// let mut oracle = Lookup::new("latency", |config| if config.has(0) { 40.0 } else { 90.0 });
    /// let findings = Session::new(&space, &mut oracle).certify(Goal::default())?;
    ///
    /// let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("model.json");
    /// findings.save(&path)?;
    /// let loaded = Findings::load(&path)?;
    /// assert_eq!(loaded.metrics[0].predict(&[space.config(&["cache"])?]), [40.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let dir = folder_of(path)?;
        let stored =
            StoredFindings { findings: self, origin: self.origin.as_ref().map(|inputs| inputs.to_store_in(&dir)) };
        let findings = serde_json::value::to_raw_value(&stored).at(path)?;
        let file = ModelFile { format: FORMAT, checksum: checksum(findings.get()), findings: &findings };
        write_atomically(path, &serde_json::to_vec(&file).at(path)?)
    }

    /// Reads a `model.json` of this or any earlier format, and refuses a damaged one.
    /// [`job::load`](crate::job::load) also finds the file, and says whether the sources have changed since.
    pub fn load(path: impl AsRef<Path>) -> Result<Findings> {
        let path = path.as_ref();
        let text = read_text(path, bytesize::ByteSize::gb(1))?;
        parse_versioned::<Version>(path, text.as_bytes())?;
        let intact =
            serde_json::from_str::<ModelFile>(&text).ok().filter(|file| file.checksum == checksum(file.findings.get()));
        let parse = |ModelFile { format, findings, .. }| {
            if format == 1 { findings_of_format_1(findings.get()) } else { serde_json::from_str(findings.get()) }
        };
        match intact.map(parse) {
            Some(Ok(findings)) => {
                let dir = folder_of(path)?;
                Ok(Findings { origin: findings.origin.map(|inputs| inputs.read_in(&dir)), ..findings })
            }
            _ => refuse!(
                "{} is damaged, or is not a model; run the study again to write it anew from the measurements",
                path.display()
            ),
        }
    }
}

/// The models that are kept beside the latest in `dir`, the newest first.
pub fn kept_models(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let kept = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(KEPT_MODEL));
    let age = |entry: &std::fs::DirEntry| entry.metadata().and_then(|metadata| metadata.modified()).ok();
    kept.sorted_by_key(age).rev().map(|entry| entry.path()).collect()
}

fn certified(findings: &Findings) -> Vec<&str> {
    let certified = findings.metrics.iter().filter(|fitted| fitted.certificate.is_some_and(|proof| proof.certified));
    certified.map(|fitted| fitted.metric.name.as_str()).collect()
}

impl Store {
    /// Whether the latest model has a certificate.
    pub fn has_certified_model(&self) -> bool {
        Findings::load(self.dir.join(MODEL)).is_ok_and(|findings| !certified(&findings).is_empty())
    }

    /// Makes `findings` the latest model. The one before is kept, under the name that is returned, if it has a
    /// certificate that this one lacks, or if it cannot be made again from its measurements.
    pub fn replace_model(&self, findings: &Findings) -> Result<Option<PathBuf>> {
        let (path, now) = (self.dir.join(MODEL), certified(findings));
        let is_worth_keeping =
            |old: &Findings| old.is_of_unknown_state() || certified(old).iter().any(|name| !now.contains(name));
        let kept = Findings::load(&path).ok().filter(is_worth_keeping).map(|old| {
            let names = serde_json::json!([certified(&old), old.is_of_unknown_state()]).to_string();
            self.dir.join(format!("{KEPT_MODEL}{:.8}.json", checksum(&names)))
        });
        if let Some(kept) = &kept {
            write_atomically(kept, &std::fs::read(&path).at(&path)?)?;
        }
        findings.save(&path)?;
        // The page of the model before would pass for this one's.
        let _ = std::fs::remove_file(self.dir.join(PAGE));
        Ok(kept)
    }
}
