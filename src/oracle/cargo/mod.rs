//! A Cargo target as the subject: built for each configuration, and run as Cargo would run it.

mod additive;
mod build;
mod build_dirs;
mod cache;
pub mod callbacks;
pub mod config;
mod contents;
mod dep_info;
pub mod features;
mod file_metrics;
mod forced;
pub mod link_watcher;
mod linked;
mod lock;
mod messages;
mod other_tools;
mod program;
pub mod project;
mod resolver;
mod shared_units;
pub mod target;
pub mod toolchain;
mod units;
pub mod varied_settings;

pub use contents::Contents;
pub use lock::BuildsLock;

use super::harness::{RunLengths, UsedHarness};
use super::process::{Invocation, watch_opens};
use super::runner::Runner;
use super::{Oracle, RequestedMetrics};
use crate::attempt::{Attempt, Prepared, Reading, Stage};
use crate::error::{At, Result, refuse};
use crate::metric;
use crate::oracle::inputs::Inputs;
use crate::progress::Observer;
use crate::space::{Config, Space};
use crate::stats::median;
use additive::AdditiveFeatures;
use build::Builder;
use build_dirs::BuildDirs;
use cache::{BuildCache, Built};
use dep_info::BuildReads;
use itertools::Itertools;
use link_watcher::LinkWatcher;
use linked::Linker;
use project::Project;
use std::collections::HashMap;
use std::ops::RangeInclusive;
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
    /// Stands for the files around the program. The same code behaves alike only beside equal files.
    pub identity_salt: String,
    /// Files that differ though the salt does not, so that a run must be seen not to open them.
    pub changed_files: Vec<PathBuf>,
    pub run_lengths: RunLengths,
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
    changed_files: Vec<PathBuf>,
    has_read_changes: bool,
    disk_cap: u64,
    additive: AdditiveFeatures,
    /// For each configuration that is timed whole, its runs' CPU time over their wall time.
    cores_kept_busy: HashMap<Config, Vec<f64>>,
}

/// Sharing a core helps a program that mostly keeps one busy, and would change one that uses more.
const ONE_BUSY_CORE: RangeInclusive<f64> = 0.8..=1.03;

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
            changed_files,
            run_lengths,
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
        let platform = project.platform()?;
        // Its own time would count as the build's.
        let is_watched = target.product == Product::Executable && !times_units;
        let builder = Builder {
            link_watcher: if is_watched { LinkWatcher::install(&dir, &platform)? } else { None },
            platform,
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
        let mut runner = Runner::new(requested, arguments.clone(), timeout);
        runner.run_lengths = run_lengths;
        Ok(Cargo {
            builder,
            build_dirs,
            runner,
            ready: HashMap::new(),
            arguments,
            run_dir,
            identity_salt,
            changed_files,
            has_read_changes: false,
            disk_cap,
            additive: AdditiveFeatures::default(),
            cores_kept_busy: HashMap::new(),
        })
    }

    /// Builds a configuration to see what it is made of. The oracle must time its builds.
    pub fn contents(&mut self, config: &Config) -> Result<Attempt<Contents>> {
        self.build_dirs.drop_stale_units(&self.builder)?;
        self.builder.contents(config, &self.build_dirs.build_dir(0), self.build_dirs.cores())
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

    /// How to run a configuration from a folder of its own, if it is one file that keeps one core busy.
    fn runnable_beside_another(&self, config: &Config) -> Result<Option<Invocation>> {
        let is_busy =
            self.cores_kept_busy.get(config).is_some_and(|runs| ONE_BUSY_CORE.contains(&median(runs.iter().copied())));
        let (Some((mut invocation, _)), [(cached, place)]) = (self.runnable(config)?, &self.ready[config].files[..])
        else {
            return Ok(None);
        };
        if !is_busy || !self.builder.platform.runner.is_empty() {
            return Ok(None);
        }
        // A program may go by its name.
        let named = cached.with_file_name("beside").join(place.file_name().unwrap_or_default());
        if !named.exists() {
            std::fs::create_dir_all(named.with_file_name(""))
                .and_then(|()| std::fs::hard_link(cached, &named))
                .at(&named)?;
        }
        invocation.argv[0] = named.into();
        Ok(Some(invocation))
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
        let (attempt, has_opened) = watch_opens(&self.changed_files, || self.runner.run(config, &invocation, &harness));
        // A runner may start the program on another machine.
        self.has_read_changes |=
            has_opened || !self.changed_files.is_empty() && !self.builder.platform.runner.is_empty();
        if let Some(usage) = self.runner.timed_whole.take() {
            self.cores_kept_busy.entry(config.clone()).or_default().push(usage.cpu.div_duration_f64(usage.wall));
        }
        attempt
    }

    fn run_on_one_core(&mut self, pair: [&Config; 2]) -> Result<Option<[Duration; 2]>> {
        let [first, second] = pair.map(|config| self.runnable_beside_another(config));
        first?.zip(second?).map_or(Ok(None), |invocations| self.runner.run_on_one_core(&invocations.into()))
    }

    fn has_read_changes(&self) -> bool {
        self.has_read_changes
    }

    fn only_adds_or_removes(&mut self, from: &Config, to: &Config) -> bool {
        let Builder { project, target, space, .. } = &self.builder;
        let names = [&space.names(from)[..], &space.names(to)];
        self.ready.get(from).is_some_and(|built| self.additive.is_all_that_changes(project, target, built, names))
    }

    fn rebuild_time(&self) -> Option<Duration> {
        self.build_dirs.rebuild_time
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
