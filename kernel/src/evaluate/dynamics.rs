//! The differential equation of one run.
//!
//! With sensitivities, each state is followed by its derivative in every direction, so that slot `s` starts at
//! `s * stride`. Positions, velocities and the rest keep their order, and no method needs to know the difference.
//!
//! Every time here is a reading of the run's [clock](crate::events::Clock). Modules see it with the origin added.

use super::aggregate::blocks_are_finite;
use super::derivatives::Derivatives;
use super::equations::{Equations, Nodes, workspace_index};
use super::evaluator::{Evaluator, Failed};
use super::health::{GroupId, Health};
use super::pairs::Pairs;
use super::parameters::{Numbers, Parameters};
use super::reports::NearFlag;
use super::task::Task;
use super::workspace::Workspace;
use crate::model::{Slot, System};
use crate::plugin::Role;
use crate::{Model, Supervision};
use std::sync::Arc;

/// A workspace that is built on first use, and takes in the parameters whenever they have changed.
#[derive(Default)]
pub(super) struct LazyWorkspace {
    pub workspace: Option<Workspace>,
    pub is_current: bool,
}

impl LazyWorkspace {
    #[inline(always)]
    pub fn get(&mut self, build: impl FnOnce() -> Workspace, values: &[f64], tangents: &[f64]) -> &mut Workspace {
        let workspace = self.workspace.get_or_insert_with(build);
        if !std::mem::replace(&mut self.is_current, true) {
            workspace.load(values, tangents);
        }
        workspace
    }
}

pub(crate) struct Dynamics {
    pub model: Arc<Model>,
    pub evaluator: Evaluator,
    /// Of the right-hand side, each lane counted.
    pub evaluations: u64,
    /// 1 plus the number of directions.
    pub stride: usize,
    /// How many numbers are integrated, and how many of the first are positions.
    pub size: usize,
    pub positions: usize,
    /// The time at which the clock reads 0.
    pub origin: f64,
    /// Whether the state or the equations have jumped since the integrator last looked.
    pub has_jumped: bool,
    pub(super) time_slot: usize,
    pub(super) parameters: Parameters,
    /// How many times they have changed, and whether `single` has them as they are.
    pub(super) changes: u64,
    is_loaded: bool,
    /// For each drive, the piece of its table that this step is on.
    pub(super) pieces: Vec<usize>,
    pub(super) near: NearFlag,
    single: Workspace,
    nodes: [LazyWorkspace; 2],
    pub(super) derivatives: Derivatives,
    /// Room for the rates of an evaluation whose caller does not want them.
    unwanted_rates: Vec<f64>,
}

impl Dynamics {
    pub fn new(model: &Arc<Model>, supervision: Supervision) -> Self {
        let (layout, stride, near) = (&model.layout, 1 + model.direction_count(), NearFlag::default());
        let size = layout.states * stride;
        Self {
            model: model.clone(),
            evaluator: Evaluator::new(model.modules.len(), supervision),
            evaluations: 0,
            stride,
            size,
            positions: layout.second_order * stride,
            origin: 0.0,
            has_jumped: true,
            time_slot: layout.time(),
            parameters: Parameters::default(),
            changes: 0,
            is_loaded: false,
            pieces: vec![0; model.drives.len()],
            single: Workspace::new(model, 1, false, &Task::ALL, &near),
            near,
            nodes: Default::default(),
            derivatives: Derivatives::new(if stride > 1 { size } else { 0 }),
            unwanted_rates: Vec::new(),
        }
    }

    /// Begins the run of this number, with every module in good health.
    pub fn restart(&mut self, run: u64) {
        (self.evaluations, self.origin, self.has_jumped) = (0, 0.0, true);
        self.derivatives.moving_start = None;
        self.evaluator.restore(run, 0, &Health::default());
        self.evaluator.take_singular();
        self.near.lower();
    }

    /// Takes the scenario's own values, with no derivatives.
    pub fn load_initial(&mut self, state: &mut Vec<f64>) {
        let model = self.model.clone();
        let (states, values) = model.layout.initial.split_at(model.layout.states);
        state.clear();
        state.resize(self.size, 0.0);
        state.iter_mut().step_by(self.stride).zip(states).for_each(|(value, initial)| *value = *initial);
        let directions = self.stride - 1;
        let parameters = self.parameters_mut();
        values.clone_into(&mut parameters.values);
        parameters.tangents.clear();
        parameters.tangents.resize(values.len() * directions, 0.0);
    }

    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    #[inline(always)]
    pub fn parameter(&self, slot: Slot) -> f64 {
        self.parameters.values[slot as usize - self.model.layout.states]
    }

    pub fn parameter_tangents(&self, slot: Slot) -> &[f64] {
        &self.parameters.tangents[(slot as usize - self.model.layout.states) * (self.stride - 1)..][..self.stride - 1]
    }

