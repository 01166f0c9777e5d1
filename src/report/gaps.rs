//! What the models do not cover.

use super::document::{Document, Tone};
use super::length::Length;
use super::words;
use crate::attempt::Unmeasurable;
use crate::findings::{Failed, Findings};
use crate::numbers::{counted, some_of};
use itertools::Itertools;

pub fn gaps(out: &mut Document, findings: &Findings, length: Length) {
    let space = &findings.space;
    if findings.failed.is_empty() && findings.unmeasurable.is_empty() {
        return;
    }
    out.heading("Not covered");
    unmeasurable(out, &findings.unmeasurable);
    for literals in &findings.broken {
        let causes = |failed: &&Failed| findings.broken.iter().filter(|other| failed.config.meets(other)).count();
        let example = findings
            .failed
            .iter()
            .filter(|failed| failed.config.meets(literals))
            .find(|failed| causes(failed) == 1)
            .map_or(String::new(), |failed| format!(" ({})", failed.reason));
        out.lead(Tone::Bad, "Broken:", format!("every set tried with {} failed{example}.", space.describe(literals)));
    }
    if !findings.broken.is_empty() {
        out.text(format!(
            "These were not drawn again, and the results cover the other {}. To skip them from the start, put this in \
             fourier.toml. A new rule starts the measurements anew, so add it with your next change:",
            counted(&findings.covered, "configuration")
        ));
        let rules =
            findings.broken.iter().map(|literals| toml::Value::from(format!("!({})", space.rule_text(literals))));
        out.code(format!("constraint = {}", toml::Value::Array(rules.collect())));
    }
    let unexplained = findings
        .failed
        .iter()
        .filter(|failed| !findings.broken.iter().any(|literals| failed.config.meets(literals)))
        .collect_vec();
    for failed in unexplained.iter().take(length.rows(3)) {
        out.lead(Tone::Bad, "Failed:", format!("[{}] {}", words::features(space, &failed.config), failed.reason));
    }
    if !findings.failed.is_empty() {
        out.text(format!(
            "{} failed in all; the logs are in the `logs` folder beside the model. The next run tries again, unless \
             the compiler rejected the code.",
            counted(findings.failed.len(), "configuration")
        ));
    }
}

pub fn unmeasurable(out: &mut Document, features: &[Unmeasurable]) {
    let (partly, wholly): (Vec<_>, Vec<_>) = features.iter().partition(|forced| forced.partly);
    for forced in wholly {
        out.lead(Tone::Doubtful, "Unmeasurable:", format!("`{}`: {}.", forced.feature, forced.reason));
    }
    if let Some(first) = partly.first() {
        let names = some_of(partly.iter().map(|forced| format!("`{}`", forced.feature)), 12);
        let more = if partly.len() > 1 { " --json has each reason." } else { "" };
        out.lead(
            Tone::Doubtful,
            "Partly unmeasurable:",
            format!("{names}. For `{}`, {}.{more}", first.feature, first.reason),
        );
    }
}
