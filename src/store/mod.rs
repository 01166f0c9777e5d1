//! What jobs keep on disk, in their output folder.

mod folder;
mod format;
pub mod journal;
mod migrate;
mod model;
mod reuse;

pub use folder::Store;
pub use model::kept_models;
pub use reuse::Candidate;
