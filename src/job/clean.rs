//! Frees the disk that builds take.

use crate::error::{At, Result};
use crate::oracle::cargo::BuildsLock;
use crate::oracle::cargo::project::Project;
use crate::oracle::checkout;
use crate::progress::Observer;
use crate::settings::{CargoSettings, Settings};
use std::path::PathBuf;

/// Removes our builds of a package, and keeps its measurements. Gives the folder that held the builds.
pub fn clean(cargo: CargoSettings, observer: &Observer) -> Result<PathBuf> {
    let project = Project::open(&cargo)?;
    let (settings, _) = Settings { cargo, ..Settings::default() }.over_project(&project)?;
    let builds = project.with_settings(settings.cargo).work_dir()?;
    if builds.exists() {
        let _lock = BuildsLock::take(&builds, observer)?;
        for dir in [&checkout::home(&builds)?, &builds].into_iter().filter(|dir| dir.exists()) {
            std::fs::remove_dir_all(dir).at(dir)?;
        }
    }
    Ok(builds)
}
