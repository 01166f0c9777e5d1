//! The report of a study, for someone who has never heard of Fourier analysis.

use super::document::{Document, Row, Table, Tone};
use super::forms::Report;
use super::gaps::gaps;
use super::guarantee::guarantee;
use super::json;
use super::length::Length;
use super::overview::overview;
use super::words::{self, change, effect_name};
use crate::findings::{Effect, Findings, Fitted, Provenance, Verdict};
use crate::numbers::{counted, quantity, rounded, signed, some_of};
use itertools::Itertools;

/// With more metrics than this, one table stands for their separate reports.
const MOST_IN_FULL: usize = 3;

/// The report of a study or a fit.
pub struct StudyReport<'a> {
    pub findings: &'a Findings,
    pub length: Length,
}

impl Report for StudyReport<'_> {
    type Data = json::Study;

    fn data(&self) -> json::Study {
        json::Study::of(self.findings)
    }

    fn document(&self) -> Document {
        let StudyReport { findings, length } = *self;
        let mut out = opening(findings, length);
        for fitted in findings.metrics.iter().filter(|_| findings.metrics.len() <= MOST_IN_FULL) {
            out.heading(title(findings, fitted));
            metric(&mut out, findings, fitted, length);
            if length == Length::Full {
                spectrum(&mut out, findings, fitted);
            }
        }
        gaps(&mut out, findings, length);
        out
    }
}

/// What was studied, and the overview if there are many metrics.
pub fn opening(findings: &Findings, length: Length) -> Document {
    let mut out = Document::default();
    let space = &findings.space;
    let samples =
        findings.samples.map_or(String::new(), |samples| format!(" Algorithm 1 drew {}.", counted(samples, "sample")));
    let size = if findings.accepts_any_row {
        String::new()
    } else {
        format!(", {}", counted(space.domain.size(), "valid configuration"))
    };
    let (options, measured) = (counted(space.width(), "option"), words::measured(findings.measured, findings.reused));
    out.lead(Tone::Plain, format!("{}:", findings.subject), format!("{options}{size}; {measured}.{samples}"));
    if let Some(provenance) = findings.provenance.as_ref().filter(|_| length == Length::Full) {
        out.text(made_from(provenance));
    }
    outdated(&mut out, findings);
    if let Some(what) = &findings.size_of {
        out.text(words::size_of_sentence(what));
    }
    if findings.metrics.len() > MOST_IN_FULL {
        overview(&mut out, findings, length);
    }
    out
}

fn made_from(Provenance { date, commit, uncommitted_changes, toolchain, machine }: &Provenance) -> String {
    let changes = if *uncommitted_changes { " with uncommitted changes" } else { "" };
    let commit = commit.iter().map(|commit| format!(", from commit {commit:.12}{changes}")).join("");
    let toolchain = toolchain.iter().map(|toolchain| format!(", by {toolchain}")).join("");
    format!("Made on {date}{commit}{toolchain}, on {machine}.")
}

pub fn outdated(out: &mut Document, findings: &Findings) {
    if let Some(reason) = &findings.outdated {
        out.lead(Tone::Doubtful, "Out of date:", format!("{reason}."));
    }
}

pub fn title(findings: &Findings, fitted: &Fitted) -> String {
    let only = if fitted.exists_when.is_empty() {
        String::new()
    } else {
        format!(", seen only with {}", findings.space.describe(&fitted.exists_when))
    };
    format!("{} ({} is better{only})", fitted.metric.name, if findings.sign(fitted) < 0.0 { "higher" } else { "lower" })
}

pub fn tone(findings: &Findings, fitted: &Fitted, change: f64) -> Tone {
    if change * findings.sign(fitted) < 0.0 { Tone::Good } else { Tone::Bad }
}

