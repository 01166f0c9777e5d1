//! Slips on the command line, and completions.

use crate::support::{Ran, Sandbox, empty_features};

#[test]
fn flags_may_stand_before_the_command_and_a_misspelt_one_gets_the_nearest() {
    let sandbox = Sandbox::package(&empty_features("a space"));
    assert_eq!(sandbox.run("-p app --skip space space --json").json()["space"]["size"], "2");
    sandbox.run("-q bset").exits(2).says("there is no command `bset`; the nearest is `best`");
    sandbox.run("space best").exits(2).says("unexpected argument 'best'");
    sandbox.run("space -F elephant").exits(2).says("there is no feature `elephant`; there are");
    sandbox.run("--gamma 15%").exits(2).says("a number between 0 and 1");
    assert!(!sandbox.run("--release").exits(2).stderr.contains("-- --release"));
}

#[test]
fn bash_completes_the_flags_of_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.run("completions bash").exits(0).stdout);
    let session = "source ./script; read -a words <<< $(complete -p cargo-fourier); COMP_WORDS=(cargo-fourier best --req); \
                   COMP_CWORD=2; ${words[${#words[@]}-2]} cargo-fourier --req best; echo ${COMPREPLY[*]}";
    let completed = Ran::of(std::process::Command::new("bash").args(["-c", session]).current_dir(&sandbox.root));
    assert_eq!(completed.stdout, "--require\n");
}
