//! The guarantee in plain words, and what would help where there is none.

use super::document::{Document, Tone};
use crate::certificate::Certificate;
use crate::findings::{Findings, Fitted, Predictor};
use crate::numbers::{confidence, count, counted, percent, quantity};
use crate::progress::StopReason;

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
    if let Some(certificate) = fitted.certificate {
        proven(out, findings, fitted, certificate);
    }
    if !fitted.exhaustive {
        estimated(out, fitted);
    }
    if fitted.is_under_noise_floor() {
        let text = format!(
            "a measurement is uncertain by about {}, which is much beside the differences seen. A quieter machine or \
             --metric instructions would show smaller effects.",
            quantity(fitted.metric.noise, &fitted.metric.unit)
        );
        out.lead(Tone::Doubtful, "Noisy:", text);
    }
}

fn proven(out: &mut Document, findings: &Findings, fitted: &Fitted, certificate: Certificate) {
    let (shown, gamma) = (bound(certificate.bound), certificate.gamma);
    let promise = promise(findings, fitted, certificate);
    if fitted.exhaustive {
        let text =
            format!("Every configuration{} was tried, so each value is its own measurement.", outside_broken(findings));
        out.lead(Tone::Good, "Measured, not predicted.", text);
    } else if certificate.certified {
        out.lead(Tone::Good, "Certified.", format!("{promise} (On the scale of γ: {shown} for a goal of {gamma}.)"));
    } else {
        let proven = if certificate.bound < 1.0 {
            format!("The bound is {shown}, above γ = {gamma}. {promise}")
        } else {
            "No useful bound is proven yet.".into()
        };
        out.lead(Tone::Doubtful, "Not certified.", format!("{proven} {}", advice(findings, fitted, certificate)));
    }
}

/// What a certificate's bound means.
fn promise(findings: &Findings, fitted: &Fitted, certificate: Certificate) -> String {
    let ((low, high), unit) = (fitted.range(), &fitted.metric.unit);
    let or_floor = if fitted.is_under_noise_floor() {
        format!(", or of the noise floor, {}, whichever is greater", quantity(fitted.metric.floor(), unit))
    } else {
        format!(". That spread is at least {}", quantity(high - low, unit))
    };
    let (level, share) = (confidence(certificate.delta), share_of_spread(certificate.bound));
    let covered = if findings.broken.is_empty() { "" } else { "covered " };
    let work = if fitted.exists_when.is_empty() { "work" } else { "give this metric" };
    format!(
        "With {level} confidence, the typical error of a prediction (root mean square over all {covered}configurations \
         that {work}) is at most {share} of the spread from the best to the worst of them{or_floor}."
    )
}

fn estimated(out: &mut Document, fitted: &Fitted) {
    let Some((error, forecasts)) = fitted.estimated_error() else { return };
    let error = if fitted.relative { percent(error) } else { quantity(error, &fitted.metric.unit) };
    let (lead, method) = if !fitted.progress.is_empty() || matches!(fitted.predictor, Predictor::Series(_)) {
        ("Estimate:", "predicted before they were measured")
    } else {
        ("Estimate, with no guarantee:", "left out in cross-validation")
    };
    let forecasts = counted(forecasts, "configuration");
    out.lead(Tone::Plain, lead, format!("predictions were off by {error} on average, on {forecasts} {method}."));
}

/// Why γ was not reached, and what would help.
pub fn advice(findings: &Findings, fitted: &Fitted, certificate: Certificate) -> String {
    let (Certificate { gamma, bound, .. }, fewest) = (certificate, findings.fewest_draws(certificate));
    let (limit, flag) =
        if findings.limit == Some(StopReason::Time) { ("time limit", "--time-limit") } else { ("budget", "--budget") };
    // The bound never falls under the model's own loss, and takes very many draws to come near it.
    if let Some(usual) = fitted.typical_loss().filter(|usual| *usual > 0.75 * gamma) {
        let looser = if usual < 0.6 { format!("--gamma {:.2}, ", 1.5 * usual + 0.05) } else { String::new() };
        format!(
            "The {limit} ran out, and more builds may not help: the model's own errors are near {}, so the features \
             explain too little of this metric. Try {looser}fewer features (--include-features) or a steadier \
             benchmark.",
            self::bound(usual)
        )
    } else if (fitted.data.len() as f64) < fewest {
        format!(
            "The {limit} ran out: no method can certify this with fewer than {} configurations, since rare slow ones \
             could hide. Raise {flag} or --gamma; the next run goes on from here.",
            count(fewest)
        )
    } else {
        let looser =
            if bound < 1.0 { format!(", or accept --gamma {}", self::bound(bound * 1.02)) } else { String::new() };
        format!("The {limit} ran out. Raise {flag}{looser}; the next run goes on from here.")
    }
}
