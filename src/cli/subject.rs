//! From settings to a space, and to what is measured over it.

use super::settings::{Settings, SubjectFlags};
use crate::error::{At, Error, Result, refuse};
use crate::inputs::Origin;
use crate::metric;
use crate::oracle::cargo::features;
use crate::oracle::cargo::project::{CargoFlags, Project};
use crate::oracle::cargo::target::{Kind, Target};
use crate::oracle::checkout::Checkout;
use crate::oracle::process::Environment;
use crate::oracle::table::{Selection, Table};
use crate::oracle::{Unmeasurable, Wanted};
use crate::report::progress::Volume;
use crate::space::{Space, dimacs};
use crate::store::{DEFAULT_OUT, create_ignored, unwritable};
use crate::study::Findings;
use bytesize::ByteSize;
use itertools::Itertools;
use std::path::{Path, PathBuf};

pub enum Source {
    Table(Box<Table>),
    /// A feature model, whose command runs in `root`.
    Dimacs,
    Package(Box<Project>, Option<Target>),
}

/// What a command was pointed at.
pub struct Subject {
    /// With those from files.
    pub settings: Settings,
    /// In words, and as a folder name.
    pub title: String,
    pub name: String,
    pub root: PathBuf,
    /// Where a bin or an example runs.
    pub run_dir: PathBuf,
    pub space: Space,
    pub unmeasurable: Vec<Unmeasurable>,
    pub source: Source,
    pub wanted: Wanted,
    /// What commands and programs start with.
    pub environment: Environment,
}

