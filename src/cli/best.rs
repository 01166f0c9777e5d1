//! `best`.

use super::output::Output;
use super::settings::Settings;
use super::study::{check_metrics, in_session, save};
use super::subject::{Source, Subject};
use crate::error::Result;
use crate::inputs::listing::{code_files, is_empty_file};
use crate::inputs::{Input, Inputs, Role, Scope, mentions, short_hash};
use crate::oracle::cargo::target::Kind;
use crate::oracle::command::for_features;
use crate::oracle::process::Watch;
use crate::report::best::{self, Package};
use crate::report::progress::Progress;
use crate::space::{Config, Formula, split_among};
use crate::store::journal::Header;
use crate::store::{MODEL, Store};
use crate::study::best::{Bound, Question, Verify};
use itertools::Itertools;

/// The search stops by itself long before this, unless there are very many options.
const BUDGET: usize = 300;

#[derive(clap::Args)]
pub struct BestArgs {
    /// Features that the winner must have
    #[arg(long, value_name = "FEATURES")]
    require: Vec<String>,
    /// Features that the winner must not have
    #[arg(long, value_name = "FEATURES")]
    forbid: Vec<String>,
    /// A bound on another metric, such as 'size<=2MB'; repeatable
    #[arg(long, value_name = "BOUND")]
    limit: Vec<Bound>,
    /// A shell command that the winner must pass, such as 'cargo test --no-default-features --features {features}'
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

/// Whether the user's check passes.
fn verify(subject: &Subject, script: &str, config: &Config, progress: &Progress) -> Result<bool> {
    let features = subject.space.names(config);
    progress.doing("running --verify");
    let result = for_features(&subject.root, script, &features).run(Watch::default())?.succeeded();
    let said = result.as_ref().map_or_else(|failure| failure.reason.as_str(), |_| "passed");
    progress.say("Verifying", &format!("[{}]: {said}", features.join(",")));
    Ok(result.is_ok())
}

/// A hash of the user's check, and of the files and variables that it or the package's tests name.
fn identity(subject: &Subject, script: &str) -> Result<String> {
    let (root, environment) = (&subject.root, &subject.environment);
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

/// What the lines to paste need to know of the package.
fn package(subject: &Subject) -> Option<Package> {
    let Source::Package(project, target) = &subject.source else { return None };
    let defaults = project.package.features.get("default").into_iter().flatten();
    let profile = project.flags.profile.clone().filter(|profile| profile != "bench");
    Some(Package {
        name: project.package.name.to_string(),
        version: project.package.version.to_string(),
        defaults: defaults.filter(|name| subject.space.has(name)).cloned().collect(),
        profile: profile.unwrap_or_else(|| "release".into()),
        is_library: project.only_target(&[Kind::Lib]).is_ok()
            && target.as_ref().is_none_or(|target| target.kind != Kind::Bin),
    })
}

pub fn run(args: BestArgs, output: Output) -> Result<u8> {
    let volume = output.volume();
    let mut subject =
        Subject::open(args.settings, &args.limit.iter().map(|bound| bound.metric.clone()).collect_vec(), volume)?;
    let fingerprint = subject.fingerprint()?;
    let (space, flags) = (&subject.space, &subject.settings.metrics);
    let literals = [(&args.require, true), (&args.forbid, false)].into_iter().flat_map(|(lists, on)| {
        split_among(lists, |name| space.has(name)).map(move |name| Formula::literal(name.to_owned(), on))
    });
    let rule = space.resolve(&Formula::All(literals.collect()))?;
    let question =
        Question { metrics: flags.metric.clone(), also_unnamed: flags.metric.is_empty(), rule, bounds: args.limit };
    let id = args.verify.as_ref().map(|script| identity(&subject, script)).transpose()?;
    let store = Store::open(&subject.out_dir()?)?;
    let ((answer, model), origin) =
        in_session(&subject, &store, &Header::new(fingerprint), volume, |session, progress| {
            let script = args.verify.as_deref();
            let mut passes = |config: &Config| verify(&subject, script.unwrap_or_default(), config, progress);
            session.budget = subject.settings.effort.budget.map_or(BUDGET, usize::from);
            let answer = session.best(&question, id.map(|id| Verify { id, passes: &mut passes }))?;
            check_metrics(&subject, session)?;
            // A study's model is the better one, and may be certified.
            let has_study = session.ledger.plans().iter().any(|(plan, _)| plan.purpose.is_empty())
                && store.dir.join(MODEL).exists();
            let model = (!has_study && !store.has_certified_model()).then(|| session.estimated_in_time(answer.reused));
            Ok((answer, model.transpose()?.flatten()))
        })?;
    if let Some(model) = model {
        save(&subject.label(model, origin), &store, volume)?;
    }
    let package = package(&subject);
    let mut document = best::document(&subject.title, space, &answer, package.as_ref(), args.verify.is_some());
    if let Some(what) = subject.size_of() {
        document.text(crate::report::words::size_of(what));
    }
    crate::report::gaps::unmeasurable(&mut document, &subject.unmeasurable);
    output.show(|| best::json(space, &answer, package.as_ref()), || document)?;
    Ok(if answer.winner.is_some() && answer.limit != Some(crate::study::Limit::Time) { 0 } else { 3 })
}
