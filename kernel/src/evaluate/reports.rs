//! Where modules' reports of failures, events and diagnostics arrive.
#![allow(unsafe_code)]

use super::arena::Pack;
use crate::plugin::copy_text;
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use sunkeel_sdk::Real;
use sunkeel_sdk::abi::report;

pub(crate) struct Report {
    pub kind: u32,
    pub system: usize,
    pub lane: usize,
    pub name: String,
    pub text: String,
    pub value: f64,
}

impl Report {
    pub fn is_failure(&self) -> bool {
        matches!(self.kind, report::ERROR | report::PANIC | report::HALT)
    }
}

/// Raised when a module reports that a state is near one of its boundaries. All the workspaces of a run share it.
/// It has a bit for each run of a batch.
#[derive(Clone, Default)]
pub(super) struct NearFlag(Arc<AtomicU8>);

impl NearFlag {
    #[inline(always)]
    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Whether it was raised for the run in this lane of a batch.
    #[inline(always)]
    pub fn is_raised_for(&self, lane: usize) -> bool {
        self.0.load(Relaxed) & 1 << (lane % Pack::LANES) != 0
    }

    pub fn raise_for(&self, lane: usize) {
        // Most reports repeat an earlier one, and reading is far quicker than an atomic change.
        if !self.is_raised_for(lane) {
            self.0.fetch_or(1 << (lane % Pack::LANES), Relaxed);
        }
    }

    #[inline(always)]
    pub fn lower(&self) {
        self.0.store(0, Relaxed);
    }
}

pub(super) struct Inbox {
    near: NearFlag,
    failed: AtomicBool,
    reports: Mutex<Vec<Report>>,
}

impl Inbox {
    pub fn new(near: &NearFlag) -> Self {
        Self { near: near.clone(), failed: AtomicBool::new(false), reports: Mutex::default() }
    }

    #[inline(always)]
    pub fn has_failure(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub fn take(&self) -> Vec<Report> {
        self.failed.store(false, Relaxed);
        std::mem::take(&mut self.lock())
    }

    /// Leaves the events and diagnostics.
    pub fn take_failures(&self) -> Vec<Report> {
        if self.failed.swap(false, Relaxed) {
            self.lock().extract_if(.., |report| report.is_failure()).collect()
        } else {
            Vec::new()
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Report>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The `context` of one batch.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub inbox: *const Inbox,
    pub system: usize,
    /// Where the batch lies among the system's lanes.
    pub first: usize,
    pub lanes: usize,
    /// Whether events and diagnostics are wanted.
    pub committed: bool,
}

/// The `report` of every batch.
pub(super) unsafe extern "C" fn receive(
    context: *const (),
    kind: u32,
    lane: usize,
    name: *const c_char,
    text: *const c_char,
    value: f64,
) {
    // SAFETY: the module passes back the context of a batch that is still running, and strings as the ABI defines them.
    let (sender, inbox) = unsafe { (&*context.cast::<Sender>(), &*(*context.cast::<Sender>()).inbox) };
    match kind {
        report::NEAR => return inbox.near.raise_for(sender.first + lane),
        report::ERROR | report::PANIC | report::HALT => {}
        report::EVENT | report::VALUE | report::TOTAL if sender.committed => {}
        _ => return,
    }
    // SAFETY: as above.
    let (name, text) = unsafe { (copy_text(name), copy_text(text)) };
    let lane = sender.first + lane.min(sender.lanes - 1);
    let report = Report { kind, system: sender.system, lane, name, text, value };
    inbox.failed.fetch_or(report.is_failure(), Relaxed);
    inbox.lock().push(report);
}
