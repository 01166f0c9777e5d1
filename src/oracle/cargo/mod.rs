//! A Cargo target as the subject: built for each configuration, and run as Cargo would run it.

mod build;
mod build_dirs;
mod cache;
pub mod callbacks;
pub mod config;
mod dep_info;
pub mod features;
mod file_metrics;
mod forced;
mod linked;
mod lock;
mod messages;
mod other_tools;
mod program;
pub mod project;
mod resolver;
pub mod target;
pub mod toolchain;
pub mod varied_settings;

pub use lock::BuildsLock;

use super::harness::UsedHarness;
use super::process::Invocation;
use super::runner::Runner;
use super::{Oracle, RequestedMetrics};
use crate::attempt::{Attempt, Prepared, Reading, Stage};
use crate::error::{Result, refuse};
use crate::metric;
use crate::oracle::inputs::Inputs;
use crate::progress::Observer;
use crate::space::{Config, Space};
use build::Builder;
use build_dirs::BuildDirs;
use cache::{BuildCache, Built};
use dep_info::BuildReads;
use itertools::Itertools;
use linked::Linker;
use project::Project;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use target::{Product, Target, TargetKind};

/// How a target is built and run.
pub struct CargoOptions {
    pub target: Target,
    pub arguments: Vec<String>,
    /// Where a bin or an example runs. A bench runs in its package's root.
    pub run_dir: PathBuf,
    pub requested: RequestedMetrics,
    pub timeout: Option<Duration>,
    /// The most bytes that builds may take between batches.
    pub disk_cap: u64,
    /// The folder for this project's builds.
    pub dir: PathBuf,
    pub inputs: Inputs,
    /// Stands for the files around the program. Equal executables behave alike only beside equal files.
    pub identity_salt: String,
    pub observer: Observer,
}

pub struct Cargo {
    builder: Builder,
    build_dirs: BuildDirs,
    runner: Runner,
    ready: HashMap<Config, Built>,
    arguments: Vec<String>,
    run_dir: PathBuf,
    identity_salt: String,
    disk_cap: u64,
}

/// The cache's part of the disk. Compiled dependencies take far more room, and are slower to make again.
fn cache_cap(disk_cap: u64) -> u64 {
    disk_cap / 4
}

fn check_metrics(target: &Target, requested: &RequestedMetrics, space: &Space) -> Result<()> {
    match (target.product, requested.has(metric::Kind::Size)) {
        (Product::Executable, _) => Ok(()),
        _ if requested.runs() => {
            refuse!("a library cannot be run; measure it with --metric size or --metric build-time")
        }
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
    pub fn new(project: Project, space: &Space, setup: CargoOptions) -> Result<Cargo> {
        let CargoOptions {
            target,
            arguments,
            run_dir,
            requested,
            timeout,
            disk_cap,
            dir,
            inputs,
            identity_salt,
            observer,
        } = setup;
        check_metrics(&target, &requested, space)?;
        let times_units = requested.has(metric::Kind::BuildTime);
        let is_linked = target.product == Product::LinkedCode && requested.has(metric::Kind::Size);
        let build_key = project
            .fingerprint()?
            .with("harnesses", UsedHarness::readable_names())
            .with("package", &project.package.id.repr)
            .with("target", target.kind.folder(&target.name));
        let build_dirs = dir.join(if times_units { "timed-builds" } else { "builds" });
        let build_dirs = BuildDirs::new(build_dirs, project.settings.jobs, disk_cap - cache_cap(disk_cap), observer);
        let builder = Builder {
            platform: project.platform()?,
            cache: BuildCache::open(&dir.join("cache"), inputs.clone(), build_key.id())?,
            reads: BuildReads::new(inputs.clone(), &project, &run_dir)?.into(),
            linker: is_linked.then(|| Linker::new(&target.source)),
            space: space.clone(),
            calls: 0.into(),
            needs_full_builds: false.into(),
            project,
            target,
            metrics: requested.kinds_from(metric::MetricSource::Build).collect(),
            deadline: None,
            dir,
            inputs,
        };
        builder.install_helpers()?;
        let runner = Runner::new(requested, arguments.clone(), timeout);
        Ok(Cargo { builder, build_dirs, runner, ready: HashMap::new(), arguments, run_dir, identity_salt, disk_cap })
    }

    /// Puts a prepared configuration's files in place, and says how to run it. A library cannot be run.
    fn runnable(&self, config: &Config) -> Result<Option<(Invocation, UsedHarness)>> {
        let Some(built) = self.ready.get(config) else {
            refuse!("[{}] cannot run before `prepare` has built it", self.builder.space.names(config).join(","))
        };
        let Some(Invocation { argv, dir, env }) = built.invocation.clone() else { return Ok(None) };
        built.restore()?;
        let dir = if self.builder.target.kind == TargetKind::Bench { &dir } else { &self.run_dir };
        let invocation =
            Invocation::new(dir, &self.builder.platform.runner).args(&argv[..1]).args(&self.arguments).args(&argv[1..]);
        Ok(Some((invocation.within(&env).within(&self.builder.project.environment), built.harness.clone())))
    }
}

impl Drop for Cargo {
    fn drop(&mut self) {
        // Runs may have shown more outputs. Without them, the next study only builds again.
        let _ = self.builder.cache.record_inputs();
    }
}

impl Oracle for Cargo {
    fn prepare(&mut self, configs: &[Config]) -> Result<Vec<Attempt<Prepared>>> {
        self.build_dirs.free_disk(&self.builder)?;
        let in_use = configs.iter().map(|config| self.builder.space.names(config)).collect_vec();
        self.builder.cache.trim(cache_cap(self.disk_cap), &in_use)?;
        if !configs.iter().all(|config| self.is_built(config)) {
            self.build_dirs.drop_stale_units(&self.builder)?;
        }
        self.ready = configs.iter().filter_map(|config| Some((config.clone(), self.builder.cached(config)?))).collect();
        let missing: Vec<Config> =
            configs.iter().filter(|config| !self.ready.contains_key(config)).unique().cloned().collect();
        let built = self.build_dirs.build_all(&self.builder, &missing)?;
        let prepare = |config: &Config| {
            if let Some(attempt) = built.get(config).cloned() {
                self.ready.insert(config.clone(), attempt?);
            }
            let Built { identity, readings, .. } = self.ready[config].clone();
            Ok(Prepared { identity: identity.map(|identity| identity + &self.identity_salt), readings })
        };
        Ok(configs.iter().map(prepare).collect())
    }

    fn run(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let Some((invocation, harness)) = self.runnable(config)? else { return Ok(Ok(vec![])) };
        self.runner.run(&invocation, &harness)
    }

    fn run_once(&mut self, config: &Config) -> Result<Attempt<Vec<Reading>>> {
        let Some((invocation, harness)) = self.runnable(config)? else { return Ok(Ok(vec![])) };
        self.runner.run_once(&invocation, &harness)
    }

    fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.builder.deadline = deadline;
        self.runner.deadline = deadline;
    }

    fn passes(&mut self, config: &Config, stage: Stage) -> Result<bool> {
        if stage > Stage::Compile || self.builder.needs_full_builds.load(Ordering::Relaxed) {
            return Ok(super::attempt_in_full(self, config, stage)?.is_ok());
        }
        self.build_dirs.drop_stale_units(&self.builder)?;
        self.builder.checks(config, &self.build_dirs.build_dir(0), self.build_dirs.cores())
    }

    fn is_built(&self, config: &Config) -> bool {
        self.builder.cached(config).is_some()
    }

    fn builds(&self) -> usize {
        self.builder.calls.load(Ordering::Relaxed)
    }
}
