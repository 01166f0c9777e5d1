//! The JSON that scripts rely on.

use crate::metric::Kind;
use crate::space::{Literal, Space};
use crate::store::journal::log_name;
use crate::study::{Effect, Findings, Fitted};
use itertools::Itertools;
use serde_json::{Value, json};

pub fn space(space: &Space) -> Value {
    json!({
        "options": space.options.iter().map(|names| &names[0]).collect_vec(),
        "size": space.domain.size().to_string(),
        "together": space.options.iter().filter(|names| names.len() > 1).collect_vec(),
        "always": space.features.iter().filter(|feature| feature.on.as_constant() == Some(true)).map(|feature| &feature.name).collect_vec(),
        "rules": space.rules.iter().map(|rule| &rule.text).collect_vec(),
    })
}

fn names(space: &Space, options: impl IntoIterator<Item = usize>) -> Vec<&String> {
    options.into_iter().flat_map(|option| &space.options[option]).collect()
}

pub fn condition(space: &Space, literals: &[Literal]) -> Value {
    let side = |on: bool| names(space, literals.iter().filter(|literal| literal.1 == on).map(|literal| literal.0));
    json!({ "on": side(true), "off": side(false) })
}

pub fn findings(findings: &Findings) -> Value {
    let own = &findings.space;
    let failed = findings.failed.iter().map(|failed| json!({ "features": own.names(&failed.config), "reason": failed.reason, "stage": failed.stage, "log": format!("logs/{}", log_name(&failed.config)) }));
    let broken = findings.broken.iter().map(
        |literals| json!({ "when": condition(own, literals), "constraint": format!("!({})", own.rule_text(literals)) }),
    );
    json!({
        "space": space(own),
        "measured": findings.measured,
        "reused": findings.reused,
        "built": findings.built,
        "outdated": findings.outdated,
        "samples": findings.samples,
        "failed": failed.collect_vec(),
        "broken": broken.collect_vec(),
        "covered": findings.covered,
        "unmeasurable": findings.unmeasurable,
        "limit": findings.limit,
        "metrics": findings.metrics.iter().map(|fitted| metric(findings, fitted)).collect_vec(),
    })
}

fn metric(findings: &Findings, fitted: &Fitted) -> Value {
    let space = &findings.space;
    let effect = |effect: &Effect| {
        json!({
            "features": names(space, effect.options.iter().copied()),
            "change": effect.change,
            "low": effect.low,
            "high": effect.high,
            "order": effect.options.len(),
            "along": condition(space, &effect.along),
            "verdict": effect.verdict,
        })
    };
    let terms = fitted
        .spectrum
        .terms
        .iter()
        .map(|term| json!({ "features": names(space, term.options.iter().copied()), "coefficient": term.value }));
    let ((low, high), (best, value)) = (fitted.range(), fitted.best_seen(findings.sign(fitted)));
    json!({
        "name": fitted.metric.name,
        "kind": fitted.metric.kind(),
        "unit": fitted.metric.unit,
        "better": fitted.metric.direction,
        "size_of": findings.size_of.as_ref().filter(|_| fitted.metric.kind() == Kind::Size),
        "certificate": fitted.certificate,
        "exhaustive": fitted.exhaustive,
        "estimated_error": fitted.estimated_error().map(|(error, _)| error),
        "range": [low, high],
        "noise_floor": fitted.metric.floor(),
        "exists_when": condition(space, &fitted.exists_when),
        "defaults": fitted.measurement(&space.defaults).filter(|_| space.has_defaults),
        "best_seen": { "features": space.names(best), "value": value },
        "relative": fitted.relative,
        "effects": fitted.effects.iter().map(effect).collect_vec(),
        "spectrum": { "of": if fitted.spectrum.of_logarithm { "logarithm" } else { "value" }, "terms": terms.collect_vec() },
    })
}
