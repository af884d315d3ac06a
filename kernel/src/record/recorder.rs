//! What takes the results of a run as they are made.

use super::View;
use std::io;

/// Something that happened at one instant.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// In s.
    pub time: f64,
    /// The module that raised it; empty for an event of the scenario.
    pub module: String,
    /// Whom it concerns; the entities of a group are joined by `+`.
    pub entity: String,
    /// Its name.
    pub name: String,
    /// May be empty.
    pub message: String,
    /// Its position among the scenario's events, if it is one of them.
    pub rule: Option<usize>,
    /// Whether a study has added it for itself, so that users are not to be shown it.
    pub silent: bool,
    /// The numbers of its [`samples`](crate::EventRule::samples), just before its actions.
    pub values: Vec<f64>,
    /// For each of those, its derivatives by [`Model::sensitivity_by`](crate::Model::sensitivity_by), at the event's own time.
    pub derivatives: Vec<Vec<f64>>,
}

/// Takes the results as they are made. `()` is a recorder that keeps nothing, and [`Table`] one that keeps everything.
pub trait Recorder {
    /// The names of the columns, `time` first. Called once, before any row, and not again after a restore.
    fn header(&mut self, _columns: &[String]) -> io::Result<()> {
        Ok(())
    }

    /// One number for each column.
    fn row(&mut self, _values: &[f64]) -> io::Result<()> {
        Ok(())
    }

    /// An event, in order of time.
    fn event(&mut self, _event: &Event) -> io::Result<()> {
        Ok(())
    }

    /// The two sides of an instant at which an action has changed a state. Where
    /// [parts take their own steps](crate::Propagator::allow_parts), only the states that differ are of that instant.
    fn jump(&mut self, _before: View, _after: View) -> io::Result<()> {
        Ok(())
    }
}

impl Recorder for () {}

/// The rows and events of a run, in memory.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// The names of the columns.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<Vec<f64>>,
    /// The events.
    pub events: Vec<Event>,
}

impl Table {
    /// The column of this name.
    pub fn column(&self, name: &str) -> Option<Vec<f64>> {
        let index = self.columns.iter().position(|column| column == name)?;
        Some(self.rows.iter().map(|row| row[index]).collect())
    }

    /// The times of the events of this name.
    pub fn times_of(&self, name: &str) -> Vec<f64> {
        self.events.iter().filter(|event| event.name == name).map(|event| event.time).collect()
    }
}

impl Recorder for Table {
    fn header(&mut self, columns: &[String]) -> io::Result<()> {
        self.columns = columns.to_vec();
        Ok(())
    }

    fn row(&mut self, values: &[f64]) -> io::Result<()> {
        self.rows.push(values.to_vec());
        Ok(())
    }

    fn event(&mut self, event: &Event) -> io::Result<()> {
        self.events.push(event.clone());
        Ok(())
    }
}
