//! The files that a model was measured on, so that it can tell when they have changed.

use super::{Input, Inputs, Scope, Snapshot};
use crate::error::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedInputs {
    /// Relative to the model's folder if that lies in the project, so that the two can move together.
    root: PathBuf,
    scope: Scope,
    snapshot: Snapshot,
}

impl RecordedInputs {
    pub fn of(inputs: &Inputs, model_dir: &Path) -> RecordedInputs {
        // Whoever reads the model has other variables, and that does not make it old.
        let snapshot = inputs.snapshot().filtered(|input, _| matches!(input, Input::Path(_)));
        let state = inputs.state();
        let depth =
            model_dir.canonicalize().ok().and_then(|dir| Some(dir.strip_prefix(&state.root).ok()?.iter().count()));
        let root = depth.map_or_else(|| state.root.to_string_lossy().into_owned(), |depth| "../".repeat(depth));
        RecordedInputs { root: root.into(), scope: state.scope.clone(), snapshot }
    }

    /// What has changed since. Of a model that was taken away from its project, nothing can be said.
    pub fn changes(&self, model_dir: &Path) -> Result<Vec<String>> {
        let is_project = |root: &PathBuf| {
            let is_there = |path: &Path| path.is_relative() && root.join(path).exists();
            self.snapshot.inputs.iter().any(|(input, ..)| matches!(input, Input::Path(path) if is_there(path.as_ref())))
        };
        let Some(root) = model_dir.join(&self.root).canonicalize().ok().filter(is_project) else { return Ok(vec![]) };
        let differences = Inputs::new(&root, self.scope.clone())?.differences(&self.snapshot);
        Ok(differences.iter().map(ToString::to_string).unique().collect())
    }
}
