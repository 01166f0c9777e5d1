//! What a subject read, as hashes. It is stored with everything that was made from it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A file, a folder or an environment variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// Relative to the project, if it lies in it.
    Path(String),
    Variable(String),
}

/// How an input is known to be one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The compiler or Cargo read it, or a build script declared it.
    Build,
    /// The arguments or the command name it.
    Argument,
    /// Source code mentions it, and a build script or a macro may read it.
    MaybeBuild,
    /// Other source code or a shell script mentions it, so a run may read it.
    MaybeRun,
}

impl Role {
    /// Whether it is surely read, and not only mentioned.
    pub fn is_certain(self) -> bool {
        matches!(self, Role::Build | Role::Argument)
    }

    pub fn affects_builds(self) -> bool {
        matches!(self, Role::Build | Role::MaybeBuild)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// One hash of the project's files, but for the outputs.
    pub sources: String,
    /// Files that the subject writes itself.
    pub outputs: BTreeSet<String>,
    /// Each with its hash, unless it does not exist. No variable's value is stored.
    pub inputs: BTreeSet<(Input, Role, Option<String>)>,
}

/// Something that is not as a snapshot has it.
#[derive(Clone, Debug)]
pub struct Difference {
    /// `None` for the project's files as a whole.
    pub input: Option<Input>,
    pub role: Role,
    /// Whether a file has only come or gone. It may be a marker or an output, so that is for a check to settle.
    pub has_only_come_or_gone: bool,
}

impl Difference {
    pub(super) fn of(input: Option<&Input>, role: Role) -> Difference {
        Difference { input: input.cloned(), role, has_only_come_or_gone: false }
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.input {
            None => write!(out, "sources"),
            Some(Input::Path(path)) => write!(out, "{path}"),
            Some(Input::Variable(name)) => write!(out, "the variable {name}"),
        }
    }
}

impl Snapshot {
    /// Only the inputs that `keep` accepts.
    pub fn filtered(mut self, keep: impl Fn(&Input, Role) -> bool) -> Snapshot {
        self.inputs.retain(|(input, role, _)| keep(input, *role));
        self
    }

    /// Adds what another machine certainly read, and gives what the two disagree on.
    pub fn join(&mut self, other: &Snapshot) -> Vec<Difference> {
        let sources = (self.sources != other.sources).then_some(Difference::of(None, Role::Build));
        let mut differences = Vec::from_iter(sources);
        self.inputs.retain(|(_, role, _)| role.is_certain());
        for entry @ (input, role, hash) in other.inputs.iter().filter(|(_, role, _)| role.is_certain()) {
            let next = self.inputs.range((input.clone(), *role, None)..).next();
            match next.filter(|(own, own_role, _)| (own, own_role) == (input, role)) {
                Some((.., own)) if own != hash => differences.push(Difference::of(Some(input), *role)),
                _ => drop(self.inputs.insert(entry.clone())),
            }
        }
        self.outputs.extend(other.outputs.iter().cloned());
        differences
    }
}
