//! From version 1 to version 2.
//!
//! Version 1 knows its numbers by position, and the positions followed from what every installed module declared. So
//! `v1_modules.txt` keeps the names that the standard modules declared then. It is never edited.

use super::{parameters, v1, v2};
use crate::evaluate::Parameters;
use crate::model::{Column, System};
use crate::plugin::Role;
use crate::{Model, Plugin};
use sunkeel_sdk::{Description, Field};

/// Each line is a module, then `settings FIELD…`, `environment FIELD…`, `component NAME FIELD…` or `system NAME SWITCH…`.
const STANDARD_MODULES: &str = include_str!("v1_modules.txt");
/// Version 1 marked this failure only by its message.
const OUT_OF_STEPS: &str = "the run has used its max_steps";

/// The names that one module declared.
#[derive(Default)]
struct Declared<'a> {
    settings: Vec<&'a str>,
    environment: Vec<&'a str>,
    components: Vec<(&'a str, Vec<&'a str>)>,
    systems: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> Declared<'a> {
    fn standard(module: &str) -> Self {
        let mut this = Self::default();
        for words in
            STANDARD_MODULES.lines().map(|line| line.split(' ').collect::<Vec<_>>()).filter(|words| words[0] == module)
        {
            match words[1] {
                "settings" => this.settings = words[2..].to_vec(),
                "environment" => this.environment = words[2..].to_vec(),
                "component" => this.components.push((words[2], words[3..].to_vec())),
                _ => this.systems.push((words[2], words[3..].to_vec())),
            }
        }
        this
    }

    fn in_full(description: &'a Description) -> Self {
        let names = |fields: &'a [Field]| fields.iter().map(|field| field.name.as_str()).collect();
        let systems = description
            .systems
            .iter()
            .map(|system| (system.on.name.as_str(), system.switches.iter().map(String::as_str).collect()));
        Self {
            settings: names(&description.settings),
            environment: names(&description.environment),
            components: description
                .components
                .iter()
                .map(|component| (component.name.as_str(), names(&component.fields)))
                .collect(),
            systems: systems.collect(),
        }
    }

    /// A third party's library is the same as it was, even if it has a standard module's name.
    fn of(plugin: &'a Plugin) -> Self {
        let (then, now) = (Self::standard(&plugin.description().name), Self::in_full(plugin.description()));
        let has_grown =
            !then.systems.is_empty() && then.systems.iter().all(|(name, _)| now.switches_of(name).is_some());
        if plugin.is_standard() || has_grown { then } else { now }
    }

    fn switches_of(&self, system: &str) -> Option<&[&'a str]> {
        self.systems.iter().find(|(name, _)| *name == system).map(|(_, switches)| &switches[..])
    }
}

/// The fields in the order of version 1's tables.
fn old_columns<'a>(model: &'a Model, declared: &[Declared]) -> Vec<&'a Column> {
    let (tables, common) = (&model.tables, Declared::standard("sunkeel"));
    let enabled: Vec<usize> =
        model.modules.iter().filter(|module| module.enabled).map(|module| module.position).collect();
    let off = (0..declared.len()).filter(|position| !enabled.contains(position));
    let in_order: Vec<&Declared> =
        [&common].into_iter().chain(enabled.iter().copied().chain(off).map(|position| &declared[position])).collect();

    let mut lists: Vec<(Option<usize>, Vec<&str>)> =
        vec![(tables.single("environment"), in_order.iter().flat_map(|module| module.environment.clone()).collect())];
    lists.extend(
        declared
            .iter()
            .enumerate()
            .map(|(position, module)| (Some(crate::model::Tables::of_plugin(position)), module.settings.clone())),
    );
    for (component, fields) in in_order.iter().flat_map(|module| &module.components) {
        let table = tables.component(component);
        match lists.iter_mut().find(|(known, _)| *known == table) {
            Some((_, known)) => known.extend(fields),
            None => lists.push((table, fields.clone())),
        }
    }
    lists.extend(model.inputs.iter().map(|input| (tables.single(&input.name), vec!["offset", "scale"])));

    let mut columns = Vec::new();
    for (table, fields) in lists.iter().filter_map(|(table, fields)| Some((&tables.tables[(*table)?], fields))) {
        let firsts = fields.iter().enumerate().filter(|&(index, field)| !fields[..index].contains(field));
        columns.extend(firsts.filter_map(|(_, field)| Some(&table.columns[table.find(field)?])));
    }
    columns
}

