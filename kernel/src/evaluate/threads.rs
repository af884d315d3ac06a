//! One evaluation on several threads, across modules and lanes. Every lane is computed as it would be alone and the sums
//! are made afterwards, so the bits do not depend on the number of threads.
#![allow(unsafe_code)]

use super::call::Call;
use super::task::Task;
use super::workspace::{Workspace, finish};
use crate::Beacon;
use crate::plugin::Role;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// A whole number of SIMD blocks.
const GRAIN: usize = 8;
/// After this many, a thread that waits for the others goes to sleep after all.
const MOST_YIELDS: usize = 1000;

/// A shorter evaluation than this is not worth waking threads for.
const WORTH_THREADS: Duration = Duration::from_micros(60);
/// How many evaluations are timed on one thread, and then at most how many on all. New threads take a while to spread out.
const TIMED_ALONE: u32 = 4;
const TIMED_TOGETHER: u32 = 500;
/// Threads stay once they have beaten the quickest of the former this often.
const WINS: u32 = 32;

/// Threads are used only if they prove quicker.
pub(super) enum Threads {
    One,
    /// Each has how many evaluations have been timed, and the quickest on one thread.
    TimingAlone {
        allowed: usize,
        timed: u32,
        quickest: Duration,
    },
    TimingTogether {
        pool: rayon::ThreadPool,
        timed: u32,
        quickest: Duration,
        wins: u32,
    },
    /// The pool has the threads beside the caller's.
    Several(rayon::ThreadPool),
}

impl Threads {
    pub fn up_to(allowed: usize) -> Self {
        if allowed > 1 { Self::TimingAlone { allowed, timed: 0, quickest: Duration::MAX } } else { Self::One }
    }

    pub fn pool(&self) -> Option<&rayon::ThreadPool> {
        match self {
            Self::TimingTogether { pool, .. } | Self::Several(pool) => Some(pool),
            _ => None,
        }
    }

    pub fn is_timing(&self) -> bool {
        matches!(self, Self::TimingAlone { .. } | Self::TimingTogether { .. })
    }

    /// Takes the time of an evaluation that used [`Threads::pool`], if there is one.
    pub fn learn(&mut self, took: Duration) {
        *self = match std::mem::replace(self, Self::One) {
            Self::TimingAlone { allowed, timed, quickest } if took > WORTH_THREADS => {
                let quickest = quickest.min(took);
                if timed + 1 < TIMED_ALONE {
                    Self::TimingAlone { allowed, timed: timed + 1, quickest }
                } else {
                    let pool = rayon::ThreadPoolBuilder::new().num_threads(allowed - 1).stack_size(8 << 20).build();
                    pool.map_or(Self::One, |pool| Self::TimingTogether { pool, timed: 0, quickest, wins: 0 })
                }
            }
            Self::TimingTogether { pool, wins: WINS, .. } => Self::Several(pool),
            Self::TimingTogether { pool, timed, quickest, wins } if timed < TIMED_TOGETHER => {
                Self::TimingTogether { pool, timed: timed + 1, quickest, wins: wins + u32::from(took < quickest) }
            }

            _ => Self::One,
        };
    }
}

struct Job<'a> {
    call: &'a Call,
    lanes: Range<usize>,
}

impl Workspace {
    /// As [`Workspace::run`] for the rates.
    pub(super) fn run_on_threads(&mut self, pool: &rayon::ThreadPool, beacon: &Beacon, evaluation: u64) -> bool {
        let (task, program) = (Task::Rates, &self.programs[Task::Rates as usize]);
        let (mut first, end) = (if self.fresh & task.bit() == 0 { 0 } else { program.time_only }, program.calls.len());
        self.fresh |= task.bit();
        while first < end {
            // A provider runs by itself, since the next may read it; the rate systems all run together.
            let provides = self.programs[task as usize].calls[first].role == Role::Provide;
            let together = first..if provides { first + 1 } else { end };
            together.clone().for_each(|index| self.gather(self.programs[task as usize].calls[index].system));
            let calls = &self.programs[task as usize].calls[together.clone()];
            let jobs = calls.iter().flat_map(|call| {
                let all = call.batch.lanes;
                let share = all.div_ceil(4 * (pool.current_num_threads() + 1)).next_multiple_of(GRAIN);
                (0..all).step_by(share).map(move |start| Job { call, lanes: start..all.min(start + share) })
            });
            let jobs: Vec<Job> = jobs.collect();
            beacon.show(evaluation << Beacon::MARK_BITS | Beacon::SEVERAL);
            // SAFETY: the workspace is borrowed mutably, no two jobs share a lane, and no call's outputs are another's columns.
            let has_failed = unsafe { share_out(pool, &jobs) };
            beacon.leave();
            if has_failed
                || self.inbox.has_failure()
                || provides && !finish(&mut self.values, self.width, &self.model, &self.sites, &calls[0])
            {
                return false;
            }
            first = together.end;
        }
        true
    }
}

/// True if a job fails. The caller takes jobs too, and waits without sleeping: waking costs as much as a short evaluation.
///
/// # Safety
/// [`Call::run_lanes`] must be sound for all the jobs at once.
unsafe fn share_out(pool: &rayon::ThreadPool, jobs: &[Job]) -> bool {
    let (next, done, has_failed) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let work = || {
        while let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) {
            // SAFETY: by the contract.
            has_failed.fetch_or(unsafe { job.call.run_lanes(job.lanes.clone()) } != 0, Relaxed);
        }
        done.fetch_add(1, Relaxed);
    };
    let helpers = pool.current_num_threads().min(jobs.len().saturating_sub(1));
    pool.in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| work()));
        work();
        for _ in (0..MOST_YIELDS).take_while(|_| done.load(Relaxed) <= helpers) {
            std::thread::yield_now();
        }
    });
    has_failed.into_inner()
}
