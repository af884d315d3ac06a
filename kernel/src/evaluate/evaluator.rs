//! Runs a task in a workspace: quickly while all is well, and otherwise with care.

use super::health::{Diagnosis, Failure, Health, Instructions, Severity};
use super::profile::{Stage, Stopwatch};
use super::task::Task;
use super::threads::Threads;
use super::workspace::Workspace;
use crate::{Beacon, SkippedCall, Supervision};
use std::time::Instant;

/// Some group failed that was not left out. [`Evaluator::found`] says which.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) struct Evaluator {
    /// The number of the last evaluation, of any task.
    count: u64,
    /// Evaluations below this number need nothing but the quick path.
    fast_until: u64,
    health: Health,
    diagnosis: Diagnosis,
    supervision: Supervision,
    /// The calls of this run that must not be made.
    skip_list: Vec<SkippedCall>,
    /// Stands in for the supervisor's.
    unwatched: Beacon,
    pub stopwatch: Stopwatch,
    threads: Threads,
}

impl Evaluator {
    pub fn new(modules: usize, supervision: Supervision) -> Self {
        let (health, diagnosis, skip_list, unwatched) = Default::default();
        let (stopwatch, threads) = (Stopwatch::new(modules), Threads::One);
        Self { count: 0, fast_until: 0, health, diagnosis, supervision, skip_list, unwatched, stopwatch, threads }
    }

    pub fn allow_threads(&mut self, threads: usize) {
        self.threads = Threads::up_to(threads);
        self.fast_until = 0;
    }

    /// Goes on from evaluation `count` of the run of this number.
    pub fn restore(&mut self, run: u64, count: u64, health: &Health) {
        self.show_run(run);
        self.skip_list = self
            .supervision
            .casualties
            .iter()
            .filter(|casualty| casualty.run.is_none_or(|number| number == run))
            .cloned()
            .collect();
        self.count = count;
        self.health_mut().clone_from(health);
    }

    /// Shows a supervisor which run the next calls are of.
    pub fn show_run(&self, run: u64) {
        self.supervision.beacon.inspect(|beacon| beacon.begin_run(run));
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline(always)]
    pub fn health(&self) -> &Health {
        &self.health
    }

    pub fn health_mut(&mut self) -> &mut Health {
        self.fast_until = 0;
        &mut self.health
    }

    /// See [`Stopwatch::begin_step`].
    #[inline(always)]
    pub fn begin_step(&mut self) {
        if self.stopwatch.begin_step() {
            self.fast_until = 0;
        }
    }

    /// Whether every module is to be called as usual, now and later.
    #[inline(always)]
    pub fn is_fault_free(&self) -> bool {
        self.health.is_whole() && self.skip_list.is_empty()
    }

    /// The failures of the last evaluation that gave [`Failed`].
    pub fn found(&mut self) -> Vec<Failure> {
        std::mem::take(&mut self.diagnosis.found)
    }

    /// The system whose derivative was not finite, if one has been since the last time of asking.
    pub fn take_singular(&mut self) -> Option<usize> {
        self.diagnosis.singular.take()
    }

    pub fn set_singular(&mut self, system: Option<usize>) {
        self.diagnosis.singular = system;
    }

    /// Whether the evaluations of the rates run on several threads.
    pub fn uses_threads(&self) -> bool {
        self.threads.pool().is_some()
    }

    pub fn has_found_worse_than_passing(&self) -> bool {
        self.diagnosis.found.iter().any(|failure| failure.severity != Severity::Passing)
    }

    /// Stages 1 to 3. Only [`Task::Rates`] writes to `rates`.
    #[inline(always)]
    pub fn evaluate(&mut self, workspace: &mut Workspace, task: Task, rates: &mut [f64]) -> Result<(), Failed> {
        self.evaluate_with(
            workspace,
            task,
            rates,
            #[inline(always)]
            |workspace, rates| task != Task::Rates || workspace.aggregate(rates),
        )
    }

