//! `--verify`: the user's own check of a feature set.

use crate::error::Result;
use crate::fingerprint::short_hash;
use crate::oracle::command::for_features;
use crate::oracle::inputs::listing::{code_files, is_empty_file};
use crate::oracle::inputs::{Input, Inputs, Role, Scope, mentions};
use crate::oracle::process::RunOptions;
use crate::progress::{Event, Observer};
use crate::space::Config;
use crate::subject::{Place, Subject};
use std::time::Instant;

pub fn passes(
    subject: &Subject,
    script: &str,
    config: &Config,
    deadline: Option<Instant>,
    observer: &Observer,
) -> Result<bool> {
    let features = subject.space.names(config);
    observer.tell(Event::Verifying);
    let invocation = for_features(&subject.place.root, script, &features).within(&subject.place.environment);
    let failure = invocation.run(RunOptions { deadline, ..RunOptions::default() })?.succeeded().err();
    let passed = failure.is_none();
    observer.tell(Event::Verified { features, failure: failure.map(|failure| failure.reason) });
    Ok(passed)
}

/// A hash of the user's check, and of the files and variables that it or the package's tests name.
pub fn identity(subject: &Subject, script: &str) -> Result<String> {
    let Place { root, environment, .. } = &subject.place;
    let inputs = Inputs::new(root, Scope::default())?;
    let named = inputs.add_mentions(mentions::in_shell(root, script, environment), Role::MaybeRun);
    for file in named.into_iter().chain(code_files(&root.join("tests"))) {
        inputs.add_mentions(mentions::in_file(root, &file, environment), Role::MaybeRun);
    }
    // An empty file is a marker or a log.
    let read =
        inputs.snapshot().filtered(|input, _| !matches!(input, Input::Path(path) if is_empty_file(&root.join(path))));
    Ok(short_hash(serde_json::json!([script, read]).to_string().as_bytes()))
}
