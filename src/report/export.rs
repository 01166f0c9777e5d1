//! The measurements as CSV, in the form that `fit` reads.

use crate::oracle::table::sheet::as_text;
use crate::study::Findings;
use itertools::Itertools;

/// A row for each measured configuration: a 0 or 1 for each feature that varies, then the metrics.
pub fn csv(findings: &Findings) -> csv::Result<Vec<u8>> {
    let (space, metrics) = (&findings.space, &findings.metrics);
    let features = space
        .options
        .iter()
        .enumerate()
        .flat_map(|(option, names)| names.iter().map(move |name| (option, name)))
        .collect_vec();
    // A metric may share its name with a feature, and a column's name must be its own.
    let title = |name: &String| {
        if features.iter().any(|(_, other)| *other == name) { format!("{name} (metric)") } else { name.clone() }
    };
    let titles =
        features.iter().map(|(_, name)| (*name).clone()).chain(metrics.iter().map(|fitted| title(&fitted.metric.name)));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(titles.map(|title| as_text(&title).into_owned()))?;
    for config in metrics.iter().flat_map(|fitted| &fitted.data).map(|(config, _)| config).unique() {
        let values =
            metrics.iter().map(|fitted| fitted.measurement(config).map_or(String::new(), |value| value.to_string()));
        writer
            .write_record(features.iter().map(|&(option, _)| u8::from(config.has(option)).to_string()).chain(values))?;
    }
    Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
