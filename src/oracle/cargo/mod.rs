//! A Cargo target as the subject: built for each configuration, and run as Cargo would run it.

mod build;
pub mod config;
pub mod features;
mod forced;
mod foreign;
pub mod helpers;
pub mod knobs;
pub mod lanes;
mod linked;
mod messages;
mod program;
pub mod project;
mod reads;
mod resolver;
mod stash;
pub mod target;
pub mod toolchain;

use super::process::Invocation;
use super::program::Runner;
use super::{Attempt, Oracle, Prepared, Reading, Stage, Wanted};
use crate::error::{At, Result, refuse};
use crate::inputs::Inputs;
use crate::metric;
use crate::space::{Config, Space};
use build::Builder;
use itertools::Itertools;
use lanes::Lanes;
use linked::Linker;
use project::Project;
use reads::Reads;
use stash::{Built, Stash};
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;
use target::{Kind, Product, Target};

/// How a target is built and run.
pub struct Setup {
    pub target: Target,
    pub arguments: Vec<String>,
    /// Where a bin or an example runs. A bench runs in its package's root.
    pub run_dir: PathBuf,
    pub wanted: Wanted,
    pub timeout: Option<Duration>,
    /// The most bytes that builds may take between batches.
    pub disk_cap: u64,
    /// The folder for this project's builds.
    pub dir: PathBuf,
    pub inputs: Inputs,
    /// Stands for the files around the program. Equal executables behave alike only beside equal files.
    pub surroundings: String,
    pub on_build: OnBuild,
}

/// Is told which build of how many in a batch starts, and then, with 0, that all have ended.
pub type OnBuild = Box<dyn Fn(usize, usize) + Sync>;

pub struct Cargo {
    builder: Builder,
    lanes: Lanes,
    runner: Runner,
    ready: HashMap<Config, Built>,
    arguments: Vec<String>,
    run_dir: PathBuf,
    surroundings: String,
    disk_cap: u64,
}

/// Takes the lock on a folder of builds, after calling `on_wait` if another study has it.
pub fn lock_builds(dir: &Path, on_wait: impl FnOnce()) -> Result<File> {
    crate::store::create_ignored(dir)?;
    // Backup tools and our own list of sources pass over a folder with this tag.
    std::fs::write(
        dir.join("CACHEDIR.TAG"),
        "Signature: 8a477f597d28d172789f06886806bc55\n# created by cargo-fourier\n",
    )
    .at(dir)?;
    let lock = File::create(dir.join("lock")).at(dir)?;
    if lock.try_lock().is_err() {
        on_wait();
        lock.lock().at(dir)?;
    }
    Ok(lock)
}

fn check_metrics(target: &Target, wanted: &Wanted, space: &Space) -> Result<()> {
    match (target.product, wanted.has(metric::Kind::Size)) {
        (Product::Executable, _) => Ok(()),
        _ if wanted.runs() => refuse!("a library cannot be run; measure it with --metric size or --metric build-time"),
        (Product::ProcMacro, true) => {
            refuse!("a procedural macro is not part of its users' programs, so it has no size; use --metric build-time")
        }
        (Product::LinkedCode, true) if space.columns.iter().any(|setting| setting == "lto") => {
            refuse!("`lto` is up to the program that links a library; vary it on a --bin or an --example")
        }
        _ => Ok(()),
    }
}

impl Cargo {
    pub fn new(project: Project, space: &Space, setup: Setup) -> Result<Cargo> {
        let Setup { target, arguments, run_dir, wanted, timeout, disk_cap, dir, inputs, surroundings, on_build } =
            setup;
        check_metrics(&target, &wanted, space)?;
        let times_units = wanted.has(metric::Kind::BuildTime);
        let is_linked = target.product == Product::LinkedCode && wanted.has(metric::Kind::Size);
        let kind = project
            .fingerprint()?
            .with("package", &project.package.id.repr)
            .with("target", target.kind.folder(&target.name));
        let lanes = dir.join(if times_units { "timed" } else { "lanes" });
        let lanes = Lanes::new(lanes, project.flags.jobs, disk_cap / 4 * 3, on_build);
        let builder = Builder {
            platform: project.platform()?,
            stash: Stash::open(&dir.join("stash"), inputs.clone(), kind.id())?,
            reads: Reads::new(inputs.clone(), &project, &run_dir)?.into(),
            linker: is_linked.then(|| Linker::new(&target.source)),
            space: space.clone(),
            calls: 0.into(),
            needs_full_builds: false.into(),
            project,
            target,
            times_units,
            dir,
            inputs,
        };
        builder.install_helpers()?;
        let runner = Runner::new(wanted, arguments.clone(), timeout);
        Ok(Cargo { builder, lanes, runner, ready: HashMap::new(), arguments, run_dir, surroundings, disk_cap })
    }

    /// Makes a built configuration runnable.
    fn invocation(&self, built: &Built) -> Result<Option<Invocation>> {
        let Some(Invocation { argv, dir, env }) = built.invocation.clone() else { return Ok(None) };
        built.restore()?;
        let dir = if self.builder.target.kind == Kind::Bench { &dir } else { &self.run_dir };
        let invocation =
            Invocation::new(dir, &self.builder.platform.runner).args(&argv[..1]).args(&self.arguments).args(&argv[1..]);
        Ok(Some(invocation.within(&env).within(&self.builder.project.environment)))
    }
}

impl Drop for Cargo {
    fn drop(&mut self) {
        // Runs may have shown more outputs. Without them, the next study only builds again.
        let _ = self.builder.stash.record_inputs();
    }
}

impl Oracle for Cargo {
    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        self.lanes.tidy(&self.builder)?;
        let in_use = configs.iter().map(|config| self.builder.space.names(config)).collect_vec();
        self.builder.stash.trim(self.disk_cap / 4, &in_use)?;
        if !configs.iter().all(|config| self.is_built(config)) {
            self.lanes.drop_stale_units(&self.builder)?;
        }
        self.ready = configs.iter().filter_map(|config| Some((config.clone(), self.builder.kept(config)?))).collect();
        let missing: Vec<Config> =
            configs.iter().filter(|config| !self.ready.contains_key(config)).unique().cloned().collect();
        let built = self.lanes.build_all(&self.builder, &missing)?;
        let prepare = |config: &Config| {
            if let Some(attempt) = built.get(config).cloned() {
                self.ready.insert(config.clone(), attempt?);
            }
            let Built { identity, readings, .. } = self.ready[config].clone();
            Ok(Prepared { identity: identity.map(|identity| identity + &self.surroundings), readings })
        };
        Ok(configs.iter().map(prepare).collect())
    }

    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let built = &self.ready[config];
        self.invocation(built)?
            .map_or(Ok(Ok(vec![])), |invocation| self.runner.run(&invocation, built.harness.as_ref()))
    }

    fn run_once(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let built = &self.ready[config];
        self.invocation(built)?
            .map_or(Ok(Ok(vec![])), |invocation| self.runner.once(&invocation, built.harness.as_ref()))
    }

    fn passes(&mut self, config: &Config, stage: Stage) -> Result<bool> {
        if stage > Stage::Compile || self.builder.needs_full_builds.load(Ordering::Relaxed) {
            return Ok(super::attempt_in_full(self, config, stage)?.is_ok());
        }
        self.lanes.drop_stale_units(&self.builder)?;
        self.builder.checks(config, &self.lanes.lane(0), self.lanes.cores())
    }

    fn is_built(&self, config: &Config) -> bool {
        self.builder.kept(config).is_some()
    }

    fn builds(&self) -> usize {
        self.builder.calls.load(Ordering::Relaxed)
    }
}
