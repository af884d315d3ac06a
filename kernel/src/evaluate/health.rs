//! The careful evaluation: it leaves out the groups that have failed, and finds who fails now.

use super::aggregate::all_finite;
use super::task::Task;
use super::workspace::Workspace;
use crate::plugin::Role;
use crate::{Beacon, FaultKind, SkippedCall};
use std::collections::BTreeMap;
use std::ops::Range;
use sunkeel_sdk::abi::report;

/// A state this large has overflowed: its cube is not finite. What a module makes of it is not the module's fault.
const OVERFLOWED: f64 = 1e100;

/// One group of one system.
pub(crate) type GroupId = (usize, usize);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cause {
    pub kind: FaultKind,
    pub message: String,
}

/// Who is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    /// For this step.
    pub masked: BTreeMap<GroupId, Cause>,
    /// Modules, for the rest of the run.
    pub lost: BTreeMap<usize, Cause>,
}

impl Health {
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.masked.is_empty() && self.lost.is_empty()
    }
}

/// A group that was not left out, and failed.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub group_id: GroupId,
    pub cause: Cause,
    pub time: f64,
    pub severity: Severity,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Severity {
    /// Costs the group one step.
    Passing,
    /// The module will not start from these values.
    Refusal,
    /// Costs the module the run, unless a shorter step avoids it.
    Lasting,
    /// Costs the module the run.
    Conclusive,
    /// Ends the run, because of the state under this key of the system.
    Halt(String),
    /// Ends the run, because of the state in this slot.
    Overflow(usize),
}

/// The working space of a careful evaluation.
#[derive(Default)]
pub(super) struct Diagnosis {
    pub found: Vec<Failure>,
    /// The system whose derivative was last found not finite, and taken as zero.
    pub singular: Option<usize>,
    /// For the system in hand, the groups that are left out.
    out: Vec<bool>,
    /// The slots whose provider has failed, and why.
    invalid: BTreeMap<usize, Cause>,
}

/// What an evaluation is told.
#[derive(Clone, Copy)]
pub(super) struct Instructions<'a> {
    pub task: Task,
    pub health: &'a Health,
    pub beacon: &'a Beacon,
    pub evaluation: u64,
    /// The calls that must fail instead of being made.
    pub skip_list: &'a [SkippedCall],
}

impl Diagnosis {
    pub fn run(&mut self, workspace: &mut Workspace, instructions: Instructions, mut after: impl FnMut(usize, Role)) {
        self.invalid.clear();
        workspace.inbox.take();
        workspace.fresh = 0;
        for index in 0..workspace.programs[instructions.task as usize].calls.len() {
            let call = &workspace.programs[instructions.task as usize].calls[index];
            let (system, role) = (call.system, call.role);
            let module_cause = self.leave_out(workspace, system, instructions);
            workspace.gather(system);
            let mut first = 0;
            while let Some(skipped) = self.out[first..].iter().position(|&out| !out) {
                first += skipped;
                let end = first + self.out[first..].iter().take_while(|&&out| !out).count();
                self.call(workspace, index, first..end, instructions);
                first = end;
            }
            self.void_outputs(workspace, system, role, module_cause, instructions.health);
            if role == Role::Provide {
                workspace.scatter(system);
            }
            after(system, role);
        }
    }

    /// Marks the groups that must not be called. Gives the cause if that is the whole module.
    fn leave_out(&mut self, workspace: &Workspace, index: usize, instructions: Instructions) -> Option<Cause> {
        let system = &workspace.model.systems[index];
        let name = workspace.model.modules[system.module].name();
        let mut module_cause = instructions.health.lost.get(&system.module).cloned();
        let skip_list = instructions
            .skip_list
            .iter()
            .find(|casualty| casualty.evaluation == instructions.evaluation && casualty.module == name);
        if let (None, Some(casualty)) = (&module_cause, skip_list) {
            let cause = Cause { kind: casualty.kind, message: casualty.message.clone() };
            let severity = if casualty.conclusive { Severity::Conclusive } else { Severity::Lasting };
            let time = workspace.slot(workspace.model.layout.time())[workspace.width - 1];
            self.found.push(Failure { group_id: (index, 0), cause: cause.clone(), time, severity });
            module_cause = Some(cause);
        }
        self.out.clear();
        self.out.resize(system.groups, module_cause.is_some());
        for (&(_, group), _) in instructions.health.masked.range((index, 0)..(index + 1, 0)) {
            self.out[group] = true;
        }
        if self.invalid.is_empty() {
            return module_cause;
        }
        for group in 0..system.groups {
            if let Some(cause) = system.inputs.iter().find_map(|map| self.invalid.get(&map.at(group))).cloned() {
                self.fail(workspace, index, group * workspace.width + workspace.width - 1, cause, Severity::Passing);
            }
        }
        module_cause
    }

