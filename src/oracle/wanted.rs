//! Which metrics a study asks for.

use super::instructions;
use crate::error::Result;
use itertools::Itertools;
use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// The program's own numbers, or else its wall time.
    pub default: bool,
    pub names: Vec<String>,
    pub filter: Option<Regex>,
    /// A command has no executable, so a size can only be one that it reports.
    pub is_command: bool,
}

impl Wanted {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    /// The named metrics, but for an executable's size: that is free, so it is always recorded.
    fn recorded(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| self.is_command || *name != "size")
    }

    /// The named metrics that come from repeated runs.
    pub(super) fn timed(&self) -> impl Iterator<Item = &String> {
        self.recorded().filter(|name| !["build-time", "instructions"].contains(&name.as_str()))
    }

    /// The benchmarks to run, where that is not all of them.
    pub(super) fn benchmarks(&self) -> Option<Regex> {
        let named = self
            .timed()
            .filter(|name| !["time", "memory"].contains(&name.as_str()))
            .map(|name| format!("^{}$", regex::escape(name)))
            .collect_vec();
        if self.filter.is_none() && (named.is_empty() || self.default || self.has("time")) {
            return None;
        }
        Regex::new(&self.filter.iter().map(|filter| format!("(?:{filter})")).chain(named).join("|")).ok()
    }

    /// Refuses a name that none of the `given` metrics has. A harness's benchmarks stand for the time or the instructions.
    pub fn check_given(&self, given: &[&str]) -> Result<()> {
        let absent = self
            .names
            .iter()
            .find(|name| !["time", "instructions"].contains(&name.as_str()) && !given.contains(&name.as_str()));
        absent.map_or(Ok(()), |name| Err(crate::error::unknown("metric", name, given.iter().chain(&["time"]))))
    }

    /// Whether the program runs in rounds.
    pub fn is_timed(&self) -> bool {
        self.default || self.timed().next().is_some()
    }

    pub fn runs(&self) -> bool {
        self.is_timed() || self.has("instructions")
    }

    /// All that decides which values are recorded.
    pub fn identity(&self) -> String {
        let names = self.recorded().sorted().dedup().collect_vec();
        format!(
            "{:?}",
            (
                self.default,
                names,
                self.filter.as_ref().map(Regex::as_str),
                self.has("instructions").then(instructions::counter)
            )
        )
    }
}
