//! The options, the rules and the builds to expect.

use crate::attempt::Unmeasurable;
use crate::error::{Result, refuse};
use crate::numbers::count;
use crate::progress::Observer;
use crate::random::stream;
use crate::settings::Settings;
use crate::space::{Config, Space};
use crate::strategy::Goal;
use crate::subject::Subject;

/// Samples times features. More would only fill the memory with names.
const MOST_SAMPLED: usize = 5_000_000;

/// What a study would be about.
pub struct SpaceSummary {
    /// The subject, in words.
    pub subject: String,
    pub space: Space,
    pub unmeasurable: Vec<Unmeasurable>,
    pub goal: Goal,
    /// The fewest builds with which any method could reach the goal, and an estimate of those that a study takes.
    pub fewest_builds: usize,
    pub expected_builds: usize,
    /// Uniform draws.
    pub samples: Vec<Config>,
}

/// Counts the valid configurations, and draws `samples` of them. It builds nothing.
pub fn space(settings: Settings, samples: usize, observer: &Observer) -> Result<SpaceSummary> {
    let Subject { settings, title, space, unmeasurable, .. } = Subject::open(settings, &[], observer)?;
    let goal = settings.effort.goal()?;
    if samples.saturating_mul(space.features.len().max(5)) > MOST_SAMPLED {
        refuse!("--sample times the number of features is more than the limit of {}", count(MOST_SAMPLED));
    }
    let mut random = stream(settings.effort.seed.unwrap_or(0), "space", 0);
    let samples = (0..samples).map(|_| space.domain.sample(&mut random)).collect();
    let (fewest_builds, expected_builds) = goal.expected(space.domain.count(), space.width());
    Ok(SpaceSummary { subject: title, space, unmeasurable, goal, fewest_builds, expected_builds, samples })
}
