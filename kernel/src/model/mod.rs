//! A compiled scenario: flat vectors and index maps, with every name resolved. It never changes once built.

mod binding;
mod catalog;
mod compile;
mod initialize;
mod inputs;
mod keys;
mod layout;
mod locate;
mod part;
mod partition;
mod providers;
mod rules;
mod settings;
mod states;
mod systems;
mod table;
mod tables;
pub(crate) mod values;
mod warnings;
mod wiring;

pub use catalog::{Catalog, Located};
pub(crate) use inputs::Drive;
pub use keys::Variable;
pub(crate) use layout::Layout;
pub use layout::MAX_NUMBERS;
pub(crate) use part::Part;
pub(crate) use rules::{Rule, Watch, When};
pub use systems::systems_with_groups;
pub(crate) use table::{Column, Use};
pub use tables::MAX_ENTITIES;
pub(crate) use tables::{Place, Tables};
pub(crate) use wiring::{Map, System};

use crate::error::split_refusal;
use crate::evaluate::{Failure, GroupId};
use crate::plugin::Role;
use crate::{BadInput, Output, Plugin, Solver};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use sunkeel_sdk::description::SystemDescription;
use sunkeel_sdk::{Description, Field, Setting};

/// The place of one number of the model; see [`layout`].
pub(crate) type Slot = u32;

/// A scenario that is ready to run, any number of times and on any number of threads.
#[derive(Clone)]
pub struct Model {
    /// The scenario's times. A run reads its own from their slots.
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) start_slot: Slot,
    pub(crate) end_slot: Slot,
    pub(crate) solver: Solver,
    /// Whether runs start from an equilibrium.
    pub(crate) is_steady: bool,
    /// The states that have an absolute tolerance of their own.
    pub(crate) atol: Vec<(Slot, f64)>,
    pub(crate) output: Output,
    pub(crate) tables: Arc<Tables>,
    /// Which part of another model it is, if it is one. The tables are then the other's.
    pub(crate) part: Option<Arc<Part>>,
    pub(crate) layout: Layout,
    links: Vec<values::Link>,
    /// The fields whose starting values a provider gives.
    provided_starts: Vec<Place>,
    /// For each slot, whether it has an effect.
    is_read: Vec<bool>,
    /// All that were installed.
    pub(crate) plugins: Vec<Plugin>,
    /// In order of name.
    pub(crate) modules: Arc<[initialize::ActiveModule]>,
    /// Providers first, each after those that it reads; then the rest, in order of module.
    pub(crate) systems: Vec<System>,
    pub(crate) inputs: Vec<inputs::BoundInput>,
    /// The input that a table holds the numbers of.
    pub(crate) input_of_table: HashMap<usize, usize>,
    pub(crate) drives: Vec<Drive>,
    pub(crate) driven: HashSet<Slot>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) observed: Vec<Variable>,
    pub(crate) directions: Vec<Variable>,
    pub(crate) warnings: Vec<String>,
}

/// What one active module does in a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleOutline<'a> {
    /// What the module says of itself.
    pub description: &'a Description,
    /// False if it only serves as a standard provider.
    pub enabled: bool,
    /// The name of each system that runs, with its number of groups.
    pub systems: Vec<(&'a str, usize)>,
    /// Its settings, with defaults filled in.
    pub settings: Vec<(String, Setting)>,
}

impl Model {
    /// The first time, in s.
    pub fn start(&self) -> f64 {
        self.start
    }

    /// The last time, in s.
    pub fn end(&self) -> f64 {
        self.end
    }

    /// The method and its settings.
    pub fn solver(&self) -> &Solver {
        &self.solver
    }

    /// The same model with no sensitivities, in far less time than compiling it takes.
    pub fn without_sensitivities(&self) -> Self {
        Self { directions: Vec::new(), ..self.clone() }
    }

    /// How many numbers are integrated, sensitivities aside.
    pub fn state_size(&self) -> usize {
        self.layout.states
    }

    /// The names of the entities.
    pub fn entities(&self) -> &[String] {
        &self.tables.entities
    }

