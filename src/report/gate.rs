//! What `check` prints, for people and for CI systems.

use super::document::{Document, Tone};
use super::json::condition;
use super::words::{features, some_of};
use crate::numbers::{as_given, confidence, count, counted, percent, quantity};
use crate::space::{Config, Literal, Space};
use crate::study::Limit;
use crate::study::gate::{Harm, Outcome, Policy, Regression, Samples, Verdict};
use crate::units::in_base;
use itertools::Itertools;
use serde_json::{Value, json};

pub struct GateReport<'a> {
    pub title: &'a str,
    pub base: &'a str,
    pub spaces: [&'a Space; 2],
    pub policy: &'a Policy,
    pub accepted: &'a [String],
    pub outcome: &'a Outcome,
    /// Files that git neither tracks nor ignores, which both sides were given.
    pub untracked: Vec<String>,
    /// What `size` is the size of, if it is compared.
    pub size_of: Option<&'a str>,
    /// The command that ran the gate, in two parts between which a flag can stand.
    pub command: [Vec<String>; 2],
}

/// The new value over the base's, less 1.
fn change(samples: &Samples) -> f64 {
    let [base, new] = samples.typical_round();
    if base > 0.0 && new > 0.0 { new / base - 1.0 } else { new - base }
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
                let [base, new] = samples.typical_round();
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
        match self.condition(regression) {
            Some(when) => format!("{}: {harm}", self.spaces[0].describe(when)),
            None => format!("the set [{}]: {harm}", features(self.spaces[1], &regression.pair[1])),
        }
    }

    /// The condition to blame. One set alone does not show that every other has regressed.
    fn condition<'r>(&self, regression: &'r Regression) -> Option<&'r [Literal]> {
        regression.when.as_deref().filter(|when| !when.is_empty() || self.outcome.comparisons.len() > 1)
    }

    /// What does not work on the base, and why.
    fn unchecked(&self, out: &mut Document) {
        let (space, outcome) = (self.spaces[0], self.outcome);
        let rules_met = |config: &Config| outcome.unbuildable.iter().filter(|rule| config.meets(rule)).count();
        for rule in &outcome.unbuildable {
            let example = outcome
                .base_failures()
                .filter(|(config, _)| config.meets(rule))
                .min_by_key(|(config, _)| rules_met(config));
            let reason = example.map_or("does not build", |(_, failure)| &failure.reason);
            let text = format!(
                "sets with {}, which were no longer drawn. On the base, such a set {reason}.",
                space.describe(rule)
            );
            out.lead(Tone::Doubtful, "Not checked:", text);
        }
        let others = outcome.base_failures().filter(|(config, _)| rules_met(config) == 0).collect_vec();
        if let Some((config, failure)) = others.first() {
            let text = format!(
                "{} that failed on the base, such as [{}]: {}.",
                counted(others.len(), "set"),
                features(space, config),
                failure.reason
            );
            out.lead(Tone::Doubtful, "Not checked:", text);
        }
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
        let among = match (outcome.absent > 0.0, outcome.base_failures().next().is_some()) {
            (true, true) => ", among those that both revisions have and that work on the base",
            (true, false) => ", among those that both revisions have",
            (false, true) => ", among those that work on the base",
            (false, false) => "",
        };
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
        let skipped = outcome
            .comparisons
            .values()
            .filter(|comparison| comparison.works() && comparison.rounds > 0 && !comparison.has_base())
            .count();
        let notes = [(same, "had equal executables and were not timed"), (skipped, "had no metric on both sides")]
            .into_iter()
            .filter(|(number, _)| *number > 0);
        let notes: String = notes.map(|(number, text)| format!("; {} {text}", count(number))).collect();
        out.lead(
            Tone::Plain,
            format!("{} against {}:", self.title, self.base),
            format!("{} compared{notes}.", counted(outcome.comparisons.len(), "configuration")),
        );
        if let Some(what) = self.size_of {
            out.text(super::words::size_of(what));
        }
        match outcome.verdict {
            Verdict::Pass => out.lead(Tone::Good, "Passed.", self.promise()),
            Verdict::Inconclusive => out.lead(Tone::Doubtful, "Inconclusive.", self.doubt()),
            Verdict::Regressed => {}
        }
        for regression in &outcome.regressions {
            out.lead(Tone::Bad, "Regressed:", format!("{}.", self.sentence(regression)));
            let set = features(self.spaces[1], &regression.pair[1]);
            out.text(match &regression.when {
                None => "Confirmed, but flipping single features did not show which is to blame. To see it:".into(),
                Some(when) if when.is_empty() => format!("Confirmed with [{set}]. To see it:"),
                Some(_) => format!("Confirmed with [{set}], and by flipping each feature named. To see it:"),
            });
            out.code(self.reproduce(regression));
        }
        if let Some(when) =
            outcome.regressions.first().and_then(|first| first.when.as_ref()).filter(|when| !when.is_empty())
        {
            out.text("If it is intended, accept it in fourier.toml:");
            out.code(format!("accept = {}", toml::Value::from(vec![self.spaces[0].rule_text(when)])));
        }
        self.unchecked(&mut out);
        if outcome.absent > 0.0 {
            let share = percent(outcome.absent);
            out.lead(
                Tone::Doubtful,
                "Not checked:",
                format!("about {share} of the base's configurations, which the new revision does not have."),
            );
        }
        let ([removed, added], [gone, new]) = (self.unmatched_features(), outcome.unmatched().map(Vec::from_iter));
        if !removed.is_empty() && !self.spaces[0].is_table() {
            out.lead(Tone::Doubtful, "Not checked:", "sets with a feature that was removed, other than the defaults.");
        }
        let lists = [
            ("Accepted, and not checked:", self.accepted.iter().collect()),
            ("Not in git, so both sides had them:", self.untracked.iter().collect()),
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
            let (features, when) = (
                self.spaces[1].names(&regression.pair[1]),
                regression.when.as_ref().map(|when| condition(self.spaces[0], when)),
            );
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
            "built": outcome.built,
            "unbuildable": outcome.unbuildable.iter().map(|rule| condition(self.spaces[0], rule)).collect_vec(),
            "failed_on_base": outcome.base_failures().map(|(config, failure)| json!({ "features": self.spaces[0].names(config), "reason": failure.reason })).collect_vec(),
            "untracked": self.untracked,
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
}
