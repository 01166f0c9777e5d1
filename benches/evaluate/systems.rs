//! Fully measured systems, as the evaluation sees them.

use cargo_fourier::internals::{Sheet, loss, mean, min_max, stream};
use cargo_fourier::{Config, Fitted, Lookup, Session, Space};
use itertools::Itertools;
use std::collections::HashMap;
use std::path::Path;

pub const ALL: [&str; 12] =
    ["apache", "x264", "llvm", "bdb-c", "bdb-j", "sqlite", "dune", "hipacc", "hsqldb", "llvm16", "lrzip", "vp8"];

pub struct System {
    pub space: Space,
    /// In the order of the file.
    pub configs: Vec<Config>,
    pub values: Vec<f64>,
    rows: HashMap<Config, usize>,
}

impl System {
    fn new(names: &[String], rows: &[Config], values: Vec<f64>) -> System {
        let (space, configs) = Space::from_rows(names, rows);
        System { rows: configs.iter().cloned().zip(0..).collect(), space, configs, values }
    }

    pub fn load(data: &Path, name: &str) -> System {
        let sheet = Sheet::read(&data.join(format!("systems/{name}.csv"))).expect("the system's table");
        let (metric, options) = sheet.columns.split_last().expect("columns");
        let rows = (0..sheet.lines.len())
            .map(|row| Config::from_fn(options.len(), |option| options[option].text(row) == "1"))
            .collect_vec();
        let values = (0..rows.len()).map(|row| metric.text(row).parse().expect("a number")).collect();
        System::new(&options.iter().map(|column| column.name.clone()).collect_vec(), &rows, values)
    }

    /// The paper's hybrid: both systems, run one after the other.
    pub fn hybrid(first: &System, second: &System) -> System {
        let (split, width) = (first.space.width(), first.space.width() + second.space.width());
        let join = |(a, b): (&Config, &Config)| {
            Config::from_fn(width, |option| if option < split { a.has(option) } else { b.has(option - split) })
        };
        let rows = first.configs.iter().cartesian_product(&second.configs).map(join).collect_vec();
        let values = first.values.iter().cartesian_product(&second.values).map(|(a, b)| a + b).collect();
        System::new(&(0..width).map(|option| option.to_string()).collect_vec(), &rows, values)
    }

    pub fn row(&self, config: &Config) -> usize {
        self.rows[config]
    }

    /// `None` for a configuration that is not valid.
    pub fn value(&self, config: &Config) -> Option<f64> {
        self.rows.get(config).map(|&row| self.values[row])
    }

    pub fn study<T>(&self, seed: u64, budget: usize, job: impl FnOnce(&mut Session) -> cargo_fourier::Result<T>) -> T {
        let mut oracle = Lookup::new("performance", |config| self.values[self.row(config)]);
        job(&mut Session { seed, budget, ..Session::new(&self.space, &mut oracle) }).expect("the study runs")
    }

    /// dist(f, h), over every configuration or a random `most` of them.
    pub fn distance(&self, fitted: &Fitted, most: usize) -> f64 {
        let (low, high) = min_max(self.values.iter().copied());
        let rows =
            rand::seq::index::sample(&mut stream(0, "distance", 0), self.configs.len(), most.min(self.configs.len()));
        let predicted = fitted.predict(&rows.iter().map(|row| self.configs[row].clone()).collect_vec());
        let distance =
            mean(rows.iter().zip(predicted).map(|(row, predicted)| loss(predicted - self.values[row], high - low)));
        // The largest of several errors would pass over a NaN.
        assert!(distance.is_finite());
        distance
    }

    /// The mean relative error in percent, over the rows that are not in `training`.
    pub fn relative_error(&self, training: &[usize], predict: impl FnOnce(&[Config]) -> Vec<f64>) -> f64 {
        let rows = (0..self.configs.len()).filter(|row| !training.contains(row)).collect_vec();
        let predicted = predict(&rows.iter().map(|&row| self.configs[row].clone()).collect_vec());
        100.0 * mean(rows.iter().zip(predicted).map(|(&row, predicted)| (predicted / self.values[row] - 1.0).abs()))
    }
}
