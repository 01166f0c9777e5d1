//! Builds one configuration, checks what was really built, and keeps it ready to run.

use super::config::Platform;
use super::helpers::{self, CAPTURE, STOPWATCH, TIMES};
use super::knobs::Request;
use super::linked::Linker;
use super::messages::Messages;
use super::program;
use super::project::Project;
use super::reads::Reads;
use super::resolver::Resolver;
use super::stash::{Built, Stash};
use super::target::{Kind, Product, Target};
use crate::error::{At, Result};
use crate::inputs::{Inputs, Role, short_hash};
use crate::metric;
use crate::oracle::process::{End, Finished, Invocation, Usage, Watch, link, own_path};
use crate::oracle::{Attempt, BUILD_TIMEOUT, Failure, Reading, Stage};
use crate::space::{Config, Space};
use cargo_metadata::{Artifact, PackageId};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

/// The relative standard error of a build time that is added up from one timing of each unit.
const BUILD_TIME_IMPRECISION: f64 = 0.03;

pub struct Builder {
    pub project: Project,
    pub platform: Platform,
    pub target: Target,
    pub space: Space,
    pub times_units: bool,
    /// For a library whose size is wanted.
    pub linker: Option<Linker>,
    /// Holds the links to this program and the unit times.
    pub dir: PathBuf,
    pub stash: Stash,
    pub inputs: Inputs,
    pub reads: Mutex<Reads>,
    /// How often Cargo has been asked to compile.
    pub calls: AtomicUsize,
    /// Whether a build has failed in a way that `cargo check` may miss.
    pub needs_full_builds: AtomicBool,
}

/// What building one configuration did.
pub struct Build {
    pub result: Attempt<Built>,
    pub usage: Usage,
    /// Each package that was compiled anew.
    pub compiled: Vec<PackageId>,
}

impl Builder {
    /// Makes the links through which Cargo calls back.
    pub fn install_helpers(&self) -> Result<()> {
        std::fs::create_dir_all(self.dir.join("times")).at(&self.dir)?;
        [CAPTURE, STOPWATCH].iter().try_for_each(|name| link(own_path()?, &self.dir.join(name)))
    }

    pub fn profile(&self) -> &str {
        self.project.flags.profile.as_deref().unwrap_or(if self.target.kind == Kind::Bench {
            "bench"
        } else {
            "release"
        })
    }

    /// The kept build of a configuration, if it has the readings that are wanted.
    pub fn kept(&self, config: &Config) -> Option<Built> {
        let mut built = self.stash.get(&self.space.names(config))?;
        let is_build_time = |reading: &Reading| reading.name == metric::Kind::BuildTime.name();
        let is_timed = built.readings.iter().any(is_build_time);
        let has_size = built.readings.iter().any(|reading| reading.name == metric::Kind::Size.name());
        let has_unwanted_size = self.linker.is_none() && self.target.product == Product::LinkedCode;
        built.readings.retain(|reading| if is_build_time(reading) { self.times_units } else { !has_unwanted_size });
        ((is_timed || !self.times_units) && (has_size || self.linker.is_none())).then_some(built)
    }

    /// Holds the state of the inputs that the units in the lanes were compiled from.
    fn state_file(&self) -> PathBuf {
        let lanes = serde_json::json!([self.times_units, self.profile(), self.platform.triple]);
        self.dir.join(format!("state-{}", short_hash(lanes.to_string().as_bytes())))
    }

    /// Whether an input was written since the last build. Cargo goes by ages, so it can miss that.
    pub fn has_stale_units(&self) -> bool {
        std::fs::read_to_string(self.state_file()).ok() != Some(self.inputs.build_state())
    }

    pub fn note_units_fresh(&self) -> Result<()> {
        std::fs::write(self.state_file(), self.inputs.build_state()).at(self.state_file())
    }

    /// Points a Cargo command at one lane and the profile.
    pub fn in_lane(&self, call: Invocation, lane: &Path) -> Invocation {
        call.args(["--profile", self.profile()])
            .args(["--target-dir".as_ref(), lane.as_os_str()])
            .env("CARGO_BUILD_BUILD_DIR", lane)
    }

