//! Stage 4: where each attempt ends, and whether it is accepted. Nothing here changes the committed state's values.

use super::Propagator;
use super::complete::Step;
use crate::Recorder;
use crate::error::Halt;
use crate::evaluate::{Equations, Failed, MovingStart, Severity, Task};
use crate::faults::{Verdict, overflow};
use crate::methods::{DenseOutput, Span};
use std::io;

/// A remainder under this part of `dt` joins the last step.
const SLIVER: f64 = 1e-9;
/// The part of a step that is looked at for another switch after a jump.
const LOOK_AHEAD: f64 = 0.05;

/// The search for one step, from its first attempt until one is accepted.
#[derive(Clone, Copy, Default)]
pub(super) struct Trial {
    pub is_open: bool,
    /// The step may not pass this time, nor be longer than `longest`.
    limit: f64,
    longest: f64,
    /// Where the attempt in hand ends, and where it would if nothing cut it short.
    pub end: f64,
    unclipped: f64,
    /// Whether `limit` is a root that an earlier attempt found.
    is_aimed_at_root: bool,
    /// Whether `limit` is just inside a failure that has been confirmed.
    is_in_failure: bool,
}

impl Propagator {
    /// Decides until when the steps are quiet, and whether they need preparing. Anything that may change either calls it.
    pub(super) fn plan_quiet(&mut self) {
        let Self { run, integrator, .. } = self;
        let prepares = self.observers.follow_steps() || run.dynamics.stride > 1 || run.model.is_averaged();
        let is_in_trouble = !run.dynamics.evaluator.health().masked.is_empty() || !run.faults.search.is_idle();
        self.quiet_until = if prepares || is_in_trouble || self.listens || self.functions.count() > 0 {
            run.time
        } else {
            self.schedule.quiet_until(run, integrator.dt)
        };
        self.prepare_from =
            if prepares || self.limits_steps { 0 } else { run.model.solver.max_steps.unwrap_or(u64::MAX) };
        run.dynamics.load_parameters();
    }

    /// Whether the attempt in hand, which has this error, is a step with nothing more to it.
    #[inline(always)]
    pub(super) fn is_quiet(&self, error: f64) -> bool {
        error <= 1.0
            && self.run.clock.is_before(self.trial.end, self.quiet_until)
            && !self.run.dynamics.is_near_boundary()
    }

    /// Chooses where the next attempt ends.
    #[inline(always)]
    pub(super) fn aim(&mut self) -> Result<(), Halt> {
        if !self.trial.is_open {
            let longest = self.run.model.solver.max_step.unwrap_or(f64::INFINITY);
            self.trial = Trial { is_open: true, limit: self.schedule.next_stop(), longest, ..Trial::default() };
            if self.integrator.steps >= self.prepare_from {
                self.prepare_step()?;
            }
        }
        let Some(dt) = self.integrator.dt else { return self.aim_adaptive() };
        let clock = &self.run.clock;
        let grid = clock.start + (self.integrator.steps + 1) as i64 as f64 * (dt * clock.direction);
        (self.trial.end, self.trial.unclipped) = (grid, grid);
        if !clock.is_before(grid, self.quiet_until) {
            self.clip_fixed_step(dt);
        }
        Ok(())
    }

    /// All that may have to come before the first attempt of a step.
    #[inline(never)]
    fn prepare_step(&mut self) -> Result<(), Halt> {
        let Self { run, integrator, .. } = self;
        self.observers.announce_start(run, integrator.steps);
        if run.model.solver.max_steps.is_some_and(|most| integrator.steps >= most) {
            return Err(Halt::OutOfSteps);
        }
        if integrator.dt.is_some() && !run.time_shift.is_empty() {
            let shift = std::mem::take(&mut run.time_shift);
            run.follow_time(&shift, 1.0)?;
            *run.dynamics.moving_start() = Some(MovingStart { shift, start: run.time, end: run.time });
        }
        if self.limits_steps && !integrator.stepper.is_averaging() {
            let mut limit = [self.known_limit.take().unwrap_or(f64::NAN)];
            if limit[0].is_nan() {
                run.evaluate(Task::StepLimit)?;
                run.dynamics.workspace().step_limits(&mut limit);
            }
            self.trial.longest = self.trial.longest.min(limit[0]);
        }
        if self.run.model.is_averaged() {
            self.prepare_averaged_step();
        }
        Ok(())
    }

