//! Observers, and handlers of events. They see only accepted steps.

use super::{Event, View};
use crate::Fault;
use crate::error::Halt;
use crate::run::Run;

/// Follows a run. For each accepted step the methods are called in the order below; unused, they cost nothing.
#[allow(unused_variables)]
pub trait Observer: Send {
    /// With the state that the step starts from.
    fn on_step_start(&mut self, state: View) {}
    /// With the sum of the modules' rates at that state, once the step is accepted.
    fn on_physics_computed(&mut self, rates: View) {}
    /// For each fault that begins in the step.
    fn on_error(&mut self, fault: &Fault) {}
    /// With the step's events, if it has any.
    fn on_events_detected(&mut self, events: &[Event]) {}
    /// With the new state.
    fn on_step_complete(&mut self, state: View) {}
}

/// What a handler of an event wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    /// Go on.
    Continue,
    /// End the run after this step.
    Stop,
}

type Handler = Box<dyn FnMut(&Event, View) -> Response + Send>;

/// All who follow one run. Each method's `steps` is the number of steps that are complete.
#[derive(Default)]
pub(crate) struct Observers {
    observers: Vec<Box<dyn Observer>>,
    handlers: Vec<(String, Handler)>,
    /// The faults that the observers know of, by module and time.
    announced: Vec<(String, f64)>,
}

impl Observers {
    pub fn add(&mut self, observer: Box<dyn Observer>) {
        self.observers.push(observer);
    }

    pub fn add_handler(&mut self, event: &str, handler: Handler) {
        self.handlers.push((event.into(), handler));
    }

    pub fn restart(&mut self) {
        self.announced.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.observers.is_empty() && self.handlers.is_empty()
    }

    /// Whether anyone wants to hear of every step.
    pub fn follow_steps(&self) -> bool {
        !self.observers.is_empty()
    }

    pub fn announce_start(&mut self, run: &mut Run, steps: u64) {
        if self.follow_steps() {
            run.publish();
            self.observers.iter_mut().for_each(|observer| observer.on_step_start(run.view(steps)));
        }
    }

    pub fn announce_rates(&mut self, run: &mut Run, steps: u64) -> Result<(), Halt> {
        if self.follow_steps() {
            // Being observed must not change a run's results, and its count of evaluations is one of them.
            let rates = run.rates()?;
            run.dynamics.evaluations -= 1;
            let view = View { states: &rates, parameters: &[], computed: &[], ..run.view(steps) };
            self.observers.iter_mut().for_each(|observer| observer.on_physics_computed(view));
        }
        Ok(())
    }

    pub fn announce_faults(&mut self, run: &Run) {
        if !self.follow_steps() || run.faults.log.is_empty() {
            return;
        }
        for fault in run.faults.log.faults(&run.model, run.now()) {
            let key = (fault.module.clone(), fault.from);
            if !self.announced.contains(&key) {
                self.announced.push(key);
                self.observers.iter_mut().for_each(|observer| observer.on_error(&fault));
            }
        }
    }

    /// Tells of the events that are about to be recorded. A handler may stop the run.
    pub fn announce_events(&mut self, run: &mut Run, steps: u64) {
        if self.is_empty() {
            return;
        }
        self.announce_faults(run);
        let events: Vec<Event> = run.events.iter().filter(|event| !event.silent).cloned().collect();
        if events.is_empty() {
            return;
        }
        self.observers.iter_mut().for_each(|observer| observer.on_events_detected(&events));
        run.publish();
        for event in &events {
            for (_, handler) in self.handlers.iter_mut().filter(|(name, _)| *name == event.name) {
                if handler(event, run.view(steps)) == Response::Stop {
                    run.time_shift.clear();
                    run.stop(&event.name);
                }
            }
        }
    }

    pub fn announce_end(&mut self, run: &mut Run, steps: u64) {
        if self.follow_steps() {
            self.announce_faults(run);
            run.publish();
            self.observers.iter_mut().for_each(|observer| observer.on_step_complete(run.view(steps)));
        }
    }
}
