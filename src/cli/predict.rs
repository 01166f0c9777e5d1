//! `predict`: a saved model's value for a feature set, or for each row of a table.

use super::output::{Output, print};
use super::saved::ModelFlags;
use crate::error::{At, Error, Result, refuse};
use crate::numbers::quantity;
use crate::oracle::table::rows::Rows;
use crate::oracle::table::sheet::{Sheet, as_text};
use crate::report::document::{Document, Tone};
use crate::report::{summary, words};
use crate::space::{Config, split_among};
use crate::study::{Findings, Fitted};
use itertools::Itertools;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct PredictArgs {
    #[command(flatten)]
    model: ModelFlags,
    /// The features that are on, with all that they imply. The default ones are off unless `default` is among them
    #[arg(short = 'F', long, group = "what")]
    features: Vec<String>,
    /// Print these rows as CSV with a `predicted` column
    #[arg(long, value_name = "ROWS.csv", group = "what")]
    table: Option<PathBuf>,
}

pub fn run(args: PredictArgs, output: Output) -> Result<u8> {
    let findings = args.model.load()?;
    let mut unseen = BTreeSet::new();
    match &args.table {
        Some(path) => table(&findings, path, &mut unseen, output)?,
        None => {
            let config = configuration(
                &findings,
                &split_among(&args.features, |name| findings.space.has(name)).collect_vec(),
                &mut unseen,
            )?;
            if let Some(reason) = findings.why_uncovered(&config) {
                refuse!("there is no prediction for this feature set: {reason}");
            }
            one(&findings, &config, output)?;
        }
    }
    // Rows and JSON have no room for a sentence.
    if let Some(reason) = findings.outdated.as_ref().filter(|_| args.table.is_some() || output.json) {
        output.volume().say("Warning", reason);
    }
    unseen.iter().for_each(|name| {
        output
            .volume()
            .say("Warning", &format!("the model never saw `{name}`, so its predictions for that are guesses"))
    });
    Ok(0)
}

/// The configuration with these features on. A model from `fit` takes any, and notes in `unseen` what is new to it.
fn configuration(findings: &Findings, names: &[&str], unseen: &mut BTreeSet<String>) -> Result<Config> {
    let space = &findings.space;
    if !findings.accepts_any_row {
        let config = space.config(names)?;
        return space.check(&config, names).map(|()| config);
    }
    let (new, known): (Vec<&str>, Vec<&str>) =
        names.iter().partition(|name| !space.has(name) && space.choice(name).is_some());
    let (config, asked) = (space.config(&known)?, foldhash::HashSet::from_iter(known));
    for feature in &space.features {
        let is_asked = asked.contains(&*feature.name);
        if feature.on.holds(&config) != is_asked && space.choice(&feature.name).is_none() {
            unseen.insert(format!("{}={}", feature.name, u8::from(is_asked)));
        }
    }
    unseen.extend(new.into_iter().map(str::to_owned));
    Ok(config)
}

fn values(findings: &Findings, fitted: &Fitted, configs: &[Config]) -> Vec<Option<f64>> {
    let exists = |config: &Config| config.meets(&fitted.exists_when) && findings.why_uncovered(config).is_none();
    fitted.predict(configs).into_iter().zip(configs).map(|(value, config)| exists(config).then_some(value)).collect()
}

fn one(findings: &Findings, config: &Config, output: Output) -> Result<()> {
    let results = findings
        .metrics
        .iter()
        .map(|fitted| {
            (
                &fitted.metric,
                values(findings, fitted, std::slice::from_ref(config))[0],
                fitted.measurement(config).is_some(),
            )
        })
        .collect_vec();
    let json = || {
        let metrics = results.iter().map(|(metric, value, measured)| json!({ "name": metric.name, "unit": metric.unit, "predicted": value, "measured": measured }));
        json!({ "features": findings.space.names(config), "predicted": results.first().and_then(|result| result.1), "metrics": metrics.collect_vec(), "outdated": findings.outdated })
    };
    output.show(json, || {
        let mut out = Document::default();
        summary::outdated(&mut out, findings);
        out.text(format!("With {}:", words::features(&findings.space, config)));
        for (metric, value, measured) in &results {
            let shown = value.map(|value| {
                format!("{} ({})", quantity(value, &metric.unit), if *measured { "measured" } else { "predicted" })
            });
            out.lead(
                Tone::Plain,
                format!("{}:", metric.name),
                shown.unwrap_or_else(|| "never seen with features like these".into()),
            );
        }
        out
    })
}

fn table(findings: &Findings, path: &Path, unseen: &mut BTreeSet<String>, output: Output) -> Result<()> {
    let sheet = Sheet::read(path)?;
    let in_file = |place: String, error: Error| Error::Input(format!("{}: {place}{error}", path.display()));
    let rows = Rows::of(&sheet, &findings.space).map_err(|error| in_file(String::new(), error))?;
    let configure = |(row, line): (usize, &u64)| {
        configuration(findings, &rows.features(row), unseen).map_err(|error| in_file(format!("line {line}: "), error))
    };
    let configs: Vec<Config> = sheet.lines.iter().enumerate().map(configure).try_collect()?;
    let columns = findings.metrics.iter().map(|fitted| values(findings, fitted, &configs)).collect_vec();
    let titles = findings
        .metrics
        .iter()
        .enumerate()
        .map(
            |(index, fitted)| if index == 0 { "predicted".into() } else { format!("predicted {}", fitted.metric.name) },
        )
        .collect_vec();
    if output.json {
        let metrics = findings.metrics.iter().zip(&columns).map(
            |(fitted, column)| json!({ "name": fitted.metric.name, "unit": fitted.metric.unit, "predicted": column }),
        );
        return print(
            format!("{}\n", json!({ "metrics": metrics.collect_vec(), "outdated": findings.outdated })).as_bytes(),
        );
    }
    // Predictions from an earlier run are replaced.
    let kept = sheet.columns.iter().filter(|column| !titles.contains(&column.name)).collect_vec();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record(
            kept.iter()
                .map(|column| as_text(&column.name))
                .chain(titles.iter().map(String::as_str).map(as_text))
                .map(String::from),
        )
        .at(path)?;
    for row in 0..configs.len() {
        kept.iter().try_for_each(|column| writer.write_field(&*as_text(column.text(row)))).at(path)?;
        writer
            .write_record(columns.iter().map(|column| column[row].map_or(String::new(), |value| value.to_string())))
            .at(path)?;
    }
    print(&writer.into_inner().map_err(csv::IntoInnerError::into_error).at(path)?)
}
