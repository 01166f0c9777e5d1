//! What a shard and `merge` show.

use super::document::{Document, Tone};
use super::forms::Report;
use super::json;
use crate::job::{Merged, Shard};
use crate::numbers::counted;
use itertools::Itertools;

impl Report for Shard {
    type Data = json::Shard;

    fn data(&self) -> json::Shard {
        json::Shard { shard: self.id.to_string(), measured: self.measured }
    }

    fn document(&self) -> Document {
        let (measured, dir) = (counted(self.measured, "configuration"), self.out_dir.display());
        let mut out = Document::default();
        let text = format!("{measured} measured, in {dir}. Join the shards with `cargo fourier merge`.");
        out.lead(Tone::Plain, format!("Shard {}:", self.id), text);
        out
    }
}

impl Report for Merged {
    type Data = json::Merged;

    fn data(&self) -> json::Merged {
        json::Merged { measured: self.measured, shards: self.shards, missing: self.missing.clone() }
    }

    fn document(&self) -> Document {
        let mut text = format!(
            "{}. Run the shards' command with `--out {}` and without --shard and --budget for the answer.",
            counted(self.measured, "configuration"),
            self.out_dir.display()
        );
        if !self.missing.is_empty() {
            text +=
                &format!(" It will first measure what is missing, from shard {}.", self.missing.iter().format(", "));
        }
        let mut out = Document::default();
        out.lead(Tone::Plain, "Merged:", text);
        out
    }
}
