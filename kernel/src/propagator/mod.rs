//! The propagator: one run of a model, which holds the parts and takes them through the six stages.

mod access;
mod batch;
mod complete;
mod linearize;
mod parts;
mod save;
mod start;
mod steady;
mod step;
mod step_loop;

pub use batch::{Batch, Finished};
pub use linearize::Jacobians;

use crate::error::Halt;
use crate::evaluate::Pattern;
use crate::events::{Boundaries, Functions, Jumps, Locator, Schedule};
use crate::methods::Integrator;
use crate::record::{Observers, RowWriter};
use crate::run::Run;
use crate::{Event, Observer, Outcome, Recorder, Response, Rows, View};
use parts::{Parts, Policy};
use std::io;
use step::Trial;
use step_loop::{Alone, Member, attempt_each};

/// One run of a [`Model`](crate::Model). It can be taken to any time, read and changed there, saved, and started over.
pub struct Propagator {
    run: Run,
    integrator: Integrator,
    schedule: Schedule,
    functions: Functions,
    locator: Locator,
    boundaries: Boundaries,
    jumps: Jumps,
    /// Made when the first row is.
    rows: Option<RowWriter>,
    observers: Observers,
    /// `None` unless the model's independent parts may take their own steps.
    parts: Option<Box<Parts>>,
    policy: Policy,
    /// The search for the present step.
    trial: Trial,
    /// A step that ends before this time is only attempted and committed.
    quiet_until: f64,
    /// From this count on, a step needs [`Propagator::prepare_step`].
    prepare_from: u64,
    /// The longest step that the modules allow from the committed state, if a batch has found it.
    known_limit: Option<f64>,
    /// The Jacobian's, once it has been asked for.
    pattern: Option<Pattern>,
    equilibrium: Option<crate::studies::steady::Equilibrium>,
    /// The ensemble member or the trial of a study.
    number: u64,
    phase: Phase,
    /// Whether some module raises events at committed states, and whether some module limits the step.
    listens: bool,
    limits_steps: bool,
    has_warned_of_stiffness: bool,
    is_out_of_steps: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// It has no sound starting values.
    Unstarted,
    /// It stands at its start, where nothing has happened yet.
    AtStart,
    Running,
}

impl Propagator {
    /// Runs to the end, and gives the outcome. An error is the recorder's.
    pub fn run(&mut self, recorder: &mut dyn Recorder) -> io::Result<Outcome> {
        loop {
            if let Some(outcome) = self.advance(u64::MAX, recorder)? {
                self.finish(recorder)?;
                return Ok(self.run.outcome.clone().unwrap_or(outcome));
            }
        }
    }

    /// Takes up to `steps` steps, and gives the outcome once there is one; then call [`Propagator::finish`].
    /// The first call records the start. It also returns just before the first step that [is near the end](Self::is_near_end).
    pub fn advance(&mut self, steps: u64, recorder: &mut dyn Recorder) -> io::Result<Option<Outcome>> {
        self.take_steps(steps, recorder)?;
        self.run.dynamics.publish_inputs(self.run.time);
        Ok(self.run.outcome.clone())
    }

    /// Goes on until `time`, and ends a step there. It gives the outcome if the run ends first or then, and does nothing if
    /// that time is past.
    pub fn advance_to(&mut self, time: f64, recorder: &mut dyn Recorder) -> io::Result<Option<Outcome>> {
        self.pause_at(Some(time), recorder)?;
        while self.run.outcome.is_none() && !self.is_paused() {
            self.take_steps(u64::MAX, recorder)?;
        }
        self.pause_at(None, recorder)?;
        self.refresh();
        Ok(self.run.outcome.clone())
    }

    /// Makes [`Propagator::advance`] end a step at `time` and go no further, until this is called again. With it a caller
    /// can go to a time a few steps at once.
    pub fn pause_at(&mut self, time: Option<f64>, recorder: &mut dyn Recorder) -> io::Result<()> {
        self.ensure_begun(recorder)?;
        self.parts.iter_mut().filter(|_| time.is_some()).for_each(|parts| parts.clear());
        self.schedule.set_pause(&self.run, time.map(|time| self.run.clock.reading_at(time)));
        self.plan_quiet();
        Ok(())
    }

