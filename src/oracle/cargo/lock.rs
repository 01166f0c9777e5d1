//! Keeps other jobs out of a package's builds.

use crate::error::{At, Result, refuse};
use crate::files::create_ignored;
use crate::progress::{Event, Observer};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, ThreadId};

/// Backup tools and our own list of sources pass over a folder with this tag.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# created by cargo-fourier\n";

/// The folders that this program has locked, each with the thread that did.
fn held() -> MutexGuard<'static, Vec<(PathBuf, ThreadId)>> {
    static HELD: Mutex<Vec<(PathBuf, ThreadId)>> = Mutex::new(Vec::new());
    HELD.lock().expect("no holder panics")
}

/// Held until it is dropped.
pub struct BuildsLock {
    holder: (PathBuf, ThreadId),
    _file: File,
}

impl BuildsLock {
    /// Waits if another job has it.
    pub fn take(dir: &Path, observer: &Observer) -> Result<BuildsLock> {
        create_ignored(dir)?;
        std::fs::write(dir.join("CACHEDIR.TAG"), CACHE_TAG).at(dir)?;
        let holder = (dir.canonicalize().at(dir)?, thread::current().id());
        // A thread that waited for itself would wait for ever.
        if held().contains(&holder) {
            refuse!("a `CargoOracle` of this thread is still using {}; drop it before the next job", dir.display());
        }
        let file = File::create(dir.join("lock")).at(dir)?;
        if file.try_lock().is_err() {
            observer.tell(Event::WaitingForBuilds);
            file.lock().at(dir)?;
        }
        held().push(holder.clone());
        Ok(BuildsLock { holder, _file: file })
    }
}

impl Drop for BuildsLock {
    fn drop(&mut self) {
        held().retain(|holder| *holder != self.holder);
    }
}