    /// Tells `averaged` how far the run reaches, and which of its watches can fire.
    fn prepare_averaged_step(&mut self) {
        let mut is_armed = self.functions.watchers.iter().map(|watcher| watcher.is_armed);
        self.integrator.stepper.describe_run([self.run.clock.start, self.run.clock.end], &mut is_armed);
    }

    #[inline(never)]
    fn clip_fixed_step(&mut self, dt: f64) {
        let (clock, trial) = (&self.run.clock, &mut self.trial);
        let is_last = (clock.end - trial.unclipped) * clock.direction < SLIVER * dt;
        trial.unclipped = if is_last { clock.end } else { self.schedule.snap_to_jump(clock, trial.unclipped) };
        trial.end = clock.earlier(trial.unclipped, trial.limit);
        if let Some(moving) = self.run.dynamics.moving_start() {
            moving.end = trial.end;
        }
    }

    #[inline(always)]
    fn aim_adaptive(&mut self) -> Result<(), Halt> {
        self.integrator.notice_jumps(&mut self.run.dynamics);
        if self.integrator.rates.len() < self.run.state.len() || self.integrator.controller.step == 0.0 {
            self.find_rates_and_step()?;
            self.limit_to_near_switch();
        }
        let (clock, time, longest) = (self.run.clock, self.run.time, self.trial.longest);
        let limit =
            self.run.faults.search.suspect.map_or(self.trial.limit, |suspect| clock.earlier(suspect, self.trial.limit));
        let mut step = self.integrator.controller.step.min(longest);
        // A step is stretched a little to reach a stop, so as not to leave a sliver before it.
        let is_clipped = (limit - time) * clock.direction <= (1.02 * step).min(longest * (1.0 + SLIVER));
        let shortest = (8.0 * f64::EPSILON * time.abs()).max(1e-290);
        if !is_clipped && step <= shortest {
            if !self.integrator.try_without_derivatives(&self.run.dynamics) {
                return Err(Halt::Collapsed(step));
            }
            step = 8.0 * shortest;
        }
        self.trial.unclipped = time + step * clock.direction;
        self.trial.end = if is_clipped { limit } else { clock.earlier(self.trial.unclipped, limit) };
        Ok(())
    }

    /// One switch often follows another closely, as an umbra follows a penumbra. A whole attempt would be spent on finding
    /// it, so after a jump the rates say if a short one will do. The `mission` benchmark shows the gain.
    #[inline(never)]
    fn limit_to_near_switch(&mut self) {
        let Self { run, integrator, trial, functions, .. } = self;
        let soon = run.time + LOOK_AHEAD * integrator.controller.step * run.clock.direction;
        if integrator.stepper.is_cheaper_when_short()
            && run.clock.is_before(run.time, soon)
            && run.clock.is_before(soon, trial.limit)
            && functions.would_switch_by(run, &integrator.rates, soon)
        {
            trial.limit = soon;
        }
    }

    /// Makes sure that an adaptive method has the rates at the state, and a step to try.
    #[inline(never)]
    pub(super) fn find_rates_and_step(&mut self) -> Result<(), Halt> {
        let Self { run, integrator, .. } = self;
        integrator.notice_jumps(&mut run.dynamics);
        if integrator.rates.len() < run.state.len() {
            let mut rates = std::mem::take(&mut integrator.rates);
            rates.resize(run.state.len(), 0.0);
            run.evaluate_for_step(|dynamics, time| dynamics.rates(time, &mut rates))?;
            if run.dynamics.has_jumped {
                // Some group has been left out.
                integrator.notice_jumps(&mut run.dynamics);
                self.quiet_until = run.time;
            }
            integrator.rates = rates;
        }
        if integrator.controller.step == 0.0 {
            integrator.choose_first_step(&mut run.dynamics, run.time, &run.state, self.schedule.next_stop() - run.time);
        }
        Ok(())
    }

