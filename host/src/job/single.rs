//! One run, with its files and its checkpoints.

use super::journal::{INTERRUPTED, Journal};
use super::{Job, Prepared};
use crate::Error;
use crate::output::checkpoint::Checkpoint;
use crate::output::columns::RowFormat;
use crate::output::export::JUMPS;
use crate::output::folder::TRAJECTORY;
use crate::output::rows::{SideFile, Streams, event_columns};
use crate::output::summary::{Status, Summary, numbers};
use crate::output::timetable::Timetables;
use serde_json::{Map, Value, json};
use std::time::{Duration, Instant};
use sunkeel_kernel::{Outcome, Propagator, Rows, Variable};

/// How long a run that is near its end may go without a checkpoint.
const LONGEST_ENDING: Duration = Duration::from_secs(10);
/// The checkpoint's part with the passes and eclipses so far.
const TIMETABLES: &str = "timetables";

/// A run between two steps.
pub(super) struct Run {
    pub propagator: Propagator,
    streams: Streams,
    timetables: Timetables,
    /// The last checkpoint from which a longer run is the same as an unbroken one, and when the end came near.
    extensible: Option<Checkpoint>,
    neared: Option<Instant>,
    /// How many steps to take before the next question of whether to go on.
    steps_at_once: u64,
}

impl Run {
    /// At the journal's checkpoint, or else at the start, with `values` for the variables `changed`.
    pub fn start(
        job: &Job,
        prepared: &Prepared,
        journal: &mut Journal,
        changed: &[Variable],
        values: &[f64],
        side_files: Vec<SideFile>,
    ) -> Result<Self, Error> {
        let mut propagator = Propagator::unstarted(prepared.model.clone(), job.supervision(0));
        match journal.run() {
            Some(snapshot) => propagator.restore(snapshot),
            None => propagator.restart(0, changed, values),
        }
        .map_err(|bad| prepared.explain(&bad))?;

        let has_rows = prepared.plan.scenario.output.rows != Rows::None;
        let (recording, explain) = (&prepared.plan.recording, |bad| prepared.explain(&bad));
        let mut streams = journal.open(has_rows.then_some(TRAJECTORY), &event_columns(recording.columns.dates))?;
        streams.dates = recording.columns.dates;
        streams.format = RowFormat::new(&prepared.model, &recording.columns).map_err(explain)?;
        for SideFile { name, header, write } in side_files.into_iter().filter(|_| has_rows) {
            streams.side_files.push((journal.open_file(name, &header)?, write));
        }
        let timetables = Timetables::new(&recording.tables, &prepared.plan.scenario).map_err(explain)?;
        if !timetables.is_empty() {
            streams.timetables = Some(journal.part(TIMETABLES)?.unwrap_or_else(|| timetables.begin(&mut propagator)));
        }
        if prepared.plan.exports.oem.is_some() {
            let (model, time) = (&prepared.model, std::iter::once("time".to_owned()));
            let header: Vec<String> = time.chain(model.states().flat_map(|state| model.part_keys(&state))).collect();
            streams.jumps = Some((journal.open_file(JUMPS, &header)?, model.states().collect()));
        }
        Ok(Self { propagator, streams, timetables, extensible: None, neared: None, steps_at_once: 16 })
    }

    /// Takes up to `steps` steps, and none past `until`, for as long as `go_on` says yes. Says whether the run has ended.
    pub fn advance(
        &mut self,
        journal: &mut Journal,
        steps: u64,
        until: Option<f64>,
        go_on: &mut dyn FnMut(&Propagator) -> bool,
    ) -> Result<bool, Error> {
        let last = self.propagator.steps().saturating_add(steps);
        self.propagator.pause_at(until, &mut self.streams).map_err(Error::failed)?;
        while self.propagator.outcome().is_none() && self.propagator.steps() < last && !self.propagator.is_paused() {
            if self.propagator.is_near_end() && self.neared.is_none() {
                (self.extensible, self.neared) = (Some(self.capture(journal)), Some(Instant::now()));
            }
            let (began, steps) = (Instant::now(), self.steps_at_once.min(last - self.propagator.steps()));
            let has_ended = self.propagator.advance(steps, &mut self.streams).map_err(Error::failed)?.is_some();
            if has_ended || !go_on(&self.propagator) {
                break;
            }
            let is_quick = began.elapsed() < journal.pause() / 2;
            self.steps_at_once = if is_quick { 4 * steps } else { (steps / 2).max(1) }.min(1 << 16);
            // The end can turn out to be much work away, and then being able to resume matters more.
            self.extensible.take_if(|_| self.neared.is_some_and(|since| since.elapsed() > LONGEST_ENDING));
            let may_save = self.extensible.is_none() && (self.neared.is_some() || !self.propagator.is_near_end());
            if may_save && journal.is_due() {
                self.note_timetables(journal);
                journal.keep(&mut self.streams, Some(self.propagator.snapshot()))?;
            }
        }
        Ok(self.propagator.outcome().is_some())
    }

