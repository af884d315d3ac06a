//! One function of one system, bound to its columns in a workspace.
#![allow(unsafe_code)]

use super::reports::Sender;
use crate::plugin::{Entry, Role};
use std::ops::Range;
use std::sync::Arc;
use sunkeel_sdk::abi::{Batch, BatchRef};

pub(super) struct Call {
    /// `None` if the module never started.
    pub entry: Option<Entry>,
    /// The same function for any number of lanes, where `entry` is only good for all of them.
    pub general: Option<Entry>,
    pub batch: Batch,
    /// What the beacon shows for the module and the function.
    pub mark: u64,
    pub gathers: bool,
    /// Whether some of what it provides must be copied to its slots.
    pub scatters: bool,
    /// Where its output columns lie, with neighbours joined.
    pub written: Vec<Range<usize>>,
    pub role: Role,
    pub system: usize,
    /// In a dual workspace: the entry has no tangents, so they must come from differences.
    pub is_plain: bool,
    /// What `batch` points at.
    pub columns: Columns,
    pub sender: Arc<Sender>,
}

// SAFETY: a call is only read, and the ABI lets several threads be inside one module.
unsafe impl Sync for Call {}

/// Inputs, outputs, and the tangents of each.
pub(super) struct Columns(pub [Vec<*mut f64>; 4]);

impl Columns {
    pub fn bind(&self, batch: &mut Batch) {
        let [inputs, outputs, input_tangents, output_tangents] = &self.0;
        (batch.inputs, batch.outputs) = (inputs.as_ptr().cast(), outputs.as_ptr());
        if input_tangents.len() + output_tangents.len() > 0 {
            (batch.input_tangents, batch.output_tangents) = (input_tangents.as_ptr().cast(), output_tangents.as_ptr());
        }
    }
}

impl Call {
    /// Runs all the lanes.
    ///
    /// # Safety
    /// Nothing else may read the call's output columns or write any of its columns until it returns.
    #[inline(always)]
    pub unsafe fn run(&self) -> u32 {
        // SAFETY: the compiler held the columns to the description, and the workspace that owns the call owns them too.
        self.entry.map_or(1, |entry| unsafe { (entry.evaluate)(entry.instance, BatchRef::new(&self.batch)) })
    }

    /// Runs some of the lanes.
    ///
    /// # Safety
    /// As for [`Call::run`], in those lanes.
    pub unsafe fn run_lanes(&self, lanes: Range<usize>) -> u32 {
        if lanes == (0..self.batch.lanes) {
            // SAFETY: by the contract.
            return unsafe { self.run() };
        }
        let shifted = |columns: &Vec<*mut f64>| columns.iter().map(|column| column.wrapping_add(lanes.start)).collect();
        let columns = Columns(self.columns.0.each_ref().map(shifted));
        // SAFETY: by the contract, and the lanes are checked to be a part of the whole.
        unsafe { self.run_with(lanes, &columns) }
    }

    /// Runs `lanes` without tangents on other columns, which lie end to end in `inputs` and `outputs`.
    pub fn run_on(&self, lanes: Range<usize>, inputs: &[f64], outputs: &mut [f64]) -> u32 {
        let count = lanes.len();
        assert!(
            self.is_plain
                && inputs.len() == self.columns.0[0].len() * count
                && outputs.len() == self.columns.0[1].len() * count
        );
        let split =
            |first: *mut f64, length: usize| (0..length).step_by(count).map(|at| first.wrapping_add(at)).collect();
        let inputs = split(inputs.as_ptr().cast_mut(), inputs.len());
        let columns = Columns([inputs, split(outputs.as_mut_ptr(), outputs.len()), Vec::new(), Vec::new()]);
        // SAFETY: the columns are borrowed here, and their lengths have been checked.
        unsafe { self.run_with(lanes, &columns) }
    }

    /// # Safety
    /// `columns` must be as many as the call's, each valid for `lanes.len()` numbers, and used by nothing else.
    unsafe fn run_with(&self, lanes: Range<usize>, columns: &Columns) -> u32 {
        assert!(!lanes.is_empty() && lanes.end <= self.batch.lanes);
        let sender = Sender { first: lanes.start, lanes: lanes.len(), ..*self.sender };
        let group = self.batch.group.wrapping_add(lanes.start);
        let mut batch = Batch { lanes: lanes.len(), group, context: (&raw const sender).cast(), ..self.batch };
        columns.bind(&mut batch);
        // SAFETY: by the contract.
        self.general.map_or(1, |entry| unsafe { (entry.evaluate)(entry.instance, BatchRef::new(&batch)) })
    }
}
