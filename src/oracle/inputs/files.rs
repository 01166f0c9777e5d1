//! Files as they were first seen, and whether they have been touched since.

use crate::files::hash_file;
use crate::oracle::process::{FileStamp, stamp};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What it means if a file changes while the subject is built or run.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum OnWrite {
    /// Nothing points to it, so it is taken for a log or the like.
    Ignore,
    /// It is an input, unless the subject writes it again and again.
    CheckData,
    /// The compiler read it, so no other contents are acceptable.
    CheckSource,
}

struct Seen {
    hash: Option<String>,
    stamp: Option<FileStamp>,
    on_write: OnWrite,
}

#[derive(Default)]
pub struct Files(BTreeMap<PathBuf, Seen>);

impl Files {
    /// Starts to watch these files. One that is watched already keeps its first contents.
    pub fn watch(&mut self, files: impl IntoIterator<Item = (PathBuf, OnWrite)>) {
        let mut new = Vec::new();
        for (path, on_write) in files {
            match self.0.get_mut(&path) {
                Some(seen) => seen.on_write = seen.on_write.max(on_write),
                None => new.push((path, on_write)),
            }
        }
        let see = |(path, on_write): (PathBuf, OnWrite)| {
            let seen = Seen { stamp: stamp(&path), hash: hash_file(&path), on_write };
            (path, seen)
        };
        self.0.par_extend(new.into_par_iter().map(see));
    }

    pub fn is_watched(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn on_write(&self, path: &Path) -> OnWrite {
        self.0.get(path).map_or(OnWrite::Ignore, |seen| seen.on_write)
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
