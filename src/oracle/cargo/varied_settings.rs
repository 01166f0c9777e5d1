//! Profile and compiler settings that vary, set on Cargo's command line so that no manifest is edited.

use super::target::{Target, TargetKind};
use crate::error::{Result, refuse, unknown};
use crate::space::split_names;
use itertools::Itertools;

const NAMES: [&str; 5] = ["opt-level", "lto", "codegen-units", "panic", "target-cpu"];

pub struct VariedSetting {
    pub name: String,
    values: Vec<String>,
}

impl VariedSetting {
    /// Reads `opt-level=3,2,s`.
    pub fn parse(text: &str, target: Option<&Target>) -> Result<VariedSetting> {
        let (name, list) = text.split_once('=').unwrap_or((text, ""));
        let values = split_names(&[list.to_owned()]).map(str::to_owned).unique().collect_vec();
        let (allowed, is_valid): (&str, fn(&str) -> bool) = match name.trim() {
            "opt-level" => ("0, 1, 2, 3, s, z", |value| ["0", "1", "2", "3", "s", "z"].contains(&value)),
            "lto" => ("false, off, thin, fat, true", |value| ["false", "off", "thin", "fat", "true"].contains(&value)),
            "codegen-units" => ("whole numbers from 1", |value| value.parse::<std::num::NonZeroU32>().is_ok()),
            "panic" if target.is_some_and(|target| target.kind == TargetKind::Bench) => {
                refuse!("Cargo ignores `panic` for benches; vary it on a --bin or an --example")
            }
            "panic" => ("unwind, abort", |value| ["unwind", "abort"].contains(&value)),
            "target-cpu" => ("those of `rustc --print target-cpus`", |value| {
                value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            }),
            other => return Err(unknown("setting to vary", other, NAMES)),
        };
        if values.is_empty() || !values.iter().all(|value| is_valid(value)) {
            refuse!("--vary {text}: expected {name}=VALUE,VALUE with values among {allowed}");
        }
        Ok(VariedSetting { name: name.trim().to_owned(), values })
    }

    pub fn features(&self) -> Vec<String> {
        self.values.iter().map(|value| format!("{}={value}", self.name)).collect()
    }
}

/// A configuration's names, sorted by how Cargo is told of them.
#[derive(Default)]
pub struct BuildRequest {
    pub features: Vec<String>,
    /// Keys of the profile, with their values in TOML.
    pub profile: Vec<(String, String)>,
    pub target_cpu: Option<String>,
}

impl BuildRequest {
    pub fn of(names: Vec<String>) -> BuildRequest {
        let mut request = BuildRequest::default();
        for name in names {
            match name.split_once('=') {
                None => request.features.push(name),
                Some(("target-cpu", cpu)) => request.target_cpu = Some(cpu.to_owned()),
                Some((key, value)) => request
                    .profile
                    .push((key.to_owned(), value.parse().unwrap_or_else(|_| toml::Value::from(value)).to_string())),
            }
        }
        request
    }
}

/// Cargo's `--config` arguments for these keys and values of a profile.
pub fn profile_flags(profile: &str, settings: &[(String, String)]) -> impl Iterator<Item = String> {
    settings.iter().map(move |(key, value)| format!("--config=profile.{profile}.{key}={value}"))
}
