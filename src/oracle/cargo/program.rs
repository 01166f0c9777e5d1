//! A program that Cargo has built: how it is started, what it loads, and which harness it uses.

use super::cache::{Built, is_shared_library};
use super::messages::Messages;
use super::project::Project;
use super::target::{Target, TargetKind};
use crate::error::{At, Result};
use crate::oracle::harness::{Executable, UsedHarness};
use crate::oracle::process::Invocation;
use cargo_metadata::{Artifact, DependencyKind};
use itertools::Itertools;
use object::{Object, ObjectSection, SectionKind};
use std::path::{Path, PathBuf};

/// What to keep of a build, and the files of which that needs copies. `call` is how Cargo was started.
pub fn describe(
    project: &Project,
    target: &Target,
    executable: &Path,
    messages: &Messages,
    call: &Invocation,
) -> Result<(Built, Vec<PathBuf>)> {
    let Some(mut invocation) = messages.captured.clone() else { return Ok(Default::default()) };
    // Only what Cargo added is kept, so the user's environment, with its secrets, is never stored.
    invocation.env.retain(|(name, value)| call.variable(name) != *value && name != "PATH");
    invocation.argv[0] = executable.into();
    let folders: Vec<PathBuf> = messages.scripts.iter().map(|script| script.out_dir.clone().into()).collect();
    let work_dir = project.work_dir()?;
    let built_here = messages.library_dirs().filter(|dir| dir.starts_with(&work_dir));
    let libraries = built_here.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let libraries =
        libraries.chain(messages.native_libraries()).filter(|path| is_shared_library(path) && path.is_file());
    // A script's own folder is for its configuration alone, and what lies outside the builds is not ours to replace.
    let (shared, own): (Vec<_>, Vec<_>) = libraries
        .unique()
        .partition(|path| path.starts_with(&work_dir) && !folders.iter().any(|folder| path.starts_with(folder)));
    let files = replaced_files(&messages.artifacts).chain(shared).unique().collect_vec();
    let (mut hashes, mut harness) = (Vec::new(), UsedHarness::None);
    for path in files.iter().chain(&own) {
        let bytes = std::fs::read(path).at(path)?;
        hashes.push(hash_of_behaviour(&bytes));
        if path == executable {
            harness = UsedHarness::detect(&with_crates(&bytes, project, target, messages));
        }
    }
    let settings = invocation.env.iter().filter(|(name, _)| !name.to_str().is_some_and(is_cargos_own));
    hashes.extend(settings.map(|variable| serde_json::json!(variable).to_string()));
    let identity = Some(blake3::hash(hashes.iter().sorted().join("").as_bytes()).to_hex()[..32].to_owned());
    Ok((Built { invocation: Some(invocation), harness, identity, folders, ..Built::default() }, files))
}

/// Cargo's and rustup's variables say where things are. The others come from build scripts and `[env]`.
pub fn is_cargos_own(variable: &str) -> bool {
    ["CARGO", "PATH", "RUSTUP_", "RUST_RECURSION_COUNT", "LD_LIBRARY_PATH", "DYLD_", "SSL_CERT"]
        .iter()
        .any(|prefix| variable.starts_with(prefix))
}

/// Bins and shared libraries keep their names from one build to the next, and the subject may use them.
fn replaced_files(artifacts: &[Artifact]) -> impl Iterator<Item = PathBuf> {
    let is_replaced = |artifact: &&Artifact| {
        let target = &artifact.target;
        target.is_bin() || target.is_dylib() || target.is_cdylib() || artifact.executable.is_some()
    };
    let files = artifacts.iter().filter(is_replaced).flat_map(|artifact| &artifact.filenames);
    files
        .filter(|file| file.is_file() && !matches!(file.extension(), Some("rlib" | "rmeta" | "a")))
        .map(|file| file.clone().into())
}

fn with_crates<'a>(bytes: &'a [u8], project: &'a Project, target: &Target, messages: &Messages) -> Executable<'a> {
    let is_built = |package: &&cargo_metadata::Package| {
        messages.artifacts.iter().any(|artifact| artifact.package_id == package.id)
    };
    let packages = project.metadata.packages.iter().filter(is_built).map(|package| package.name.as_str()).collect();
    let code = (target.kind == TargetKind::Bench)
        .then(|| std::fs::read_to_string(&target.source).ok())
        .flatten()
        .unwrap_or_default();
    let used_by_bench = project
        .direct_dependencies()
        .filter(|dependency| dependency.dep_kinds.iter().any(|kind| kind.kind == DependencyKind::Development))
        .filter(|dependency| dependency.pkg != project.package.id && code.contains(&format!("{}::", dependency.name)))
        .map(|dependency| &project.metadata[&dependency.pkg])
        .map(|package| (package.name.as_str(), &package.keywords[..]));
    Executable { bytes, packages, used_by_bench: used_by_bench.collect() }
}

/// A hash of what is loaded to run. Symbol names and the build id differ with every feature set, and change nothing.
fn hash_of_behaviour(bytes: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    match object::File::parse(bytes) {
        Ok(file) => {
            for section in
                file.sections().filter(|section| section.address() != 0 && section.kind() != SectionKind::Note)
            {
                hasher
                    .update(&section.address().to_le_bytes())
                    .update(&section.size().to_le_bytes())
                    .update(section.data().unwrap_or(bytes));
            }
        }
        Err(_) => drop(hasher.update(bytes)),
    }
    hasher.finalize().to_string()
}
