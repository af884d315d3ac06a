//! One window: which parts are still to be run across it, and the results of the others.

use super::transfer::{PartResult, Whole};
use super::worker::Worker;
use crate::model::Part;
use crate::propagator::{Batch, Propagator};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A window is shortened if its rows would hold more numbers than this, but not to fewer rows than that.
const MOST_ROW_NUMBERS: usize = 8 << 20;
const FEWEST_ROWS: usize = 16;

pub(super) struct Window {
    /// Readings of the clock. The end moves back to the first time at which some part ends the run.
    pub start: f64,
    pub end: f64,
    /// The times of the rows in it.
    pub rows: Vec<f64>,
    progress: Mutex<Progress>,
}

struct Progress {
    /// The last is taken first. Parts of one structure stand together.
    waiting: Vec<usize>,
    /// By part. `None` until it has been run, and for one that need not be, in a window of no length.
    results: Vec<Option<PartResult>>,
    /// How many are waiting or being run.
    unfinished: usize,
}

impl Window {
    pub fn open(whole: &Propagator, parts: &[Arc<Part>], structures: &[usize]) -> Self {
        let (clock, start) = (&whole.run.clock, whole.run.time);
        let length = whole.policy.window.max(1e3 * clock.rounding(start));
        let mut end = clock.earlier(start + length * clock.direction, clock.end);
        let numbers_in_row: usize = parts.iter().map(|part| part.changing.len()).sum();
        let most_rows = (MOST_ROW_NUMBERS / numbers_in_row).max(FEWEST_ROWS);
        let is_far_enough =
            |reading: &f64| clock.is_before(start + 1e3 * clock.rounding(start) * clock.direction, *reading);
        let first_beyond = whole.schedule.coming_rows(clock).skip(most_rows).map(|row| row.reading).find(is_far_enough);
        end = first_beyond.map_or(end, |reading| clock.earlier(reading, end));
        if let Some(dt) = whole.integrator.dt {
            let steps = ((end - clock.start).abs() / dt).ceil().max((whole.integrator.steps + 1) as f64);
            end = clock.start + steps * (dt * clock.direction);
            end = if (clock.end - end) * clock.direction < dt / 2.0 { clock.end } else { end };
        }
        let rows = whole.schedule.coming_rows(clock).take_while(|row| !clock.is_before(end, row.reading));
        let mut progress =
            Progress { waiting: Vec::new(), results: parts.iter().map(|_| None).collect(), unfinished: 0 };
        progress.queue((0..parts.len()).collect(), structures);
        Self { start, end, rows: rows.map(|row| row.time).collect(), progress: Mutex::new(progress) }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How far past its start the parts have got, on average.
    pub fn lead(&self) -> f64 {
        let progress = self.progress();
        (self.end - self.start) * (1.0 - progress.unfinished as f64 / progress.results.len() as f64)
    }

    /// The next part that is waiting, if `is_wanted` holds for it.
    pub fn take_part(&self, is_wanted: impl FnOnce(usize) -> bool) -> Option<usize> {
        self.progress().waiting.pop_if(|part| is_wanted(*part))
    }

    pub fn hand_in(&self, part: usize, result: PartResult) {
        let mut progress = self.progress();
        progress.results[part] = Some(result);
        progress.unfinished -= 1;
    }

    /// Takes about this many steps on each worker. True once every part stands at the window's end.
    pub fn advance(
        &mut self,
        whole: &Whole,
        parts: &[Arc<Part>],
        structures: &[usize],
        workers: &mut [Worker],
        steps: u64,
    ) -> bool {
        let lanes = parts.len().div_ceil(workers.len()).min(Batch::LANES);
        let has_waiting = !self.progress().waiting.is_empty();
        let mut busy = workers.iter_mut().take(parts.len()).filter(|worker| has_waiting || !worker.is_idle());
        let work = |worker: &mut Worker| worker.advance(self, whole, parts, structures, lanes, steps);
        let first = busy.next();
        std::thread::scope(|scope| {
            for worker in busy {
                // If the system has no thread to give, this worker goes on at a later call.
                let _ = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, || work(worker));
            }
            first.map(work)
        });
        let is_done = self.progress().unfinished == 0;
        is_done && !self.shorten(whole, structures)
    }

    /// If a part has ended the run, moves the end there, and has those that went further run again. True if there are any.
    fn shorten(&mut self, whole: &Whole, structures: &[usize]) -> bool {
        let progress = self.progress.get_mut().unwrap_or_else(PoisonError::into_inner);
        let end = progress.results.iter().flatten().fold(self.end, |end, result| whole.clock.earlier(end, result.time));
        let results = progress.results.iter_mut().enumerate();
        let beyond: Vec<usize> =
            results.filter_map(|(part, result)| result.take_if(|result| result.time != end).map(|_| part)).collect();
        self.end = end;
        if end != self.start {
            progress.queue(beyond, structures);
        }
        progress.unfinished > 0
    }

    pub fn into_results(self) -> Vec<Option<PartResult>> {
        self.progress.into_inner().unwrap_or_else(PoisonError::into_inner).results
    }
}

impl Progress {
    fn queue(&mut self, mut parts: Vec<usize>, structures: &[usize]) {
        parts.sort_by_key(|&part| std::cmp::Reverse((structures[part], part)));
        (self.unfinished, self.waiting) = (parts.len(), parts);
    }
}
