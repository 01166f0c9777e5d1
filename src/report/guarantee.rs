//! The guarantee in plain words, and what would help where there is none.

use super::document::{Document, Tone};
use crate::certificate::Certificate;
use crate::findings::{Findings, Fitted, Predictor};
use crate::numbers::{confidence, count, counted, percent, quantity};
use crate::progress::Limit;

/// A bound as the root mean square error's share of the spread, rounded up.
pub fn share_of_spread(bound: f64) -> String {
    format!("{}%", (bound.sqrt() / 2.0 * 1000.0).ceil() / 10.0)
}

/// A bound, rounded up.
pub fn bound(bound: f64) -> String {
    let scale = 10_f64.powf(2.0 - bound.max(1e-9).log10().floor());
    format!("{}", (bound * scale).ceil() / scale)
}

pub fn outside_broken(findings: &Findings) -> &'static str {
    if findings.broken.is_empty() { "" } else { " outside the broken conditions" }
}

pub fn guarantee(out: &mut Document, findings: &Findings, fitted: &Fitted) {
    let ((low, high), unit) = (fitted.range(), &fitted.metric.unit);
    let floor = fitted.metric.floor();
    let scale = if floor > high - low {
        format!(
            "the spread from the best to the worst of them, or of the noise floor, {}, whichever is greater",
            quantity(floor, unit)
        )
    } else {
        format!("the spread from the best to the worst of them. That spread is at least {}", quantity(high - low, unit))
    };
    let promise = |certificate: Certificate| {
        let (level, share) = (confidence(certificate.delta), share_of_spread(certificate.bound));
        format!(
            "With {level} confidence, the typical error of a prediction (root mean square over all {}configurations that {}) is at most {share} of {scale}.",
            if findings.broken.is_empty() { "" } else { "covered " },
            if fitted.exists_when.is_empty() { "work" } else { "give this metric" }
        )
    };
    match fitted.certificate {
        Some(_) if fitted.exhaustive => out.lead(
            Tone::Good,
            "Measured, not predicted.",
            format!("Every configuration{} was tried, so each value is its own measurement.", outside_broken(findings)),
        ),
        Some(certificate) if certificate.certified => out.lead(
            Tone::Good,
            "Certified.",
            format!(
                "{} (On the scale of γ: {} for a goal of {}.)",
                promise(certificate),
                bound(certificate.bound),
                certificate.gamma
            ),
        ),
        Some(certificate) => {
            let proven = if certificate.bound < 1.0 {
                format!(
                    "The bound is {}, above γ = {}. {}",
                    bound(certificate.bound),
                    certificate.gamma,
                    promise(certificate)
                )
            } else {
                "No useful bound is proven yet.".into()
            };
            out.lead(Tone::Doubtful, "Not certified.", format!("{proven} {}", advice(findings, fitted, certificate)));
        }
        None => {}
    }
    if let Some((error, forecasts)) = fitted.estimated_error().filter(|_| !fitted.exhaustive) {
        let error = if fitted.relative { percent(error) } else { quantity(error, unit) };
        let (lead, method) = if !fitted.progress.is_empty() || matches!(fitted.predictor, Predictor::Series(_)) {
            ("Estimate:", "predicted before they were measured")
        } else {
            ("Estimate, with no guarantee:", "left out in cross-validation")
        };
        out.lead(
            Tone::Plain,
            lead,
            format!("predictions were off by {error} on average, on {} {method}.", counted(forecasts, "configuration")),
        );
    }
    if floor > high - low {
        out.lead(Tone::Doubtful, "Noisy:", format!("a measurement is uncertain by about {}, which is much beside the differences seen. A quieter machine or --metric instructions would show smaller effects.", quantity(fitted.metric.noise, unit)));
    }
}

/// Why γ was not reached, and what would help.
pub fn advice(findings: &Findings, fitted: &Fitted, certificate: Certificate) -> String {
    let (Certificate { gamma, bound, .. }, fewest) = (certificate, findings.fewest_draws(certificate));
    let (limit, flag) =
        if findings.limit == Some(Limit::Time) { ("time limit", "--time-limit") } else { ("budget", "--budget") };
    // The bound never falls under the model's own loss, and takes very many draws to come near it.
    if let Some(usual) = fitted.typical_loss().filter(|usual| *usual > 0.75 * gamma) {
        let looser = if usual < 0.6 { format!("--gamma {:.2}, ", 1.5 * usual + 0.05) } else { String::new() };
        format!(
            "The {limit} ran out, and more builds may not help: the model's own errors are near {}, so the features explain too little of this metric. Try {looser}fewer features (--include-features) or a steadier benchmark.",
            self::bound(usual)
        )
    } else if (fitted.data.len() as f64) < fewest {
        format!(
            "The {limit} ran out: no method can certify this with fewer than {} configurations, since rare slow ones could hide. Raise {flag} or --gamma; the next run goes on from here.",
            count(fewest)
        )
    } else {
        let looser =
            if bound < 1.0 { format!(", or accept --gamma {}", self::bound(bound * 1.02)) } else { String::new() };
        format!("The {limit} ran out. Raise {flag}{looser}; the next run goes on from here.")
    }
}