    /// Any number of changes cost one pass over the model, in the next [`Dynamics::load_parameters`].
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.changes += 1;
        (self.is_loaded, self.has_jumped) = (false, true);
        self.nodes.iter_mut().for_each(|nodes| nodes.is_current = false);
        self.derivatives.note_new_parameters();
        &mut self.parameters
    }

    /// For changing states and parameters alike.
    pub fn numbers<'a>(&'a mut self, state: &'a mut [f64]) -> Numbers<'a> {
        let (states, stride) = (self.model.layout.states, self.stride);
        Numbers { state, parameters: self.parameters_mut(), states, stride }
    }

    /// Must come between a change of the parameters and the next use of [`Equations`] or [`Dynamics::workspace`].
    pub fn load_parameters(&mut self) {
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.single.load(&self.parameters.values, &[]);
        }
    }

    /// The piece of an input's table that a step from `time` runs through: the number of rows that lie before it.
    pub fn piece_from(&self, drive: usize, time: f64) -> usize {
        let is_forward = self.model.direction() > 0.0;
        let is_before = |row: f64| if is_forward { row - self.origin <= time } else { row - self.origin < time };
        self.model.drives[drive].rows_before(is_before, |slot| self.parameter(slot))
    }

    pub fn pieces(&self) -> &[usize] {
        &self.pieces
    }

    pub fn enter_piece(&mut self, drive: usize, piece: usize) {
        (self.pieces[drive], self.single.fresh) = (piece, 0);
    }

    /// Puts every input on the piece of its table that a step from `time` runs through.
    pub fn enter_pieces(&mut self, time: f64) {
        (0..self.pieces.len()).for_each(|drive| self.enter_piece(drive, self.piece_from(drive, time)));
    }

    /// Brings the driven numbers among [`Dynamics::parameters`] up to `time`. Evaluations never read those.
    pub fn publish_inputs(&mut self, time: f64) {
        for (drive, &piece) in self.model.drives.iter().zip(&self.pieces) {
            let value = drive.value(piece, time + self.origin, |slot| self.parameter(slot));
            self.parameters.values[drive.slot as usize - self.model.layout.states] = value;
        }
    }

    /// For an attempt that a batch has made in this run's place.
    pub fn note_near_boundary(&self) {
        self.near.raise_for(0);
    }

    #[inline(always)]
    fn set_time(&mut self, time: f64) {
        let time = time + self.origin;
        if std::mem::replace(&mut self.single.values[self.time_slot], time) != time {
            self.single.fresh = 0;
        }
        if !self.pieces.is_empty() {
            self.single.drive(&self.pieces);
        }
    }

    /// The rates at the stage of every state that is not a position.
    #[inline(always)]
    pub fn forced_rates(&mut self, time: f64, rates: &mut [f64]) -> Result<(), Failed> {
        self.evaluations += 1;
        if self.stride > 1 {
            return self.forced_rates_with_tangents(time, rates);
        }
        self.set_time(time);
        self.evaluator.evaluate(&mut self.single, Task::Rates, rates)
    }

    /// Whether two snapshots can be evaluated as [a pair](Self::pairs), and would gain from it: no provider could be
    /// spared a second call at one time.
    pub fn suits_pairs(&self) -> bool {
        let has_time_only = self.single.programs[Task::Rates as usize].time_only > 0;
        self.stride == 1 && self.is_forced_by_positions() && !has_time_only
    }

    /// Whether every forced rate is an acceleration that depends on no velocity.
    pub fn is_forced_by_positions(&self) -> bool {
        self.size == 2 * self.positions && !self.reads_velocity()
    }

    #[inline(always)]
    fn node_workspace<'a, const N: usize>(
        nodes: &'a mut [LazyWorkspace; 2],
        model: &Arc<Model>,
        parameters: &Parameters,
        near: &NearFlag,
    ) -> &'a mut Workspace {
        nodes[workspace_index::<N>()].get(
            || Workspace::new(model, N, false, &[Task::Rates], near),
            &parameters.values,
            &[],
        )
    }

    /// For evaluating two snapshots as the two lanes of one batch.
    #[inline(always)]
    pub fn pairs(&mut self) -> Pairs<'_> {
        Pairs {
            workspace: Self::node_workspace::<2>(&mut self.nodes, &self.model, &self.parameters, &self.near),
            evaluator: &mut self.evaluator,
            evaluations: &mut self.evaluations,
            pieces: &self.pieces,
            time_slot: self.time_slot,
            origin: self.origin,
        }
    }

    /// The whole right-hand side at `state`.
    pub fn rates_at(&mut self, time: f64, state: &[f64], rates: &mut [f64]) -> Result<(), Failed> {
        self.load_parameters();
        self.stage().copy_from_slice(state);
        self.rates(time, rates)
    }

    /// Runs a task at the stage, without tangents. The results are in [`Dynamics::workspace`].
    pub fn evaluate(&mut self, task: Task, time: f64) -> Result<(), Failed> {
        self.load_parameters();
        let staged = self.derivatives.stage.iter().step_by(self.stride);
        self.single.values.iter_mut().zip(staged).for_each(|(value, staged)| *value = *staged);
        self.set_time(time);
        let forced = if task == Task::Rates { (self.size - self.positions) / self.stride } else { 0 };
        self.unwanted_rates.resize(forced, 0.0);
        self.evaluator.evaluate(&mut self.single, task, &mut self.unwanted_rates)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.single
    }

    /// The slot, the value and the tangents of each output of one group, from the last evaluation with or without tangents.
    pub fn outputs(
        &self,
        (system, group): GroupId,
        role: Role,
        with_tangents: bool,
    ) -> impl Iterator<Item = (Slot, f64, Vec<f64>)> {
        let workspace = if with_tangents { self.dual_workspace() } else { &self.single };
        let lanes = group * workspace.width..(group + 1) * workspace.width;
        let slots = self.model.systems[system].outputs(role).iter().map(move |map| map.at(group)).enumerate();
        slots.filter(|&(_, slot)| slot != self.model.layout.unread()).map(move |(column, slot)| {
            let tangents =
                if with_tangents { &workspace.output_tangents(system, role, column)[lanes.clone()] } else { &[] };
            (slot as Slot, workspace.output(system, role, column)[lanes.start], tangents.to_vec())
        })
    }

    /// Whether any rate depends on a second-order velocity.
    pub fn reads_velocity(&self) -> bool {
        let velocities = self.model.layout.second_order..2 * self.model.layout.second_order;
        self.rate_systems().any(|system| system.slots_read().any(|slot| velocities.contains(&slot)))
    }

    /// Whether some of the tangents come from differences, and so are not good to the last digit.
    pub fn has_rough_tangents(&self) -> bool {
        self.rate_systems().any(|system| {
            let Ok(instance) = &self.model.modules[system.module].instance else { return false };
            let role = if system.has(Role::Rates) { Role::Rates } else { Role::Provide };
            !system.time_only && (!self.model.described(system).derivatives || instance.dual_entry(role).is_none())
        })
    }

    pub(super) fn rate_systems(&self) -> impl Iterator<Item = &System> {
        self.single.programs[Task::Rates as usize].calls.iter().map(|call| &self.model.systems[call.system])
    }
}

