//! `model.json`, and the certified models that a later question would have replaced.

use super::{FORMAT, MODEL, Store, Version, checksum, parse_versioned, write_whole};
use crate::error::{At, Result, refuse};
use crate::metric::{Direction, Kind};
use crate::study::Findings;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::path::{Path, PathBuf};

/// Starts the name of a model that is kept beside the latest.
pub(super) const KEPT: &str = "model-";

#[derive(Serialize, Deserialize)]
struct ModelFile<'a> {
    format: u32,
    /// Of the text of `findings`: a damaged model must not go on being called certified.
    checksum: String,
    #[serde(borrow)]
    findings: &'a RawValue,
}

pub fn save_model(path: &Path, findings: &Findings) -> Result<()> {
    let findings = serde_json::value::to_raw_value(findings).at(path)?;
    let file = ModelFile { format: FORMAT, checksum: checksum(findings.get()), findings: &findings };
    write_whole(path, &serde_json::to_vec(&file).at(path)?)
}

pub fn load_model(path: &Path) -> Result<Findings> {
    let text = crate::text::read(path, bytesize::ByteSize::gb(1))?;
    parse_versioned::<Version>(path, text.as_bytes())?;
    let intact =
        serde_json::from_str::<ModelFile>(&text).ok().filter(|file| file.checksum == checksum(file.findings.get()));
    let parse = |ModelFile { format, findings, .. }| {
        if format == 1 { from_format_1(findings.get()) } else { serde_json::from_str(findings.get()) }
    };
    match intact.map(parse) {
        Some(Ok(findings)) => Ok(findings),
        _ => refuse!(
            "{} is damaged, or is not a model; run the study again to write it anew from the measurements",
            path.display()
        ),
    }
}

/// The models that are kept beside the latest in `dir`, the newest first.
pub fn kept_models(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let kept = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(KEPT));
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
        load_model(&self.dir.join(MODEL)).is_ok_and(|findings| !certified(&findings).is_empty())
    }

    /// Makes `findings` the latest model. The one before is kept, under the name that is returned, if it has a
    /// certificate that this one lacks, or if it cannot be made again from its measurements.
    pub fn replace_model(&self, findings: &Findings) -> Result<Option<PathBuf>> {
        let (path, now) = (self.dir.join(MODEL), certified(findings));
        let is_worth_keeping =
            |old: &Findings| old.is_of_unknown_state() || certified(old).iter().any(|name| !now.contains(name));
        let kept = load_model(&path).ok().filter(is_worth_keeping).map(|old| {
            let names = serde_json::json!([certified(&old), old.is_of_unknown_state()]).to_string();
            self.dir.join(format!("{KEPT}{:.8}.json", checksum(&names)))
        });
        if let Some(kept) = &kept {
            write_whole(kept, &std::fs::read(&path).at(&path)?)?;
        }
        save_model(&path, findings).map(|()| kept)
    }
}

/// Format 1 has one direction for all metrics, but for what a build or a process uses up.
fn from_format_1(json: &str) -> serde_json::Result<Findings> {
    #[derive(Deserialize)]
    struct Shared {
        higher_is_better: bool,
    }
    let (mut findings, shared): (Findings, Shared) = (serde_json::from_str(json)?, serde_json::from_str(json)?);
    for metric in findings.metrics.iter_mut().map(|fitted| &mut fitted.metric) {
        if shared.higher_is_better && matches!(Kind::named(&metric.name), Kind::Time | Kind::Other) {
            metric.direction = Direction::Higher;
        }
    }
    Ok(findings)
}
