//! The files that count as a subject's sources.

use super::{DEFAULT_OUT, Store};
use crate::error::{At, Result, refuse};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 500_000;

/// Whether Cargo itself would read this file.
pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs") || path.ends_with("Cargo.toml")
}

/// Whether a program might read this file while it runs: it is neither code, nor prose, nor a tool's hidden file.
pub fn is_data(base: &Path, path: &Path) -> bool {
    let is_prose = path.extension().is_some_and(|extension| extension == "md")
        || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"LICENSE"));
    let is_hidden = below(base, path).iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    !(is_code(path) || is_prose || is_hidden)
}

/// The part of `path` that it does not share with `base`.
fn below(base: &Path, path: &Path) -> PathBuf {
    let shared = base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    path.components().skip(shared).collect()
}

/// The files under `roots` that are neither ignored nor output. Rust code counts even where it is ignored.
pub fn source_files(roots: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let is_output = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        [".git", DEFAULT_OUT, "fourier.toml", "Cargo.lock"].iter().any(|other| name == *other)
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
        all.update(below(base, path).as_os_str().as_encoded_bytes()).update(contents.as_bytes());
    }
    Ok(all.finalize().to_string())
}
