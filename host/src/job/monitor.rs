//! What a job and the supervisor of its process know of each other.

use crate::Error;
use crate::library::Broken;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use sunkeel_kernel::{Beacon, SkippedCall};

/// Whoever watches a job from outside, to find the module that crashes or hangs.
pub(crate) trait Monitor: Sync {
    /// Where a thread shows which call it is in.
    fn beacon(&self, thread: usize) -> &'static Beacon;

    /// Enters a phase in which the beacons' numbers stand for these.
    fn announce(&self, phase: Phase, callees: Vec<Callee>) -> Result<(), Error>;

    fn enter(&self, phase: Phase);

    /// The members of an ensemble before this one will not be run again.
    fn note_saved(&self, members: u64);
}

/// What the job is doing, which says what a beacon's numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// They are positions among the library files.
    Loading,
    /// They are positions among the plugins.
    Running,
    /// The same, in the runs that a study makes for itself. A module that crashes in one is left out of all.
    Trials,
}

/// Who a beacon's number stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Callee {
    pub name: String,
    /// Its position among the library files, unless it is built in.
    pub candidate: Option<usize>,
    /// In s.
    pub timeout: f64,
}

/// The library files, and what the supervisor has learnt from the workers that died.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub candidates: Vec<PathBuf>,
    pub broken: Vec<Broken>,
    pub skipped_calls: Vec<SkippedCall>,
    /// After a death, members up to this one run on one thread, so that the next can be traced to its call.
    pub serial_until: Option<u64>,
    /// After a death in a batch, members no longer share their attempts, for the same reason, and the parts of a model
    /// keep a common step.
    pub no_batches: bool,
    pub is_restart: bool,
}
