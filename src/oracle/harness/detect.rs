//! Which harness a program uses. Cargo says which crates were compiled, and the program which of them it uses.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Harness {
    /// Also criterion2 and other forks. Before version 0.4, its times are whole seconds.
    Criterion {
        whole_seconds: bool,
    },
    Divan,
    Gungraun,
    Libtest,
    /// A crate for benchmarks whose results we cannot read.
    Unread(String),
}

/// Harnesses that we cannot read, whatever their keywords say.
const UNREAD: [&str; 3] = ["tango-bench", "iai-callgrind", "iai"];
/// Harnesses that we read, or that print libtest's lines.
const READ: [&str; 4] = ["criterion", "divan", "gungraun", "bencher"];

/// What a build shows of the crates in a program.
pub struct Evidence<'a> {
    /// The names of all packages that were compiled for it.
    pub packages: Vec<&'a str>,
    /// The dependencies that a bench's own code names, each with its keywords.
    pub used_by_bench: Vec<(&'a str, &'a [String])>,
}

impl Harness {
    pub fn detect(executable: &[u8], evidence: &Evidence) -> Option<Harness> {
        let holds = |text: &str| memchr::memmem::find(executable, text.as_bytes()).is_some();
        let links =
            |package: &str, text: &str| evidence.packages.iter().any(|name| name.contains(package)) && holds(text);
        let is_unread = |(name, keywords): &&(&str, &[String])| {
            let is_harness = UNREAD.contains(name) || keywords.iter().any(|keyword| keyword.starts_with("bench"));
            is_harness && !READ.iter().any(|family| name.contains(family))
        };
        if links("criterion", "Warming up for ") {
            Some(Harness::Criterion { whole_seconds: !holds("until the significance level has been reached") })
        } else if links("divan", "DIVAN_SAMPLE_COUNT") {
            Some(Harness::Divan)
        } else if links("gungraun", "gungraun-runner") {
            Some(Harness::Gungraun)
        } else if holds("RUST_TEST_NOCAPTURE") && holds("Run benchmarks instead of tests") {
            Some(Harness::Libtest)
        } else {
            evidence.used_by_bench.iter().find(is_unread).map(|(name, _)| Harness::Unread((*name).to_owned()))
        }
    }
}
