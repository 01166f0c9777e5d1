//! The version and the checksums that every stored file carries.

use crate::error::{Error, Result, refuse};
use crate::fingerprint::short_hash;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::path::Path;

/// The version of every file that is written. All earlier ones are read too.
pub const FORMAT: u32 = 2;

#[derive(Deserialize)]
pub struct Version {
    format: u32,
}

/// Parses a stored document, after making sure that this version knows its format.
pub fn parse_versioned<T: DeserializeOwned>(path: &Path, json: &[u8]) -> Result<T> {
    let damaged =
        |error| Error::Input(format!("{} is damaged, or was not written by cargo-fourier: {error}", path.display()));
    let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
    if !(1..=FORMAT).contains(&format) {
        refuse!(
            "{} has format version {format}, and this cargo-fourier reads up to version {FORMAT}; upgrade it",
            path.display()
        );
    }
    serde_json::from_slice(json).map_err(damaged)
}

/// A hash of JSON text that survives pretty-printing.
pub fn checksum(json: &str) -> String {
    let compact: Vec<u8> = json.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    short_hash(&compact)
}
