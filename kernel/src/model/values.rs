//! The one routine that turns values into a start: the state and the parameters, with their derivatives.
//!
//! Compiling, every member of an ensemble and every trial of a study go through it, so a value that is changed means what
//! typing it would mean. Defaults follow it, starts are computed from it, a quaternion is normalised, and bounds hold.

use super::table::Use;
use super::tables::{Place, Tables};
use super::{Model, Slot, Variable};
use crate::BadInput;
use crate::evaluate::{Dynamics, Equations, Numbers, Task};
use crate::plugin::Role;
use crate::value::quaternion_length;
use std::collections::HashSet;
use sunkeel_sdk::Shape;

/// A field whose default is another's value.
#[derive(Clone)]
pub(crate) struct Link {
    follower: Place,
    leader: Place,
}

pub(super) fn links(tables: &Tables) -> Vec<Link> {
    let link = |follower: Place| {
        let leader = Place { column: tables.table(follower).leader_of(follower.column as usize)? as u32, ..follower };
        let is_typed = matches!(tables.use_of(leader), Use::Default | Use::Given | Use::State | Use::Discrete);
        (tables.use_of(follower) == Use::Default && is_typed).then_some(Link { follower, leader })
    };
    tables.places().filter_map(link).collect()
}

impl Link {
    /// (follower, leader) for each number.
    pub fn slots<'a>(&self, tables: &'a Tables) -> impl Iterator<Item = (Slot, Slot)> + use<'a> {
        tables.slots(self.follower).iter().copied().zip(tables.slots(self.leader).iter().copied())
    }
}

/// Writes the start into `state` and the dynamics' parameters. `values` has one number for each of `changed`.
pub(crate) fn apply(
    dynamics: &mut Dynamics,
    state: &mut Vec<f64>,
    changed: &[Variable],
    values: &[f64],
) -> Result<(), BadInput> {
    let model = dynamics.model.clone();
    dynamics.load_initial(state);
    let slots = || changed.iter().flat_map(|variable| &variable.slots);
    if slots().count() > values.len() {
        return Err(BadInput::new(changed[changed.len() - 1].key(), "there are too few values"));
    }
    let mut numbers = dynamics.numbers(state);
    for (&slot, &value) in slots().zip(values) {
        *numbers.get_mut(slot).0 = value;
    }
    seed_directions(&model, &mut numbers);

    let mut computed = Vec::new();
    if !model.links.is_empty() || !model.provided_starts.is_empty() {
        let typed: HashSet<Slot> = slots().copied().collect();
        let seeded: HashSet<Slot> =
            model.directions.iter().flat_map(|variable| variable.slots.iter().copied()).collect();
        follow_leaders(&model, &mut numbers, &typed, &seeded);
        if !model.provided_starts.is_empty() {
            compute_starts(dynamics, state, &typed, &seeded)?;
            computed.extend(&model.provided_starts);
        }
    }

    let mut numbers = dynamics.numbers(state);
    let mut places: Vec<Place> = changed.iter().map(|variable| variable.place).chain(computed).collect();
    places.dedup();
    for &place in &places {
        check_field(&model, &mut numbers, place)?;
    }
    normalize_quaternions(&model, &mut numbers, &places);
    let tables = places.chunk_by(|a, b| a.table == b.table).map(|places| places[0].table as usize);
    for input in tables.filter_map(|table| model.input_of_table.get(&table)) {
        model.check_input(&model.inputs[*input], |slot| numbers.value(slot))?;
    }
    Ok(())
}

/// Gives each key of the sensitivities a derivative of 1 in its own direction.
pub(crate) fn seed_directions(model: &Model, numbers: &mut Numbers) {
    for (direction, &slot) in model.directions.iter().flat_map(|variable| &variable.slots).enumerate() {
        numbers.get_mut(slot).1[direction] = 1.0;
    }
}

/// A default follows a field that a study changes, unless the study changes it too.
fn follow_leaders(model: &Model, numbers: &mut Numbers, typed: &HashSet<Slot>, seeded: &HashSet<Slot>) {
    for (follower, leader) in model.links.iter().flat_map(|link| link.slots(&model.tables)) {
        if typed.contains(&follower) {
            continue;
        }
        if typed.contains(&leader) {
            *numbers.get_mut(follower).0 = numbers.value(leader);
        }
        if seeded.contains(&leader) && !seeded.contains(&follower) {
            let tangents = numbers.get_mut(leader).1.to_vec();
            numbers.get_mut(follower).1.copy_from_slice(&tangents);
        }
    }
}

