//! The lines that give a recommended configuration, for the command line and for `Cargo.toml`.

use super::words::shell_words;
use crate::job::{Package, Recommendation};
use crate::oracle::cargo::varied_settings::profile_flags;
use itertools::Itertools;

pub fn flags(Recommendation { features, profile, .. }: &Recommendation, package: &Package) -> String {
    let mut words = vec!["--no-default-features".to_owned()];
    if !features.is_empty() {
        words.extend(["--features".to_owned(), features.join(",")]);
    }
    words.extend(profile_flags(&package.profile, profile));
    shell_words(words)
}

pub fn build_command(recommendation: &Recommendation, package: &Package) -> String {
    let cpu = recommendation.target_cpu.as_ref().map(|cpu| format!("RUSTFLAGS=\"$RUSTFLAGS -Ctarget-cpu={cpu}\" "));
    format!("{}cargo build --profile {} {}", cpu.unwrap_or_default(), package.profile, flags(recommendation, package))
}

pub fn manifest(Recommendation { features, profile, .. }: &Recommendation, package: &Package) -> String {
    let list_of =
        |keep: fn(&&str) -> bool| toml::Value::from(features.iter().map(String::as_str).filter(keep).collect_vec());
    let mut lines = vec!["[features]".to_owned(), format!("default = {}", list_of(|name| *name != "default"))];
    if !profile.is_empty() {
        lines.push(format!("\n[profile.{}]", package.profile));
        lines.extend(profile.iter().map(|(key, value)| format!("{key} = {value}")));
    }
    if package.is_library {
        let (Package { name, version, .. }, own) = (package, list_of(|name| !name.contains('/')));
        lines.push("\n# Or, in a package that depends on it:".into());
        lines.push(format!("# {name} = {{ version = \"{version}\", default-features = false, features = {own} }}"));
    }
    lines.join("\n")
}
