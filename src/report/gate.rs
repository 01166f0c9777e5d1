//! What `check` prints, for people and for CI systems.

use super::document::{Document, Tone};
use super::json::condition;
use super::words::{features, some_of};
use crate::numbers::{as_given, confidence, count, counted, percent, quantity, signed};
use crate::space::Space;
use crate::study::Limit;
use crate::study::gate::{Harm, Outcome, Policy, Regression, Samples, Verdict};
use crate::units::in_base;
use itertools::Itertools;
use serde_json::{Map, Value, json};

pub struct GateReport<'a> {
    pub title: &'a str,
    pub base: &'a str,
    pub spaces: [&'a Space; 2],
    pub policy: &'a Policy,
    pub accepted: &'a [String],
    pub outcome: &'a Outcome,
    /// The command that ran the gate, in two parts between which a flag can stand.
    pub command: [Vec<String>; 2],
}

/// The new value over the base's, less 1.
fn change(samples: &Samples) -> f64 {
    let [base, new] = samples.medians();
    if base > 0.0 && new > 0.0 { samples.typical_worsening(1.0).exp_m1() } else { new - base }
}

impl GateReport<'_> {
    /// The features that only the base has, and those that only the new revision has.
    fn unmatched_features(&self) -> [Vec<&String>; 2] {
        let possible =
            |space: &Space, name: &str| space.find(name).is_some_and(|feature| feature.on.as_constant() != Some(false));
        [0, 1].map(|side| {
            self.spaces[side]
                .features
                .iter()
                .map(|feature| &feature.name)
                .filter(|name| possible(self.spaces[side], name) && !possible(self.spaces[1 - side], name))
                .collect()
        })
    }

    fn reproduce(&self, regression: &Regression) -> String {
        let is_defaults =
            regression.pair == self.spaces.map(|space| space.defaults.clone()) && !self.spaces[0].is_table();
        let flag = format!(
            "--exactly={}",
            if is_defaults { "default".into() } else { self.spaces[0].names(&regression.pair[0]).join(",") }
        );
        super::shell_words(self.command[0].iter().chain([&flag]).chain(&self.command[1]))
    }

    fn sentence(&self, regression: &Regression) -> String {
        let harm = match &regression.harm {
            Harm::Broken(failure) => format!("worked before, and now fails: {}", failure.reason),
            Harm::Worse { metric, samples } => {
                let [base, new] = samples.medians();
                let word = if in_base(&samples.unit).0 == "ns" {
                    "slower"
                } else if new > base {
                    "higher"
                } else {
                    "lower"
                };
                let amount = if base > 0.0 && new > 0.0 {
                    format!("{} ", percent(change(samples).abs()))
                } else {
                    String::new()
                };
                format!(
                    "{metric} is {amount}{word} ({} to {})",
                    quantity(base, &samples.unit),
                    quantity(new, &samples.unit)
                )
            }
        };
        format!("{}: {harm}", self.spaces[0].describe(&regression.when))
    }

    fn promise(&self) -> String {
        let (outcome, policy) = (self.outcome, self.policy);
        let own = policy
            .thresholds
            .iter()
            .map(|(metric, threshold)| format!("{metric}: {}", as_given(*threshold)))
            .join(", ");
        let worse = format!(
            "more than {} worse{}",
            as_given(policy.threshold),
            if own.is_empty() { own } else { format!(" ({own})") }
        );
        let claim = if outcome.exhaustive {
            format!("none of the {} is {worse}", counted(outcome.clean, "configuration"))
        } else {
            format!("under {} of configurations are {worse}", as_given(policy.share))
        };
        let among = if outcome.absent > 0.0 { ", among those that both revisions have" } else { "" };
        format!("At {} confidence, {claim}{among}.", confidence(policy.delta))
    }

    fn doubt(&self) -> String {
        let Outcome { clean, needed, unsettled, .. } = *self.outcome;
        let short = format!("{clean} clean configurations of the {needed} that a pass needs");
        match self.outcome.limit {
            Some(Limit::Time) => {
                format!("The time limit ran out at {short}. Raise --time-limit; the next run goes on from here.")
            }
            Some(Limit::Budget) => format!("The budget ran out at {short}. Raise --budget or --share."),
            None => format!(
                "Noise left {} too near the threshold to call. Use a quieter machine, --metric instructions or a higher --threshold. {}",
                counted(unsettled, "configuration"),
                if self.outcome.comparisons.values().any(|comparison| comparison.metrics.contains_key("build-time")) {
                    "A build is timed only once, so changes of build-time near its threshold stay open."
                } else {
                    "The next run adds more rounds."
                }
            ),
        }
    }

    pub fn document(&self) -> Document {
        let (mut out, outcome) = (Document::default(), self.outcome);
        let same = outcome.comparisons.values().filter(|comparison| comparison.same_program).count();
        let skipped = outcome.comparisons.values().filter(|comparison| !comparison.has_base()).count();
        let notes =
            [(same, "had equal executables and were not timed"), (skipped, "had nothing on the base to compare with")]
                .into_iter()
                .filter(|(number, _)| *number > 0);
        let notes: String = notes.map(|(number, text)| format!("; {} {text}", count(number))).collect();
        out.lead(
            Tone::Plain,
            format!("{} against {}:", self.title, self.base),
            format!("{} compared{notes}.", counted(outcome.comparisons.len(), "configuration")),
        );
        match outcome.verdict {
            Verdict::Pass => out.lead(Tone::Good, "Passed.", self.promise()),
            Verdict::Inconclusive => out.lead(Tone::Doubtful, "Inconclusive.", self.doubt()),
            Verdict::Regressed => {}
        }
        for regression in &outcome.regressions {
            out.lead(Tone::Bad, "Regressed:", format!("{}.", self.sentence(regression)));
            out.text(format!(
                "Confirmed with [{}]; the condition is the smallest found. To see it:",
                features(self.spaces[1], &regression.pair[1])
            ));
            out.code(self.reproduce(regression));
        }
        if let Some(regression) = outcome.regressions.first().filter(|regression| !regression.when.is_empty()) {
            out.text("If it is intended, accept it in fourier.toml:");
            out.code(format!("accept = {}", toml::Value::from(vec![self.spaces[0].rule_text(&regression.when)])));
        }
        if outcome.absent > 0.0 {
            let share = percent(outcome.absent);
            out.lead(
                Tone::Doubtful,
                "Not checked:",
                format!("about {share} of the base's configurations, which the new revision does not have."),
            );
        }
        let ([removed, added], [gone, new]) = (self.unmatched_features(), outcome.unmatched().map(Vec::from_iter));
        let lists = [
            ("Accepted, and not checked:", self.accepted.iter().collect()),
            ("Features added:", added),
            ("Features removed:", removed),
            ("Benchmarks added:", new),
            ("Benchmarks removed:", gone),
        ];
        for (lead, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            out.lead(Tone::Plain, lead, some_of(names.into_iter().cloned(), 20));
        }
        out
    }

    pub fn json(&self) -> Value {
        let regression = |regression: &Regression| {
            let (metric, change, reason) = match &regression.harm {
                Harm::Worse { metric, samples } => (Some(metric), Some(change(samples)), None),
                Harm::Broken(failure) => (None, None, Some(&failure.reason)),
            };
            let (features, when) =
                (self.spaces[1].names(&regression.pair[1]), condition(self.spaces[0], &regression.when));
            json!({ "metric": metric, "features": features, "when": when, "change": change, "reason": reason, "command": self.reproduce(regression) })
        };
        let (outcome, features, metrics) = (self.outcome, self.unmatched_features(), self.outcome.unmatched());
        json!({
            "verdict": outcome.verdict,
            "measured": outcome.comparisons.len(),
            "clean": outcome.clean,
            "needed": outcome.needed,
            "unsettled": outcome.unsettled,
            "equal_executables": outcome.comparisons.values().filter(|comparison| comparison.same_program).count(),
            "absent": outcome.absent,
            "limit": outcome.limit,
            "guarantee": (outcome.verdict == Verdict::Pass).then(|| json!({ "delta": self.policy.delta, "share": self.policy.share, "threshold": self.policy.threshold, "thresholds": self.policy.thresholds })),
            "regressions": outcome.regressions.iter().map(regression).collect_vec(),
            "added": { "features": features[1], "metrics": metrics[1] },
            "removed": { "features": features[0], "metrics": metrics[0] },
        })
    }

    /// GitHub's workflow commands, one a line.
    pub fn annotations(&self) -> String {
        let line = |level: &str, message: String| {
            format!(
                "::{level} title=cargo fourier::{}\n",
                message.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
            )
        };
        match self.outcome.verdict {
            Verdict::Pass => line("notice", self.promise()),
            Verdict::Inconclusive => line("warning", self.doubt()),
            Verdict::Regressed => self
                .outcome
                .regressions
                .iter()
                .map(|regression| {
                    line("error", format!("{}\n{}", self.sentence(regression), self.reproduce(regression)))
                })
                .collect(),
        }
    }

    /// For tools that track history: the new revision's values with its defaults, and each metric's worst change.
    fn figures(&self) -> Vec<(&String, Option<&Samples>, f64)> {
        let all = self.outcome.comparisons.values().flat_map(|comparison| &comparison.metrics);
        let worst = all
            .map(|(name, samples)| (name, samples.typical_worsening(self.policy.sign(name, &samples.unit))))
            .into_grouping_map()
            .max_by(|_, a, b| a.total_cmp(b));
        let defaults = self.outcome.comparisons.get(&self.spaces.map(|space| space.defaults.clone()));
        worst
            .into_iter()
            .sorted_by_key(|(name, _)| *name)
            .map(|(name, worst)| {
                (name, defaults.and_then(|comparison| comparison.metrics.get(name)), 100.0 * worst.exp_m1())
            })
            .collect()
    }

    /// Bencher Metric Format.
    pub fn bencher(&self) -> Value {
        let entry = |(name, samples, worst): (&String, Option<&Samples>, f64)| {
            let mut measures = Map::from_iter([("worst-change-percent".to_owned(), json!({ "value": worst }))]);
            if let Some(samples) = samples {
                let (base, factor) = in_base(&samples.unit);
                // Bencher's own measures have their own units.
                let (measure, factor) = match (name.as_str(), base) {
                    ("build-time", "ns") => ("build-time", factor / 1e9),
                    ("size", "B") => ("file-size", factor),
                    (_, "ns") => ("latency", factor),
                    (_, "B") => ("bytes", factor),
                    ("instructions", _) | (_, "instructions") => ("instructions", 1.0),
                    _ => ("value", 1.0),
                };
                let (low, high) = crate::stats::extent(samples.pairs.iter().map(|pair| pair[1] * factor));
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
    pub fn github_benchmark(&self) -> Value {
        let entry = |(name, samples, worst): (&String, Option<&Samples>, f64)| {
            let samples = samples?;
            let range = format!(
                "± {}",
                crate::numbers::rounded(crate::stats::deviation(
                    &samples.pairs.iter().map(|pair| pair[1]).collect_vec()
                ))
            );
            let extra = format!(
                "With default features. The worst configuration changed by {}.",
                signed(percent(worst / 100.0))
            );
            Some(
                json!({ "name": name, "unit": samples.unit, "value": samples.medians()[1], "range": range, "extra": extra }),
            )
        };
        self.figures().into_iter().filter_map(entry).collect()
    }
}
