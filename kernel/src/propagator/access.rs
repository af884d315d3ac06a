//! Reading and changing a run, at its end or between steps.

use super::{Phase, Propagator};
use crate::error::Halt;
use crate::evaluate::Task;
use crate::record::diagnose;
use crate::value::quaternion_length;
use crate::{BadInput, Diagnostics, Fault, Model, Outcome, Profile, Variable, View};
use std::sync::Arc;
use sunkeel_sdk::Shape;

impl Propagator {
    /// What is being run.
    pub fn model(&self) -> &Arc<Model> {
        &self.run.model
    }

    /// The time of the committed state, in s.
    pub fn time(&self) -> f64 {
        self.run.now()
    }

    /// The part of this run that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let (clock, time) = (&self.run.clock, self.run.time + self.parts.as_ref().map_or(0.0, |parts| parts.lead()));
        if clock.start == clock.end { 1.0 } else { (time - clock.start) / (clock.end - clock.start) }
    }

    /// The committed state and the parameters. After [`Propagator::advance`] has left a run unfinished, the parameters
    /// that formulas give need [`Propagator::refresh`].
    pub fn state(&self) -> View<'_> {
        self.run.view(self.integrator.steps)
    }

    /// Evaluates the parameters that formulas give, for [`Propagator::state`].
    pub fn refresh(&mut self) {
        self.run.publish();
    }

    /// `None` until the run has ended.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.run.outcome.as_ref()
    }

    /// Accepted steps. A fixed step counts once, however many pieces events cut it into.
    pub fn steps(&self) -> u64 {
        self.integrator.steps
    }

    /// Attempts that missed the tolerance, or were shortened because a module failed.
    pub fn rejected_steps(&self) -> u64 {
        self.integrator.rejected
    }

    /// Of the whole right-hand side, each lane counted, and Jacobians not.
    pub fn evaluations(&self) -> u64 {
        self.run.dynamics.evaluations
    }

    /// The spans propagated without some module, so far.
    pub fn faults(&self) -> Vec<Fault> {
        let log = &self.run.faults.log;
        if log.is_empty() { Vec::new() } else { log.faults(&self.run.model, self.time()) }
    }

    /// Advice that came up during the run.
    pub fn warnings(&self) -> &[String] {
        &self.run.warnings
    }

    /// Where the time has gone, over all the runs of this propagator.
    pub fn profile(&self) -> &Profile {
        &self.run.dynamics.evaluator.stopwatch.profile
    }

    /// Asks the modules about the committed state. One that fails to answer gets a fault.
    pub fn diagnostics(&mut self) -> Diagnostics {
        self.run.stage();
        let time = self.run.time;
        let found = diagnose(&mut self.run, time);
        self.note_failure(found).unwrap_or_default()
    }

    /// The present value of any state, parameter or derived value. NaN where its module fails.
    pub fn get(&mut self, variable: &Variable) -> Vec<f64> {
        self.get_all(std::slice::from_ref(variable))
    }

    /// The same for several, end to end, from one evaluation.
    pub fn get_all(&mut self, variables: &[Variable]) -> Vec<f64> {
        let slots = || variables.iter().flat_map(|variable| &variable.slots).copied();
        if !slots().any(|slot| self.run.model.is_evaluated(slot)) {
            return slots().map(|slot| self.run.value(slot)).collect();
        }
        self.run.evaluate_quietly(Task::Quantities);
        slots().map(|slot| self.run.dynamics.workspace().slot(slot as usize)[0]).collect()
    }

    /// Replaces a [settable](Model::settable) state or parameter, and leaves its derivatives as they are.
    ///
    /// This is no event: switches and watched values take their new sides, and nothing fires.
    pub fn set(&mut self, variable: &Variable, values: &[f64]) -> Result<(), BadInput> {
        let (model, blame) = (self.run.model.clone(), |cause: String| BadInput::new(variable.key(), cause));
        model.settable(variable.key()).map_err(|cause| BadInput::new("", cause))?;
        if values.len() != variable.width() {
            return Err(blame(format!("it has {} numbers, and {} were given", variable.width(), values.len())));
        }
        model.check_bounds(variable, values).map_err(blame)?;
        let is_quaternion = model.field(variable).shape == Shape::Quaternion && variable.part.is_none();
        let length = if is_quaternion { quaternion_length(values).map_err(blame)? } else { 1.0 };
        if let Some(&input) = model.input_of_table.get(&(variable.place.table as usize)) {
            let new = |slot| variable.slots.iter().position(|&changed| changed == slot).map(|part| values[part]);
            model.check_input(&model.inputs[input], |slot| new(slot).unwrap_or_else(|| self.run.value(slot)))?;
        }
        let mut numbers = self.run.numbers();
        variable.slots.iter().zip(values).for_each(|(&slot, value)| *numbers.get_mut(slot).0 = value / length);
        self.take_change();
        Ok(())
    }

    /// The states that are integrated, in the order of [`Model::state_keys`].
    pub fn state_vector(&self) -> Vec<f64> {
        self.run.model.state_slots().map(|slot| self.run.value(slot as u32)).collect()
    }

    /// Replaces them all, as [`Propagator::set`] does but with no regard to bounds.
    ///
    /// # Panics
    /// If there are not [`Model::state_size`] numbers.
    pub fn set_state_vector(&mut self, values: &[f64]) {
        assert_eq!(values.len(), self.run.model.state_size(), "a state vector has one number for each state");
        for (slot, &value) in self.run.model.state_slots().zip(values) {
            self.run.state[slot * self.run.dynamics.stride] = value;
        }
        self.take_change();
    }

    fn take_change(&mut self) {
        self.run.dynamics.has_jumped = true;
        self.parts.iter_mut().for_each(|parts| parts.clear());
        let result = self.follow_change();
        self.note_failure(result);
        self.run.publish();
        self.plan_quiet();
    }

    fn follow_change(&mut self) -> Result<(), Halt> {
        let Self { run, functions, jumps, schedule, .. } = self;
        run.dynamics.evaluator.health_mut().masked.clear();
        run.faults.search = Default::default();
        jumps.forget_turned_back();
        let before = functions.levels.clone();
        functions.take_sides_anew(run)?;
        if self.phase == Phase::Running {
            functions.take_watches_sides(run, &before)?;
            jumps.update_due(run, schedule, true)?;
        }
        Ok(())
    }
}
