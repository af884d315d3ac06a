//! Lets the parts of a model that do not act on each other take their own steps.
//!
//! A run begins with one step for all, which is the quickest while few steps are cut. Once most are cut by the events of
//! single parts, it goes on in **windows** of some hundreds of steps. Each part is run across the window by a propagator of
//! its own, and at the window's end the whole takes the results back. So between two windows it is an ordinary run, which
//! can be saved, ended, or continued with the common step. Every choice here is made from counts, and never from timing.

mod policy;
mod transfer;
mod window;
mod worker;

pub(super) use policy::Policy;

use super::Propagator;
use crate::model::Part;
use crate::{Model, Recorder, Rows, Supervision};
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use transfer::Whole;
use window::Window;
use worker::Worker;

/// With fewer parts than this, the common step is cut too seldom for splitting to pay.
const FEWEST_PARTS: usize = 4;

/// What a run needs to step its parts separately.
pub(super) struct Parts {
    /// Empty until they are first wanted.
    parts: Vec<Arc<Part>>,
    /// For each part, a number that it shares with those of the same structure.
    structures: Vec<usize>,
    /// One for each thread.
    workers: Vec<Worker>,
    window: Option<Window>,
}

impl Parts {
    /// Whether there are enough of them.
    fn find(&mut self, model: &Model) -> bool {
        if self.parts.is_empty() {
            self.parts = model.partition().into_iter().map(Arc::new).collect();
            let mut numbers = HashMap::new();
            for part in &self.parts {
                let unused = numbers.len();
                self.structures.push(*numbers.entry(part.structure(model)).or_insert(unused));
            }
        }
        self.parts.len() >= FEWEST_PARTS
    }

    /// Drops the window in progress.
    pub fn clear(&mut self) {
        self.window = None;
        self.workers.iter_mut().for_each(Worker::clear);
    }

    /// How far past the committed state the run has got, on average.
    pub fn lead(&self) -> f64 {
        self.window.as_ref().map_or(0.0, Window::lead)
    }
}

impl Propagator {
    /// Lets the parts of the model that do not act on each other take their own steps, once the events of single parts cut
    /// most of the common ones. They share lanes, and run on one thread for each of `threads`.
    ///
    /// The result is then another within the tolerance, and does not depend on the threads. One call of
    /// [`Propagator::advance`] may take many steps or none, and the counts are those of the part that needs most. A crash
    /// in a part is seen as one in a [batch](crate::Sighting::BATCH). The common step is kept with sensitivities, `averaged`,
    /// telemetry, a row for every step, a pause, an observer or a handler.
    pub fn allow_parts(&mut self, threads: Vec<Supervision>) {
        let workers: Vec<Worker> = threads.into_iter().map(Worker::new).collect();
        self.parts = (!workers.is_empty())
            .then(|| Box::new(Parts { parts: Vec::new(), structures: Vec::new(), workers, window: None }));
        self.consider_splitting();
    }

    /// How many parts have been taking their own steps, as of the last window; 1 while there is a common step.
    pub fn separate_parts(&self) -> usize {
        self.parts.as_ref().filter(|_| self.is_split()).map_or(1, |parts| parts.parts.len())
    }

    #[inline(always)]
    pub(super) fn is_split(&self) -> bool {
        self.policy.window > 0.0 && self.parts.is_some() && self.may_split()
    }

    fn may_split(&self) -> bool {
        let model = &self.run.model;
        self.run.dynamics.stride == 1
            && !model.is_averaged()
            && !model.output.telemetry
            && *self.schedule.rows() != Rows::EveryStep
            && self.schedule.pause().is_none()
            && self.observers.is_empty()
    }

    /// To be called after a step that events have cut.
    pub(super) fn consider_splitting(&mut self) {
        if !self.policy.wants_parts() || !self.may_split() {
            return;
        }
        if !self.parts.as_mut().is_some_and(|parts| parts.find(&self.run.model)) {
            self.parts = None;
        } else if self.policy.window == 0.0 {
            self.policy.split(self.integrator.dt.unwrap_or(self.integrator.controller.step));
        }
    }

    /// Takes about this many steps of parts on each thread, and commits the window if that completes it.
    pub(super) fn advance_parts(&mut self, steps: u64, recorder: &mut dyn Recorder) -> io::Result<()> {
        let mut all = self.parts.take().expect("the run is split");
        all.find(&self.run.model);
        let Parts { parts, structures, workers, window } = &mut *all;
        let open = window.get_or_insert_with(|| Window::open(self, parts, structures));
        let is_complete = open.advance(&Whole::of(self), parts, structures, workers, steps);
        self.run.dynamics.evaluator.show_run(self.number);
        let result = match window.take_if(|_| is_complete) {
            Some(window) => self.commit_window(window, parts, recorder).or_else(|halt| self.halt(halt, recorder)),
            None => Ok(()),
        };
        self.parts = Some(all);
        self.plan_quiet();
        result
    }
}
