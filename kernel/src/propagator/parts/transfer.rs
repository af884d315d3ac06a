//! Starting a part from the whole run, and taking the parts' results back at the end of a window.

use super::window::Window;
use crate::error::Halt;
use crate::evaluate::{GroupId, Health};
use crate::events::{Clock, Correspondence, Functions, Jumps, Schedule};
use crate::faults::FaultLog;
use crate::model::Part;
use crate::propagator::{Phase, Propagator};
use crate::record::RowWriter;
use crate::{Event, Model, Outcome, Profile, Recorder, Rows, Sighting, Supervision, View};
use std::collections::HashSet;
use std::io;
use std::sync::Arc;

/// What the threads read of the whole run, which stands at the window's start.
pub(super) struct Whole<'a> {
    model: &'a Model,
    pub clock: Clock,
    state: &'a [f64],
    parameters: &'a [f64],
    health: Health,
    functions: &'a Functions,
    jumps: &'a Jumps,
    schedule: &'a Schedule,
    steps: u64,
    stiffness_count: u32,
    /// The step for each part to try, or else the one for all.
    next_steps: &'a [f64],
    common_step: f64,
}

impl<'a> Whole<'a> {
    pub fn of(Propagator { run, integrator, functions, jumps, schedule, policy, .. }: &'a Propagator) -> Self {
        Self {
            model: &run.model,
            clock: run.clock,
            state: &run.state,
            parameters: &run.dynamics.parameters().values,
            // A group that is left out for one step fails again in its part, if it still does.
            health: Health { lost: run.dynamics.evaluator.health().lost.clone(), ..Health::default() },
            functions,
            jumps,
            schedule,
            steps: integrator.steps,
            stiffness_count: integrator.stiffness_count,
            next_steps: &policy.next_steps,
            common_step: integrator.controller.step,
        }
    }
}

/// What a part records in a window.
#[derive(Default)]
pub(super) struct PartRecord {
    /// The numbers of [`Part::changing`] at each row, end to end.
    rows: Vec<f64>,
    events: Vec<Event>,
    /// The time of each jump, and the states on its two sides.
    jumps: Vec<(f64, [Vec<f64>; 2])>,
}

impl Recorder for PartRecord {
    fn row(&mut self, values: &[f64]) -> io::Result<()> {
        self.rows.extend(&values[1..]);
        Ok(())
    }

    fn event(&mut self, event: &Event) -> io::Result<()> {
        self.events.push(event.clone());
        Ok(())
    }

    fn jump(&mut self, before: View, after: View) -> io::Result<()> {
        self.jumps.push((before.time, [before.states.into(), after.states.into()]));
        Ok(())
    }
}

/// A part on its way across a window.
pub(super) struct PartRun {
    pub propagator: Propagator,
    pub record: PartRecord,
    /// From the part's numbering to the whole's.
    to_whole: Correspondence,
}

/// What is kept of a part that has reached the window's end, or has ended the run before that.
pub(super) struct PartResult {
    pub time: f64,
    outcome: Outcome,
    is_out_of_steps: bool,
    /// Those of [`Part::changing`].
    numbers: Vec<f64>,
    record: PartRecord,
    to_whole: Correspondence,
    functions: Functions,
    jumps: Jumps,
    schedule: Schedule,
    faults: FaultLog,
    warnings: Vec<String>,
    steps: u64,
    rejected: u64,
    evaluations: u64,
    cuts: u64,
    stiffness_count: u32,
    next_step: f64,
    profile: Profile,
}

