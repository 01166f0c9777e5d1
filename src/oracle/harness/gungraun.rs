//! Gungraun's instruction counts, from its JSON: one benchmark a line.

use super::interface::{Executable, Harness, Output};
use super::program::{Program, with_defaults};
use crate::attempt::{MAX_METRICS, Reading};
use crate::error::{Result, refuse};
use crate::oracle::process::Invocation;
use serde_json::Value;
use std::path::Path;

pub struct Gungraun;

impl Harness for Gungraun {
    fn family(&self) -> &'static str {
        "gungraun"
    }

    fn is_used_by(&self, executable: &Executable) -> bool {
        executable.links(self.family(), "gungraun-runner")
    }

    fn short_run(&self, _: &Program, invocation: Invocation, scratch: &Path) -> Invocation {
        with_defaults(invocation, &["--output-format=json"]).env("GUNGRAUN_HOME", scratch)
    }

    fn read(&self, output: &Output) -> Result<Vec<Reading>, String> {
        let documents = output.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let summaries = documents.filter(|document| document.get("module_path").is_some());
        summaries.take(MAX_METRICS + 1).map(|summary| instructions(&summary)).collect()
    }

    fn single_pass(&self, _: Invocation, metric: &str, _scratch: &Path) -> Result<Invocation> {
        refuse!("Gungraun runs its benchmarks under Valgrind, so `{metric}` would be Valgrind's")
    }

    fn counts_instructions(&self) -> bool {
        true
    }
}

fn instructions(summary: &Value) -> Result<Reading, String> {
    let name = itertools::join(["module_path", "id"].iter().filter_map(|key| summary[key].as_str()), "::");
    let mut profiles = summary["profiles"].as_array().into_iter().flatten();
    match profiles.find_map(|profile| profile.pointer("/data/total/metrics/Ir/values/new")?.as_f64()) {
        Some(count) => Ok(Reading::new(name, "instructions", count)),
        None => Err(format!(
            "Gungraun gave no instruction count for `{name}`; version 0.20 or later, with Callgrind or Cachegrind, \
             is needed"
        )),
    }
}
