//! The files and variables that arguments, shell commands and Rust code name.

use crate::oracle::process::{Environment, variable_in};
use itertools::Itertools;
use regex::{Captures, Regex};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Longer files are data, whatever they are called.
const LONGEST_SCANNED: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Mentions {
    /// Whatever could be a path. It need not exist.
    pub paths: Vec<PathBuf>,
    /// Where a shell sends output.
    pub written: Vec<PathBuf>,
    pub variables: Vec<String>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// A word, and the value in it if it is `--flag=value` or `@file`.
fn with_value(word: &str) -> impl Iterator<Item = &str> {
    [word].into_iter().chain(word.split_once(['=', '@']).map(|(_, value)| value)).filter(|word| !word.is_empty())
}

pub fn in_arguments(dir: &Path, arguments: &[String]) -> Mentions {
    let paths = arguments.iter().flat_map(|argument| with_value(argument)).map(|word| dir.join(word)).collect();
    Mentions { paths, ..Mentions::default() }
}

/// For a script that runs in `dir`. Variables in paths are replaced by their values.
pub fn in_shell(dir: &Path, script: &str, environment: &Environment) -> Mentions {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(>\s*)?((?:"[^"]*"|'[^']*'|\\.|[^\s;&|<>()`"'\\])+)"#));
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{?([A-Za-z_]\w*)\}?|^~"));
    let value = |found: &Captures| match found.get(1).map_or("HOME", |name| name.as_str()) {
        "PWD" => dir.display().to_string(),
        name => variable_in(environment, name)
            .map_or_else(|| found[0].to_owned(), |value| value.to_string_lossy().into_owned()),
    };
    let mut mentions = Mentions::default();
    for found in WORD.captures_iter(script) {
        let word = shlex::split(&found[2]).unwrap_or_default().concat();
        // A quoted word may be a command of its own.
        let parts = word.split(|c: char| c.is_whitespace() || "();".contains(c));
        let words = parts.chain([&*word]).unique().flat_map(with_value);
        let paths = words.map(|word| dir.join(&*VARIABLE.replace_all(word, value)));
        if found.get(1).is_some() { &mut mentions.written } else { &mut mentions.paths }.extend(paths);
    }
    mentions.paths.retain(|path| !mentions.written.contains(path));
    let variables = VARIABLE.captures_iter(script).filter_map(|found| Some(found.get(1)?.as_str().to_owned()));
    mentions.variables = variables.filter(|name| name != "PWD").collect();
    mentions
}

/// For code that runs in `dir`: its string literals as paths or variables. A variable's value may be a path too.
pub fn in_rust(dir: &Path, code: &str) -> Mentions {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(var(?:_os)?\(\s*)?"([\w./+-]{1,200})""#));
    let mut mentions = Mentions::default();
    for found in LITERAL.captures_iter(code) {
        let text = &found[2];
        let is_in_capitals = text.len() > 2
            && text.starts_with(char::is_uppercase)
            && text.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        if found.get(1).is_some() || is_in_capitals {
            mentions.variables.push(text.to_owned());
            mentions.paths.extend(std::env::var_os(text).map(|value| dir.join(value)));
        }
        // A leading slash may follow `env!("CARGO_MANIFEST_DIR")`.
        mentions.paths.extend([Some(text), text.strip_prefix('/')].into_iter().flatten().map(|path| dir.join(path)));
    }
    mentions
}

/// What a file of Rust code or a shell script mentions. Any other file mentions nothing.
pub fn in_file(dir: &Path, path: &Path, environment: &Environment) -> Mentions {
    let is_short = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LONGEST_SCANNED);
    let text = is_short.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("rs") => in_rust(dir, &text),
        extension if extension == Some("sh") || text.starts_with("#!") => in_shell(dir, &text, environment),
        _ => Mentions::default(),
    }
}
