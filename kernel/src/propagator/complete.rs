//! Stages 5 and 6: an accepted step is committed whole, then come the jumps at its end, and then the records.

use super::Propagator;
use crate::error::Halt;
use crate::evaluate::{Equations, Stage};
use crate::methods::{DenseOutput, Span};
use crate::record::RowWriter;
use crate::{Outcome, Recorder, Rows, View};

/// A row this near a root, as a part of the step, is at the root.
const AT_THE_ROOT: f64 = 2e-12;

/// A step that has been accepted.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub start: f64,
    /// Where the method went, and where the step ends: earlier if it is cut.
    pub attempted: f64,
    pub reached: f64,
    /// Whether it ends at a root, and whether that is a boundary's.
    pub at_root: bool,
    pub at_boundary: bool,
    /// False for a piece of a fixed step.
    pub counts: bool,
}

impl Propagator {
    pub(super) fn complete_step(&mut self, step: Step, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        self.observers.announce_rates(&mut self.run, self.integrator.steps)?;
        let roots = self.locator.passages.iter().filter(|passage| passage.fires).count() + usize::from(step.at_root);
        let at_stop = step.reached == self.schedule.next_stop();
        self.enter(Stage::StateUpdate);
        self.commit(step);
        self.enter(Stage::Recording);
        self.record_inside(step, recorder)?;
        self.enter(Stage::StateUpdate);
        if self.run.model.is_averaged() {
            self.complete_averaged_step()?;
        }
        self.make_jumps(step, recorder)?;
        self.enter(Stage::Recording);
        self.record_end(step.counts, recorder)?;
        self.observers.announce_end(&mut self.run, self.integrator.steps);
        self.count_cuts(roots as u64, at_stop);
        self.plan_quiet();
        Ok(())
    }

    /// Counts what the whole model has paid for, though it may have concerned one part only.
    fn count_cuts(&mut self, roots: u64, at_stop: bool) {
        self.policy.cuts += roots + u64::from(at_stop);
        let cuts = roots + u64::from(self.schedule.was_stop_for_few(&self.run.model));
        if cuts > 0 {
            self.policy.note_cuts(cuts, self.integrator.steps, self.integrator.dt.is_some());
            self.consider_splitting();
        }
    }

    #[inline(always)]
    fn enter(&mut self, stage: Stage) {
        self.run.dynamics.evaluator.stopwatch.enter(stage);
    }

    /// All that there is to a quiet step, once its attempt is made.
    #[inline(always)]
    pub(super) fn commit_quietly(&mut self, error: f64) {
        if self.integrator.dt.is_none() {
            self.choose_next_step(self.integrator.growth(error), self.integrator.stepper.trend());
            self.integrator.accept(Span { start: self.run.time, end: self.trial.end, state: &self.run.state });
        }
        self.enter(Stage::StateUpdate);
        self.take_next_state();
        self.reach(self.trial.end, true);
    }

    #[inline(always)]
    fn take_next_state(&mut self) {
        std::mem::swap(&mut self.run.state, &mut self.integrator.next);
        if !self.run.model.layout.rotations.is_empty() {
            self.run.normalize_quaternions();
        }
    }

    #[inline(always)]
    pub(super) fn reach(&mut self, time: f64, counts: bool) {
        (self.run.time, self.trial.is_open) = (time, false);
        if counts {
            self.integrator.count_step(time);
        }
    }

    fn commit(&mut self, step: Step) {
        let Self { run, integrator, .. } = self;
        if integrator.dt.is_none() {
            if step.reached == step.attempted {
                integrator.accept(Span { start: step.start, end: step.attempted, state: &run.state });
            } else {
                run.dynamics.has_jumped = true;
            }
            run.faults.search.note_step(&run.clock, step.reached);
        }
        for (&group, cause) in &run.dynamics.evaluator.health().masked {
            run.faults.log.note_outage(group, cause, run.clock.time_of(step.start), run.clock.time_of(step.reached));
        }
        run.time_shift.clear();
        run.dynamics.forget_near_boundary();
        if run.dynamics.stride > 1 {
            self.warn_of_derivatives();
        }
        self.take_next_state();
        self.reach(step.reached, step.counts);
    }

    fn warn_of_derivatives(&mut self) {
        let Self { run, integrator, .. } = self;
        if let Some(system) = run.dynamics.evaluator.take_singular() {
            let module = run.model.modules[run.model.systems[system].module].name();
            run.warn(format!("`{module}` has no finite derivative at some states of this run; it is taken as 0 there"));
        }
        if integrator.ignores_derivatives() && !integrator.resume_derivatives(&run.dynamics) {
            run.warn("the derivatives change too abruptly to be held to the tolerance, and may be less accurate than the state".into());
        }
    }

