//! The files that a model was measured on, so that it can tell when they have changed.

use super::{Input, Inputs, Scope, Snapshot};
use crate::error::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedInputs {
    /// Absolute in memory. In a file it is relative to that file's folder if that lies in the project, so that the two
    /// can move together.
    root: PathBuf,
    scope: Scope,
    snapshot: Snapshot,
}

impl RecordedInputs {
    pub fn of(inputs: &Inputs) -> RecordedInputs {
        // Whoever reads the model has other variables, and that does not make it old.
        let snapshot = inputs.snapshot().filtered(|input, _| matches!(input, Input::Path(_)));
        let state = inputs.state();
        RecordedInputs { root: state.root.clone(), scope: state.scope.clone(), snapshot }
    }

    /// As a file in `dir` holds them.
    pub fn to_store_in(&self, dir: &Path) -> RecordedInputs {
        let depth = dir.canonicalize().ok().and_then(|dir| Some(dir.strip_prefix(&self.root).ok()?.iter().count()));
        let root = depth.map_or_else(|| self.root.to_string_lossy().into_owned(), |depth| "../".repeat(depth));
        RecordedInputs { root: root.into(), ..self.clone() }
    }

    /// From what a file in `dir` holds.
    pub fn read_in(self, dir: &Path) -> RecordedInputs {
        let root = dir.join(&self.root);
        RecordedInputs { root: root.canonicalize().unwrap_or(root), ..self }
    }

    /// What has changed since. Of a model that was taken away from its project, nothing can be said.
    pub fn changes(&self) -> Result<Vec<String>> {
        let is_in_project = |input: &Input| match input {
            Input::Path(path) => Path::new(path).is_relative() && self.root.join(path).exists(),
            Input::Variable(_) => false,
        };
        if !self.snapshot.inputs.iter().any(|(input, ..)| is_in_project(input)) {
            return Ok(vec![]);
        }
        let differences = Inputs::new(&self.root, self.scope.clone())?.differences(&self.snapshot);
        Ok(differences.iter().map(ToString::to_string).unique().collect())
    }
}
