//! Which metrics a study asks for.

use super::instructions;
use crate::error::{Result, unknown};
use crate::metric::{Kind, MetricSource};
use itertools::Itertools;
use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct RequestedMetrics {
    /// The program's own numbers, or else its wall time.
    pub default: bool,
    pub names: Vec<String>,
    pub filter: Option<Regex>,
    pub is_command: bool,
}

impl RequestedMetrics {
    /// Whether the built-in metric of this kind is named.
    pub fn has(&self, kind: Kind) -> bool {
        self.is_named(kind.name())
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    /// The named metrics, but for an executable's size: that is free, so it is always recorded.
    fn recorded(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| self.is_command || Kind::named(name) != Kind::Size)
    }

    /// A command has no executable, so what is read from one can only be a number that it reports in each run.
    pub(super) fn source(&self, kind: Kind) -> MetricSource {
        let is_of_executable = kind.source() == MetricSource::Build && kind != Kind::BuildTime;
        if self.is_command && is_of_executable { MetricSource::Output } else { kind.source() }
    }

    /// The named built-in metrics that come from `source`.
    pub(super) fn kinds_from(&self, source: MetricSource) -> impl Iterator<Item = Kind> {
        Kind::built_in().filter(move |&kind| self.has(kind) && self.source(kind) == source)
    }

    /// The named metrics that come from repeated runs.
    pub(super) fn in_rounds(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| self.source(Kind::named(name)).is_in_rounds())
    }

    /// The benchmarks to run, where that is not all of them.
    pub(super) fn benchmarks(&self) -> Option<Regex> {
        let named = self
            .in_rounds()
            .filter(|name| Kind::named(name) == Kind::Other || !Kind::named(name).source().is_in_rounds())
            .map(|name| format!("^{}$", regex::escape(name)))
            .collect_vec();
        if self.filter.is_none() && (named.is_empty() || self.default || self.has(Kind::Time)) {
            return None;
        }
        Regex::new(&self.filter.iter().map(|filter| format!("(?:{filter})")).chain(named).join("|")).ok()
    }

    /// Refuses a name that none of the `given` metrics has. A harness's benchmarks stand for the time or the instructions.
    pub fn check_given(&self, given: &[&str]) -> Result<()> {
        let is_absent = |name: &&String| {
            !matches!(Kind::named(name), Kind::Time | Kind::Instructions) && !given.contains(&name.as_str())
        };
        let known = given.iter().copied().chain([Kind::Time.name()]);
        self.names.iter().find(is_absent).map_or(Ok(()), |name| Err(unknown("metric", name, known)))
    }

    /// Whether the program runs in rounds.
    pub fn runs_in_rounds(&self) -> bool {
        self.default || self.in_rounds().next().is_some()
    }

    pub fn runs(&self) -> bool {
        self.runs_in_rounds() || self.kinds_from(MetricSource::RunOnce).next().is_some()
    }

    /// All that decides which values are recorded.
    pub fn identity(&self) -> String {
        let names = self.recorded().sorted().dedup().collect_vec();
        let counter = self.has(Kind::Instructions).then(instructions::counter);
        serde_json::json!([self.default, names, self.filter.as_ref().map(Regex::as_str), counter]).to_string()
    }
}
