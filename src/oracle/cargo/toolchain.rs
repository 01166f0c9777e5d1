//! Which toolchain builds a package: the one that the user chose, or else the one that rustup picks in its folder.

use crate::oracle::process::{Environment, Invocation, variable_in};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub const TOOLCHAIN: &str = "RUSTUP_TOOLCHAIN";
const SOURCE: &str = "RUSTUP_TOOLCHAIN_SOURCE";

pub fn cargo_program(environment: &Environment) -> OsString {
    variable_in(environment, "CARGO").unwrap_or_else(|| "cargo".into())
}

/// The toolchain that rustup picks in `dir` by itself, and its reason.
fn picked_in(dir: &Path) -> Option<(String, String)> {
    let shown =
        Invocation::new(dir, ["rustup", "show", "active-toolchain"]).without([TOOLCHAIN, SOURCE]).read().ok()?;
    shown.split_once(char::is_whitespace).map(|(name, reason)| (name.to_owned(), reason.to_owned()))
}

/// Removes rustup's variables, if the Cargo that started us left us the toolchain of the folder that it was typed in.
pub fn without_inherited() -> Environment {
    let toolchains = std::env::var_os("RUSTUP_HOME").map(|home| PathBuf::from(home).join("toolchains"));
    let has_rustups_cargo =
        toolchains.is_some_and(|toolchains| Path::new(&cargo_program(&vec![])).starts_with(toolchains));
    let is_inherited = match (std::env::var(TOOLCHAIN), std::env::var(SOURCE)) {
        (Err(_), _) => false,
        (Ok(_), Ok(source)) => ["default", "toolchain-file"].contains(&&*source),
        // Before 1.29, rustup does not say why.
        (Ok(name), Err(_)) => has_rustups_cargo && picked_in(".".as_ref()).is_some_and(|(picked, _)| picked == name),
    };
    let variables = [TOOLCHAIN, SOURCE].into_iter().chain(has_rustups_cargo.then_some("CARGO"));
    variables.filter(|_| is_inherited).map(|name| (name.into(), None)).collect()
}

/// The toolchain that `rustup override` set for `dir`, which a checkout elsewhere would not get.
pub fn directory_override(dir: &Path, environment: &Environment) -> Option<String> {
    let (name, reason) = variable_in(environment, TOOLCHAIN).is_none().then(|| picked_in(dir))??;
    reason.contains("directory override").then_some(name)
}
