//! What git does not hold serves both sides of a gate. The base gets copies, so that neither sees what the other writes.

use crate::error::{At, Result, refuse};
use crate::files::copy_with_age;
use crate::oracle::cargo::config::cargo_home;
use crate::oracle::inputs::listing::is_code;
use crate::oracle::process::link;
use crate::output_folder::{self, DEFAULT_OUT};
use bytesize::ByteSize;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// More would fill a disk, and take longer than the gate itself.
const MOST_COPIED: ByteSize = ByteSize::gb(20);

/// Whether a new file would change what Cargo builds. Such a file is part of the change even before `git add`.
pub fn affects_cargo(path: &Path) -> bool {
    is_code(path)
        || path.iter().any(|part| part == ".cargo")
        || path.file_stem().is_some_and(|name| name == "rust-toolchain")
}

/// Whether this is made by git, by Cargo or by us. Other things in a target folder, such as a corpus, are not.
fn is_derived(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let is_in_target = || {
        path.with_file_name(".rustc_info.json").exists()
            && ["doc", "criterion", "package", ".rustc_info.json", "CACHEDIR.TAG"].iter().any(|other| name == *other)
    };
    let is_download =
        || ["registry", "git"].iter().any(|other| name == *other) && path.parent() == cargo_home().as_deref();
    name == ".git"
        || name == DEFAULT_OUT
        || output_folder::is_output(path)
        || path.join(".cargo-lock").exists()
        || is_in_target()
        || is_download()
}

/// The files, links and empty folders of `repository` that are not in `changeable` and not yet in `copy`, as relative
/// paths. `builds` is left out.
pub fn list_rest(
    repository: &Path,
    copy: &Path,
    changeable: &BTreeSet<PathBuf>,
    builds: &Path,
) -> Result<Vec<PathBuf>> {
    let inside = |path: &Path| path.strip_prefix(repository).expect("the walk starts there").to_owned();
    // Cargo refuses a folder among a workspace's members that has no manifest.
    let is_new_package = |dir: &Path| changeable.contains(&dir.join("Cargo.toml")) && !copy.join(dir).exists();
    let is_wanted = |entry: &walkdir::DirEntry| {
        let path = inside(entry.path());
        let is_taken =
            copy.join(&path).symlink_metadata().is_ok_and(|there| !(there.is_dir() && entry.file_type().is_dir()));
        let is_left_out = is_taken || changeable.contains(&path) || entry.path() == builds || is_derived(entry.path());
        entry.depth() == 0 || !(is_left_out || is_new_package(&path))
    };
    // What we may not read, the benchmark cannot read either.
    let is_leaf = |entry: &walkdir::DirEntry| {
        let (path, kind) = (entry.path(), entry.file_type());
        kind.is_symlink()
            || kind.is_file() && fs::File::open(path).is_ok()
            || kind.is_dir() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
    };
    let entries: Vec<_> =
        walkdir::WalkDir::new(repository).into_iter().filter_entry(is_wanted).flatten().filter(is_leaf).collect();
    let sizes = entries.iter().filter_map(|entry| Some((entry.metadata().ok()?.len(), entry.path())));
    if sizes.clone().map(|(size, _)| size).sum::<u64>() > MOST_COPIED.as_u64() {
        refuse!(
            "the base needs copies of the files that git does not hold, and they pass the limit of {}; move large ones, \
             such as {}, out of the repository, and leave a link if they are read",
            MOST_COPIED.display().si(),
            sizes.max().map_or(repository, |(_, path)| path).display()
        );
    }
    Ok(entries.iter().map(|entry| inside(entry.path())).collect())
}

/// Ages are kept, so that `make` takes the base's sources for newer than what was made from the others.
pub fn copy_one(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.with_file_name("")).at(to)?;
    match fs::read_link(from) {
        Ok(target) => link(&target, to),
        Err(_) if from.is_dir() => fs::create_dir_all(to).at(to),
        Err(_) => copy_with_age(from, to).at(to),
    }
}

/// Links all that lies around the repository into the same places under `mirror`, so that `..` leads to it.
pub fn link_surroundings(repository: &Path, mirror: &Path) -> Result<()> {
    const SETTINGS: [&str; 4] = [".cargo", "rust-toolchain", "rust-toolchain.toml", "Cargo.toml"];
    for dir in repository.ancestors().skip(1) {
        for path in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
            // Cargo finds these by itself, and would apply them twice.
            let is_found = Some(&path) == cargo_home().as_ref()
                || mirror.starts_with(dir) && SETTINGS.iter().any(|name| path.ends_with(name));
            if !repository.starts_with(&path) && !is_found {
                link(&path, &mirror.join(path.strip_prefix("/").unwrap_or(&path)))?;
            }
        }
    }
    Ok(())
}
