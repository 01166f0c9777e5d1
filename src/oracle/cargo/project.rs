//! The package under study: what Cargo says about it, and how Cargo is called for it.

use crate::error::{At, Error, Result, refuse, unknown};
use crate::oracle::process::Invocation;
use crate::store::fingerprint::Fingerprint;
use crate::store::sources::{hash_files, source_files};
use cargo_metadata::{Metadata, Package, PackageId, TargetKind};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Cargo's own flags, with Cargo's meaning.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
#[command(next_help_heading = "Cargo")]
pub struct CargoFlags {
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    #[serde(skip)]
    pub manifest_path: Option<PathBuf>,
    /// The package to study
    #[arg(short, long, value_name = "SPEC")]
    #[serde(skip)]
    pub package: Option<String>,
    /// The profile to build with [default: bench for benches, else release]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this target triple
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Builds go under DIRECTORY/fourier
    #[arg(long, value_name = "DIRECTORY")]
    pub target_dir: Option<PathBuf>,
    /// Parallel jobs over all builds [default: the number of CPUs]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<isize>,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    pub locked: bool,
    /// Run without the network
    #[arg(long)]
    pub offline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bench,
    Bin,
    Example,
    Lib,
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["bench", "bin", "example", "lib"][self as usize]
    }

    /// The name of the default output folder for a target of this kind.
    pub fn folder(self, target: &str) -> String {
        format!("{}-{}", self.word(), target.replace(' ', "-"))
    }

    pub fn matches(self, target: &cargo_metadata::Target) -> bool {
        match self {
            Kind::Bench => target.is_bench(),
            Kind::Bin => target.is_bin(),
            Kind::Example => target.is_example(),
            Kind::Lib => target.kind.iter().any(|kind| {
                matches!(
                    kind,
                    TargetKind::Lib
                        | TargetKind::RLib
                        | TargetKind::DyLib
                        | TargetKind::CDyLib
                        | TargetKind::StaticLib
                        | TargetKind::ProcMacro
                )
            }),
        }
    }
}

/// The target that is built for each configuration.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub required_features: Vec<String>,
}

#[derive(Clone)]
pub struct Project {
    pub flags: CargoFlags,
    pub metadata: Metadata,
    pub package: Package,
}

/// What Cargo's configuration and the environment come to for the platform that is built for.
pub struct Platform {
    pub triple: String,
    host: String,
    rustc: cargo_config2::PathAndArgs,
    pub runner: Vec<std::ffi::OsString>,
    pub rustflags: Vec<String>,
    pub cargo_home: Option<PathBuf>,
}

