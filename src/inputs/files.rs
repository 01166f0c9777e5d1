//! Files as they were first seen, and whether they have been touched since.

use crate::oracle::process::{Stamp, stamp};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What it means if a file changes while the subject is built or run.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Concern {
    /// Nothing points to it, so it is taken for a log or the like.
    None,
    /// It is an input, unless the subject writes it again and again.
    Data,
    /// The compiler read it, so no other contents are acceptable.
    Compiled,
}

struct Seen {
    hash: Option<String>,
    stamp: Option<Stamp>,
    concern: Concern,
}

#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, Seen>);

pub fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].to_owned()
}

/// `None` for what cannot be read, or is no plain file.
pub fn hash_file(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    Some(blake3::Hasher::new().update_reader(file).ok()?.finalize().to_hex()[..16].to_owned())
}

impl Files {
    /// Starts to watch these files. One that is watched already keeps its first contents.
    pub fn watch(&mut self, files: impl IntoIterator<Item = (PathBuf, Concern)>) {
        let mut new = Vec::new();
        for (path, concern) in files {
            match self.0.get_mut(&path) {
                Some(seen) => seen.concern = seen.concern.max(concern),
                None => new.push((path, concern)),
            }
        }
        let see = |(path, concern): (PathBuf, Concern)| {
            let seen = Seen { stamp: stamp(&path), hash: hash_file(&path), concern };
            (path, seen)
        };
        self.0.par_extend(new.into_par_iter().map(see));
    }

    pub fn is_watched(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn concern(&self, path: &Path) -> Concern {
        self.0.get(path).map_or(Concern::None, |seen| seen.concern)
    }

    /// The hash of a file's first contents, or of its present ones if it is not watched.
    pub fn hash(&self, path: &Path) -> Option<String> {
        self.0.get(path).map_or_else(|| hash_file(path), |seen| seen.hash.clone())
    }

    pub fn has_other_contents(&self, path: &Path) -> bool {
        self.hash(path) != hash_file(path)
    }

    /// The files that were written since they were last looked at, even if their contents are back as they were.
    pub fn touched(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(path, seen)| stamp(path) != seen.stamp).map(|(path, _)| path)
    }

    pub fn set_stamp(&mut self, path: &Path, stamp: Option<Stamp>) {
        self.0.get_mut(path).into_iter().for_each(|seen| seen.stamp = stamp);
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.0.get(path)?.stamp
    }
}
