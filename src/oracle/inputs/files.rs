//! Files as they were first seen, and whether they have been touched since.

use crate::files::hash_file;
use crate::oracle::process::{FileStamp, stamp};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What it means if a file changes while the subject is built or run.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Importance {
    /// Nothing points to it, so it is taken for a log or the like.
    None,
    /// It is an input, unless the subject writes it again and again.
    Data,
    /// The compiler read it, so no other contents are acceptable.
    Compiled,
}

struct Seen {
    hash: Option<String>,
    stamp: Option<FileStamp>,
    importance: Importance,
}

#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, Seen>);

impl Files {
    /// Starts to watch these files. One that is watched already keeps its first contents.
    pub fn watch(&mut self, files: impl IntoIterator<Item = (PathBuf, Importance)>) {
        let mut new = Vec::new();
        for (path, importance) in files {
            match self.0.get_mut(&path) {
                Some(seen) => seen.importance = seen.importance.max(importance),
                None => new.push((path, importance)),
            }
        }
        let see = |(path, importance): (PathBuf, Importance)| {
            let seen = Seen { stamp: stamp(&path), hash: hash_file(&path), importance };
            (path, seen)
        };
        self.0.par_extend(new.into_par_iter().map(see));
    }

    pub fn is_watched(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn importance(&self, path: &Path) -> Importance {
        self.0.get(path).map_or(Importance::None, |seen| seen.importance)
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

    pub fn set_stamp(&mut self, path: &Path, stamp: Option<FileStamp>) {
        self.0.get_mut(path).into_iter().for_each(|seen| seen.stamp = stamp);
    }

    pub fn stamp(&self, path: &Path) -> Option<FileStamp> {
        self.0.get(path)?.stamp
    }
}
