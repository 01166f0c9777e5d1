//! What `best` prints: the winner, its gain, and the lines to paste.

use super::document::{Document, Table, Tone};
use super::words::{features, some_of};
use crate::numbers::{count, counted, percent, quantity, signed};
use crate::oracle::cargo::knobs::Request;
use crate::space::Space;
use crate::study::Limit;
use crate::study::best::{Answer, Change, Winner};
use itertools::Itertools;
use serde_json::{Value, json};

/// The package that was built, for the lines to paste.
pub struct Package {
    pub name: String,
    pub version: String,
    pub profile: String,
    pub is_library: bool,
    /// Its default features, also those that the study keeps off.
    pub defaults: Vec<String>,
}

/// The default features that the winner drops, and the features that it adds.
fn difference(space: &Space, winner: &Winner, package: Option<&Package>) -> (Vec<String>, Vec<String>) {
    let written = package.into_iter().flat_map(|package| package.defaults.clone());
    let defaults = space.names(&space.defaults).into_iter().chain(written).unique().collect_vec();
    let chosen = space.names(&winner.config);
    let missing =
        |from: &[String], other: &[String]| from.iter().filter(|name| !other.contains(name)).cloned().collect_vec();
    let dropped = missing(&defaults, &chosen).into_iter().filter(|name| space.choice(name).is_none());
    (dropped.collect(), missing(&chosen, &defaults))
}

/// The features to ask Cargo for: none that another already implies.
fn request(space: &Space, winner: &Winner) -> Request {
    let mut names = space.names(&winner.config);
    for name in names.clone() {
        let others = names.iter().filter(|other| **other != name).cloned().collect_vec();
        let implied =
            others.iter().any(|other| space.find(other).is_some_and(|feature| feature.implies.contains(&name)));
        if implied && space.config(&others).is_ok_and(|config| config == winner.config) {
            names = others;
        }
    }
    Request::of(names)
}

fn flags(request: &Request, package: &Package) -> String {
    let list = (!request.features.is_empty()).then(|| ["--features".to_owned(), request.features.join(",")]);
    let words = std::iter::once("--no-default-features".to_owned())
        .chain(list.into_iter().flatten())
        .chain(request.profile_flags(&package.profile));
    super::shell_words(words)
}

fn manifest(request: &Request, package: &Package) -> String {
    let list = |names: Vec<&String>| toml::Value::from(names.into_iter().map(String::as_str).collect_vec());
    let mut lines = vec![
        "[features]".to_owned(),
        format!("default = {}", list(request.features.iter().filter(|name| *name != "default").collect())),
    ];
    if !request.profile.is_empty() {
        lines.push(format!("\n[profile.{}]", package.profile));
        lines.extend(request.profile.iter().map(|(key, value)| format!("{key} = {value}")));
    }
    if package.is_library {
        let own = list(request.features.iter().filter(|name| !name.contains('/')).collect());
        lines.push(format!("\n# Or, in a package that depends on it:\n# {} = {{ version = \"{}\", default-features = false, features = {own} }}", package.name, package.version));
    }
    lines.join("\n")
}

pub fn json(space: &Space, answer: &Answer, package: Option<&Package>) -> Value {
    let (winner, objective) = (answer.winner.as_ref(), &answer.objectives[0]);
    let pareto = answer.pareto.iter().map(|(config, values)| {
        let values: serde_json::Map<_, _> = answer
            .objectives
            .iter()
            .zip(values)
            .map(|(objective, value)| (objective.name.clone(), json!(value)))
            .collect();
        json!({ "features": space.names(config), "values": values })
    });
    let to_paste = winner.map(|winner| request(space, winner)).zip(package);
    json!({
        "features": winner.map(|winner| space.names(&winner.config)),
        "value": winner.map(|winner| winner.value),
        "metric": objective.name,
        "unit": objective.unit,
        "measured": answer.measured,
        "reused": answer.reused,
        "built": answer.built,
        "proven": answer.proven,
        "limit": answer.limit,
        "defaults": winner.and_then(|winner| winner.defaults).filter(|_| !space.is_table()),
        "against_defaults": winner.and_then(|winner| winner.against_defaults).filter(|_| !space.is_table()),
        "dropped": winner.map(|winner| difference(space, winner, package).0),
        "slower": winner.map(|winner| winner.slower.iter().map(|(name, change)| json!({ "metric": name, "change": change.change })).collect_vec()),
        "pareto": pareto.collect_vec(),
        "flags": to_paste.as_ref().map(|(request, package)| flags(request, package)),
        "manifest": to_paste.as_ref().map(|(request, package)| manifest(request, package)),
    })
}

