//! The gate's figures, for tools that track their history.

use super::gate::GateReport;
use super::words::features;
use crate::metric::Kind;
use crate::numbers::{percent, signed};
use crate::study::gate::{Comparison, Pair, Samples};
use crate::units::in_base;
use itertools::Itertools;
use serde_json::{Map, Value, json};

impl GateReport<'_> {
    /// The set whose values are tracked: the defaults, or else the nearest to them that has any.
    fn tracked(&self) -> Option<(&Pair, &Comparison)> {
        let measured = self.outcome.comparisons.iter().filter(|(_, comparison)| !comparison.metrics.is_empty());
        measured.min_by_key(|(pair, _)| [1, 0].map(|side| pair[side].distance(&self.spaces[side].defaults)))
    }

    /// The new revision's values with the tracked set, and each metric's worst change.
    fn figures(&self) -> Vec<(&String, Option<&Samples>, f64)> {
        let all = self.outcome.comparisons.values().flat_map(|comparison| &comparison.metrics);
        let worst = all
            .map(|(name, samples)| (name, samples.typical_worsening(self.policy.sign(name, &samples.unit))))
            .into_grouping_map()
            .max_by(|_, a, b| a.total_cmp(b));
        let tracked = self.tracked().map(|(_, comparison)| comparison);
        worst
            .into_iter()
            .sorted_by_key(|(name, _)| *name)
            .map(|(name, worst)| {
                (name, tracked.and_then(|comparison| comparison.metrics.get(name)), 100.0 * worst.exp_m1())
            })
            .collect()
    }

    /// Bencher Metric Format.
    pub fn bencher(&self) -> Value {
        let has_defaults = self.tracked().is_some_and(|(pair, _)| pair[1] == self.spaces[1].defaults);
        let entry = |(name, samples, worst): (&String, Option<&Samples>, f64)| {
            let mut measures = Map::from_iter([("worst-change-percent".to_owned(), json!({ "value": worst }))]);
            if let Some(samples) = samples.filter(|_| has_defaults) {
                let (base, factor) = in_base(&samples.unit);
                // Bencher's own measures have their own units.
                let (measure, factor) = match (Kind::of(name, base), base) {
                    (Kind::BuildTime, "ns") => ("build-time", factor / 1e9),
                    (Kind::Size, "B") => ("file-size", factor),
                    (_, "ns") => ("latency", factor),
                    (_, "B") => ("bytes", factor),
                    (Kind::Instructions, _) => ("instructions", 1.0),
                    _ => ("value", 1.0),
                };
                let (low, high) = crate::stats::min_max(samples.pairs.iter().map(|pair| pair[1] * factor));
                measures.insert(
                    measure.into(),
                    json!({ "value": samples.medians()[1] * factor, "lower_value": low, "upper_value": high }),
                );
            }
            (name.clone(), Value::from(measures))
        };
        self.figures().into_iter().map(entry).collect::<Map<_, _>>().into()
    }

    /// github-action-benchmark's `customSmallerIsBetter`, or `customBiggerIsBetter` with `--higher-is-better`.
    pub fn github_benchmark(&self) -> Vec<Value> {
        let Some((pair, _)) = self.tracked() else { return vec![] };
        let is_default = pair[1] == self.spaces[1].defaults && !self.spaces[1].is_table();
        let set = if is_default { "default features".into() } else { features(self.spaces[1], &pair[1]) };
        // A history must not mix sets under one name.
        let suffix = if is_default { String::new() } else { format!(" [{set}]") };
        let entry = |(name, samples, worst): (&String, Option<&Samples>, f64)| {
            let samples = samples?;
            let range = format!(
                "± {}",
                crate::numbers::rounded(crate::stats::standard_deviation(
                    &samples.pairs.iter().map(|pair| pair[1]).collect_vec()
                ))
            );
            let extra = format!("With {set}. The worst configuration changed by {}.", signed(percent(worst / 100.0)));
            Some(
                json!({ "name": format!("{name}{suffix}"), "unit": samples.unit, "value": samples.medians()[1], "range": range, "extra": extra }),
            )
        };
        self.figures().into_iter().filter_map(entry).collect()
    }
}
