//! What "best" means: the metrics to optimise, the features that must be on or off, and limits on other metrics.

use crate::error::{Error, Result, refuse, unknown};
use crate::ledger::Ledger;
use crate::metric::{Direction, Metric};
use crate::space::{Config, Formula};
use crate::stats::{mean, median};
use crate::units::{convert, in_base, parse_quantity};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

/// A limit on a metric, such as `size<=2MB`.
#[derive(Clone, Debug, Serialize)]
pub struct MetricLimit {
    pub metric: String,
    pub at_most: bool,
    pub value: f64,
    unit: String,
    pub text: String,
}

impl std::str::FromStr for MetricLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<MetricLimit> {
        let parse = || {
            let (metric, rest) = text.split_at(text.rfind(['<', '>'])?);
            let (value, unit) = parse_quantity(rest[1..].trim_start_matches('='))?;
            let at_most = rest.starts_with('<');
            let value = match (rest[1..].starts_with('='), at_most) {
                (true, _) => value,
                (false, true) => value.next_down(),
                (false, false) => value.next_up(),
            };
            Some(MetricLimit {
                metric: metric.trim().to_owned(),
                at_most,
                value,
                unit: unit.to_owned(),
                text: text.to_owned(),
            })
        };
        parse()
            .ok_or_else(|| Error::Input(format!("a limit looks like 'size<=2MB' or 'throughput>=100', not `{text}`")))
    }
}

impl MetricLimit {
    /// The same limit in its metric's own unit.
    pub(crate) fn in_unit_of(&self, metrics: &[Metric]) -> Result<MetricLimit> {
        let metric = metrics.iter().find(|metric| metric.name == self.metric);
        let metric =
            metric.ok_or_else(|| unknown("metric", &self.metric, metrics.iter().map(|metric| &metric.name)))?;
        // Sizes with no unit are taken to be in bytes. Times with none could be in any.
        let factor = if self.unit.is_empty() || metric.unit.is_empty() && self.unit.ends_with('B') {
            in_base(&self.unit).1
        } else if metric.unit.is_empty() {
            refuse!(
                "`{0}` has no unit, so `{1}` cannot be held against it; give the limit in the same numbers as its \
                 values, such as '{0}{2}{3}', or write the unit after each value",
                self.metric,
                self.text,
                if self.at_most { "<=" } else { ">=" },
                crate::numbers::rounded(self.value)
            );
        } else {
            convert(&self.unit, &metric.unit, &self.metric)?
        };
        Ok(MetricLimit { value: self.value * factor, unit: metric.unit.clone(), ..self.clone() })
    }

    pub(crate) fn holds(&self, value: f64) -> bool {
        if self.at_most { value <= self.value } else { value >= self.value }
    }
}

/// What "best" means. By default, the least of the first metric, with no other condition.
#[derive(Clone, Debug, Serialize)]
pub struct Question {
    /// Metrics named by the user, the most important first. The rest are optimised where `also_unnamed`.
    pub metrics: Vec<String>,
    pub also_unnamed: bool,
    /// What the winner's features must satisfy.
    pub rule: Formula,
    pub limits: Vec<MetricLimit>,
}

impl Default for Question {
    fn default() -> Self {
        Question { metrics: vec![], also_unnamed: true, rule: Formula::constant(true), limits: vec![] }
    }
}

/// One metric, or the geometric mean of several.
#[derive(Clone, Debug)]
pub struct Objective {
    pub name: String,
    pub unit: String,
    pub parts: Vec<String>,
    /// 1 where less is better, and −1 where more is.
    pub sign: f64,
    /// The standard error of a recorded value, over that value.
    pub relative_noise: f64,
}

impl Objective {
    /// Of metrics with one unit and direction.
    fn of(group: &[&Metric], ledger: &Ledger) -> Objective {
        let relative_noise = |metric: &&Metric| {
            let typical = median(ledger.data(&metric.name).iter().map(|(_, value)| value.abs()));
            metric.noise / typical.max(f64::MIN_POSITIVE)
        };
        Objective {
            name: match group {
                [only] => only.name.clone(),
                _ => format!("geometric mean of {} benchmarks", group.len()),
            },
            unit: group[0].unit.clone(),
            parts: group.iter().map(|metric| metric.name.clone()).collect(),
            sign: group[0].direction.sign(),
            relative_noise: mean(group.iter().map(relative_noise)),
        }
    }

    /// The objective from its parts' values, if all are there.
    pub(super) fn combine(&self, value_of: impl FnMut(&String) -> Option<f64>) -> Option<f64> {
        match self.parts.iter().map(value_of).collect::<Option<Vec<f64>>>()?.as_slice() {
            [only] => Some(*only),
            values => Some(mean(values.iter().map(|value| value.max(f64::MIN_POSITIVE).ln())).exp()),
        }
    }

    pub(super) fn recorded(&self, ledger: &Ledger, config: &Config) -> Option<f64> {
        self.combine(|part| ledger.value(config, part))
    }

    pub(super) fn data(&self, ledger: &Ledger) -> Vec<(Config, f64)> {
        ledger.successes().filter_map(|config| Some((config.clone(), self.recorded(ledger, config)?))).collect()
    }
}

impl Question {
    /// The named metrics, and then the groups of the others. A name that is no metric, such as `time`, stands for those.
    pub(super) fn objectives(&self, ledger: &Ledger, metrics: &[Metric]) -> Result<Vec<Objective>> {
        let unnamed = self.unnamed_groups(ledger, metrics);
        let mut groups = Vec::new();
        for name in &self.metrics {
            match metrics.iter().find(|metric| metric.name == *name) {
                Some(metric) => groups.push(vec![metric]),
                None => groups.extend(unnamed.clone()),
            }
        }
        if self.also_unnamed {
            groups.extend(unnamed);
        }
        if groups.is_empty() {
            refuse!("there is no metric left to optimise; name one with --metric");
        }
        let objectives = groups.iter().map(|group| Objective::of(group, ledger));
        Ok(objectives.unique_by(|objective| objective.parts.clone()).collect())
    }

    /// Unnamed metrics with one unit and direction, such as a harness's benchmarks, count as their geometric mean.
    fn unnamed_groups<'m>(&self, ledger: &Ledger, metrics: &'m [Metric]) -> Vec<Vec<&'m Metric>> {
        // A limit on the only metric still leaves it to be optimised.
        let is_only_choice = metrics.len() == 1 && self.metrics.is_empty();
        let is_named =
            |name: &String| self.metrics.contains(name) || self.limits.iter().any(|limit| limit.metric == *name);
        let mut unnamed = metrics.iter().filter(|metric| is_only_choice || !is_named(&metric.name)).collect_vec();
        let is_everywhere =
            |metric: &&Metric| ledger.successes().all(|config| ledger.value(config, &metric.name).is_some());
        if unnamed.iter().any(is_everywhere) {
            unnamed.retain(is_everywhere);
        }
        let mut groups: IndexMap<_, Vec<&Metric>> = IndexMap::new();
        for metric in unnamed {
            groups.entry((&metric.unit, metric.direction == Direction::Lower)).or_default().push(metric);
        }
        groups.into_values().collect()
    }
}
