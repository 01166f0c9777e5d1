//! What `predict` shows for one feature set.

use super::document::{Document, Tone};
use super::forms::Report;
use super::{json, study, words};
use crate::job::Prediction;
use crate::numbers::quantity;

impl Report for Prediction<'_> {
    type Data = json::Prediction;

    fn data(&self) -> json::Prediction {
        json::Prediction::of(self)
    }

    fn document(&self) -> Document {
        let mut out = Document::default();
        study::outdated(&mut out, self.findings);
        out.text(format!("With {}:", words::features(&self.findings.space, &self.config)));
        for (fitted, prediction) in self.findings.metrics.iter().zip(&self.metrics) {
            let source = if prediction.is_measured { "measured" } else { "predicted" };
            let shown = match prediction.value {
                Some(value) => format!("{} ({source})", quantity(value, &fitted.metric.unit)),
                None => "never seen with features like these".into(),
            };
            out.lead(Tone::Plain, format!("{}:", fitted.metric.name), shown);
        }
        out
    }
}
