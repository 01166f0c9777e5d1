//! The names in an output folder, so that its files are never taken for the subject's own.

use crate::space::Config;
use std::path::Path;

/// The folder beside the manifest under which output goes by default.
pub const DEFAULT_OUT: &str = "fourier.out";
pub const LOCK: &str = ".fourier-lock";
pub const MODEL: &str = "model.json";
/// Starts the name of a model that is kept beside the latest.
pub const KEPT_MODEL: &str = "model-";
pub const PAGE: &str = "report.html";
pub const LOGS: &str = "logs";

/// Whether a path is output of some job.
pub fn is_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_our_name = [LOCK, MODEL, PAGE, LOGS, ".gitignore"].contains(&&*name)
        || name.ends_with(".jsonl")
        || name.starts_with(KEPT_MODEL)
        || name.starts_with(".tmp");
    has_our_name && path.with_file_name(LOCK).exists()
}

/// The file under [`LOGS`] that holds what a failed configuration printed.
pub fn log_name(config: &Config) -> String {
    format!("{:.12}.log", blake3::hash(config.bytes()).to_hex())
}
