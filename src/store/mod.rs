//! What a study keeps on disk, in its output folder.

pub mod fingerprint;
pub mod journal;
mod model;
pub mod reuse;

pub use model::{kept_models, load_model, save_model};

use crate::error::{At, Error, Result, refuse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The version of every file that is written. All earlier ones are read too.
pub const FORMAT: u32 = 2;
const LOCK: &str = ".fourier-lock";
/// The folder beside the manifest under which output goes by default.
pub const DEFAULT_OUT: &str = "fourier.out";
pub const MODEL: &str = "model.json";
pub const PAGE: &str = "report.html";
pub const LOGS: &str = "logs";

/// An output folder, locked for this process.
pub struct Store {
    pub dir: PathBuf,
    _lock: File,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Store> {
        let path = dir.join(LOCK);
        let lock =
            create_ignored(dir).and_then(|()| File::create(&path).at(&path)).map_err(|error| unwritable(dir, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Store { dir: dir.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                refuse!("another run is using {}; wait for it, or pass another --out", dir.display())
            }
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }

    /// Whether a path is output of some study, and so not a source.
    pub fn owns(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ours = [LOCK, MODEL, PAGE, LOGS, ".gitignore"].contains(&&*name)
            || name.ends_with(".jsonl")
            || name.starts_with(model::KEPT)
            || name.starts_with(".tmp");
        ours && path.with_file_name(LOCK).exists()
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join(LOGS)
    }
}

pub fn unwritable(dir: &Path, error: Error) -> Error {
    let Error::File { source, .. } = error else { return error };
    Error::Input(format!("cannot write to {}: {source}; pass --out with a folder that can be written", dir.display()))
}

/// Makes a folder. One that is new ignores itself in git; one that the user made is left as it is.
pub fn create_ignored(dir: &Path) -> Result<()> {
    if !dir.is_dir() {
        fs::create_dir_all(dir).at(dir)?;
        fs::write(dir.join(".gitignore"), "*\n").at(dir)?;
    }
    Ok(())
}

pub fn write_log(path: &Path, failure: &crate::Failure) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(path, format!("{}\n\n{}", failure.reason, failure.output)))
        .at(path)
}

/// Replaces a file in one step, so that a crash or a full disk leaves the old one whole.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    // A device such as /dev/stdout is written to, never replaced.
    if path.exists() && !path.is_file() || path.is_symlink() {
        return fs::write(path, contents).at(path);
    }
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(dir, |path| File::create_new(path)).at(path)?;
    file.write_all(contents).at(path)?;
    file.as_file().sync_all().at(path)?;
    file.persist(path).map(drop).at(path)
}

#[derive(Serialize, Deserialize)]
struct Version {
    format: u32,
}

/// Parses a stored document, after making sure that this version knows its format.
fn parse_versioned<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    let damaged =
        |error| Error::Input(format!("{} is damaged, or was not written by cargo-fourier: {error}", path.display()));
    let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
    if !(1..=FORMAT).contains(&format) {
        refuse!(
            "{} has format version {format}, and this cargo-fourier reads up to version {FORMAT}; upgrade it",
            path.display()
        );
    }
    serde_json::from_slice(json).map_err(damaged)
}

/// A hash of JSON text that survives pretty-printing.
fn checksum(json: &str) -> String {
    let compact: Vec<u8> = json.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    crate::inputs::short_hash(&compact)
}
