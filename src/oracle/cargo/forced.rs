//! Features that something else turns on, so that turning them off changes nothing in the build.

use super::project::{Project, folder_of};
use super::resolver::{Entry, Node, Resolver, key};
use super::target::{Target, TargetKind};
use crate::attempt::Unmeasurable;
use crate::error::Result;
use crate::oracle::inputs::listing::code_files;
use crate::space::Definition;
use cargo_metadata::{Dependency, DependencyKind, Package, PackageId};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

/// Finds the forced features, and stops varying those that would change nothing at all.
pub fn find_unmeasurable(project: &Project, target: &Target, definition: &mut Definition) -> Result<Vec<Unmeasurable>> {
    let (resolver, root) = (Resolver(&project.metadata), &project.package);
    let always =
        definition.features.iter().filter(|feature| feature.always).map(|feature| feature.name.clone()).collect_vec();
    let with_tests = matches!(target.kind, TargetKind::Bench | TargetKind::Example);
    let edges = if with_tests { "--edges=normal,dev,no-proc-macro" } else { "--edges=normal,no-proc-macro" };
    let tree = project.cargo_with("tree", &always).args([edges, "--prefix=none", "--format=|{f}|{p}"]).read()?;
    let mut always_built_with: HashMap<String, Vec<&str>> = HashMap::new();
    for (features, package) in tree.lines().filter_map(|line| line.strip_prefix('|')?.split_once('|')) {
        always_built_with.entry(package.split(' ').take(2).join(" ")).or_default().extend(features.split(','));
    }
    let built_with = |package: &Package| always_built_with.get(&format!("{} v{}", package.name, package.version));
    let is_present = |package: &Package| built_with(package).is_some();
    let intended: BTreeSet<Node> = always.iter().flat_map(|name| resolver.turned_on(root, name, &is_present)).collect();
    let is_on = |&(id, name): &Node| built_with(&project.metadata[id]).is_some_and(|features| features.contains(&name));
    // A normal dependency comes first: what it forces stays forced without the others.
    let dependencies =
        root.dependencies.iter().filter(|dependency| !dependency.optional).sorted_by_key(|dependency| match dependency
            .kind
        {
            DependencyKind::Normal => 0,
            DependencyKind::Development if with_tests => 1,
            _ => 2,
        });
    let dependencies =
        dependencies.map(|dependency| (dependency, resolver.brought_by(root, dependency, &is_present))).collect_vec();
    let mut code = Code::default();
    let mut found = Vec::new();
    for feature in definition
        .features
        .iter_mut()
        .filter(|feature| feature.varied && !feature.always && !feature.name.contains('='))
    {
        let name = feature.name.clone();
        let (forced, free): (Vec<Node>, Vec<Node>) = resolver
            .turned_on(root, &name, &is_present)
            .into_iter()
            .filter(|node| !intended.contains(node))
            .partition(is_on);
        let own = |&(id, feature): &Node| {
            *id == root.id && feature == name
                || name.split_once('/').is_some_and(|(dependency, wanted)| {
                    feature == wanted && resolver.direct(root, dependency).is_ok_and(|package| package.id == *id)
                })
        };
        let itself = forced.iter().copied().find(own);
        // What it only reaches through another feature of the package is that feature's concern.
        let inherited: BTreeSet<Node> =
            feature.implies.iter().flat_map(|other| resolver.turned_on(root, other, &is_present)).collect();
        let mut matters = |&(id, name): &Node| code.reads(&project.metadata[id], name);
        let Some(node) =
            itself.or_else(|| forced.iter().copied().filter(|node| !inherited.contains(node)).find(&mut matters))
        else {
            continue;
        };
        let whole = itself.is_some() || !free.iter().any(matters);
        let cause = dependencies.iter().find(|(_, brought)| brought.contains(&node)).map(|(dependency, _)| *dependency);
        // What a normal dependency forces is forced for the package's users too, so the effect measured is the true one.
        if whole || cause.is_none_or(|dependency| dependency.kind != DependencyKind::Normal) {
            (feature.varied, feature.always) = (!whole, itself.is_some());
            found.push(Unmeasurable { feature: name.clone(), partly: !whole, reason: explain(project, node, cause) });
        }
    }
    Ok(found)
}

fn explain(project: &Project, (id, feature): Node, cause: Option<&Dependency>) -> String {
    let owner = &project.metadata[id];
    let what = if *id == project.package.id { "it".to_owned() } else { format!("{}/{feature}", owner.name) };
    let Some(dependency) = cause else {
        return format!(
            "{what} is forced on by another package; `cargo tree -e features -i {}` shows which",
            owner.name
        );
    };
    let is_member =
        project.metadata.workspace_packages().iter().any(|member| member.name == dependency.name && member.id != *id);
    let way_out = match dependency.kind {
        _ if owner.name == dependency.name => "declare it with `default-features = false` and without that feature",
        DependencyKind::Development => {
            "turn off that dependency's features, or measure a --bin, which has no dev-dependencies under resolver 2"
        }
        DependencyKind::Build => "set `resolver = \"2\"`, which keeps build-dependencies apart",
        _ => "make that package ask for the feature only behind a feature of its own",
    };
    let kind = match dependency.kind {
        DependencyKind::Development => "dev-dependency",
        DependencyKind::Build => "build-dependency",
        _ => "dependency",
    };
    format!(
        "{what} is forced on by the {kind} `{}`{}; {way_out}",
        key(dependency),
        if is_member { ", a workspace member" } else { "" }
    )
}

/// The Rust code of packages, read once each.
#[derive(Default)]
struct Code(HashMap<PackageId, String>);

impl Code {
    /// Whether a feature may do anything besides turning others on.
    fn reads(&mut self, package: &Package, feature: &str) -> bool {
        let code = self.0.entry(package.id.clone()).or_insert_with(|| {
            let files = code_files(folder_of(package)).collect_vec();
            let is_own = |path: &&PathBuf| {
                path.ancestors()
                    .map(|dir| dir.join("Cargo.toml"))
                    .find(|manifest| manifest.exists())
                    .is_some_and(|manifest| manifest == package.manifest_path)
            };
            files
                .iter()
                .filter(|path| !path.ends_with("Cargo.toml"))
                .filter(is_own)
                .filter_map(|path| std::fs::read_to_string(path).ok())
                .join("\n")
        });
        let entries = package.features.get(feature).map_or(&[][..], Vec::as_slice);
        entries.is_empty()
            || entries.iter().any(|entry| matches!(Entry::parse(entry), Entry::Dependency(_)))
            || code.contains(&format!("\"{feature}\""))
            || code.contains(&format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_")))
    }
}
