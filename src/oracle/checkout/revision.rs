//! Writes the files of a git revision, as a repository of their own. The user's index and worktrees are not touched.

use crate::error::{At, Error, Result, refuse};
use crate::oracle::git::git;
use crate::oracle::process::Invocation;
use std::fs;
use std::path::{Path, PathBuf};

/// The top of the repository around `dir`, and the commit that `revision` names.
pub fn find(dir: &Path, revision: &str) -> Result<(PathBuf, String)> {
    let top = ask(dir, ["rev-parse", "--show-toplevel"])
        .map_err(|error| Error::Input(format!("--base needs a git repository: {error}")))?;
    let Ok(commit) = ask(dir, ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]) else {
        if ask(dir, ["rev-parse", "--is-shallow-repository"])? == "true" {
            refuse!(
                "`{revision}` is not in this shallow clone; run `git fetch --unshallow`, or set `fetch-depth: 0` on \
                 actions/checkout"
            );
        }
        refuse!(
            "git knows no revision `{revision}`; check the name, or run `git fetch` and name a remote branch such as \
             origin/main"
        );
    };
    Ok((top.into(), commit))
}

fn ask<const N: usize>(dir: &Path, words: [&str; N]) -> Result<String> {
    Ok(git(dir).args(words).read()?.trim_end_matches('\n').to_owned())
}

/// The folder that holds the objects and references of the repository in `dir`.
fn storage(dir: &Path) -> Result<PathBuf> {
    Ok(dir.join(git_of(dir).args(["rev-parse", "--git-common-dir"]).read()?.trim_end_matches('\n')))
}

/// Git for a working tree, or for git's own folder of a submodule whose working tree is gone.
fn git_of(source: &Path) -> Invocation {
    if source.join(".git").exists() {
        git(source)
    } else {
        git(source).env("GIT_DIR", source).env("GIT_WORK_TREE", source)
    }
}

/// Writes `commit` of the repository in `source` to `to`, with its submodules, and gives the files written.
pub fn write(source: &Path, commit: &str, to: &Path) -> Result<Vec<PathBuf>> {
    borrow_history(source, commit, to)?;
    // The user's repository does the writing, since it has their filters and can fetch what a partial clone lacks.
    let with_own_index = || {
        let git = git_of(source).args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
        git.env("GIT_INDEX_FILE", to.join(".git/index"))
    };
    with_own_index().args(["read-tree", commit]).read()?;
    with_own_index().args(["checkout-index", "--all", "--force", &format!("--prefix={}/", to.display())]).read()?;
    let mut files = Vec::new();
    for (entry, path) in
        git_of(source).args(["ls-tree", "-rz", commit]).read()?.split('\0').filter_map(|entry| entry.split_once('\t'))
    {
        match entry.strip_prefix("160000 commit ") {
            Some(commit) => files.extend(write_submodule(source, path, commit, &to.join(path))?),
            None => files.push(to.join(path)),
        }
    }
    Ok(files)
}

/// Makes `to` a repository at `commit` that reads the objects of `source`, so that a build script can ask git.
fn borrow_history(source: &Path, commit: &str, to: &Path) -> Result<()> {
    fs::create_dir_all(to).at(to)?;
    let format = if commit.len() == 64 { "sha256" } else { "sha1" };
    git(to)
        .args(["init", "--quiet", "--template="])
        .env("GIT_DEFAULT_HASH", format)
        .env("GIT_DEFAULT_REF_FORMAT", "files")
        .read()?;
    let storage = storage(source)?;
    let contents = [
        ("objects/info/alternates", format!("{}\n", storage.join("objects").display())),
        ("packed-refs", git_of(source).args(["for-each-ref", "--format=%(objectname) %(refname)"]).read()?),
        ("shallow", fs::read_to_string(storage.join("shallow")).unwrap_or_default()),
        ("HEAD", format!("{commit}\n")),
    ];
    for (name, text) in contents.into_iter().filter(|(_, text)| !text.is_empty()) {
        fs::write(to.join(".git").join(name), text).at(to)?;
    }
    Ok(())
}

/// The submodule may have moved or gone since, so every repository that git keeps for one is asked for the commit.
fn write_submodule(source: &Path, path: &str, commit: &str, to: &Path) -> Result<Vec<PathBuf>> {
    let listed = git_of(source).args(["ls-files", "-z", "--stage"]).read()?;
    let present =
        listed.split('\0').filter_map(|entry| Some(source.join(entry.strip_prefix("160000 ")?.split_once('\t')?.1)));
    let checked_out = present.filter(|dir| dir.join(".git").exists());
    let modules = storage(source)?.join("modules");
    let entries = walkdir::WalkDir::new(modules).into_iter().filter_entry(|entry| entry.file_name() != "objects");
    let kept = entries.flatten().map(walkdir::DirEntry::into_path).filter(|dir| dir.join("objects").is_dir());
    let has_commit = |dir: &PathBuf| git_of(dir).args(["cat-file", "-e", commit]).read().is_ok();
    match checked_out.chain(kept).find(has_commit) {
        Some(found) => write(&found, commit, to),
        None if source.join(path).join(".git").exists() => {
            refuse!(
                "the submodule {path} lacks the base's commit {commit:.12}; run `git -C {path} fetch origin {commit}`"
            )
        }
        // A submodule that the user has never checked out is not needed by their own builds either.
        None => Ok(vec![]),
    }
}
