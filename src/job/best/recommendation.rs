//! What a user must change to get a configuration.

use crate::oracle::cargo::target::TargetKind;
use crate::oracle::cargo::varied_settings::BuildRequest;
use crate::space::{Config, Space};
use crate::subject::Subject;
use itertools::Itertools;

/// The package that was built.
pub struct Package {
    pub name: String,
    pub version: String,
    /// The profile that its users build with.
    pub profile: String,
    /// Whether others would depend on it.
    pub is_library: bool,
}

impl Package {
    pub(super) fn of(subject: &Subject) -> Option<Package> {
        let project = subject.project()?;
        let profile = project.settings.profile.clone().filter(|profile| profile != "bench");
        let is_of_a_bin = subject.target().is_some_and(|target| target.kind == TargetKind::Bin);
        Some(Package {
            name: project.package.name.to_string(),
            version: project.package.version.to_string(),
            profile: profile.unwrap_or_else(|| "release".into()),
            is_library: project.only_target(&[TargetKind::Lib]).is_ok() && !is_of_a_bin,
        })
    }
}

/// How to build the winner, and how it differs from the defaults.
pub struct Recommendation {
    /// What to ask Cargo for beside `--no-default-features`: none that another implies.
    pub features: Vec<String>,
    /// Keys of the profile, with their values in TOML.
    pub profile: Vec<(String, String)>,
    pub target_cpu: Option<String>,
    /// The default features that it lacks, also those that the study kept off.
    pub dropped: Vec<String>,
    pub added: Vec<String>,
}

impl Recommendation {
    pub(super) fn of(config: &Config, subject: &Subject) -> Recommendation {
        let space = &subject.space;
        let in_manifest = subject.project().and_then(|project| project.package.features.get("default"));
        let in_manifest = in_manifest.into_iter().flatten().filter(|name| space.has(name)).cloned();
        let defaults = space.names(&space.defaults).into_iter().chain(in_manifest).unique().collect_vec();
        let chosen = space.names(config);
        let is_dropped = |name: &&String| !chosen.contains(name) && space.choice(name).is_none();
        let BuildRequest { features, profile, target_cpu } = BuildRequest::of(without_implied(space, config));
        Recommendation {
            features,
            profile,
            target_cpu,
            dropped: defaults.iter().filter(is_dropped).cloned().collect(),
            added: chosen.iter().filter(|name| !defaults.contains(name)).cloned().collect(),
        }
    }
}

fn without_implied(space: &Space, config: &Config) -> Vec<String> {
    let mut names = space.names(config);
    for name in names.clone() {
        let others = names.iter().filter(|other| **other != name).cloned().collect_vec();
        let is_implied =
            others.iter().any(|other| space.find(other).is_some_and(|feature| feature.implies.contains(&name)));
        if is_implied && space.config(&others).is_ok_and(|same| same == *config) {
            names = others;
        }
    }
    names
}