impl PartRun {
    pub fn start(whole: &Whole, window: &Window, number: usize, part: &Arc<Part>, supervision: &Supervision) -> Self {
        let mut propagator = Propagator::unstarted(whole.model.of_part(part), supervision.clone());
        let Propagator { run, integrator, functions, jumps, schedule, .. } = &mut propagator;
        (run.clock, run.time, run.outcome) = (whole.clock.until(window.end), window.start, None);
        run.dynamics.origin = whole.clock.origin;
        let (count, mut numbers) = (run.model.layout.computed.start, run.numbers());
        for (own, &slot) in (0..).zip(&part.slots[..count]) {
            let parameter = |index: usize| whole.parameters[index];
            *numbers.get_mut(own).0 =
                (slot as usize).checked_sub(whole.state.len()).map_or_else(|| whole.state[slot as usize], parameter);
        }
        run.dynamics.enter_pieces(run.time);
        run.dynamics.evaluator.restore(Sighting::BATCH, 0, &whole.health);

        let to_whole = Correspondence::of_part(part, functions, whole.functions);
        let from_whole = to_whole.reversed();
        jumps.restart(&run.model, functions);
        functions.copy_from(whole.functions, &from_whole);
        jumps.copy_from(whole.jumps, &from_whole);
        schedule.set_rows(Rows::Times(window.rows.clone()));
        schedule.copy_from(whole.schedule, &from_whole);
        schedule.move_to(run);
        integrator.restart(&run.dynamics, run.time);
        (integrator.steps, integrator.stiffness_count) = (whole.steps, whole.stiffness_count);
        integrator.controller.step = whole.next_steps.get(number).copied().unwrap_or(whole.common_step);

        // The whole warns of stiffness, once for all its parts.
        (propagator.phase, propagator.has_warned_of_stiffness) = (Phase::Running, true);
        propagator.rows = Some(RowWriter::of_slots(part.changing.clone()));
        propagator.plan_quiet();
        Self { propagator, record: PartRecord::default(), to_whole }
    }

    /// `shared` is the time of attempts in lanes that has not been booked yet.
    pub fn finish(self, shared: Option<Profile>) -> PartResult {
        let mut profile = shared.unwrap_or_default();
        profile.add(self.propagator.profile());
        let Propagator { run, integrator, functions, jumps, schedule, policy, is_out_of_steps, .. } = self.propagator;
        let part = run.model.part.as_ref().expect("it is the model of a part");
        PartResult {
            time: run.time,
            numbers: part.changing.iter().map(|&slot| run.value(slot as u32)).collect(),
            evaluations: run.dynamics.evaluations,
            outcome: run.outcome.expect("it has ended"),
            is_out_of_steps,
            record: self.record,
            to_whole: self.to_whole,
            functions,
            jumps,
            schedule,
            faults: run.faults.log,
            warnings: run.warnings,
            steps: integrator.steps,
            rejected: integrator.rejected,
            // The window's end is a stop too.
            cuts: policy.cuts.saturating_sub(1),
            stiffness_count: integrator.stiffness_count,
            next_step: integrator.controller.step,
            profile,
        }
    }
}

type Results<'a> = [(&'a Part, PartResult)];

impl Propagator {
    /// Records what the parts have met, and moves the whole to the window's end.
    pub(super) fn commit_window(
        &mut self,
        window: Window,
        parts: &[Arc<Part>],
        recorder: &mut dyn Recorder,
    ) -> Result<(), Halt> {
        let (start, end) = (window.start, window.end);
        let results = parts.iter().zip(window.into_results()).filter_map(|(part, result)| Some((&**part, result?)));
        let results: Vec<(&Part, PartResult)> = results.collect();
        self.run.dynamics.evaluator.health_mut().masked.clear();
        self.run.faults.search = Default::default();
        self.take_faults(&results);
        self.record_jumps(&results, recorder)?;
        self.record_events(&results, recorder)?;
        let rows = self.record_rows(&results, end, recorder);

        self.take_numbers(results.iter().map(|(part, result)| (*part, &result.numbers[..])));
        self.run.time = end;
        self.run.dynamics.enter_pieces(end);
        for (_, result) in &results {
            self.functions.copy_from(&result.functions, &result.to_whole);
            self.jumps.copy_from(&result.jumps, &result.to_whole);
            self.schedule.copy_from(&result.schedule, &result.to_whole);
        }
        self.schedule.move_to(&self.run);

        let each = || results.iter().map(|(_, result)| result);
        let failed = each().find(|result| matches!(result.outcome, Outcome::Failed(_)));
        if let Some(result) = failed.or_else(|| each().find(|result| result.outcome != Outcome::Completed)) {
            (self.run.outcome, self.is_out_of_steps) = (Some(result.outcome.clone()), result.is_out_of_steps);
        }
        self.end_if_over()?;
        self.take_counts(&results, (end - start).abs());
        rows?;
        if self.run.outcome.is_some() { self.record_end(false, recorder) } else { Ok(()) }
    }

