//! From a subject to its oracle, and to all that its measurements depend on.

use super::settings::duration;
use super::subject::{Source, Subject, find_target};
use crate::error::{Error, Result, refuse};
use crate::inputs::mentions::{self, Mentions};
use crate::inputs::{Inputs, Role, Scope};
use crate::oracle::cargo::target::Kind;
use crate::oracle::cargo::{self, Cargo};
use crate::oracle::command::Command;
use crate::oracle::setup::{Setup, SetupLog};
use crate::oracle::{Oracle, Watched};
use crate::report::progress::{Progress, Volume};
use crate::store::fingerprint::Fingerprint;
use bytesize::ByteSize;
use std::cell::RefCell;
use std::fs::File;
use std::rc::Rc;

/// Which checkout an oracle measures.
pub struct Side {
    /// Keeps the builds of two checkouts apart.
    pub name: &'static str,
    /// Equal only for checkouts that hold the same files.
    pub files: &'static str,
    pub setups: Rc<RefCell<SetupLog>>,
}

impl Side {
    pub fn working_tree() -> Side {
        Side { name: "work", files: "", setups: Rc::default() }
    }
}

impl Subject {
    /// Refuses a subject that gives nothing to run, and else says what its measurements depend on besides its inputs.
    pub fn fingerprint(&mut self) -> Result<Fingerprint> {
        let flags = &self.settings.subject;
        let of_builds = match &mut self.source {
            Source::Table(table) => {
                return Ok(Fingerprint::default()
                    .with("table", table.identity())
                    .with("options", format!("{:?}", self.space.options)));
            }
            Source::Dimacs if flags.command.is_none() => refuse!("--dimacs needs a --command to measure"),
            Source::Dimacs => Fingerprint::default(),
            Source::Package(project, target) => {
                if target.is_none() && flags.command.is_none() {
                    find_target(project, &self.settings, &self.wanted)?;
                }
                project.resolve()?;
                project.fingerprint()?
            }
        };
        let timeout = duration("timeout", self.settings.effort.timeout.as_ref())?;
        let command = serde_json::json!([self.name, flags.command, flags.setup, flags.args, timeout]);
        let of_runs = of_builds.with("command", command.to_string()).with("metrics", self.wanted.identity());
        Ok(of_runs.with("options", self.space.identity()).on_this_machine())
    }

    /// What `--command` and `--setup` name.
    pub fn shell_mentions(&self) -> impl Iterator<Item = Mentions> {
        let scripts = self.settings.subject.command.iter().chain(&self.settings.subject.setup);
        scripts.map(|script| mentions::in_shell(&self.root, script, &self.environment))
    }

    /// What is known to be read before anything is built. It comes after the fingerprint, which resolves the package.
    pub fn inputs(&self) -> Result<Inputs> {
        let flags = &self.settings.subject;
        let (inputs, dir) = match (&self.source, &flags.table) {
            (_, Some(table)) => return Inputs::of_file(table),
            (Source::Package(project, target), _) => {
                let runs_here = target.as_ref().is_some_and(|target| target.kind != Kind::Bench);
                (project.inputs(target.is_none())?, if runs_here { &self.run_dir } else { &self.root })
            }
            _ => (Inputs::new(&self.root, Scope { folders: vec!["".into()], unrelated: vec![] })?, &self.root),
        };
        flags
            .dimacs
            .iter()
            .flat_map(|path| path.canonicalize())
            .for_each(|path| inputs.add_path(&path, Role::Argument));
        let written: Vec<_> = self.shell_mentions().flat_map(|named| named.written).collect();
        for mut named in self.shell_mentions().chain([mentions::in_arguments(dir, &flags.args)]) {
            named.paths.retain(|path| !written.contains(path));
            for script in inputs.add_mentions(named, Role::Argument) {
                inputs.add_mentions(mentions::in_file(dir, &script, &self.environment), Role::MaybeRun);
            }
        }
        Ok(inputs)
    }

    /// Keeps other studies out of the package's builds, and of the base's checkout if this one `compares`, while the
    /// file is open.
    pub fn lock_builds(&self, compares: bool, volume: Volume) -> Result<Option<File>> {
        let Some(project) = self.project().filter(|_| compares || matches!(self.source, Source::Package(_, Some(_))))
        else {
            return Ok(None);
        };
        cargo::lock_builds(&project.work_dir()?, || {
            volume.say("Blocking", "waiting for another study that builds in the same target folder")
        })
        .map(Some)
    }

    pub fn oracle(&self, inputs: &Inputs, side: Side, progress: &Progress) -> Result<Box<dyn Oracle>> {
        let (flags, effort, wanted) = (&self.settings.subject, &self.settings.effort, self.wanted.clone());
        let timeout = duration("timeout", effort.timeout.as_ref())?;
        Ok(match &self.source {
            Source::Table(table) => table.clone(),
            Source::Package(project, Some(target)) => {
                let disk_cap = effort.max_disk.as_deref().unwrap_or("4GB").parse::<ByteSize>();
                let progress = progress.clone();
                let setup = cargo::Setup {
                    target: target.clone(),
                    arguments: flags.args.clone(),
                    run_dir: self.run_dir.clone(),
                    wanted,
                    timeout,
                    disk_cap: disk_cap.map_err(|error| Error::Input(format!("--max-disk: {error}")))?.as_u64(),
                    dir: project.work_dir()?.join(side.name),
                    inputs: inputs.clone(),
                    surroundings: side.files.into(),
                    on_build: Box::new(move |number, count| progress.building(number, count)),
                };
                Box::new(Watched::new(Cargo::new((**project).clone(), &self.space, setup)?, inputs.clone()))
            }
            _ => {
                let setup = flags.setup.clone().map(|script| Setup {
                    script,
                    side: side.name.into(),
                    log: side.setups,
                    inputs: inputs.clone(),
                });
                let script = flags.command.as_deref().unwrap_or_default();
                let command =
                    Command::new(&self.space, &self.root, script, setup, self.environment.clone(), wanted, timeout)?;
                Box::new(Watched::new(command, inputs.clone()))
            }
        })
    }
}
