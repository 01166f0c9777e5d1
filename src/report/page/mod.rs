//! The report as one HTML file that loads nothing.

mod figures;
mod plot;

use super::document::Document;
use super::summary::{self, Length};
use crate::study::{Findings, Fitted};
use crate::units::in_base;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

/// Each model in the what-if panel adds up to a few hundred kB.
const MOST_PREDICTED: usize = 12;
const MOST_OPEN: usize = 3;

pub fn page(findings: &Findings) -> String {
    let mut gaps = Document::default();
    super::gaps::gaps(&mut gaps, findings, Length::Full);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { (findings.subject) ": what each feature costs" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                h1 { "What each feature costs" }
                (summary::opening(findings, Length::Full).html())
                @for fitted in &findings.metrics {
                    @if findings.metrics.len() <= MOST_OPEN {
                        h2 { (summary::title(findings, fitted)) }
                        (metric(findings, fitted))
                    } @else {
                        details { summary { (summary::title(findings, fitted)) } (metric(findings, fitted)) }
                    }
                }
                @if let Some(figure) = figures::trade_off(findings) { h2 { "Trade-offs" } div.figures { (figure) } }
                (what_if(findings))
                (gaps.html())
            } }
        }
    };
    page.into_string()
}

fn metric(findings: &Findings, fitted: &Fitted) -> Markup {
    let (mut text, mut spectrum) = (Document::default(), Document::default());
    summary::metric(&mut text, findings, fitted, Length::Page);
    summary::spectrum(&mut spectrum, findings, fitted);
    let all = [
        figures::spread(findings, fitted),
        figures::forecasts(fitted),
        figures::falling_bound(fitted),
        figures::heat_map(findings, fitted),
    ];
    html! {
        (text.html())
        div.figures { @for figure in all.into_iter().flatten() { (figure) } }
        details { summary { "Fourier coefficients" } (spectrum.html()) }
    }
}

fn what_if(findings: &Findings) -> Markup {
    let space = &findings.space;
    let metric = |fitted: &Fitted| {
        let (base, factor) = in_base(&fitted.metric.unit);
        json!({ "name": fitted.metric.name, "unit": base, "factor": factor, "data": fitted.data, "predictor": fitted.predictor, "exists_when": fitted.exists_when })
    };
    let metrics: Vec<_> = findings.metrics.iter().take(MOST_PREDICTED).map(metric).collect();
    let failed: Vec<_> = findings.failed.iter().map(|failed| &failed.config).collect();
    let study = json!({ "space": space, "any_row": findings.accepts_any_row, "broken": findings.broken, "failed": failed, "metrics": metrics });
    html! {
        h2 { "What if" }
        p {
            "Tick features to see the prediction. Others follow where the rules require it."
            @if findings.metrics.len() > MOST_PREDICTED { " These are the first " (MOST_PREDICTED) " metrics; " code { "cargo fourier predict" } " has them all." }
        }
        noscript { p { "This panel needs JavaScript." } }
        div #what-if {
            fieldset {
                legend { "Features" }
                @for option in 0..space.width() { label { input type="checkbox" data-option=(option); " " (space.label(option)) } }
            }
            div #answer aria-live="polite" { dl #predictions {} p #moved {} pre #chosen tabindex="0" {} button #reset type="button" { "Reset" } }
        }
        // No name can end the element or open a comment once every `<` is an escape.
        script #study type="application/json" { (PreEscaped(study.to_string().replace('<', "\\u003c"))) }
        script type="module" { (PreEscaped(include_str!("what-if.js"))) }
    }
}