    /// Judges an attempt that is not quiet, and completes the step if it is accepted. An error is the recorder's.
    #[inline(never)]
    pub(super) fn conclude_attempt(
        &mut self,
        attempt: Result<f64, Failed>,
        recorder: &mut dyn Recorder,
    ) -> io::Result<bool> {
        let result = match self.judge(attempt) {
            Ok(None) => return Ok(false),
            Ok(Some(step)) => self.complete_step(step, recorder),
            Err(halt) => Err(halt),
        };
        result.or_else(|halt| self.halt(halt, recorder)).map(|()| true)
    }

    /// `None` asks for another attempt.
    fn judge(&mut self, attempt: Result<f64, Failed>) -> Result<Option<Step>, Halt> {
        let (length, is_fixed) = ((self.trial.end - self.run.time).abs(), self.integrator.dt.is_some());
        let Ok(error) = attempt else { return self.meet_failure().map(|()| None) };
        if error > 1.0 && is_fixed {
            let index = self.integrator.next.iter().position(|value| !value.is_finite());
            return Err(overflow(&self.run.dynamics, index.unwrap_or(0)));
        }
        if error > 1.0 {
            let growth = self.integrator.growth(error) * self.integrator.stepper.trend();
            self.integrator.controller.reject(length, growth);
            self.integrator.rejected += 1;
            self.run.dynamics.evaluator.take_singular();
            self.run.dynamics.forget_near_boundary();
            return Ok(None);
        }
        let Ok(step) = self.examine() else { return self.meet_failure().map(|()| None) };
        if let Some(step) = step {
            if !step.at_root && self.functions.count() > 0 {
                self.jumps.check_turned_back(&self.run.model, &self.functions, self.locator.last_values())?;
            }
            if !is_fixed {
                self.choose_next_step(self.integrator.growth(error), self.integrator.stepper.trend());
            }
        }
        Ok(step)
    }

    /// For an attempt that is accepted, and whose error allows this growth.
    #[inline(always)]
    pub(super) fn choose_next_step(&mut self, growth: f64, trend: f64) {
        let (length, is_clipped) = ((self.trial.end - self.run.time).abs(), self.trial.end != self.trial.unclipped);
        self.integrator.controller.accept(&self.integrator.traits, length, growth, trend, is_clipped);
        if self.integrator.is_held_back_by_stiffness() && !self.has_warned_of_stiffness {
            self.warn_of_stiffness();
        }
    }

    #[cold]
    pub(super) fn warn_of_stiffness(&mut self) {
        self.has_warned_of_stiffness = true;
        let (time, method) = (self.run.now(), self.run.model.solver.method.name());
        let advice = "the method `stiff` may be much faster";
        self.run
            .warn(format!("near t = {time} s, `{method}` is held back by stiffness, not by the tolerance; {advice}"));
    }

    #[inline(always)]
    pub(super) fn needs_dense_output(&self) -> bool {
        self.functions.count() > 0 || self.needs_exact_dense_output()
    }

    /// For anything but the search for crossings.
    #[inline(always)]
    fn needs_exact_dense_output(&self) -> bool {
        !self.run.faults.search.culprits.is_empty()
            || self.schedule.has_row_before(&self.run.clock, self.trial.end)
            || self.run.dynamics.is_near_boundary()
    }

