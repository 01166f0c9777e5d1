//! What a job is pointed at: from settings to a space, and to the oracle that measures over it.

mod open;
mod oracle;
mod provenance;

pub use open::read_table;
pub use oracle::Side;

use crate::attempt::Unmeasurable;
use crate::error::Result;
use crate::metric::Kind;
use crate::oracle::RequestedMetrics;
use crate::oracle::cargo::features::MayBeAbsent;
use crate::oracle::cargo::project::Project;
use crate::oracle::cargo::target::Target;
use crate::oracle::process::Environment;
use crate::oracle::table::Table;
use crate::settings::Settings;
use crate::space::Space;
use crate::store::Store;
use std::path::PathBuf;

/// Where the options come from.
pub enum Source {
    Table(Box<Table>),
    /// A feature model, which only a command can measure.
    Dimacs,
    /// With no target, only a command can measure it.
    Package(Box<Project>, Option<Target>),
}

/// Where programs run, and with what.
pub struct Place {
    /// The package's folder, or the one that stands in for it. Commands run here.
    pub root: PathBuf,
    /// Where a bin or an example runs.
    pub run_dir: PathBuf,
    pub environment: Environment,
}

pub struct Subject {
    /// With those from files.
    pub settings: Settings,
    pub title: String,
    /// The name of its default output folder.
    folder_name: String,
    pub place: Place,
    pub source: Source,
    pub space: Space,
    pub unmeasurable: Vec<Unmeasurable>,
    pub requested: RequestedMetrics,
    may_be_absent: MayBeAbsent,
}

impl Subject {
    pub fn project(&self) -> Option<&Project> {
        if let Source::Package(project, _) = &self.source { Some(project) } else { None }
    }

    pub fn target(&self) -> Option<&Target> {
        if let Source::Package(_, target) = &self.source { target.as_ref() } else { None }
    }

    /// What `size` is the size of, if we take it and it is wanted.
    pub fn size_of(&self) -> Option<String> {
        self.target().filter(|_| self.requested.has(Kind::Size)).map(|target| target.product.words().into())
    }

    /// Metrics that are recorded because they are free, though nobody asked for them.
    pub fn unwanted(&self) -> Vec<String> {
        let has_free_size = self.target().is_some() && !self.requested.has(Kind::Size);
        Vec::from_iter(has_free_size.then(|| Kind::Size.name().to_owned()))
    }

    pub fn open_store(&self) -> Result<Store> {
        Store::chosen_or_default(self.settings.effort.out.as_deref(), &self.place.root, &self.folder_name)
    }
}
