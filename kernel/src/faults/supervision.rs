//! What lets another process survive a module that crashes or hangs.
//!
//! The kernel numbers its evaluations, and shows the number and the module on a [`Beacon`] during each call. A run is
//! deterministic, so a supervisor that finds its worker dead can start it again from any earlier snapshot with a
//! [`SkippedCall`]: the kernel then fails that evaluation instead of making the call.

use crate::FaultKind;
use crate::plugin::Role;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Shows which module one thread is inside. All zeros is a valid beacon, so it can live in shared memory.
#[derive(Debug, Default)]
#[repr(C, align(128))]
pub struct Beacon {
    call: AtomicU64,
    run: AtomicU64,
}

/// What a [`Beacon`] showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// The ensemble member, the trial of a fit, or [`Sighting::BATCH`]; 0 in a plain run.
    pub run: u64,
    /// The number of the evaluation in that run; 0 while the model is being built.
    pub evaluation: u64,
    /// The module's position among the plugins, or `None` if several are running on other threads.
    pub plugin: Option<usize>,
}

impl Sighting {
    /// In place of a run: the call was made in a [`Batch`](crate::Batch) of several, and cannot be replayed. Run them one
    /// at a time to find it.
    pub const BATCH: u64 = u64::MAX;
}

impl Beacon {
    /// A call is shown as the number of its evaluation above a mark, which is its function above its plugin.
    const PLUGIN_BITS: u32 = 16;
    pub(crate) const MARK_BITS: u32 = Self::PLUGIN_BITS + 4;
    pub(crate) const SEVERAL: u64 = (1 << Self::PLUGIN_BITS) - 1;

    pub(crate) fn mark(plugin: usize, role: Role) -> u64 {
        (role as u64 + 1) << Self::PLUGIN_BITS | (plugin as u64 + 1)
    }

    /// The name of the module's function that is being called in an evaluation, if just one is.
    pub fn function(&self) -> Option<&'static str> {
        let role = (self.call.load(Relaxed) & ((1 << Self::MARK_BITS) - 1)) >> Self::PLUGIN_BITS;
        Role::NAMES.get((role as usize).checked_sub(1)?).copied()
    }

    /// Shows that a plugin is running outside any evaluation, as it does while it loads, until [`Beacon::leave`].
    pub fn enter(&self, plugin: usize) {
        self.run.store(0, Relaxed);
        self.show(plugin as u64 + 1);
    }

    /// Shows that no module is running.
    #[inline(always)]
    pub fn leave(&self) {
        self.show(0);
    }

    #[inline(always)]
    pub(crate) fn show(&self, call: u64) {
        self.call.store(call, Relaxed);
    }

    pub(crate) fn begin_run(&self, run: u64) {
        self.run.store(run, Relaxed);
    }

    /// The call in progress, if there is one.
    pub fn look(&self) -> Option<Sighting> {
        let call = self.call.load(Relaxed);
        let plugin = call & Self::SEVERAL;
        let (run, evaluation) = (self.run.load(Relaxed), call >> Self::MARK_BITS);
        (plugin != 0).then(|| Sighting {
            run,
            evaluation,
            plugin: (plugin != Self::SEVERAL).then(|| plugin as usize - 1),
        })
    }
}

/// A call that must not be made again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedCall {
    /// The module's name.
    pub module: String,
    /// As in [`Sighting`]; `None` for every run.
    pub run: Option<u64>,
    /// As in [`Sighting`]. With 0 the module is not even initialized.
    pub evaluation: u64,
    /// Whether the module is lost there and then. Otherwise an adaptive method first shortens its step.
    pub conclusive: bool,
    /// What happened.
    pub kind: FaultKind,
    /// The cause.
    pub message: String,
}

/// A beacon to show calls on, and what earlier attempts have found.
#[derive(Clone, Default)]
pub struct Supervision {
    /// `None` if no one is watching.
    pub beacon: Option<&'static Beacon>,
    /// The calls to skip, in any order.
    pub casualties: Vec<SkippedCall>,
}