    /// Looks inside an attempt for roots and recoveries, and cuts it at the first. `None` asks for another attempt.
    fn examine(&mut self) -> Result<Option<Step>, Failed> {
        let (needs_dense_output, needs_exact) = (self.needs_dense_output(), self.needs_exact_dense_output());
        let Self { run, integrator, trial, locator, .. } = self;
        let (span, is_fixed) = (Span { start: run.time, end: trial.end, state: &run.state }, integrator.dt.is_some());
        let counts = !is_fixed || span.end == trial.unclipped;
        let whole = Step {
            start: span.start,
            attempted: span.end,
            reached: span.end,
            at_root: false,
            at_boundary: false,
            counts,
        };
        if !needs_dense_output {
            return Ok(Some(whole));
        }
        if !needs_exact && integrator.stepper.prepare_rough_dense(span) {
            let mut rough = DenseOutput {
                dynamics: &mut run.dynamics,
                stepper: &*integrator.stepper,
                span,
                next: &integrator.next,
            };
            if locator.is_far_from_roots(&self.functions, &mut rough) && !run.dynamics.is_near_boundary() {
                return Ok(Some(whole));
            }
        }
        integrator.stepper.prepare_dense(&mut run.dynamics, span)?;
        let mut dense =
            DenseOutput { dynamics: &mut run.dynamics, stepper: &*integrator.stepper, span, next: &integrator.next };
        let recovery =
            if is_fixed || trial.is_in_failure { None } else { run.faults.search.recovery(&run.clock, &mut dense) };
        let crossing = locator.scan(&self.functions, &mut dense, recovery.unwrap_or(span.end))?;
        let mut boundary = None;
        if dense.dynamics.is_near_boundary() {
            boundary = self.boundaries.scan(&mut dense, crossing.or(recovery).unwrap_or(span.end))?;
            boundary.into_iter().for_each(|cut| locator.drop_passages_after(span, cut));
        }
        let root = boundary.or(crossing);
        if let Some(root) = root {
            // A step that ends at the root is more accurate than an interpolation to it, and has not seen beyond it.
            // That holds for a root near the start too: a penumbra is a thousandth of a step of `orbit`.
            let fraction = (root - span.start) / span.length();
            if !trial.is_aimed_at_root && (1e-5..0.9998).contains(&fraction) {
                (trial.limit, trial.is_aimed_at_root) = (span.time_at(fraction * 1.0001), true);
                self.quiet_until = span.start;
                integrator.stepper.prepare_to_shorten(span, trial.limit);
                return Ok(None);
            }
        }
        let reached = root.or(recovery).unwrap_or(span.end);
        if reached != span.end {
            dense.stage_with_derivatives_at(reached);
            integrator.next.copy_from_slice(run.dynamics.stage());
            if root.is_none() {
                run.faults.search.last_change = Some(reached);
            }
        }
        let counts = !is_fixed || reached == trial.unclipped;
        Ok(Some(Step { reached, at_root: root.is_some(), at_boundary: boundary.is_some(), counts, ..whole }))
    }

    /// An attempt has failed.
    #[cold]
    fn meet_failure(&mut self) -> Result<(), Halt> {
        let Self { run, integrator, trial, .. } = self;
        let (found, clock, now) = (run.dynamics.evaluator.found(), run.clock, run.now());
        self.quiet_until = run.time;
        let is_conclusive = found.iter().any(|failure| failure.severity == Severity::Conclusive);
        if integrator.dt.is_none() && !is_conclusive && !trial.is_in_failure {
            let first =
                found.iter().map(|failure| clock.reading_at(failure.time)).fold(trial.end, |a, b| clock.earlier(a, b));
            let first = if clock.is_before(first, run.time) { run.time } else { first };
            match run.faults.search.judge(&clock, [run.time, first, trial.end], integrator.controller.step) {
                Verdict::Shorten(step) => {
                    (integrator.controller.step, integrator.controller.was_rejected) = (step, true);
                    integrator.rejected += 1;
                    return Ok(());
                }
                Verdict::Confirmed(step) => {
                    (trial.limit, trial.is_in_failure) = (trial.end, true);
                    integrator.controller.step = step;
                }
            }
        }
        run.faults.leave_out(&mut run.dynamics, now, found)
    }
}
