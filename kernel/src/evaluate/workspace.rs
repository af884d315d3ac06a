//! A workspace: room for one snapshot of the model in `width` copies, and the calls that evaluate it.
//!
//! Copy `k` of slot `s` is at `s * width + k`, and lane `g * width + k` of a system is copy `k` of its group `g`. Columns
//! whose slots are consecutive are handed to modules in place, and the rest are gathered. All pointers are made once.
#![allow(unsafe_code)]

use super::aggregate::Planes;
use super::arena::{Arena, LINE};
use super::call::{Call, Columns};
use super::reports::{Inbox, NearFlag, Report, Sender, receive};
use super::task::Task;
use crate::Beacon;
use crate::model::{Map, Model, System};
use crate::plugin::{Entry, Role};
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use sunkeel_sdk::abi::{Batch, BatchRef};

pub(crate) struct Workspace {
    pub(super) model: Arc<Model>,
    pub(super) width: usize,
    pub(super) values: Arena,
    /// Laid out as `values`; empty unless the workspace is dual.
    pub(super) tangents: Arena,
    pub(super) planes: Planes,
    pub(super) sites: Vec<Site>,
    pub(super) programs: Vec<Program>,
    pub(super) inbox: Arc<Inbox>,
    /// The tasks, as bits, whose time_only providers have run at the present times.
    pub(super) fresh: u16,
    /// Computed numbers whose tangents get 1 added, each with its provider and its place in the arena.
    pub(super) perturbations: Vec<(usize, usize)>,
}

// SAFETY: its pointers lead into its own arenas and into the model that it keeps alive.
unsafe impl Send for Workspace {}

/// Where one system's columns are.
pub(super) struct Site {
    pub lanes: usize,
    pub inputs: Vec<usize>,
    pub outputs: [Vec<usize>; Role::WITH_OUTPUTS],
    /// The inputs that are copied at every evaluation, and those that are copied only when parameters change.
    moving: Vec<usize>,
    still: Vec<usize>,
    /// The number of each lane's group. Batches point at it.
    pub groups: Vec<Cell<u32>>,
}

#[derive(Default)]
pub(super) struct Program {
    pub calls: Vec<Call>,
    /// How many of the first calls are time_only providers.
    pub time_only: usize,
    /// The same calls, if they all add rates from columns that are in place.
    direct: Option<Vec<DirectCall>>,
}

/// What a [`Call`] needs on the shortest path, laid side by side in memory. The `rk4-month` benchmark shows the gain.
struct DirectCall {
    entry: Entry,
    batch: Batch,
    mark: u64,
}

impl Workspace {
    pub(super) fn new(model: &Arc<Model>, width: usize, dual: bool, tasks: &[Task], near: &NearFlag) -> Self {
        let layout = &model.layout;
        let mut length = layout.slots() * width;
        let mut reserve = |count: usize| {
            let offset = if count < LINE { length } else { length.next_multiple_of(LINE) };
            length = offset + count;
            offset
        };
        let planes = Planes::new(model, width, &mut reserve);
        let moves = |slot: usize| slot < layout.states || model.is_evaluated(slot as u32);
        let sites = model.systems.iter().enumerate().map(|(index, system)| {
            let lanes = system.groups * width;
            let mut place =
                |map: &Map| if let Map::Run(first) = map { *first as usize * width } else { reserve(lanes) };
            let inputs = system.inputs.iter().map(&mut place).collect();
            let mut outputs: [Vec<usize>; Role::WITH_OUTPUTS] = Default::default();
            outputs[Role::Provide as usize] = system.outputs(Role::Provide).iter().map(&mut place).collect();
            outputs[Role::Rates as usize] =
                (0..system.outputs(Role::Rates).len()).map(|column| planes.column(index, column)).collect();
            for role in [Role::Start, Role::Switches, Role::Update, Role::Reset, Role::MaxStep] {
                outputs[role as usize] = system.outputs(role).iter().map(|_| reserve(lanes)).collect();
            }
            let gathered = (0..system.inputs.len()).filter(|&column| !matches!(system.inputs[column], Map::Run(_)));
            let (moving, still) = gathered.partition(|&column| system.inputs[column].slots(system.groups).any(moves));
            let groups = (0..lanes).map(|lane| Cell::new(system.group_number(lane / width))).collect();
            Site { lanes, inputs, outputs, moving, still, groups }
        });
        let sites = sites.collect();
        let (values, tangents) = (Arena::new(length), Arena::new(if dual { length } else { 0 }));
        let (programs, perturbations, inbox) = (Vec::new(), Vec::new(), Arc::new(Inbox::new(near)));
        let mut workspace = Self {
            model: model.clone(),
            width,
            values,
            tangents,
            planes,
            sites,
            programs,
            inbox,
            fresh: 0,
            perturbations,
        };
        workspace.programs = Task::ALL
            .map(|task| if tasks.contains(&task) { workspace.program(task) } else { Program::default() })
            .into();
        workspace
    }