pub fn cargo_program() -> std::ffi::OsString {
    std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

fn parse_metadata(json: &str) -> Result<Metadata> {
    cargo_metadata::MetadataCommand::parse(json)
        .map_err(|error| Error::Input(format!("cannot read Cargo's metadata: {error}")))
}

fn bad_config(error: cargo_config2::Error) -> Error {
    Error::Input(format!("cannot read Cargo's configuration: {error}"))
}

impl Project {
    /// Reads the workspace's manifests, and nothing of its dependencies.
    pub fn open(flags: &CargoFlags) -> Result<Project> {
        let here = std::env::current_dir().at(".")?;
        let manifest = flags.manifest_path.as_ref().map(|path| path.canonicalize().at(path)).transpose()?;
        let dir = manifest.as_ref().and_then(|path| path.parent()).unwrap_or(&here);
        let call = Invocation::new(dir, [cargo_program()]).args(["metadata", "--format-version=1", "--no-deps"]);
        let metadata = parse_metadata(
            &call.args(manifest.iter().flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()])).read()?,
        )?;
        let members = metadata.workspace_packages();
        let package = match (&flags.package, metadata.workspace_default_packages().as_slice()) {
            (Some(spec), _) => {
                let named = |package: &&&Package| {
                    [package.name.to_string(), format!("{}@{}", package.name, package.version), package.id.repr.clone()]
                        .contains(spec)
                };
                *members
                    .iter()
                    .find(named)
                    .ok_or_else(|| unknown("package", spec, members.iter().map(|package| package.name.as_str())))?
            }
            (None, [only]) => only,
            (None, _) => refuse!(
                "this workspace has several packages; choose one with -p: {}",
                members.iter().map(|package| &package.name).format(", ")
            ),
        };
        Ok(Project { flags: flags.clone(), package: package.clone(), metadata })
    }

    /// Adds the dependencies to the metadata. Cargo may download them and create `Cargo.lock`.
    pub fn resolve(&mut self) -> Result<()> {
        if self.metadata.resolve.is_none() {
            let Platform { triple, host, .. } = self.platform()?;
            let call = self.cargo("metadata").args([
                "--format-version=1",
                "--all-features",
                "--filter-platform",
                &triple,
                "--filter-platform",
                &host,
            ]);
            self.metadata = parse_metadata(&call.read()?)?;
        }
        Ok(())
    }

    pub fn root(&self) -> &Path {
        self.package.manifest_path.parent().expect("a manifest is a file").as_std_path()
    }

    pub fn lockfile(&self) -> PathBuf {
        self.metadata.workspace_root.join("Cargo.lock").into()
    }

    /// Where our builds go.
    pub fn work_dir(&self) -> Result<PathBuf> {
        let target = self.flags.target_dir.clone().unwrap_or_else(|| self.metadata.target_directory.clone().into());
        std::path::absolute(target.join("fourier")).at(target)
    }

    pub fn platform(&self) -> Result<Platform> {
        let config = cargo_config2::Config::load_with_cwd(self.root()).map_err(bad_config)?;
        let [target] = &config.build_target_for_config(self.flags.target.as_deref()).map_err(bad_config)?[..] else {
            refuse!("Cargo is configured to build for several targets; choose one with --target");
        };
        let runner = config.runner(target).map_err(bad_config)?;
        Ok(Platform {
            triple: target.triple().to_owned(),
            host: config.host_triple().map_err(bad_config)?.to_owned(),
            rustc: config.rustc().clone(),
            runner: runner.map_or(vec![], |runner| std::iter::once(runner.path.into()).chain(runner.args).collect()),
            rustflags: config.rustflags(target).map_err(bad_config)?.unwrap_or_default().flags,
            cargo_home: config.cargo_home().map(Into::into),
        })
    }

    /// A Cargo command in the package's root, where its own configuration and toolchain apply.
    pub fn cargo(&self, verb: &str) -> Invocation {
        let switches = [("--locked", self.flags.locked), ("--offline", self.flags.offline)];
        Invocation::new(self.root(), [cargo_program()])
            .args([verb, "--color=never"])
            .args(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| flag))
    }

    /// The same, for the platform and exactly these features.
    pub fn cargo_with(&self, verb: &str, features: &[String]) -> Invocation {
        let call = self.cargo(verb).args([
            "--package",
            &self.package.id.repr,
            "--no-default-features",
            &format!("--features={}", features.join(",")),
        ]);
        call.args(self.flags.target.iter().map(|target| format!("--target={target}")))
    }

    fn targets(&self, kind: Kind) -> impl Iterator<Item = Target> {
        let matching = self.package.targets.iter().filter(move |target| kind.matches(target));
        matching.map(move |target| Target {
            kind,
            name: target.name.clone(),
            required_features: target.required_features.clone(),
        })
    }

    pub fn target(&self, kind: Kind, name: &str) -> Result<Target> {
        self.targets(kind).find(|target| target.name == name).ok_or_else(|| match self.targets(kind).next() {
            Some(_) => unknown(kind.word(), name, self.targets(kind).map(|target| target.name)),
            None => Error::Input(format!("there is no {} `{name}`; {}", kind.word(), self.choices())),
        })
    }

    /// The target of the first of these kinds that has exactly one.
    pub fn only_target(&self, kinds: &[Kind]) -> Result<Target> {
        let only = kinds.iter().find_map(|&kind| self.targets(kind).exactly_one().ok());
        only.ok_or_else(|| Error::Input(format!("say what to measure: {}", self.choices())))
    }

    fn choices(&self) -> String {
        let targets = [Kind::Bench, Kind::Bin, Kind::Example].into_iter().flat_map(|kind| self.targets(kind));
        let flags = targets.map(|target| format!("--{} {}", target.kind.word(), target.name));
        let library = self.targets(Kind::Lib).map(|_| "--lib --metric size".to_owned());
        format!("the choices are {}", flags.chain(library).chain(["--command CMD".to_owned()]).format(", "))
    }

    /// The package and everything it depends on, as far as that is resolved.
    fn reachable(&self) -> BTreeSet<&PackageId> {
        let (mut reached, mut stack) = (BTreeSet::new(), vec![&self.package.id]);
        while let Some(id) = stack.pop() {
            if let Some(resolve) = self.metadata.resolve.as_ref().filter(|_| reached.insert(id)) {
                stack.extend(&resolve[id].dependencies);
            }
        }
        reached
    }

    /// The files of the package and its path dependencies.
    pub fn sources(&self) -> Result<BTreeSet<PathBuf>> {
        let local =
            self.reachable().into_iter().map(|id| &self.metadata[id]).filter(|package| package.source.is_none());
        // A target's `path` may point outside its package.
        let roots = local.flat_map(|package| {
            let root = package.manifest_path.parent().expect("a manifest is a file");
            let folders = package.targets.iter().filter_map(|target| target.src_path.parent()?.canonicalize().ok());
            folders.filter(move |folder| !folder.starts_with(root)).chain([root.into()])
        });
        let mut files = source_files(&roots.unique().collect_vec())?;
        files.insert(self.metadata.workspace_root.join("Cargo.toml").into());
        Ok(files)
    }

    /// The sources, the lockfile, the toolchain and the flags.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let base = self.metadata.workspace_root.as_std_path();
        let Platform { rustc, triple, .. } = self.platform()?;
        let toolchain = Invocation::new(self.root(), [&rustc.path]).args(&rustc.args).args(["-vV"]).read()?;
        let configs: Vec<Vec<u8>> =
            cargo_config2::Walk::new(self.root()).map(|path| std::fs::read(&path).at(path)).try_collect()?;
        let affects_code = |name: &str| {
            let prefixes = [
                "CARGO_PROFILE_",
                "CARGO_BUILD_",
                "CARGO_TARGET_",
                "CARGO_UNSTABLE_",
                "CFLAGS",
                "CXXFLAGS",
                "CC_",
                "CXX_",
                "RUSTC_",
            ];
            let names = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_INCREMENTAL", "CC", "CXX", "LDFLAGS"];
            (names.contains(&name) || prefixes.iter().any(|prefix| name.starts_with(prefix)))
                && !name.ends_with("_DIR")
                && !name.ends_with("_JOBS")
        };
        let environment =
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(affects_code)).sorted().collect_vec();
        Ok(Fingerprint::default()
            .with("sources", hash_files(base, &self.sources()?)?)
            .with("lockfile", hash_files(base, [&self.lockfile()])?)
            .with("toolchain", toolchain)
            .with("flags", format!("{:?}", (configs, environment, &self.flags.profile, triple))))
    }
}
