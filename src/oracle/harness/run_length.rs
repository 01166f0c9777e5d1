//! How long each benchmark must run. A short run can end before a cache fills or a rare cost falls due, so a longer
//! one checks it.

use crate::attempt::{Attempt, Reading};
use crate::error::Result;
use crate::stats::min_max;
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// The lengths of a run, as multiples of the shortest.
const STRETCHES: [u32; 3] = [1, 5, 25];
/// Two lengths agree if some run of one comes this close to some run of the other, as a share of the value.
const TOLERANCE: f64 = 0.1;
/// They disagree only after this many runs of each, in turns, so that the machine's noise is seldom the cause.
const RUNS_TO_DISAGREE: usize = 4;

/// One program's benchmarks, which can be run again.
pub trait Rerun {
    /// `readings`, with those in `names` taken anew from a run of this length.
    fn again(&self, readings: &[Reading], names: &[&str], stretch: u32) -> Result<Attempt<Vec<Reading>>>;

    /// Whether a run of this length would make more calls than the one that gave `reading`.
    fn can_stretch(&self, reading: &Reading, stretch: u32) -> bool;
}

/// The benchmarks that need longer runs. Clones share them, so that programs are compared at one length.
#[derive(Clone, Default)]
pub struct RunLengths(Rc<RefCell<HashMap<String, u32>>>);

impl RunLengths {
    fn stretch(&self, name: &str) -> u32 {
        self.0.borrow().get(name).copied().unwrap_or(STRETCHES[0])
    }

    /// Replaces those readings of a shortest run that are known to need a longer one.
    pub fn apply(&self, program: &impl Rerun, shortest: &[Reading]) -> Result<Attempt<Vec<Reading>>> {
        let mut readings = shortest.to_vec();
        for &stretch in &STRETCHES[1..] {
            let names = shortest.iter().map(|reading| reading.name.as_str());
            let names = names.filter(|name| self.stretch(name) == stretch).collect_vec();
            match program.again(&readings, &names, stretch)? {
                Ok(longer) => readings = longer,
                failure => return Ok(failure),
            }
        }
        Ok(Ok(readings))
    }

    /// Lengthens each benchmark's runs until the next length agrees, and gives `readings` at the new lengths.
    pub fn check(&self, program: &impl Rerun, mut readings: Vec<Reading>) -> Result<Attempt<Vec<Reading>>> {
        for (short, long) in STRETCHES.into_iter().tuple_windows() {
            let is_due = |reading: &Reading| self.stretch(&reading.name) == short && program.can_stretch(reading, long);
            let due = readings.iter().positions(is_due).collect();
            let changed = match changed_by_length(program, &readings, due, [short, long])? {
                Ok(changed) => changed,
                Err(failure) => return Ok(Err(failure)),
            };
            for (place, value) in changed {
                readings[place].value = value;
                self.0.borrow_mut().insert(readings[place].name.clone(), long);
            }
        }
        Ok(Ok(readings))
    }
}

/// Of the `due` places in `readings`, those where the two lengths disagree, each with its value at the long one.
fn changed_by_length(
    program: &impl Rerun,
    readings: &[Reading],
    due: Vec<usize>,
    stretches: [u32; 2],
) -> Result<Attempt<Vec<(usize, f64)>>> {
    let first_values = |place: usize| (place, [vec![readings[place].value], vec![]]);
    let mut doubted: BTreeMap<usize, [Vec<f64>; 2]> = due.into_iter().map(first_values).collect();
    // The first short run is the one that gave `readings`.
    for side in [0, 1].into_iter().cycle().take(2 * RUNS_TO_DISAGREE).skip(1) {
        let names = doubted.keys().map(|&place| readings[place].name.as_str()).collect_vec();
        let again = match program.again(readings, &names, stretches[side])? {
            Ok(again) => again,
            Err(failure) => return Ok(Err(failure)),
        };
        doubted.retain(|&place, values| {
            values[side].push(again[place].value);
            lie_apart(values)
        });
    }
    Ok(Ok(doubted.into_iter().map(|(place, [_, long])| (place, long[RUNS_TO_DISAGREE - 1])).collect()))
}

fn lie_apart(values: &[Vec<f64>; 2]) -> bool {
    let [(short_low, short_high), (long_low, long_high)] = values.each_ref().map(|runs| min_max(runs.iter().copied()));
    long_low > short_high * (1.0 + TOLERANCE) || short_low > long_high * (1.0 + TOLERANCE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One benchmark, whose value follows from the stretch and the number of runs before. It notes each run's stretch.
    struct Scripted(fn(u32, usize) -> f64, RefCell<Vec<u32>>);

    impl Rerun for Scripted {
        fn again(&self, readings: &[Reading], names: &[&str], stretch: u32) -> Result<Attempt<Vec<Reading>>> {
            if names.is_empty() {
                return Ok(Ok(readings.to_vec()));
            }
            let value = self.0(stretch, self.1.borrow().len());
            self.1.borrow_mut().push(stretch);
            Ok(Ok(vec![Reading::new("sum", "ns", value)]))
        }

        fn can_stretch(&self, _: &Reading, _: u32) -> bool {
            true
        }
    }

    /// The value of a program's first measurement, and the stretches of the runs that it took.
    fn measure(lengths: &RunLengths, script: fn(u32, usize) -> f64) -> (f64, Vec<u32>) {
        let program = Scripted(script, RefCell::default());
        let shortest = program.again(&[], &["sum"], 1).unwrap().unwrap();
        let readings = lengths.apply(&program, &shortest).unwrap().unwrap();
        (lengths.check(&program, readings).unwrap().unwrap()[0].value, program.1.take())
    }

    #[test]
    fn a_steady_benchmark_costs_one_longer_run() {
        assert_eq!(measure(&RunLengths::default(), |_, _| 100.0), (100.0, vec![1, 5]));
    }

    #[test]
    fn a_stall_or_a_change_of_the_machines_speed_lengthens_nothing() {
        let lengths = RunLengths::default();
        assert_eq!(measure(&lengths, |_, run| if run == 1 { 300.0 } else { 100.0 }).1, [1, 5, 1, 5]);
        assert_eq!(measure(&lengths, |_, run| if run == 0 { 100.0 } else { 160.0 }).1, [1, 5, 1]);
        assert_eq!(lengths.stretch("sum"), 1);
    }

    #[test]
    fn a_benchmark_runs_as_long_as_its_value_changes_and_so_in_every_program() {
        let lengths = RunLengths::default();
        assert_eq!(measure(&lengths, |stretch, _| if stretch == 1 { 100.0 } else { 150.0 }).0, 150.0);
        assert_eq!(measure(&lengths.clone(), |_, _| 100.0).1, [1, 5, 25]);
        assert_eq!(measure(&lengths, |stretch, _| 1000.0 / f64::from(stretch)).0, 40.0);
        assert_eq!(measure(&lengths, |_, _| 100.0).1, [1, 25]);
    }
}
