//! Gives every number a slot. Slots run field by field and part by part, so that a system on every entity with a
//! component finds its columns in place.
//!
//! The slots are, in order:
//! - the states: `second_order` positions, their velocities in the same order, and then the first-order states;
//! - the parameters, which include settings, discrete fields, the run's times and the sides of switches;
//! - the computed quantities;
//! - the time, and one that takes outputs which nothing reads.

use super::Slot;
use super::table::{FieldTable, Use};
use super::tables::{Place, Tables};
use crate::error::BadInput;
use std::collections::HashSet;
use std::ops::Range;
use sunkeel_sdk::Shape;

/// The most numbers (states, parameters and quantities) in a model.
pub const MAX_NUMBERS: usize = 500_000_000;

const UNPLACED: Slot = Slot::MAX;

/// Where the numbers are, and the kinematics that the kernel does itself.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub second_order: usize,
    pub states: usize,
    /// The starting values of the states, then of the parameters.
    pub initial: Vec<f64>,
    pub first_side: usize,
    pub computed: Range<usize>,
    /// First-order states whose rate is another field: (state, rate).
    pub copies: Vec<(Slot, Slot)>,
    /// Quaternions, with their angular velocities.
    pub rotations: Vec<([Slot; 4], [Slot; 3])>,
    /// States whose rates are forced to zero.
    pub held: Vec<Slot>,
    /// The states, the discrete fields and the prescribed motions, in order of entity.
    pub recorded: Vec<Place>,
}

impl Layout {
    pub fn time(&self) -> usize {
        self.computed.end
    }

    pub fn unread(&self) -> usize {
        self.computed.end + 1
    }

    pub fn slots(&self) -> usize {
        self.computed.end + 2
    }

    /// Lays out the tables, with `sides` parameters for switches.
    pub(super) fn new(tables: &mut Tables, sides: usize, prescribed: &HashSet<Place>) -> Result<Self, BadInput> {
        let mut numbers = sides;
        for column in tables.tables.iter_mut().flat_map(|table| &mut table.columns) {
            column.slots = vec![UNPLACED; column.numbers.len()];
            numbers += column.numbers.len();
        }
        if numbers > MAX_NUMBERS {
            return Err(BadInput::new("entities", format!("the model has more than {MAX_NUMBERS} numbers")));
        }
        let mut layout = Self::default();
        let pairs: Vec<_> = tables
            .components()
            .flat_map(|table| second_order(&tables.tables[table]).map(move |pair| (table, pair)))
            .collect();
        for (table, pair) in &pairs {
            place(&mut tables.tables[*table], pair.position, &pair.rows, &mut layout.initial);
        }
        for (table, pair) in &pairs {
            place(&mut tables.tables[*table], pair.velocity, &pair.rows, &mut layout.initial);
        }
        layout.second_order = layout.initial.len() / 2;
        place_all(tables, &mut layout.initial, |used| used == Use::State);
        layout.states = layout.initial.len();
        place_all(tables, &mut layout.initial, |used| matches!(used, Use::Default | Use::Given | Use::Discrete));
        layout.first_side = layout.initial.len();
        layout.initial.resize(layout.first_side + sides, 1.0);
        place_all(tables, &mut layout.initial, |used| matches!(used, Use::Computed(_)));
        layout.computed = layout.first_side + sides..layout.initial.len();
        layout.initial.truncate(layout.computed.start);

        for place in tables.places() {
            let used = tables.use_of(place);
            if matches!(used, Use::State | Use::Discrete) || !prescribed.is_empty() && prescribed.contains(&place) {
                layout.recorded.push(place);
            }
            if used == Use::State {
                layout.add_kinematics(tables.table(place), place);
            }
        }
        layout.recorded.sort_by_key(|&place| tables.entity_of(place));
        Ok(layout)
    }

    fn add_kinematics(&mut self, table: &FieldTable, place: Place) {
        let (column, row) = (&table.columns[place.column as usize], place.row as usize);
        let slots = column.slots(row);
        if (slots[0] as usize) < self.second_order {
            return;
        }
        if !table.members.is_empty() && table.is_fixed(row) {
            self.held.extend(slots);
        } else if let Some(rate) = column.field.rate.as_ref().and_then(|rate| table.find(rate)) {
            match (slots, table.columns[rate].slots(row)) {
                (&[w, x, y, z], &[p, q, r]) => self.rotations.push(([w, x, y, z], [p, q, r])),
                (slots, rates) => self.copies.extend(slots.iter().copied().zip(rates.iter().copied())),
            }
        }
    }
}

/// Two columns of which one is the other's rate, and the rows in which the kernel integrates them as such.
struct SecondOrder {
    position: usize,
    velocity: usize,
    rows: Vec<usize>,
}

/// The plain (position, velocity) pairs of a table. A fixed row is among them only if it is at rest.
fn second_order(table: &FieldTable) -> impl Iterator<Item = SecondOrder> {
    table.columns.iter().enumerate().filter_map(move |(position, column)| {
        let velocity = table.find(column.field.rate.as_ref()?)?;
        let uses_as_rate =
            |name: &String| table.columns.iter().filter(|other| other.field.rate.as_ref() == Some(name)).count();
        let rate = &table.columns[velocity];
        let is_plain = column.field.shape != Shape::Quaternion
            && rate.field.rate.is_none()
            && uses_as_rate(&rate.field.name) == 1
            && uses_as_rate(&column.field.name) == 0;
        let is_integrated = |&row: &usize| {
            let is_at_rest = || rate.numbers(row).iter().all(|&speed| speed == 0.0);
            column.use_at(row) == Use::State && rate.use_at(row) == Use::State && (!table.is_fixed(row) || is_at_rest())
        };
        is_plain.then(|| SecondOrder { position, velocity, rows: (0..table.rows).filter(is_integrated).collect() })
    })
}

fn place(table: &mut FieldTable, column: usize, rows: &[usize], initial: &mut Vec<f64>) {
    let column = &mut table.columns[column];
    let width = column.field.width();
    for index in (0..width).flat_map(|part| rows.iter().map(move |row| row * width + part)) {
        if column.slots[index] == UNPLACED {
            column.slots[index] = initial.len() as Slot;
            initial.push(column.numbers[index]);
        }
    }
}

fn place_all(tables: &mut Tables, initial: &mut Vec<f64>, wanted: impl Fn(Use) -> bool) {
    for table in &mut tables.tables {
        for index in 0..table.columns.len() {
            let column = &table.columns[index];
            let rows: Vec<usize> = (0..column.used_rows()).filter(|&row| wanted(column.use_at(row))).collect();
            place(table, index, &rows, initial);
        }
    }
}
