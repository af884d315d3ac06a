//! The streamed CSV files. They only ever end with a whole row, unless the process is killed in the middle of a write.

use super::columns::{DATE_DECIMALS, RowFormat};
use super::timetable;
use crate::Error;
use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use sunkeel_astro::Epoch;
use sunkeel_kernel::{Event, Recorder, Variable, View};

/// The heading of `events.csv`, with dates if there is an epoch.
pub(crate) fn event_columns(dates: Option<Epoch>) -> Vec<&'static str> {
    ["time"].into_iter().chain(dates.map(|_| "utc")).chain(["module", "entity", "name", "message"]).collect()
}

/// What makes a spreadsheet take text for a formula.
pub(crate) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

const BUFFER: usize = 1 << 16;
/// Room for a number and its comma.
pub(crate) const CELL: usize = 25;

/// Rows being put together.
#[derive(Default)]
pub(crate) struct Lines(pub Vec<u8>);

impl Lines {
    /// The shortest digits that read back as the same number.
    pub fn number(&mut self, number: f64) -> &mut Self {
        self.numbers(&[number])
    }

    /// The same for several. Making room once for all of them shows in the `rows` benchmark.
    pub fn numbers(&mut self, numbers: &[f64]) -> &mut Self {
        let (mut end, mut digits) = (self.0.len(), zmij::Buffer::new());
        self.0.resize(end + CELL * numbers.len(), b',');
        for &number in numbers {
            let text = digits.format(number).as_bytes();
            self.0[end..end + text.len()].copy_from_slice(text);
            end += text.len() + 1;
        }
        self.0.truncate(end);
        self
    }

    pub fn integer(&mut self, number: u64) -> &mut Self {
        self.0.extend(itoa::Buffer::new().format(number).as_bytes());
        self.0.push(b',');
        self
    }

    /// Text that a spreadsheet would take for a formula gets a quote in front.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let guard = if text.starts_with(FORMULA_STARTS) { "'" } else { "" };
        if text.contains([',', ';', '"', '\n', '\r', '\t']) {
            self.0.extend(format!("\"{guard}{}\",", text.replace('"', "\"\"")).as_bytes());
        } else {
            [guard, text, ","].into_iter().for_each(|part| self.0.extend(part.as_bytes()));
        }
        self
    }

    /// A time, and then its date if there is an epoch.
    pub fn time(&mut self, time: f64, dates: Option<Epoch>) -> &mut Self {
        self.number(time);
        match dates {
            Some(epoch) => self.text(&epoch.plus(time).utc_text(DATE_DECIMALS)),
            None => self,
        }
    }

    pub fn event(&mut self, event: &Event, dates: Option<Epoch>) -> &mut Self {
        self.time(event.time, dates).text(&event.module).text(&event.entity).text(&event.name).text(&event.message)
    }

    pub fn header(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        names.into_iter().fold(self, |line, name| line.text(name.as_ref())).end();
    }

    pub fn end(&mut self) {
        self.0.pop();
        self.0.push(b'\n');
    }
}

pub(crate) struct RowFile {
    path: PathBuf,
    file: File,
    /// How much of the file is written.
    length: u64,
    pub lines: Lines,
}

impl RowFile {
    /// Keeps the first `length` bytes of what is there.
    pub fn open(path: &Path, length: u64) -> Result<Self, Error> {
        let open = || {
            let mut file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
            file.set_len(length)?;
            file.seek(SeekFrom::Start(length)).map(|_| file)
        };
        Ok(Self {
            path: path.into(),
            file: open().map_err(Error::writing(path))?,
            length,
            lines: Lines(Vec::with_capacity(2 * BUFFER)),
        })
    }

    /// How long the file is once it has been flushed.
    pub fn full_length(&self) -> u64 {
        self.length + self.lines.0.len() as u64
    }

    pub fn append(&mut self, rows: &Lines) -> io::Result<()> {
        self.lines.0.extend_from_slice(&rows.0);
        self.flush_if_full()
    }

