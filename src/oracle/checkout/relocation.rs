//! Absolute paths into the repository would lead the base to the working tree, so they are pointed at its copy.

use crate::error::{At, Result};
use crate::oracle::process::link;
use itertools::Itertools;
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

/// Longer files are data.
const LONGEST_REWRITTEN: u64 = 1 << 20;

pub struct Relocation {
    repository: PathBuf,
    copy: PathBuf,
    /// Any spelling of the repository's path, with what stands before it and the next part after it.
    pattern: Regex,
}

/// The repository's path as the shell spells it, which may lead through a link.
fn as_in_shell(repository: &Path) -> Option<PathBuf> {
    let typed = PathBuf::from(std::env::var_os("PWD")?);
    typed.ancestors().find(|dir| dir.canonicalize().is_ok_and(|dir| dir == repository)).map(PathBuf::from)
}

impl Relocation {
    pub fn new(repository: &Path, copy: &Path) -> Relocation {
        let spellings = [repository.to_owned()].into_iter().chain(as_in_shell(repository));
        let mut spellings = spellings.map(|path| regex::escape(&path.to_string_lossy()).replace(' ', r"\\? "));
        let pattern = format!(r"(^|[^\w./-]|-[A-Za-z]|file://)({})(/[\w.+-]*|$|\b{{end-half}})", spellings.join("|"));
        Relocation {
            repository: repository.into(),
            copy: copy.into(),
            pattern: Regex::new(&pattern).expect("the paths are escaped"),
        }
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.pattern.replace_all(text, |found: &Captures| {
            let (whole, [before, path, next]) = found.extract();
            let goes_on = next.is_empty() && text[found.get_match().end()..].starts_with(['-', '.']);
            // `/app` or `/src` may be a route or the end of another path, unless a file in it follows.
            let is_plain = self.repository.iter().count() > 2 || next.len() > 1 && self.copy.join(&next[1..]).exists();
            if goes_on || next == "/.." || !is_plain {
                return whole.to_owned();
            }
            let copy = self.copy.to_string_lossy();
            format!("{before}{}{next}", if path.contains("\\ ") { copy.replace(' ', "\\ ").into() } else { copy })
        })
    }

    /// Rewrites the links and the text files among these files of the copy.
    pub fn files<'a>(&self, files: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        for path in files {
            let (path, metadata) = (path.as_path(), path.symlink_metadata().at(path)?);
            if metadata.is_symlink() {
                if let Ok(inside) = fs::read_link(path).at(path)?.strip_prefix(&self.repository) {
                    link(&self.copy.join(inside), path)?;
                }
            } else if metadata.is_file()
                && metadata.len() <= LONGEST_REWRITTEN
                && let Ok(text) = fs::read_to_string(path)
                && let Cow::Owned(moved) = self.text(&text)
                && !text.contains('\0')
            {
                let write = || {
                    fs::remove_file(path)?;
                    fs::write(path, moved)?;
                    fs::File::open(path)?.set_modified(metadata.modified()?)?;
                    fs::set_permissions(path, metadata.permissions())
                };
                write().at(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_paths_into_the_repository_move() {
        let relocation = super::Relocation::new("/home/my app".as_ref(), "/copy/home/my app".as_ref());
        let moved = r#"sh "/home/my app/b.sh" -I/home/my\ app:/home/my app"#;
        assert_eq!(relocation.text(moved), moved.replace("/home", "/copy/home"));
        let others = "/x/home/my app/a /home/my app2 /home/my app-old/a /home/my app/../data";
        assert_eq!(relocation.text(others), others);
    }
}
