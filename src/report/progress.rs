//! Progress on standard error: a bar on a terminal, and plain lines elsewhere.

use super::document::printable;
use crate::study::Status;
use anstyle::AnsiColor;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

/// Plain lines come at most this often, unless the user asked for all.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Volume {
    Quiet,
    Normal,
    Verbose,
}

impl Volume {
    /// A line in Cargo's style.
    pub fn say(self, verb: &str, text: &str) {
        let style = AnsiColor::Green.on_default().bold();
        if self != Volume::Quiet {
            let _ = writeln!(anstream::stderr(), "{style}{verb:>12}{style:#} {}", printable(text));
        }
    }

    /// Shows each status that it is given, until it is dropped.
    pub fn watcher(self) -> impl FnMut(Status) + use<> {
        let style = ProgressStyle::with_template("{prefix:>12.cyan.bold} [{bar:25}] {pos}/{len} {wide_msg}")
            .expect("the template is valid");
        let bar = (self == Volume::Normal && std::io::stderr().is_terminal())
            .then(|| ProgressBar::new(1).with_style(style.progress_chars("=> ")).with_prefix("Measuring"));
        let (mut first, mut shown): (Option<(Instant, usize)>, Option<Instant>) = (None, None);
        move |Status { tried, expected, note }| {
            let (started, before) = *first.get_or_insert((Instant::now(), tried));
            let left = (tried > before)
                .then(|| started.elapsed().mul_f64((expected - tried) as f64 / (tried - before) as f64));
            let note = left.map_or(note.clone(), |left| format!("{note}; about {} left", HumanDuration(left)));
            if let Some(bar) = &bar {
                bar.set_length(expected as u64);
                bar.set_position(tried as u64);
                bar.set_message(printable(&note));
            } else if self == Volume::Verbose || shown.is_none_or(|shown| shown.elapsed() >= PAUSE) {
                shown = Some(Instant::now());
                self.say("Measuring", &format!("{tried} of about {expected}: {note}"));
            }
        }
    }
}