    /// What looks like a mistake but can be run.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every file that a field names.
    pub fn files(&self) -> Vec<PathBuf> {
        self.tables.files()
    }

    /// The environment's constants, with defaults filled in.
    pub fn environment(&self) -> Vec<(String, Setting)> {
        self.tables.settings(Tables::ENVIRONMENT)
    }

    /// The modules that run, in order of name.
    pub fn modules(&self) -> Vec<ModuleOutline<'_>> {
        let outlines = self.modules.iter().enumerate().map(|(index, module)| ModuleOutline {
            description: module.plugin.description(),
            enabled: module.enabled,
            systems: (self.systems.iter().filter(|system| system.module == index))
                .map(|system| (self.described(system).on.name.as_str(), system.groups))
                .collect(),
            settings: self.tables.settings(Tables::of_plugin(module.position)),
        });
        outlines.collect()
    }

    /// Every state and discrete field, in order of entity.
    pub fn states(&self) -> impl Iterator<Item = Variable> {
        self.layout.recorded.iter().map(|&place| self.tables.variable(place, None))
    }

    /// The key of each number of [`Propagator::state_vector`](crate::Propagator::state_vector): the states that are
    /// integrated, in the trajectory's order.
    pub fn state_keys(&self) -> Vec<String> {
        let is_integrated = |state: &Variable| (state.slots[0] as usize) < self.layout.states;
        self.states().filter(is_integrated).flat_map(|state| self.part_keys(&state)).collect()
    }

    /// For each of those, whether its component is `fixed`, so that it cannot move.
    pub fn fixed_states(&self) -> Vec<bool> {
        let places = self.layout.recorded.iter().filter(|&&place| self.tables.use_of(place) == Use::State);
        let is_fixed = |place: Place| {
            self.tables.entity_of(place).is_some() && self.tables.table(place).is_fixed(place.row as usize)
        };
        places.flat_map(|&place| self.tables.slots(place).iter().map(move |_| is_fixed(place))).collect()
    }

    /// The slots of those.
    pub(crate) fn state_slots(&self) -> impl Iterator<Item = usize> {
        let slots = self.layout.recorded.iter().flat_map(|&place| self.tables.slots(place));
        slots.map(|&slot| slot as usize).filter(|&slot| slot < self.layout.states)
    }

    /// The keys of [`Output::columns`].
    pub fn columns(&self) -> &[Variable] {
        &self.observed
    }

    /// The keys of [`Scenario::sensitivity`](crate::Scenario::sensitivity).
    pub fn sensitivity_by(&self) -> &[Variable] {
        &self.directions
    }

    /// The declaration of a variable: its unit, shape and bounds.
    pub fn field(&self, variable: &Variable) -> &Field {
        &self.tables.column(variable.place).field
    }

    /// The key of each of a variable's numbers, such as `sat.body.position.x`.
    pub fn part_keys(&self, variable: &Variable) -> Vec<String> {
        match variable.width() {
            1 => vec![variable.key.clone()],
            _ => self.field(variable).shape.parts().iter().map(|part| format!("{}.{part}", variable.key)).collect(),
        }
    }

    /// The scenario's values of a state or a parameter; NaN for a computed quantity.
    pub fn initial(&self, variable: &Variable) -> Vec<f64> {
        variable.slots.iter().map(|&slot| self.layout.initial.get(slot as usize).copied().unwrap_or(f64::NAN)).collect()
    }

    pub(crate) fn described(&self, system: &System) -> &SystemDescription {
        &self.modules[system.module].plugin.description().systems[system.index]
    }

    /// +1 for a run that goes forward, −1 for one that goes back.
    pub(crate) fn direction(&self) -> f64 {
        if self.end < self.start { -1.0 } else { 1.0 }
    }

    /// The number of directions in which the state is differentiated.
    pub fn direction_count(&self) -> usize {
        self.directions.iter().map(Variable::width).sum()
    }

    pub(crate) fn watches(&self) -> impl Iterator<Item = (usize, &Watch)> {
        let rules = self.rules.iter().enumerate();
        rules.filter_map(
            |(index, rule)| if let When::Crossing(watch) = &rule.when { Some((index, watch)) } else { None },
        )
    }

    /// Whether a slot holds a number that must be evaluated to be known: a computed or a driven one.
    pub(crate) fn is_evaluated(&self, slot: Slot) -> bool {
        slot as usize >= self.layout.computed.start || self.driven.contains(&slot)
    }

    /// Whether some module limits the steps of this run's method.
    pub(crate) fn limits_steps(&self) -> bool {
        !self.solver.method.is_fixed() && self.systems.iter().any(|system| system.has(Role::MaxStep))
    }

    /// Whether formulas give some parameters, or prescribe some motions.
    pub(crate) fn has_computed_parameters(&self) -> bool {
        self.systems.iter().any(|system| !system.group_numbers.is_empty() && system.has(Role::Provide))
    }

    /// A system's key as the user knows it, for one group.
    pub(crate) fn user_key(&self, (index, group): GroupId, key: &str) -> String {
        let system = &self.systems[index];
        let (names, slots) = (self.names(system, group), &self.described(system).on.slots);
        match (key.split_once('.'), names.first()) {
            (Some(("settings", field)), _) => format!("modules.{}.{field}", self.modules[system.module].name()),
            (Some(("environment" | "time", _)), _) | (_, None) => key.into(),
            (Some((owner, field)), Some(first)) => match slots.iter().position(|slot| slot.name == owner) {
                Some(position) => format!("{}.{}.{field}", names[position], slots[position].component),
                None => format!("{first}.{key}"),
            },
            (None, Some(first)) => first.clone(),
        }
    }

    /// The same key, as the place in the scenario to blame.
    pub(crate) fn blame_key(&self, group: GroupId, key: &str, cause: &str) -> BadInput {
        let is_of_entity = self.systems[group.0].arity > 0
            && !["environment.", "settings.", "time."].iter().any(|owner| key.starts_with(owner));
        BadInput::new(format!("{}{}", if is_of_entity { "entities." } else { "" }, self.user_key(group, key)), cause)
    }

    /// A failure at the start, as bad input.
    pub(crate) fn refusal(&self, failure: &Failure) -> BadInput {
        let (system, message) = (&self.systems[failure.group_id.0], &failure.cause.message);
        if let Some((owner, field, cause)) = split_refusal(message) {
            return self.blame_key(failure.group_id, &format!("{owner}.{field}"), cause);
        }
        let names = self.names(system, failure.group_id.1);
        let whose = if names.is_empty() { String::new() } else { format!(" of [{}]", names.join(", ")) };
        BadInput::new(
            format!("modules.{}", self.modules[system.module].name()),
            format!("it refuses the start{whose}: {message}"),
        )
    }

    /// The names of a group's entities.
    pub(crate) fn names(&self, system: &System, group: usize) -> Vec<String> {
        system.entities_of(group).iter().map(|&entity| self.tables.entities[entity as usize].clone()).collect()
    }

    /// The key of the state in `slot`. It searches, so it is for messages only.
    pub(crate) fn state_key(&self, slot: usize) -> String {
        let found = self.states().find_map(|variable| {
            let part = self.slots_at(variable.place).iter().position(|&candidate| candidate as usize == slot)?;
            Some(self.part_keys(&variable).swap_remove(part))
        });
        found.unwrap_or_default()
    }

    /// The providers behind these slots, in the order in which they must run.
    pub(crate) fn providers_of(&self, slots: impl Iterator<Item = Slot>) -> Vec<usize> {
        let wanted: HashSet<usize> =
            slots.map(|slot| slot as usize).filter(|slot| self.layout.computed.contains(slot)).collect();
        let provides = |system: &System| {
            !wanted.is_empty() && system.slots_written(Role::Provide).any(|slot| wanted.contains(&slot))
        };
        let direct = self.systems.iter().enumerate().filter(|(_, system)| provides(system));
        let mut all: Vec<usize> =
            direct.flat_map(|(index, system)| system.providers.iter().copied().chain([index])).collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}
