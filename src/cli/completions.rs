//! `completions`.

use clap_complete::Shell;

pub const HELP: &str = "\
To install:
  cargo fourier completions bash > ~/.local/share/bash-completion/completions/cargo-fourier
  cargo fourier completions zsh > ~/.zfunc/_cargo-fourier      (a folder in $fpath)
  cargo fourier completions fish > ~/.config/fish/completions/cargo-fourier.fish

The script completes `cargo-fourier`. Cargo's own completions pass `cargo fourier` on to it in zsh, and in bash with
bash-completion 2.12 or later.";

pub fn script(program: clap::Command, shell: Shell) -> String {
    // clap's bash script cannot find the commands of a program with a hyphen in its name.
    let name = if shell == Shell::Bash { "cargo_fourier" } else { "cargo-fourier" };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program.name(name), name, &mut script);
    String::from_utf8_lossy(&script).replace(" cargo_fourier\n", " cargo-fourier\n")
}