/// Runs the providers of starts until nothing changes, since one may read what another gives.
fn compute_starts(
    dynamics: &mut Dynamics,
    state: &mut [f64],
    typed: &HashSet<Slot>,
    seeded: &HashSet<Slot>,
) -> Result<(), BadInput> {
    let model = dynamics.model.clone();
    let calls = Task::Start.calls(&model);
    let read: HashSet<usize> = calls.iter().flat_map(|&(system, _)| model.systems[system].slots_read()).collect();
    let is_read = |slot: Slot| read.contains(&(slot as usize)) || slot == model.start_slot;
    for with_tangents in [false, true].into_iter().take(dynamics.stride) {
        let mut passes = 0..calls.len() + 2;
        loop {
            let time = dynamics.parameter(model.start_slot) - dynamics.origin;
            dynamics.stage().copy_from_slice(state);
            let result = if with_tangents {
                let shift = dynamics.parameter_tangents(model.start_slot).to_vec();
                dynamics.evaluate_dual(Task::Start, time, &shift)
            } else {
                dynamics.enter_pieces(time);
                dynamics.evaluate(Task::Start, time)
            };
            let failure = result.err().and_then(|_| dynamics.evaluator.found().into_iter().next());
            let outputs = start_outputs(dynamics, &calls, with_tangents);
            let mut numbers = dynamics.numbers(state);
            let mut has_changed = false;
            for (slot, new, new_tangents) in outputs.into_iter().filter(|(slot, ..)| !typed.contains(slot)) {
                let (value, tangents) = numbers.get_mut(slot);
                let mut differs = value.to_bits() != new.to_bits();
                *value = new;
                if with_tangents && !seeded.contains(&slot) {
                    differs |= *tangents != new_tangents;
                    tangents.copy_from_slice(&new_tangents);
                }
                has_changed |= differs && is_read(slot);
            }
            if !has_changed || passes.next().is_none() {
                match failure {
                    Some(failure) => return Err(model.refusal(&failure)),
                    None if has_changed => {
                        return Err(BadInput::new("entities", "some starting values depend on each other in a loop"));
                    }
                    None => break,
                }
            }
        }
    }
    Ok(())
}

/// The slot, the value and the tangents of each start and each side that the last evaluation gave.
fn start_outputs(dynamics: &Dynamics, calls: &[(usize, Role)], with_tangents: bool) -> Vec<(Slot, f64, Vec<f64>)> {
    let (model, mut outputs) = (&dynamics.model, Vec::new());
    for &(system, role) in calls {
        for group in 0..model.systems[system].groups {
            let written = dynamics.outputs((system, group), role, with_tangents);
            match role {
                Role::Start => outputs.extend(written),
                Role::Switches if !with_tangents => outputs
                    .extend(written.map(|(slot, value, none)| (slot, if value <= 0.0 { -1.0 } else { 1.0 }, none))),
                _ => {}
            }
        }
    }
    outputs
}

fn check_field(model: &Model, numbers: &mut Numbers, place: Place) -> Result<(), BadInput> {
    let (field, slots) = (&model.tables.column(place).field, model.tables.slots(place));
    let mut values = [0.0; 9];
    values.iter_mut().zip(slots).for_each(|(value, &slot)| *value = numbers.value(slot));
    let values = &values[..slots.len()];
    let checked = match values.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(format!("{value} is not a finite number")),
        None if field.shape == Shape::Quaternion => quaternion_length(values).map(drop),
        None => crate::value::check_bounds(field, values),
    };
    checked.map_err(|cause| model.tables.blame(place, cause))
}

/// Scales those among `changed` to length 1. No derivative of a unit quaternion has a part along it.
fn normalize_quaternions(model: &Model, numbers: &mut Numbers, changed: &[Place]) {
    let seeded = model.directions.iter().map(|variable| &variable.place);
    let mut done = Vec::new();
    for (index, &place) in changed.iter().chain(seeded).enumerate() {
        if model.tables.column(place).field.shape != Shape::Quaternion || done.contains(&place) {
            continue;
        }
        done.push(place);
        let slots = model.tables.slots(place);
        let mut parts: Vec<f64> = slots.iter().map(|&slot| numbers.value(slot)).collect();
        let length = if index < changed.len() { quaternion_length(&parts).unwrap_or(1.0) } else { 1.0 };
        parts.iter_mut().for_each(|part| *part /= length);
        let along: Vec<f64> = (0..model.direction_count())
            .map(|direction| {
                slots.iter().zip(&parts).map(|(&slot, part)| part * numbers.get_mut(slot).1[direction]).sum()
            })
            .collect();
        for (&slot, &part) in slots.iter().zip(&parts) {
            let (value, tangents) = numbers.get_mut(slot);
            *value = part;
            tangents.iter_mut().zip(&along).for_each(|(tangent, along)| *tangent = (*tangent - part * along) / length);
        }
    }
}
