//! Finds the parts of a model that do not act on each other.
//!
//! A slot that changes in a run belongs to one part, and so does all that is computed from it. Constants, and what follows
//! from them and the time alone, are copied into every part that reads them. A quantity that is only recorded is in no part.

use super::part::Part;
use super::{Model, Rule, Slot, System, When};
use crate::evaluate::GroupId;
use crate::plugin::Role;
use std::collections::HashMap;

const OUTPUTS: [Role; 5] = [Role::Rates, Role::Provide, Role::Switches, Role::Update, Role::Reset];

/// Disjoint sets of slots.
struct Sets(Vec<Slot>);

impl Sets {
    fn find(&mut self, mut slot: Slot) -> Slot {
        while self.0[slot as usize] != slot {
            self.0[slot as usize] = self.0[self.0[slot as usize] as usize];
            slot = self.0[slot as usize];
        }
        slot
    }

    /// Gives one of them, if there are any.
    fn unite(&mut self, slots: impl IntoIterator<Item = Slot>) -> Option<Slot> {
        slots.into_iter().reduce(|one, other| {
            let (one, other) = (self.find(one), self.find(other));
            self.0[one.max(other) as usize] = one.min(other);
            one.min(other)
        })
    }
}

/// What gives a slot its value.
#[derive(Clone, Copy)]
enum Source {
    Group(GroupId),
    Drive(usize),
}

impl System {
    fn slots_read_by(&self, group: usize) -> impl Iterator<Item = Slot> {
        self.inputs.iter().chain(&self.period).map(move |map| map.at(group) as Slot)
    }

    fn slots_written_by(&self, group: usize, role: Role) -> impl Iterator<Item = Slot> {
        self.outputs(role).iter().map(move |map| map.at(group) as Slot)
    }

    fn slots_of(&self, group: usize) -> impl Iterator<Item = Slot> {
        self.slots_read_by(group).chain(OUTPUTS.into_iter().flat_map(move |role| self.slots_written_by(group, role)))
    }
}

impl Rule {
    fn slots(&self) -> impl Iterator<Item = Slot> {
        let trigger = match &self.when {
            When::At(slot) => [*slot; 2],
            When::Crossing(watch) => [watch.slot, watch.level],
        };
        self.slots_read().chain(self.changes.iter().map(|change| change.target)).chain(trigger)
    }
}

struct Partition<'a> {
    model: &'a Model,
    sources: HashMap<Slot, Source>,
    /// For each slot, whether it belongs to one part.
    is_owned: Vec<bool>,
    /// The slots, and after them one for each of the scenario's events.
    sets: Sets,
}

impl Model {
    /// Its independent parts, in the order of their states. Empty if it has no states, or if an event changes an input.
    pub(crate) fn partition(&self) -> Vec<Part> {
        let mut checked = self.rules.iter().flat_map(|rule| &rule.checked);
        if self.layout.states == 0
            || checked.any(|variable| self.input_of_table.contains_key(&(variable.place.table as usize)))
        {
            return Vec::new();
        }
        let mut partition = Partition::new(self);
        partition.mark_owned();
        partition.join_states();
        let groups = partition.join_groups();
        partition.join_rules();
        partition.distribute(groups)
    }

    /// Whether a system does nothing that must be done exactly once, so that several parts can each run it.
    fn may_be_repeated(&self, system: &System) -> bool {
        let on = &self.described(system).on;
        system.has(Role::Provide)
            && ![Role::Rates, Role::Update, Role::Reset].into_iter().any(|role| system.has(role))
            && on.events.len() + on.crossings.len() + on.boundaries.len() == 0
    }

    /// Whether a system has an effect even if nothing reads what it provides.
    fn always_runs(&self, system: &System) -> bool {
        let is_plain_provider =
            self.may_be_repeated(system) && !system.has(Role::Switches) && !system.has(Role::MaxStep);
        !is_plain_provider && !system.has(Role::Start)
    }

    /// Those that run after the start, providers before their readers.
    fn groups(&self) -> impl DoubleEndedIterator<Item = (GroupId, &System)> {
        let systems = self.systems.iter().enumerate().filter(|(_, system)| !system.has(Role::Start));
        systems.flat_map(|(index, system)| (0..system.groups).map(move |group| ((index, group), system)))
    }
}

impl<'a> Partition<'a> {
    fn new(model: &'a Model) -> Self {
        let mut sources: HashMap<Slot, Source> =
            model.drives.iter().enumerate().map(|(index, drive)| (drive.slot, Source::Drive(index))).collect();
        for (id, system) in model.groups() {
            sources.extend(system.slots_written_by(id.1, Role::Provide).map(|slot| (slot, Source::Group(id))));
        }
        sources.remove(&(model.layout.unread() as Slot));
        let slots = model.layout.slots();
        let sets = Sets((0..(slots + model.rules.len()) as Slot).collect());
        Self { model, sources, is_owned: vec![false; slots], sets }
    }

    fn own(&mut self, slots: impl IntoIterator<Item = Slot>) {
        slots.into_iter().for_each(|slot| self.is_owned[slot as usize] = true);
        self.is_owned[self.model.layout.unread()] = false;
    }

    fn join_owned(&mut self, slots: impl IntoIterator<Item = Slot>) -> Option<Slot> {
        self.sets.unite(slots.into_iter().filter(|&slot| self.is_owned[slot as usize]))
    }

