//! The reported effects, held against those of the whole table.

use crate::header;
use crate::systems::{ALL, System};
use cargo_fourier::internals::{mean, median};
use cargo_fourier::{Config, Effect, Findings, Goal, Verdict};
use itertools::Itertools;
use rayon::prelude::*;
use std::path::Path;

const SEEDS: u64 = 6;
const BUDGET: usize = 30;
/// Reports give whole percentages, so an interval that misses by less than this misleads nobody.
const ROUNDING: f64 = 0.005;

/// The effect on the logarithm, over all cubes of valid configurations.
fn truth(system: &System, effect: &Effect) -> f64 {
    let order = effect.options.len();
    let corner = |config: &Config, bits: usize| {
        let own = effect.options.iter().enumerate().map(|(index, &option)| (option, bits >> index & 1 == 1));
        config.with(&own.chain(effect.along.iter().map(|&(option, on)| (option, on == (bits == 1)))).collect_vec())
    };
    let difference = |config: &Config| {
        let term = |bits: usize| {
            let value = system.value(&corner(config, bits))?.ln();
            Some(if (order - bits.count_ones() as usize).is_multiple_of(2) { value } else { -value })
        };
        (0..1 << order).map(term).sum::<Option<f64>>()
    };
    mean(system.configs.iter().filter(|config| corner(config, 0) == **config).filter_map(difference))
}

/// For each effect: whether its interval holds the truth, its half width, and whether a call of "matters" has the wrong sign.
fn judge(system: &System, findings: &Findings) -> Vec<[f64; 3]> {
    let effects = findings.metrics[0].effects.iter();
    let one = |effect: &Effect| {
        let (truth, [change, low, high]) =
            (truth(system, effect), [effect.change, effect.low, effect.high].map(f64::ln_1p));
        assert!(truth.is_finite(), "an effect is reported for a step that the table does not have");
        let wrong_way = effect.verdict == Verdict::Matters && truth * change <= 0.0;
        [f64::from((low - ROUNDING..=high + ROUNDING).contains(&truth)), (high - low) / 2.0, f64::from(wrong_way)]
    };
    // An interaction does not say which of its options each companion belongs to.
    effects.filter(|effect| effect.options.len() == 1 || effect.along.is_empty()).map(one).collect()
}

pub fn intervals(data: &Path) {
    header(&format!(
        "System | Certified: hold | Half width | Wrong sign | `--budget {BUDGET}`: hold | Half width | Wrong sign"
    ));
    let print = |name: &str, jobs: [Vec<[f64; 3]>; 2]| {
        let cells = jobs.iter().flat_map(|effects| {
            let of = |figure: usize| effects.iter().map(move |effect| 100.0 * effect[figure]);
            [mean(of(0)), median(of(1)), mean(of(2))]
        });
        println!("| {name} | {:.1}% |", cells.format("% | "));
    };
    let mut all = [vec![], vec![]];
    for name in ALL {
        let system = System::load(data, name);
        let jobs = [true, false].map(|certify| {
            let study = |seed| match certify {
                true => system.study(seed, 1000, |session| session.certify(Goal::default())),
                false => system.study(seed, BUDGET, |session| session.explore()),
            };
            (0..SEEDS).into_par_iter().flat_map_iter(|seed| judge(&system, &study(seed))).collect::<Vec<_>>()
        });
        all.iter_mut().zip(&jobs).for_each(|(all, effects)| all.extend(effects));
        print(name, jobs);
    }
    print("All", all);
}