/// The parameters in today's layout, and how many of the old ones are fields.
fn new_parameters(model: &Model, declared: &[Declared], old: &v1::Parameters) -> Option<(Parameters, usize)> {
    let (values, directions) = (model.layout.initial[model.layout.states..].to_vec(), model.direction_count());
    let (mut new, mut count) = (Parameters { tangents: vec![0.0; values.len() * directions], values }, 0);
    for column in old_columns(model, declared) {
        let mut places: Vec<usize> = parameters::places_of(model, column).collect();
        places.sort_unstable();
        for place in places {
            new.values[place] = *old.values.get(count)?;
            new.tangents[place * directions..][..directions]
                .copy_from_slice(old.tangents.get(count * directions..(count + 1) * directions)?);
            count += 1;
        }
    }
    Some((new, count))
}

/// `None` if it is of another model.
pub(super) fn from_v1(model: &Model, old: &v1::Run) -> Option<v2::Run> {
    let (progress, memory) = (old.progress, &old.progress.memory);
    let declared: Vec<Declared> = model.plugins.iter().map(Declared::of).collect();
    let old_switches =
        |system: &System| declared[model.modules[system.module].position].switches_of(&model.described(system).on.name);
    let systems: Vec<usize> =
        (0..model.systems.len()).filter(|&system| old_switches(&model.systems[system]).is_some()).collect();
    let had_run = |&module: &usize| {
        model.modules[module].enabled || systems.iter().any(|&system| model.systems[system].module == module)
    };
    let modules: Vec<&str> =
        (0..model.modules.len()).filter(had_run).map(|module| model.modules[module].name()).collect();
    let group = |&(system, index): &v1::Group| Some(v2::Group::of(model, (*systems.get(system)?, index)));
    let cause = |cause: &v1::Cause| v2::Cause { kind: cause.kind, message: cause.message.clone() };
    let (new, fields) = new_parameters(model, &declared, old.parameters)?;

    let (mut switches, mut functions) = (Vec::new(), Vec::new());
    for (&index, system) in systems.iter().map(|index| (index, &model.systems[*index])) {
        for &name in old_switches(system)? {
            let numbers = functions.len()..functions.len() + system.groups;
            switches.push(v2::Switch {
                first_group: v2::Group::of(model, (index, 0)),
                name: name.into(),
                sides: old.parameters.values[fields..].get(numbers.clone())?.to_vec(),
                values: progress.levels.get(numbers)?.to_vec(),
            });
            functions.extend(
                (0..system.groups).map(|group| v2::Function::Switch(v2::Group::of(model, (index, group)), name.into())),
            );
        }
    }
    if fields + functions.len() != old.parameters.values.len() {
        return None;
    }
    let watch = |(&value, &side): (&f64, &i8)| v2::Watch {
        value,
        side: side.signum(),
        is_at_level: side.abs() == 2,
        offset: 0.0,
    };
    let watches: Vec<v2::Watch> = progress.levels[functions.len()..].iter().zip(&progress.sides).map(watch).collect();
    functions.extend((0..watches.len()).map(v2::Function::Watch));
    let paces = progress.chatter.iter().map(|(&function, pace)| {
        let &v1::Chatter { count, block_began, last_block, shrinking, longest } = pace;
        Some((
            functions.get(function)?.clone(),
            v2::Pace { count, block_began, last_block, shrinking, longest, last: block_began },
        ))
    });

    let periodic =
        model.systems.iter().enumerate().filter(|(_, system)| system.has(Role::Update)).flat_map(|(index, system)| {
            system.period.iter().flat_map(move |map| {
                map.slots(system.groups).enumerate().map(move |(group, slot)| ((index, group), slot))
            })
        });
    let no_tangents = vec![0.0; model.direction_count()];
    let samplers = periodic.zip(&progress.ticks).map(|((group, slot), &next)| {
        let period = *new.values.get(slot.checked_sub(model.layout.states)?)?;
        Some(v2::Sampler {
            group: v2::Group::of(model, group),
            anchor: (model.start, no_tangents.clone()),
            period: (period, no_tangents.clone()),
            next,
        })
    });
    let outages = progress.faults.groups.iter().flat_map(|(failed, outages)| {
        outages.iter().map(move |outage| {
            Some(v2::Outage {
                group: group(failed)?,
                from: outage.from,
                until: outage.until,
                cause: cause(&outage.cause),
            })
        })
    });
    let lost = progress.faults.modules.iter().map(|(&module, (from, why))| {
        Some(v2::LostModule { module: (*modules.get(module)?).into(), from: *from, cause: cause(why) })
    });
    let history = [
        ("slopes", &memory.shape),
        ("polynomial", &memory.shape),
        ("jacobian", &memory.jacobian),
        ("contraction", &vec![memory.contraction]),
    ];

    Some(v2::Run {
        number: progress.run,
        has_begun: progress.started,
        outcome: progress.outcome.clone().map(|outcome| match outcome {
            v1::Outcome::Completed => v2::Outcome::Completed,
            v1::Outcome::Stopped(event) => v2::Outcome::Stopped(event),
            v1::Outcome::Failed(reason) if reason.contains(OUT_OF_STEPS) => v2::Outcome::OutOfSteps,
            v1::Outcome::Failed(reason) => v2::Outcome::Failed(reason),
        }),
        time: progress.time,
        clock_origin: 0.0,
        clock_reading: progress.time,
        state: progress.state.clone(),
        parameters: parameters::save(model, &new),
        time_shift: Vec::new(),
        integrator: v2::Integrator {
            steps: progress.steps,
            rejected: progress.rejected,
            last_step: progress.last_step,
            step_began: progress.step_began,
            next_step: memory.step,
            last_accepted: memory.last,
            was_rejected: memory.rejected,
            has_jumped: false,
            rates: memory.rates.clone(),
            stiffness_count: memory.strain,
            steps_without_derivatives: 0,
            history: history.into_iter().map(|(name, numbers)| (name.into(), numbers.clone())).collect(),
        },
        schedule: v2::Schedule {
            timed_passed: progress.timed,
            samplers: samplers.collect::<Option<_>>()?,
            rows_made: progress.rows,
            last_row: progress.last_row,
        },
        crossings: v2::Crossings { switches, watches },
        jumps: v2::Jumps {
            firings: vec![0; model.rules.len()],
            paces: paces.collect::<Option<_>>()?,
            turned_back: Vec::new(),
            raised: progress
                .raised
                .iter()
                .map(|(raiser, event)| Some((group(raiser)?, event.clone())))
                .collect::<Option<_>>()?,
        },
        faults: v2::Faults {
            outages: outages.collect::<Option<_>>()?,
            lost: lost.collect::<Option<_>>()?,
            left_out: old
                .health
                .masked
                .iter()
                .map(|(failed, why)| Some((group(failed)?, cause(why))))
                .collect::<Option<_>>()?,
            culprits: progress.search.culprits.iter().map(group).collect::<Option<_>>()?,
            suspect_time: progress.search.suspect,
            natural_step: progress.search.natural_step,
            last_change: progress.search.last_change,
            flicker: progress.search.flicker,
        },
        parts: v2::Parts { keeps_common_step: true, ..Default::default() },
        has_warned_of_stiffness: !progress.warnings.is_empty(),
        warnings: progress.warnings.clone(),
        diagnostic_columns: progress.diagnostics.clone(),
        calls: old.calls,
        evaluations: old.evaluations,
        stage_seconds: old.profile.stages,
        module_seconds: modules
            .iter()
            .zip(&old.profile.modules)
            .map(|(&name, &seconds)| (name.into(), seconds))
            .collect(),
    })
}
