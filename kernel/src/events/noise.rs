//! How far the error of integration can move the watched values, found by moving the state by that much.

use super::functions::Functions;
use crate::evaluate::{Equations, Task};
use crate::run::Run;

/// The error of a state over a run is taken to be at most this many times the tolerance of one step.
const GLOBAL_ERROR: f64 = 1e4;
/// The tolerance that stands for a fixed method's.
const FIXED_TOLERANCE: f64 = 1e-8;
/// Three patterns of error, which between them span the three axes of a vector.
const PATTERNS: [[f64; 3]; 3] = [[1.0, 1.0, -1.0], [1.0, -1.0, 1.0], [-1.0, 1.0, 1.0]];

/// With no patterns, it says that there is no error.
#[derive(Default)]
pub(super) struct Noise {
    /// The error, relative to the size of each state.
    size: f64,
    /// For each pattern, the error of each state, and the change that it makes to each function.
    errors: Vec<Vec<f64>>,
    changes: Vec<Vec<f64>>,
}

impl Noise {
    /// At the committed state, where the functions have just been measured.
    pub fn new(run: &mut Run, functions: &Functions) -> Self {
        let model = run.model.clone();
        let tolerance = if model.solver.method.is_fixed() { FIXED_TOLERANCE } else { model.solver.rtol };
        let size = (GLOBAL_ERROR * tolerance).clamp(1e-9, 1e-2);
        let mut errors = vec![vec![0.0; model.layout.states]; PATTERNS.len()];
        for (field, slots) in model.layout.recorded.iter().map(|&place| model.slots_at(place)).enumerate() {
            if (slots[0] as usize) < model.layout.states {
                let length = slots.iter().map(|&slot| run.value(slot).powi(2)).sum::<f64>().sqrt();
                for (errors, pattern) in errors.iter_mut().zip(PATTERNS) {
                    slots
                        .iter()
                        .enumerate()
                        .for_each(|(part, &slot)| errors[slot as usize] = size * length * pattern[(field + part) % 3]);
                }
            }
        }
        Self { size, errors, changes: Vec::new() }.again(run, functions)
    }

    /// The effect of the same errors on the committed state as it is now.
    pub fn again(&self, run: &mut Run, functions: &Functions) -> Self {
        let changes = self.errors.iter().map(|errors| {
            run.stage();
            let stride = run.dynamics.stride;
            run.dynamics.stage().iter_mut().step_by(stride).zip(errors).for_each(|(staged, error)| *staged += error);
            // A function that fails there is NaN, which counts as no change.
            let _ = run.dynamics.evaluate(Task::Crossings, run.time);
            let change = |function: usize| {
                let change = functions.value(run.dynamics.workspace(), function) - functions.levels[function];
                functions.watcher(function).map_or(change, |watcher| watcher.shortest(change))
            };
            (0..functions.count()).map(change).collect()
        });
        Self { size: self.size, errors: self.errors.clone(), changes: changes.collect() }
    }

    /// The size of the terms that a function is made of.
    pub fn scale(&self, function: usize) -> f64 {
        self.changes.iter().map(|changes| changes[function].abs() / self.size).fold(0.0, f64::max)
    }

    /// How well a function is known after a few steps.
    pub fn of_one_step(&self, function: usize) -> f64 {
        self.scale(function) * self.size * (10.0 / GLOBAL_ERROR)
    }

    /// How well the change that an action makes to a function is known, given the noise `after` that action.
    pub fn of_action(&self, after: &Self, function: usize) -> f64 {
        let differences =
            self.changes.iter().zip(&after.changes).map(|(before, after)| (after[function] - before[function]).abs());
        differences.fold(0.0, f64::max) + 16.0 * f64::EPSILON * self.scale(function)
    }
}