    fn program(&self, task: Task) -> Program {
        let steps = task.calls(&self.model);
        let time_only = steps
            .iter()
            .take_while(|&&(system, role)| role == Role::Provide && self.model.systems[system].time_only)
            .count();
        let calls: Vec<Call> = steps.into_iter().filter_map(|(system, role)| self.call(task, system, role)).collect();
        let direct = calls.iter().map(|call| {
            let entry = call.entry.filter(|_| call.role == Role::Rates && !call.gathers)?;
            Some(DirectCall { entry, batch: call.batch, mark: call.mark })
        });
        Program { direct: direct.collect(), calls, time_only }
    }

    /// `None` for an optional function that the module does not have.
    fn call(&self, task: Task, index: usize, role: Role) -> Option<Call> {
        let (system, site) = (&self.model.systems[index], &self.sites[index]);
        let module = &self.model.modules[system.module];
        let instance = module.instance.as_ref().ok();
        let general = instance.and_then(|instance| instance.entry(role));
        if instance.is_some() && general.is_none() || self.is_dual() && role == Role::CheckStart {
            return None;
        }
        let special = instance.and_then(|instance| match (self.is_dual(), role) {
            (true, _) => instance.dual_entry(role).filter(|_| self.model.described(system).derivatives),
            (false, Role::Rates) => instance.direct_entry(system.index, site.lanes),
            (false, _) => None,
        });
        let has_tangents = self.is_dual() && special.is_some();
        let outputs = site.outputs.get(role as usize).map_or(&[][..], Vec::as_slice);
        let point = |arena: &Arena, offsets: &[usize], wanted: bool| {
            offsets.iter().filter(|_| wanted).map(|&offset| arena.pointer(offset)).collect()
        };
        let columns = Columns([
            point(&self.values, &site.inputs, true),
            point(&self.values, outputs, true),
            point(&self.tangents, &site.inputs, has_tangents),
            point(&self.tangents, outputs, has_tangents),
        ]);
        let committed = role != Role::Provide && matches!(task, Task::Events | Task::Diagnostics);
        #[expect(
            clippy::arc_with_non_send_sync,
            reason = "unlike a `Box`, it can be moved while a raw pointer into it lives"
        )]
        let sender =
            Arc::new(Sender { inbox: Arc::as_ptr(&self.inbox), system: index, first: 0, lanes: site.lanes, committed });
        let mut batch = Batch {
            size: size_of::<Batch>(),
            system: system.index,
            lanes: site.lanes,
            committed: committed.into(),
            group: site.groups.as_ptr().cast(),
            inputs: std::ptr::null(),
            outputs: std::ptr::null(),
            input_tangents: std::ptr::null(),
            output_tangents: std::ptr::null(),
            context: Arc::as_ptr(&sender).cast(),
            report: receive,
        };
        columns.bind(&mut batch);
        Some(Call {
            entry: special.or(general),
            general: if has_tangents { special } else { general },
            batch,
            mark: Beacon::mark(module.position, role),
            gathers: !site.moving.is_empty(),
            scatters: role == Role::Provide && system.outputs(role).iter().any(|map| !matches!(map, Map::Run(_))),
            written: joined(outputs, site.lanes),
            role,
            system: index,
            is_plain: self.is_dual() && !has_tangents,
            columns,
            sender,
        })
    }

    pub fn is_dual(&self) -> bool {
        !self.tangents.is_empty()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Takes in the parameters, and their tangents unless those are empty.
    pub fn load(&mut self, parameters: &[f64], tangents: &[f64]) {
        let start = self.model.layout.states * self.width;
        if self.width == 1 {
            self.values[start..][..parameters.len()].copy_from_slice(parameters);
        } else {
            self.values[start..]
                .chunks_exact_mut(self.width)
                .zip(parameters)
                .for_each(|(copies, &value)| copies.fill(value));
        }
        if self.is_dual() {
            let seeds = &mut self.tangents[start..][..parameters.len() * self.width];
            if tangents.is_empty() { seeds.fill(0.0) } else { seeds.copy_from_slice(tangents) }
        }
        self.note_new_parameters();
    }

    pub(super) fn note_new_parameters(&mut self) {
        for (system, site) in self.model.systems.iter().zip(&self.sites) {
            gather(&mut self.values, self.width, system, site, &site.still);
            gather(&mut self.tangents, self.width, system, site, &site.still);
        }
        self.fresh = 0;
    }

    /// Stages 1 and 2, when all is well. False as soon as anything is not, and then the caller must look closer.
    #[inline(always)]
    pub fn run(&mut self, task: Task, beacon: &Beacon, evaluation: u64) -> bool {
        let Some(calls) = &self.programs[task as usize].direct else {
            return self.run_and_tell(task, beacon, evaluation, |_, _| ());
        };
        let mut status = 0;
        for DirectCall { entry, batch, mark } in calls {
            beacon.show(evaluation << Beacon::MARK_BITS | mark);
            // SAFETY: as in `Call::run`. The batch points into this workspace, which is borrowed mutably.
            status |= unsafe { (entry.evaluate)(entry.instance, BatchRef::new(batch)) };
        }
        beacon.leave();
        status == 0 && !self.inbox.has_failure()
    }

    /// The same, telling `after` of each call.
    #[inline(never)]
    pub fn run_and_tell(
        &mut self,
        task: Task,
        beacon: &Beacon,
        evaluation: u64,
        mut after: impl FnMut(usize, Role),
    ) -> bool {
        let program = &self.programs[task as usize];
        let skipped = if self.fresh & task.bit() == 0 { 0 } else { program.time_only };
        self.fresh |= task.bit();
        let mut status = 0;
        for call in program.calls.iter().skip(skipped) {
            if call.gathers {
                let site = &self.sites[call.system];
                gather(&mut self.values, self.width, &self.model.systems[call.system], site, &site.moving);
            }
            beacon.show(evaluation << Beacon::MARK_BITS | call.mark);
            // SAFETY: the columns are this workspace's, which is borrowed mutably.
            status |= unsafe { call.run() };
            if call.role != Role::Rates
                && (status != 0
                    || self.inbox.has_failure()
                    || !finish(&mut self.values, self.width, &self.model, &self.sites, call))
            {
                status = 1;
                break;
            }
            after(call.system, call.role);
        }
        beacon.leave();
        status == 0 && !self.inbox.has_failure()
    }

    /// As [`Workspace::run`], with tangents. False too if a tangent is not finite, or must come from differences.
    pub fn run_dual(&mut self, task: Task, beacon: &Beacon, evaluation: u64) -> bool {
        let (calls, width) = (&self.programs[task as usize].calls, self.width);
        if !self.perturbations.is_empty() || calls.iter().any(|call| call.is_plain) {
            return false;
        }
        let is_sound = calls.iter().all(|call| {
            let (system, site) = (&self.model.systems[call.system], &self.sites[call.system]);
            if call.gathers {
                gather(&mut self.values, width, system, site, &site.moving);
                gather(&mut self.tangents, width, system, site, &site.moving);
            }
            beacon.show(evaluation << Beacon::MARK_BITS | call.mark);
            // SAFETY: the columns are this workspace's, which is borrowed mutably.
            let status = unsafe { call.run() };
            status == 0
                && !self.inbox.has_failure()
                && finish(&mut self.values, width, &self.model, &self.sites, call)
                && finish(&mut self.tangents, width, &self.model, &self.sites, call)
        });
        beacon.leave();
        is_sound
    }

    /// Runs some lanes of one call of a task.
    pub(super) fn run_lanes(&mut self, task: Task, call: usize, lanes: Range<usize>) -> u32 {
        // SAFETY: the columns are this workspace's, which is borrowed mutably.
        unsafe { self.programs[task as usize].calls[call].run_lanes(lanes) }
    }

    /// Copies a system's moving inputs into its columns.
    pub(super) fn gather(&mut self, system: usize) {
        let (site, system) = (&self.sites[system], &self.model.systems[system]);
        gather(&mut self.values, self.width, system, site, &site.moving);
        gather(&mut self.tangents, self.width, system, site, &site.moving);
    }

    /// Copies a provider's columns to their slots.
    pub(super) fn scatter(&mut self, index: usize) {
        let (site, system) = (&self.sites[index], &self.model.systems[index]);
        scatter(&mut self.values, self.width, system, site);
        scatter(&mut self.tangents, self.width, system, site);
        for &(_, at) in self.perturbations.iter().filter(|&&(provider, _)| provider == index) {
            self.tangents[at] += 1.0;
        }
    }

    /// The copies of one slot.
    pub fn slot(&self, slot: usize) -> &[f64] {
        &self.values[slot * self.width..][..self.width]
    }

    pub fn slot_tangents(&self, slot: usize) -> &[f64] {
        &self.tangents[slot * self.width..][..self.width]
    }

    /// One output column of a system, for all its lanes.
    pub fn output(&self, system: usize, role: Role, column: usize) -> &[f64] {
        &self.values[self.output_range(system, role, column)]
    }

    pub fn output_tangents(&self, system: usize, role: Role, column: usize) -> &[f64] {
        &self.tangents[self.output_range(system, role, column)]
    }

    fn output_range(&self, system: usize, role: Role, column: usize) -> Range<usize> {
        let site = &self.sites[system];
        let first = site.outputs[role as usize][column];
        first..first + site.lanes
    }

    /// For each copy, the shortest of the steps that [`Task::StepLimit`] gave. A group that failed sets no limit.
    pub fn step_limits(&self, limits: &mut [f64]) {
        limits.fill(f64::INFINITY);
        for call in self.programs[Task::StepLimit as usize].calls.iter().filter(|call| call.role == Role::MaxStep) {
            for copies in self.output(call.system, Role::MaxStep, 0).chunks_exact(self.width) {
                limits.iter_mut().zip(copies).for_each(|(limit, &allowed)| *limit = limit.min(allowed));
            }
        }
    }

    /// The events or diagnostics of the last evaluation.
    pub fn take_reports(&self) -> Vec<Report> {
        self.inbox.take()
    }
}

