//! The model compiler: from a [`Scenario`] and the installed modules to a [`Model`].

use super::layout::{Layout, MAX_NUMBERS};
use super::providers::missing;
use super::systems::Systems;
use super::table::Use;
use super::tables::{Place, Reading, Tables};
use super::{Model, Slot, System, When, initialize, inputs, rules, settings, values, warnings};
use crate::error::{BadInput, unknown};
use crate::evaluate::Dynamics;
use crate::plugin::Role;
use crate::{ModuleUse, Plugin, Scenario, Supervision, Trigger};
use std::sync::Arc;
use sunkeel_sdk::Field;

impl Model {
    /// Resolves every name, checks every value and initializes the modules. If two plugins share a name, the first wins.
    pub fn new(scenario: &Scenario, plugins: &[Plugin]) -> Result<Self, BadInput> {
        Self::supervised(scenario, plugins, &Supervision::default())
    }

    /// As [`Model::new`], under a supervisor.
    pub fn supervised(scenario: &Scenario, plugins: &[Plugin], supervision: &Supervision) -> Result<Self, BadInput> {
        let mut model = Self::compile(scenario, plugins, supervision)?;
        if (model.start, model.end) != (scenario.start, scenario.end) {
            // Formulas gave the times. The modules are initialized again, so that they can refuse the real ones.
            let timed = Scenario { start: model.start, end: model.end, ..scenario.clone() };
            model = Self::compile(&timed, plugins, supervision)?;
        }
        Ok(model)
    }

    fn compile(scenario: &Scenario, plugins: &[Plugin], supervision: &Supervision) -> Result<Self, BadInput> {
        settings::check(scenario, scenario.start, scenario.end)?;
        let enabled = enabled_modules(scenario, plugins)?;
        let mut tables = declare_tables(scenario, plugins, Reading::Values)?;
        let mut found = Systems::new(&mut tables, plugins, &enabled, scenario.substitute.as_ref())?;
        let provided_starts = supply_all(&mut found, scenario)?;
        let order = found.order()?;
        check_required(found.tables)?;

        let sides = order.iter().map(|&draft| found.described(draft).switches.len() * found.drafts[draft].groups).sum();
        let layout = Layout::new(found.tables, sides, &found.prescribed)?;
        for (&follower, &leader) in &found.aliases {
            let slots = found.tables.slots(leader).to_vec();
            let first = follower.row as usize * slots.len();
            found.tables.column_mut(follower).slots[first..][..slots.len()].copy_from_slice(&slots);
        }
        let running = order.iter().map(|&draft| found.drafts[draft].plugin);
        let mut active: Vec<usize> = enabled.iter().map(|module| module.0).chain(running).collect();
        active.sort_by_key(|&position| &plugins[position].description().name);
        active.dedup();
        let systems = wire_systems(&found, &layout, &order, &active);
        let mut modules = Vec::new();
        for position in active {
            modules.push(initialize::module(scenario, &found, position, supervision)?);
        }
        let mut warnings = std::mem::take(&mut found.warnings);
        warnings.extend(warnings::of_systems(&found, scenario, &modules));

        let time = tables.single("time").expect("the times were declared");
        let mut model = Self {
            start: scenario.start,
            end: scenario.end,
            start_slot: tables.slots(Place::new(time, 0, 0))[0],
            end_slot: tables.slots(Place::new(time, 1, 0))[0],
            solver: scenario.solver.clone(),
            is_steady: scenario.steady,
            atol: Vec::new(),
            output: scenario.output.clone(),
            links: values::links(&tables),
            provided_starts,
            is_read: Vec::new(),
            tables: Arc::new(tables),
            part: None,
            layout,
            plugins: plugins.to_vec(),
            modules: modules.into(),
            systems,
            inputs: Vec::new(),
            input_of_table: Default::default(),
            drives: Vec::new(),
            driven: Default::default(),
            rules: Vec::new(),
            observed: Vec::new(),
            directions: Vec::new(),
            warnings,
        };
        model.bind_keys(scenario)?;
        let mut model = model.with_computed_starts(supervision)?;
        for input in &model.inputs {
            model.check_input(input, |slot| model.layout.initial[slot as usize])?;
        }
        settings::check(scenario, model.start, model.end)?;
        if model.is_averaged() {
            model.warnings.extend(crate::methods::check_averaged(&model)?);
        }
        model.finish_settings();
        Ok(model)
    }