    /// Whether it has reached the time of [`Propagator::pause_at`].
    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.schedule.pause().is_some_and(|pause| !self.run.clock.is_before(self.run.time, pause))
    }

    #[inline(never)]
    fn take_steps(&mut self, steps: u64, recorder: &mut dyn Recorder) -> io::Result<()> {
        let was_near = self.is_near_end();
        self.ensure_begun(recorder)?;
        let mut left = steps;
        while left > 0 && self.run.outcome.is_none() && !self.is_paused() && (was_near || !self.is_near_end()) {
            if self.is_split() {
                return self.advance_parts(left, recorder);
            }
            // The end and a pause are stops, so neither needs looking for while the steps are quiet.
            let mut members = [Some(Member { propagator: self, recorder })];
            loop {
                let round = attempt_each(&mut Alone, &mut members)?;
                left -= round.steps;
                if left == 0 || round.is_eventful {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Records the last row, if the schedule has not.
    pub fn finish(&mut self, recorder: &mut dyn Recorder) -> io::Result<()> {
        if self.phase == Phase::Unstarted || !self.schedule.owes_last_row(self.run.time) {
            return Ok(());
        }
        self.run.stage();
        let result = self.write_row(self.run.time, self.run.now(), recorder);
        result.or_else(|halt| self.halt(halt, recorder))
    }

    /// Ends the run for a step that could not be completed.
    #[cold]
    fn halt(&mut self, halt: Halt, recorder: &mut dyn Recorder) -> io::Result<()> {
        self.trial.is_open = false;
        self.fail(halt)?;
        self.observers.announce_faults(&self.run);
        self.run.events.drain(..).try_for_each(|event| recorder.event(&event))
    }

    fn fail(&mut self, halt: Halt) -> io::Result<()> {
        let is_out_of_steps = matches!(halt, Halt::OutOfSteps);
        let reason = match halt {
            Halt::Output(error) => return Err(error),
            Halt::Failed(reason) => reason,
            Halt::OutOfSteps => {
                let hint = if self.integrator.looks_stiff() {
                    "; the problem looks stiff, so try the method `stiff`"
                } else {
                    ""
                };
                format!("the run has used its max_steps of {}{hint}", self.integrator.steps)
            }
            Halt::Collapsed(step) => {
                let key = self.run.model.state_key(self.integrator.fastest(&self.run.state) / self.run.dynamics.stride);
                format!(
                    "the step size has collapsed to {step:.1e} s; {key} changes too fast to follow, as at a singularity"
                )
            }
        };
        if !matches!(self.run.outcome, Some(Outcome::Failed(_))) {
            self.run.outcome = Some(Outcome::Failed(format!("at t = {} s, {reason}", self.run.now())));
            self.is_out_of_steps = is_out_of_steps;
        }
        self.run.publish();
        Ok(())
    }

    /// Whether the next step may be shaped by the end. Until then the run is the same as a longer one, so the snapshot
    /// from just before is the one to extend it from.
    #[inline(always)]
    pub fn is_near_end(&self) -> bool {
        let (clock, time) = (&self.run.clock, self.run.time);
        let step =
            self.integrator.dt.unwrap_or(self.integrator.controller.step.max(self.run.faults.search.natural_step));
        let window = if self.is_split() { self.policy.window } else { 0.0 };
        (clock.end - time) * clock.direction
            <= 1.05 * (step + window) + self.integrator.dt.map_or(0.0, |dt| window.min(dt))
    }

    /// Adds an observer.
    pub fn observe(&mut self, observer: impl Observer + 'static) {
        self.observers.add(Box::new(observer));
        self.plan_quiet();
    }

    /// Calls `handler` for each event of this name, with the state at the end of the event's step.
    pub fn on_event(&mut self, name: &str, handler: impl FnMut(&Event, View) -> Response + Send + 'static) {
        self.observers.add_handler(name, Box::new(handler));
    }

    /// From the next [restart](Self::restart) on, records rows at these times in place of the scenario's.
    pub fn set_row_times(&mut self, mut times: Vec<f64>) {
        let direction = self.run.clock.direction;
        times.sort_by(|a, b| (a * direction).total_cmp(&(b * direction)));
        times.dedup();
        self.schedule.set_rows(Rows::Times(times));
    }

    /// Lets one evaluation use this many threads, if it proves long enough to gain from them. Results do not change.
    pub fn allow_threads(&mut self, threads: usize) {
        self.run.dynamics.evaluator.allow_threads(threads);
    }

    /// Whether its evaluations are being shared among threads.
    pub fn uses_threads(&self) -> bool {
        self.run.dynamics.evaluator.uses_threads()
    }
}