fn joined(offsets: &[usize], length: usize) -> Vec<Range<usize>> {
    let neighbours = offsets.chunk_by(|one, next| one + length == *next);
    neighbours.map(|offsets| offsets[0]..offsets[0] + offsets.len() * length).collect()
}

/// Whether a call's outputs are finite. A provider's then go to their slots.
#[inline(always)]
pub(super) fn finish(values: &mut [f64], width: usize, model: &Model, sites: &[Site], call: &Call) -> bool {
    let is_sound = |columns: &[f64]| match call.role {
        Role::MaxStep => columns.iter().all(|&limit| limit > 0.0),
        _ => super::aggregate::all_finite(columns),
    };
    let finite = call.written.iter().all(|columns| is_sound(&values[columns.clone()]));
    if finite && call.scatters {
        scatter(values, width, &model.systems[call.system], &sites[call.system]);
    }
    finite
}

#[inline(never)]
fn gather(arena: &mut [f64], width: usize, system: &System, site: &Site, columns: &[usize]) {
    if arena.is_empty() {
        return;
    }
    for &column in columns {
        let (slots, rest) = arena.split_at_mut(site.inputs[column]);
        match (&system.inputs[column], &mut rest[..site.lanes]) {
            (Map::List(list), lanes) if width == 1 => {
                lanes.iter_mut().zip(list).for_each(|(lane, &slot)| *lane = slots[slot as usize])
            }
            (&Map::Same(slot), lanes) if width == 1 => lanes.fill(slots[slot as usize]),
            (map, lanes) => {
                for (group, copies) in lanes.chunks_exact_mut(width).enumerate() {
                    copies.copy_from_slice(&slots[map.at(group) * width..][..width]);
                }
            }
        }
    }
}

fn scatter(arena: &mut [f64], width: usize, system: &System, site: &Site) {
    for (map, &offset) in system.outputs(Role::Provide).iter().zip(&site.outputs[Role::Provide as usize]) {
        if !matches!(map, Map::Run(_)) && !arena.is_empty() {
            for group in 0..system.groups {
                arena.copy_within(offset + group * width..offset + (group + 1) * width, map.at(group) * width);
            }
        }
    }
}
