//! Asking git about the repository around a folder.

use super::process::Invocation;
use crate::error::Result;
use std::path::{Path, PathBuf};

/// Git, for the repository around `dir`.
pub fn git(dir: &Path) -> Invocation {
    Invocation::new(dir, ["git"]).without(GIT_LOCATIONS)
}

/// A hook that calls us has these set for the user's own repository.
pub const GIT_LOCATIONS: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// What `git ls-files` lists with these flags, relative to `dir`.
pub fn git_files(dir: &Path, flags: &[&str]) -> Result<Vec<PathBuf>> {
    Ok(git(dir).args(["ls-files", "-z"]).args(flags).read()?.split_terminator('\0').map(PathBuf::from).collect())
}

/// The commit that is checked out, and whether tracked files differ from it or there is new Rust code.
/// `None` if git tracks nothing in `dir`.
pub fn head_commit(dir: &Path) -> Option<(String, bool)> {
    git_files(dir, &[]).ok().filter(|tracked| !tracked.is_empty())?;
    // A plain `git status` would write the user's index.
    let flags = ["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"];
    let status = git(dir).args(flags).read().ok()?;
    let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    let new_code = git_files(dir, &["--others", "--exclude-standard", "--", "*.rs"]).ok()?;
    let has_changes = status.lines().any(|line| !line.starts_with('#')) || !new_code.is_empty();
    (commit != "(initial)").then(|| (commit.to_owned(), has_changes))
}
