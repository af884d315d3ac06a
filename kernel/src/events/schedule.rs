//! The stop times that steps must land on (timed events, rows of inputs, periodic updates, a caller's pause and the end),
//! and the times of the rows.

use super::samplers::Samplers;
use super::{Clock, Correspondence};
use crate::error::Halt;
use crate::evaluate::GroupId;
use crate::model::{Model, When};
use crate::run::Run;
use crate::snapshot::v2;
use crate::{BadInput, Rows};

/// A scheduled row this near the end, as a part of the interval, is the end's row.
const SLIVER: f64 = 1e-9;

/// When a scheduled row is made.
#[derive(Clone, Copy)]
pub(crate) struct RowTime {
    /// The clock's reading.
    pub reading: f64,
    /// What the row's `time` is.
    pub time: f64,
}

pub(crate) struct Schedule {
    /// The time and the rule of each timed event from the start on, in the order of the run, and how many have passed.
    timed: Vec<(f64, usize)>,
    passed: usize,
    samplers: Samplers,
    /// How many inputs, timed events and periodic groups have fallen due since the last time of asking.
    due: usize,
    /// Where a caller wants the run to pause.
    pause: Option<f64>,
    next_stop: f64,
    /// The first stop at which a state or a recorded value may jump.
    next_jump: f64,
    rows: Rows,
    /// How many listed times lie before the start, and how many rows have been made since.
    skipped_rows: usize,
    rows_made: u64,
    last_row: Option<f64>,
    next_row: Option<RowTime>,
}

impl Schedule {
    pub fn new(model: &Model) -> Self {
        Self {
            timed: Vec::new(),
            passed: 0,
            samplers: Samplers::new(model),
            due: 0,
            pause: None,
            next_stop: model.start,
            next_jump: model.start,
            rows: model.output.rows.clone(),
            skipped_rows: 0,
            rows_made: 0,
            last_row: None,
            next_row: None,
        }
    }

    /// Replaces the rows, from the next restart on. The times must be in the order of the run.
    pub fn set_rows(&mut self, rows: Rows) {
        self.rows = rows;
    }

    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    pub fn restart(&mut self, run: &mut Run) -> Result<(), BadInput> {
        self.read_times(run);
        (self.passed, self.rows_made, self.last_row) = (0, 0, None);
        (self.next_stop, self.next_jump) = (run.clock.start, run.clock.start);
        self.find_next_row(&run.clock);
        self.samplers.restart(run)
    }

    fn read_times(&mut self, run: &Run) {
        let clock = &run.clock;
        self.timed.clear();
        for (index, rule) in run.model.rules.iter().enumerate() {
            if let When::At(slot) = rule.when {
                self.timed.push((clock.reading_at(run.dynamics.parameter(slot)), index));
            }
        }
        self.timed.retain(|&(time, _)| !clock.is_before(time, clock.start));
        self.timed.sort_by(|a, b| (a.0 * clock.direction).total_cmp(&(b.0 * clock.direction)));
        self.skipped_rows = match &self.rows {
            Rows::Times(times) => times.partition_point(|&time| clock.is_before(clock.reading_at(time), clock.start)),
            _ => 0,
        };
        (self.pause, self.due) = (None, 0);
    }

    /// Takes the times of the corresponding periodic groups.
    pub fn copy_from(&mut self, other: &Self, correspondence: &Correspondence) {
        self.samplers.copy_from(&other.samplers, &correspondence.groups);
    }

    /// For a run that has been put at a time where all that was due is done.
    pub fn move_to(&mut self, run: &Run) {
        self.read_times(run);
        self.passed = self.timed.partition_point(|&(time, _)| !run.clock.is_before(run.time, time));
        self.plan(run);
    }

    /// Whether the stop that has just been met was for only a few of all that can fall due.
    pub fn was_stop_for_few(&mut self, model: &Model) -> bool {
        let due = std::mem::take(&mut self.due);
        due > 0 && 4 * due <= model.drives.len() + self.timed.len() + self.samplers.len()
    }

