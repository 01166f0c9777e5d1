//! What this program does when Cargo calls it: as a runner, and as a timer around each compilation unit.

use crate::oracle::process::{Invocation, run_attached, write_script};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

/// The names of links to this program.
pub const CAPTURE: &str = "cargo-fourier-capture";
pub const UNIT_TIMER: &str = "cargo-fourier-unit-timer";
/// Starts the line on which the runner prints how Cargo called it.
pub const CAPTURED: &str = "cargo-fourier-captured:";
/// The variable that names the folder of unit times.
pub const TIMES: &str = "CARGO_FOURIER_TIMES";
const RUN_SCRIPT: &str = "--run-build-script";

/// Prints the invocation in place of running it.
pub fn capture(arguments: &[OsString]) -> io::Result<u8> {
    let env = std::env::vars_os().map(|(name, value)| (name, Some(value))).collect();
    let invocation = Invocation { argv: arguments.to_vec(), dir: std::env::current_dir()?, env };
    println!("{CAPTURED}{}", serde_json::to_string(&invocation)?);
    Ok(0)
}

/// Cargo links outputs to other names, so a file is known by its length and age.
fn time_path(times: &Path, output: &Path) -> Option<PathBuf> {
    let metadata = output.metadata().ok()?;
    Some(times.join(format!(
        "{}-{}",
        metadata.len(),
        metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()
    )))
}

fn script_time_path(out_dir: &Path) -> PathBuf {
    out_dir.with_file_name("fourier-cpu")
}

fn read_time(path: &Path) -> Option<Duration> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The CPU time that compiling this file took.
pub fn unit_time(times: &Path, output: &Path) -> Option<Duration> {
    read_time(&time_path(times, output)?)
}

/// The CPU time that the build script with this output folder ran for.
pub fn script_time(out_dir: &Path) -> Option<Duration> {
    read_time(&script_time_path(out_dir))
}

/// Runs rustc or a build script, and notes its CPU time.
pub fn time_unit(helper_path: &Path, arguments: &[OsString]) -> io::Result<u8> {
    let is_script = arguments.first().is_some_and(|first| first == RUN_SCRIPT);
    let [program, arguments @ ..] = &arguments[usize::from(is_script)..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let (code, cpu) = run_attached(Command::new(program).args(arguments))?;
    let record = serde_json::to_vec(&cpu)?;
    if let Some(out_dir) = std::env::var_os("OUT_DIR").filter(|_| is_script) {
        return std::fs::write(script_time_path(out_dir.as_ref()), record).map(|()| code);
    }
    let words: Vec<&str> = arguments.iter().filter_map(|argument| argument.to_str()).collect();
    let after = |flag: &str| words.iter().skip_while(|word| **word != flag).nth(1);
    let (0, Some(name), Some(out_dir), Some(times)) =
        (code, after("--crate-name"), after("--out-dir"), std::env::var_os(TIMES))
    else {
        return Ok(code);
    };
    let stem = format!("{name}{}", words.iter().find_map(|word| word.strip_prefix("extra-filename=")).unwrap_or(""));
    let executable = Path::new(out_dir).join(&stem);
    if name.starts_with("build_script_") && executable.exists() {
        // Cargo has no wrapper for running build scripts, and they may compile C for minutes.
        let real = executable.with_extension("real");
        std::fs::rename(&executable, &real)?;
        let words = [helper_path, RUN_SCRIPT.as_ref(), &real].map(|path| path.to_string_lossy());
        write_script(
            &executable,
            &format!("exec {}", shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(io::Error::other)?),
        )?;
    }
    let libraries =
        ["rlib", "so", "dylib", "a"].map(|extension| Path::new(out_dir).join(format!("lib{stem}.{extension}")));
    let outputs = libraries.into_iter().chain([executable.with_extension("wasm"), executable]);
    outputs
        .filter_map(|output| time_path(times.as_ref(), &output))
        .try_for_each(|path| std::fs::write(path, &record))?;
    Ok(code)
}
