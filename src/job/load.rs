//! Finds a saved model, and says whether it is still about the sources as they are.

use crate::error::{At, Result, refuse};
use crate::findings::Findings;
use crate::numbers::some_of;
use crate::oracle::cargo::project::{CargoSettings, Project};
use crate::oracle::cargo::target::TargetKind;
use crate::output_folder::{DEFAULT_OUT, MODEL};
use crate::store::kept_models;
use itertools::Itertools;
use std::path::{Path, PathBuf};

/// Which model [`load`] reads.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub model: ModelOf,
    /// Keeps only these metrics, unless it is empty.
    pub metrics: Vec<String>,
    /// The package whose `fourier.out` is searched, unless that is the current folder's.
    pub package: Option<String>,
    pub manifest_path: Option<PathBuf>,
}

/// A model, by its path or by its subject.
#[derive(Clone, Debug, Default)]
pub enum ModelOf {
    /// The only one under `fourier.out`.
    #[default]
    OnlySubject,
    /// A `model.json`, or its folder.
    Path(PathBuf),
    Bench(String),
    Bin(String),
    Example(String),
    Lib,
}

/// A model that was read.
pub struct Loaded {
    /// Its `outdated` says what has changed since.
    pub findings: Findings,
    /// The `model.json` that was asked for.
    pub path: PathBuf,
}

/// Reads the latest model, or one kept beside it if only that has the metrics that are asked for.
///
/// ```standalone_crate
/// use cargo_fourier::Observer;
/// use cargo_fourier::job::{self, LoadOptions, StudyOptions};
///
/// cargo_fourier::init();
/// # let _package = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/job/example_package.rs.in"));
/// # let mut options = StudyOptions::default();
/// # options.settings.subject.bin = Some("app".into());
/// job::study(options, &Observer::default())?;
/// assert_eq!(job::load(LoadOptions::default())?.findings.outdated, None);
///
/// std::fs::write("src/main.rs", "fn main() {}")?;
/// assert!(job::load(LoadOptions::default())?.findings.outdated.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn load(options: LoadOptions) -> Result<Loaded> {
    let path = options.find()?;
    let dir = std::path::absolute(&path).at(&path)?.with_file_name("");
    let select = |mut findings: Findings| findings.select(&options.metrics).map(|()| findings);
    let mut findings = select(Findings::load(&path)?).or_else(|error| {
        let mut kept = kept_models(&dir).into_iter().filter(|_| path.ends_with(MODEL));
        kept.find_map(|path| Findings::load(path).and_then(select).ok()).ok_or(error)
    })?;
    findings.outdated = why_outdated(&findings)?;
    Ok(Loaded { findings, path })
}

fn why_outdated(findings: &Findings) -> Result<Option<String>> {
    if findings.is_of_unknown_state() {
        let reason = "this model may be of an older state, since it has no record of the files that it was made from";
        return Ok(Some(format!("{reason}; run the study again")));
    }
    let changes = findings.origin.as_ref().map_or(Ok(vec![]), |inputs| inputs.changes())?;
    Ok((!changes.is_empty()).then(|| {
        format!("this model is of an older state; these changed since: {}. Run the study again", some_of(changes, 4))
    }))
}

impl LoadOptions {
    /// The `fourier.out` in this folder if there is one, and else that in the package's root.
    fn default_out(&self) -> Result<PathBuf> {
        let is_named = self.manifest_path.is_some() || self.package.is_some();
        let in_package = std::env::current_dir().at(".")?.ancestors().any(|dir| dir.join("Cargo.toml").exists());
        if is_named || in_package && !Path::new(DEFAULT_OUT).exists() {
            let (manifest_path, package) = (self.manifest_path.clone(), self.package.clone());
            let project = Project::open(&CargoSettings { manifest_path, package, ..CargoSettings::default() })?;
            return Ok(project.root().join(DEFAULT_OUT));
        }
        Ok(DEFAULT_OUT.into())
    }

    fn find(&self) -> Result<PathBuf> {
        let of_target = |kind: TargetKind, name: &str| Ok(self.default_out()?.join(kind.folder(name)).join(MODEL));
        match &self.model {
            ModelOf::Path(path) => Ok(if path.is_dir() { path.join(MODEL) } else { path.clone() }),
            ModelOf::Bench(name) => of_target(TargetKind::Bench, name),
            ModelOf::Bin(name) => of_target(TargetKind::Bin, name),
            ModelOf::Example(name) => of_target(TargetKind::Example, name),
            ModelOf::Lib => only_model(&self.default_out()?, &TargetKind::Lib.folder(""), "model of a library"),
            ModelOf::OnlySubject => only_model(&self.default_out()?, "", "model"),
        }
    }
}

/// The model in the only folder under `dir` whose name starts with `prefix`. `what` names it in an error.
fn only_model(dir: &Path, prefix: &str, what: &str) -> Result<PathBuf> {
    let folders = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let matching = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with(prefix));
    let models = matching.map(|folder| folder.path().join(MODEL)).filter(|path| path.exists()).sorted().collect_vec();
    match models.as_slice() {
        [path] => Ok(path.clone()),
        [] => refuse!("there is no {what} under {}; run a study, or pass --model", dir.display()),
        several => refuse!("choose a model with --model: {}", several.iter().map(|path| path.display()).format(", ")),
    }
}
