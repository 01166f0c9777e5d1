//! Benchmark harnesses: recognising them, cutting their run lengths, and reading their own numbers.

mod criterion;
mod divan;
mod gungraun;
mod interface;
mod libtest;
mod program;
mod run_length;
mod runs;

pub use divan::without_threads;
pub use interface::{Executable, Output};
pub use program::Program;
pub use run_length::RunLengths;
pub use runs::Runs;

use super::process::Invocation;
use crate::attempt::Reading;
use crate::error::{Result, refuse};
use interface::{Harness, no_single_pass};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::LazyLock;

/// The harnesses that can be read. A program uses the first that recognises it.
const READABLE: &[&dyn Harness] = &[
    &criterion::Criterion { needs_whole_seconds: false },
    &criterion::Criterion { needs_whole_seconds: true },
    &divan::Divan,
    &gungraun::Gungraun,
    &libtest::Libtest,
];
/// Crates that are harnesses, whatever their keywords say.
const HARNESSES_WITHOUT_KEYWORD: [&str; 3] = ["tango-bench", "iai-callgrind", "iai"];

/// The harness that a program uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UsedHarness {
    #[default]
    None,
    /// By its name in the list above.
    Readable(String),
    /// By the name of its crate.
    Unreadable(String),
}

impl UsedHarness {
    /// What detection can give. A build that was cached under another list is not reused.
    pub fn readable_names() -> String {
        READABLE.iter().map(|harness| harness.name()).join(",")
    }

    pub fn detect(executable: &Executable) -> UsedHarness {
        if let Some(harness) = READABLE.iter().find(|harness| harness.is_used_by(executable)) {
            return UsedHarness::Readable(harness.name().into());
        }
        let is_unreadable_harness = |(name, keywords): &&(&str, &[String])| {
            let has_keyword = keywords.iter().any(|keyword| keyword.starts_with("bench"));
            let is_readable = READABLE.iter().any(|harness| name.contains(harness.family()));
            (has_keyword || HARNESSES_WITHOUT_KEYWORD.contains(name)) && !is_readable
        };
        let unreadable = executable.used_by_bench.iter().find(is_unreadable_harness);
        unreadable.map_or(UsedHarness::None, |(name, _)| UsedHarness::Unreadable((*name).into()))
    }

    fn readable(&self) -> Option<&'static dyn Harness> {
        let UsedHarness::Readable(name) = self else { return None };
        READABLE.iter().copied().find(|harness| harness.name() == name)
    }

    pub fn counts_instructions(&self) -> bool {
        self.readable().is_some_and(Harness::counts_instructions)
    }

    /// The invocation that runs only the wanted benchmarks, if the harness can be told.
    fn filtered(&self, program: &Program) -> Result<Option<Invocation>> {
        match &program.filter {
            None => Ok(Some(program.invocation.clone())),
            Some(filter) => self.narrowed(program, filter),
        }
    }

    /// The invocation that runs only what `filter` matches, if the harness can be told.
    fn narrowed(&self, program: &Program, filter: &Regex) -> Result<Option<Invocation>> {
        match self.readable() {
            Some(harness) if !program.has_own_filter() => harness.with_filter(program, filter),
            _ => Ok(None),
        }
    }

    /// The benchmarks' results. A program may print those of another harness, as `cargo bench` does.
    pub fn read(&self, output: &Output) -> Result<Vec<Reading>, String> {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("it is valid"));
        let output = Output { stdout: &COLOUR.replace_all(output.stdout, ""), ..*output };
        if let Some(harness) = self.readable().filter(|harness| !harness.is_read_from_any_program()) {
            return harness.read(&output);
        }
        let readers = READABLE.iter().filter(|harness| harness.is_read_from_any_program());
        readers.unique_by(|harness| harness.family()).map(|harness| harness.read(&output)).flatten_ok().collect()
    }

    /// The invocation that runs each benchmark's body once, so that the work done does not depend on the speed.
    pub fn single_pass(&self, program: &Program, metric: &str, scratch: &Path) -> Result<Invocation> {
        if let UsedHarness::Unreadable(name) = self {
            return Err(no_single_pass(name, metric));
        }
        let Some(harness) = self.readable() else { return Ok(program.invocation.clone()) };
        let filtered = self.filtered(program)?;
        let mut invocation = filtered.clone().unwrap_or_else(|| program.invocation.clone());
        invocation.argv.retain(|argument| argument != "--bench");
        // A harness that has no single pass at all says so first.
        let invocation = harness.single_pass(invocation, metric, scratch)?;
        if filtered.is_none() {
            refuse!(
                "`{metric}` is taken from one pass over the chosen benchmarks, and the harness cannot be given this \
                 choice; use one filter that it understands, either --filter or its own"
            );
        }
        Ok(invocation)
    }
}
