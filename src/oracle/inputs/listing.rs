//! Which files a project or a folder holds.

use crate::error::{Result, refuse};
use crate::oracle::git::git_files;
use crate::oracle::process::{check_interrupt, helper_program};
use crate::output_folder::{self, DEFAULT_OUT};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Each is hashed at the start and looked at after every run, so more would outweigh the builds.
const MAX_FILES: usize = 500_000;
/// A larger folder that is merely named, such as `/usr`, would take longer to read than to check by running.
const MOST_IN_A_NAMED_FOLDER: usize = 20_000;

/// The folders of a project, relative to its root where they lie in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    pub folders: Vec<PathBuf>,
    /// Packages in those folders that the subject does not depend on.
    pub unrelated: Vec<PathBuf>,
}

/// Whether Cargo itself would read this file.
pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs") || path.ends_with("Cargo.toml")
}

pub fn is_empty_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() == 0)
}

/// Whether a file is a program, an object or a library.
pub fn is_machine_code(path: &Path) -> bool {
    let mut start = [0; 16];
    let is_read = path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && object::FileKind::parse(&start[..]).is_ok()
}

/// Whether this is git's own folder, a folder of Cargo's builds, or our output.
pub fn belongs_to_a_tool(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let tag = || std::fs::read_to_string(path.join("CACHEDIR.TAG")).unwrap_or_default();
    name == ".git"
        || name == DEFAULT_OUT
        || name == "target" && path.with_file_name("Cargo.toml").exists()
        || tag().contains("created by cargo")
        || output_folder::is_output(path)
}

fn walk(root: &Path, ignoring: bool, skipped: &[PathBuf]) -> impl Iterator<Item = PathBuf> + use<> {
    let (mut walker, skipped) = (ignore::WalkBuilder::new(root), skipped.to_vec());
    // Ignore files above the folder were written for something else, and may say `*`.
    walker.standard_filters(false).git_ignore(ignoring).require_git(false).follow_links(true);
    walker
        .filter_entry(move |entry| !belongs_to_a_tool(entry.path()) && !skipped.iter().any(|dir| dir == entry.path()));
    let files = walker.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).take(MAX_FILES + 1)
}

/// The Rust code and manifests in a folder, whether ignored or not.
pub fn code_files(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(dir, false, &[]).filter(|path| is_code(path))
}

/// The files in a folder, whether ignored or not, unless they are too many. Any other path stands for itself.
pub fn files_at(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let mut files: Vec<PathBuf> = walk(path, false, &[]).take(MOST_IN_A_NAMED_FOLDER + 1).collect();
    files.sort();
    if files.len() > MOST_IN_A_NAMED_FOLDER { vec![] } else { files }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Status {
    Tracked,
    Untracked,
    Ignored,
}

/// A project's files. Of those that are ignored, only code is among them.
pub(super) fn project_files(root: &Path, scope: &Scope) -> Result<BTreeMap<PathBuf, Status>> {
    let unrelated: Vec<PathBuf> = scope.unrelated.iter().map(|dir| root.join(dir)).collect();
    let mut files = BTreeMap::new();
    for folder in scope.folders.iter().map(|folder| root.join(folder)) {
        // Git fails outside a repository. Any other reason must not pass for that.
        helper_program()?;
        let tracked = git_files(&folder, &["--recurse-submodules"]).unwrap_or_default();
        check_interrupt()?;
        let untracked = if tracked.is_empty() {
            walk(&folder, true, &unrelated).collect()
        } else {
            git_files(&folder, &["--others", "--exclude-standard"])?
        };
        let is_output = |path: &PathBuf| {
            folder.join(path).ancestors().take_while(|dir| *dir != folder).any(belongs_to_a_tool)
                // A file that our own output is sent to is still empty.
                || !is_code(path) && is_empty_file(&folder.join(path))
        };
        let code = walk(&folder, false, &unrelated).filter(|path| is_code(path)).map(|path| (path, Status::Ignored));
        let untracked = untracked.into_iter().filter(|path| !is_output(path)).map(|path| (path, Status::Untracked));
        for (path, status) in code.chain(untracked).chain(tracked.into_iter().map(|path| (path, Status::Tracked))) {
            files.extend(files_at(&folder.join(path)).into_iter().map(|file| (file, status)));
        }
    }
    // The settings and the lockfile are in the fingerprint, as far as they matter.
    files.retain(|path, _| {
        !path.ends_with("fourier.toml")
            && !path.ends_with("Cargo.lock")
            && !unrelated.iter().any(|dir| path.starts_with(dir))
    });
    if files.len() > MAX_FILES {
        refuse!(
            "{} holds more source files than the limit of {MAX_FILES}; list the others in a .gitignore",
            root.display()
        );
    }
    Ok(files)
}
