//! Stage 4: the integration methods. Each tries one step, interpolates within it, and keeps what it carries to the next.
//! Choosing the steps is the same for all, and is the [`Integrator`]'s job.

mod averaged;
mod controller;
mod explicit;
mod fixed;
mod integrator;
mod legendre;
mod list;
mod orbit;
mod stiff;
mod sums;
mod tableaux;
mod tolerance;

pub(crate) use averaged::check as check_averaged;
pub(crate) use integrator::{DenseOutput, Integrator};
pub use list::Method;
pub(crate) use sums::copy_lanes;
pub(crate) use tolerance::Tolerance;

use crate::evaluate::{BatchDynamics, Dynamics, Failed, Pack, PackMask};
use std::collections::BTreeMap;
use sunkeel_sdk::Real;

/// A step: its two times, and the state at the first.
#[derive(Clone, Copy)]
// The times lie apart so that they are not read by one 16-byte load, which would stall until the two separate stores that
// wrote them had retired. The `rk4-month` benchmark shows it.
#[repr(C)]
pub(crate) struct Span<'a, R = f64> {
    pub start: R,
    pub state: &'a [R],
    pub end: R,
}

impl<R: Real> Span<'_, R> {
    /// Negative in a backward run.
    #[inline(always)]
    pub fn length(self) -> R {
        self.end - self.start
    }

    /// The time at a fraction of the step, with the end exact.
    #[inline(always)]
    pub fn time_at(self, fraction: f64) -> R {
        if fraction == 1.0 { self.end } else { self.start + self.length() * fraction }
    }
}

/// What is known at the start of an adaptive attempt.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    /// The right-hand side there.
    pub rates: &'a [f64],
    /// Whether the last attempt was rejected.
    pub follows_rejection: bool,
}

/// What an attempt is predicted from, in one run or in each lane of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Predictor<'a, R = f64> {
    pub rates: &'a [R],
    /// The rates of the accelerations, if the method keeps them. NaN means the same as none.
    pub slopes: &'a [R],
    /// See [`Stepper::stage_guess`]. Empty, or NaN in the first place, if there is none.
    pub stages: &'a [R],
    /// If not, [`StageData::dense`] may be left out.
    pub needs_dense_output: bool,
}

/// What an attempt leaves in a method: for [`Stepper::accept`], and for dense output.
#[derive(Default)]
pub(crate) struct StageData<'a, R = f64> {
    pub carried: &'a mut [R],
    pub dense: &'a mut [R],
}

pub(crate) struct Attempted<R> {
    /// As a multiple of the tolerance.
    pub error: R,
    pub evaluations: R,
    /// 1 if it was as long as stability allows, and otherwise 0.
    pub at_stability_limit: R,
    /// See [`Stepper::trend`].
    pub trend: R,
}

/// Constants of a method.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// The error estimate falls with this power of the step.
    pub error_order: f64,
    /// The most that a step may grow by.
    pub growth: f64,
    /// How many points of a step are searched for crossings.
    pub samples: usize,
}

/// All that a method carries from one step to the next, by name. The names are part of the stored format.
pub(crate) type History = BTreeMap<String, Vec<f64>>;

pub(crate) trait Stepper: Send {
    fn traits(&self) -> Traits;

    /// The method's own idea of a first step from these rates, if it has one.
    fn first_step(&self, _dynamics: &Dynamics, _rates: &[f64]) -> Option<f64> {
        None
    }

    /// Writes the state at the span's end, and gives its error as a multiple of the tolerance; 0 for a fixed method.
    fn attempt(&mut self, dynamics: &mut Dynamics, start: Start, span: Span, next: &mut [f64]) -> Result<f64, Failed>;

    /// Makes the last attempt ready for [`Stepper::interpolate`].
    fn prepare_dense(&mut self, _dynamics: &mut Dynamics, _span: Span) -> Result<(), Failed> {
        Ok(())
    }

    /// Makes it ready for a rough interpolation, if that is much cheaper. False if it is not.
    fn prepare_rough_dense(&mut self, _span: Span) -> bool {
        false
    }

    /// The state at a fraction of the last attempt.
    fn interpolate(&self, span: Span, fraction: f64, state: &mut [f64]);

    /// The last attempt, which is ready for interpolation, will be made again to an earlier `end`.
    fn prepare_to_shorten(&mut self, _span: Span, _end: f64) {}

    /// For such an attempt, what the longer one foretells of its [`StageData::dense`]. Otherwise empty.
    fn stage_guess(&self, _span: Span) -> &[f64] {
        &[]
    }

    /// Whether an attempt is much cheaper when it is short.
    fn is_cheaper_when_short(&self) -> bool {
        false
    }

    /// The last attempt is committed whole. Leaves the right-hand side at its end in `rates`, or clears them.
    fn accept(&mut self, _span: Span, _next: &[f64], _rates: &mut Vec<f64>) {}

    /// A factor on the length that the last attempt's error alone would give the next attempt. 1 if the method foresees nothing.
    fn trend(&self) -> f64 {
        1.0
    }

    /// Whether the last attempt was as long as stability allows.
    fn is_at_stability_limit(&self) -> bool {
        false
    }

    /// The state or the equations have jumped, so the last step predicts nothing.
    fn forget(&mut self) {}

    /// With this, a restored run gives the same bits as one that never stopped.
    fn save(&self) -> History {
        History::new()
    }

    /// False if the history does not fit this model. An empty one is that of a new run.
    fn restore(&mut self, _history: &History) -> bool {
        true
    }

    /// An adaptive method's.
    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        None
    }

    /// Comes before each step of `averaged`, with the clock's readings at the run's ends, and which watches can fire.
    fn describe_run(&mut self, _ends: [f64; 2], _is_armed: &mut dyn Iterator<Item = bool>) {}

    /// Whether its steps span many turns of an orbit, so that the modules' limits on a step do not apply.
    fn is_averaging(&self) -> bool {
        false
    }

    /// For each switch, whether the last attempt averaged over both of its sides. It may be empty.
    fn averaged_switches(&self) -> &[bool] {
        &[]
    }

    fn take_warning(&mut self) -> Option<String> {
        None
    }

    /// Filling this from a [`BatchStepper`]'s lane stands for an attempt.
    fn stage_data(&mut self) -> StageData<'_> {
        StageData::default()
    }

    /// The history that a batch keeps in the run's lane, as [`Predictor::slopes`].
    fn slopes(&mut self) -> Option<&mut Vec<f64>> {
        None
    }
}

/// A method that makes the attempts of several runs at once, one in each lane, with the bits that each would have alone.
pub(crate) trait BatchStepper: Send {
    /// How many snapshots of each run it evaluates at once: a number up to 8, and perhaps one above.
    fn nodes(&self) -> &'static [usize] {
        &[1]
    }

    /// As [`Stepper::attempt`]. A failure is that of any lane, and says nothing of the others.
    fn attempt(
        &mut self,
        equations: &mut BatchDynamics,
        predictor: Predictor<Pack>,
        span: Span<Pack>,
        next: &mut [Pack],
    ) -> Result<Attempted<Pack>, Failed>;

    /// Laid out as [`Stepper::stage_data`].
    fn stage_data(&mut self) -> StageData<'_, Pack>;

    /// As [`Stepper::accept`], in the lanes where `whole` holds.
    fn accept(&self, _whole: PackMask, _next: &[Pack], _rates: &mut [Pack], _slopes: &mut [Pack]) {}
}
