//! Reading, writing and reporting on a batch. With `drivers`, `instance` and `ports`, this is the SDK's unsafe code.
#![allow(unsafe_code)]

use crate::{Mask, Real};
use std::ffi::CString;
use std::ptr::null;
use sunkeel_abi::{Batch, report};

/// The lanes that one call of the physics works on.
pub struct Lane<'a> {
    batch: &'a Batch,
    first: usize,
    count: usize,
}

impl<'a> Lane<'a> {
    /// # Safety
    /// `batch` must be valid and have lanes `first..first + count`.
    #[inline(always)]
    pub(crate) unsafe fn new(batch: &'a Batch, first: usize, count: usize) -> Self {
        Self { batch, first, count }
    }

    /// The position in the [`Setup`](crate::Setup) of the group in lane `index`, which is below `R::LANES`.
    #[inline(always)]
    pub fn group(&self, index: usize) -> usize {
        assert!(index < self.count, "there is no such lane");
        // SAFETY: the lane exists, by `new` and the assertion.
        unsafe { *self.batch.group.add(self.first + index) as usize }
    }

    /// The system's position in the description, for physics that serves several.
    #[inline(always)]
    pub fn system(&self) -> usize {
        self.batch.system
    }

    /// Fails the lanes where `mask` holds. The module contributes zero to their groups for this step.
    #[inline(always)]
    pub fn fail_if(&self, mask: impl Mask, message: &str) {
        self.report_where(mask, report::ERROR, "", message);
    }

    /// Raises an event declared by [`On::event`](crate::On::event). It is recorded at the first committed state where
    /// `mask` holds, and again only after it has ceased to. For the exact time, use a [`Switch`](crate::Switch).
    #[inline(always)]
    pub fn raise_if(&self, mask: impl Mask, name: &str, message: &str) {
        if self.batch.committed != 0 {
            self.report_where(mask, report::EVENT, name, message);
        }
    }

    /// Ends the run where `mask` holds, because the state under `key` (such as `body.position`) has lost its meaning.
    #[inline(always)]
    pub fn halt_if(&self, mask: impl Mask, key: &str, message: &str) {
        self.report_where(mask, report::HALT, key, message);
    }

    /// Makes the host search this step for the system's [boundaries](crate::On::boundary). `mask` must hold wherever
    /// a step could reach one, and past it. Steps in which it never holds pay nothing for the boundary.
    #[inline(always)]
    pub fn near_boundary_if<M: Mask>(&self, mask: M) {
        if mask.any() {
            for index in (0..M::LANES.min(self.count)).filter(|&index| mask.lane(index)) {
                send_near(self.batch, self.first + index);
            }
        }
    }

    #[inline(always)]
    fn report_where<M: Mask>(&self, mask: M, kind: u32, name: &str, text: &str) {
        if mask.any() {
            for index in (0..M::LANES.min(self.count)).filter(|&index| mask.lane(index)) {
                send(self.batch, kind, self.first + index, name, text, 0.0);
            }
        }
    }
}

/// A run may stay near a boundary for many steps, so this sends no text, which would allocate.
#[cold]
fn send_near(batch: &Batch, lane: usize) {
    // SAFETY: the host's own function and context; the ABI allows null for both strings.
    unsafe { (batch.report)(batch.context, report::NEAR, lane, null(), null(), 0.0) }
}

#[cold]
pub(crate) fn send(batch: &Batch, kind: u32, lane: usize, name: &str, text: &str, value: f64) {
    let [name, text] = [name, text].map(|words| CString::new(words.replace('\0', " ")).unwrap_or_default());
    // SAFETY: the host's own function and context, with strings that outlive the call.
    unsafe { (batch.report)(batch.context, kind, lane, name.as_ptr(), text.as_ptr(), value) }
}

/// Collects named values for one group at a committed state.
pub struct Diagnostics<'a>(pub(crate) &'a Lane<'a>);

impl Diagnostics<'_> {
    /// A value of this group, shown as `ENTITY.name`.
    pub fn set(&mut self, name: &str, value: f64) {
        send(self.0.batch, report::VALUE, self.0.first, name, "", value);
    }

    /// Adds to a value of the whole module.
    pub fn add_to_total(&mut self, name: &str, value: f64) {
        send(self.0.batch, report::TOTAL, self.0.first, name, "", value);
    }

    /// The position of the group in the [`Setup`](crate::Setup).
    pub fn group(&self) -> usize {
        self.0.group(0)
    }
}

/// Takes input columns in order.
pub struct Reader {
    values: *const *const f64,
    tangents: *const *const f64,
    lane: usize,
}

impl Reader {
    /// # Safety
    /// The batch must have every column that will be taken, with as many lanes from `lane` on as the number type has.
    #[inline(always)]
    pub(crate) unsafe fn new(batch: &Batch, lane: usize) -> Self {
        Self { values: batch.inputs, tangents: batch.input_tangents, lane }
    }

    #[inline(always)]
    pub(crate) fn take<R: Real>(&mut self) -> R {
        // SAFETY: promised to `new`. Only a dual number runs the closure that reads tangents.
        let number = unsafe {
            let column = (*self.values).add(self.lane);
            R::from_lanes(|i| *column.add(i)).with_tangent(|i| *(*self.tangents).add(self.lane + i))
        };
        (self.values, self.tangents) = (self.values.wrapping_add(1), self.tangents.wrapping_add(1));
        number
    }
}

/// Fills output columns in order.
pub struct Writer {
    values: *const *mut f64,
    tangents: *const *mut f64,
    lane: usize,
}

impl Writer {
    /// # Safety
    /// As for [`Reader::new`].
    #[inline(always)]
    pub(crate) unsafe fn new(batch: &Batch, lane: usize) -> Self {
        Self { values: batch.outputs, tangents: batch.output_tangents, lane }
    }

    #[inline(always)]
    pub(crate) fn put<R: Real>(&mut self, number: R) {
        // SAFETY: promised to `new`.
        unsafe {
            let column = (*self.values).add(self.lane);
            (0..R::LANES).for_each(|i| *column.add(i) = number.lane(i));
            if R::DUAL {
                let column = (*self.tangents).add(self.lane);
                (0..R::LANES).for_each(|i| *column.add(i) = number.tangent(i));
            }
        }
        (self.values, self.tangents) = (self.values.wrapping_add(1), self.tangents.wrapping_add(1));
    }
}
