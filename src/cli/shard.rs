//! `--shard` and `merge`.

use super::output::Output;
use crate::error::{At, Result, refuse};
use crate::numbers::counted;
use crate::report::document::{Document, Tone};
use crate::store::Store;
use crate::store::fingerprint::Fingerprint;
use crate::store::journal::{self, COMPARISONS, Header, MEASUREMENTS, SHARD, Shard};
use crate::study::gate::Comparisons;
use crate::study::ledger::{Plan, Record};
use crate::study::shard::{absorb, batches};
use itertools::Itertools;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use std::path::PathBuf;

/// The parts of a shard's fingerprint that a merged study does not have.
const OWN_PARTS: [&str; 3] = ["share", "seed", "settings"];

#[derive(Clone, Copy)]
pub struct Share {
    /// From 0.
    pub index: usize,
    pub count: usize,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines")]
pub struct ShardFlag {
    /// Measure only share M of N of the first --budget draws, for `merge`
    #[arg(long, value_name = "M/N", value_parser = parse_share)]
    pub shard: Option<Share>,
}

fn parse_share(text: &str) -> Result<Share, &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse::<usize>().ok()?, count.parse::<usize>().ok()?)));
    let valid = numbers.filter(|(index, count)| (1..=*count).contains(index) && *count <= 10_000);
    valid
        .map(|(index, count)| Share { index: index - 1, count })
        .ok_or("expected M/N with M from 1 to N and N at most 10,000, such as 2/4")
}

impl ShardFlag {
    /// The header of this shard's journal, or `header` itself outside a shard. A study has a plan, and the gate none.
    pub fn header(&self, header: Header, seed: u64, settings: &str, plan: Option<Plan>) -> Header {
        let Some(Share { index, count }) = self.shard else { return header };
        let values = [index.to_string(), seed.to_string(), format!("{count} {settings}")];
        let fingerprint = OWN_PARTS
            .iter()
            .zip(values)
            .fold(header.fingerprint, |fingerprint, (part, value)| fingerprint.with(part, value));
        Header { fingerprint, shard: Some(Shard { index, count, plan }), ..header }
    }
}

impl Share {
    pub fn finish(self, measured: usize, store: &Store, output: Output) -> Result<u8> {
        let name = format!("{}/{}", self.index + 1, self.count);
        let mut out = Document::default();
        out.lead(
            Tone::Plain,
            format!("Shard {name}:"),
            format!(
                "{} measured, in {}. Join the shards with `cargo fourier merge`.",
                counted(measured, "configuration"),
                store.dir.display()
            ),
        );
        output.show(|| json!({ "shard": name, "measured": measured }), || out).map(|()| 0)
    }
}

