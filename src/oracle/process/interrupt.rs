//! Ctrl-C, and the pipe through which supervisors learn that the job has ended.

use crate::error::{Error, Result};
use std::io::{PipeReader, PipeWriter};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

/// Supervisors read one end. It closes when the study is interrupted or dies, however that happens.
static SUPERVISOR_PIPE: LazyLock<(PipeReader, Mutex<Option<PipeWriter>>)> = LazyLock::new(|| {
    let (reader, writer) = std::io::pipe().expect("a pipe can be made");
    (reader, Mutex::new(Some(writer)))
});

/// The end of the pipe that a supervisor gets as its standard input.
pub(super) fn supervisor_input() -> std::io::Result<PipeReader> {
    SUPERVISOR_PIPE.0.try_clone()
}

/// Makes Ctrl-C end the running children and the study.
pub fn handle_interrupts() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals.forever().next();
        SUPERVISOR_PIPE.1.lock().expect("no holder panics").take();
        // Waiting for a child ends at once and unwinds tidily. Long arithmetic does not, and has nothing to save.
        std::thread::sleep(Duration::from_secs(2));
        std::process::exit(Error::Interrupted.exit_code().into());
    });
    Ok(())
}

pub fn check_interrupt() -> Result<()> {
    SUPERVISOR_PIPE.1.lock().expect("no holder panics").as_ref().map(drop).ok_or(Error::Interrupted)
}
