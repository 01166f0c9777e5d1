//! Built configurations, kept so that they can run in any order and in later studies.

use crate::error::{At, Result};
use crate::oracle::Reading;
use crate::oracle::harness::Harness;
use crate::oracle::process::Invocation;
use crate::space::Config;
use object::{Object, ObjectSection, SectionKind};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

const INDEX: &str = "built.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub readings: Vec<Reading>,
    /// As Cargo would run it, without the user's runner. A library has none.
    pub invocation: Option<Invocation>,
    pub harness: Option<Harness>,
    /// Equal for programs that must behave alike.
    pub identity: Option<String>,
    /// Each kept file, and where the program expects it.
    files: Vec<(PathBuf, PathBuf)>,
    /// Build script outputs, which the program may read.
    folders: Vec<PathBuf>,
}

impl Built {
    /// Puts the files back where Cargo had them.
    pub fn restore(&self) -> Result<()> {
        for (kept, place) in &self.files {
            let _ = fs::remove_file(place);
            fs::create_dir_all(place.with_file_name("")).at(place)?;
            fs::hard_link(kept, place).at(place)?;
        }
        Ok(())
    }
}

pub struct Stash(PathBuf);

impl Stash {
    /// The stash for one version of the sources and flags. Those for other versions are dropped.
    pub fn open(parent: &Path, version: &str) -> Result<Stash> {
        fs::create_dir_all(parent.join(version)).at(parent)?;
        for other in fs::read_dir(parent).at(parent)?.flatten().filter(|entry| entry.file_name() != version) {
            fs::remove_dir_all(other.path()).at(other.path())?;
        }
        Ok(Stash(parent.join(version)))
    }

    fn slot(&self, config: &Config) -> PathBuf {
        self.0.join(&blake3::hash(config.bytes()).to_hex()[..16])
    }

    pub fn get(&self, config: &Config) -> Option<Built> {
        let built: Built = serde_json::from_slice(&fs::read(self.slot(config).join(INDEX)).ok()?).ok()?;
        built.folders.iter().chain(built.files.iter().map(|(kept, _)| kept)).all(|path| path.exists()).then_some(built)
    }

    /// `program` is the invocation and its executable, which is among `files`.
    pub fn put(
        &self,
        config: &Config,
        readings: Vec<Reading>,
        program: Option<(Invocation, PathBuf)>,
        files: Vec<PathBuf>,
        folders: Vec<PathBuf>,
    ) -> Result<Built> {
        let slot = self.slot(config);
        let _ = fs::remove_dir_all(&slot);
        fs::create_dir_all(&slot).at(&slot)?;
        let mut built = Built { readings, invocation: None, harness: None, identity: None, files: vec![], folders };
        let mut hashes = Vec::new();
        for (index, place) in files.into_iter().enumerate() {
            let (kept, bytes) = (slot.join(index.to_string()), fs::read(&place).at(&place)?);
            super::lanes::copy_with_age(&place, &kept).at(&kept)?;
            hashes.push(hash_of_behaviour(&bytes));
            if program.as_ref().is_some_and(|(_, executable)| *executable == place) {
                built.harness = Harness::detect(&bytes);
            }
            built.files.push((kept, place));
        }
        if let Some((mut invocation, executable)) = program {
            invocation.argv[0] = executable.into();
            // Cargo's own variables say where things are; the others come from build scripts and `[env]`.
            let is_place = |name: &str| {
                ["CARGO", "RUST", "LD_", "DYLD_", "SSL_CERT"].iter().any(|prefix| name.starts_with(prefix))
            };
            hashes.extend(
                invocation
                    .env
                    .iter()
                    .filter(|(name, _)| !name.to_str().is_some_and(is_place))
                    .map(|variable| format!("{variable:?}")),
            );
            hashes.sort();
            built.identity = Some(blake3::hash(hashes.concat().as_bytes()).to_hex()[..32].to_owned());
            built.invocation = Some(invocation);
        }
        fs::write(slot.join(INDEX), serde_json::to_vec(&built).at(&slot)?).at(&slot)?;
        Ok(built)
    }

    /// Drops the oldest builds, but for those of `in_use`, until the rest fit in `cap` bytes.
    pub fn trim(&self, cap: u64, in_use: &[Config]) -> Result<()> {
        let in_use: Vec<PathBuf> = in_use.iter().map(|config| self.slot(config)).collect();
        let mut slots: Vec<_> =
            fs::read_dir(&self.0).at(&self.0)?.flatten().filter(|slot| !in_use.contains(&slot.path())).collect();
        slots.sort_by_cached_key(|slot| {
            std::cmp::Reverse(slot.metadata().and_then(|metadata| metadata.modified()).ok())
        });
        let mut total = 0;
        for slot in slots {
            total += super::lanes::disk_use(&slot.path());
            if total > cap {
                fs::remove_dir_all(slot.path()).at(slot.path())?;
            }
        }
        Ok(())
    }
}

/// A hash of what is loaded to run. Symbol names and the build id differ with every feature set, and change nothing.
fn hash_of_behaviour(bytes: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    match object::File::parse(bytes) {
        Ok(file) => {
            for section in
                file.sections().filter(|section| section.address() != 0 && section.kind() != SectionKind::Note)
            {
                hasher
                    .update(&section.address().to_le_bytes())
                    .update(&section.size().to_le_bytes())
                    .update(section.data().unwrap_or(bytes));
            }
        }
        Err(_) => drop(hasher.update(bytes)),
    }
    hasher.finalize().to_string()
}
