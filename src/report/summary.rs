//! The report of a study, for someone who has never heard of Fourier analysis.

use super::document::{Document, Row, Table, Tone};
use super::gaps::gaps;
use super::guarantee::guarantee;
use super::overview::overview;
use super::words::{self, change, effect_name, some_of};
use crate::numbers::{count, counted, quantity, rounded, signed};
use crate::study::{Effect, Findings, Fitted, Verdict};
use itertools::Itertools;

/// With more metrics than this, one table stands for their separate reports.
const MOST_IN_FULL: usize = 3;

/// How much to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    OneScreen,
    /// Short enough that a page's figures are in sight.
    Page,
    Full,
}

impl Length {
    pub(super) fn rows(self, on_one_screen: usize) -> usize {
        [on_one_screen, 2 * on_one_screen, 200][self as usize]
    }
}

pub fn document(findings: &Findings, length: Length) -> Document {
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

/// What was studied, and the overview if there are many metrics.
pub fn opening(findings: &Findings, length: Length) -> Document {
    let mut out = Document::default();
    let space = &findings.space;
    let reused = if findings.reused > 0 {
        format!(", {} of them in an earlier run", count(findings.reused))
    } else {
        String::new()
    };
    let samples =
        findings.samples.map_or(String::new(), |samples| format!(" Algorithm 1 drew {}.", counted(samples, "sample")));
    let size = if findings.accepts_any_row {
        String::new()
    } else {
        format!(", {}", counted(space.domain.size(), "valid configuration"))
    };
    out.lead(
        Tone::Plain,
        format!("{}:", findings.subject),
        format!("{}{size}; {} measured{reused}.{samples}", counted(space.width(), "option"), count(findings.measured)),
    );
    outdated(&mut out, findings);
    if let Some(what) = &findings.size_of {
        out.text(words::size_of(what));
    }
    if findings.metrics.len() > MOST_IN_FULL {
        overview(&mut out, findings, length);
    }
    out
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

pub(super) fn with_verdict(fitted: &Fitted, verdict: Verdict) -> impl Iterator<Item = &Effect> {
    fitted.effects.iter().filter(move |effect| effect.verdict == verdict)
}

pub fn metric(out: &mut Document, findings: &Findings, fitted: &Fitted, length: Length) {
    guarantee(out, findings, fitted);
    let space = &findings.space;
    let largest = with_verdict(fitted, Verdict::Matters).map(|effect| effect.size(fitted.relative)).next();
    let (singles, together): (Vec<_>, Vec<_>) =
        with_verdict(fitted, Verdict::Matters).partition(|effect| effect.options.len() == 1);
    let share = if length == Length::OneScreen { findings.metrics.len().min(2) } else { 1 };
    for (effects, titles, most) in [
        (&singles, ["Turning on", "changes it by "], 12 / share),
        (&together, ["Having together", "further by "], 4 / share),
    ] {
        let row = |effect: &&Effect| Row {
            cells: vec![
                effect_name(space, effect),
                change(fitted, effect.change),
                if effect.low == effect.high {
                    "exact".into()
                } else {
                    format!("{} to {}", change(fitted, effect.low), change(fitted, effect.high))
                },
            ],
            bar: largest.map(|largest| (effect.size(fitted.relative) / largest, tone(findings, fitted, effect.change))),
        };
        let rows = effects.iter().take(length.rows(most)).map(row).collect();
        out.table(Table { rows, ..Table::new(&[titles[0], titles[1], "estimated 95% interval"], []) });
    }
    let list = |out: &mut Document, lead: String, effects: Vec<&Effect>| {
        if !effects.is_empty() {
            out.lead(
                Tone::Plain,
                lead,
                some_of(effects.iter().map(|effect| effect_name(space, effect)), length.rows(12)),
            );
        }
    };
    list(out, "Smaller effects:".into(), singles.iter().skip(length.rows(12 / share)).copied().collect());
    // A feature that takes part in an interaction matters, whatever its average; one that is forced on is unknown.
    let is_forced = |effect: &Effect| {
        findings.unmeasurable.iter().any(|forced| space.options[effect.options[0]].contains(&forced.feature))
    };
    let interacts = |effect: &Effect| {
        effect.verdict == Verdict::Depends || together.iter().any(|other| other.options.contains(&effect.options[0]))
    };
    let (depends, rest): (Vec<_>, Vec<_>) =
        fitted.effects.iter().filter(|effect| effect.verdict != Verdict::Matters).partition(|effect| interacts(effect));
    let (idle, unclear): (Vec<_>, Vec<_>) =
        rest.into_iter().filter(|effect| !is_forced(effect)).partition(|effect| effect.verdict == Verdict::Negligible);
    let reach = idle.iter().map(|effect| effect.low.abs().max(effect.high.abs())).fold(0.0, f64::max);
    let within = format!("±{}", change(fitted, reach).trim_start_matches('+'));
    let nothing_matters = largest.is_none() && depends.is_empty() && unclear.is_empty() && !idle.is_empty();
    if nothing_matters {
        let (tone, which) = match (findings.failed.is_empty(), findings.unmeasurable.is_empty()) {
            (true, true) => (Tone::Good, "No feature matters:"),
            (true, false) => (Tone::Good, "No feature matters, of those that could be measured:"),
            (false, _) => (Tone::Doubtful, "Some sets failed, so their cost is unknown. Among the others,"),
        };
        out.lead(tone, which, format!("every effect is within {within} (an estimate)."));
    } else {
        list(out, "Only in combination:".into(), depends);
        list(out, "Too uncertain to call:".into(), unclear);
        list(
            out,
            if reach == 0.0 { "No effect:".into() } else { format!("No effect found (estimated within {within}):") },
            idle,
        );
    }
    if !nothing_matters {
        best_seen(out, findings, fitted, length);
    }
}

fn best_seen(out: &mut Document, findings: &Findings, fitted: &Fitted, length: Length) {
    let (space, unit) = (&findings.space, &fitted.metric.unit);
    let (config, value) = fitted.best_seen(findings.sign(fitted));
    let name = if space.has_defaults { "the defaults" } else { "the set nearest to the defaults" };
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