    fn bind_keys(&mut self, scenario: &Scenario) -> Result<(), BadInput> {
        self.is_read = vec![false; self.layout.slots()];
        self.is_read[..self.layout.states].fill(true);
        for slot in self.systems.iter().flat_map(System::slots_read) {
            self.is_read[slot] = true;
        }
        scenario.inputs.iter().try_for_each(|input| self.bind_input(input))?;
        self.bind_rules(scenario)?;
        self.observed = self.distinct("output.columns", &scenario.output.columns, Self::variable)?;
        self.mark_other_reads();
        self.directions = self.distinct("sensitivity.by", &scenario.sensitivity, Self::adjustable)?;
        self.warnings
            .extend(self.directions.iter().filter_map(|variable| self.no_effect(variable)).collect::<Vec<_>>());
        self.bind_tolerances()?;

        let with_derivatives = self.layout.slots().saturating_mul(self.direction_count());
        if with_derivatives.max(self.layout.states.saturating_mul(self.solver.micro_steps)) > MAX_NUMBERS {
            let cause = format!("with its sensitivities and micro-steps the model has more than {MAX_NUMBERS} numbers");
            return Err(BadInput::new("solver", cause));
        }
        Ok(())
    }

    /// Marks what the kernel itself reads or records, and what reaches a reader through an input or a default.
    fn mark_other_reads(&mut self) {
        let mut read: Vec<Slot> = vec![self.start_slot, self.end_slot];
        read.extend(self.layout.recorded.iter().flat_map(|&place| self.tables.slots(place)));
        read.extend(self.observed.iter().flat_map(|variable| &variable.slots));
        for rule in &self.rules {
            read.extend(rule.slots_read());
            match &rule.when {
                When::At(slot) => read.push(*slot),
                When::Crossing(watch) => read.extend([watch.slot, watch.level]),
            }
        }
        read.drain(..).for_each(|slot| self.is_read[slot as usize] = true);
        for drive in self.drives.iter().filter(|drive| self.is_read[drive.slot as usize]) {
            read.extend([drive.offset, drive.scale, drive.time_scale].iter().chain(drive.row_slots.as_flattened()));
        }
        let links = self.links.iter().flat_map(|link| link.slots(&self.tables));
        read.extend(links.filter(|&(follower, _)| self.is_read[follower as usize]).map(|(_, leader)| leader));
        read.into_iter().for_each(|slot| self.is_read[slot as usize] = true);
    }

    /// Fills in the starting values that providers give.
    fn with_computed_starts(self, supervision: &Supervision) -> Result<Self, BadInput> {
        if self.provided_starts.is_empty() {
            return Ok(self);
        }
        let model = Arc::new(self);
        let (mut dynamics, mut state) = (Dynamics::new(&model, supervision.clone()), Vec::new());
        dynamics.restart(0);
        values::apply(&mut dynamics, &mut state, &[], &[])?;
        let numbers = dynamics.numbers(&mut state);
        let slots = model.provided_starts.iter().flat_map(|&place| model.tables.slots(place));
        let starts: Vec<(Slot, f64)> = slots.map(|&slot| (slot, numbers.value(slot))).collect();
        drop(dynamics);
        let mut model = Arc::into_inner(model).expect("the dynamics were its only other owner");
        starts.into_iter().for_each(|(slot, value)| model.layout.initial[slot as usize] = value);
        [model.start, model.end] = [model.start_slot, model.end_slot].map(|slot| model.layout.initial[slot as usize]);
        Ok(model)
    }
}

/// Every table, with the scenario's values or only its names.
pub(super) fn declare_tables(scenario: &Scenario, plugins: &[Plugin], reading: Reading) -> Result<Tables, BadInput> {
    let enabled: Vec<usize> = enabled_modules(scenario, plugins)?.iter().map(|module| module.0).collect();
    let mut tables = Tables::new(scenario, plugins, &enabled, reading)?;
    let time = tables.add_record("time")?;
    for (name, value) in [("start", scenario.start), ("end", scenario.end)] {
        tables.tables[time].add_column(Field::scalar(name, "s"), None).is_read_once = true;
        tables.give_last(time, &value.into())?;
    }
    for input in &scenario.inputs {
        inputs::declare(&mut tables, input, scenario, reading)?;
    }
    for (index, event) in scenario.events.iter().enumerate() {
        rules::declare(&mut tables, index, event, reading)?;
    }
    if reading == Reading::Values {
        for (key, value) in &scenario.typed {
            let (place, _) = tables.locate(key).map_err(|cause| BadInput::new(key, cause))?;
            tables.give(place, value)?;
        }
        tables.note_formulas();
    }
    Ok(tables)
}