    fn mark_owned(&mut self) {
        let model = self.model;
        self.own(0..model.layout.states as Slot);
        self.own(model.rules.iter().flat_map(|rule| &rule.changes).map(|change| change.target));
        for ((_, group), system) in model.groups() {
            self.own([Role::Update, Role::Reset].into_iter().flat_map(|role| system.slots_written_by(group, role)));
        }
        for ((_, group), system) in model.groups() {
            if !model.may_be_repeated(system) || system.slots_read_by(group).any(|slot| self.is_owned[slot as usize]) {
                self.own(
                    [Role::Provide, Role::Switches].into_iter().flat_map(|role| system.slots_written_by(group, role)),
                );
            }
        }
    }

    /// An entity stays whole, and so a position stays with its velocity.
    fn join_states(&mut self) {
        let Model { layout, tables, .. } = self.model;
        let is_alike =
            |a: &_, b: &_| a == b || tables.entity_of(*a).is_some() && tables.entity_of(*a) == tables.entity_of(*b);
        for places in layout.recorded.chunk_by(is_alike) {
            let slots = places.iter().flat_map(|&place| tables.slots(place)).copied();
            self.join_owned(slots.filter(|&slot| (slot as usize) < layout.computed.start));
        }
    }

    /// Gives the groups that run for their own sake, each with a slot of its part if it has one.
    fn join_groups(&mut self) -> Vec<(GroupId, Option<Slot>)> {
        let model = self.model;
        let mut is_needed = vec![false; model.layout.slots()];
        model.rules.iter().flat_map(Rule::slots).for_each(|slot| is_needed[slot as usize] = true);
        let mut groups = Vec::new();
        for (id, system) in model.groups().rev() {
            let always_runs = model.always_runs(system);
            if always_runs || system.slots_written_by(id.1, Role::Provide).any(|slot| is_needed[slot as usize]) {
                system.slots_read_by(id.1).for_each(|slot| is_needed[slot as usize] = true);
                let slot = self.join_owned(system.slots_of(id.1));
                groups.extend(always_runs.then_some((id, slot)));
            }
        }
        groups
    }

    fn rule_slot(&self, rule: usize) -> Slot {
        (self.model.layout.slots() + rule) as Slot
    }

    fn join_rules(&mut self) {
        for (index, rule) in self.model.rules.iter().enumerate() {
            let earlier: Vec<Slot> = rule.after.iter().map(|&earlier| self.rule_slot(earlier)).collect();
            let (own, changing) = (self.rule_slot(index), self.join_owned(rule.slots()));
            self.sets.unite([own].into_iter().chain(changing).chain(earlier));
        }
    }

    /// What has no state of its own goes to the first part, whose steps then resolve it.
    fn distribute(mut self, groups: Vec<(GroupId, Option<Slot>)>) -> Vec<Part> {
        let model = self.model;
        let (layout, mut parts, mut numbers) = (&model.layout, Vec::<Part>::new(), HashMap::new());
        for slot in 0..layout.states as Slot {
            let number = *numbers.entry(self.sets.find(slot)).or_insert(parts.len());
            parts.resize_with(parts.len().max(number + 1), Part::default);
            parts[number].slots.push(slot);
        }
        let first_rule = self.rule_slot(0);
        let mut part_of = |slot: Slot| numbers.get(&self.sets.find(slot)).copied().unwrap_or(0);
        groups.into_iter().for_each(|(id, slot)| parts[slot.map_or(0, &mut part_of)].groups.push(id));
        (0..model.rules.len()).for_each(|rule| parts[part_of(first_rule + rule as Slot)].rules.push(rule));
        for &place in &layout.recorded {
            let slot = model.tables.slots(place)[0];
            if (slot as usize) < layout.states {
                parts[part_of(slot)].state_fields.push(place);
            }
        }
        layout.copies.iter().for_each(|&copy| parts[part_of(copy.0)].copies.push(copy));
        layout.rotations.iter().for_each(|&rotation| parts[part_of(rotation.0[0])].rotations.push(rotation));
        layout.held.iter().for_each(|&slot| parts[part_of(slot)].held.push(slot));
        model.atol.iter().for_each(|&atol| parts[part_of(atol.0)].atol.push(atol));

        let mut last_reader = vec![usize::MAX; layout.slots()];
        for (number, part) in parts.iter_mut().enumerate() {
            self.complete(part, |slot| std::mem::replace(&mut last_reader[slot as usize], number) != number);
        }
        parts
    }

    /// Adds every slot that a part uses, and the providers and the inputs behind them. `is_new` holds once for each slot.
    fn complete(&self, part: &mut Part, mut is_new: impl FnMut(Slot) -> bool) {
        let model = self.model;
        let slots_of = |(system, group): GroupId| model.systems[system].slots_of(group);
        let mut waiting = std::mem::take(&mut part.slots);
        waiting.extend([model.start_slot, model.end_slot, model.layout.time() as Slot, model.layout.unread() as Slot]);
        waiting.extend(part.groups.iter().copied().flat_map(slots_of));
        waiting.extend(part.rules.iter().flat_map(|&rule| model.rules[rule].slots()));
        while let Some(slot) = waiting.pop() {
            if !is_new(slot) {
                continue;
            }
            part.slots.push(slot);
            match self.sources.get(&slot) {
                Some(&Source::Group(id)) => {
                    part.groups.push(id);
                    waiting.extend(slots_of(id));
                }
                Some(&Source::Drive(drive)) => {
                    part.drives.push(drive);
                    waiting.extend(model.drives[drive].slots());
                }
                None => {}
            }
        }
        part.slots.sort_unstable();
        part.drives.sort_unstable();
        part.groups.sort_unstable();
        part.groups.dedup();
        let is_changing = |&slot: &usize| {
            let whole = part.slots[slot] as usize;
            whole < model.layout.computed.start && (self.is_owned[whole] || whole >= model.layout.first_side)
        };
        part.changing = (0..part.slots.len()).filter(is_changing).collect();
    }
}
