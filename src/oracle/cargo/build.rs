//! Builds one configuration, checks what was really built, and keeps it ready to run.

use super::helpers::{self, CAPTURE, STOPWATCH, TIMES};
use super::knobs::Request;
use super::messages::Messages;
use super::project::{Kind, Platform, Project, Target};
use super::resolver::Resolver;
use super::stash::{Built, Stash};
use crate::error::{At, Result};
use crate::oracle::process::{End, Invocation, Usage, Watch, link, own_path};
use crate::oracle::{Attempt, BUILD_TIMEOUT, Failure, Reading, Stage};
use crate::space::{Config, Space};
use cargo_metadata::{Artifact, PackageId};
use itertools::Itertools;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The relative standard error of a build time that is added up from one timing of each unit.
const BUILD_TIME_IMPRECISION: f64 = 0.03;

pub struct Builder {
    pub project: Project,
    pub platform: Platform,
    pub target: Target,
    pub space: Space,
    pub arguments: Vec<String>,
    /// Where a bin or an example runs. A bench runs in its package's root.
    pub run_dir: PathBuf,
    pub times_units: bool,
    /// Holds the links to this program and the unit times.
    pub dir: PathBuf,
    pub stash: Stash,
}

/// What one call of Cargo did.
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

    /// Whether `cargo check` accepts a configuration, with the features that were asked for.
    pub fn checks(&self, config: &Config, lane: &Path, jobs: usize) -> Result<bool> {
        let finished =
            self.call("check", config, lane, jobs).run(Watch { timeout: Some(BUILD_TIMEOUT), ..Watch::default() })?;
        Ok(finished.usage.end == End::Code(0) && self.verify(config, &Messages::read(&finished.stdout)).is_ok())
    }

    pub fn build(&self, config: &Config, lane: &Path, jobs: usize) -> Result<Build> {
        let verb = match self.target.kind {
            Kind::Bench => "bench",
            Kind::Lib => "build",
            Kind::Bin | Kind::Example => "run",
        };
        // Cargo splits a runner at spaces, so ours is found through PATH. It prints the invocation and runs nothing.
        let runner = format!("CARGO_TARGET_{}_RUNNER", self.platform.triple.to_uppercase().replace(['-', '.'], "_"));
        let search = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .chain([self.dir.clone()])
            .collect_vec();
        let mut call = self
            .call(verb, config, lane, jobs)
            .env(runner, CAPTURE)
            .env("PATH", std::env::join_paths(search).map_err(std::io::Error::other).at(&self.dir)?);
        if self.target.kind != Kind::Lib {
            call = call.args(["--"]).args(&self.arguments);
        }
        let finished = call.run(Watch { timeout: Some(BUILD_TIMEOUT), ..Watch::default() })?;
        let messages = Messages::read(&finished.stdout);
        let compiled = messages
            .artifacts
            .iter()
            .filter(|artifact| !artifact.fresh)
            .map(|artifact| artifact.package_id.clone())
            .unique()
            .collect();
        let result = match if finished.usage.end == End::Code(0) {
            self.verify(config, &messages)
        } else {
            Err(messages.failure(&finished)?)
        } {
            Ok(subject) => Ok(self.keep(config, subject, &messages, &call)?),
            Err(failure) => Err(failure),
        };
        Ok(Build { result, usage: finished.usage, compiled })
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
                return Err(Failure::new(
                    Stage::Compile,
                    format!(
                        "`{}` was built on though it was asked off: a dependency of this set forces it on",
                        feature.name
                    ),
                ));
            }
        }
        Ok(subject)
    }

    fn keep(&self, config: &Config, subject: &Artifact, messages: &Messages, call: &Invocation) -> Result<Built> {
        let mut readings = vec![Reading::new("size", "B", size(subject, &messages.artifacts)? as f64)];
        if self.times_units {
            let times = self.dir.join("times");
            let units = messages.artifacts.iter().filter_map(|artifact| {
                artifact.filenames.iter().find_map(|file| helpers::unit_time(&times, file.as_ref()))
            });
            let total: Duration = units
                .chain(messages.scripts.iter().filter_map(|script| helpers::script_time(script.out_dir.as_ref())))
                .sum();
            readings.push(Reading {
                imprecision: BUILD_TIME_IMPRECISION,
                ..Reading::new("build-time", "ns", total.as_nanos() as f64)
            });
        }
        let invocation = messages.captured.clone().map(|mut captured| {
            // Only what Cargo added is kept, so the user's environment, with its secrets, is never stored.
            let is_ours = |name: &OsString| call.env.iter().any(|(other, _)| other == name);
            captured.env.retain(|(name, value)| !is_ours(name) && std::env::var_os(name).as_ref() != Some(value));
            if self.target.kind != Kind::Bench {
                captured.dir.clone_from(&self.run_dir);
            }
            captured
        });
        // Bins and shared libraries keep their names from one build to the next, and the subject may use them.
        let is_replaced = |artifact: &&Artifact| {
            artifact.target.is_bin()
                || artifact.target.is_dylib()
                || artifact.target.is_cdylib()
                || artifact.executable.is_some()
        };
        let files = messages
            .artifacts
            .iter()
            .filter(|_| invocation.is_some())
            .filter(is_replaced)
            .flat_map(|artifact| &artifact.filenames);
        let files = files
            .filter(|file| file.is_file() && !matches!(file.extension(), Some("rlib" | "rmeta" | "a")))
            .map(|file| file.clone().into())
            .collect();
        let folders = messages
            .scripts
            .iter()
            .filter(|_| invocation.is_some())
            .map(|script| script.out_dir.clone().into())
            .collect();
        self.stash.put(config, readings, invocation.zip(subject.executable.clone().map(Into::into)), files, folders)
    }
}

/// The bytes of the executable or native library; for a Rust library, of its rlib and those of its dependencies.
fn size(subject: &Artifact, artifacts: &[Artifact]) -> Result<u64> {
    let with = |artifact: &Artifact, extensions: &[&str]| {
        artifact.filenames.iter().find(|file| file.extension().is_some_and(|own| extensions.contains(&own))).cloned()
    };
    let files = match subject.executable.clone().or_else(|| with(subject, &["so", "dylib", "wasm", "a"])) {
        Some(file) => vec![file],
        // What only build scripts and macros need is compiled with another profile.
        None => artifacts
            .iter()
            .filter(|artifact| artifact.profile == subject.profile)
            .filter_map(|artifact| with(artifact, &["rlib"]))
            .collect(),
    };
    files.iter().map(|file| file.metadata().map(|metadata| metadata.len()).at(file)).sum()
}