    fn call(&mut self, workspace: &mut Workspace, index: usize, groups: Range<usize>, instructions: Instructions) {
        let lanes = groups.start * workspace.width..groups.end * workspace.width;
        let call = &workspace.programs[instructions.task as usize].calls[index];
        let (system, role) = (call.system, call.role);
        instructions.beacon.show(instructions.evaluation << Beacon::MARK_BITS | call.mark);
        let is_plain = call.is_plain;
        let mut status = workspace.run_lanes(instructions.task, index, lanes.clone());
        if is_plain && status == 0 && !workspace.inbox.has_failure() {
            status = workspace.take_differences(instructions.task, index, lanes.clone());
        }
        instructions.beacon.leave();

        let reports = workspace.inbox.take_failures();
        if status != 0 && reports.is_empty() {
            let cause = Cause { kind: FaultKind::Error, message: format!("it returned the status {status}") };
            groups.for_each(|group| {
                self.fail(workspace, system, (group + 1) * workspace.width - 1, cause.clone(), Severity::Passing)
            });
        }
        for report in reports {
            let kind = if report.kind == report::PANIC { FaultKind::Panic } else { FaultKind::Error };
            let severity = match (report.kind, role) {
                (report::HALT, _) => Severity::Halt(report.name),
                (report::ERROR, Role::CheckStart) => Severity::Refusal,
                _ => Severity::Passing,
            };
            self.fail(workspace, system, report.lane, Cause { kind, message: report.text }, severity);
        }
        for column in 0..workspace.model.systems[system].outputs(role).len() {
            let first = workspace.sites[system].outputs[role as usize][column];
            let is_sound = |value: f64| if role == Role::MaxStep { value > 0.0 } else { value.is_finite() };
            for lane in lanes.clone() {
                let value = workspace.values[first + lane];
                if !is_sound(value) && !self.out[lane / workspace.width] {
                    let (cause, severity) = non_finite(workspace, system, role, column, lane, value);
                    self.fail(workspace, system, lane, cause, severity);
                }
            }
            // Asking for derivatives must not change the run, so one that does not exist is no fault.
            if workspace.is_dual() && !all_finite(&workspace.tangents[first..][lanes.clone()]) {
                for lane in
                    lanes.clone().filter(|&lane| !workspace.tangents[first + lane].is_finite()).collect::<Vec<_>>()
                {
                    workspace.tangents[first + lane] = 0.0;
                    if !self.out[lane / workspace.width] {
                        self.singular = Some(system);
                    }
                }
            }
        }
    }

    fn fail(&mut self, workspace: &Workspace, system: usize, lane: usize, cause: Cause, severity: Severity) {
        let group = lane / workspace.width;
        if !std::mem::replace(&mut self.out[group], true) {
            let time = workspace.slot(workspace.model.layout.time())[lane % workspace.width];
            self.found.push(Failure { group_id: (system, group), cause, time, severity });
        }
    }

    /// A group that is left out adds no rates, and its other outputs are NaN.
    fn void_outputs(
        &mut self,
        workspace: &mut Workspace,
        index: usize,
        role: Role,
        module_cause: Option<Cause>,
        health: &Health,
    ) {
        let system = &workspace.model.systems[index];
        for group in (0..system.groups).filter(|&group| self.out[group]) {
            for (column, map) in system.outputs(role).iter().enumerate() {
                let first = workspace.sites[index].outputs[role as usize][column] + group * workspace.width;
                workspace.values[first..][..workspace.width].fill(if role == Role::Rates { 0.0 } else { f64::NAN });
                workspace.tangents.get_mut(first..first + workspace.width).unwrap_or_default().fill(0.0);
                if role == Role::Provide {
                    let found = || {
                        self.found
                            .iter()
                            .rfind(|failure| failure.group_id == (index, group))
                            .map(|failure| &failure.cause)
                    };
                    let kind = module_cause
                        .as_ref()
                        .or(health.masked.get(&(index, group)))
                        .or_else(found)
                        .map_or(FaultKind::Error, |cause| cause.kind);
                    let message = format!(
                        "it reads a quantity of `{}`, which failed",
                        workspace.model.modules[system.module].name()
                    );
                    self.invalid.insert(map.at(group), Cause { kind, message });
                }
            }
        }
    }
}

fn non_finite(
    workspace: &Workspace,
    index: usize,
    role: Role,
    column: usize,
    lane: usize,
    value: f64,
) -> (Cause, Severity) {
    let (system, group) = (&workspace.model.systems[index], lane / workspace.width);
    let described = workspace.model.described(system);
    let key = |columns: &[sunkeel_sdk::description::Column]| {
        let mut keys = columns.iter().flat_map(|port| std::iter::repeat_n(&port.key, port.width));
        keys.nth(column).cloned().unwrap_or_default()
    };
    let what = match role {
        Role::Rates => format!("rate of {}", key(&described.rates)),
        Role::Provide | Role::Start => key(&described.provides),
        Role::Update => format!("next {}", key(&described.updates)),
        Role::Reset => format!("reset of {}", key(&described.resets)),
        Role::MaxStep => "limit on the step".into(),
        _ => format!("switch {}", described.switches[column]),
    };
    let message = format!("its {what} is {value}, with {}", describe_inputs(workspace, index, lane));
    let is_wild = |&slot: &usize| {
        let value = workspace.slot(slot)[lane % workspace.width];
        slot < workspace.model.layout.states && (value.is_nan() || value.abs() > OVERFLOWED)
    };
    let severity =
        system.inputs.iter().map(|map| map.at(group)).find(is_wild).map_or(Severity::Passing, Severity::Overflow);
    (Cause { kind: FaultKind::NonFinite, message }, severity)
}

/// What one lane was given, as `key = value` for each input.
fn describe_inputs(workspace: &Workspace, system: usize, lane: usize) -> String {
    const MOST_LISTED: usize = 16;
    let mut offsets = workspace.sites[system].inputs.iter();
    let inputs = &workspace.model.described(&workspace.model.systems[system]).inputs;
    let listed = inputs.iter().take(MOST_LISTED).map(|input| {
        let numbers: Vec<f64> =
            offsets.by_ref().take(input.width).map(|offset| workspace.values[offset + lane]).collect();
        match numbers[..] {
            [number] => format!("{} = {number:?}", input.key),
            _ => format!("{} = {numbers:?}", input.key),
        }
    });
    let listed = listed.collect::<Vec<_>>().join(", ");
    if listed.is_empty() { "no inputs".into() } else { listed }
}
