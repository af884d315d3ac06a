//! The columns of a row, and their numbers.

use super::{Recorder, diagnose};
use crate::error::Halt;
use crate::evaluate::Task;
use crate::methods::Integrator;
use crate::model::{Model, Slot, Variable};
use crate::plugin::Role;
use crate::run::Run;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// The variables that have columns. A state that is also asked for by name gets no second column.
fn recorded(model: &Model) -> impl Iterator<Item = Variable> {
    let states: HashSet<_> = model.layout.recorded.iter().filter(|_| !model.observed.is_empty()).collect();
    model.states().chain(model.observed.iter().filter(move |variable| !states.contains(&variable.place)).cloned())
}

/// Where each variable stands in the rows that a [`Recorder`] is given.
pub struct RowLayout {
    /// The position of each slot among the values, which follow the time.
    positions: HashMap<Slot, usize>,
    values: usize,
    directions: usize,
}

impl RowLayout {
    /// That of the rows of this model.
    pub fn of(model: &Model) -> Self {
        let slots: Vec<Slot> = recorded(model).flat_map(|variable| variable.slots).collect();
        let directions = if model.output.sensitivities { model.direction_count() } else { 0 };
        Self { values: slots.len(), positions: slots.into_iter().zip(0..).collect(), directions }
    }

    /// The column of one number of a variable, if it is recorded.
    pub fn column(&self, variable: &Variable, part: usize) -> Option<usize> {
        Some(1 + self.positions.get(variable.slots.get(part)?)?)
    }

    /// The columns of its derivatives, in the order of [`Model::sensitivity_by`]. Empty if none are recorded.
    pub fn derivatives(&self, variable: &Variable, part: usize) -> Option<Range<usize>> {
        let first = 1 + self.values + (self.column(variable, part)? - 1) * self.directions;
        Some(first..first + self.directions)
    }
}

#[derive(Default)]
pub(crate) struct RowWriter {
    /// The slots of the states, of the discrete fields and of the extra columns.
    slots: Vec<usize>,
    /// Whether any of those must be evaluated.
    evaluates: bool,
    /// For each module that adds rates: the states that it adds to, ascending.
    contributors: Vec<(usize, Vec<usize>)>,
    /// The module and the name of each diagnostic that has a column.
    pub diagnostics: Vec<(String, String)>,
    values: Vec<f64>,
}

impl RowWriter {
    pub fn new(model: &Model) -> Self {
        let slots: Vec<usize> = recorded(model).flat_map(|variable| variable.slots).map(|slot| slot as usize).collect();
        let mut contributors = Vec::new();
        for module in (0..model.modules.len()).filter(|_| model.output.contributions) {
            let systems = model.systems.iter().filter(|system| system.module == module);
            let mut states: Vec<usize> = systems.flat_map(|system| system.slots_written(Role::Rates)).collect();
            states.retain(|&slot| slot < model.layout.states);
            states.sort_unstable();
            states.dedup();
            contributors.extend((!states.is_empty()).then_some((module, states)));
        }
        let evaluates = slots.iter().any(|&slot| model.is_evaluated(slot as Slot));
        Self { slots, evaluates, contributors, ..Self::default() }
    }

    /// For rows of just these states and parameters.
    pub fn of_slots(slots: Vec<usize>) -> Self {
        Self { slots, ..Self::default() }
    }

    pub fn write_header(&mut self, run: &mut Run, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        let model = run.model.clone();
        let keys: Vec<String> = recorded(&model).flat_map(|variable| model.part_keys(&variable)).collect();
        let mut columns: Vec<String> = ["time".into()].into_iter().chain(keys.iter().cloned()).collect();
        if model.output.sensitivities {
            let by: Vec<String> = model.directions.iter().flat_map(|variable| model.part_keys(variable)).collect();
            columns.extend(keys.iter().flat_map(|of| by.iter().map(move |by| format!("d({of})/d({by})"))));
        }
        if model.output.contributions {
            let key_of: HashMap<&usize, &String> = self.slots.iter().zip(&keys).collect();
            for (module, slots) in &self.contributors {
                let name = model.modules[*module].name();
                columns.extend(slots.iter().map(|slot| format!("rate.{name}.{}", key_of[slot])));
                columns.push(format!("valid.{name}"));
            }
        }
        self.diagnostics.clear();
        let mut result = Ok(());
        if model.output.telemetry {
            run.stage();
            result = diagnose(run, run.time).map(|found| {
                for (module, values) in found {
                    self.diagnostics.extend(values.into_keys().map(|name| (module.clone(), name)));
                }
            });
            columns.extend(["step".into(), "step_size".into()]);
            columns.extend(self.diagnostics.iter().map(|(module, name)| format!("diagnostics.{module}.{name}")));
        }
        recorder.header(&columns)?;
        result
    }

    /// Records the state that is staged, which is at the clock's `reading`, under `time`.
    #[inline(never)]
    pub fn write(
        &mut self,
        run: &mut Run,
        integrator: &Integrator,
        reading: f64,
        time: f64,
        recorder: &mut dyn Recorder,
    ) -> Result<(), Halt> {
        let has_derivatives = run.dynamics.stride > 1;
        self.values.clear();
        self.values.push(time);
        if self.evaluates || has_derivatives {
            run.tolerate(reading, |dynamics| dynamics.evaluate(Task::Columns, reading))?;
        }
        self.values.extend(self.slots.iter().map(|&slot| run.dynamics.workspace().slot(slot)[0]));
        if run.model.output.sensitivities && has_derivatives {
            let shift = if run.outcome.is_some() { run.time_shift.clone() } else { Vec::new() };
            run.tolerate(reading, |dynamics| dynamics.evaluate_dual(Task::Columns, reading, &shift))?;
            self.values.extend(self.slots.iter().flat_map(|&slot| run.dynamics.dual_workspace().slot_tangents(slot)));
        }
        if run.model.output.contributions {
            self.add_contributions(run, reading)?;
        }
        if run.model.output.telemetry {
            self.values.extend([integrator.steps as f64, integrator.last_step]);
            let found = diagnose(run, reading)?;
            let value = |(module, name): &(String, String)| found.get(module)?.get(name).copied();
            self.values.extend(self.diagnostics.iter().map(|column| value(column).unwrap_or(f64::NAN)));
        }
        Ok(recorder.row(&self.values)?)
    }

    /// Each module's rates, and 1 or 0 for whether all its groups are working.
    fn add_contributions(&mut self, run: &mut Run, time: f64) -> Result<(), Halt> {
        let mut invalid = Vec::new();
        run.tolerate(time, |dynamics| {
            let health = dynamics.evaluator.health();
            let masked = health.masked.keys().map(|&(system, _)| dynamics.model.systems[system].module);
            invalid = masked.chain(health.lost.keys().copied()).collect();
            dynamics.evaluate(Task::Rates, time)
        })?;
        for (module, slots) in &self.contributors {
            let first = self.values.len();
            self.values.resize(first + slots.len(), 0.0);
            for (index, system) in run.model.systems.iter().enumerate().filter(|(_, system)| system.module == *module) {
                for (column, map) in system.outputs(Role::Rates).iter().enumerate() {
                    for (slot, rate) in
                        map.slots(system.groups).zip(run.dynamics.workspace().output(index, Role::Rates, column))
                    {
                        if let Ok(position) = slots.binary_search(&slot) {
                            self.values[first + position] += rate;
                        }
                    }
                }
            }
            self.values.push(f64::from(!invalid.contains(module)));
        }
        Ok(())
    }
}
