//! The scenario's events. Each has a table of its numbers, so that they are parameters like any other.

use super::locate::Found;
use super::tables::{Place, Reading, Tables};
use super::{Model, Slot, Variable};
use crate::error::unknown;
use crate::{BadInput, Direction, EventRule, Scenario, Trigger, Value};
use std::collections::HashMap;
use std::f64::consts::TAU;
use sunkeel_sdk::{Field, Shape};

/// An event of the scenario.
#[derive(Clone)]
pub(crate) struct Rule {
    pub name: String,
    pub entity: String,
    pub when: When,
    pub stop: bool,
    /// `set` first, then `add`.
    pub changes: Vec<Change>,
    /// The variables whose new values are not known to be within their bounds.
    pub checked: Vec<Variable>,
    pub count: Option<u64>,
    /// It is armed once one of these rules has fired; from the start if there is none.
    pub after: Vec<usize>,
    /// Whether another rule waits for it.
    pub arms_another: bool,
    pub samples: Vec<Slot>,
    pub silent: bool,
}

impl Rule {
    /// Whether its firing changes the run, so that a step must end there.
    pub fn acts(&self) -> bool {
        self.stop || !self.changes.is_empty() || self.arms_another
    }

    /// The slots that it reads when it fires.
    pub fn slots_read(&self) -> impl Iterator<Item = Slot> {
        self.changes.iter().map(|change| change.amount).chain(self.samples.iter().copied())
    }
}

#[derive(Clone)]
pub(crate) struct Change {
    pub target: Slot,
    pub amount: Slot,
    /// True for `set`, and false for `add`.
    pub replaces: bool,
}

#[derive(Clone)]
pub(crate) enum When {
    At(Slot),
    Crossing(Watch),
}

#[derive(Clone)]
pub(crate) struct Watch {
    pub watched: Variable,
    pub slot: Slot,
    pub level: Slot,
    pub direction: Direction,
    /// For a value that wraps, such as an angle.
    pub period: Option<f64>,
}

/// The field, or the one part of it, under a key.
fn field_under(tables: &Tables, key: &str) -> Result<Field, String> {
    let (table, column, part) = match tables.find(key)? {
        Found::Field((place, part)) => (place.table as usize, place.column as usize, part),
        Found::Pair { column, part, .. } => (tables.of_pairs(), column, part),
    };
    let mut field = tables.tables[table].columns[column].field.clone();
    if field.width() == 0 {
        return Err(format!("`{key}` is not a number"));
    }
    if part.is_some() {
        let unbounded = Field::scalar("", &field.unit);
        field = if field.shape == Shape::Matrix { unbounded } else { field };
        (field.shape, field.non_zero) = (Shape::Scalar, false);
        field.words.clear();
    }
    (field.default, field.default_like, field.rate, field.computed) = (None, None, None, false);
    Ok(field)
}

/// A field of this shape and unit, with no bounds.
fn amount_like(field: &Field) -> Field {
    let mut amount = Field::scalar("", &field.unit);
    amount.shape = field.shape;
    amount
}

/// Gives an event its table: `at` or `crosses`, then `set.KEY` and `add.KEY`.
pub(super) fn declare(tables: &mut Tables, index: usize, event: &EventRule, reading: Reading) -> Result<(), BadInput> {
    let table = tables.add_record(&format!("events.{index}"))?;
    let mut add = |name: &str, blamed: &str, field: &dyn Fn(&Tables) -> Result<Field, String>, value: &Value| {
        let mut field = match field(tables) {
            Ok(field) => field,
            Err(_) if reading == Reading::Names => return Ok(()),
            Err(cause) => return Err(BadInput::new(format!("events.{index}.{blamed}"), cause)),
        };
        field.name = name.into();
        let column = tables.tables[table].add_column(field, None);
        (column.is_read_once, column.is_difference) = (name == "at", name.starts_with("add."));
        if reading == Reading::Values { tables.give_last(table, value).map(drop) } else { Ok(()) }
    };
    match &event.trigger {
        Trigger::At(time) => add("at", "at", &|_| Ok(Field::scalar("", "s")), &Value::Number(*time))?,
        Trigger::Crossing { watch, level, .. } => {
            add("crosses", "watch", &|tables| Ok(Field::scalar("", &field_under(tables, watch)?.unit)), level)?
        }
    }
    for (key, value) in &event.set {
        let name = format!("set.{key}");
        add(&name, &name, &|tables| field_under(tables, key), value)?;
    }
    for (key, value) in &event.add {
        let name = format!("add.{key}");
        add(&name, &name, &|tables| Ok(amount_like(&field_under(tables, key)?)), value)?;
    }
    Ok(())
}

