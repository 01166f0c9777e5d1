//! Criterion's estimates, from a folder that is new for each run, so that old results are never read.

use crate::oracle::Reading;
use serde::Deserialize;
use std::path::Path;

/// The study repeats runs and does its own statistics, so each can be short.
pub const FLAGS: &[&str] =
    &["--bench", "--noplot", "--warm-up-time=0.03", "--measurement-time=0.1", "--sample-size=10", "--nresamples=1001"];

#[derive(Deserialize)]
struct Benchmark {
    full_id: String,
}

#[derive(Deserialize)]
struct Estimates {
    median: Estimate,
}

#[derive(Deserialize)]
struct Estimate {
    point_estimate: f64,
}

fn parse<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, String> {
    let parsed = std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    parsed
        .map_err(|error| format!("cannot read Criterion's {}: {error}", path.file_name().unwrap_or_default().display()))
}

pub fn read(home: &Path) -> Result<Vec<Reading>, String> {
    let files = walkdir::WalkDir::new(home).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let read = |path: std::path::PathBuf| {
        let (benchmark, estimates): (Benchmark, Estimates) =
            (parse(&path.with_file_name("benchmark.json"))?, parse(&path)?);
        Ok(Reading::new(benchmark.full_id, "ns", estimates.median.point_estimate))
    };
    files.filter(|path| path.ends_with("new/estimates.json")).map(read).collect()
}
