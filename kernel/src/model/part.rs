//! One independent part of a model, and the smaller model that runs it with the same instances of the modules.

use super::{Drive, Layout, Map, Model, Place, Rule, Slot, System, Variable, Watch, When};
use crate::evaluate::GroupId;
use crate::plugin::Role;
use crate::{Output, Rows};
use std::borrow::Cow;
use std::sync::Arc;

/// All in the numbering of the whole model, and in its order.
#[derive(Default)]
pub(crate) struct Part {
    /// A slot's position here is its number in the part's own model.
    pub slots: Vec<Slot>,
    /// The positions of those that a run can change: the states first, then some parameters and the sides of switches.
    pub changing: Vec<usize>,
    pub groups: Vec<GroupId>,
    pub rules: Vec<usize>,
    pub(super) drives: Vec<usize>,
    pub(super) state_fields: Vec<Place>,
    pub(super) copies: Vec<(Slot, Slot)>,
    pub(super) rotations: Vec<([Slot; 4], [Slot; 3])>,
    pub(super) held: Vec<Slot>,
    pub(super) atol: Vec<(Slot, f64)>,
}

impl Part {
    /// How many of its slots come before one of the whole.
    fn count_before(&self, slot: usize) -> usize {
        self.slots.partition_point(|&own| (own as usize) < slot)
    }

    fn own_slot(&self, slot: Slot) -> Slot {
        self.count_before(slot as usize) as Slot
    }

    /// The groups of each system that it has.
    pub fn systems(&self) -> impl Iterator<Item = &[GroupId]> {
        self.groups.chunk_by(|a, b| a.0 == b.0)
    }

    /// Parts with equal structures differ only in their numbers and their groups, so they can share attempts.
    pub fn structure(&self, whole: &Model) -> Vec<u64> {
        let Layout { second_order, states, first_side, computed, copies, rotations, held, .. } = self.layout(whole);
        let counts = [second_order, states, first_side, computed.start, computed.end];
        let lengths = [copies.len(), rotations.len(), held.len(), self.atol.len(), self.drives.len()];
        let mut numbers: Vec<usize> = counts.into_iter().chain(lengths).chain(self.drives.iter().copied()).collect();
        let kinematic = copies.iter().flat_map(|&(state, rate)| [state, rate]);
        let turning = rotations.iter().flat_map(|(quaternion, spin)| quaternion.iter().chain(spin).copied());
        numbers.extend(kinematic.chain(turning).chain(held).map(|slot| slot as usize));
        numbers.extend(
            self.drives
                .iter()
                .flat_map(|&drive| whole.drives[drive].slots())
                .map(|slot| self.count_before(slot as usize)),
        );
        for &(index, group) in &self.groups {
            let system = &whole.systems[index];
            let maps = system.inputs.iter().chain(system.outputs.iter().flatten());
            numbers.extend([index].into_iter().chain(maps.map(|map| self.count_before(map.at(group)))));
        }
        let tolerances = self.atol.iter().flat_map(|&(slot, atol)| [self.own_slot(slot).into(), atol.to_bits()]);
        numbers.into_iter().map(|number| number as u64).chain(tolerances).collect()
    }

    fn layout(&self, whole: &Model) -> Layout {
        let (layout, own) = (&whole.layout, |slot| self.own_slot(slot));
        Layout {
            second_order: self.count_before(layout.second_order),
            states: self.count_before(layout.states),
            initial: self.slots.iter().map_while(|&slot| layout.initial.get(slot as usize).copied()).collect(),
            first_side: self.count_before(layout.first_side),
            computed: self.count_before(layout.computed.start)..self.count_before(layout.computed.end),
            copies: self.copies.iter().map(|&(state, rate)| (own(state), own(rate))).collect(),
            rotations: self.rotations.iter().map(|(quaternion, spin)| (quaternion.map(own), spin.map(own))).collect(),
            held: self.held.iter().copied().map(own).collect(),
            recorded: self.state_fields.clone(),
        }
    }