/// One metric's guarantee, its effects, and its best set.
pub fn metric(out: &mut Document, findings: &Findings, fitted: &Fitted, length: Length) {
    guarantee(out, findings, fitted);
    effects_that_matter(out, findings, fitted, length);
    let others = findings.effects_not_shown_to_matter(fitted);
    let widest = others.negligible.iter().map(|effect| effect.low.abs().max(effect.high.abs())).fold(0.0, f64::max);
    let within = format!("±{}", change(fitted, widest).trim_start_matches('+'));
    let are_all_negligible =
        others.in_combination.is_empty() && others.unclear.is_empty() && !others.negligible.is_empty();
    if are_all_negligible && fitted.effects_with(Verdict::Matters).next().is_none() {
        let (tone, which) = match (findings.failed.is_empty(), findings.unmeasurable.is_empty()) {
            (true, true) => (Tone::Good, "No feature matters:"),
            (true, false) => (Tone::Good, "No feature matters, of those that could be measured:"),
            (false, _) => (Tone::Doubtful, "Some sets failed, so their cost is unknown. Among the others,"),
        };
        return out.lead(tone, which, format!("every effect is within {within} (an estimate)."));
    }
    let no_effect =
        if widest == 0.0 { "No effect:".into() } else { format!("No effect found (estimated within {within}):") };
    list(out, "Only in combination:", &others.in_combination, findings, length);
    list(out, "Too uncertain to call:", &others.unclear, findings, length);
    list(out, &no_effect, &others.negligible, findings, length);
    best_seen(out, findings, fitted, length);
}

/// A table of single features and one of interactions, with bars on one scale.
fn effects_that_matter(out: &mut Document, findings: &Findings, fitted: &Fitted, length: Length) {
    let Some(largest) = fitted.effects_with(Verdict::Matters).next() else { return };
    let row = |effect: &&Effect| {
        let [low, high] = [effect.low, effect.high].map(|end| change(fitted, end));
        let interval = if effect.low == effect.high { "exact".into() } else { format!("{low} to {high}") };
        let bar = effect.size(fitted.relative) / largest.size(fitted.relative);
        Row {
            cells: vec![effect_name(&findings.space, effect), change(fitted, effect.change), interval],
            bar: Some((bar, tone(findings, fitted, effect.change))),
        }
    };
    let table = |what: &str, by: &str, effects: &[&Effect], most: usize| Table {
        rows: effects.iter().take(most).map(row).collect(),
        ..Table::new(&[what, by, "estimated 95% interval"], [])
    };
    let (singles, together): (Vec<_>, Vec<_>) =
        fitted.effects_with(Verdict::Matters).partition(|effect| effect.options.len() == 1);
    // Several metrics share the one screen.
    let sharers = if length == Length::OneScreen { findings.metrics.len().min(2) } else { 1 };
    let [most_singles, most_together] = [12, 4].map(|rows| length.rows(rows / sharers));
    out.table(table("Turning on", "changes it by ", &singles, most_singles));
    out.table(table("Having together", "further by ", &together, most_together));
    list(out, "Smaller effects:", singles.get(most_singles..).unwrap_or_default(), findings, length);
}

fn list(out: &mut Document, lead: &str, effects: &[&Effect], findings: &Findings, length: Length) {
    if !effects.is_empty() {
        let names = effects.iter().map(|effect| effect_name(&findings.space, effect));
        out.lead(Tone::Plain, lead, some_of(names, length.rows(12)));
    }
}

fn best_seen(out: &mut Document, findings: &Findings, fitted: &Fitted, length: Length) {
    let (space, unit) = (&findings.space, &fitted.metric.unit);
    let (config, value) = fitted.best_seen(findings.sign(fitted));
    let name = words::defaults_name(space);
    let comparison = match fitted.measurement(&space.defaults).filter(|_| !space.is_table()) {
        Some(defaults) if defaults == *value => format!(", the same as {name}"),
        Some(defaults) => {
            format!(", {} than {name} ({})", words::against(*value, defaults, unit), quantity(defaults, unit))
        }
        None => String::new(),
    };
    out.lead(
        Tone::Plain,
        "Best seen:",
        format!(
            "{}{comparison}, with {}",
            quantity(*value, unit),
            words::some_features(space, config, length.rows(14))
        ),
    );
}

pub fn spectrum(out: &mut Document, findings: &Findings, fitted: &Fitted) {
    let of = if fitted.spectrum.of_logarithm { "coefficient of the logarithm " } else { "coefficient " };
    let row = |term: &crate::model::spectrum::Coefficient| {
        vec![term.options.iter().map(|&option| findings.space.label(option)).join(" × "), signed(rounded(term.value))]
    };
    out.table(Table::new(&["Largest Fourier terms", of], fitted.spectrum.terms.iter().map(row)));
}
