//! A child that has ended, and why it failed if it did.

use super::{End, Usage, supervisor};
use crate::attempt::{Attempt, Failure, Stage};

/// The bytes from the end of each stream that go into a failure's log.
const LOGGED_BYTES: usize = 200_000;

pub struct Finished {
    pub usage: Usage,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The failure, if it was one.
    pub fn succeeded(self) -> Attempt<Finished> {
        let (stage, reason) = match self.usage.end {
            End::Code(0) => return Ok(self),
            End::Code(code) => (Stage::Run, format!("exit status {code}")),
            End::Signal(signal) => {
                (Stage::Run, format!("killed by {}", signal_hook::low_level::signal_name(signal).unwrap_or("a signal")))
            }
            End::Timeout => (Stage::Timeout, format!("timed out after {:.1?} (see --timeout)", self.usage.wall)),
            End::TooMuchOutput => {
                (Stage::Run, format!("printed more than the limit of {}", supervisor::MAX_OUTPUT.display().si()))
            }
        };
        let said = self.panic_message().or_else(|| self.error_lines().next_back());
        Err(self.failure(stage, said.map_or(reason.clone(), |line| format!("{reason}: {line:.200}"))))
    }

    /// The lines of standard error that say something.
    pub fn error_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.stderr.lines().map(str::trim).filter(|line| !line.is_empty())
    }

    pub fn panic_message(&self) -> Option<&str> {
        self.error_lines().skip_while(|line| !line.contains("panicked at")).nth(1)
    }

    /// A failure that keeps the end of what was printed.
    pub fn failure(&self, stage: Stage, reason: String) -> Failure {
        let tail = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(LOGGED_BYTES))..].to_owned();
        Failure { output: tail(&self.stdout) + &tail(&self.stderr), ..Failure::new(stage, reason) }
    }
}
