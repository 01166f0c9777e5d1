//! What users read: reports for the terminal, the browser and CI, JSON, and progress.

pub mod best;
pub mod document;
pub mod export;
pub mod gaps;
pub mod gate;
mod guarantee;
mod history;
pub mod json;
mod overview;
pub mod page;
pub mod progress;
pub mod space;
pub mod summary;
pub mod words;

/// A command to paste into a shell, with quotes only where they are needed.
fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_,./+=%:".contains(c));
    let quote = |word: &str| {
        if is_plain(word) { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
    };
    itertools::join(words.into_iter().map(|word| quote(word.as_ref())), " ")
}
