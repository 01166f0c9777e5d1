//! Running children. Everything that needs Unix is in this module.
//!
//! Each child runs under a supervisor, a second copy of this program. The supervisor is small, so the child's peak
//! memory is its own, and it outlives a `kill -9` of the study just long enough to end the child's process group.

mod supervisor;

pub use supervisor::{SUPERVISE, supervise};

use crate::error::{At, Error, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};

/// A command, where it runs, and what it adds to the environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub dir: PathBuf,
    /// In order. A variable with no value is removed.
    pub env: Environment,
}

/// Changes to our own environment.
pub type Environment = Vec<(OsString, Option<OsString>)>;

impl Invocation {
    pub fn new(dir: &Path, argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Invocation { argv: argv.into_iter().map(Into::into).collect(), dir: dir.into(), env: vec![] }
    }

    pub fn shell(dir: &Path, script: &str) -> Self {
        Invocation::new(dir, ["sh", "-c", script])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    pub fn without<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.env.extend(names.into_iter().map(|name| (name.into(), None)));
        self
    }

    /// Starts from this environment. The invocation's own variables win.
    pub fn within(mut self, environment: &Environment) -> Self {
        self.env.splice(..0, environment.iter().cloned());
        self
    }

    /// The value that the command would see.
    pub fn variable(&self, name: impl AsRef<std::ffi::OsStr>) -> Option<OsString> {
        let own = self.env.iter().rfind(|(other, _)| other == name.as_ref());
        own.map_or_else(|| std::env::var_os(name), |(_, value)| value.clone())
    }

    /// The standard output of a quick command that must succeed. It runs past the deadline too.
    pub fn read(&self) -> Result<String> {
        let finished = self.supervised(Watch::default())?;
        match finished.usage.end {
            End::Code(0) => Ok(finished.stdout),
            _ => Err(Error::Input(
                finished.stderr.split_once("error: ").map_or(&*finished.stderr, |(_, error)| error).trim().to_owned(),
            )),
        }
    }

    /// Runs to the end, or until the timeout, Ctrl-C or the study's deadline.
    pub fn run(&self, watch: Watch) -> Result<Finished> {
        let left = DEADLINE
            .lock()
            .expect("no holder panics")
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let cut_short = left.is_some_and(|left| watch.timeout.is_none_or(|timeout| left < timeout));
        let finished = self.supervised(if cut_short { Watch { timeout: left, ..watch } } else { watch })?;
        if cut_short && finished.usage.end == End::Timeout { Err(Error::OutOfTime) } else { Ok(finished) }
    }

    fn supervised(&self, watch: Watch) -> Result<Finished> {
        let own = own_path()?;
        let arguments = [SUPERVISE.into(), serde_json::to_string(&watch).at(own)?.into()]
            .into_iter()
            .chain(self.argv.iter().cloned());
        let mut command = duct::cmd(own, arguments.collect::<Vec<OsString>>());
        // With duct, the first setting of a variable wins.
        for (name, value) in self.env.iter().rev() {
            command = value.as_ref().map_or_else(|| command.env_remove(name), |value| command.env(name, value));
        }
        let command =
            command.dir(&self.dir).stdin_file(LIFELINE.0.try_clone().at(own)?).stdout_capture().stderr_capture();
        let output = command.before_spawn(supervisor::detach).unchecked().run().at(&self.dir)?;
        check_interrupt()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let report = stderr
            .rsplit_once(supervisor::REPORT)
            .and_then(|(stderr, usage)| Some((stderr, serde_json::from_str::<Usage>(usage).ok()?)));
        let Some((stderr, usage)) = report else {
            return Err(Error::Unmeasurable(format!("cannot run `{}`: {}", self.argv[0].display(), stderr.trim())));
        };
        Ok(Finished { usage, stdout: String::from_utf8_lossy(&output.stdout).into_owned(), stderr: stderr.to_owned() })
    }
}

/// What the supervisor does besides timing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    pub timeout: Option<Duration>,
    pub count_instructions: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum End {
    Code(i32),
    Signal(i32),
    Timeout,
    TooMuchOutput,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub end: End,
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
    /// Absent where there are no hardware counters.
    pub instructions: Option<u64>,
}

