//! The gate's figures, in the formats of tools that track their history.

use super::check::CheckReport;
use super::words::features;
use crate::comparison::Samples;
use crate::metric::Kind;
use crate::numbers::{percent, rounded, signed};
use crate::units::in_base;
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct BencherMeasure {
    value: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper_value: Option<f64>,
}

#[derive(Serialize)]
struct GithubBenchmark {
    name: String,
    unit: String,
    value: f64,
    range: String,
    extra: String,
}

fn to_json(figures: &impl Serialize) -> String {
    serde_json::to_string_pretty(figures).expect("it is plain data") + "\n"
}

/// The new revision's values as one of Bencher's own measures, which have their own units.
fn bencher_measure(metric: &str, samples: &Samples) -> (&'static str, BencherMeasure) {
    let (base, factor) = in_base(&samples.unit);
    let (name, factor) = match (Kind::of(metric, base), base) {
        (Kind::BuildTime, "ns") => ("build-time", factor / 1e9),
        (Kind::Size, "B") => ("file-size", factor),
        (_, "ns") => ("latency", factor),
        (_, "B") => ("bytes", factor),
        (Kind::Instructions, _) => ("instructions", 1.0),
        _ => ("value", 1.0),
    };
    let (value, (low, high)) = (samples.medians()[1], samples.new_range());
    (name, BencherMeasure { value: value * factor, lower_value: Some(low * factor), upper_value: Some(high * factor) })
}

impl CheckReport<'_> {
    /// Bencher Metric Format. `None` if nothing was measured on both sides.
    pub fn bencher(&self) -> Option<String> {
        let (pair, _) = self.check.tracked()?;
        let has_defaults = pair[1] == self.check.spaces[1].defaults;
        let benchmarks = self.check.figures().into_iter().map(|(name, samples, worst)| {
            let worst = BencherMeasure { value: worst, lower_value: None, upper_value: None };
            let mut measures = BTreeMap::from([("worst-change-percent", worst)]);
            measures.extend(samples.filter(|_| has_defaults).map(|samples| bencher_measure(name, samples)));
            (name, measures)
        });
        Some(to_json(&BTreeMap::from_iter(benchmarks)))
    }

    /// github-action-benchmark's `customSmallerIsBetter`, or `customBiggerIsBetter` with `--higher-is-better`.
    /// `None` if nothing was measured on both sides.
    pub fn github_benchmark(&self) -> Option<String> {
        let ((pair, _), new) = (self.check.tracked()?, &self.check.spaces[1]);
        let is_default = pair[1] == new.defaults && !new.is_table();
        let set = if is_default { "default features".into() } else { features(new, &pair[1]) };
        // A history must not mix sets under one name.
        let suffix = if is_default { String::new() } else { format!(" [{set}]") };
        let benchmarks = self.check.figures().into_iter().filter_map(|(name, samples, worst)| {
            samples.map(|samples| GithubBenchmark {
                name: format!("{name}{suffix}"),
                unit: samples.unit.clone(),
                value: samples.medians()[1],
                range: format!("± {}", rounded(samples.new_deviation())),
                extra: format!("With {set}. The worst configuration changed by {}.", signed(percent(worst / 100.0))),
            })
        });
        Some(to_json(&benchmarks.collect_vec()))
    }
}
