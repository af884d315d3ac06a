//! Version 2. Parameters, systems and switches are known by name, so a later release can add others beside them.
//!
//! A time is a reading of the run's clock, unless it is a fault's or the run's `time`.

use crate::evaluate::{self, GroupId};
use crate::plugin::Role;
use crate::{FaultKind, Model};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// The ensemble member or the trial of a study.
    pub number: u64,
    pub has_begun: bool,
    pub outcome: Option<Outcome>,
    pub time: f64,
    pub clock_origin: f64,
    pub clock_reading: f64,
    /// By slot, each state followed by its derivatives.
    pub state: Vec<f64>,
    /// Those that are not as the scenario gives them.
    pub parameters: Vec<Parameter>,
    /// The derivatives of the time of the last jump, or of the end; empty if they are zero.
    pub time_shift: Vec<f64>,
    pub integrator: Integrator,
    pub schedule: Schedule,
    pub crossings: Crossings,
    pub jumps: Jumps,
    pub faults: Faults,
    #[serde(default)]
    pub parts: Parts,
    pub warnings: Vec<String>,
    pub has_warned_of_stiffness: bool,
    /// The module and the name of each diagnostic that has a column.
    pub diagnostic_columns: Vec<(String, String)>,
    /// The number of the last evaluation of any kind, and the count of those of the right-hand side.
    pub calls: u64,
    pub evaluations: u64,
    pub stage_seconds: [f64; 6],
    pub module_seconds: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Completed,
    Stopped(String),
    Failed(String),
    OutOfSteps,
}

/// One field, in all the rows where it is a parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub table: String,
    pub is_component: bool,
    pub field: String,
    /// Row by row. Empty if they are the scenario's, and the tangents if they are zero.
    pub values: Vec<f64>,
    pub tangents: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Integrator {
    pub steps: u64,
    pub rejected: u64,
    pub last_step: f64,
    pub step_began: f64,
    pub next_step: f64,
    /// The last accepted step's length, and the growth that its error allowed.
    pub last_accepted: Option<(f64, f64)>,
    pub was_rejected: bool,
    /// Whether the rates and the history are from before a jump.
    pub has_jumped: bool,
    pub rates: Vec<f64>,
    pub stiffness_count: u32,
    pub steps_without_derivatives: u32,
    /// The method's own.
    pub history: BTreeMap<String, Vec<f64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub timed_passed: usize,
    pub samplers: Vec<Sampler>,
    pub rows_made: u64,
    pub last_row: Option<f64>,
}

/// Update number `next` comes that many periods after the anchor. Each of those two is a value and its derivatives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampler {
    pub group: Group,
    pub anchor: (f64, Vec<f64>),
    pub period: (f64, Vec<f64>),
    pub next: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Crossings {
    pub switches: Vec<Switch>,
    pub watches: Vec<Watch>,
}

/// One switch of one system, in each of its groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Switch {
    pub first_group: Group,
    pub name: String,
    pub sides: Vec<f64>,
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Watch {
    pub value: f64,
    /// ±1, or 0 if it has no side yet.
    pub side: i8,
    pub is_at_level: bool,
    pub offset: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Function {
    Switch(Group, String),
    /// By its position among the scenario's watches.
    Watch(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Jumps {
    /// How often each of the scenario's events has fired.
    pub firings: Vec<u64>,
    pub paces: Vec<(Function, Pace)>,
    pub turned_back: Vec<(Function, f64)>,
    /// The events that modules raised at the last committed state.
    pub raised: Vec<(Group, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub count: u32,
    pub block_began: f64,
    pub last_block: f64,
    pub shrinking: u32,
    pub longest: f64,
    pub last: f64,
}

/// Whether the model's independent parts take their own steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parts {
    pub backlog: u64,
    pub steps_at_last_cut: u64,
    /// The length of the next window; 0 while there is a common step.
    pub window: f64,
    /// For each part, in the order of their first states.
    pub next_steps: Vec<f64>,
    pub keeps_common_step: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Faults {
    pub outages: Vec<Outage>,
    pub lost: Vec<LostModule>,
    /// The groups that the next step goes without, and those among them that fail at the state itself.
    pub left_out: Vec<(Group, Cause)>,
    pub culprits: Vec<Group>,
    pub suspect_time: Option<f64>,
    pub natural_step: f64,
    pub last_change: Option<f64>,
    pub flicker: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub group: Group,
    pub from: f64,
    pub until: f64,
    pub cause: Cause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LostModule {
    pub module: String,
    pub from: f64,
    pub cause: Cause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub kind: FaultKind,
    pub message: String,
}

impl From<&evaluate::Cause> for Cause {
    fn from(cause: &evaluate::Cause) -> Self {
        Self { kind: cause.kind, message: cause.message.clone() }
    }
}

impl From<&Cause> for evaluate::Cause {
    fn from(cause: &Cause) -> Self {
        Self { kind: cause.kind, message: cause.message.clone() }
    }
}

/// One group of one system.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub module: String,
    pub system: String,
    pub index: usize,
}

impl Group {
    pub fn of(model: &Model, (system, index): GroupId) -> Self {
        let system = &model.systems[system];
        Self {
            module: model.modules[system.module].name().into(),
            system: model.described(system).on.name.clone(),
            index,
        }
    }

    pub fn find(&self, model: &Model) -> Option<GroupId> {
        let position = model.systems.iter().position(|system| {
            let is_named =
                model.described(system).on.name == self.system && model.modules[system.module].name() == self.module;
            is_named && !system.has(Role::Start) && self.index < system.groups
        });
        position.map(|system| (system, self.index))
    }
}
