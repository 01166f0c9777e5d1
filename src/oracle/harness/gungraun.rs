//! Gungraun's instruction counts, from its JSON: one benchmark a line.

use crate::oracle::{MAX_METRICS, Reading};
use serde_json::Value;

pub const FLAGS: &[&str] = &["--output-format=json"];

pub fn read(stdout: &str) -> Result<Vec<Reading>, String> {
    let summaries = stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let read = |summary: Value| {
        let name = itertools::join(["module_path", "id"].iter().filter_map(|key| summary[key].as_str()), "::");
        let count = summary["profiles"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|profile| profile.pointer("/data/total/metrics/Ir/values/new")?.as_f64());
        let count = count.ok_or_else(|| format!("Gungraun gave no instruction count for `{name}`; version 0.20 or later, with Callgrind or Cachegrind, is needed"))?;
        Ok(Reading::new(name, "instructions", count))
    };
    summaries.filter(|summary| summary.get("module_path").is_some()).take(MAX_METRICS + 1).map(read).collect()
}