    /// No step may pass this time.
    #[inline(always)]
    pub fn next_stop(&self) -> f64 {
        self.next_stop
    }

    /// Nothing is due before this time: no stop, no row, and no last step of a fixed method with this `dt`. A step that
    /// ends before it is only attempted and committed.
    pub fn quiet_until(&self, run: &Run, dt: Option<f64>) -> f64 {
        let clock = &run.clock;
        if matches!(self.rows, Rows::EveryStep) {
            return run.time;
        }
        // A step that ends a rounding before a stop may have to be moved onto it.
        let stop = self.next_stop - clock.rounding(self.next_stop) * clock.direction;
        let until = self.next_row.map_or(stop, |row| clock.earlier(row.reading, stop));
        dt.map_or(until, |dt| clock.earlier(until, clock.end - 2.0 * dt * clock.direction))
    }

    #[inline(always)]
    pub fn pause(&self) -> Option<f64> {
        self.pause
    }

    /// The next jump's time, if `time` is only a rounding before it, and otherwise `time`.
    pub fn snap_to_jump(&self, clock: &Clock, time: f64) -> f64 {
        if clock.is_before(time, self.next_jump)
            && self.next_jump.is_finite()
            && (self.next_jump - time).abs() <= clock.rounding(self.next_jump)
        {
            self.next_jump
        } else {
            time
        }
    }

    pub fn set_pause(&mut self, run: &Run, pause: Option<f64>) {
        self.pause = pause;
        self.plan(run);
    }

    /// Finds the next stop.
    pub fn plan(&mut self, run: &Run) {
        let (clock, read) = (&run.clock, |slot| run.dynamics.parameter(slot));
        let (mut stop, mut jump) = (clock.end, f64::INFINITY * clock.direction);
        let mut add = |time: f64, jumps: bool| {
            if clock.is_before(run.time, time) {
                stop = clock.earlier(stop, time);
                jump = if jumps { clock.earlier(jump, time) } else { jump };
            }
        };
        for (drive, &piece) in run.model.drives.iter().zip(run.dynamics.pieces()) {
            let row = if clock.direction > 0.0 { piece } else { piece.wrapping_sub(1) };
            if row < drive.row_count() {
                add(clock.reading_at(drive.row(row, read)[0]), drive.jumps_at(row, read));
            }
        }
        self.timed.get(self.passed).into_iter().for_each(|&(time, _)| add(time, true));
        self.samplers.next_times(clock.direction).for_each(|time| add(time, true));
        self.pause.into_iter().for_each(|time| add(time, false));
        (self.next_stop, self.next_jump) = (stop, jump);
        self.find_next_row(clock);
    }

    /// Moves every input on to its next piece. True if some value jumps there.
    pub fn advance_inputs(&mut self, run: &mut Run) -> Result<bool, Halt> {
        let (model, mut has_jumped) = (run.model.clone(), false);
        for (index, drive) in model.drives.iter().enumerate() {
            let (old, new) = (run.dynamics.pieces()[index], run.dynamics.piece_from(index, run.time));
            if old == new {
                continue;
            }
            self.due += 1;
            let (row, dynamics) = (old.min(new), &run.dynamics);
            let read = |slot| dynamics.parameter(slot);
            let shift = |direction: usize| {
                drive.row_tangents(row, read, |slot| dynamics.parameter_tangents(slot)[direction])[0]
            };
            let jumps = drive.jumps_at(row, read);
            let shift: Vec<f64> = (0..dynamics.stride - 1).map(shift).collect();
            has_jumped |= jumps;
            if jumps {
                run.jump(&shift, |run| {
                    run.dynamics.enter_piece(index, new);
                    Ok(())
                })?;
            } else {
                run.dynamics.enter_piece(index, new);
            }
        }
        Ok(has_jumped)
    }

