//! Benchmark harnesses: recognising them, cutting their run lengths, and reading their own numbers.

mod criterion;
mod divan;
mod gungraun;
mod libtest;

use super::process::{Invocation, Watch};
use super::{Reading, Wanted};
use crate::error::Result;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Harness {
    Criterion,
    Divan,
    Gungraun,
    Libtest,
}

/// Text that each harness links into its executable: the names of variables that it reads.
const MARKS: [(Harness, &str); 4] = [
    (Harness::Criterion, "CRITERION_HOME"),
    (Harness::Divan, "DIVAN_SAMPLE_COUNT"),
    (Harness::Gungraun, "gungraun-runner"),
    (Harness::Libtest, "RUST_TEST_NOCAPTURE"),
];

impl Harness {
    pub fn detect(executable: &[u8]) -> Option<Harness> {
        static FINDER: LazyLock<regex::bytes::RegexSet> =
            LazyLock::new(|| regex::bytes::RegexSet::new(MARKS.map(|(_, mark)| mark)).expect("they are plain text"));
        FINDER.matches(executable).iter().next().map(|index| MARKS[index].0)
    }
}

/// Adds flags, but for those that the user gave.
fn with_defaults(invocation: Invocation, flags: &[&str]) -> Invocation {
    let is_given = |flag: &&&str| {
        invocation.argv.iter().any(|given| given.to_string_lossy().split('=').next() == flag.split('=').next())
    };
    let missing: Vec<&&str> = flags.iter().filter(|flag| !is_given(flag)).collect();
    invocation.clone().args(missing)
}

/// The invocation that runs only the wanted benchmarks.
fn narrowed(harness: Harness, invocation: &Invocation, wanted: &Wanted, watch: Watch) -> Result<Invocation> {
    let Some(filter) = wanted.benchmarks() else { return Ok(invocation.clone()) };
    Ok(match harness {
        Harness::Criterion | Harness::Divan => invocation.clone().args([format!("(?:{filter})")]),
        Harness::Libtest => libtest::narrowed(invocation, &filter, watch)?,
        Harness::Gungraun => invocation.clone(),
    })
}

/// The invocation that takes one short measurement of each wanted benchmark, writing only under `scratch`.
pub fn measuring(
    harness: Option<Harness>,
    invocation: &Invocation,
    wanted: &Wanted,
    scratch: &Path,
    watch: Watch,
) -> Result<Invocation> {
    let Some(harness) = harness else { return Ok(invocation.clone()) };
    let invocation = narrowed(harness, invocation, wanted, watch)?;
    Ok(match harness {
        Harness::Criterion => with_defaults(invocation, criterion::FLAGS).env("CRITERION_HOME", scratch),
        Harness::Divan => with_defaults(invocation, divan::FLAGS),
        Harness::Gungraun => with_defaults(invocation, gungraun::FLAGS).env("GUNGRAUN_HOME", scratch),
        Harness::Libtest => with_defaults(invocation, &["--bench"]),
    })
}

/// The invocation that runs each benchmark's body once, so that the work done does not depend on the speed.
pub fn single_pass(
    harness: Option<Harness>,
    invocation: &Invocation,
    wanted: &Wanted,
    watch: Watch,
) -> Result<Invocation> {
    let Some(harness) = harness else { return Ok(invocation.clone()) };
    let mut invocation = narrowed(harness, invocation, wanted, watch)?;
    invocation.argv.retain(|argument| argument != "--bench");
    Ok(invocation)
}

/// The benchmarks' results. Any program may print libtest's lines, as the `bencher` crate does.
pub fn read(harness: Option<Harness>, stdout: &str, scratch: &Path) -> Result<Vec<Reading>, String> {
    match harness {
        Some(Harness::Criterion) => criterion::read(scratch),
        Some(Harness::Gungraun) => gungraun::read(stdout),
        Some(Harness::Divan | Harness::Libtest) | None => Ok([divan::read(stdout)?, libtest::read(stdout)?].concat()),
    }
}
