//! What must hold for any text at all. Each check suits a coverage-guided fuzzer as it is, and says whether the
//! text was accepted.

use cargo_fourier::internals::{
    Output, Selection, Sheet, Table, UsedHarness, dimacs, fit, parse_rule, reported, stream,
};
use cargo_fourier::report::{Length, Report, StudyReport, page};
use cargo_fourier::settings::Settings;
use cargo_fourier::{Definition, Error, Findings, MetricLimit, Space};
use itertools::Itertools;
use std::path::Path;

/// The value, unless the input was refused as bad input.
fn accepted<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert_eq!(error.exit_code(), 2, "{error}")).ok()
}

/// A sample is valid, and naming its features or writing it as a rule leads back to it.
fn is_coherent(space: &Space) {
    let config = space.domain.sample(&mut stream(0, "test", 0));
    assert!(space.domain.contains(&config) && space.domain.contains(&space.defaults));
    assert_eq!(space.config(&space.names(&config)).unwrap(), config);
    let literals = (0..space.width().min(8)).map(|option| (option, config.has(option))).collect_vec();
    if !literals.is_empty() {
        assert!(space.resolve(&parse_rule(&space.rule_text(&literals)).unwrap()).unwrap().holds(&config));
    }
}

pub fn rule(text: &str) -> bool {
    let Some(rule) = accepted(parse_rule(text)) else { return false };
    let names = rule.variables().into_iter().unique().collect_vec();
    accepted(Definition::of(names).rule(text).unwrap().build()).inspect(is_coherent).is_some()
}

pub fn feature_model(text: &str) -> bool {
    accepted(dimacs::parse(text).and_then(|definition| definition.build())).inspect(is_coherent).is_some()
}

pub fn table(text: &str) -> Option<Table> {
    let table = accepted(Sheet::parse(text).and_then(|sheet| Table::from_sheet(&sheet, &Selection::default())))?;
    assert!(table.data(0).iter().all(|(config, value)| value.is_finite() && table.space.domain.contains(config)));
    is_coherent(&table.space);
    Some(table)
}

/// A table that is accepted gives a model that can be stored, read back and shown.
pub fn model_of_table(text: &str) -> bool {
    let Some(findings) = table(text).and_then(|table| accepted(fit(&table, &Default::default()))) else {
        return false;
    };
    let stored: Findings = serde_json::from_str(&serde_json::to_string(&findings).unwrap()).unwrap();
    let configs = stored.space.domain.neighbours(&stored.space.defaults);
    assert!(stored.metrics[0].predict(&configs).iter().all(|value| value.is_finite()));
    let shown = StudyReport { findings: &stored, length: Length::Full }.terminal() + &page(&stored);
    assert!(text.contains("NaN") || !shown.contains("NaN"), "{shown}");
    true
}

pub fn program_output(text: &str) -> bool {
    let output = Output { stdout: text, stderr: "", scratch: Path::new("") };
    let harnesses = [UsedHarness::None, UsedHarness::Readable("gungraun".into())].map(|harness| harness.read(&output));
    let readings = harnesses.into_iter().chain([reported::parse(text)]).flatten().flatten().collect_vec();
    assert!(readings.iter().all(|reading| !reading.value.is_nan()), "{readings:?}");
    !readings.is_empty()
}

pub fn limit(text: &str) -> bool {
    accepted(text.parse::<MetricLimit>())
        .inspect(|bound| assert!(text.contains(&bound.metric) && !bound.value.is_nan()))
        .is_some()
}

/// Settings that are accepted mean the same once they are written out in full.
pub fn settings(text: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        std::fs::write(folder.path().join("fourier.toml"), text).unwrap();
        Settings::default().over_folder(folder.path())
    };
    let Some(settings) = accepted(read(text)) else { return false };
    let unset = serde_json::to_value(Settings::default()).unwrap();
    let mut written = serde_json::to_value(&settings).unwrap();
    written.as_object_mut().unwrap().retain(|key, value| unset[key] != *value);
    let again = read(&toml::to_string(&written).unwrap()).unwrap();
    assert_eq!(format!("{:?}", (again.subject, again.effort)), format!("{:?}", (settings.subject, settings.effort)));
    true
}
