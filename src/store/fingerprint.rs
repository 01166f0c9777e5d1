//! Everything that measurements depend on. They are reused only where all of it is the same.

use super::Store;
use crate::error::{At, Result, refuse};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 500_000;
const MACHINE: &str = "machine";

/// A hash of each part, by the name under which a change is reported. Only hashes are stored, so no secret is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn with(mut self, part: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.insert(part.to_owned(), blake3::hash(contents.as_ref()).to_hex()[..16].to_owned());
        self
    }

    pub fn without(mut self, part: &str) -> Self {
        self.0.remove(part);
        self
    }

    pub fn on_this_machine(self) -> Self {
        use sysinfo::{CpuRefreshKind, RefreshKind, System};
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let cpus = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand()).collect_vec();
        self.with(MACHINE, format!("{:?}", (System::host_name(), System::kernel_long_version(), cpus)))
    }

    pub fn on_any_machine(&self) -> Self {
        self.clone().without(MACHINE)
    }

    pub fn id(&self) -> String {
        blake3::hash(format!("{:?}", self.0.iter().format(",")).as_bytes()).to_hex()[..16].to_owned()
    }

    /// The names of the parts that differ.
    pub fn differences(&self, other: &Fingerprint) -> Vec<String> {
        self.0
            .keys()
            .chain(other.0.keys())
            .unique()
            .filter(|part| self.0.get(*part) != other.0.get(*part))
            .cloned()
            .collect()
    }
}

/// Whether Cargo itself would read this file.
pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs") || path.ends_with("Cargo.toml")
}

/// The files under `roots` that are neither ignored nor output. Rust code counts even where it is ignored.
pub fn source_files(roots: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let is_output = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        [".git", "fourier.out", "fourier.toml", "Cargo.lock"].iter().any(|other| name == *other)
            || path.join("CACHEDIR.TAG").exists()
            || name == "target" && path.with_file_name("Cargo.toml").exists()
            || Store::owns(path)
    };
    let walk = |root: &PathBuf, ignoring: bool| {
        let mut walker = ignore::WalkBuilder::new(root);
        walker.standard_filters(ignoring).hidden(false).require_git(false).follow_links(true).skip_stdout(true);
        let entries = walker.filter_entry(move |entry| !is_output(entry.path())).build().flatten();
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.map(ignore::DirEntry::into_path).take(MAX_FILES + 1).filter(move |path| ignoring || is_code(path))
    };
    let files: BTreeSet<PathBuf> = roots.iter().flat_map(|root| walk(root, true).chain(walk(root, false))).collect();
    if files.len() > MAX_FILES {
        refuse!(
            "{} holds more source files than the limit of {MAX_FILES}; list the others in a .gitignore",
            roots[0].display()
        );
    }
    Ok(files)
}

/// A hash of the files' contents and of their places relative to `base`.
pub fn hash_files<'a>(base: &Path, files: impl IntoIterator<Item = &'a PathBuf>) -> Result<String> {
    let mut all = blake3::Hasher::new();
    for path in files {
        let contents = blake3::Hasher::new().update_reader(std::fs::File::open(path).at(path)?).at(path)?.finalize();
        let shared = base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        all.update(path.components().skip(shared).collect::<PathBuf>().as_os_str().as_encoded_bytes())
            .update(contents.as_bytes());
    }
    Ok(all.finalize().to_string())
}
