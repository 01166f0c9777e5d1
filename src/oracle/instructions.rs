//! Counts a program's instructions: with hardware counters where they work, and else with Valgrind.

use super::process::{Invocation, Watch};
use super::{Attempt, Reading};
use crate::error::{At, Error, Result};
use std::sync::LazyLock;

/// Loading and hashing make counts differ a little between runs.
const IMPRECISION: f64 = 3e-4;
/// How much slower a program may run under Valgrind.
const SLOWDOWN: u32 = 50;

static HAS_COUNTERS: LazyLock<bool> = LazyLock::new(|| {
    let probe = Invocation::shell("/".as_ref(), ":").run(Watch { timeout: None, count_instructions: true });
    probe.is_ok_and(|finished| finished.usage.instructions.is_some())
});

/// The counter in use. The two do not count alike, so this is part of a study's identity.
pub fn counter() -> &'static str {
    if *HAS_COUNTERS { "hardware" } else { "valgrind" }
}

pub fn count(invocation: &Invocation, watch: Watch) -> Result<Attempt<Reading>> {
    let count = if *HAS_COUNTERS {
        invocation
            .run(Watch { count_instructions: true, ..watch })?
            .succeeded()
            .map(|finished| finished.usage.instructions.unwrap_or(0))
    } else {
        with_valgrind(invocation, watch)?
    };
    Ok(count.map(|count| Reading { imprecision: IMPRECISION, ..Reading::new("instructions", "", count as f64) }))
}

fn with_valgrind(invocation: &Invocation, watch: Watch) -> Result<Attempt<u64>> {
    let scratch = tempfile::tempdir().at("the temporary folder")?;
    let output = format!("--cachegrind-out-file={}/%p", scratch.path().display());
    let valgrind = Invocation::new(
        &invocation.dir,
        ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes", &output],
    );
    let valgrind = Invocation { env: invocation.env.clone(), ..valgrind.args(&invocation.argv) };
    let finished = valgrind
        .run(Watch { timeout: watch.timeout.map(|timeout| timeout.saturating_mul(SLOWDOWN)), ..watch })
        .map_err(|error| match error {
            Error::Unmeasurable(_) => Error::Unmeasurable(
                "`instructions` needs hardware counters or Valgrind, and this machine has neither; install valgrind"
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
            .find_map(|line| line.strip_prefix("summary:")?.trim().parse::<u64>().ok())
            .unwrap_or(0);
    }
    Ok(finished.succeeded().map(|_| total))
}
