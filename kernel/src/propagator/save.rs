//! Saving a run between two steps, and going on from there.

use super::{Phase, Policy, Propagator};
use crate::evaluate::Health;
use crate::events::Clock;
use crate::faults::{FaultLog, Search};
use crate::record::RowWriter;
use crate::snapshot::{Snapshot, parameters, v2};
use crate::{BadInput, Outcome};

impl Propagator {
    /// All that is needed to go on from here. A run that is restored from it gives the same bits as one that never stopped.
    pub fn snapshot(&self) -> Snapshot {
        let Self { run, .. } = self;
        let (model, evaluator, search) = (&run.model, &run.dynamics.evaluator, &run.faults.search);
        let ((outages, lost), profile) = (run.faults.log.save(model), self.profile());
        let masked =
            evaluator.health().masked.iter().map(|(&group, cause)| (v2::Group::of(model, group), cause.into()));
        let outcome = run.outcome.as_ref().map(|outcome| match outcome {
            Outcome::Completed => v2::Outcome::Completed,
            Outcome::Stopped(event) => v2::Outcome::Stopped(event.clone()),
            Outcome::Failed(_) if self.is_out_of_steps => v2::Outcome::OutOfSteps,
            Outcome::Failed(reason) => v2::Outcome::Failed(reason.clone()),
        });
        Snapshot::from(v2::Run {
            number: self.number,
            has_begun: self.phase != Phase::AtStart,
            outcome,
            time: run.now(),
            clock_origin: run.clock.origin,
            clock_reading: run.time,
            state: run.state.clone(),
            parameters: parameters::save(model, run.dynamics.parameters()),
            time_shift: run.time_shift.clone(),
            integrator: self.integrator.save(run.dynamics.has_jumped),
            schedule: self.schedule.save(model),
            crossings: self.functions.save(run),
            jumps: self.jumps.save(model, &self.functions),
            faults: v2::Faults {
                outages,
                lost,
                left_out: masked.collect(),
                culprits: search.culprits.iter().map(|&group| v2::Group::of(model, group)).collect(),
                suspect_time: search.suspect,
                natural_step: search.natural_step,
                last_change: search.last_change,
                flicker: search.flicker,
            },
            parts: self.policy.save(),
            warnings: run.warnings.clone(),
            has_warned_of_stiffness: self.has_warned_of_stiffness,
            diagnostic_columns: self.rows.as_ref().map(|rows| rows.diagnostics.clone()).unwrap_or_default(),
            calls: evaluator.count(),
            evaluations: run.dynamics.evaluations,
            stage_seconds: profile.stages,
            module_seconds: model
                .modules
                .iter()
                .zip(&profile.modules)
                .map(|(module, &seconds)| (module.name().into(), seconds))
                .collect(),
        })
    }

