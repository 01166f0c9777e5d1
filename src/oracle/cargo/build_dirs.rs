//! The folders that Cargo builds in. Cargo locks one while it builds, so building several configurations at once takes several.

use super::build::{Build, Builder};
use super::cache::Built;
use super::shared_units::SharedUnits;
use crate::attempt::Attempt;
use crate::error::{At, Result};
use crate::files::{copy_with_age, disk_use};
use crate::progress::{Event, Observer};
use crate::space::Config;
use crate::stats::median;
use cargo_metadata::{Package, PackageId};
use itertools::Itertools;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// The package's own units serve one configuration each, so they are dropped once they take this much.
const MOST_OWN_UNIT_BYTES: u64 = 200_000_000;
const MOST_BUILD_DIRS: usize = 8;

pub struct BuildDirs {
    dir: PathBuf,
    cores: usize,
    cap: u64,
    /// The cores that each build kept busy while it ran alone. A first build of dependencies is not typical.
    busy: Vec<f64>,
    /// How often each package has been compiled since it was last cleaned.
    variants: HashMap<PackageId, usize>,
    size_when_clean: Option<u64>,
    /// What the first build took for the package itself.
    pub rebuild_time: Option<Duration>,
    shared: SharedUnits,
    observer: Observer,
}

impl BuildDirs {
    pub fn new(dir: PathBuf, jobs: Option<isize>, cap: u64, observer: Observer) -> BuildDirs {
        let all = std::thread::available_parallelism().map_or(1, usize::from);
        let cores =
            jobs.map_or(all, |jobs| if jobs > 0 { jobs as usize } else { all.saturating_add_signed(jobs).max(1) });
        BuildDirs {
            dir,
            cores,
            cap,
            busy: vec![],
            variants: HashMap::new(),
            size_when_clean: None,
            rebuild_time: None,
            shared: SharedUnits::default(),
            observer,
        }
    }

