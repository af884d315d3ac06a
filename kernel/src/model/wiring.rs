//! A system with the slots of its columns.

use super::Slot;
use super::binding::{Bound, Source};
use super::layout::Layout;
use super::systems::{Substitute, Systems};
use super::table::Use;
use super::tables::Place;
use crate::plugin::Role;

/// One system on all its groups.
#[derive(Clone)]
pub(crate) struct System {
    pub module: usize,
    /// Its position in the module's description.
    pub index: usize,
    pub groups: usize,
    /// The entities of each group, `arity` at a time.
    pub entities: Vec<u32>,
    pub arity: usize,
    /// The number by which the module knows each group: its connection, or its position in the whole model of which this
    /// is a part. Empty if that is its position here.
    pub group_numbers: Vec<u32>,
    pub inputs: Vec<Map>,
    /// For each [`Role`] that has outputs, the slots that its columns are for. A switch's slot holds its side.
    pub outputs: [Vec<Map>; Role::WITH_OUTPUTS],
    pub period: Option<Map>,
    /// The providers that it reads, directly or not, in order.
    pub providers: Vec<usize>,
    /// Whether it is a provider that reads no state, directly or not.
    pub time_only: bool,
}

impl System {
    pub fn outputs(&self, role: Role) -> &[Map] {
        self.outputs.get(role as usize).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, role: Role) -> bool {
        !self.outputs(role).is_empty()
    }

    pub fn group_number(&self, group: usize) -> u32 {
        self.group_numbers.get(group).copied().unwrap_or(group as u32)
    }

    pub fn entities_of(&self, group: usize) -> &[u32] {
        &self.entities[group * self.arity..][..self.arity]
    }

    /// Every slot that it reads, some of them several times.
    pub fn slots_read(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.period).flat_map(|map| map.slots(self.groups))
    }

    pub fn slots_written(&self, role: Role) -> impl Iterator<Item = usize> {
        self.outputs(role).iter().flat_map(|map| map.slots(self.groups))
    }
}

/// The slot of one column for each group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Map {
    /// Consecutive slots from this one on, so the column can be handed over in place.
    Run(Slot),
    /// The same slot for all.
    Same(Slot),
    List(Vec<Slot>),
}

impl Map {
    pub fn new(slots: Vec<Slot>) -> Self {
        if slots.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            Self::Run(slots[0])
        } else if slots.iter().all(|&slot| slot == slots[0]) {
            Self::Same(slots[0])
        } else {
            Self::List(slots)
        }
    }

    #[inline(always)]
    pub fn at(&self, group: usize) -> usize {
        match self {
            Self::Run(first) => *first as usize + group,
            Self::Same(slot) => *slot as usize,
            Self::List(slots) => slots[group] as usize,
        }
    }

    pub fn slots(&self, groups: usize) -> impl Iterator<Item = usize> {
        (0..groups).map(|group| self.at(group))
    }
}

impl Systems<'_> {
    /// Turns a draft into a system of `module` whose switches have their sides from the slot `sides` on.
    pub(super) fn wire(&self, layout: &Layout, number: usize, module: usize, sides: usize) -> System {
        let (tables, draft, described) = (&*self.tables, &self.drafts[number], self.described(number));
        let unread = layout.unread() as Slot;
        // A column goes to the unread slot in the groups where `is_wanted` says no.
        let maps = |bound: Bound, is_wanted: &dyn Fn(Place) -> bool| -> Vec<Map> {
            let targets: Vec<_> = (0..draft.groups).map(|group| bound.target(tables, draft.group(group))).collect();
            let slots = |index: usize| {
                let slot = |&(place, part): &(Place, Option<usize>)| {
                    if is_wanted(place) { tables.slots(place)[part.unwrap_or(index)] } else { unread }
                };
                Map::new(targets.iter().map(slot).collect())
            };
            (0..bound.width(tables)).map(slots).collect()
        };
        let all = |bounds: &[Bound], is_wanted: &dyn Fn(Place) -> bool| -> Vec<Map> {
            bounds.iter().flat_map(|&bound| maps(bound, is_wanted)).collect()
        };
        let side = |switch: usize| Map::Run((sides + switch * draft.groups) as Slot);
        let binding = &draft.binding;
        let inputs = binding.inputs.iter().flat_map(|source| match *source {
            Source::Time => vec![Map::new(vec![layout.time() as Slot; draft.groups])],
            Source::Side(switch) => vec![side(switch)],
            Source::Field(bound) => maps(bound, &|_| true),
        });
        let mut inputs: Vec<Map> = inputs.collect();
        if let Some(Substitute { replaced: (place, part), by }) = self.substitute_for(number) {
            let (old, new) = (tables.slots(place)[part.unwrap_or(0)] as usize, tables.slots(by)[0]);
            for map in &mut inputs {
                *map = Map::new(
                    map.slots(draft.groups).map(|slot| if slot == old { new } else { slot as Slot }).collect(),
                );
            }
        }

        let mut outputs: [Vec<Map>; Role::WITH_OUTPUTS] = Default::default();
        outputs[Role::Rates as usize] = all(&binding.rates, &|place| tables.use_of(place) == Use::State);
        outputs[Role::Switches as usize] = (0..described.switches.len()).map(side).collect();
        outputs[Role::Update as usize] = all(&binding.updates, &|_| true);
        outputs[Role::Reset as usize] =
            all(&binding.resets, &|place| !tables.table(place).is_fixed(place.row as usize));
        if draft.is_start {
            outputs[Role::Start as usize] = all(&binding.provides, &|place| self.starts.get(&place) == Some(&number));
        } else {
            outputs[Role::Provide as usize] =
                all(&binding.provides, &|place| tables.use_of(place) == Use::Computed(number as u32));
        }
        if described.limits_step {
            outputs[Role::MaxStep as usize] = vec![Map::Same(unread)];
        }
        System {
            module,
            index: draft.index,
            groups: draft.groups,
            entities: draft.entities.clone(),
            arity: draft.arity,
            group_numbers: draft.connections.clone(),
            inputs,
            outputs,
            period: binding.period.map(|bound| maps(bound, &|_| true).remove(0)),
            providers: Vec::new(),
            time_only: false,
        }
    }
}