pub fn read_table(path: &Path, settings: &Settings, also: &[String], volume: Volume) -> Result<Table> {
    let flags = &settings.metrics;
    let selection = Selection {
        metrics: flags.metric.clone(),
        also: also.to_vec(),
        ignore: flags.ignore.clone(),
        only: flags.r#where.clone(),
        rules: settings.rules.clone(),
    };
    let table = Table::read(path, &selection)?;
    table.notes.iter().for_each(|note| volume.say("Note", note));
    Ok(table)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn find_target(project: &Project, settings: &Settings, wanted: &Wanted) -> Result<Target> {
    let flags = &settings.subject;
    let named = [(Kind::Bench, &flags.bench), (Kind::Bin, &flags.bin), (Kind::Example, &flags.example)];
    match named.into_iter().find_map(|(kind, name)| Some((kind, name.as_ref()?))) {
        Some((kind, name)) => project.target(kind, name),
        None if flags.lib => project.only_target(&[Kind::Lib]),
        None if wanted.runs() => project.only_target(&[Kind::Bench]),
        None => project.only_target(&[Kind::Bin, Kind::Lib]),
    }
}

impl Subject {
    /// `also` names metrics to measure besides those in the settings.
    pub fn open(flags: Settings, also: &[String], volume: Volume) -> Result<Subject> {
        let here = std::env::current_dir().at(".")?;
        let SubjectFlags { table, dimacs, bench, bin, example, lib, .. } = &flags.subject;
        let is_cargos = *lib
            || [bench, bin, example, &flags.cargo.package].iter().any(|name| name.is_some())
            || flags.cargo.manifest_path.is_some();
        let outside_cargo =
            table.is_some() || dimacs.is_some() || !is_cargos && Settings::stand_in_for_a_package(&here)?;
        let project = (!outside_cargo).then(|| Project::open(&flags.cargo)).transpose()?;
        let beside_manifest = flags
            .cargo
            .manifest_path
            .as_ref()
            .map(|path| std::path::absolute(path.with_file_name(".")).at(path))
            .transpose()?;
        let root =
            project.as_ref().map(|project| project.root().into()).or(beside_manifest).unwrap_or_else(|| here.clone());
        // A table has other options than the package in whose folder it may lie, so the package's settings do not apply.
        let settings = match &project {
            Some(project) => flags.over_project(project)?,
            None if root.join("Cargo.toml").exists() => flags,
            None => flags.over_folder(&root)?,
        };
        Subject::describe(settings, project, root, here, also, volume)
    }

    /// The same subject with the same settings in another checkout.
    pub fn elsewhere(&self, checkout: &Checkout, environment: &Environment) -> Result<Subject> {
        let (mut settings, counterpart) = (self.settings.clone(), |path: &Path| checkout.counterpart(path));
        let SubjectFlags { command, setup, args, .. } = &mut settings.subject;
        args.iter_mut().chain(command).chain(setup).for_each(|text| *text = checkout.relocated(text));
        settings.extras.forgiving = true;
        settings.subject.dimacs = settings.subject.dimacs.map(|path| counterpart(&path));
        // The package may have moved inside its workspace, and a borrowed lockfile may need changes.
        let flags = |project: &Project| CargoFlags {
            manifest_path: Some(counterpart(project.metadata.workspace_root.as_ref()).join("Cargo.toml")),
            package: Some(project.package.name.to_string()),
            target_dir: project.work_dir().ok().map(|dir| dir.with_file_name("")),
            locked: false,
            ..project.flags.clone()
        };
        settings.cargo = self.project().map_or(settings.cargo, flags);
        if let Source::Package(_, Some(target)) = &self.source {
            let flags = &mut settings.subject;
            match target.kind {
                Kind::Bench => flags.bench = Some(target.name.clone()),
                Kind::Bin => flags.bin = Some(target.name.clone()),
                Kind::Example => flags.example = Some(target.name.clone()),
                Kind::Lib => flags.lib = true,
            }
        }
        let project = self.project().map(|_| Project::open_within(&settings.cargo, environment.clone())).transpose()?;
        let root = project.as_ref().map_or_else(|| counterpart(&self.root), |project| project.root().into());
        let run_dir = Some(counterpart(&self.run_dir)).filter(|dir| dir.is_dir()).unwrap_or_else(|| root.clone());
        let mut subject = Subject::describe(settings, project, root, run_dir, &[], Volume::Quiet)?;
        subject.set_environment(environment.clone());
        Ok(subject)
    }

    pub fn set_environment(&mut self, environment: Environment) {
        if let Source::Package(project, _) = &mut self.source {
            project.environment.clone_from(&environment);
        }
        self.environment = environment;
    }

    /// What `size` is the size of, if we take it and it is wanted.
    pub fn size_of(&self) -> Option<&'static str> {
        let Source::Package(_, Some(target)) = &self.source else { return None };
        self.wanted.has(metric::Kind::Size).then(|| target.product.words())
    }

    pub fn project(&self) -> Option<&Project> {
        if let Source::Package(project, _) = &self.source { Some(project) } else { None }
    }

    /// Adds what only the command line knows.
    pub fn label(&self, findings: Findings, origin: Origin) -> Findings {
        Findings {
            subject: self.title.clone(),
            unmeasurable: self.unmeasurable.clone(),
            size_of: self.size_of().map(str::to_owned),
            origin: Some(origin),
            ..findings
        }
    }

    fn describe(
        settings: Settings,
        project: Option<Project>,
        root: PathBuf,
        run_dir: PathBuf,
        also: &[String],
        volume: Volume,
    ) -> Result<Subject> {
        let (flags, metrics) = (&settings.subject, &settings.metrics);
        let filter = metrics
            .filter
            .as_deref()
            .map(regex::Regex::new)
            .transpose()
            .map_err(|error| Error::Input(format!("--filter: {error}")))?;
        let wanted = Wanted {
            default: metrics.metric.is_empty(),
            names: metrics.metric.iter().chain(also).unique().cloned().collect(),
            filter,
            is_command: flags.command.is_some(),
        };
        if flags.command.is_none() && flags.setup.is_some() {
            refuse!("--setup goes with --command");
        }
        if !flags.args.is_empty() && (flags.command.is_some() || flags.table.is_some()) {
            refuse!(
                "arguments after `--` go to a bench, a bin or an example; a command takes its own inside its quotes"
            );
        }
        if flags.table.is_none() && !(metrics.ignore.is_empty() && metrics.r#where.is_empty()) {
            refuse!("--ignore and --where go with --table");
        }
        let mut unmeasurable = Vec::new();
        let (title, name, space, source) = if let Some(path) = &flags.table {
            let table = read_table(path, &settings, also, volume)?;
            (
                path.file_name().unwrap_or_default().display().to_string(),
                format!("table-{}", stem(path)),
                table.space.clone(),
                Source::Table(table.into()),
            )
        } else if let Some(path) = &flags.dimacs {
            let definition = dimacs::parse(&crate::text::read(path, ByteSize::mb(16))?)
                .map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
            (stem(path), format!("command-{}", stem(path)), settings.rules.apply(definition)?.build()?, Source::Dimacs)
        } else {
            let Some(project) = project else {
                refuse!("there is no package in {}; pass --dimacs with --command, or --manifest-path", root.display())
            };
            let mut project = Project { flags: settings.cargo.clone(), ..project };
            let named = flags.bench.is_some() || flags.bin.is_some() || flags.example.is_some() || flags.lib;
            let target = match find_target(&project, &settings, &wanted) {
                _ if flags.command.is_some() => None,
                Err(error) if named => return Err(error),
                found => found.ok(),
            };
            let described = features::describe(&mut project, target.as_ref(), &settings.rules, &settings.extras)?;
            described.notes.iter().for_each(|note| volume.say("Note", note));
            unmeasurable = described.unmeasurable;
            let part = target.as_ref().map(|target| format!("{} {}", target.kind.word(), target.name));
            let title = part
                .as_ref()
                .map_or(project.package.name.to_string(), |part| format!("{}, {part}", project.package.name));
            (
                title,
                target.as_ref().map_or("command".into(), |target| target.kind.folder(&target.name)),
                described.space,
                Source::Package(project.into(), target),
            )
        };
        Ok(Subject { settings, title, name, root, run_dir, space, unmeasurable, source, wanted, environment: vec![] })
    }

    pub fn out_dir(&self) -> Result<PathBuf> {
        self.settings.effort.out.clone().map_or_else(|| default_out(&self.root, &self.name), Ok)
    }

    /// Metrics that are recorded because they are free, though nobody asked for them.
    pub fn unwanted(&self) -> Vec<String> {
        let built = matches!(self.source, Source::Package(_, Some(_)));
        Vec::from_iter((built && !self.wanted.has(metric::Kind::Size)).then(|| metric::Kind::Size.name().to_owned()))
    }
}

/// A folder under `fourier.out`, which ignores itself in git.
pub fn default_out(root: &Path, name: &str) -> Result<PathBuf> {
    let dir = root.join(DEFAULT_OUT);
    create_ignored(&dir).map(|()| dir.join(name)).map_err(|error| unwritable(&dir, error))
}
