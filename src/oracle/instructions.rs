//! Counts a program's instructions: with hardware counters where they work, and else with Valgrind.

use super::process::{Invocation, RunOptions, has_one_kind_of_core};
use crate::attempt::{Attempt, Reading, Stage};
use crate::error::{At, Error, Result};
use crate::metric::Kind;
use std::sync::LazyLock;

/// Loading and hashing make counts differ a little between runs.
const IMPRECISION: f64 = 3e-4;
/// How much slower a program may run under Valgrind.
const SLOWDOWN: u32 = 50;

/// A child starts with its parent's count, so that is written out and set to zero before each of these.
const PROCESS_STARTS: [&str; 4] = ["fork", "vfork", "posix_spawn*", "execve"];

static HAS_COUNTERS: LazyLock<bool> = LazyLock::new(|| {
    let probe =
        Invocation::shell("/".as_ref(), ":").run(RunOptions { count_instructions: true, ..RunOptions::default() });
    has_one_kind_of_core() && probe.is_ok_and(|finished| finished.usage.instructions.is_some())
});

/// The counter in use. The two do not count alike, so this is part of a study's identity.
pub fn counter() -> &'static str {
    if *HAS_COUNTERS { "hardware" } else { "valgrind" }
}

pub fn count(invocation: &Invocation, options: RunOptions) -> Result<Attempt<Reading>> {
    let count = if *HAS_COUNTERS { with_counters(invocation, options)? } else { with_valgrind(invocation, options)? };
    let reading = |count: u64| Reading::new(Kind::Instructions.name(), Kind::Instructions.unit(), count as f64);
    Ok(count.map(|count| Reading { imprecision: IMPRECISION, ..reading(count) }))
}

fn with_counters(invocation: &Invocation, options: RunOptions) -> Result<Attempt<u64>> {
    let finished = invocation.run(RunOptions { count_instructions: true, ..options })?.succeeded();
    Ok(finished.and_then(|finished| {
        let missed = || finished.failure(Stage::Run, "the instruction counter did not see the whole run".into());
        finished.usage.instructions.ok_or_else(missed)
    }))
}

fn with_valgrind(invocation: &Invocation, options: RunOptions) -> Result<Attempt<u64>> {
    let scratch = tempfile::tempdir().at("the temporary folder")?;
    let output = format!("--callgrind-out-file={}/%p", scratch.path().display());
    let valgrind =
        Invocation::new(&invocation.dir, ["valgrind", "-q", "--tool=callgrind", "--trace-children=yes", &output])
            .args(PROCESS_STARTS.map(|function| format!("--dump-before={function}")))
            .args(&invocation.argv)
            .within(&invocation.env);
    let finished = valgrind
        .run(RunOptions { timeout: options.timeout.map(|timeout| timeout.saturating_mul(SLOWDOWN)), ..options })
        .map_err(|error| match error {
            Error::Unmeasurable(_) => Error::Unmeasurable(
                "`instructions` needs Valgrind, or hardware counters on a processor with one kind of core; install \
                 valgrind"
                    .into(),
            ),
            other => other,
        })?;
    let mut total = 0;
    for entry in std::fs::read_dir(scratch.path()).at(scratch.path())? {
        let path = entry.at(scratch.path())?.path();
        let text = std::fs::read(&path).at(&path)?;
        total += String::from_utf8_lossy(&text)
            .lines()
            .find_map(|line| line.strip_prefix("totals:")?.trim().parse::<u64>().ok())
            .unwrap_or(0);
    }
    Ok(finished.succeeded().map(|_| total))
}
