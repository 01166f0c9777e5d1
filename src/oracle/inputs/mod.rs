//! What a subject reads: its project's files, what the compiler and build scripts report, and what its arguments name.
//!
//! Stored measurements and builds carry a [`Snapshot`] of these, and are reused only while it holds.

mod files;
pub mod listing;
pub mod mentions;
mod recorded;
mod snapshot;
mod writes;

pub use listing::Scope;
pub use recorded::RecordedInputs;
pub use snapshot::{Difference, Input, Role, Snapshot};

use crate::error::Result;
use crate::fingerprint::short_hash;
use crate::oracle::process::{is_device, stamp};
use files::{Files, OnWrite};
use itertools::Itertools;
use listing::{Status, files_at, is_code, project_files};
use mentions::Mentions;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

/// The inputs of one subject as they were when first seen. Clones share them.
#[derive(Clone)]
pub struct Inputs(Arc<Mutex<State>>);

struct State {
    root: PathBuf,
    scope: Scope,
    project: BTreeMap<PathBuf, Status>,
    /// Each with the files that it stands for.
    known: BTreeMap<(Input, Role), Vec<PathBuf>>,
    outputs: BTreeSet<PathBuf>,
    files: Files,
}

/// A path with no `.` or `..` in it, so that each file has one name.
pub fn normalize(path: &Path) -> PathBuf {
    if path.components().any(|part| part == Component::ParentDir) {
        path.canonicalize().unwrap_or_else(|_| path.into())
    } else {
        path.components().collect()
    }
}

impl Inputs {
    pub fn new(root: &Path, scope: Scope) -> Result<Inputs> {
        let (project, mut files) = (project_files(root, &scope)?, Files::default());
        let is_source = |path: &Path, status| status == Status::Tracked || is_code(path);
        let on_write = |path: &Path, status| if is_source(path, status) { OnWrite::CheckData } else { OnWrite::Ignore };
        files.watch(project.iter().map(|(path, status)| (path.clone(), on_write(path, *status))));
        let (known, outputs) = (BTreeMap::new(), BTreeSet::new());
        Ok(Inputs(Arc::new(Mutex::new(State { root: root.into(), scope, project, known, outputs, files }))))
    }

    /// One file, such as a table.
    pub fn of_file(path: &Path) -> Result<Inputs> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let inputs = Inputs::new(&path.with_file_name(""), Scope::default())?;
        inputs.add_path(&path, Role::Argument);
        Ok(inputs)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub fn add_path(&self, path: &Path, role: Role) {
        let state = &mut *self.state();
        state.add(state.input(&normalize(path)), role);
    }

    pub fn add_variable(&self, name: &str, role: Role) {
        // Cargo, rustup and the shell set these themselves, whatever they are in our environment.
        let is_set_for_us = ["CARGO", "RUSTUP_", "DEP_"].iter().any(|prefix| name.starts_with(prefix));
        if !is_set_for_us && !["OUT_DIR", "PWD", "OLDPWD"].contains(&name) {
            self.state().add(Input::Variable(name.to_owned()), role);
        }
    }

    /// Adds a file that the compiler read in a build that began at `started`.
    pub fn add_compiled(&self, path: &Path, started: SystemTime) {
        let (state, path) = (&mut *self.state(), normalize(path));
        let was_watched = state.files.is_watched(&path);
        state.add(state.input(&path), Role::Build);
        state.files.watch([(path.clone(), OnWrite::CheckSource)]);
        // The compiler may have seen other contents than we did.
        if !was_watched && stamp(&path).is_some_and(|stamp| stamp.changed >= started) {
            state.files.set_stamp(&path, None);
        }
    }

    /// Adds the variables, and those of the paths that exist. Gives those paths.
    pub fn add_mentions(&self, mentions: Mentions, role: Role) -> Vec<PathBuf> {
        let of_variables = if role == Role::Argument { Role::MaybeRun } else { role };
        mentions.variables.iter().for_each(|name| self.add_variable(name, of_variables));
        let root = self.state().root.clone();
        let is_input = |path: &PathBuf| {
            // A word such as `.` or `/` stands for far more than is read, and so may any folder in a literal.
            let is_too_wide = root.starts_with(path) || role != Role::Argument && !path.starts_with(&root);
            !is_device(path) && !listing::belongs_to_a_tool(path) && (path.is_file() || path.is_dir() && !is_too_wide)
        };
        let paths = mentions.paths.iter().map(|path| normalize(path)).unique().filter(is_input).collect_vec();
        paths.iter().for_each(|path| self.add_path(path, role));
        paths
    }

    /// Watches what an earlier run found out, too.
    pub fn adopt(&self, snapshot: &Snapshot) {
        let state = &mut *self.state();
        state.outputs.extend(snapshot.outputs.iter().map(|path| state.root.join(path)));
        snapshot.inputs.iter().for_each(|(input, role, _)| state.add(input.clone(), *role));
    }

