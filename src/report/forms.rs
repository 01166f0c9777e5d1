//! The forms that every result can be printed in.

use super::document::Document;
use super::json::Versioned;
use serde::Serialize;

/// A result that can be shown to people and to scripts.
pub trait Report {
    /// The type in [`json`](super::json) that stands for it.
    type Data: Serialize;

    /// What scripts get.
    fn data(&self) -> Self::Data;

    /// What people read.
    fn document(&self) -> Document;

    /// Text with ANSI styles.
    fn terminal(&self) -> String {
        self.document().terminal()
    }

    fn markdown(&self) -> String {
        self.document().markdown()
    }

    /// What `--json` prints.
    fn json(&self) -> String {
        Versioned::new(self.data()).indented()
    }
}