    /// The trajectory inside a step that is committed.
    fn dense_output(&mut self, step: Step) -> DenseOutput<'_> {
        let Self { run, integrator, .. } = self;
        let span = Span { start: step.start, end: step.attempted, state: &integrator.next };
        DenseOutput { dynamics: &mut run.dynamics, stepper: &*integrator.stepper, span, next: &run.state }
    }

    /// The rows and the recorded events that fall inside a step, whose jumps are yet to come.
    fn record_inside(&mut self, step: Step, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        let clock = self.run.clock;
        let near_root = if step.at_root { AT_THE_ROOT * (step.attempted - step.start) } else { 0.0 };
        while let Some(row) =
            self.schedule.next_row().filter(|row| clock.is_before(row.reading, step.reached - near_root))
        {
            self.dense_output(step).stage_with_derivatives_at(row.reading);
            self.write_row(row.reading, row.time, recorder)?;
        }
        for index in 0..self.locator.passages.len() {
            let passage = self.locator.passages[index];
            if passage.fires {
                self.dense_output(step).stage_at(passage.time);
            }
            self.jumps.pass(&mut self.run, &mut self.functions, passage)?;
        }
        self.locator.passages.clear();
        *self.run.dynamics.moving_start() = None;
        Ok(())
    }

    /// The switches that a step has averaged over were not searched, and take their sides at its end with no event.
    fn complete_averaged_step(&mut self) -> Result<(), Halt> {
        let Self { run, integrator, functions, .. } = self;
        if let Some(warning) = integrator.stepper.take_warning() {
            run.warn(warning);
        }
        let is_averaged = integrator.stepper.averaged_switches();
        if is_averaged.contains(&true) {
            functions.measure(run)?;
            let crossed =
                (0..is_averaged.len()).filter(|&switch| is_averaged[switch] && functions.has_crossed(run, switch));
            let crossed: Vec<usize> = crossed.collect();
            if !crossed.is_empty() {
                functions.turn_switches(run, &crossed);
            }
        }
        Ok(())
    }

    fn make_jumps(&mut self, step: Step, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        let Self { run, integrator, schedule, functions, jumps, .. } = self;
        let (at_stop, is_degraded) =
            (step.reached == schedule.next_stop(), !run.dynamics.evaluator.health().masked.is_empty());
        let before = if step.at_root || at_stop { run.state.clone() } else { Vec::new() };
        (jumps.natural_step, jumps.has_acted) = (integrator.dt.unwrap_or(integrator.controller.step), false);
        if step.at_root {
            jumps.settle(run, functions, true)?;
        } else if functions.count() > 0 {
            functions.follow(self.locator.last_values());
        }
        if at_stop && run.outcome.is_none() {
            jumps.meet_stop(run, schedule)?;
        }
        if is_degraded {
            self.try_again_those_left_out()?;
        }
        self.follow_jumps(at_stop || is_degraded, step.at_boundary)?;
        let moves = |(before, after): (&f64, &f64)| before != after;
        if self.jumps.has_acted && before.iter().zip(&self.run.state).step_by(self.run.dynamics.stride).any(moves) {
            let after = self.state();
            recorder.jump(View { states: &before, ..after }, after)?;
        }
        self.end_if_over()
    }

    /// Whatever the jumps at this instant set off: crossings, if they are not `settled`, updates and boundaries.
    pub(super) fn follow_jumps(&mut self, must_settle: bool, at_boundary: bool) -> Result<(), Halt> {
        let Self { run, schedule, functions, jumps, .. } = self;
        if must_settle {
            jumps.settle(run, functions, false)?;
        }
        if jumps.has_acted && run.outcome.is_none() && jumps.update_due(run, schedule, true)? {
            jumps.settle(run, functions, false)?;
        }
        if at_boundary || jumps.has_acted {
            self.boundaries.enforce(run, functions, schedule, jumps.has_acted)?;
        }
        if self.listens {
            jumps.listen(run)?;
        }
        run.dynamics.load_parameters();
        Ok(())
    }

    /// The last state of a run moves with the time at which the run ends, and so do its derivatives.
    pub(super) fn end_if_over(&mut self) -> Result<(), Halt> {
        let run = &mut self.run;
        if run.time == run.clock.end && run.outcome.is_none() {
            run.outcome = Some(Outcome::Completed);
            run.time_shift = run.dynamics.parameter_tangents(run.model.end_slot).to_vec();
        }
        if run.outcome.is_some() {
            run.follow_time(&run.time_shift.clone(), 1.0)?;
            run.publish();
        }
        Ok(())
    }

    /// After a step without some groups, gives them another chance at the new state.
    #[cold]
    fn try_again_those_left_out(&mut self) -> Result<(), Halt> {
        let run = &mut self.run;
        run.dynamics.evaluator.health_mut().masked.clear();
        run.faults.search.culprits.clear();
        run.dynamics.has_jumped = true;
        if run.time == run.clock.end {
            return Ok(());
        }
        let mut rates = vec![0.0; run.dynamics.size];
        run.evaluate_for_step(|dynamics, time| dynamics.rates(time, &mut rates))
    }

    pub(super) fn record_end(&mut self, completes_step: bool, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        if !self.run.events.is_empty() {
            self.observers.announce_events(&mut self.run, self.integrator.steps);
            self.run.events.drain(..).try_for_each(|event| recorder.event(&event))?;
        }
        let reading = self.run.time;
        while let Some(row) = self.schedule.next_row().filter(|row| !self.run.clock.is_before(reading, row.reading)) {
            self.run.stage();
            self.write_row(reading, row.time, recorder)?;
        }
        if completes_step && matches!(self.schedule.rows(), Rows::EveryStep) {
            self.run.stage();
            self.write_row(reading, self.run.now(), recorder)?;
        }
        Ok(())
    }

    /// Records the state that is staged.
    pub(super) fn write_row(&mut self, reading: f64, time: f64, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        self.schedule.note_row(&self.run.clock, reading);
        let rows = self.rows.get_or_insert_with(|| RowWriter::new(&self.run.model));
        rows.write(&mut self.run, &self.integrator, reading, time, recorder)
    }
}
