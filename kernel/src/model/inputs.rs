//! The parameters that follow tables. Steps land on rows, so each step sees one straight piece of each table.

use super::table::Use;
use super::tables::{Reading, Tables};
use super::{Model, Slot, Variable};
use crate::value::check_bounds;
use crate::{BadInput, Input, Scenario, Value};
use std::ops::Range;
use std::sync::Arc;
use sunkeel_sdk::Field;

/// One number that follows a table: `offset + scale * table(time)`.
#[derive(Clone)]
pub(crate) struct Drive {
    pub slot: Slot,
    pub offset: Slot,
    pub scale: Slot,
    /// Multiplies the time of every row.
    pub time_scale: Slot,
    pub hold: bool,
    /// The time and the value of each row.
    rows: Arc<Vec<[f64; 2]>>,
    /// Their slots, if a study may change them; otherwise empty.
    pub row_slots: Vec<[Slot; 2]>,
}

impl Drive {
    /// The one that it drives, and those that it reads.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        [self.slot, self.offset, self.scale, self.time_scale]
            .into_iter()
            .chain(self.row_slots.iter().flatten().copied())
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The time and the value of a row. `read` gives a parameter's value by its slot.
    #[inline(always)]
    pub fn row(&self, row: usize, read: impl Fn(Slot) -> f64) -> [f64; 2] {
        let [time, value] = self.unscaled_row(row, &read);
        [time * read(self.time_scale), value]
    }

    #[inline(always)]
    fn unscaled_row(&self, row: usize, read: impl Fn(Slot) -> f64) -> [f64; 2] {
        self.row_slots.get(row).map_or(self.rows[row], |slots| slots.map(read))
    }

    /// The tangents of [`Drive::row`], from those of the parameters.
    pub fn row_tangents(&self, row: usize, read: impl Fn(Slot) -> f64, tangent: impl Fn(Slot) -> f64) -> [f64; 2] {
        let [time, value] = self.row_slots.get(row).map_or([0.0; 2], |slots| slots.map(&tangent));
        [time * read(self.time_scale) + self.unscaled_row(row, &read)[0] * tangent(self.time_scale), value]
    }

    /// How many of the first rows have a time for which `is_before` holds.
    pub fn rows_before(&self, is_before: impl Fn(f64) -> bool, read: impl Fn(Slot) -> f64) -> usize {
        let scale = read(self.time_scale);
        if self.row_slots.is_empty() {
            self.rows.partition_point(|row| is_before(row[0] * scale))
        } else {
            self.row_slots.partition_point(|slots| is_before(read(slots[0]) * scale))
        }
    }

    /// Whether the value jumps at a row.
    pub fn jumps_at(&self, row: usize, read: impl Fn(Slot) -> f64 + Copy) -> bool {
        let [time, value] = self.row(row, read);
        let differs = |other: usize| other < self.rows.len() && self.row(other, read)[1] != value;
        let is_twin = |other: usize| differs(other) && self.row(other, read)[0] == time;
        self.hold && differs(row.wrapping_sub(1)) || is_twin(row.wrapping_sub(1)) || is_twin(row + 1)
    }
}

/// One input of the scenario.
#[derive(Clone)]
pub(crate) struct BoundInput {
    pub name: String,
    pub target: Variable,
    pub drives: Range<usize>,
}

/// Gives an input its table of `offset` and `scale`, and the driven field a value if it has none.
pub(super) fn declare(
    tables: &mut Tables,
    input: &Input,
    scenario: &Scenario,
    reading: Reading,
) -> Result<(), BadInput> {
    let name = format!("inputs.{}", input.name);
    let (place, part) = match tables.locate(&input.drives) {
        Ok(target) => target,
        Err(_) if reading == Reading::Names => return Ok(()),
        Err(cause) => return Err(BadInput::new(format!("{name}.drives"), cause)),
    };
    // A field that counts as given is left alone by its standard provider.
    let driven = tables.column(place).field.clone();
    match tables.use_of(place) {
        Use::Default => tables.set_use(place, Use::Given),
        Use::Absent if part.is_none() => {
            tables.column_mut(place).set(place.row as usize, &vec![0.0; driven.width()], Use::Given)
        }
        _ => {}
    }
    tables.driven.insert(place);

    let table = tables.add_record(&name)?;
    for (field, value) in
        [(Field::scalar("offset", &driven.unit), &input.offset), (Field::scalar("scale", ""), &input.scale.into())]
    {
        tables.tables[table].add_column(field, None).is_difference = true;
        if reading == Reading::Values {
            tables.give_last(table, value)?;
        }
    }
    tables.tables[table].add_column(Field::scalar("time_scale", "").above(0.0), None).is_read_once = true;
    tables.give_last(table, &input.time_scale.into())?;
    let points = format!("{name}.points");
    if reading == Reading::Values
        && scenario.sensitivity.iter().chain(&scenario.adjusted).any(|key| key.trim().starts_with(&points))
    {
        let table = tables.add_record(&points)?;
        let mut value_field = Field::scalar("", &driven.unit);
        if part.is_none() {
            value_field.shape = driven.shape;
        }
        for (row, (time, value)) in input.points.iter().enumerate() {
            tables.tables[table].add_column(Field::scalar(&format!("{row}.0"), "s"), None).is_read_once = true;
            tables.give_last(table, &Value::Number(*time))?;
            value_field.name = format!("{row}.1");
            tables.tables[table].add_column(value_field.clone(), None);
            tables.give_last(table, value)?;
        }
    }
    Ok(())
}