    fn take_numbers<'a>(&mut self, parts: impl Iterator<Item = (&'a Part, &'a [f64])>) {
        let mut numbers = self.run.numbers();
        for (part, values) in parts {
            for (&own, &value) in part.changing.iter().zip(values) {
                *numbers.get_mut(part.slots[own]).0 = value;
            }
        }
    }

    fn take_faults(&mut self, results: &Results) {
        let mut taken: HashSet<GroupId> = HashSet::new();
        for (_, result) in results {
            result.warnings.iter().for_each(|warning| self.run.warn(warning.clone()));
            if !result.faults.is_empty() {
                // A provider that several parts run fails in each, and is to be reported once.
                let groups = result.to_whole.groups.iter().filter(|&&(own, _)| result.faults.has_outages(own));
                let new = groups.filter(|&&(_, whole)| taken.insert(whole));
                new.for_each(|&(own, whole)| self.run.faults.log.append(whole, &result.faults, own));
            }
        }
    }

    fn take_counts(&mut self, results: &Results, length: f64) {
        let most = |count: fn(&PartResult) -> u64| results.iter().map(|(_, result)| count(result)).max().unwrap_or(0);
        let steps: Vec<u64> = results.iter().map(|(_, result)| result.steps - self.integrator.steps).collect();
        let (cuts, is_fixed) = (results.iter().map(|(_, result)| result.cuts).sum(), self.integrator.dt.is_some());
        self.policy.next_steps = results.iter().map(|(_, result)| result.next_step).collect();
        self.integrator.controller = Default::default();
        self.integrator.controller.step = self.policy.next_steps.iter().copied().fold(f64::INFINITY, f64::min);
        if self.run.outcome.is_none() {
            self.policy.learn(length, &steps, cuts, is_fixed);
        }
        self.integrator.skip_to(self.run.time, most(|result| result.steps));
        self.integrator.rejected += most(|result| result.rejected);
        self.integrator.stiffness_count = most(|result| result.stiffness_count.into()) as u32;
        self.run.dynamics.evaluations += most(|result| result.evaluations);
        results.iter().for_each(|(_, result)| self.run.dynamics.evaluator.stopwatch.profile.add(&result.profile));
        if self.integrator.is_held_back_by_stiffness() && !self.has_warned_of_stiffness {
            self.warn_of_stiffness();
        }
    }

    fn record_events(&self, results: &Results, recorder: &mut dyn Recorder) -> io::Result<()> {
        let direction = self.run.clock.direction;
        let events = results.iter().flat_map(|(part, result)| {
            result
                .record
                .events
                .iter()
                .map(|event| Event { rule: event.rule.map(|own| part.rules[own]), ..event.clone() })
        });
        let mut events: Vec<Event> = events.collect();
        events.sort_by(|a, b| (a.time * direction).total_cmp(&(b.time * direction)).then(a.rule.cmp(&b.rule)));
        events.iter().try_for_each(|event| recorder.event(event))
    }

    /// The states of the other parts are the same on both sides of a jump: those of their last jump or of the window's start.
    fn record_jumps(&self, results: &Results, recorder: &mut dyn Recorder) -> io::Result<()> {
        let direction = self.run.clock.direction;
        let mut jumps: Vec<_> = results
            .iter()
            .flat_map(|(part, result)| result.record.jumps.iter().map(move |jump| (*part, jump)))
            .collect();
        jumps.sort_by(|a, b| (a.1.0 * direction).total_cmp(&(b.1.0 * direction)));
        let (mut before, mut after) = (self.run.state.clone(), self.run.state.clone());
        for (part, (time, sides)) in jumps {
            let put = |own: &[f64], all: &mut [f64]| {
                part.slots.iter().zip(own).for_each(|(&slot, &value)| all[slot as usize] = value);
            };
            put(&sides[0], &mut before);
            put(&sides[1], &mut after);
            let view = View { time: *time, ..self.state() };
            recorder.jump(View { states: &before, ..view }, View { states: &after, ..view })?;
            put(&sides[1], &mut before);
        }
        Ok(())
    }

    /// A row at the end is left for later, since an event that is only a rounding after it must come first.
    fn record_rows(&mut self, results: &Results, end: f64, recorder: &mut dyn Recorder) -> Result<(), Halt> {
        let clock = self.run.clock;
        let later_by_rounding = |reading: f64| reading + clock.rounding(reading) * clock.direction;
        for index in 0.. {
            let Some(row) = self.schedule.next_row().filter(|row| clock.is_before(later_by_rounding(row.reading), end))
            else {
                break;
            };
            self.take_numbers(results.iter().map(|(part, result)| {
                let width = result.numbers.len();
                (*part, result.record.rows.get(index * width..(index + 1) * width).unwrap_or(&result.numbers))
            }));
            self.run.dynamics.enter_pieces(later_by_rounding(row.reading));
            self.run.stage();
            self.write_row(row.reading, row.time, recorder)?;
        }
        Ok(())
    }
}