    fn call(&self, verb: &str, config: &Config, lane: &Path, jobs: usize) -> Invocation {
        let request = Request::of(self.space.names(config));
        let mut call = self
            .in_lane(self.project.cargo_with(verb, &request.features), lane)
            .args(request.profile_flags(self.profile()));
        call = call.args([
            "--message-format=json".to_owned(),
            format!("--jobs={jobs}"),
            format!("--{}", self.target.kind.word()),
        ]);
        call = call.args((self.target.kind != Kind::Lib).then_some(&self.target.name));
        if let Some(cpu) = request.target_cpu {
            call = call.env(
                "CARGO_ENCODED_RUSTFLAGS",
                self.platform.rustflags.iter().chain([&format!("-Ctarget-cpu={cpu}")]).join("\x1f"),
            );
        }
        if self.times_units {
            // This replaces a wrapper such as sccache, whose cache would hide the time.
            call = call
                .env("RUSTC_WRAPPER", self.dir.join(STOPWATCH))
                .env(TIMES, self.dir.join("times"))
                .env("CARGO_INCREMENTAL", "0");
        }
        call
    }

    /// Runs Cargo, and notes what was read.
    fn compile(&self, call: &Invocation, lane: &Path) -> Result<(Finished, Messages)> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let (started, known) = (SystemTime::now(), self.inputs.revision());
        let finished = call.run(Watch { timeout: Some(BUILD_TIMEOUT), ..Watch::default() })?;
        let messages = Messages::read(&finished.stdout);
        self.needs_full_builds.fetch_or(messages.has_failed_constant(), Ordering::Relaxed);
        let mut reads = self.reads.lock().expect("no holder panics");
        reads.collect(&self.project, lane, &messages, started);
        // What Cargo adds for the program gives way to a variable that the user sets later.
        let added = messages.captured.iter().flat_map(|captured| &captured.env);
        for (name, _) in added.filter(|(name, value)| call.variable(name) != *value) {
            let name = name.to_str().filter(|name| !program::is_cargos_own(name));
            name.inspect(|name| self.inputs.add_variable(name, Role::MaybeBuild));
        }
        if self.inputs.revision() != known {
            self.stash.record_inputs()?;
            if !self.inputs.is_touched() {
                self.note_units_fresh()?;
            }
        }
        Ok((finished, messages))
    }

    /// Whether `cargo check` accepts a configuration, with the features that were asked for.
    pub fn checks(&self, config: &Config, lane: &Path, jobs: usize) -> Result<bool> {
        let (finished, messages) = self.compile(&self.call("check", config, lane, jobs), lane)?;
        Ok(finished.usage.end == End::Code(0) && self.verify(config, &messages).is_ok())
    }

    /// The call that builds the target as its users would.
    fn plain_call(&self, config: &Config, lane: &Path, jobs: usize) -> Result<Invocation> {
        if self.target.product != Product::Executable {
            return Ok(self.call("build", config, lane, jobs));
        }
        let call = self.call(if self.target.kind == Kind::Bench { "bench" } else { "run" }, config, lane, jobs);
        // Cargo splits a runner at spaces, so ours is found through PATH. It prints the invocation and runs nothing.
        let runner = format!("CARGO_TARGET_{}_RUNNER", self.platform.triple.to_uppercase().replace(['-', '.'], "_"));
        let search =
            std::env::split_paths(&call.variable("PATH").unwrap_or_default()).chain([self.dir.clone()]).collect_vec();
        Ok(call
            .env(runner, CAPTURE)
            .env("PATH", std::env::join_paths(search).map_err(std::io::Error::other).at(&self.dir)?))
    }

    /// The call that makes an rlib whose symbols are exactly what it exports.
    fn linkable_call(&self, config: &Config, lane: &Path, jobs: usize) -> Invocation {
        let call = self.call("rustc", config, lane, jobs);
        call.args([
            "--crate-type=rlib",
            &format!("--config=profile.{}.lto=false", self.profile()),
            "--",
            "-Ccodegen-units=1",
        ])
        // Only an incremental build gives small functions code of their own.
        .args([format!("-Cincremental={}", lane.join("incremental").display())])
    }

    pub fn build(&self, config: &Config, lane: &Path, jobs: usize) -> Result<Build> {
        let is_only_linked = self.linker.is_some() && !self.times_units;
        let call =
            if is_only_linked { self.linkable_call(config, lane, jobs) } else { self.plain_call(config, lane, jobs)? };
        let (finished, messages) = self.compile(&call, lane)?;
        let compiled = messages.artifacts.iter().filter(|artifact| !artifact.fresh);
        let compiled = compiled.map(|artifact| artifact.package_id.clone()).unique().collect();
        let with = |result| Ok(Build { result, usage: finished.usage, compiled });
        let subject = match self.subject(config, &finished, &messages)? {
            Ok(subject) => subject,
            Err(failure) => return with(Err(failure)),
        };
        let (mut built, files) = subject.executable.as_ref().map_or(Ok(Default::default()), |executable| {
            program::describe(&self.project, &self.target, executable.as_ref(), &messages, &call)
        })?;
        built.readings.extend(self.times_units.then(|| self.build_time(&messages)));
        let size = match &self.linker {
            Some(linker) if is_only_linked => linker.size(&self.project, &self.platform, subject, &messages)?.map(Some),
            Some(linker) => self.linked_size(linker, config, lane, jobs)?.map(Some),
            None => Ok(file_size(subject)?),
        };
        let _ = std::fs::remove_dir_all(lane.join("incremental"));
        match size {
            Ok(size) => {
                built.readings.extend(size.map(|size| Reading::new(metric::Kind::Size.name(), "B", size as f64)))
            }
            Err(failure) => return with(Err(failure)),
        }
        with(Ok(self.stash.put(&self.space.names(config), built, files)?))
    }

    fn linked_size(&self, linker: &Linker, config: &Config, lane: &Path, jobs: usize) -> Result<Attempt<u64>> {
        let (finished, messages) = self.compile(&self.linkable_call(config, lane, jobs), lane)?;
        self.subject(config, &finished, &messages)?.map_or_else(
            |failure| Ok(Err(failure)),
            |subject| linker.size(&self.project, &self.platform, subject, &messages),
        )
    }

    fn subject<'m>(
        &self,
        config: &Config,
        finished: &Finished,
        messages: &'m Messages,
    ) -> Result<Attempt<&'m Artifact>> {
        Ok(if finished.usage.end == End::Code(0) {
            self.verify(config, messages)
        } else {
            Err(messages.failure(finished)?)
        })
    }

    /// The subject's artifact, if no feature that should be off was on.
    fn verify<'m>(&self, config: &Config, messages: &'m Messages) -> Attempt<&'m Artifact> {
        let root = &self.project.package;
        let is_subject = |artifact: &&Artifact| {
            artifact.package_id == root.id
                && artifact.target.name == self.target.name
                && self.target.kind.matches(&artifact.target)
        };
        let subject = messages
            .artifacts
            .iter()
            .rfind(is_subject)
            .ok_or_else(|| Failure::new(Stage::Link, "Cargo did not build the target"))?;
        for feature in self.space.features.iter().filter(|feature| !feature.on.holds(config)) {
            let forced = match feature.name.split_once('/') {
                None => subject.features.contains(&feature.name),
                Some((dependency, name)) => {
                    Resolver(&self.project.metadata).direct(root, dependency).is_ok_and(|package| {
                        let units = messages.artifacts.iter().filter(|artifact| artifact.package_id == package.id);
                        feature.on.as_constant().is_none()
                            && units
                                .map(|artifact| artifact.features.iter().any(|other| other == name))
                                .all_equal_value()
                                == Ok(true)
                    })
                }
            };
            if forced {
                let reason = format!(
                    "`{}` was built on though it was asked off: a dependency of this set forces it on",
                    feature.name
                );
                return Err(Failure { lasting: true, ..Failure::new(Stage::Compile, reason) });
            }
        }
        Ok(subject)
    }

    fn build_time(&self, messages: &Messages) -> Reading {
        let times = self.dir.join("times");
        let units = messages.artifacts.iter().filter_map(|artifact| {
            artifact.filenames.iter().find_map(|file| helpers::unit_time(&times, file.as_ref()))
        });
        let scripts = messages.scripts.iter().filter_map(|script| helpers::script_time(script.out_dir.as_ref()));
        let total: Duration = units.chain(scripts).sum();
        let reading = Reading::new(metric::Kind::BuildTime.name(), "ns", total.as_nanos() as f64);
        Reading { imprecision: BUILD_TIME_IMPRECISION, ..reading }
    }
}

/// The bytes of the executable or the shared library, if the target has one.
fn file_size(subject: &Artifact) -> Result<Option<u64>> {
    let library =
        subject.filenames.iter().find(|file| matches!(file.extension(), Some("so" | "dylib" | "dll" | "wasm")));
    subject
        .executable
        .as_ref()
        .or(library)
        .map(|file| file.metadata().map(|metadata| metadata.len()).at(file))
        .transpose()
}
