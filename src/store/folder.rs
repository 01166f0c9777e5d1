//! An output folder, and its lock.

use crate::error::{At, Error, Result, refuse};
use crate::files::create_ignored;
use crate::output_folder::{DEFAULT_OUT, LOCK, LOGS};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

/// An output folder, locked for this job.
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

    /// The folder that the user chose, or else the one called `name` under `fourier.out` in `root`.
    pub fn chosen_or_default(chosen: Option<&Path>, root: &Path, name: &str) -> Result<Store> {
        if let Some(dir) = chosen {
            return Store::open(dir);
        }
        let parent = root.join(DEFAULT_OUT);
        create_ignored(&parent).map_err(|error| unwritable(&parent, error))?;
        Store::open(&parent.join(name))
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join(LOGS)
    }
}

fn unwritable(dir: &Path, error: Error) -> Error {
    let Error::File { source, .. } = error else { return error };
    Error::Input(format!("cannot write to {}: {source}; pass --out with a folder that can be written", dir.display()))
}
