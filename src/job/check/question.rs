//! What the settings ask of the gate: its thresholds, and the configurations to check.

use crate::comparison::Policy;
use crate::error::{Error, Result, refuse, unknown};
use crate::metric::Kind;
use crate::progress::{Event, Observer};
use crate::space::{Domain, Formula, parse_rule, split_among};
use crate::strategy::gate::{GateResult, GateVerdict};
use crate::subject::Subject;
use itertools::Itertools;

/// A build is timed only once, so under the usual threshold even equal code would be too close to call.
const BUILD_TIME_THRESHOLD: f64 = 0.25;

/// `10%` or `0.1`. A bare 10 could mean either.
fn share(flag: &str, text: &str) -> Result<f64> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    let share = text
        .trim()
        .strip_suffix('%')
        .map_or_else(|| number(text).filter(|number| *number < 1.0), |percent| Some(number(percent)? / 100.0));
    share.ok_or_else(|| Error::Input(format!("--{flag} takes a percentage such as 10%, not `{text}`")))
}

pub fn policy(subject: &Subject) -> Result<Policy> {
    let (settings, usual) = (&subject.settings, Policy::default());
    let mut policy = Policy {
        delta: settings.effort.goal()?.delta,
        higher_is_better: settings.metrics.higher_is_better(),
        unwanted: subject.unwanted(),
        ..usual
    };
    if subject.requested.has(Kind::BuildTime) && settings.gate.threshold.iter().all(|text| text.contains('=')) {
        policy.thresholds.insert(Kind::BuildTime.name().into(), BUILD_TIME_THRESHOLD);
    }
    for text in &settings.gate.threshold {
        match text.rsplit_once('=') {
            Some((metric, text)) => drop(policy.thresholds.insert(metric.to_owned(), share("threshold", text)?)),
            None => policy.threshold = share("threshold", text)?,
        }
    }
    policy.share = settings.gate.share.as_ref().map_or(Ok(policy.share), |text| share("share", text))?;
    if !(0.001..1.0).contains(&policy.share) {
        refuse!("--share must be at least 0.1% and under 100%");
    }
    Ok(policy)
}

/// The base's configurations whose slowdown is accepted.
fn accepted(base: &Subject, new: &Subject) -> Result<Formula> {
    let (space, mut conditions) = (&base.space, Vec::new());
    for text in &new.settings.gate.accept {
        let condition = parse_rule(text)?;
        condition
            .variables()
            .into_iter()
            .filter(|name| !space.has(name))
            .try_for_each(|name| new.space.feature(name).map(drop))?;
        conditions.push(condition.substitute(&|name| {
            if space.has(name) { Formula::On(name.clone()) } else { Formula::constant(false) }
        }));
    }
    space.resolve(&Formula::Any(conditions))
}

/// The base's configurations that still exist and whose slowdown is not accepted, and whether the defaults are compared.
/// They are even where a default feature is gone, since their users get the new defaults.
pub fn domain(base: &Subject, new: &Subject, exactly: Option<&String>) -> Result<(Domain, bool)> {
    let space = &base.space;
    if let Some(list) = exactly {
        let names = split_among(std::slice::from_ref(list), |name| space.has(name)).collect_vec();
        let config = space.config(&names)?;
        return space
            .check(&config, &names)
            .map(|()| (Domain::from_list(space.width(), vec![config]), list == "default"));
    }
    let removed =
        space.features.iter().map(|feature| &feature.name).filter(|name| space.varies(name) && !new.space.has(name));
    let (removed, accepted) = (space.resolve(&Formula::Any(Formula::each(removed.cloned())))?, accepted(base, new)?);
    let with_defaults = !accepted.holds(&space.defaults);
    let domain = space.domain.narrowed(Formula::All(vec![!removed, !accepted]))?;
    if domain.is_empty() {
        refuse!("no configuration is left to check: each is accepted, or needs a feature that was removed");
    }
    Ok((domain, with_defaults))
}

/// A metric or a threshold with a misspelt name must not let the gate pass unchecked. Any other verdict stands, since
/// the gate may have stopped before it saw that metric.
pub fn check_names(subject: &Subject, policy: &Policy, result: &GateResult, observer: &Observer) -> Result<()> {
    let compared = || result.comparisons.values().flat_map(|comparison| &comparison.metrics);
    let unmatched = result.unmatched().into_iter().flatten();
    let known = compared().map(|(name, _)| name).chain(unmatched).map(String::as_str).unique().collect_vec();
    let unused_threshold = policy.thresholds.keys().find(|name| !known.contains(&name.as_str()));
    let misspelt = unused_threshold.map(|name| unknown("metric", name, &known));
    if result.verdict != GateVerdict::Pass {
        if let Some(error) = misspelt.filter(|_| !known.is_empty()) {
            observer.tell(Event::Warning(format!("a threshold was not used: {error}")));
        }
        return Ok(());
    }
    subject.requested.check_given(&known)?;
    policy
        .higher_is_better
        .check(&compared().map(|(name, samples)| (&**name, &*samples.unit)).unique().collect_vec())?;
    misspelt.map_or(Ok(()), Err)
}
