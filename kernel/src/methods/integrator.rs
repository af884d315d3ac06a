//! A method with its step-size controller, its counts, and the state that its last attempt ended at.

use super::controller::Controller;
use super::{History, Span, Start, Stepper, Tolerance, Traits};
use crate::evaluate::{Dynamics, Equations, Failed};
use crate::snapshot::v2;

/// An explicit method says that stiffness holds it back when its count reaches this.
const STIFF: u32 = 600;
/// The derivatives are no longer held to the tolerance once this many steps have had to be taken without that.
const MOST_STEPS_WITHOUT_DERIVATIVES: u32 = 200;

pub(crate) struct Integrator {
    pub stepper: Box<dyn Stepper>,
    pub traits: Traits,
    tolerance: Tolerance,
    /// The step of a fixed method.
    pub dt: Option<f64>,
    pub controller: Controller,
    /// For an adaptive method, the right-hand side at the committed state; empty if it is not known.
    pub rates: Vec<f64>,
    /// The state at the last attempt's end. Once that is committed, the state that it began at.
    pub next: Vec<f64>,
    pub steps: u64,
    pub rejected: u64,
    /// The length of the last step, and the time at which the present one began, if events have cut it into pieces.
    pub last_step: f64,
    step_began: f64,
    /// Rises with each step at the limit of stability, and falls with any other.
    pub stiffness_count: u32,
    /// How many steps have been judged by the state alone, and whether the present one is.
    steps_without_derivatives: u32,
    ignores_derivatives: bool,
}

impl Integrator {
    pub fn new(dynamics: &Dynamics) -> Self {
        let solver = &dynamics.model.solver;
        let stepper = solver.method.stepper(dynamics);
        Self {
            traits: stepper.traits(),
            stepper,
            tolerance: Tolerance::new(dynamics),
            dt: solver.dt.filter(|_| solver.method.is_fixed()),
            controller: Controller::default(),
            rates: Vec::new(),
            next: vec![0.0; dynamics.size],
            steps: 0,
            rejected: 0,
            last_step: 0.0,
            step_began: 0.0,
            stiffness_count: 0,
            steps_without_derivatives: 0,
            ignores_derivatives: false,
        }
    }

    pub fn restart(&mut self, dynamics: &Dynamics, time: f64) {
        self.stepper.restore(&History::new());
        self.rates.clear();
        self.controller = Controller::default();
        (self.steps, self.rejected, self.last_step, self.step_began) = (0, 0, 0.0, time);
        (self.stiffness_count, self.steps_without_derivatives) = (0, 0);
        self.ignore_derivatives(dynamics, false);
    }

    /// Drops what the last step predicts, if the state or the equations have jumped since.
    #[inline(always)]
    pub fn notice_jumps(&mut self, dynamics: &mut Dynamics) {
        if std::mem::take(&mut dynamics.has_jumped) {
            self.rates.clear();
            self.controller.last = None;
            self.stepper.forget();
        }
    }

    /// Chooses the first step from the rates, unless the scenario gives it. `reach` is the signed time to the first stop.
    pub fn choose_first_step(&mut self, dynamics: &mut Dynamics, time: f64, state: &[f64], reach: f64) {
        let is_usable = |step: &f64| step.is_normal() && *step > 1e3 * f64::EPSILON * time.abs();
        let known = dynamics.model.solver.first_step.or_else(|| self.stepper.first_step(dynamics, &self.rates));
        self.controller.step = match known.filter(is_usable) {
            Some(step) => step,
            None => self.tolerance.first_step(dynamics, time, state, &self.rates, reach, self.traits.error_order),
        };
    }

    /// Writes the state at the span's end into [`Integrator::next`], and gives its error.
    #[inline(always)]
    pub fn attempt(&mut self, dynamics: &mut Dynamics, span: Span) -> Result<f64, Failed> {
        let start = Start { rates: &self.rates, follows_rejection: self.controller.was_rejected };
        self.stepper.attempt(dynamics, start, span, &mut self.next)
    }

    #[inline(always)]
    pub fn growth(&self, error: f64) -> f64 {
        Controller::growth(&self.traits, error)
    }

    /// The last attempt of an adaptive method is committed whole.
    #[inline(always)]
    pub fn accept(&mut self, span: Span) {
        self.stepper.accept(span, &self.next, &mut self.rates);
        self.note_stability(self.stepper.is_at_stability_limit());
    }

    #[inline(always)]
    pub fn note_stability(&mut self, is_at_limit: bool) {
        self.stiffness_count =
            if is_at_limit { self.stiffness_count.saturating_add(2) } else { self.stiffness_count.saturating_sub(1) };
    }

    #[inline(always)]
    pub fn is_held_back_by_stiffness(&self) -> bool {
        self.stiffness_count >= STIFF
    }

    pub fn looks_stiff(&self) -> bool {
        self.stiffness_count > STIFF / 10
    }

