//! The JSON of `space`, `predict`, a shard and `merge`.

use super::shared::Space;
use crate::attempt::Unmeasurable;
use crate::job;
use serde::{Deserialize, Serialize};

/// Of `space`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpaceSummary {
    pub space: Space,
    pub samples: Vec<Vec<String>>,
    pub unmeasurable: Vec<Unmeasurable>,
    pub builds: Builds,
}

/// The fewest builds that any method needs, and an estimate of ours.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Builds {
    pub fewest: usize,
    pub expected: usize,
}

impl SpaceSummary {
    pub(crate) fn of(summary: &job::SpaceSummary) -> SpaceSummary {
        SpaceSummary {
            space: Space::of(&summary.space),
            samples: summary.samples.iter().map(|sample| summary.space.names(sample)).collect(),
            unmeasurable: summary.unmeasurable.clone(),
            builds: Builds { fewest: summary.fewest_builds, expected: summary.expected_builds },
        }
    }
}

/// Of `predict --features`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prediction {
    pub features: Vec<String>,
    /// Of the first metric.
    pub predicted: Option<f64>,
    pub metrics: Vec<MetricPrediction>,
    pub outdated: Option<String>,
}

/// One metric's value for a feature set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MetricPrediction {
    pub name: String,
    pub unit: String,
    pub predicted: Option<f64>,
    pub measured: bool,
}

impl Prediction {
    pub(crate) fn of(job::Prediction { findings, config, metrics, .. }: &job::Prediction) -> Prediction {
        let each = findings.metrics.iter().zip(metrics).map(|(fitted, prediction)| MetricPrediction {
            name: fitted.metric.name.clone(),
            unit: fitted.metric.unit.clone(),
            predicted: prediction.value,
            measured: prediction.is_measured,
        });
        Prediction {
            features: findings.space.names(config),
            predicted: metrics.first().and_then(|prediction| prediction.value),
            metrics: each.collect(),
            outdated: findings.outdated.clone(),
        }
    }
}

/// Of `predict --table`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowPredictions {
    pub metrics: Vec<MetricColumn>,
    pub outdated: Option<String>,
}

/// One metric's value for each row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MetricColumn {
    pub name: String,
    pub unit: String,
    pub predicted: Vec<Option<f64>>,
}

impl From<&job::RowPredictions<'_>> for RowPredictions {
    fn from(job::RowPredictions { findings, values, .. }: &job::RowPredictions) -> RowPredictions {
        let columns = findings.metrics.iter().zip(values).map(|(fitted, values)| MetricColumn {
            name: fitted.metric.name.clone(),
            unit: fitted.metric.unit.clone(),
            predicted: values.clone(),
        });
        RowPredictions { metrics: columns.collect(), outdated: findings.outdated.clone() }
    }
}

/// Of a study or `check` with `--shard`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    /// Such as `2/4`.
    pub shard: String,
    pub measured: usize,
}

/// Of `merge`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merged {
    pub measured: usize,
    pub shards: usize,
    pub missing: Vec<usize>,
}
