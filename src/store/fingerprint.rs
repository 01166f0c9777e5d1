//! What measurements depend on, besides the subject's inputs. They are reused only where all of it is the same.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MACHINE: &str = "machine";

/// A hash of each part, by the name under which a change is reported. Only hashes are stored, so no secret is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn with(mut self, part: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.insert(part.to_owned(), blake3::hash(contents.as_ref()).to_hex()[..16].to_owned());
        self
    }

    pub fn part(&self, part: &str) -> Option<&String> {
        self.0.get(part)
    }

    pub fn without(mut self, part: &str) -> Self {
        self.0.remove(part);
        self
    }

    pub fn on_this_machine(self) -> Self {
        use sysinfo::{CpuRefreshKind, RefreshKind, System};
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let cpus = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand()).collect_vec();
        self.with(MACHINE, format!("{:?}", (System::host_name(), System::kernel_long_version(), cpus)))
    }

    pub fn on_any_machine(&self) -> Self {
        self.clone().without(MACHINE)
    }

    pub fn id(&self) -> String {
        blake3::hash(format!("{:?}", self.0.iter().format(",")).as_bytes()).to_hex()[..16].to_owned()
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
