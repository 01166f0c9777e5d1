//! A separate checkout of a git revision. The user's files, index and list of worktrees are not touched.

use super::cargo::project::Project;
use super::process::Invocation;
use crate::error::{At, Error, Result, refuse};
use etcetera::BaseStrategy;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Checkout {
    pub commit: String,
    /// The top of the user's repository, and of the copy.
    repository: PathBuf,
    copy: PathBuf,
    /// Holds the copy, under the repository's whole path.
    mirror: PathBuf,
}

fn git(dir: &Path) -> Invocation {
    // A hook that calls us has these set for the user's own repository.
    Invocation::new(dir, ["env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "git"])
}

/// Where checkouts for the builds in `work_dir` go. Inside the project, Cargo would apply the new revision's
/// workspace and configuration to the base as well.
pub fn home(work_dir: &Path) -> Result<PathBuf> {
    let cache = etcetera::choose_base_strategy()
        .map_err(|_| Error::Input("set HOME, under which the base is checked out".into()))?
        .cache_dir();
    Ok(cache.join("cargo-fourier").join(&blake3::hash(work_dir.as_os_str().as_encoded_bytes()).to_hex()[..16]))
}

impl Checkout {
    /// Finds `revision` in the repository around `dir`, to be checked out under `home`.
    pub fn find(dir: &Path, revision: &str, home: &Path) -> Result<Checkout> {
        let top = git(dir)
            .args(["rev-parse", "--show-toplevel"])
            .read()
            .map_err(|error| Error::Input(format!("--base needs a git repository: {error}")))?;
        let Ok(commit) =
            git(dir).args(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).read()
        else {
            if git(dir).args(["rev-parse", "--is-shallow-repository"]).read()?.trim() == "true" {
                refuse!(
                    "`{revision}` is not in this shallow clone; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
                );
            }
            refuse!(
                "git knows no revision `{revision}`; check the name, or run `git fetch` and name a remote branch such as origin/main"
            );
        };
        let (repository, mirror) = (PathBuf::from(top.trim_end_matches('\n')), home.join("tree"));
        let copy = mirror.join(repository.strip_prefix("/").unwrap_or(&repository));
        Ok(Checkout { commit: commit.trim().to_owned(), repository, copy, mirror })
    }

    /// The copy's counterpart of a path in the repository. A path outside it stays as it is.
    pub fn counterpart(&self, path: &Path) -> PathBuf {
        path.canonicalize()
            .ok()
            .and_then(|path| Some(self.copy.join(path.strip_prefix(&self.repository).ok()?)))
            .unwrap_or_else(|| path.into())
    }

    /// Writes the files anew, so that nothing an earlier run left is among them.
    pub fn write(&self, project: Option<&Project>) -> Result<()> {
        if self.mirror.exists() {
            fs::remove_dir_all(&self.mirror).at(&self.mirror)?;
        }
        self.write_tree(&self.repository, &self.commit, &self.copy)?;
        let Some(project) = project else { return Ok(()) };
        let lockfile = self.counterpart(project.metadata.workspace_root.as_ref()).join("Cargo.lock");
        if !lockfile.exists() && lockfile.with_file_name("Cargo.toml").exists() {
            fs::copy(project.lockfile(), &lockfile).at(&lockfile)?;
        }
        // What lies around the repository serves both revisions: path dependencies, and settings in the folders above.
        let above = self.repository.ancestors().skip(1).filter(|dir| !self.mirror.starts_with(dir));
        let settings = above.flat_map(|dir| {
            [".cargo", "rust-toolchain", "rust-toolchain.toml", "Cargo.toml"].map(|name| dir.join(name))
        });
        let local = project.metadata.packages.iter().filter(|package| package.source.is_none());
        let neighbours = local.filter_map(|package| {
            package
                .manifest_path
                .ancestors()
                .take_while(|dir| !self.repository.starts_with(dir))
                .last()
                .filter(|_| !package.manifest_path.starts_with(&self.repository))
        });
        let cargo_home = project.platform()?.cargo_home;
        for path in settings
            .chain(neighbours.map(PathBuf::from))
            .filter(|path| path.exists() && Some(path) != cargo_home.as_ref())
        {
            super::process::link(&path, &self.mirror.join(path.strip_prefix("/").unwrap_or(&path)))?;
        }
        Ok(())
    }

    fn write_tree(&self, repository: &Path, commit: &str, to: &Path) -> Result<()> {
        fs::create_dir_all(to).at(to)?;
        let scratch = tempfile::tempdir().at("the temporary folder")?;
        let with_own_index = || {
            git(repository)
                .args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"])
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        with_own_index().args(["read-tree", commit]).read()?;
        with_own_index().args(["checkout-index", "--all", "--force", &format!("--prefix={}/", to.display())]).read()?;
        let entries = git(repository).args(["ls-tree", "-rz", commit]).read()?;
        for (commit, path) in
            entries.split('\0').filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'))
        {
            // A submodule that the user has not checked out is not needed by their own builds either.
            if repository.join(path).join(".git").exists() {
                let advice = |error| {
                    Error::Input(format!(
                        "the submodule {path} lacks the base's commit; run `git -C {path} fetch`: {error}"
                    ))
                };
                self.write_tree(&repository.join(path), commit, &to.join(path)).map_err(advice)?;
            }
        }
        Ok(())
    }
}