    pub fn build_dir(&self, index: usize) -> PathBuf {
        self.dir.join(index.to_string())
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// As many as it takes to keep the cores busy. Builds that run together slow each other, so timed ones run alone.
    /// So do those that write into the sources.
    fn count(&self, builder: &Builder) -> usize {
        if self.busy.is_empty() || builder.times_units() || builder.inputs.has_generated_sources() {
            return 1;
        }
        // Half of the cap is left for what further configurations add.
        let fit_on_disk = self.cap / 2 / self.size_when_clean.unwrap_or(0).max(1);
        // One more is worth it if it would find a tenth of the cores that it needs.
        let keep_cores_busy = (self.cores as f64 / median(self.busy.iter().copied()) + 0.9) as usize;
        keep_cores_busy.min(self.cores).min(fit_on_disk as usize).clamp(1, MOST_BUILD_DIRS)
    }

    /// `configs` must be distinct.
    pub fn build_all(&mut self, builder: &Builder, configs: &[Config]) -> Result<HashMap<Config, Attempt<Built>>> {
        let mut done = HashMap::new();
        let queue = &Mutex::new(configs.iter().zip(1..));
        while done.len() < configs.len() {
            let count = self.count(builder).min(configs.len() - done.len());
            let next = || {
                let (config, number) = queue.lock().expect("no holder panics").next()?;
                self.observer.tell(Event::Building { number, count: configs.len() });
                Some(config)
            };
            let builds = if count == 1 {
                let config = next().expect("some are left");
                // A generated source is that of the last build, and Cargo would not have it written again.
                if builder.inputs.has_generated_sources() {
                    self.clean(builder, &builder.project.local_packages())?;
                }
                vec![(config, self.build_in(&self.build_dir(0), builder, config, self.cores)?)]
            } else {
                self.build_together(builder, &next, count)?
            };
            if count > 1 && builder.inputs.has_generated_sources() {
                return self.build_all(builder, configs);
            }
            for (config, Build { result, usage, compiled, own_time, .. }) in builds {
                self.rebuild_time.get_or_insert(own_time);
                let is_typical = self.size_when_clean.is_some() || compiled == [builder.project.package.id.clone()];
                if count == 1 && result.is_ok() && is_typical {
                    self.busy.push(usage.cpu.as_secs_f64() / usage.wall.as_secs_f64());
                }
                if result.is_ok() && self.size_when_clean.is_none() {
                    self.size_when_clean = Some(disk_use(&self.build_dir(0)));
                }
                compiled.into_iter().for_each(|id| *self.variants.entry(id).or_default() += 1);
                done.insert(config.clone(), result);
            }
        }
        self.observer.tell(Event::Running);
        Ok(done)
    }

    fn build_in(&self, build_dir: &Path, builder: &Builder, config: &Config, jobs: usize) -> Result<Build> {
        self.shared.receive(build_dir);
        let build = builder.build(config, build_dir, jobs)?;
        self.shared.offer(build_dir, &build.new_units);
        Ok(build)
    }

    fn build_together<'c>(
        &self,
        builder: &Builder,
        next: &(impl Fn() -> Option<&'c Config> + Sync),
        count: usize,
    ) -> Result<Vec<(&'c Config, Build)>> {
        for build_dir in (1..count).map(|index| self.build_dir(index)).filter(|build_dir| !build_dir.exists()) {
            copy_build_dir(&self.build_dir(0), &build_dir).at(&build_dir)?;
        }
        let jobs = (2 * self.cores).div_ceil(count).min(self.cores);
        let work = |build_dir: PathBuf| -> Result<Vec<_>> {
            std::iter::from_fn(next)
                .map(|config| Ok((config, self.build_in(&build_dir, builder, config, jobs)?)))
                .collect()
        };
        std::thread::scope(|scope| {
            let workers = (0..count).map(|index| scope.spawn(move || work(self.build_dir(index)))).collect_vec();
            workers.into_iter().map(|worker| worker.join().expect("a build does not panic")).flatten_ok().collect()
        })
    }

    fn existing(&self) -> Vec<PathBuf> {
        (0..MOST_BUILD_DIRS).map(|index| self.build_dir(index)).filter(|build_dir| build_dir.exists()).collect()
    }

    /// Removes the units of these packages from every build folder.
    fn clean(&self, builder: &Builder, packages: &[&Package]) -> Result<()> {
        let target = builder.project.settings.target.iter().map(|target| format!("--target={target}"));
        let packages = packages.iter().map(|package| format!("--package={}", package.name));
        let call = builder.project.cargo("clean").args(packages).args(target);
        self.existing().iter().try_for_each(|build_dir| builder.in_build_dir(call.clone(), build_dir).read().map(drop))
    }

    /// Has the package and its path dependencies compiled anew if anything that they read was written.
    pub fn drop_stale_units(&self, builder: &Builder) -> Result<()> {
        if builder.has_stale_units() {
            self.clean(builder, &builder.project.local_packages())?;
            builder.note_units_fresh()?;
        }
        Ok(())
    }

    /// Frees disk between batches: first the package's own units, and past the cap those of dependencies that were
    /// compiled in many variants. Dependencies that every configuration shares stay.
    pub fn free_disk(&mut self, builder: &Builder) -> Result<()> {
        let build_dirs = self.existing();
        let used = || build_dirs.iter().map(|build_dir| disk_use(build_dir)).sum::<u64>();
        let Some(when_clean) = self.size_when_clean else { return Ok(()) };
        if used() < (when_clean * build_dirs.len() as u64 + MOST_OWN_UNIT_BYTES).min(self.cap) {
            return Ok(());
        }
        self.clean(builder, &[&builder.project.package])?;
        self.variants.remove(&builder.project.package.id);
        while used() > self.cap
            && let Some(id) = self
                .variants
                .iter()
                .filter(|(_, count)| **count > build_dirs.len())
                .max_by_key(|(_, count)| **count)
                .map(|(id, _)| id.clone())
        {
            self.clean(builder, &[&builder.project.metadata[&id]])?;
            self.variants.remove(&id);
            self.shared.forget();
        }
        self.size_when_clean = Some(used() / build_dirs.len() as u64);
        Ok(())
    }
}

/// Starts a build folder with the dependencies that another has built.
fn copy_build_dir(from: &Path, to: &Path) -> std::io::Result<()> {
    let partial = to.with_extension("partial");
    let _ = fs::remove_dir_all(&partial);
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = partial.join(entry.path().strip_prefix(from).expect("the walk starts there"));
        if entry.file_type().is_dir() {
            fs::create_dir_all(&copy)?;
        } else if entry.path().is_file() {
            copy_with_age(entry.path(), &copy)?;
        }
    }
    fs::rename(partial, to)
}