    /// Goes on from a snapshot of the same scenario, or of one that differs only by a later end or by `max_steps`.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), BadInput> {
        self.resume(snapshot, None)
    }

    /// Goes on from a snapshot until `end`, even past the scenario's end or an event that stopped the run. It records no
    /// rows from then on.
    pub fn restore_until(&mut self, snapshot: &Snapshot, end: f64) -> Result<(), BadInput> {
        self.set_row_times(Vec::new());
        self.resume(snapshot, Some(end))
    }

    fn resume(&mut self, snapshot: &Snapshot, end: Option<f64>) -> Result<(), BadInput> {
        let another = || BadInput::new("", "the snapshot is of another model");
        let saved = snapshot.current(&self.run.model).ok_or_else(another)?;
        let mut result = self.take_saved(&saved, end).ok_or_else(another);
        if result.is_ok() && self.run.clock.is_before(self.run.clock.end, self.run.time) {
            result = Err(BadInput::new("time.end", format!("the run has already reached {} s", saved.time)));
        }
        let has_all_sides = result.inspect_err(|bad| self.run.outcome = Some(Outcome::Failed(bad.to_string())))?;

        let (run, now) = (&mut self.run, saved.time);
        self.phase = if saved.has_begun { Phase::Running } else { Phase::AtStart };
        let mut result = Ok(());
        run.outcome = match &saved.outcome {
            None | Some(v2::Outcome::Stopped(_)) if end.is_some() && run.time == run.clock.end => {
                Some(Outcome::Completed)
            }
            None | Some(v2::Outcome::OutOfSteps) => None,
            Some(v2::Outcome::Stopped(_)) if end.is_some() => None,
            Some(v2::Outcome::Completed) if run.time != run.clock.end => {
                let shift = std::mem::take(&mut run.time_shift);
                result = run.follow_time(&shift, -1.0);
                None
            }
            Some(v2::Outcome::Completed) => Some(Outcome::Completed),
            Some(v2::Outcome::Stopped(event)) => Some(Outcome::Stopped(event.clone())),
            Some(v2::Outcome::Failed(reason)) => Some(Outcome::Failed(reason.clone())),
        };
        // A module that this time fails to start is lost from here on.
        result = result.and(run.faults.lose_uninitialized(&mut run.dynamics, now));
        if !has_all_sides {
            result = result.and(self.functions.take_sides(run));
        }
        if run.outcome.is_some() {
            run.publish();
        }
        self.note_failure(result);
        self.plan_quiet();
        Ok(())
    }

    /// `None` if it is of another model. Otherwise whether it has the side of every switch.
    fn take_saved(&mut self, saved: &v2::Run, until: Option<f64>) -> Option<bool> {
        self.clear(saved.number);
        let (model, run) = (self.run.model.clone(), &mut self.run);
        run.dynamics.load_initial(&mut run.state);
        if saved.state.len() != run.state.len() || ![0, run.dynamics.stride - 1].contains(&saved.time_shift.len()) {
            return None;
        }
        run.state.copy_from_slice(&saved.state);
        parameters::restore(&model, &saved.parameters, run.dynamics.parameters_mut())?;
        let [start, end] = [model.start_slot, model.end_slot].map(|slot| run.dynamics.parameter(slot));
        run.clock = Clock::with_origin(saved.clock_origin, start, until.unwrap_or(end), model.direction());
        (run.time, run.dynamics.origin) = (saved.clock_reading, saved.clock_origin);
        run.dynamics.enter_pieces(run.time);
        run.time_shift.clone_from(&saved.time_shift);
        run.warnings.clone_from(&saved.warnings);

        let faults = &saved.faults;
        run.faults.log = FaultLog::restore(&model, &faults.outages, &faults.lost)?;
        run.faults.search = Search {
            suspect: faults.suspect_time,
            natural_step: faults.natural_step,
            culprits: faults.culprits.iter().map(|group| group.find(&model)).collect::<Option<_>>()?,
            last_change: faults.last_change,
            flicker: faults.flicker,
        };
        let masked = faults.left_out.iter().map(|(group, cause)| Some((group.find(&model)?, cause.into())));
        let health = Health { masked: masked.collect::<Option<_>>()?, lost: run.faults.log.lost().collect() };
        run.dynamics.evaluator.restore(saved.number, saved.calls, &health);
        run.dynamics.evaluations = saved.evaluations;
        let profile = &mut run.dynamics.evaluator.stopwatch.profile;
        profile.stages = saved.stage_seconds;
        for (seconds, module) in profile.modules.iter_mut().zip(&*model.modules) {
            *seconds = saved
                .module_seconds
                .iter()
                .find(|(name, _)| name == module.name())
                .map_or(0.0, |(_, seconds)| *seconds);
        }

        let has_all_sides = self.functions.restore(run, &saved.crossings)?;
        self.jumps.restore(&model, &mut self.functions, &saved.jumps)?;
        self.schedule.restore(run, &saved.schedule)?;
        self.policy = Policy::restore(&saved.parts);
        self.has_warned_of_stiffness = saved.has_warned_of_stiffness;
        if model.output.telemetry {
            self.rows.get_or_insert_with(|| RowWriter::new(&model)).diagnostics.clone_from(&saved.diagnostic_columns);
        }
        self.integrator.restore(&mut run.dynamics, &saved.integrator).then_some(has_all_sides)
    }
}