    /// The next timed event that is due, if there is one.
    pub fn take_due_rule(&mut self, run: &Run) -> Option<usize> {
        let &(_, rule) = self.timed.get(self.passed).filter(|&&(time, _)| !run.clock.is_before(run.time, time))?;
        (self.passed, self.due) = (self.passed + 1, self.due + 1);
        Some(rule)
    }

    /// The timed events that come no later than `time`.
    pub fn rules_until(&self, clock: &Clock, time: f64) -> impl Iterator<Item = usize> {
        self.timed[self.passed..].iter().take_while(move |&&(at, _)| !clock.is_before(time, at)).map(|&(_, rule)| rule)
    }

    /// The groups that update now, each with the derivatives of that time. `has_jumped` if a period may just have.
    pub fn take_due_updates(&mut self, run: &mut Run, has_jumped: bool) -> Result<Vec<(GroupId, Vec<f64>)>, Halt> {
        self.samplers.follow_periods(run, has_jumped)?;
        let due = self.samplers.take_due(run);
        self.due += due.len();
        Ok(due)
    }

    #[inline(always)]
    pub fn next_row(&self) -> Option<RowTime> {
        self.next_row
    }

    #[inline(always)]
    pub fn has_row_before(&self, clock: &Clock, time: f64) -> bool {
        self.next_row.is_some_and(|row| clock.is_before(row.reading, time))
    }

    pub fn note_row(&mut self, clock: &Clock, reading: f64) {
        (self.rows_made, self.last_row) = (self.rows_made + 1, Some(reading));
        self.find_next_row(clock);
    }

    /// Whether a run that ends at `time` still owes a row for its last state.
    pub fn owes_last_row(&self, time: f64) -> bool {
        matches!(self.rows, Rows::EveryStep | Rows::Interval(_)) && self.last_row != Some(time)
    }

    fn find_next_row(&mut self, clock: &Clock) {
        let is_over = matches!(self.rows, Rows::Interval(_)) && self.last_row == Some(clock.end);
        self.next_row = self.row(clock, self.rows_made).filter(|_| !is_over);
    }

    /// The scheduled rows that have not been made, and that lie before the end.
    pub fn coming_rows(&self, clock: &Clock) -> impl Iterator<Item = RowTime> {
        (self.rows_made..)
            .map_while(|number| self.row(clock, number).filter(|row| clock.is_before(row.reading, clock.end)))
    }

    fn row(&self, clock: &Clock, number: u64) -> Option<RowTime> {
        match &self.rows {
            Rows::EveryStep | Rows::None => None,
            Rows::Times(times) => times
                .get(self.skipped_rows + number as usize)
                .map(|&time| RowTime { reading: self.snap_to_jump(clock, clock.reading_at(time)), time }),
            Rows::Interval(interval) => {
                let reading = clock.start + number as f64 * interval * clock.direction;
                let is_the_end = number > 0 && (clock.end - reading) * clock.direction < SLIVER * interval;
                let reading = if is_the_end { clock.end } else { self.snap_to_jump(clock, reading) };
                Some(RowTime { reading, time: clock.time_of(reading) })
            }
        }
    }

    pub fn save(&self, model: &Model) -> v2::Schedule {
        v2::Schedule {
            timed_passed: self.passed,
            samplers: self.samplers.save(model),
            rows_made: self.rows_made,
            last_row: self.last_row,
        }
    }

    /// `None` if it is of another model.
    pub fn restore(&mut self, run: &Run, saved: &v2::Schedule) -> Option<()> {
        self.read_times(run);
        (self.passed, self.rows_made, self.last_row) =
            (saved.timed_passed.min(self.timed.len()), saved.rows_made, saved.last_row);
        self.samplers.restore(&run.model, &saved.samplers)?;
        self.plan(run);
        Some(())
    }
}
