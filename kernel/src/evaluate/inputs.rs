//! Sets the parameters that follow tables.

use super::workspace::Workspace;
use crate::model::{Drive, Slot};

impl Drive {
    /// The rows at the two ends of a piece, which is known by the number of rows before it. A level piece has one row twice.
    #[inline(always)]
    fn ends_of(&self, piece: usize) -> [usize; 2] {
        let before = piece.saturating_sub(1);
        if self.hold || piece == 0 || piece == self.row_count() { [before; 2] } else { [before, piece] }
    }

    /// The table's value and slope on a piece.
    #[inline(always)]
    fn on(&self, piece: usize, time: f64, read: impl Fn(Slot) -> f64 + Copy) -> (f64, f64) {
        let [before, after] = self.ends_of(piece);
        let [start, value] = self.row(before, read);
        if before == after {
            return (value, 0.0);
        }
        let [end, next] = self.row(after, read);
        let slope = (next - value) / (end - start);
        (value + slope * (time - start), slope)
    }

    /// The value of the driven parameter.
    pub(super) fn value(&self, piece: usize, time: f64, read: impl Fn(Slot) -> f64 + Copy) -> f64 {
        read(self.offset) + read(self.scale) * self.on(piece, time, read).0
    }

    /// Tells `take` its partial derivative by each slot that it depends on, and by the time, which is `None`. A slot may
    /// come more than once.
    #[inline(always)]
    pub(super) fn for_each_partial(
        &self,
        piece: usize,
        time: f64,
        read: impl Fn(Slot) -> f64 + Copy,
        mut take: impl FnMut(Option<Slot>, f64),
    ) {
        let ((value, slope), scale, rows) = (self.on(piece, time, read), read(self.scale), self.ends_of(piece));
        take(Some(self.offset), 1.0);
        take(Some(self.scale), value);
        take(None, scale * slope);
        let ([start, end], time_scale) = (rows.map(|row| self.row(row, read)[0]), read(self.time_scale));
        take(Some(self.time_scale), -scale * slope * time / time_scale);
        let fraction = if rows[0] == rows[1] { 0.0 } else { (time - start) / (end - start) };
        for (row, share) in rows.into_iter().zip([1.0 - fraction, fraction]) {
            if let Some(&[row_time, row_value]) = self.row_slots.get(row) {
                take(Some(row_value), scale * share);
                take(Some(row_time), -scale * share * slope * time_scale);
            }
        }
    }
}

impl Workspace {
    /// Sets the driven parameters of each copy from its time. `pieces` has one for each drive, or one for each drive and
    /// run, if the copies are of several runs in turn.
    #[inline(never)]
    pub(super) fn drive(&mut self, pieces: &[usize]) {
        if self.is_dual() {
            return self.drive_with_tangents(pieces);
        }
        let runs = pieces.len().checked_div(self.model.drives.len()).unwrap_or(1);
        let (time, width) = (self.model.layout.time() as Slot, self.width);
        for (drive, pieces) in self.model.drives.iter().zip(pieces.chunks(runs)) {
            for (copy, &piece) in (0..width).zip(pieces.iter().cycle()) {
                let at = |slot: Slot| slot as usize * width + copy;
                let read = |slot: Slot| self.values[at(slot)];
                self.values[at(drive.slot)] = drive.value(piece, read(time), read);
            }
        }
    }

    /// The copies of a dual workspace have the same time and parameters.
    fn drive_with_tangents(&mut self, pieces: &[usize]) {
        let (time, width) = (self.model.layout.time() as Slot, self.width);
        let copies = |slot: Slot| slot as usize * width..(slot as usize + 1) * width;
        for (drive, &piece) in self.model.drives.iter().zip(pieces) {
            let read = |slot: Slot| self.values[slot as usize * width];
            self.tangents[copies(drive.slot)].fill(0.0);
            drive.for_each_partial(piece, read(time), read, |slot, partial| {
                let [sums, terms] =
                    (self.tangents.get_disjoint_mut([copies(drive.slot), copies(slot.unwrap_or(time))]))
                        .expect("an input does not drive its own numbers");
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += partial * *term);
            });
            let value = drive.value(piece, read(time), read);
            self.values[copies(drive.slot)].fill(value);
        }
    }
}
