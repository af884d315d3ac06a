//! When a run is split into its parts, and how long its windows are.

use crate::snapshot::v2;

/// A run is split when its backlog of cuts reaches this.
const SPLITTING_BACKLOG: u64 = 16;
/// How many cuts a step that has none makes up for. A fixed step is cheap, and more of a part's time is then overhead.
const CUTS_PER_ADAPTIVE_STEP: u64 = 1;
const CUTS_PER_FIXED_STEP: u64 = 8;
/// The steps of an average part in one window, and in the first. Opening a window costs each part a few.
const STEPS_PER_WINDOW: f64 = 256.0;
const STEPS_IN_FIRST_WINDOW: f64 = 128.0;

#[derive(Default)]
pub(in crate::propagator) struct Policy {
    /// Rises with each root or stop, and falls with each step that has none.
    backlog: u64,
    /// The count of steps at the last of those.
    steps_at_last_cut: u64,
    /// All the roots and stops of this propagator.
    pub cuts: u64,
    /// The length of the next window; 0 while there is a common step.
    pub window: f64,
    /// The step that each part is to try next, if they have had a window.
    pub next_steps: Vec<f64>,
    /// For a run that an earlier release began.
    keeps_common_step: bool,
}

fn cuts_per_step(is_fixed: bool) -> u64 {
    if is_fixed { CUTS_PER_FIXED_STEP } else { CUTS_PER_ADAPTIVE_STEP }
}

impl Policy {
    /// `steps` is the count of those that are complete.
    pub fn note_cuts(&mut self, cuts: u64, steps: u64, is_fixed: bool) {
        let uncut = steps.saturating_sub(std::mem::replace(&mut self.steps_at_last_cut, steps) + 1);
        self.backlog = self.backlog.saturating_sub(uncut.saturating_mul(cuts_per_step(is_fixed))) + cuts;
    }

    pub fn wants_parts(&self) -> bool {
        self.backlog >= SPLITTING_BACKLOG && !self.keeps_common_step
    }

    pub fn split(&mut self, natural_step: f64) {
        self.window = STEPS_IN_FIRST_WINDOW * natural_step;
    }

    /// After a window of this length, in which each part took these steps and all together met these cuts.
    pub fn learn(&mut self, length: f64, steps: &[u64], cuts: u64, is_fixed: bool) {
        let most = steps.iter().copied().max().unwrap_or(0);
        // Half the rate that splits a run keeps it split, so that it does not go back and forth.
        if 2 * cuts < cuts_per_step(is_fixed) * most {
            *self = Self::default();
        } else {
            let mean = steps.iter().sum::<u64>() as f64 / steps.len() as f64;
            self.window = length * (STEPS_PER_WINDOW / mean).clamp(0.25, 8.0);
        }
    }

    pub fn save(&self) -> v2::Parts {
        v2::Parts {
            backlog: self.backlog,
            steps_at_last_cut: self.steps_at_last_cut,
            window: self.window,
            next_steps: self.next_steps.clone(),
            keeps_common_step: self.keeps_common_step,
        }
    }

    pub fn restore(saved: &v2::Parts) -> Self {
        let v2::Parts { backlog, steps_at_last_cut, window, next_steps, keeps_common_step } = saved.clone();
        Self { backlog, steps_at_last_cut, cuts: 0, window, next_steps, keeps_common_step }
    }
}