    /// To be called between rows.
    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.lines.0.len() >= BUFFER { self.flush(false) } else { Ok(()) }
    }

    /// If `durable`, the rows have reached the disk when it returns.
    pub fn flush(&mut self, durable: bool) -> io::Result<()> {
        let written =
            self.file.write_all(&self.lines.0).and_then(|()| if durable { self.file.sync_data() } else { Ok(()) });
        if let Err(error) = written {
            let _ = self.file.set_len(self.length);
            return Err(io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display())));
        }
        self.length = self.full_length();
        self.lines.0.clear();
        Ok(())
    }
}

/// Writes a study's own row from one of the kernel's.
pub(crate) type RowWriter = Box<dyn Fn(&[f64], &mut Lines) + Send + Sync>;

/// A study's file that has a row for each row of the trajectory.
pub(crate) struct SideFile {
    pub name: &'static str,
    pub header: Vec<String>,
    pub write: RowWriter,
}

/// The files that grow as a run goes.
pub(crate) struct Streams {
    /// The trajectory or the members, if there is either.
    pub rows: Option<RowFile>,
    pub events: RowFile,
    /// The file of the two sides of each jump, and the states that it holds.
    pub jumps: Option<(RowFile, Vec<Variable>)>,
    pub side_files: Vec<(RowFile, RowWriter)>,
    /// How the trajectory's rows differ from the kernel's, if they do.
    pub format: Option<RowFormat>,
    /// The epoch, if the events are to have dates.
    pub dates: Option<Epoch>,
    /// The passes and eclipses so far, if either table is wanted.
    pub timetables: Option<timetable::Log>,
}

impl Streams {
    pub fn new(rows: Option<RowFile>, events: RowFile) -> Self {
        Self { rows, events, jumps: None, side_files: Vec::new(), format: None, dates: None, timetables: None }
    }

    /// By the files' names.
    pub fn lengths(&self) -> BTreeMap<String, u64> {
        let files = self.rows.iter().chain([&self.events]).chain(self.jumps.as_ref().map(|jumps| &jumps.0));
        files
            .chain(self.side_files.iter().map(|side| &side.0))
            .map(|file| (file.path.file_name().unwrap_or_default().to_string_lossy().into(), file.full_length()))
            .collect()
    }

    pub fn flush(&mut self, durable: bool) -> Result<(), Error> {
        let files = self.rows.iter_mut().chain([&mut self.events]).chain(self.jumps.as_mut().map(|jumps| &mut jumps.0));
        files
            .chain(self.side_files.iter_mut().map(|side| &mut side.0))
            .try_for_each(|file| file.flush(durable))
            .map_err(Error::failed)
    }
}

impl Recorder for Streams {
    fn header(&mut self, columns: &[String]) -> io::Result<()> {
        let Some(rows) = &mut self.rows else { return Ok(()) };
        match &self.format {
            Some(format) => format.header(columns, &mut rows.lines),
            None => rows.lines.header(columns),
        }
        rows.flush_if_full()
    }

    fn row(&mut self, values: &[f64]) -> io::Result<()> {
        let Some(rows) = &mut self.rows else { return Ok(()) };
        match &self.format {
            Some(format) => format.row(values, &mut rows.lines),
            None => rows.lines.numbers(values).end(),
        }
        for (file, write) in &mut self.side_files {
            write(values, &mut file.lines);
            file.flush_if_full()?;
        }
        rows.flush_if_full()
    }

    fn event(&mut self, event: &Event) -> io::Result<()> {
        if let Some(log) = &mut self.timetables {
            log.note(event);
        }
        if !event.silent {
            self.events.lines.event(event, self.dates).end();
        }
        self.events.flush_if_full()
    }

    fn jump(&mut self, before: View, after: View) -> io::Result<()> {
        let Some((file, states)) = &mut self.jumps else { return Ok(()) };
        for side in [before, after] {
            let numbers = states.iter().flat_map(|state| side.each(state).flatten());
            numbers.fold(file.lines.number(side.time), Lines::number).end();
        }
        file.flush_if_full()
    }
}
