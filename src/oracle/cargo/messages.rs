//! What Cargo printed during a build.

use super::helpers::CAPTURED;
use crate::error::Result;
use crate::oracle::process::{Finished, Invocation};
use crate::oracle::{Failure, Stage};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, BuildScript, Message};

#[derive(Default)]
pub struct Messages {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    errors: Vec<String>,
    rendered: String,
    pub captured: Option<Invocation>,
}

impl Messages {
    pub fn read(stdout: &str) -> Messages {
        let mut all = Messages::default();
        for message in Message::parse_stream(stdout.as_bytes()).flatten() {
            match message {
                Message::CompilerArtifact(artifact) => all.artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => all.scripts.push(script),
                Message::CompilerMessage(note)
                    if matches!(note.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
                {
                    all.rendered.extend(note.message.rendered);
                    all.errors.push(note.message.message);
                }
                Message::TextLine(line) => {
                    all.captured =
                        line.strip_prefix(CAPTURED).and_then(|json| serde_json::from_str(json).ok()).or(all.captured)
                }
                _ => {}
            }
        }
        all
    }

    /// Why a build failed. A fault of the machine is not the feature set's, so it ends the study and is not recorded.
    pub fn failure(&self, finished: &Finished) -> Result<Failure> {
        let output = format!("{}{}", self.rendered, finished.stderr);
        let faults = [
            "No space left on device",
            "Disk quota exceeded",
            "signal: 9, SIGKILL",
            "failed to download",
            "Read-only file system",
        ];
        if let Some(line) = output.lines().find(|line| faults.iter().any(|fault| line.contains(fault))) {
            return Err(crate::Error::Unmeasurable(format!("the build could not go on: {}", line.trim())));
        }
        let panic = finished.panic_message().map(|line| format!("a build script panicked: {line}"));
        let cargo_error = || finished.complaints().find_map(|line| line.strip_prefix("error: ")).map(str::to_owned);
        let reason = self
            .errors
            .first()
            .cloned()
            .or(panic)
            .or_else(cargo_error)
            .unwrap_or_else(|| format!("Cargo ended with {:?}", finished.usage.end));
        // `cargo check` neither links nor evaluates the constants of generic code.
        let stage = if reason.starts_with("linking with") || reason.starts_with("evaluation") {
            Stage::Link
        } else {
            Stage::Compile
        };
        Ok(Failure { stage, reason: format!("does not build: {:.200}", reason.lines().next().unwrap_or("")), output })
    }
}
