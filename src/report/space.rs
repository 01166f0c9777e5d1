//! What `cargo fourier space` shows.

use super::document::{Document, Tone};
use super::forms::Report;
use super::json;
use super::words::features;
use crate::job::SpaceSummary;
use crate::measure::MAX_OPTIONS;
use crate::numbers::{count, counted, some_of};
use crate::space::Space;
use itertools::Itertools;

impl Report for SpaceSummary {
    type Data = json::SpaceSummary;

    fn data(&self) -> json::SpaceSummary {
        json::SpaceSummary::of(self)
    }

    fn document(&self) -> Document {
        document(self)
    }
}

fn document(summary: &SpaceSummary) -> Document {
    let SpaceSummary { subject, space, unmeasurable, goal, samples, .. } = summary;
    let mut out = Document::default();
    out.lead(
        Tone::Plain,
        format!("{subject}:"),
        format!("{}, {}.", counted(space.width(), "option"), counted(space.domain.size(), "valid configuration")),
    );
    options(&mut out, space);
    rules(&mut out, space);
    super::gaps::unmeasurable(&mut out, unmeasurable);
    if space.width() > MAX_OPTIONS {
        let advice = format!(
            "a study takes at most {} options. Name those to vary with --include-features, and those that must be on \
             with --features.",
            count(MAX_OPTIONS)
        );
        out.lead(Tone::Doubtful, "Too many to study:", advice);
    }
    let (fewest, usual) = (summary.fewest_builds, summary.expected_builds);
    let whole = if usual as f64 >= space.domain.count() { ", which is all of them" } else { "" };
    out.lead(
        Tone::Plain,
        "Builds to expect:",
        format!(
            "about {}{whole}, to certify γ = {} at δ = {}. No method can do with fewer than {}.",
            count(usual),
            goal.gamma,
            goal.delta,
            count(fewest)
        ),
    );
    if !samples.is_empty() {
        out.lead(Tone::Plain, "Uniform samples:", "");
        samples.iter().for_each(|sample| out.code(features(space, sample)));
    }
    out
}

fn options(out: &mut Document, space: &Space) {
    let fixed = |on: bool| {
        space
            .features
            .iter()
            .filter(|feature| feature.on.as_constant() == Some(on))
            .map(|feature| feature.name.clone())
            .collect()
    };
    let exact =
        Some(space.domain.size().to_string()).filter(|digits| count(digits).starts_with("about")).into_iter().collect();
    let options: Vec<String> = (0..space.width()).map(|option| space.label(option)).collect();
    for (lead, names) in
        [("Exactly:", exact), ("Options:", options), ("Always on:", fixed(true)), ("Never on:", fixed(false))]
    {
        if !names.is_empty() {
            out.lead(Tone::Plain, lead, some_of(names, 100));
        }
    }
    if space.features.iter().any(|feature| feature.on.as_constant() == Some(false)) && !space.is_table() {
        out.text("Those are left out by a rule or a flag, or are optional dependencies, which --optional-deps varies.");
    }
}

fn rules(out: &mut Document, space: &Space) {
    const MOST_SHOWN: usize = 30;
    // A rule about features that do not vary says nothing that the lists above do not.
    let rules: Vec<_> = space
        .rules
        .iter()
        .filter(|rule| space.resolve(&rule.formula).is_ok_and(|formula| formula.as_constant().is_none()))
        .unique_by(|rule| &rule.text)
        .collect();
    if !rules.is_empty() {
        out.lead(Tone::Plain, "Rules:", "");
        rules.iter().take(MOST_SHOWN).for_each(|rule| out.code(&rule.text));
        if rules.len() > MOST_SHOWN {
            out.code(format!("and {} more", count(rules.len() - MOST_SHOWN)));
        }
    }
}
