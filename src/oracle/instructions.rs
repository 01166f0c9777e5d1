//! Counts a program's instructions: with hardware counters where they work, and else with Valgrind.

use super::process::{Invocation, Watch};
use super::{Attempt, Reading, Stage};
use crate::error::{At, Error, Result};
use crate::metric::Kind;
use std::path::Path;
use std::sync::LazyLock;

/// Loading and hashing make counts differ a little between runs.
const IMPRECISION: f64 = 3e-4;
/// How much slower a program may run under Valgrind.
const SLOWDOWN: u32 = 50;

/// A child starts with its parent's count, so that is written out and set to zero before each of these.
const PROCESS_STARTS: [&str; 4] = ["fork", "vfork", "posix_spawn*", "execve"];

static HAS_COUNTERS: LazyLock<bool> = LazyLock::new(|| {
    let probe = Invocation::shell("/".as_ref(), ":").run(Watch { timeout: None, count_instructions: true });
    kinds_of_core("/sys/bus/event_source/devices".as_ref()) <= 1
        && probe.is_ok_and(|finished| finished.usage.instructions.is_some())
});

/// Linux gives each kind of core a device of its own, and one counter sees only one of them.
fn kinds_of_core(devices: &Path) -> usize {
    std::fs::read_dir(devices)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|device| device.path().join("cpus").exists())
        .count()
}

/// The counter in use. The two do not count alike, so this is part of a study's identity.
pub fn counter() -> &'static str {
    if *HAS_COUNTERS { "hardware" } else { "valgrind" }
}

pub fn count(invocation: &Invocation, watch: Watch) -> Result<Attempt<Reading>> {
    let count = if *HAS_COUNTERS { with_counters(invocation, watch)? } else { with_valgrind(invocation, watch)? };
    let reading = |count: u64| Reading::new(Kind::Instructions.name(), "", count as f64);
    Ok(count.map(|count| Reading { imprecision: IMPRECISION, ..reading(count) }))
}

fn with_counters(invocation: &Invocation, watch: Watch) -> Result<Attempt<u64>> {
    let finished = invocation.run(Watch { count_instructions: true, ..watch })?.succeeded();
    Ok(finished.and_then(|finished| {
        let missed = || finished.failure(Stage::Run, "the instruction counter did not see the whole run".into());
        finished.usage.instructions.ok_or_else(missed)
    }))
}

fn with_valgrind(invocation: &Invocation, watch: Watch) -> Result<Attempt<u64>> {
    let scratch = tempfile::tempdir().at("the temporary folder")?;
    let output = format!("--callgrind-out-file={}/%p", scratch.path().display());
    let valgrind =
        Invocation::new(&invocation.dir, ["valgrind", "-q", "--tool=callgrind", "--trace-children=yes", &output])
            .args(PROCESS_STARTS.map(|function| format!("--dump-before={function}")))
            .args(&invocation.argv)
            .within(&invocation.env);
    let finished = valgrind
        .run(Watch { timeout: watch.timeout.map(|timeout| timeout.saturating_mul(SLOWDOWN)), ..watch })
        .map_err(|error| match error {
            Error::Unmeasurable(_) => Error::Unmeasurable(
                "`instructions` needs Valgrind, or hardware counters on a processor with one kind of core; install valgrind"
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_processor_with_two_kinds_of_core_is_recognised() {
        let kinds = |files: &[&str]| {
            let devices = tempfile::tempdir().unwrap();
            for path in files.iter().map(|file| devices.path().join(file)) {
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, "0-3").unwrap();
            }
            super::kinds_of_core(devices.path())
        };
        assert_eq!(kinds(&["cpu/type", "uncore_imc/cpumask"]), 0);
        assert_eq!(kinds(&["armv8_pmuv3_0/cpus", "software/type"]), 1);
        assert_eq!(kinds(&["cpu_core/cpus", "cpu_atom/cpus", "software/type"]), 2);
    }
}
