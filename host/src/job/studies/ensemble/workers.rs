//! The threads of an ensemble. Each takes members a few at a time, runs them in its own batch, and hands in the results.

use super::tally::{Member, Tally};
use crate::Error;
use crate::job::journal::Journal;
use crate::job::monitor::Monitor;
use crate::job::{Prepared, single};
use crate::output::columns::Column;
use crate::output::rows::{CELL, Lines, Streams};
use crate::output::summary::Status;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use sunkeel_astro::Epoch;
use sunkeel_kernel::{Batch, Ensemble, Event, Finished, Outcome, Recorder, Variable};

/// The members between two submissions should take about this long: enough to make the lock cheap, and too little to leave a thread idle at the end.
const SUBMISSION_TIME: Duration = Duration::from_micros(400);
/// Long members look for an interrupt after this many steps.
const STEPS_BETWEEN_LOOKS: u64 = 512;

/// A member on its way.
pub(super) struct MemberRecord {
    number: u64,
    values: Vec<f64>,
    events: Lines,
    dates: Option<Epoch>,
}

impl Recorder for MemberRecord {
    fn event(&mut self, event: &Event) -> std::io::Result<()> {
        if !event.silent {
            self.events.event(event, self.dates).integer(self.number).end();
        }
        Ok(())
    }
}

/// A member's result, with its rows.
pub(super) struct Report {
    member: Member,
    row: Lines,
    events: Lines,
}

/// What the threads share, under one lock.
pub(super) struct Collector<'a> {
    pub tally: Tally,
    /// The members that have ended before an earlier one.
    pub waiting: BTreeMap<u64, Report>,
    pub streams: Streams,
    pub journal: &'a mut Journal,
    pub error: Option<Error>,
}

pub(super) struct Workers<'a> {
    pub prepared: &'a Prepared,
    pub ensemble: &'a Ensemble,
    pub states: &'a [Variable],
    /// Each with its position among the model's.
    pub columns: &'a [(usize, Column)],
    pub members: Range<u64>,
    /// The first member that no thread has taken.
    pub free: AtomicU64,
    pub halted: AtomicBool,
    pub collector: Mutex<Collector<'a>>,
    pub on_progress: &'a (dyn Fn(f64) -> bool + Sync),
    pub monitor: Option<&'a dyn Monitor>,
}

impl<'a> Workers<'a> {
    pub fn collector(&self) -> MutexGuard<'_, Collector<'a>> {
        self.collector.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs members before `end` until there are none, or the run is halted.
    pub fn work(&self, mut batch: Batch<MemberRecord>, end: u64) {
        let (mut size, mut began, mut taken, mut reports) = (1, Instant::now(), 0..0, Vec::new());
        while !self.halted.load(Relaxed) {
            while batch.has_room() {
                if taken.is_empty() && taken.end < end {
                    let first = self.free.fetch_add(size, Relaxed).min(end);
                    taken = first..end.min(first + size);
                }
                let Some(number) = taken.next() else { break };
                let values = self.ensemble.values(number);
                let record = MemberRecord {
                    number,
                    values: values.clone(),
                    events: Lines::default(),
                    dates: self.prepared.plan.recording.columns.dates,
                };
                batch.add(number, self.ensemble.variables(), &values, record);
            }
            if batch.is_empty() {
                break;
            }
            // A record records in memory, and so cannot fail.
            let finished = batch.advance(STEPS_BETWEEN_LOOKS).ok().flatten();
            let is_long = finished.is_none();
            reports.extend(finished.map(|finished| self.report(finished)));
            if is_long || reports.len() as u64 >= size {
                size =
                    if !is_long && began.elapsed() < SUBMISSION_TIME { 2 * size } else { (size / 2).max(1) }.min(256);
                self.submit(&mut reports);
                began = Instant::now();
            }
        }
        self.submit(&mut reports);
        self.collector().tally.profile.add(&batch.profile());
    }

    fn report(&self, Finished { recorder, outcome, simulation, columns, .. }: Finished<MemberRecord>) -> (u64, Report) {
        let MemberRecord { number, values, events, .. } = recorder;
        let columns: Vec<f64> = self.columns.iter().map(|(index, column)| column.express(columns[*index])).collect();
        let outcome = outcome.unwrap_or_else(|bad| Outcome::Failed(format!("its values are refused: {bad}")));
        let mut last = Vec::with_capacity(1 + self.states.iter().map(Variable::width).sum::<usize>());
        last.push(simulation.time());
        self.states.iter().for_each(|state| last.extend(simulation.state().each(state).flatten()));
        let faults = self.prepared.faults(simulation);
        let status = Status::of(&outcome, !faults.is_empty());
        let mut row = Lines(Vec::with_capacity(CELL * (2 + values.len() + last.len())));
        let line = row.integer(number).text(status.name());
        line.number(last[0]).numbers(&values).numbers(&last[1..]).numbers(&columns).end();
        let counts = [simulation.steps(), simulation.rejected_steps(), simulation.evaluations()];
        let failure = single::reason(outcome).filter(|_| status == Status::Failed);
        let member =
            Member { status, counts, last, columns, faults, failure, warnings: simulation.warnings().to_vec() };
        (number, Report { member, row, events })
    }

    /// Also looks for an interrupt.
    fn submit(&self, reports: &mut Vec<(u64, Report)>) {
        let mut collector = self.collector();
        if collector.error.is_none() && !reports.is_empty() {
            collector.error = self.file(&mut collector, reports).err();
        }
        let (done, is_sound) = (collector.tally.next - self.members.start, collector.error.is_none());
        drop(collector);
        if !is_sound || !(self.on_progress)(done as f64 / (self.members.end - self.members.start) as f64) {
            self.halted.store(true, Relaxed);
        }
    }

    fn file(&self, collector: &mut Collector, reports: &mut Vec<(u64, Report)>) -> Result<(), Error> {
        let Collector { tally, waiting, streams, journal, .. } = collector;
        for (number, report) in reports.drain(..) {
            if number != tally.next {
                waiting.insert(number, report);
                continue;
            }
            let mut due = Some(report);
            while let Some(Report { member, row, events }) = due {
                if let Some(file) = &mut streams.rows {
                    file.append(&row).map_err(Error::failed)?;
                }
                streams.events.append(&events).map_err(Error::failed)?;
                tally.add(member);
                due = waiting.remove(&tally.next);
            }
        }
        if journal.is_due() {
            journal.set_part(super::PART, tally);
            journal.keep(streams, None)?;
            self.monitor.inspect(|monitor| monitor.note_saved(tally.next));
        }
        Ok(())
    }
}