pub fn document(title: &str, space: &Space, answer: &Answer, package: Option<&Package>, verified: bool) -> Document {
    let mut out = Document::default();
    let reused =
        if answer.reused > 0 { format!(", {} of them in an earlier run", count(answer.reused)) } else { String::new() };
    out.lead(
        Tone::Plain,
        format!("{title}:"),
        format!(
            "{}; {} measured{reused}.",
            counted(space.domain.size(), "valid configuration"),
            count(answer.measured)
        ),
    );
    let objective = &answer.objectives[0];
    out.heading(format!("{} ({} is better)", objective.name, if objective.sign > 0.0 { "lower" } else { "higher" }));
    let Some(winner) = &answer.winner else {
        let why = if answer.rejected > 0 { "meets the limits and passes --verify" } else { "meets the limits" };
        out.lead(
            Tone::Bad,
            "No winner:",
            format!(
                "no measured set {why}. {}",
                match answer.limit {
                    Some(Limit::Time) => "The time limit ran out; the next run goes on from here.",
                    _ if answer.exhaustive => "Every set was measured.",
                    _ => "Loosen them, or raise --budget.",
                }
            ),
        );
        return out;
    };
    let (lead, standing) = match (answer.exhaustive, answer.limit) {
        _ if answer.proven => ("Proven optimum:", "Every set that could win was measured."),
        (true, None | Some(Limit::Budget)) => (
            "Best found:",
            "Every set was measured, but for those that failed or seemed sure to, so little but noise could hide a better one.",
        ),
        (_, None) => (
            "Best found:",
            "It is not proven to be the optimum; the search stopped because more builds were unlikely to pay.",
        ),
        (_, Some(Limit::Budget)) => (
            "Best found:",
            "It is not proven to be the optimum; the budget ran out, and a larger --budget goes on from here.",
        ),
        (_, Some(Limit::Time)) => (
            "Best found:",
            "The time limit ran out before it was confirmed by measuring it again; the next run goes on from here.",
        ),
    };
    out.lead(
        Tone::Good,
        lead,
        format!("{} (measured), with {}", quantity(winner.value, &objective.unit), features(space, &winner.config)),
    );
    out.text(standing);
    if !space.is_table() {
        against_defaults(&mut out, space, winner, &objective.unit);
        changes(&mut out, difference(space, winner, package), verified);
    }
    if answer.objectives.len() > 1 {
        let titles = answer
            .objectives
            .iter()
            .map(|objective| format!("{} ", objective.name))
            .chain(["Pareto set: no measured set is better in every way".into()])
            .collect_vec();
        let row = |(config, values): &(_, Vec<f64>)| {
            values
                .iter()
                .zip(&answer.objectives)
                .map(|(value, objective)| quantity(*value, &objective.unit))
                .chain([features(space, config)])
                .collect()
        };
        out.table(Table { titles, ..Table::new(&[], answer.pareto.iter().map(row)) });
    }
    if let Some(package) = package {
        let request = request(space, winner);
        out.heading("To use it (nothing was changed)");
        let cpu = request
            .target_cpu
            .as_ref()
            .map_or(String::new(), |cpu| format!("RUSTFLAGS=\"$RUSTFLAGS -Ctarget-cpu={cpu}\" "));
        out.code(format!("{cpu}cargo build --profile {} {}", package.profile, flags(&request, package)));
        out.text("or in Cargo.toml:");
        out.code(manifest(&request, package));
    }
    out
}

fn against_defaults(out: &mut Document, space: &Space, winner: &Winner, unit: &str) {
    let show =
        |change: &Change, value: f64| signed(if change.relative { percent(value) } else { quantity(value, unit) });
    let name = if space.has_defaults { "the defaults" } else { "the set nearest to the defaults" };
    match winner.against_defaults.zip(winner.defaults) {
        _ if winner.config == space.defaults => {
            out.text(format!("That is {name}: nothing measured was clearly better."))
        }
        Some((change, defaults)) => {
            let interval = if change.low < change.high {
                format!(" (95% interval {} to {})", show(&change, change.low), show(&change, change.high))
            } else {
                String::new()
            };
            out.lead(
                Tone::Plain,
                format!("Against {name}:"),
                format!("{}{interval}, from {}.", show(&change, change.change), quantity(defaults, unit)),
            );
        }
        None => {}
    }
    if winner.ties > 0 {
        out.text(format!(
            "It ties with {}, and is the nearest of them to the defaults.",
            counted(winner.ties, "other set")
        ));
    }
    if !winner.slower.is_empty() {
        out.lead(
            Tone::Bad,
            "But worse for:",
            some_of(winner.slower.iter().map(|(name, change)| format!("{name} {}", show(change, change.change))), 12),
        );
    }
}

fn changes(out: &mut Document, (dropped, added): (Vec<String>, Vec<String>), verified: bool) {
    if !added.is_empty() {
        out.lead(Tone::Plain, "It adds:", added.join(", "));
    }
    if !dropped.is_empty() {
        let advice = if verified {
            "It passed --verify."
        } else {
            "It may be faster only because it does less; keep what you need with --require, or test it with --verify."
        };
        out.lead(Tone::Doubtful, "It drops default features:", format!("{}. {advice}", dropped.join(", ")));
    }
}
