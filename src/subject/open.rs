//! Reads the settings' files, and the package, the feature model or the table that they name.

use super::{Place, Source, Subject};
use crate::attempt::Unmeasurable;
use crate::error::{At, Error, Result, refuse};
use crate::files::read_text;
use crate::oracle::RequestedMetrics;
use crate::oracle::cargo::features::{self, MayBeAbsent};
use crate::oracle::cargo::project::{CargoSettings, Project};
use crate::oracle::cargo::target::{Target, TargetKind};
use crate::oracle::cargo::toolchain::without_inherited;
use crate::oracle::checkout::Checkout;
use crate::oracle::process::Environment;
use crate::oracle::table::{Selection, Table};
use crate::progress::Observer;
use crate::settings::{MetricSettings, Rules, Settings, SubjectSettings};
use crate::space::{Space, dimacs};
use bytesize::ByteSize;
use itertools::Itertools;
use std::path::Path;

/// What follows from the source of the options.
struct Described {
    title: String,
    folder_name: String,
    source: Source,
    space: Space,
    unmeasurable: Vec<Unmeasurable>,
}

/// `extra_metrics` names metrics to read besides those in the settings.
pub fn read_table(
    path: &Path,
    metrics: &MetricSettings,
    rules: &Rules,
    extra_metrics: &[String],
    observer: &Observer,
) -> Result<Table> {
    let selection = Selection {
        metrics: metrics.metric.clone(),
        extra_metrics: extra_metrics.to_vec(),
        ignore: metrics.ignore.clone(),
        row_filters: metrics.r#where.clone(),
        rules: rules.clone(),
    };
    let table = Table::read(path, &selection)?;
    table.notes.iter().for_each(|note| observer.note(note));
    Ok(table)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn find_target(project: &Project, subject: &SubjectSettings, requested: &RequestedMetrics) -> Result<Target> {
    let named =
        [(TargetKind::Bench, &subject.bench), (TargetKind::Bin, &subject.bin), (TargetKind::Example, &subject.example)];
    match named.into_iter().find_map(|(kind, name)| Some((kind, name.as_ref()?))) {
        Some((kind, name)) => project.target(kind, name),
        None if subject.lib => project.only_target(&[TargetKind::Lib]),
        None if requested.runs() => project.only_target(&[TargetKind::Bench]),
        None => project.only_target(&[TargetKind::Bin, TargetKind::Lib]),
    }
}

fn requested_metrics(settings: &Settings, extra_metrics: &[String]) -> Result<RequestedMetrics> {
    let filter = settings.metrics.filter.as_deref().map(regex::Regex::new).transpose();
    Ok(RequestedMetrics {
        default: settings.metrics.metric.is_empty(),
        names: settings.metrics.metric.iter().chain(extra_metrics).unique().cloned().collect(),
        filter: filter.map_err(|error| Error::Input(format!("--filter: {error}")))?,
        is_command: settings.subject.command.is_some(),
    })
}

impl Subject {
    /// Reads the options, and builds nothing. `extra_metrics` names metrics to measure besides those in the settings.
    pub fn open(given: Settings, extra_metrics: &[String], observer: &Observer) -> Result<Subject> {
        let here = std::env::current_dir().at(".")?;
        let names_a_file = given.subject.table.is_some() || given.subject.dimacs.is_some();
        let names_a_package =
            given.subject.names_a_target() || given.cargo.package.is_some() || given.cargo.manifest_path.is_some();
        if names_a_file || !names_a_package && Settings::stand_in_for_a_package(&here)? {
            let root = match &given.cargo.manifest_path {
                Some(path) => std::path::absolute(path.with_file_name(".")).at(path)?,
                None => here.clone(),
            };
            // A table has other options than the package in whose folder it may lie, so that one's settings do not apply.
            let settings = if root.join("Cargo.toml").exists() { given } else { given.over_folder(&root)? };
            let place = Place { root, run_dir: here, environment: without_inherited() };
            return Subject::new(settings, None, place, MayBeAbsent::default(), extra_metrics, observer);
        }
        let project = Project::open(&given.cargo)?;
        let (settings, of_other_members) = given.over_project(&project)?;
        let place = Place { root: project.root().into(), run_dir: here, environment: project.environment.clone() };
        Subject::new(
            settings,
            Some(project),
            place,
            MayBeAbsent { any: false, of_other_members },
            extra_metrics,
            observer,
        )
    }

    /// Refuses a subject that gives nothing to run, and resolves a package's dependencies.
    pub fn ready_to_measure(mut self) -> Result<Subject> {
        let has_command = self.settings.subject.command.is_some();
        match &mut self.source {
            Source::Dimacs if !has_command => refuse!("--dimacs needs a --command to measure"),
            Source::Package(project, target) => {
                if target.is_none() && !has_command {
                    find_target(project, &self.settings.subject, &self.requested)?;
                }
                project.resolve()?;
            }
            _ => {}
        }
        Ok(self)
    }

    /// The same subject with the same settings in another checkout.
    pub fn in_checkout(&self, checkout: &Checkout, environment: Environment) -> Result<Subject> {
        let mut settings = self.settings.clone();
        let subject = &mut settings.subject;
        for text in subject.args.iter_mut().chain(&mut subject.command).chain(&mut subject.setup) {
            *text = checkout.relocated(text);
        }
        subject.dimacs = subject.dimacs.as_ref().map(|path| checkout.counterpart(path));
        // The only target here need not be the only one there.
        if let Some(Target { kind, name, .. }) = self.target() {
            match kind {
                TargetKind::Bench => subject.bench = Some(name.clone()),
                TargetKind::Bin => subject.bin = Some(name.clone()),
                TargetKind::Example => subject.example = Some(name.clone()),
                TargetKind::Lib => subject.lib = true,
            }
        }
        if let Some(project) = self.project() {
            // The package may have moved inside its workspace, and a borrowed lockfile may need changes.
            settings.cargo = CargoSettings {
                manifest_path: Some(checkout.counterpart(project.workspace_root()).join("Cargo.toml")),
                package: Some(project.package.name.to_string()),
                target_dir: Some(project.work_dir()?.with_file_name("")),
                locked: false,
                ..project.settings.clone()
            };
        }
        let project = self.project().map(|_| Project::open_within(&settings.cargo, environment.clone())).transpose()?;
        let root =
            project.as_ref().map_or_else(|| checkout.counterpart(&self.place.root), |project| project.root().into());
        let run_dir = Some(checkout.counterpart(&self.place.run_dir)).filter(|dir| dir.is_dir());
        let place = Place { run_dir: run_dir.unwrap_or_else(|| root.clone()), root, environment };
        let may_be_absent = MayBeAbsent { any: true, ..self.may_be_absent.clone() };
        Subject::new(settings, project, place, may_be_absent, &[], &Observer::default())
    }

    /// The same subject, whose programs start with another environment.
    pub fn with_environment(self, environment: Environment) -> Subject {
        let source = match self.source {
            Source::Package(project, target) => {
                Source::Package(project.with_environment(environment.clone()).into(), target)
            }
            other => other,
        };
        Subject { source, place: Place { environment, ..self.place }, ..self }
    }

    fn new(
        settings: Settings,
        project: Option<Project>,
        place: Place,
        may_be_absent: MayBeAbsent,
        extra_metrics: &[String],
        observer: &Observer,
    ) -> Result<Subject> {
        let requested = requested_metrics(&settings, extra_metrics)?;
        settings.subject.check()?;
        if settings.subject.table.is_none()
            && !(settings.metrics.ignore.is_empty() && settings.metrics.r#where.is_empty())
        {
            refuse!("--ignore and --where go with --table");
        }
        let Described { title, folder_name, source, space, unmeasurable } =
            match (&settings.subject.table, &settings.subject.dimacs, project) {
                (Some(path), ..) => of_table(path, &settings, extra_metrics, observer)?,
                (_, Some(path), _) => of_feature_model(path, &settings.rules)?,
                (.., Some(project)) => of_package(project, &settings, &requested, &may_be_absent, observer)?,
                _ => refuse!(
                    "there is no package in {}; pass --dimacs with --command, or --manifest-path",
                    place.root.display()
                ),
            };
        Ok(Subject { settings, title, folder_name, place, source, space, unmeasurable, requested, may_be_absent })
    }
}

fn of_table(path: &Path, settings: &Settings, extra_metrics: &[String], observer: &Observer) -> Result<Described> {
    let table = read_table(path, &settings.metrics, &settings.rules, extra_metrics, observer)?;
    Ok(Described {
        title: path.file_name().unwrap_or_default().display().to_string(),
        folder_name: format!("table-{}", stem(path)),
        space: table.space.clone(),
        source: Source::Table(table.into()),
        unmeasurable: vec![],
    })
}

fn of_feature_model(path: &Path, rules: &Rules) -> Result<Described> {
    let definition = dimacs::parse(&read_text(path, ByteSize::mb(16))?)
        .map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
    Ok(Described {
        title: stem(path),
        folder_name: format!("command-{}", stem(path)),
        space: rules.apply(definition)?.build()?,
        source: Source::Dimacs,
        unmeasurable: vec![],
    })
}

fn of_package(
    project: Project,
    settings: &Settings,
    requested: &RequestedMetrics,
    may_be_absent: &MayBeAbsent,
    observer: &Observer,
) -> Result<Described> {
    let mut project = project.with_settings(settings.cargo.clone());
    let target = match find_target(&project, &settings.subject, requested) {
        _ if settings.subject.command.is_some() => None,
        Err(error) if settings.subject.names_a_target() => return Err(error),
        // The options can be shown without one.
        found => found.ok(),
    };
    let features::Described { space, unmeasurable, notes } =
        features::describe(&mut project, target.as_ref(), &settings.rules, &settings.extras, may_be_absent)?;
    notes.iter().for_each(|note| observer.note(note));
    let package = &project.package.name;
    let (title, folder_name) = match &target {
        Some(Target { kind, name, .. }) => (format!("{package}, {} {name}", kind.word()), kind.folder(name)),
        None => (package.to_string(), "command".into()),
    };
    Ok(Described { title, folder_name, space, unmeasurable, source: Source::Package(project.into(), target) })
}