    /// `systems` has the whole's number of each of the part's.
    fn system(&self, whole: &System, groups: &[GroupId], systems: &[usize]) -> System {
        let groups = || groups.iter().map(|&(_, group)| group);
        let map = |map: &Map| Map::new(groups().map(|group| self.own_slot(map.at(group) as Slot)).collect());
        System {
            module: whole.module,
            index: whole.index,
            groups: groups().len(),
            entities: groups().flat_map(|group| whole.entities_of(group)).copied().collect(),
            arity: whole.arity,
            group_numbers: groups().map(|group| whole.group_number(group)).collect(),
            inputs: whole.inputs.iter().map(map).collect(),
            outputs: std::array::from_fn::<_, { Role::WITH_OUTPUTS }, _>(|role| {
                whole.outputs[role].iter().map(map).collect()
            }),
            period: whole.period.as_ref().map(map),
            providers: whole.providers.iter().filter_map(|provider| systems.binary_search(provider).ok()).collect(),
            time_only: whole.time_only,
        }
    }

    fn variable(&self, whole: &Variable) -> Variable {
        Variable { slots: whole.slots.iter().map(|&slot| self.own_slot(slot)).collect(), ..whole.clone() }
    }

    fn rule(&self, whole: &Rule) -> Rule {
        let (mut rule, own) = (whole.clone(), |slot| self.own_slot(slot));
        rule.when = match &whole.when {
            When::At(slot) => When::At(own(*slot)),
            When::Crossing(watch) => When::Crossing(Watch {
                watched: self.variable(&watch.watched),
                slot: own(watch.slot),
                level: own(watch.level),
                ..*watch
            }),
        };
        rule.changes
            .iter_mut()
            .for_each(|change| (change.target, change.amount) = (own(change.target), own(change.amount)));
        rule.samples.iter_mut().for_each(|slot| *slot = own(*slot));
        rule.checked = whole.checked.iter().map(|variable| self.variable(variable)).collect();
        rule.after.iter_mut().for_each(|earlier| *earlier = self.rules.partition_point(|rule| rule < earlier));
        rule
    }

    fn drive(&self, whole: &Drive) -> Drive {
        let (mut drive, own) = (whole.clone(), |slot| self.own_slot(slot));
        [drive.slot, drive.offset, drive.scale, drive.time_scale] =
            [whole.slot, whole.offset, whole.scale, whole.time_scale].map(own);
        drive.row_slots.iter_mut().for_each(|row| *row = row.map(own));
        drive
    }
}

impl Model {
    /// A model of one part. It has no start of its own and no keys: a run of it takes its numbers from a run of the whole.
    pub(crate) fn of_part(&self, part: &Arc<Part>) -> Self {
        let systems: Vec<usize> = part.systems().map(|groups| groups[0].0).collect();
        let drives: Vec<Drive> = part.drives.iter().map(|&drive| part.drive(&self.drives[drive])).collect();
        Self {
            start: self.start,
            end: self.end,
            start_slot: part.own_slot(self.start_slot),
            end_slot: part.own_slot(self.end_slot),
            solver: self.solver.clone(),
            is_steady: false,
            atol: part.atol.iter().map(|&(slot, atol)| (part.own_slot(slot), atol)).collect(),
            output: Output { rows: Rows::None, ..Output::default() },
            tables: self.tables.clone(),
            part: Some(part.clone()),
            layout: part.layout(self),
            links: Vec::new(),
            provided_starts: Vec::new(),
            is_read: Vec::new(),
            plugins: Vec::new(),
            modules: self.modules.clone(),
            systems: part.systems().map(|groups| part.system(&self.systems[groups[0].0], groups, &systems)).collect(),
            inputs: Vec::new(),
            input_of_table: Default::default(),
            driven: drives.iter().map(|drive| drive.slot).collect(),
            drives,
            rules: part.rules.iter().map(|&rule| part.rule(&self.rules[rule])).collect(),
            observed: Vec::new(),
            directions: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// The slots of a field, in this model's own numbering.
    pub(crate) fn slots_at(&self, place: Place) -> Cow<'_, [Slot]> {
        let slots = self.tables.slots(place);
        self.part.as_ref().map_or(slots.into(), |part| slots.iter().map(|&slot| part.own_slot(slot)).collect())
    }
}