/// Each with its plugin's position, in order of name.
fn enabled_modules<'a>(scenario: &'a Scenario, plugins: &[Plugin]) -> Result<Vec<(usize, &'a ModuleUse)>, BadInput> {
    let names = || plugins.iter().map(|plugin| plugin.description().name.as_str());
    let mut enabled = Vec::new();
    for (index, module) in scenario.modules.iter().enumerate() {
        let blame = |cause: String| BadInput::new(format!("modules.{}", module.name), cause);
        if scenario.modules[..index].iter().any(|earlier| earlier.name == module.name) {
            return Err(blame("the module is listed twice".into()));
        }
        if module.enabled {
            let position = names().position(|name| name == module.name);
            enabled.push((position.ok_or_else(|| blame(unknown("module", &module.name, names())))?, module));
        }
    }
    enabled.sort_by_key(|(_, module)| &module.name);
    Ok(enabled)
}

/// Finds the states, and a provider for everything that is read. Gives the fields whose starts are provided.
fn supply_all(found: &mut Systems, scenario: &Scenario) -> Result<Vec<Place>, BadInput> {
    let mut starts = found.mark_states()?;
    let formulas = found.tables.formulas.clone();
    let is_in = |tables: &Tables, place: Place, prefix: &str| {
        !tables.is_component(place.table as usize) && tables.table(place).name.starts_with(prefix)
    };
    for &place in &formulas {
        // Inputs are applied before any provider runs, so their numbers are computed once too.
        if found.tables.column(place).is_read_once || is_in(found.tables, place, "inputs.") {
            found.tables.set_use(place, Use::Given);
            starts.push(place);
        }
    }
    starts.iter().try_for_each(|&place| found.supply_start(place))?;
    found.supply_systems()?;
    for (reader, key) in observed_keys(scenario) {
        let (place, _) = found.tables.demand(key).map_err(|cause| BadInput::new(&reader, cause))?;
        found.supply(place, &reader)?;
    }
    for place in formulas {
        if is_in(found.tables, place, "events.") || found.prescribed.contains(&place) {
            found.supply(place, "")?;
        }
    }
    Ok(starts)
}

/// The keys that are recorded, watched or sampled, each with the place in the scenario that names it.
fn observed_keys(scenario: &Scenario) -> impl Iterator<Item = (String, &String)> {
    let in_events = scenario.events.iter().enumerate().flat_map(|(index, event)| {
        let watched = if let Trigger::Crossing { watch, .. } = &event.trigger { Some(watch) } else { None };
        watched.into_iter().chain(&event.samples).map(move |key| (format!("events.{index}.watch"), key))
    });
    let in_studies = scenario.observed.iter().map(|(place, key)| (place.clone(), key));
    scenario.output.columns.iter().map(|key| ("output.columns".into(), key)).chain(in_events).chain(in_studies)
}

fn check_required(tables: &Tables) -> Result<(), BadInput> {
    for (index, table) in tables.tables.iter().enumerate().filter(|&(index, _)| index != tables.of_pairs()) {
        for (position, column) in table.columns.iter().enumerate() {
            let is_required = column.owner.is_some() && !column.field.optional && !column.field.computed;
            if is_required && let Some(row) = (0..table.rows).find(|&row| column.use_at(row) == Use::Absent) {
                return Err(missing(tables, Place::new(index, position, row), None));
            }
        }
    }
    Ok(())
}

/// `active` has the positions of the plugins that run.
fn wire_systems(found: &Systems, layout: &Layout, order: &[usize], active: &[usize]) -> Vec<System> {
    let (mut systems, mut sides): (Vec<System>, _) = (Vec::new(), layout.first_side);
    let mut system_of = vec![0; found.drafts.len()];
    for &number in order {
        let draft = &found.drafts[number];
        let module =
            active.iter().position(|&position| position == draft.plugin).expect("every running plugin is active");
        let mut system = found.wire(layout, number, module, sides);
        sides += system.outputs(Role::Switches).len() * system.groups;
        let direct = draft.reads.iter().map(|&read| system_of[read]);
        system.providers =
            direct.flat_map(|read: usize| systems[read].providers.iter().copied().chain([read])).collect();
        system.providers.sort_unstable();
        system.providers.dedup();
        system.time_only = system.has(Role::Provide)
            && system.providers.iter().all(|&read| systems[read].time_only)
            && !system.slots_read().any(|slot| slot < layout.states);
        system_of[number] = systems.len();
        systems.push(system);
    }
    systems
}