impl Equations<f64> for Dynamics {
    #[inline(always)]
    fn is_near_boundary(&self) -> bool {
        self.near.is_raised()
    }

    #[inline(always)]
    fn forget_near_boundary(&self) {
        self.near.lower();
    }

    #[inline(always)]
    fn stage(&mut self) -> &mut [f64] {
        if self.stride == 1 { &mut self.single.values[..self.size] } else { &mut self.derivatives.stage }
    }

    #[inline(always)]
    fn rates(&mut self, time: f64, rates: &mut [f64]) -> Result<(), Failed> {
        let (velocities, forced) = rates.split_at_mut(self.positions);
        let positions = self.positions;
        velocities.copy_from_slice(&self.stage()[positions..2 * positions]);
        self.forced_rates(time, forced)?;
        if let Some(moving) = &self.derivatives.moving_start {
            moving.stretch(rates);
        }
        Ok(())
    }

    #[inline(always)]
    fn set_nodes<const N: usize>(&mut self, times: &[f64; N]) -> &mut [[f64; N]] {
        if self.stride > 1 {
            return self.derivatives.set_nodes(times);
        }
        let workspace = Self::node_workspace::<N>(&mut self.nodes, &self.model, &self.parameters, &self.near);
        workspace.values[self.time_slot * N..][..N].copy_from_slice(&times.map(|time| time + self.origin));
        workspace.fresh = 0;
        if !self.pieces.is_empty() {
            workspace.drive(&self.pieces);
        }
        workspace.values[..self.size * N].as_chunks_mut().0
    }

    #[inline(always)]
    fn evaluate_nodes<'a, const N: usize>(&'a mut self, room: &'a mut [[f64; N]]) -> Result<Nodes<'a, f64, N>, Failed> {
        const { assert!(N.is_multiple_of(8)) };
        if self.stride > 1 {
            self.node_rates_with_tangents(N, room.as_flattened_mut())?;
            return Ok((self.derivatives.node_states.as_chunks_mut().0, &*room));
        }
        let workspace = self.nodes[workspace_index::<N>()].workspace.as_mut().expect("the nodes have been set");
        let room = room.as_flattened_mut();
        self.evaluations += N as u64;
        self.evaluator.evaluate_with(
            workspace,
            Task::Rates,
            room,
            #[inline(always)]
            |workspace, room| {
                workspace.aggregate_blocks(room);
                blocks_are_finite(workspace.states_and_rates(room).1)
            },
        )?;
        let (states, rates) = workspace.states_and_rates(room);
        Ok((states.as_chunks_mut().0, rates.as_chunks().0))
    }

    #[inline(always)]
    fn copy_node_rates<const N: usize>(&self, room: &mut [[f64; N]]) {
        if let Some(workspace) = &self.nodes[workspace_index::<N>()].workspace {
            workspace.copy_rates(room.as_flattened_mut());
        }
    }
}
