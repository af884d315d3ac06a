//! Making a run, starting it over with other values, and what happens at its start.

use super::{Phase, Propagator};
use crate::error::Halt;
use crate::evaluate::{Severity, Task};
use crate::events::{Boundaries, Clock, Functions, Locator, Schedule};
use crate::methods::Integrator;
use crate::model::values;
use crate::record::RowWriter;
use crate::run::Run;
use crate::{BadInput, Model, Outcome, Recorder, Rows, Supervision, Variable};
use std::io;
use std::sync::Arc;

impl Propagator {
    /// A run that stands at the scenario's start. The modules may refuse its starting values.
    pub fn new(model: impl Into<Arc<Model>>) -> Result<Self, BadInput> {
        let mut this = Self::unstarted(model, Supervision::default());
        this.restart(0, &[], &[]).map(|()| this)
    }

    /// A run that has failed at its start, until it is given [`Propagator::restart`] or [`Propagator::restore`].
    pub fn unstarted(model: impl Into<Arc<Model>>, supervision: Supervision) -> Self {
        let model = model.into();
        let mut run = Run::new(&model, supervision);
        run.outcome = Some(Outcome::Failed("the run was never started".into()));
        let (integrator, functions) = (Integrator::new(&run.dynamics), Functions::new(&model));
        Self {
            schedule: Schedule::new(&model),
            locator: Locator::new(&functions, integrator.traits.samples),
            boundaries: Boundaries::new(&model, integrator.traits.samples),
            jumps: Default::default(),
            rows: None,
            observers: Default::default(),
            parts: None,
            policy: Default::default(),
            trial: Default::default(),
            quiet_until: run.time,
            prepare_from: 0,
            known_limit: None,
            pattern: None,
            equilibrium: None,
            number: 0,
            phase: Phase::Unstarted,
            listens: model.systems.iter().any(|system| !model.described(system).on.events.is_empty()),
            limits_steps: model.limits_steps(),
            has_warned_of_stiffness: false,
            is_out_of_steps: false,
            run,
            integrator,
            functions,
        }
    }

    /// Goes back to the start as the run of number `run`, with `values` in place of the scenario's: one for each number of
    /// the [adjustable](Model::adjustable) variables `changed`. The result is that of a scenario written with them.
    pub fn restart(&mut self, run: u64, changed: &[Variable], values: &[f64]) -> Result<(), BadInput> {
        self.clear(run);
        let result = self.take_values(changed, values).and_then(|()| self.check_start());
        match &result {
            Ok(()) => {
                if self.run.model.is_steady && self.run.outcome.is_none() {
                    let moved = self.move_to_equilibrium();
                    self.note_failure(moved);
                }
                self.phase = Phase::AtStart;
            }
            Err(bad) => self.run.outcome = Some(Outcome::Failed(bad.to_string())),
        }
        result
    }

    /// Forgets the last run.
    pub(super) fn clear(&mut self, number: u64) {
        let run = &mut self.run;
        run.dynamics.restart(number);
        run.clock = Clock::new(run.model.start, run.model.end, run.model.direction());
        (run.time, run.outcome, run.faults) = (run.clock.start, None, Default::default());
        run.time_shift.clear();
        run.events.clear();
        run.warnings.clear();
        self.integrator.restart(&run.dynamics, run.time);
        self.observers.restart();
        self.locator.passages.clear();
        self.parts.iter_mut().for_each(|parts| parts.clear());
        self.policy = Default::default();
        (self.number, self.phase, self.trial, self.known_limit) = (number, Phase::Unstarted, Default::default(), None);
        (self.has_warned_of_stiffness, self.is_out_of_steps) = (false, false);
    }

    fn take_values(&mut self, changed: &[Variable], values: &[f64]) -> Result<(), BadInput> {
        let run = &mut self.run;
        values::apply(&mut run.dynamics, &mut run.state, changed, values)?;
        let [start, end] = [run.model.start_slot, run.model.end_slot].map(|slot| run.dynamics.parameter(slot));
        run.clock = Clock::new(start, end, run.model.direction());
        if run.clock.is_before(end, start) {
            let cause = format!("from {start} s to {end} s, this run would go the other way than the scenario's");
            return Err(BadInput::new("time.end", cause));
        }
        if start != end && run.model.solver.method.is_fixed() && self.integrator.dt.is_none() {
            return Err(BadInput::new("solver.dt", "`dt` is missing"));
        }
        (run.time, run.dynamics.origin) = (run.clock.start, run.clock.origin);
        run.dynamics.enter_pieces(run.time);
        self.integrator.restart(&run.dynamics, run.time);
        self.functions.restart(run);
        self.jumps.restart(&run.model, &mut self.functions);
        self.schedule.restart(run)
    }

    /// Asks the modules about the starting values. One that fails here in any other way will fail again in the run.
    fn check_start(&mut self) -> Result<(), BadInput> {
        let (now, run) = (self.run.now(), &mut self.run);
        let mut result = run.faults.lose_uninitialized(&mut run.dynamics, now);
        if run.model.has_computed_parameters() && result.is_ok() {
            // A formula's value depends on the sides of its switches.
            result = self.functions.take_sides(run);
        }
        run.stage();
        if run.dynamics.evaluate(Task::CheckStart, run.time).is_err() {
            for failure in run.dynamics.evaluator.found() {
                let module = run.model.systems[failure.group_id.0].module;
                match failure.severity {
                    Severity::Refusal => return Err(run.model.refusal(&failure)),
                    Severity::Lasting | Severity::Conclusive => {
                        result = result.and(run.faults.lose(&mut run.dynamics, module, &failure.cause, now))
                    }
                    _ => {}
                }
            }
        }
        run.publish();
        self.note_failure(result);
        Ok(())
    }

    /// Fails the run, if something that records nothing has halted it.
    pub(super) fn note_failure<T>(&mut self, result: Result<T, Halt>) -> Option<T> {
        result.map_err(|halt| self.fail(halt)).ok()
    }

    pub(super) fn ensure_begun(&mut self, recorder: &mut dyn Recorder) -> io::Result<()> {
        if self.phase != Phase::AtStart {
            return Ok(());
        }
        self.phase = Phase::Running;
        self.begin(recorder).or_else(|halt| self.halt(halt, recorder))
    }

    /// Everything that happens at the start itself.
    fn begin(&mut self, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        let result = if self.run.outcome.is_none() { self.functions.take_sides(&mut self.run) } else { Ok(()) };
        if *self.schedule.rows() != Rows::None {
            self.rows.get_or_insert_with(|| RowWriter::new(&self.run.model)).write_header(&mut self.run, recorder)?;
        }
        result?;
        if self.run.outcome.is_none() {
            let run = &mut self.run;
            // The starting values belong to the start, wherever that moves.
            let shift = run.dynamics.parameter_tangents(run.model.start_slot).to_vec();
            run.follow_time(&shift, -1.0)?;
            run.set_time_shift(&shift);
            self.jumps.meet_stop(run, &mut self.schedule)?;
            self.follow_jumps(true, true)?;
            self.end_if_over()?;
        }
        self.record_end(true, recorder)?;
        // What was due at the start has cut no step.
        self.schedule.was_stop_for_few(&self.run.model);
        self.plan_quiet();
        if self.run.outcome.is_none() && self.integrator.dt.is_none() {
            // Only the length of the first step tells whether that one is near the end already.
            self.find_rates_and_step()?;
        }
        Ok(())
    }
}