#[derive(clap::Args)]
pub struct MergeArgs {
    /// The --out folders of the shards
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// The folder to merge into; a later run with this --out gives the answer
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// What all shards of a study have in common.
fn common(header: &Header) -> Fingerprint {
    header.fingerprint.on_any_machine().without(OWN_PARTS[0])
}

/// What keeps two journals from being parts of one study.
fn differences(first: &Header, other: &Header) -> Vec<String> {
    let of_inputs =
        first.inputs.clone().zip(other.inputs.as_ref()).map_or(vec![], |(mut first, other)| first.join(other));
    common(first).differences(&common(other)).into_iter().chain(of_inputs.iter().map(ToString::to_string)).collect()
}

/// Where the merge goes, and what an earlier one left there. `header` gains that one's inputs.
fn earlier_merge<R: DeserializeOwned>(store: &Store, kind: &str, header: &mut Header) -> Result<(PathBuf, Vec<R>)> {
    for path in store.journals(kind, header)? {
        let (stored, records, _) = journal::read(&path)?;
        if differences(header, &stored).is_empty() {
            header.inputs.as_mut().zip(stored.inputs).map(|(own, other)| own.join(&other));
            return Ok((path, records));
        }
    }
    Ok((store.new_journal(kind, header), vec![]))
}

pub fn merge(MergeArgs { dirs, out }: MergeArgs, output: Output) -> Result<u8> {
    let mut shards: Vec<(PathBuf, Header)> = Vec::new();
    for dir in &dirs {
        let paths = if dir.is_dir() { journal::list(dir, SHARD)? } else { vec![] };
        let mut found: Vec<(PathBuf, Header)> = paths
            .into_iter()
            .map(|path| journal::read::<IgnoredAny>(&path).map(|(header, ..)| (path, header)))
            .try_collect()?;
        // A folder keeps the shards of earlier sources too; the newest says which are meant.
        if let Some((_, newest)) = found.last().cloned() {
            found.retain(|(_, header)| differences(&newest, header).is_empty());
            found = found.into_iter().rev().unique_by(|(_, header)| header.fingerprint.id()).collect();
        }
        if found.is_empty() {
            output.volume().say("Warning", &format!("{} holds no shard", dir.display()));
        }
        shards.extend(found);
    }
    shards.sort_by_key(|(_, header)| header.shard.as_ref().map(|shard| shard.index));
    let Some((first_path, first @ Header { shard: Some(shard), .. })) = shards.first() else {
        refuse!("no folder holds a shard; make them with --shard M/N")
    };
    let mut joined = first.clone();
    for (path, other) in &shards {
        let differences = differences(&joined, other);
        if !differences.is_empty() {
            refuse!(
                "{} and {} are not shards of one study; these differ: {}",
                first_path.display(),
                path.display(),
                differences.iter().take(5).format(", ")
            );
        }
        joined.inputs.as_mut().zip(other.inputs.as_ref()).map(|(own, other)| own.join(other));
    }
    let fingerprint = OWN_PARTS.iter().fold(common(first), |fingerprint, part| fingerprint.without(part));
    let header = Header { inputs: joined.inputs, ..Header::new(fingerprint) };
    let store = Store::open(&out)?;
    let paths = shards.iter().map(|(path, _)| path).collect_vec();
    let measured = match &shard.plan {
        Some(plan) => merge_study(&store, header, plan, &paths)?,
        None => merge_gate(&store, header, &paths)?,
    };
    for log in dirs
        .iter()
        .filter(|dir| dir.canonicalize().ok() != out.canonicalize().ok())
        .flat_map(|dir| std::fs::read_dir(dir.join(crate::store::LOGS)))
        .flatten()
        .flatten()
    {
        std::fs::create_dir_all(store.logs())
            .and_then(|()| std::fs::copy(log.path(), store.logs().join(log.file_name())))
            .at(store.logs())?;
    }
    let present = shards.iter().filter_map(|(_, header)| Some(header.shard.as_ref()?.index)).collect_vec();
    let missing = (0..shard.count).filter(|index| !present.contains(index)).map(|index| index + 1).collect_vec();
    let mut document = Document::default();
    let gap = if missing.is_empty() {
        String::new()
    } else {
        format!(" It will first measure what is missing, from shard {}.", missing.iter().format(", "))
    };
    let next = format!(
        "Run the shards' command with `--out {}` and without --shard and --budget for the answer.",
        out.display()
    );
    document.lead(Tone::Plain, "Merged:", format!("{}. {next}{gap}", counted(measured, "configuration")));
    output.show(|| json!({ "measured": measured, "shards": shard.count, "missing": missing }), || document).map(|()| 0)
}

fn merge_study(store: &Store, mut header: Header, plan: &Plan, shards: &[&PathBuf]) -> Result<usize> {
    let (path, mut merged) = earlier_merge::<Record>(store, MEASUREMENTS, &mut header)?;
    if merged.is_empty() {
        merged = batches(plan);
    }
    // Other draws would be a second attempt at one certificate.
    let drawn = merged.iter().flat_map(|record| if let Record::Plan(plan) = record { &plan.drawn[..] } else { &[] });
    if !drawn.take(plan.drawn.len()).eq(&plan.drawn) {
        refuse!("{} already holds a merged study with another seed or budget; pass another --out", store.dir.display());
    }
    for path in shards {
        absorb(&mut merged, &journal::read(path)?.1)?;
    }
    merged.push(Record::Merged);
    journal::write(&path, &header, &merged)?;
    Ok(merged.iter().filter(|record| matches!(record, Record::Outcome { .. })).count())
}

fn merge_gate(store: &Store, mut header: Header, shards: &[&PathBuf]) -> Result<usize> {
    let (path, earlier) = earlier_merge(store, COMPARISONS, &mut header)?;
    let mut merged = Comparisons::from_iter(earlier);
    for path in shards {
        // The first run of a pair stands, so a shard that was run twice gets no second chance.
        for (pair, comparison) in Comparisons::from_iter(journal::read(path)?.1) {
            merged.entry(pair).or_insert(comparison);
        }
    }
    journal::write(&path, &header, &merged.iter().collect_vec()).map(|()| merged.len())
}
