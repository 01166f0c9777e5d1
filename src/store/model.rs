//! `model.json`, and the certified models that a later question would have replaced.

use super::{FORMAT, Version, checksum, parse_versioned, write_whole};
use crate::error::{At, Result, refuse};
use crate::metric::{Direction, Kind};
use crate::study::Findings;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::path::Path;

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
