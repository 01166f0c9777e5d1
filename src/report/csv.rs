//! Measurements and predictions as CSV. Text that a spreadsheet would run gets a leading apostrophe.

use crate::findings::Findings;
use crate::job::RowPredictions;
use crate::oracle::table::sheet::as_text;
use itertools::Itertools;

const INFALLIBLE: &str = "rows of one length are written to memory";

fn number(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn writer_with<'a>(titles: impl IntoIterator<Item = &'a String>) -> csv::Writer<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(titles.into_iter().map(|title| as_text(title).into_owned())).expect(INFALLIBLE);
    writer
}

/// A row for each measured configuration, as `fit` reads it: a 0 or 1 for each feature that varies, then the metrics.
pub fn measurements_csv(findings: &Findings) -> Vec<u8> {
    let (options, metrics) = (&findings.space.options, &findings.metrics);
    let features = options.iter().enumerate().flat_map(|(option, names)| names.iter().map(move |name| (option, name)));
    let (option_of_column, names): (Vec<usize>, Vec<&String>) = features.unzip();
    // A metric may share its name with a feature, and a column's name must be its own.
    let title = |name: &String| if names.contains(&name) { format!("{name} (metric)") } else { name.clone() };
    let titles = metrics.iter().map(|fitted| title(&fitted.metric.name)).collect_vec();
    let mut writer = writer_with(names.iter().copied().chain(&titles));
    for config in metrics.iter().flat_map(|fitted| &fitted.data).map(|(config, _)| config).unique() {
        let switches = option_of_column.iter().map(|&option| u8::from(config.has(option)).to_string());
        let values = metrics.iter().map(|fitted| number(fitted.measurement(config)));
        writer.write_record(switches.chain(values)).expect(INFALLIBLE);
    }
    writer.into_inner().expect(INFALLIBLE)
}

/// The rows that were predicted, with a `predicted` column, and `predicted NAME` for further metrics.
pub fn predictions_csv(RowPredictions { findings, sheet, values, .. }: &RowPredictions) -> Vec<u8> {
    let further = findings.metrics.iter().skip(1).map(|fitted| format!("predicted {}", fitted.metric.name));
    let titles = std::iter::once("predicted".to_owned()).chain(further).take(values.len()).collect_vec();
    // Predictions from an earlier run are replaced.
    let kept = sheet.columns.iter().filter(|column| !titles.contains(&column.name)).collect_vec();
    let mut writer = writer_with(kept.iter().map(|column| &column.name).chain(&titles));
    for row in 0..sheet.lines.len() {
        kept.iter().for_each(|column| writer.write_field(&*as_text(column.text(row))).expect(INFALLIBLE));
        writer.write_record(values.iter().map(|column| number(column[row]))).expect(INFALLIBLE);
    }
    writer.into_inner().expect(INFALLIBLE)
}
