//! What an evaluation is for, and so which functions of which systems it calls.

use crate::model::{Model, Slot, System};
use crate::plugin::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// The right-hand side.
    Rates,
    /// The switching functions and the watched values.
    Crossings,
    /// The switching functions that stop the run.
    Boundaries,
    /// The longest step that each system allows.
    StepLimit,
    /// The derived values that are recorded.
    Columns,
    /// What the scenario's events read when they fire, and the periods of updates.
    Actions,
    /// Every computed quantity.
    Quantities,
    /// The events that modules raise at a committed state.
    Events,
    Update,
    Reset,
    Diagnostics,
    /// The starting values that providers give.
    Start,
    CheckStart,
}

impl Task {
    pub const ALL: [Self; 13] = [
        Self::Rates,
        Self::Crossings,
        Self::Boundaries,
        Self::StepLimit,
        Self::Columns,
        Self::Actions,
        Self::Quantities,
        Self::Events,
        Self::Update,
        Self::Reset,
        Self::Diagnostics,
        Self::Start,
        Self::CheckStart,
    ];

    #[inline(always)]
    pub fn bit(self) -> u16 {
        1 << self as u16
    }

    /// The function of a system that the task calls in stage 2, if any.
    fn role(self, model: &Model, system: &System) -> Option<Role> {
        let (described, is_start) = (model.described(system), system.has(Role::Start));
        let if_it_has = |role: Role| system.has(role).then_some(role);
        match self {
            Self::Start => if_it_has(Role::Start),
            _ if is_start => None,
            Self::Rates => if_it_has(Role::Rates),
            Self::Crossings => (described.switches.len() > described.on.boundaries.len()).then_some(Role::Switches),
            Self::Boundaries => (!described.on.boundaries.is_empty()).then_some(Role::Switches),
            Self::StepLimit => if_it_has(Role::MaxStep),
            Self::Columns | Self::Actions | Self::Quantities => None,
            Self::Events => (!described.on.events.is_empty()).then_some(Role::Rates),
            Self::Update => if_it_has(Role::Update),
            Self::Reset => if_it_has(Role::Reset),
            Self::Diagnostics => Some(Role::Diagnostics),
            Self::CheckStart => Some(Role::CheckStart),
        }
    }

    /// The slots that the kernel reads after the task.
    fn slots_read(self, model: &Model) -> Vec<Slot> {
        match self {
            Self::Crossings => model.watches().flat_map(|(_, watch)| [watch.slot, watch.level]).collect(),
            Self::Columns => {
                let recorded = model.layout.recorded.iter().flat_map(|&place| model.slots_at(place).into_owned());
                let computed = recorded.filter(|&slot| slot as usize >= model.layout.computed.start);
                computed.chain(model.observed.iter().flat_map(|variable| &variable.slots).copied()).collect()
            }
            Self::Actions => {
                let periods = model
                    .systems
                    .iter()
                    .flat_map(|system| system.period.iter().flat_map(|map| map.slots(system.groups)));
                model.rules.iter().flat_map(|rule| rule.slots_read()).chain(periods.map(|slot| slot as Slot)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The calls in order: stage 1, which is the providers that are needed, those of the time alone first; then stage 2.
    pub fn calls(self, model: &Model) -> Vec<(usize, Role)> {
        let systems = || model.systems.iter().enumerate();
        let second: Vec<(usize, Role)> =
            systems().filter_map(|(index, system)| Some((index, self.role(model, system)?))).collect();
        let mut providers = match self {
            Self::Quantities => {
                systems().filter(|(_, system)| system.has(Role::Provide)).map(|(index, _)| index).collect()
            }
            _ => model.providers_of(self.slots_read(model).into_iter()),
        };
        providers.extend(second.iter().flat_map(|&(system, _)| &model.systems[system].providers));
        providers.sort_unstable_by_key(|&provider| (!model.systems[provider].time_only, provider));
        providers.dedup();
        let mut calls: Vec<(usize, Role)> = providers.into_iter().map(|provider| (provider, Role::Provide)).collect();
        if self == Self::Start {
            // No switch has its side yet, and a provider of starts may refuse its own inputs.
            let involved: Vec<usize> = calls.iter().chain(&second).map(|&(system, _)| system).collect();
            calls.extend(
                involved
                    .into_iter()
                    .filter(|&system| model.systems[system].has(Role::Switches))
                    .map(|system| (system, Role::Switches)),
            );
            calls.extend(second.iter().map(|&(system, _)| (system, Role::CheckStart)));
        }
        calls.extend(second);
        calls
    }
}