    pub fn snapshot(&self) -> Snapshot {
        let state = self.state();
        let entry = |((input, role), files): (&(Input, Role), &Vec<PathBuf>)| {
            (input.clone(), *role, state.hash(input, files, &state.outputs))
        };
        Snapshot {
            sources: state.hash_all(state.project.keys(), &state.outputs),
            outputs: state.outputs.iter().map(|path| state.name(path)).collect(),
            inputs: state.known.iter().map(entry).collect(),
        }
    }

    /// Grows whenever the snapshot changes, and is far cheaper.
    pub fn revision(&self) -> usize {
        let state = self.state();
        state.known.len() + state.outputs.len()
    }

    /// What is no longer as `snapshot` has it.
    pub fn differences(&self, snapshot: &Snapshot) -> Vec<Difference> {
        let state = self.state();
        let outputs = snapshot.outputs.iter().map(|path| state.root.join(path)).collect();
        let has_other_sources = state.hash_all(state.project.keys(), &outputs) != snapshot.sources;
        let mut differences = Vec::from_iter(has_other_sources.then_some(Difference::of(None, Role::Build)));
        let doubtful =
            |input: &Input, role| Difference { has_only_come_or_gone: true, ..Difference::of(Some(input), role) };
        for (input, role, then) in &snapshot.inputs {
            let now = state.hash(input, &state.files_of(input), &outputs);
            let has_come_or_gone = matches!(input, Input::Path(_)) && (now.is_none() || then.is_none());
            if now != *then {
                let has_only_come_or_gone = has_come_or_gone && !role.affects_builds();
                differences.push(if has_only_come_or_gone {
                    doubtful(input, *role)
                } else {
                    Difference::of(Some(input), *role)
                });
            }
        }
        let named = state.known.keys().filter(|(_, role)| *role == Role::Argument).map(|(input, _)| input);
        let new = named.filter(|input| !snapshot.inputs.iter().any(|(other, ..)| other == *input));
        differences.extend(
            new.filter(|input| state.hash(input, &state.files_of(input), &outputs).is_some())
                .map(|input| doubtful(input, Role::Argument)),
        );
        differences
    }

    /// A hash of the contents and the time stamps of all that builds read.
    pub fn build_state(&self) -> String {
        let snapshot = self.snapshot().filtered(|_, role| role.affects_builds());
        let state = self.state();
        let read = state.known.iter().filter(|((_, role), _)| role.affects_builds()).flat_map(|(_, files)| files);
        let stamps = read.filter(|path| !state.outputs.contains(*path)).map(|path| state.files.stamp(path));
        short_hash(serde_json::json!([snapshot.sources, snapshot.inputs, stamps.collect_vec()]).to_string().as_bytes())
    }

    /// The files that are known or thought to be read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.state().known.values().flatten().cloned().collect()
    }
}

impl State {
    fn is_ignored(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && self.project.get(path).is_none_or(|status| *status == Status::Ignored)
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    fn input(&self, path: &Path) -> Input {
        Input::Path(self.name(path))
    }

    fn files_of(&self, input: &Input) -> Vec<PathBuf> {
        match input {
            Input::Path(path) => files_at(&self.root.join(path)),
            Input::Variable(_) => vec![],
        }
    }

    fn add(&mut self, input: Input, role: Role) {
        let key = (input, role);
        if !self.known.contains_key(&key) {
            let files = self.files_of(&key.0);
            // An empty file is a marker or a log.
            let is_filled = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.len() > 0);
            let on_write = |path: &PathBuf| {
                if is_filled(path) || role == Role::Build { OnWrite::CheckData } else { OnWrite::Ignore }
            };
            self.files.watch(files.iter().map(|path| (path.clone(), on_write(path))));
            self.known.insert(key, files);
        }
    }

    fn hash(&self, input: &Input, files: &[PathBuf], outputs: &BTreeSet<PathBuf>) -> Option<String> {
        match input {
            Input::Variable(name) => {
                std::env::var_os(name).map(|value| short_hash(&[name.as_bytes(), value.as_encoded_bytes()].concat()))
            }
            Input::Path(_) => {
                let exists = |path: &PathBuf| !outputs.contains(path) && self.files.hash(path).is_some();
                files.iter().any(exists).then(|| self.hash_all(files, outputs))
            }
        }
    }

    /// A hash of the files' contents and names. It does not depend on where the project lies.
    fn hash_all<'a>(&self, files: impl IntoIterator<Item = &'a PathBuf>, outputs: &BTreeSet<PathBuf>) -> String {
        let mut all = blake3::Hasher::new();
        for path in files.into_iter().filter(|path| !outputs.contains(*path)) {
            let shared = self.root.components().zip(path.components()).take_while(|(a, b)| a == b).count();
            let name: PathBuf = path.components().skip(shared).collect();
            all.update(name.as_os_str().as_encoded_bytes())
                .update(self.files.hash(path).unwrap_or_default().as_bytes());
        }
        all.finalize().to_hex()[..16].to_owned()
    }
}
