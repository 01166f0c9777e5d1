//! `report`: a saved model, shown again without measuring.

use super::output::Output;
use crate::error::{At, Result, refuse};
use crate::oracle::cargo::project::{CargoFlags, Project};
use crate::oracle::cargo::target::Kind;
use crate::report::page::page;
use crate::report::summary::Length;
use crate::report::{export, json, summary};
use crate::store::{self, DEFAULT_OUT, MODEL};
use crate::study::Findings;
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct ModelFlags {
    /// A model.json, or its folder [default: the only one under fourier.out]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Only this metric; repeatable
    #[arg(long, value_name = "NAME")]
    metric: Vec<String>,
    /// The model of this bench, among several
    #[arg(long, value_name = "NAME", group = "whose")]
    bench: Option<String>,
    /// The model of this bin
    #[arg(long, value_name = "NAME", group = "whose")]
    bin: Option<String>,
    /// The model of this example
    #[arg(long, value_name = "NAME", group = "whose")]
    example: Option<String>,
    /// The model of the library
    #[arg(long, group = "whose")]
    lib: bool,
    /// The package whose fourier.out holds the model
    #[arg(short, long, value_name = "SPEC")]
    package: Option<String>,
    /// Path to that package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

impl ModelFlags {
    /// The folder that holds `fourier.out`: this one if it does, and else the package's root.
    fn root(&self) -> Result<PathBuf> {
        let flags = CargoFlags {
            manifest_path: self.manifest_path.clone(),
            package: self.package.clone(),
            ..Default::default()
        };
        let is_named = flags.manifest_path.is_some() || flags.package.is_some();
        let in_package = std::env::current_dir().at(".")?.ancestors().any(|dir| dir.join("Cargo.toml").exists());
        if is_named || in_package && !Path::new(DEFAULT_OUT).exists() {
            return Ok(Project::open(&flags)?.root().into());
        }
        Ok(PathBuf::new())
    }

    fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.model {
            return Ok(if path.is_dir() { path.join(MODEL) } else { path.clone() });
        }
        let dir = self.root()?.join(DEFAULT_OUT);
        let targets = [(Kind::Bench, &self.bench), (Kind::Bin, &self.bin), (Kind::Example, &self.example)];
        if let Some(folder) = targets.into_iter().find_map(|(kind, name)| Some(kind.folder(name.as_ref()?))) {
            return Ok(dir.join(folder).join(MODEL));
        }
        let nearby = std::fs::read_dir(&dir).into_iter().flatten().flatten().map(|entry| entry.path().join(MODEL));
        let is_meant = |path: &PathBuf| {
            !self.lib
                || path.strip_prefix(&dir).is_ok_and(|name| name.to_string_lossy().starts_with(&Kind::Lib.folder("")))
        };
        match nearby.filter(|path| path.exists()).filter(is_meant).sorted().collect_vec().as_slice() {
            [path] => Ok(path.clone()),
            [] => refuse!(
                "there is no model {}under {}; run a study, or pass --model",
                if self.lib { "of a library " } else { "" },
                dir.display()
            ),
            several => {
                refuse!("choose a model with --model: {}", several.iter().map(|path| path.display()).format(", "))
            }
        }
    }

    /// The latest model, or one kept beside it if only that has the metrics that are asked for.
    pub fn load(&self) -> Result<Findings> {
        let path = self.path()?;
        let dir = std::path::absolute(&path).at(&path)?.with_file_name("");
        let select = |mut findings: Findings| findings.select(&self.metric).map(|()| findings);
        let mut findings = select(store::load_model(&path)?).or_else(|error| {
            let kept = store::kept_models(&dir).into_iter().filter(|_| path.ends_with(MODEL));
            kept.into_iter().find_map(|path| store::load_model(&path).and_then(select).ok()).ok_or(error)
        })?;
        let changes = findings.origin.as_ref().map_or(Ok(vec![]), |origin| origin.changes(&dir))?;
        if findings.is_of_unknown_state() {
            let reason =
                "this model may be of an older state, since it has no record of the files that it was made from";
            findings.outdated = Some(format!("{reason}; run the study again"));
        } else if !changes.is_empty() {
            let changes = crate::report::words::some_of(changes, 4);
            findings.outdated =
                Some(format!("this model is of an older state; these changed since: {changes}. Run the study again"));
        }
        Ok(findings)
    }
}

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    model: ModelFlags,
    /// Write the report as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Open the HTML report in a browser
    #[arg(long)]
    open: bool,
    /// Write the measurements as CSV, which `fit` reads
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

pub fn report(args: ReportArgs, output: Output) -> Result<u8> {
    let findings = args.model.load()?;
    let beside_model = args.open.then(|| args.model.path().map(|path| path.with_file_name(store::PAGE))).transpose()?;
    if let Some(path) = args.html.as_ref().or(beside_model.as_ref()) {
        store::write_whole(path, page(&findings).as_bytes())?;
        output.volume().say("Saved", &path.display().to_string());
        if args.open {
            opener::open_browser(path).map_err(std::io::Error::other).at(path)?;
        }
    }
    if let Some(path) = &args.csv {
        store::write_whole(path, &export::csv(&findings).at(path)?)?;
        output.volume().say("Saved", &path.display().to_string());
    }
    output.show(|| json::findings(&findings), || summary::document(&findings, Length::Full))?;
    Ok(0)
}
