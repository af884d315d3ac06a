//! Starts a module with the part of the scenario that it may see.

use super::systems::Systems;
use super::tables::Tables;
use crate::error::split_refusal;
use crate::plugin::{Instance, PANICKED};
use crate::{BadInput, FaultKind, Plugin, Scenario, SkippedCall, Supervision};
use std::sync::Arc;
use sunkeel_sdk::description::FORMAT;
use sunkeel_sdk::{Kind, Setup, SystemSetup};

/// A module that is enabled, or whose standard providers are needed.
pub(crate) struct ActiveModule {
    pub plugin: Plugin,
    /// Its position among the plugins that the model was given.
    pub position: usize,
    pub enabled: bool,
    pub stop_on_failure: bool,
    /// `Err` if it failed before the run began.
    pub instance: Result<Arc<Instance>, SkippedCall>,
}

impl ActiveModule {
    pub fn name(&self) -> &str {
        &self.plugin.description().name
    }
}

/// An error is the module's refusal of the scenario.
pub(super) fn module(
    scenario: &Scenario,
    found: &Systems,
    position: usize,
    supervision: &Supervision,
) -> Result<ActiveModule, BadInput> {
    let plugin = found.plugins[position].clone();
    let listed = scenario.modules.iter().find(|module| module.name == plugin.description().name);
    Ok(ActiveModule {
        instance: instance(&plugin, position, &setup(scenario, found, position), supervision)?,
        plugin,
        position,
        enabled: listed.is_some_and(|module| module.enabled),
        stop_on_failure: listed.is_some_and(|module| module.stop_on_failure),
    })
}

fn setup(scenario: &Scenario, found: &Systems, position: usize) -> Setup {
    let (mut setup, tables) = (Setup::default(), &*found.tables);
    (setup.format, setup.epoch, setup.start, setup.end) = (FORMAT, scenario.epoch, scenario.start, scenario.end);
    let solver = &scenario.solver;
    setup.fixed_step = solver.dt.filter(|_| solver.method.is_fixed()).map(|dt| dt / solver.micro_steps as f64);
    if solver.method == crate::Method::Averaged {
        setup.values.insert("solver.averaged".into(), sunkeel_sdk::Setting::Flag(true));
    }
    for (owner, table) in [("settings", Tables::of_plugin(position)), ("environment", Tables::ENVIRONMENT)] {
        setup.values.extend(tables.settings(table).into_iter().map(|(name, value)| (format!("{owner}.{name}"), value)));
    }
    for (number, draft) in
        found.drafts.iter().enumerate().filter(|(_, draft)| draft.plugin == position && draft.groups > 0)
    {
        let mut system = SystemSetup::default();
        system.groups = draft.ports.len().checked_div(draft.port_count).unwrap_or(draft.groups);
        for member in &draft.binding.members {
            let table = &tables.tables[member.table];
            for column in
                table.columns.iter().filter(|column| column.field.kind == Kind::Choice || column.field.width() == 0)
            {
                let text = |group: usize| column.setting(table.row_of(draft.group(group).entities[member.position])?);
                system
                    .texts
                    .insert(format!("{}.{}", member.owner, column.field.name), (0..draft.groups).map(text).collect());
            }
        }
        setup.systems.insert(found.described(number).on.name.clone(), system);
    }
    setup
}

/// The outer error is a refusal of the scenario, and the inner one a failure of the module.
fn instance(
    plugin: &Plugin,
    position: usize,
    setup: &Setup,
    supervision: &Supervision,
) -> Result<Result<Arc<Instance>, SkippedCall>, BadInput> {
    let module = &plugin.description().name;
    if let Some(skipped) = supervision.casualties.iter().find(|call| call.module == *module && call.evaluation == 0) {
        return Ok(Err(skipped.clone()));
    }
    supervision.beacon.inspect(|beacon| beacon.enter(position));
    let instance = plugin.initialize(setup);
    supervision.beacon.inspect(|beacon| beacon.leave());
    let message = match instance {
        Ok(instance) => return Ok(Ok(instance)),
        Err(message) => message,
    };
    if let Some(message) = message.strip_prefix(PANICKED) {
        return Ok(Err(SkippedCall {
            module: module.clone(),
            run: None,
            evaluation: 0,
            conclusive: true,
            kind: FaultKind::Panic,
            message: format!("in initialize: {message}"),
        }));
    }
    Err(match split_refusal(&message) {
        Some(("settings", field, cause)) => BadInput::new(format!("modules.{module}.{field}"), cause),
        Some((owner @ ("environment" | "time"), field, cause)) => BadInput::new(format!("{owner}.{field}"), cause),
        _ => BadInput::new(format!("modules.{module}"), message),
    })
}