    /// Counts a step that ends at `time`. A piece of a fixed step is not counted.
    #[inline(always)]
    pub fn count_step(&mut self, time: f64) {
        self.steps += 1;
        self.last_step = time - std::mem::replace(&mut self.step_began, time);
    }

    /// Goes on from `time`, which the run has reached by other means in this many steps.
    pub fn skip_to(&mut self, time: f64, steps: u64) {
        (self.steps, self.step_began) = (self.steps.max(steps), time);
    }

    /// Judges the next step by the state alone, if it is not yet so judged. Where a force has a kink its derivative has a
    /// jump, which no step can resolve to a tight tolerance.
    pub fn try_without_derivatives(&mut self, dynamics: &Dynamics) -> bool {
        let is_new = dynamics.stride > 1 && !self.ignores_derivatives;
        if is_new {
            self.steps_without_derivatives += 1;
            self.ignore_derivatives(dynamics, true);
        }
        is_new
    }

    /// Holds the derivatives to the tolerance again. False if that has been given up.
    pub fn resume_derivatives(&mut self, dynamics: &Dynamics) -> bool {
        let is_given_up = self.steps_without_derivatives >= MOST_STEPS_WITHOUT_DERIVATIVES;
        self.ignore_derivatives(dynamics, is_given_up);
        !is_given_up
    }

    #[inline(always)]
    pub fn ignores_derivatives(&self) -> bool {
        self.ignores_derivatives
    }

    fn ignore_derivatives(&mut self, dynamics: &Dynamics, ignores: bool) {
        if std::mem::replace(&mut self.ignores_derivatives, ignores) != ignores
            && let Some(tolerance) = self.stepper.tolerance()
        {
            *tolerance = if ignores { Tolerance::of_states(dynamics) } else { Tolerance::new(dynamics) };
        }
    }

    /// The place in the integrated vector of the number that moves fastest for its tolerance.
    pub fn fastest(&self, state: &[f64]) -> usize {
        let speed = |index: usize| self.rates[index].abs() / self.tolerance.allowed(index, state[index].abs());
        (0..self.rates.len()).max_by(|&a, &b| speed(a).total_cmp(&speed(b))).unwrap_or(0)
    }

    pub fn save(&self, has_jumped: bool) -> v2::Integrator {
        v2::Integrator {
            steps: self.steps,
            rejected: self.rejected,
            last_step: self.last_step,
            step_began: self.step_began,
            next_step: self.controller.step,
            last_accepted: self.controller.last,
            was_rejected: self.controller.was_rejected,
            has_jumped,
            rates: self.rates.clone(),
            stiffness_count: self.stiffness_count,
            steps_without_derivatives: self.steps_without_derivatives,
            history: self.stepper.save(),
        }
    }

    /// False if it is of another model.
    pub fn restore(&mut self, dynamics: &mut Dynamics, saved: &v2::Integrator) -> bool {
        (self.steps, self.rejected, self.last_step, self.step_began) =
            (saved.steps, saved.rejected, saved.last_step, saved.step_began);
        self.controller =
            Controller { step: saved.next_step, last: saved.last_accepted, was_rejected: saved.was_rejected };
        self.rates.clone_from(&saved.rates);
        (self.stiffness_count, self.steps_without_derivatives) =
            (saved.stiffness_count, saved.steps_without_derivatives);
        self.resume_derivatives(dynamics);
        dynamics.has_jumped = saved.has_jumped;
        [0, dynamics.size].contains(&saved.rates.len()) && self.stepper.restore(&saved.history)
    }
}

/// The trajectory inside one attempt.
pub(crate) struct DenseOutput<'a> {
    pub dynamics: &'a mut Dynamics,
    pub stepper: &'a dyn Stepper,
    pub span: Span<'a>,
    /// The state at the span's end.
    pub next: &'a [f64],
}

impl DenseOutput<'_> {
    /// Stages the state at a time, for evaluations without tangents.
    pub fn stage_at(&mut self, time: f64) {
        if time == self.span.end {
            self.dynamics.stage().copy_from_slice(self.next);
        } else {
            self.stepper.interpolate(self.span, (time - self.span.start) / self.span.length(), self.dynamics.stage());
        }
    }

    /// Stages the state at a time, with its derivatives at that fixed time.
    pub fn stage_with_derivatives_at(&mut self, time: f64) {
        self.stage_at(time);
        let Some(moving) = self.dynamics.moving_start().take() else { return };
        let (stride, mut rates) = (self.dynamics.stride, vec![0.0; self.dynamics.size]);
        // A module that fails only here is left out, and the rest still give their rates.
        let _ = self.dynamics.rates(time, &mut rates);
        self.dynamics.evaluations -= 1;
        for (staged, rates) in self.dynamics.stage().chunks_exact_mut(stride).zip(rates.chunks_exact(stride)) {
            staged[1..].iter_mut().zip(moving.shift_at(time)).for_each(|(tangent, shift)| *tangent -= rates[0] * shift);
        }
        *self.dynamics.moving_start() = Some(moving);
    }
}