impl Model {
    pub(super) fn bind_input(&mut self, input: &Input) -> Result<(), BadInput> {
        let name = format!("inputs.{}", input.name);
        let blame_target = |cause: String| BadInput::new(format!("{name}.drives"), cause);
        let target = self.settable(&input.drives).map_err(blame_target)?;
        if matches!(self.tables.use_of(target.place), Use::State | Use::Discrete) {
            let cause = "and an input can only drive a parameter, or the state of a component that is `fixed`";
            return Err(blame_target(format!("`{}` is a state, {cause}", target.key)));
        }
        if input.points.is_empty() {
            return Err(BadInput::new(name, "the table has no rows"));
        }
        let slot = |table: usize, column: usize, part: usize| self.tables.tables[table].columns[column].slots[part];
        let table = self.tables.single(&name).expect("the input was declared");
        let points = self.tables.single(&format!("{name}.points"));
        let drive = |(part, &driven): (usize, &Slot)| {
            let slots_of = |row: usize| Some([slot(points?, 2 * row, 0), slot(points?, 2 * row + 1, part)]);
            Drive {
                slot: driven,
                offset: slot(table, 0, 0),
                scale: slot(table, 1, 0),
                time_scale: slot(table, 2, 0),
                hold: input.hold,
                rows: Arc::new(Vec::with_capacity(input.points.len())),
                row_slots: (0..input.points.len()).map_while(slots_of).collect(),
            }
        };
        let mut drives: Vec<Drive> = target.slots.iter().enumerate().map(drive).collect();
        for (time, value) in &input.points {
            let blame = |cause| BadInput::new(&name, format!("the row at {time} s: {cause}"));
            Value::Number(*time).number("s").map_err(blame)?;
            let numbers = value.numbers(&self.field(&target).unit, target.width()).map_err(blame)?;
            drives
                .iter_mut()
                .zip(numbers)
                .for_each(|(drive, number)| Arc::make_mut(&mut drive.rows).push([*time, number]));
        }
        self.driven.extend(&target.slots);
        self.input_of_table.extend([table].into_iter().chain(points).map(|table| (table, self.inputs.len())));
        self.inputs.push(BoundInput { name, target, drives: self.drives.len()..self.drives.len() + drives.len() });
        self.drives.extend(drives);
        Ok(())
    }

    /// Holds an input's times to their order, and the values that it gives to the bounds of the field.
    pub(crate) fn check_input(&self, input: &BoundInput, read: impl Fn(Slot) -> f64 + Copy) -> Result<(), BadInput> {
        let drives = &self.drives[input.drives.clone()];
        let time = |row: usize| drives[0].row(row, read)[0];
        let blame = |cause: String| BadInput::new(&input.name, cause);
        let mut values = Vec::new();
        for row in 0..drives[0].row_count() {
            if row >= 1 && time(row) < time(row - 1) {
                return Err(blame(format!("times must increase, and {} s follows {} s", time(row), time(row - 1))));
            }
            if row >= 2 && time(row) == time(row - 2) {
                return Err(blame(format!("three rows have the time {} s; two make a jump", time(row))));
            }
            values.clear();
            values.extend(drives.iter().map(|drive| read(drive.offset) + read(drive.scale) * drive.row(row, read)[1]));
            check_bounds(self.field(&input.target), &values)
                .map_err(|cause| blame(format!("the row at {} s: `{}` {cause}", time(row), input.target.key)))?;
        }
        Ok(())
    }
}
