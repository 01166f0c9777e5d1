//! Many metrics on one screen: each feature across all of them, then the metrics that features change most.

use super::document::{Document, Table, Tone};
use super::guarantee;
use super::length::Length;
use super::words::{change, effect_name};
use crate::findings::{Effect, Findings, Fitted, Verdict};
use crate::numbers::{confidence, percent, quantity, signed, some_of};
use crate::stats::min_max;
use itertools::Itertools;

pub fn overview(out: &mut Document, findings: &Findings, length: Length) {
    guarantees(out, findings);
    by_feature(out, findings, length);
    by_metric(out, findings, length);
}

fn guarantees(out: &mut Document, findings: &Findings) {
    let all = &findings.metrics;
    let sought = all.iter().filter_map(|fitted| Some((fitted, fitted.certificate?))).collect_vec();
    match (sought.first(), sought.iter().filter(|(_, certificate)| !certificate.certified).collect_vec().as_slice()) {
        (None, _) => out.lead(Tone::Plain, "Estimates, with no guarantee,", format!("for {} metrics.", all.len())),
        (Some(_), []) if all.iter().all(|fitted| fitted.exhaustive) => out.lead(
            Tone::Good,
            "Measured, not predicted:",
            format!("every configuration{} was tried, for {} metrics.", guarantee::outside_broken(findings), all.len()),
        ),
        (Some((_, certificate)), []) => {
            let (level, share) = (confidence(certificate.delta), guarantee::share_of_spread(certificate.gamma));
            out.lead(Tone::Good, "Certified:", format!("all {} metrics. For each, with {level} confidence, the typical error of a prediction is at most {share} of its true spread, or of its noise floor if that is greater.", all.len()));
        }
        (_, uncertified @ [(fitted, certificate), ..]) => {
            let names = some_of(uncertified.iter().map(|(fitted, _)| fitted.metric.name.clone()), 5);
            out.lead(
                Tone::Doubtful,
                "Not certified:",
                format!(
                    "{} of {} metrics ({names}). {}",
                    uncertified.len(),
                    all.len(),
                    guarantee::advice(findings, fitted, *certificate)
                ),
            );
        }
    }
}

fn by_feature(out: &mut Document, findings: &Findings, length: Length) {
    let (space, all) = (&findings.space, &findings.metrics);
    let effects = all.iter().filter(|fitted| fitted.relative).flat_map(|fitted| fitted.effects_with(Verdict::Matters));
    let by_name = effects.into_group_map_by(|effect| effect_name(space, effect));
    let weight = |effects: &[&Effect]| effects.iter().map(|effect| effect.size(true)).sum::<f64>();
    let by_name = by_name.into_iter().sorted_by(|a, b| weight(&b.1).total_cmp(&weight(&a.1)).then(a.0.cmp(&b.0)));
    let row = |(name, effects): (String, Vec<&Effect>)| {
        let (low, high) = min_max(effects.iter().map(|effect| effect.change));
        let lowered = effects.iter().filter(|effect| effect.change < 0.0).count();
        vec![
            name,
            lowered.to_string(),
            (effects.len() - lowered).to_string(),
            [low, high].map(|change| signed(percent(change))).iter().dedup().join(" to "),
        ]
    };
    out.table(Table::new(&["Turning on", "metrics lowered ", "raised ", "by"], by_name.take(length.rows(8)).map(row)));
}

fn by_metric(out: &mut Document, findings: &Findings, length: Length) {
    let (space, all) = (&findings.space, &findings.metrics);
    let largest_effect = |fitted: &Fitted| {
        fitted.effects_with(Verdict::Matters).next().map_or(0.0, |effect| effect.size(fitted.relative))
    };
    let row = |fitted: &Fitted| {
        let effects = fitted
            .effects_with(Verdict::Matters)
            .take(2)
            .map(|effect| format!("{} {}", effect_name(space, effect), change(fitted, effect.change)))
            .join(", ");
        let defaults =
            fitted.measurement(&space.defaults).map_or("-".into(), |value| quantity(value, &fitted.metric.unit));
        let bound = fitted.certificate.map_or("-".into(), |certificate| guarantee::bound(certificate.bound));
        vec![fitted.metric.name.clone(), defaults, bound, if effects.is_empty() { "none".into() } else { effects }]
    };
    let most = if length == Length::Full { all.len() } else { 10 };
    out.table(Table::new(
        &["Metric", "defaults ", "bound ", "largest effects"],
        all.iter().sorted_by(|a, b| largest_effect(b).total_cmp(&largest_effect(a))).take(most).map(row),
    ));
    let hidden =
        if all.len() > most { format!("{} more metrics change less. ", all.len() - most) } else { String::new() };
    out.text(format!("{hidden}`cargo fourier report --metric NAME` shows one in full."));
}