    /// The same, with the caller's own stage 3 on the quick path.
    #[inline(always)]
    pub fn evaluate_with(
        &mut self,
        workspace: &mut Workspace,
        task: Task,
        rates: &mut [f64],
        aggregate: impl FnOnce(&mut Workspace, &mut [f64]) -> bool,
    ) -> Result<(), Failed> {
        self.count += 1;
        if self.count >= self.fast_until {
            return self.evaluate_slowly(workspace, task, rates);
        }
        let beacon = self.supervision.beacon.unwrap_or(&self.unwatched);
        if workspace.run(task, beacon, self.count) && aggregate(workspace, rates) {
            return Ok(());
        }
        self.evaluate_carefully(workspace, task, rates)
    }

    /// As [`Evaluator::evaluate`], in a dual workspace.
    pub fn evaluate_dual(&mut self, workspace: &mut Workspace, task: Task, rates: &mut [f64]) -> Result<(), Failed> {
        self.count += 1;
        let beacon = self.supervision.beacon.unwrap_or(&self.unwatched);
        let is_sound = self.is_fault_free()
            && !self.stopwatch.is_running()
            && workspace.run_dual(task, beacon, self.count)
            && (task != Task::Rates || workspace.aggregate(rates));
        if is_sound { Ok(()) } else { self.evaluate_carefully(workspace, task, rates) }
    }

    #[inline(never)]
    fn evaluate_slowly(&mut self, workspace: &mut Workspace, task: Task, rates: &mut [f64]) -> Result<(), Failed> {
        let next_skip = self
            .skip_list
            .iter()
            .map(|casualty| casualty.evaluation)
            .filter(|&skipped| skipped >= self.count)
            .min()
            .unwrap_or(u64::MAX);
        if !self.health.is_whole() || next_skip == self.count {
            return self.evaluate_carefully(workspace, task, rates);
        }
        if !self.stopwatch.is_running() && matches!(self.threads, Threads::One) {
            self.fast_until = next_skip;
        }
        let beacon = self.supervision.beacon.unwrap_or(&self.unwatched);
        let sound = if self.stopwatch.is_running() {
            // Timed steps stay on one thread, so that each module's share can be told.
            workspace.run_timed(task, beacon, self.count, &mut self.stopwatch)
        } else if task == Task::Rates {
            self.run_rates(workspace)
        } else {
            workspace.run(task, beacon, self.count)
        };
        if !sound || (task == Task::Rates && !workspace.aggregate(rates)) {
            return self.evaluate_carefully(workspace, task, rates);
        }
        self.stopwatch.lap(Some(Stage::Aggregation), None);
        Ok(())
    }

    fn run_rates(&mut self, workspace: &mut Workspace) -> bool {
        let beacon = self.supervision.beacon.unwrap_or(&self.unwatched);
        let began = self.threads.is_timing().then(Instant::now);
        let sound = match self.threads.pool() {
            Some(pool) => workspace.run_on_threads(pool, beacon, self.count),
            None => workspace.run(Task::Rates, beacon, self.count),
        };
        began.inspect(|began| self.threads.learn(began.elapsed()));
        sound
    }

    /// Does the last evaluation again, and finds who fails in it.
    #[inline(never)]
    pub fn evaluate_carefully(
        &mut self,
        workspace: &mut Workspace,
        task: Task,
        rates: &mut [f64],
    ) -> Result<(), Failed> {
        let beacon = self.supervision.beacon.unwrap_or(&self.unwatched);
        let instructions =
            Instructions { task, health: &self.health, beacon, evaluation: self.count, skip_list: &self.skip_list };
        let model = self.stopwatch.is_running().then(|| workspace.model.clone());
        self.stopwatch.lap(None, None);
        self.diagnosis.found.clear();
        self.diagnosis.run(workspace, instructions, |system, role| {
            model.iter().for_each(|model| self.stopwatch.book(model, system, role))
        });
        if !self.diagnosis.found.is_empty() {
            return Err(Failed);
        }
        if task == Task::Rates {
            // Finite rates whose sum overflows are no module's fault. The state overflows next, and is blamed.
            workspace.aggregate(rates);
        }
        self.stopwatch.lap(Some(Stage::Aggregation), None);
        Ok(())
    }
}
