//! From a subject to its oracle, and to all that its measurements depend on.

use super::{Place, Source, Subject};
use crate::error::Result;
use crate::fingerprint::{Fingerprint, MACHINE, name_list};
use crate::oracle::cargo::project::Project;
use crate::oracle::cargo::target::{Target, TargetKind};
use crate::oracle::cargo::{BuildsLock, Cargo, CargoOptions};
use crate::oracle::command::Command;
use crate::oracle::harness::RunLengths;
use crate::oracle::inputs::mentions::{self, Mentions};
use crate::oracle::inputs::{Inputs, Role, Scope};
use crate::oracle::setup::{Setup, SetupLog};
use crate::oracle::{InputGuard, Oracle, machine};
use crate::progress::Observer;
use itertools::Itertools;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

/// Which checkout an oracle measures.
#[derive(Clone)]
pub struct Side {
    /// Keeps the builds of two checkouts apart.
    pub name: &'static str,
    /// Equal only for checkouts that hold the same files, but for `changed_files`.
    pub identity_salt: &'static str,
    pub changed_files: Vec<PathBuf>,
    pub setups: Rc<RefCell<SetupLog>>,
    pub run_lengths: RunLengths,
}

impl Side {
    pub fn working_tree() -> Side {
        Side {
            name: "work",
            identity_salt: "",
            changed_files: vec![],
            setups: Rc::default(),
            run_lengths: RunLengths::default(),
        }
    }
}

impl Subject {
    /// What its measurements depend on, besides its inputs.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let of_builds = match &self.source {
            Source::Table(table) => {
                let options = format!("[{}]", self.space.options.iter().map(name_list).format(", "));
                return Ok(Fingerprint::default().with("table", table.identity()).with("options", options));
            }
            Source::Dimacs => Fingerprint::default(),
            Source::Package(project, _) => project.fingerprint()?,
        };
        let (subject, timeout) = (&self.settings.subject, self.settings.effort.run_timeout()?);
        let command = serde_json::json!([self.folder_name, subject.command, subject.setup, subject.args, timeout]);
        Ok(of_builds
            .with("command", command.to_string())
            .with("metrics", self.requested.identity())
            .with("options", self.space.identity())
            .with(MACHINE, machine::identity()))
    }

    /// What `--command` and `--setup` name.
    pub fn shell_mentions(&self) -> impl Iterator<Item = Mentions> {
        let scripts = self.settings.subject.command.iter().chain(&self.settings.subject.setup);
        scripts.map(|script| mentions::in_shell(&self.place.root, script, &self.place.environment))
    }

    /// What is known to be read before anything is built.
    pub fn inputs(&self) -> Result<Inputs> {
        let subject = &self.settings.subject;
        let (inputs, dir) = match (&self.source, &subject.table) {
            (_, Some(table)) => return Inputs::of_file(table),
            (Source::Package(project, target), _) => {
                let runs_here = target.as_ref().is_some_and(|target| target.kind != TargetKind::Bench);
                (project.inputs(target.is_none())?, if runs_here { &self.place.run_dir } else { &self.place.root })
            }
            _ => (
                Inputs::new(&self.place.root, Scope { folders: vec!["".into()], unrelated: vec![] })?,
                &self.place.root,
            ),
        };
        subject
            .dimacs
            .iter()
            .flat_map(|path| path.canonicalize())
            .for_each(|path| inputs.add_path(&path, Role::Argument));
        let written: Vec<_> = self.shell_mentions().flat_map(|named| named.written).collect();
        for mut named in self.shell_mentions().chain([mentions::in_arguments(dir, &subject.args)]) {
            named.paths.retain(|path| !written.contains(path));
            for script in inputs.add_mentions(named, Role::Argument) {
                inputs.add_mentions(mentions::in_file(dir, &script, &self.place.environment), Role::MaybeRun);
            }
        }
        Ok(inputs)
    }

    /// Keeps other jobs out of the package's builds and of the base's checkout, while it is held.
    pub fn lock_builds(&self, observer: &Observer) -> Result<Option<BuildsLock>> {
        self.project().map(|project| BuildsLock::take(&project.work_dir()?, observer)).transpose()
    }

    /// The builder of a Cargo target, with no guard on its inputs.
    pub fn cargo(
        &self,
        project: &Project,
        target: &Target,
        inputs: &Inputs,
        side: Side,
        observer: &Observer,
    ) -> Result<Cargo> {
        let options = CargoOptions {
            target: target.clone(),
            arguments: self.settings.subject.args.clone(),
            run_dir: self.place.run_dir.clone(),
            requested: self.requested.clone(),
            timeout: self.settings.effort.run_timeout()?,
            disk_cap: self.settings.effort.disk_cap()?,
            dir: project.work_dir()?.join(side.name),
            inputs: inputs.clone(),
            identity_salt: side.identity_salt.into(),
            changed_files: side.changed_files,
            run_lengths: side.run_lengths,
            observer: observer.clone(),
        };
        Cargo::new(project.clone(), &self.space, options)
    }

    pub fn oracle(&self, inputs: &Inputs, side: Side, observer: &Observer) -> Result<Box<dyn Oracle>> {
        let (subject, effort) = (&self.settings.subject, &self.settings.effort);
        let (requested, timeout) = (self.requested.clone(), effort.run_timeout()?);
        let Place { root, environment, .. } = &self.place;
        Ok(match &self.source {
            Source::Table(table) => table.clone(),
            Source::Package(project, Some(target)) => {
                Box::new(InputGuard::new(self.cargo(project, target, inputs, side, observer)?, inputs.clone()))
            }
            _ => {
                let setup = |script| Setup { script, side: side.name.into(), log: side.setups, inputs: inputs.clone() };
                let (script, setup) =
                    (subject.command.as_deref().unwrap_or_default(), subject.setup.clone().map(setup));
                let command = Command::new(&self.space, root, script, setup, environment.clone(), requested, timeout)?;
                Box::new(InputGuard::new(command, inputs.clone()))
            }
        })
    }
}
