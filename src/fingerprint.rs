//! What measurements depend on, besides the subject's inputs. They are reused only where all of it is the same.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The part that says where measurements were taken.
pub const MACHINE: &str = "machine";

pub fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].to_owned()
}

/// A list of names as text to hash. The form is part of the stored format.
pub fn name_list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", names.into_iter().map(|name| serde_json::Value::from(name.as_str())).format(", "))
}

/// A hash of each part, by the name under which a change is reported. Only hashes are stored, so no secret is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn with(mut self, part: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.insert(part.to_owned(), short_hash(contents.as_ref()));
        self
    }

    pub fn part(&self, part: &str) -> Option<&String> {
        self.0.get(part)
    }

    pub fn without(mut self, part: &str) -> Self {
        self.0.remove(part);
        self
    }

    pub fn on_any_machine(&self) -> Self {
        self.clone().without(MACHINE)
    }

    /// Names the journals with this fingerprint. The text that is hashed is part of the stored format.
    pub fn id(&self) -> String {
        let text = self.0.iter().map(|(part, hash)| format!(r#"("{part}", "{hash}")"#)).join(",");
        short_hash(text.as_bytes())
    }

    /// The names of the parts that differ.
    pub fn differences(&self, other: &Fingerprint) -> Vec<String> {
        self.0
            .keys()
            .chain(other.0.keys())
            .unique()
            .filter(|part| self.0.get(*part) != other.0.get(*part))
            .cloned()
            .collect()
    }
}
