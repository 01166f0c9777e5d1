//! A Cargo target as the subject: built for each configuration, and run as Cargo would run it.

mod build;
pub mod features;
mod forced;
mod foreign;
pub mod helpers;
pub mod knobs;
mod lanes;
mod messages;
pub mod project;
mod resolver;
mod stash;

use super::process::Invocation;
use super::program::Runner;
use super::{Attempt, Oracle, Prepared, Reading, Stage, Wanted};
use crate::error::{At, Result, refuse};
use crate::space::{Config, Space};
use crate::store::fingerprint::Fingerprint;
use crate::store::sources::{hash_files, is_code, is_data};
use build::Builder;
use itertools::Itertools;
use lanes::Lanes;
use project::{Kind, Project, Target};
use stash::{Built, Stash};
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How a target is built and run.
pub struct Setup {
    pub target: Target,
    pub arguments: Vec<String>,
    pub run_dir: PathBuf,
    pub wanted: Wanted,
    pub timeout: Option<Duration>,
    /// The most bytes that builds may take between batches.
    pub disk_cap: u64,
    /// The folder for this project's builds.
    pub dir: PathBuf,
    pub on_build: OnBuild,
}

/// Is told which build of how many in a batch starts, and then, with 0, that all have ended.
pub type OnBuild = Box<dyn Fn(usize, usize) + Sync>;

pub struct Cargo {
    builder: Builder,
    lanes: Lanes,
    runner: Runner,
    ready: HashMap<Config, Built>,
    /// The files that builds read, and their hash at the start.
    code: (Vec<PathBuf>, String),
    /// The hash of the files that a run might read. Equal executables behave alike only beside equal data.
    data: String,
    disk_cap: u64,
}

/// Takes the lock on a folder of builds, after calling `on_wait` if another study has it.
pub fn lock_builds(dir: &Path, on_wait: impl FnOnce()) -> Result<File> {
    crate::store::create_ignored(dir)?;
    // Backup tools and our own list of sources pass over a folder with this tag.
    std::fs::write(dir.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n").at(dir)?;
    let lock = File::create(dir.join("lock")).at(dir)?;
    if lock.try_lock().is_err() {
        on_wait();
        lock.lock().at(dir)?;
    }
    Ok(lock)
}

impl Cargo {
    pub fn new(project: Project, space: &Space, fingerprint: &Fingerprint, setup: Setup) -> Result<Cargo> {
        let Setup { target, arguments, run_dir, wanted, timeout, disk_cap, dir, on_build } = setup;
        if target.kind == Kind::Lib && wanted.runs() {
            refuse!("a library cannot be run; measure it with --metric size or --metric build-time");
        }
        let (sources, base) = (project.sources()?, project.metadata.workspace_root.as_std_path());
        let data = hash_files(base, sources.iter().filter(|path| is_data(base, path)))?[..16].to_owned();
        let code: Vec<PathBuf> = sources.into_iter().filter(|path| is_code(path)).chain([project.lockfile()]).collect();
        let times_units = wanted.has(crate::Kind::BuildTime);
        let stash = Stash::open(
            &dir.join("stash"),
            &fingerprint.clone().with("folder", run_dir.as_os_str().as_encoded_bytes()).id(),
        )?;
        let lanes = Lanes::new(
            dir.join(if times_units { "timed" } else { "lanes" }),
            project.flags.jobs,
            disk_cap / 4 * 3,
            on_build,
        );
        let builder = Builder {
            platform: project.platform()?,
            project,
            target,
            space: space.clone(),
            arguments,
            run_dir,
            times_units,
            dir,
            stash,
        };
        builder.install_helpers()?;
        let code = (code.clone(), hash_files(Path::new(""), &code)?);
        Ok(Cargo { builder, lanes, runner: Runner::new(wanted, timeout), ready: HashMap::new(), code, data, disk_cap })
    }

    /// Makes a built configuration runnable.
    fn invocation(&self, built: &Built) -> Result<Option<Invocation>> {
        built.restore()?;
        Ok(built.invocation.clone().map(|invocation| Invocation {
            argv: [&self.builder.platform.runner[..], &invocation.argv].concat(),
            ..invocation
        }))
    }

    fn check_sources(&self) -> Result<()> {
        if hash_files(Path::new(""), &self.code.0).ok().as_ref() != Some(&self.code.1) {
            refuse!("the sources changed during the study, so it stopped before mixing two versions; run it again");
        }
        Ok(())
    }
}

impl Oracle for Cargo {
    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        self.lanes.tidy(&self.builder)?;
        self.builder.stash.trim(self.disk_cap / 4, configs)?;
        self.ready =
            configs.iter().filter_map(|config| Some((config.clone(), self.builder.stash.get(config)?))).collect();
        let missing: Vec<Config> =
            configs.iter().filter(|config| !self.ready.contains_key(config)).unique().cloned().collect();
        let built = self.lanes.build_all(&self.builder, &missing);
        // What was built from changed sources must not be found again under the old ones.
        self.check_sources().or_else(|error| self.builder.stash.trim(0, &[]).and(Err(error)))?;
        let built = built?;
        let prepare = |config: &Config| {
            match built.get(config).cloned() {
                Some(Ok(built)) => drop(self.ready.insert(config.clone(), built)),
                Some(Err(failure)) => return Ok(Err(failure)),
                None => {}
            }
            let built = &self.ready[config];
            let counted = self
                .invocation(built)?
                .map_or(Ok(Ok(vec![])), |invocation| self.runner.once(&invocation, built.harness))?;
            Ok(counted.map(|counted| Prepared {
                identity: built.identity.clone().map(|identity| identity + &self.data),
                readings: [built.readings.clone(), counted].concat(),
            }))
        };
        configs.iter().map(prepare).collect()
    }

    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let built = &self.ready[config];
        match self.invocation(built)? {
            Some(invocation) => self.runner.run(&invocation, built.harness),
            None => Ok(Ok(vec![])),
        }
    }

    fn passes(&mut self, config: &Config, stage: Stage) -> Result<bool> {
        if stage > Stage::Compile {
            return super::passes_in_full(self, config, stage);
        }
        let passed = self.builder.checks(config, &self.lanes.lane(0), self.lanes.cores())?;
        self.check_sources().map(|()| passed)
    }
}