pub struct Finished {
    pub usage: Usage,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The failure, if it was one.
    pub fn succeeded(self) -> super::Attempt<Finished> {
        use super::Stage;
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
        let said = self.panic_message().or_else(|| self.complaints().next_back());
        Err(self.failure(stage, said.map_or(reason.clone(), |line| format!("{reason}: {line:.200}"))))
    }

    /// The lines of standard error that say something.
    pub fn complaints(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.stderr.lines().map(str::trim).filter(|line| !line.is_empty())
    }

    pub fn panic_message(&self) -> Option<&str> {
        self.complaints().skip_while(|line| !line.contains("panicked at")).nth(1)
    }

    /// A failure that keeps the end of what was printed.
    pub fn failure(&self, stage: super::Stage, reason: String) -> super::Failure {
        let tail = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(200_000))..].to_owned();
        super::Failure { output: tail(&self.stdout) + &tail(&self.stderr), ..super::Failure::new(stage, reason) }
    }
}

/// Supervisors read one end. It closes when the study is interrupted or dies, however that happens.
static LIFELINE: LazyLock<(PipeReader, Mutex<Option<PipeWriter>>)> = LazyLock::new(|| {
    let (reader, writer) = std::io::pipe().expect("a pipe can be made");
    (reader, Mutex::new(Some(writer)))
});
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

/// Where this program was when first asked. The system stops saying once the file is replaced, as by an upgrade.
pub fn own_path() -> Result<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
    PATH.as_deref().ok_or_else(|| Error::Unmeasurable("cannot find this program's own file".into()))
}

/// Ends children that are still running at `deadline`.
pub fn set_deadline(deadline: Instant) {
    *DEADLINE.lock().expect("no holder panics") = Some(deadline);
}

/// Changes the deadline, if there is one.
pub fn move_deadline(to: Instant) {
    DEADLINE.lock().expect("no holder panics").iter_mut().for_each(|deadline| *deadline = to);
}

/// Makes Ctrl-C end the running children and the study.
pub fn handle_interrupts() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        signals.forever().next();
        LIFELINE.1.lock().expect("no holder panics").take();
        // Waiting for a child ends at once and unwinds tidily. Long arithmetic does not, and has nothing to save.
        std::thread::sleep(Duration::from_secs(2));
        std::process::exit(Error::Interrupted.exit_code().into());
    });
    Ok(())
}

pub fn check_interrupt() -> Result<()> {
    LIFELINE.1.lock().expect("no holder panics").as_ref().map(drop).ok_or(Error::Interrupted)
}

/// What changes whenever a file is written or replaced, even if its contents and its age are then restored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stamp {
    pub changed: SystemTime,
    inode: u64,
    length: u64,
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata().ok()?;
    let since_epoch = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    Some(Stamp { changed: SystemTime::UNIX_EPOCH + since_epoch, inode: metadata.ino(), length: metadata.len() })
}

/// How many times longer a busy thread takes than its CPU time: 1 on an idle machine.
pub fn contention() -> f64 {
    // Several of the scheduler's time slices.
    const SPIN: Duration = Duration::from_millis(60);
    let cpu =
        || Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)).unwrap_or_default();
    let (started, before) = (Instant::now(), cpu());
    while started.elapsed() < SPIN {}
    started.elapsed().div_duration_f64(cpu() - before).max(1.0)
}

/// Makes a folder that only its owner can enter.
pub fn create_private(dir: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).at(dir)
}

/// Makes `link` another name for `original`.
pub fn link(original: &Path, link: &Path) -> Result<()> {
    let _ = std::fs::remove_file(link);
    std::os::unix::fs::symlink(original, link).at(link)
}

/// Writes a shell script that can be run.
pub fn write_script(path: &Path, body: &str) -> std::io::Result<()> {
    std::fs::write(path, format!("#!/bin/sh\n{body}\n"))?;
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
}

/// Runs a command in the foreground, for its exit code and CPU time.
pub fn run_attached(command: &mut std::process::Command) -> std::io::Result<(u8, Duration)> {
    let used = wait4::Wait4::wait4(command.spawn()?)?;
    Ok((used.status.code().map_or(1, |code| code as u8), used.rusage.utime + used.rusage.stime))
}