    fn note_timetables(&self, journal: &mut Journal) {
        self.streams.timetables.iter().for_each(|log| journal.set_part(TIMETABLES, log));
    }

    fn capture(&self, journal: &mut Journal) -> Checkpoint {
        self.note_timetables(journal);
        journal.capture(&self.streams, Some(self.propagator.snapshot()))
    }

    /// Closes the files, and sums the run up. One that has not ended counts as interrupted.
    pub fn close(&mut self, prepared: &Prepared, journal: &mut Journal) -> Result<Summary, Error> {
        let last = self.extensible.take().unwrap_or_else(|| self.capture(journal));
        journal.interrupted = self.propagator.outcome().is_none();
        if !journal.interrupted {
            self.propagator.finish(&mut self.streams).map_err(Error::failed)?;
        }
        self.streams.flush(false)?;
        let solve_seconds = journal.solve_seconds();
        journal.seal(&mut self.streams, last)?;
        if let Some(log) = self.streams.timetables.as_ref().filter(|_| !journal.interrupted) {
            self.timetables.write(log, &prepared.model, &journal.work)?;
        }

        let diagnostics = self.propagator.diagnostics();
        let mut summary = summarize(prepared, &self.propagator, solve_seconds);
        summary.more.insert("diagnostics".into(), json!(diagnostics));
        if let parts @ 2.. = self.propagator.separate_parts() {
            summary.more.insert("parts".into(), parts.into());
        }
        if !prepared.model.sensitivity_by().is_empty() {
            summary.more.insert("sensitivity".into(), sensitivities(&self.propagator));
        }
        Ok(summary)
    }
}

pub(super) fn summarize(prepared: &Prepared, propagator: &Propagator, solve_seconds: f64) -> Summary {
    let (time, faults) = (propagator.time(), prepared.faults(propagator));
    let outcome =
        propagator.outcome().cloned().unwrap_or_else(|| Outcome::Failed(format!("at t = {time} s, {INTERRUPTED}")));
    let last = prepared
        .model
        .states()
        .map(|variable| (variable.key().into(), numbers(&propagator.state().of(&variable).unwrap_or_default())));
    Summary {
        status: Status::of(&outcome, !faults.is_empty()),
        message: reason(outcome),
        time,
        counts: [propagator.steps(), propagator.rejected_steps(), propagator.evaluations()],
        solve_seconds,
        last: last.collect(),
        faults: faults.iter().map(|fault| json!(fault)).collect(),
        warnings: propagator.warnings().to_vec(),
        profile: propagator.profile().clone(),
        units: Map::new(),
        more: Map::new(),
    }
}

pub(super) fn reason(outcome: Outcome) -> Option<String> {
    match outcome {
        Outcome::Stopped(event) => Some(format!("stopped by the event `{event}`")),
        Outcome::Failed(reason) => Some(reason),
        _ => None,
    }
}

fn sensitivities(propagator: &Propagator) -> Value {
    let model = propagator.model();
    let of_states = model.states().map(|of| {
        let blocks = model.sensitivity_by().iter().enumerate().filter_map(|(index, by)| {
            let rows = propagator.sensitivity(&of, index)?;
            let is_list = of.width() == 1 || by.width() == 1;
            Some((by.key().into(), if is_list { numbers(&rows.concat()) } else { json!(rows) }))
        });
        (of.key().into(), Value::Object(blocks.collect()))
    });
    Value::Object(of_states.collect())
}
