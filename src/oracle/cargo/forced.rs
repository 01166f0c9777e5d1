//! Features that something else turns on, so that turning them off changes nothing in the build.

use super::project::{Project, folder_of};
use super::resolver::{Entry, PackageFeature, Resolver, key};
use super::target::{Target, TargetKind};
use crate::attempt::Unmeasurable;
use crate::error::Result;
use crate::oracle::inputs::listing::code_files;
use crate::space::{Definition, Feature};
use cargo_metadata::{Dependency, DependencyKind, Package, PackageId};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

/// The features that Cargo builds each package with, when only those that are always on are asked for.
struct SmallestBuild(HashMap<String, Vec<String>>);

impl SmallestBuild {
    fn of(project: &Project, always: &[String], with_dev_dependencies: bool) -> Result<SmallestBuild> {
        let edges =
            if with_dev_dependencies { "--edges=normal,dev,no-proc-macro" } else { "--edges=normal,no-proc-macro" };
        let tree = project.cargo_with("tree", always).args([edges, "--prefix=none", "--format=|{f}|{p}"]).read()?;
        let mut by_package: HashMap<String, Vec<String>> = HashMap::new();
        for (features, package) in tree.lines().filter_map(|line| line.strip_prefix('|')?.split_once('|')) {
            let name_and_version = package.split(' ').take(2).join(" ");
            by_package.entry(name_and_version).or_default().extend(features.split(',').map(str::to_owned));
        }
        Ok(SmallestBuild(by_package))
    }

    fn features(&self, package: &Package) -> Option<&Vec<String>> {
        self.0.get(&format!("{} v{}", package.name, package.version))
    }
}

/// The dependencies that are always there. A normal one comes first: what it forces stays forced without the others.
fn required_dependencies(package: &Package, with_dev_dependencies: bool) -> impl Iterator<Item = &Dependency> {
    let required = package.dependencies.iter().filter(|dependency| !dependency.optional);
    required.sorted_by_key(|dependency| match dependency.kind {
        DependencyKind::Normal => 0,
        DependencyKind::Development if with_dev_dependencies => 1,
        _ => 2,
    })
}

/// Whether `node` is the very feature that an option's name stands for: the package's own, or `DEP/FEATURE`.
fn is_named(project: &Project, name: &str, (id, feature): PackageFeature) -> bool {
    let is_the_dependency = |dependency| {
        Resolver(&project.metadata).direct(&project.package, dependency).is_ok_and(|package| package.id == *id)
    };
    *id == project.package.id && feature == name
        || name.split_once('/').is_some_and(|(dependency, wanted)| feature == wanted && is_the_dependency(dependency))
}

/// Finds the forced features, and stops varying those that would change nothing at all.
pub fn find_unmeasurable(project: &Project, target: &Target, definition: &mut Definition) -> Result<Vec<Unmeasurable>> {
    let (resolver, root) = (Resolver(&project.metadata), &project.package);
    let always =
        definition.features.iter().filter(|feature| feature.always).map(|feature| feature.name.clone()).collect_vec();
    let with_dev_dependencies = matches!(target.kind, TargetKind::Bench | TargetKind::Example);
    let smallest = SmallestBuild::of(project, &always, with_dev_dependencies)?;
    let is_present = |package: &Package| smallest.features(package).is_some();
    let is_always_built = |&(id, name): &PackageFeature| {
        smallest.features(&project.metadata[id]).is_some_and(|on| on.iter().any(|other| other == name))
    };
    let intended: BTreeSet<PackageFeature> =
        always.iter().flat_map(|name| resolver.turned_on(root, name, &is_present)).collect();
    let brought_by_dependency = required_dependencies(root, with_dev_dependencies)
        .map(|dependency| (dependency, resolver.brought_by(root, dependency, &is_present)))
        .collect_vec();

    let (mut code, mut found) = (Code::default(), Vec::new());
    let is_varied_feature = |feature: &&mut Feature| feature.varied && !feature.always && !feature.name.contains('=');
    for feature in definition.features.iter_mut().filter(is_varied_feature) {
        let name = feature.name.clone();
        let reached = resolver.turned_on(root, &name, &is_present).into_iter().filter(|node| !intended.contains(node));
        let (forced, free): (Vec<PackageFeature>, Vec<PackageFeature>) = reached.partition(is_always_built);
        let itself = forced.iter().copied().find(|&node| is_named(project, &name, node));
        // What it only reaches through another feature of the package is that feature's concern.
        let inherited: BTreeSet<PackageFeature> =
            feature.implies.iter().flat_map(|other| resolver.turned_on(root, other, &is_present)).collect();
        let mut matters = |&(id, name): &PackageFeature| code.reads(&project.metadata[id], name);
        let mut reached_directly = forced.iter().copied().filter(|node| !inherited.contains(node));
        let Some(node) = itself.or_else(|| reached_directly.find(&mut matters)) else { continue };
        let is_wholly_forced = itself.is_some() || !free.iter().any(matters);
        let cause = brought_by_dependency.iter().find(|(_, brought)| brought.contains(&node)).map(|(cause, _)| *cause);
        // What a normal dependency forces is forced for the package's users too, so the effect measured is the true one.
        if is_wholly_forced || cause.is_none_or(|dependency| dependency.kind != DependencyKind::Normal) {
            (feature.varied, feature.always) = (!is_wholly_forced, itself.is_some());
            let reason = explain(project, node, cause);
            found.push(Unmeasurable { feature: name.clone(), partly: !is_wholly_forced, reason });
        }
    }
    Ok(found)
}

fn explain(project: &Project, (id, feature): PackageFeature, cause: Option<&Dependency>) -> String {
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
