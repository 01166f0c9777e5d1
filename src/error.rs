//! The ways a command can fail, each with its exit code.

use itertools::Itertools;
use std::path::{Path, PathBuf};

/// A failure that ends a command.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The arguments or an input file are wrong.
    #[error("{0}")]
    Input(String),
    /// Nothing could be built or measured.
    #[error("{0}")]
    Unmeasurable(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    /// The user pressed Ctrl-C.
    #[error("interrupted; the same command goes on from what was measured")]
    Interrupted,
    /// The time limit passed in the middle of a measurement.
    #[error(
        "the time limit came before there was a result to show; what was measured is kept, and the same command goes \
         on from there"
    )]
    OutOfTime,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The process exit code for this failure.
    pub fn exit_code(&self) -> u8 {
        match self {
            Error::Input(_) | Error::File { .. } => 2,
            Error::OutOfTime => 3,
            Error::Unmeasurable(_) => 4,
            Error::Interrupted => 130,
        }
    }
}

/// Returns early with an [`Error::Input`].
macro_rules! refuse {
    ($($text:tt)*) => { return Err($crate::error::Error::Input(format!($($text)*))) };
}
pub(crate) use refuse;

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::File { path: path.as_ref().into(), source: source.into() })
    }
}

/// The error for a name that does not exist, with the nearest one that does, or several if none is near.
pub(crate) fn unknown(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    // Comparing names takes the product of their lengths.
    let simplified = |name: &str| format!("{name:.100}").to_lowercase();
    let distance = |other: &str| strsim::damerau_levenshtein(&simplified(name), &simplified(other));
    let known = known
        .into_iter()
        .map(|other| other.as_ref().to_owned())
        .sorted_by_cached_key(|other| distance(other))
        .collect_vec();
    let hint = match known.as_slice() {
        [] => ", nor any other".to_owned(),
        [nearest, ..] if 2 * distance(nearest) <= name.len().max(nearest.len()) => {
            format!("; the nearest is `{nearest}`")
        }
        _ => format!(
            "; there {} `{}`{}",
            if known.len() == 1 { "is" } else { "are" },
            known.iter().take(12).format("`, `"),
            if known.len() > 12 { " and more" } else { "" }
        ),
    };
    Error::Input(format!("there is no {kind} `{name:.200}`{hint}"))
}