impl Model {
    pub(super) fn bind_rules(&mut self, scenario: &Scenario) -> Result<(), BadInput> {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, event) in scenario.events.iter().enumerate() {
            self.rules.push(self.rule(index, event)?);
            by_name.entry(&event.name).or_default().push(index);
        }
        for (index, event) in scenario.events.iter().enumerate() {
            let Some(name) = &event.after else { continue };
            let names = || scenario.events.iter().map(|event| event.name.as_str());
            let earlier = by_name.get(name.as_str());
            let earlier = earlier
                .ok_or_else(|| BadInput::new(format!("events.{index}.after"), unknown("event", name, names())))?;
            earlier.iter().for_each(|&rule| self.rules[rule].arms_another = true);
            self.rules[index].after.clone_from(earlier);
        }
        self.check_arming()
    }

    /// Refuses events that wait for each other, since none of them could ever fire.
    fn check_arming(&self) -> Result<(), BadInput> {
        let mut can_fire = vec![false; self.rules.len()];
        loop {
            let mut has_grown = false;
            for (index, rule) in self.rules.iter().enumerate() {
                if !can_fire[index] && (rule.after.is_empty() || rule.after.iter().any(|&earlier| can_fire[earlier])) {
                    (can_fire[index], has_grown) = (true, true);
                }
            }
            if !has_grown {
                break;
            }
        }
        let Some(first) = can_fire.iter().position(|&can| !can) else { return Ok(()) };
        let waiting = self.rules.iter().zip(&can_fire).filter(|(_, can)| !**can);
        let names = waiting.map(|(rule, _)| rule.name.as_str()).collect::<Vec<_>>().join(", ");
        Err(BadInput::new(
            format!("events.{first}.after"),
            format!("these events wait for each other, so none can fire: {names}"),
        ))
    }

    fn rule(&self, index: usize, event: &EventRule) -> Result<Rule, BadInput> {
        let blame = |key: &str, cause: String| BadInput::new(format!("events.{index}.{key}"), cause);
        let table = self.tables.single(&format!("events.{index}")).expect("the event was declared");
        let place = |column: usize| Place::new(table, column, 0);

        let (mut changes, mut checked, mut subject) = (Vec::new(), Vec::new(), None);
        let actions = event.set.iter().map(|(key, _)| (key, true)).chain(event.add.iter().map(|(key, _)| (key, false)));
        for (column, (key, replaces)) in (1..).zip(actions) {
            let blame = |cause| self.tables.blame(place(column), cause);
            let target = self.settable(key).map_err(blame)?;
            if !replaces {
                self.check_not_word(&target).map_err(blame)?;
            }
            let amounts = self.tables.slots(place(column));
            changes.extend(target.slots.iter().zip(amounts).map(|(&target, &amount)| Change {
                target,
                amount,
                replaces,
            }));
            subject = subject.or(self.tables.entity_of(target.place));
            let is_input = self.input_of_table.contains_key(&(target.place.table as usize));
            if !replaces || is_input || self.tables.is_formula(place(column)) {
                checked.push(target);
            }
        }

        let first = self.tables.slots(place(0))[0];
        let when = match &event.trigger {
            Trigger::At(_) => When::At(first),
            Trigger::Crossing { watch, direction, .. } => {
                let watched = self.variable(watch).map_err(|cause| blame("watch", cause))?;
                if watched.width() > 1 {
                    let part = &self.part_keys(&watched)[0];
                    return Err(blame("watch", format!("`{watch}` has several numbers; pick one, such as `{part}`")));
                }
                subject = self.tables.entity_of(watched.place).or(subject);
                let period = self.period_of(&watched);
                When::Crossing(Watch { slot: watched.slots[0], watched, level: first, direction: *direction, period })
            }
        };
        let mut samples = Vec::new();
        for key in &event.samples {
            samples.extend(self.variable(key).map_err(|cause| blame("samples", cause))?.slots);
        }
        Ok(Rule {
            name: event.name.clone(),
            entity: subject.map(|entity| self.tables.entities[entity as usize].clone()).unwrap_or_default(),
            when,
            stop: event.stop,
            changes,
            checked,
            count: event.count,
            after: Vec::new(),
            arms_another: false,
            samples,
            silent: event.silent,
        })
    }

    /// After how much a variable's value wraps round, if it does.
    pub fn period_of(&self, variable: &Variable) -> Option<f64> {
        let field = self.field(variable);
        field.periodic.then(|| field.period.unwrap_or(TAU))
    }
}
