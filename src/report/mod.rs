//! What users read: the terminal report, JSON, and progress.

pub mod document;
pub mod json;
pub mod numbers;
pub mod progress;
pub mod space;
pub mod summary;
mod words;
