//! The differential equations of several runs of one model, side by side in a workspace: copy `k` is of the run in lane
//! `k % 8`. There is only the fast path. After any failure each run must look into it by itself.

use super::arena::{Number, Pack};
use super::dynamics::Dynamics;
use super::equations::{Equations, Nodes, workspace_index};
use super::evaluator::Failed;
use super::profile::{Stage, Stopwatch};
use super::reports::NearFlag;
use super::task::Task;
use super::workspace::Workspace;
use crate::{Beacon, Model};
use std::sync::Arc;
use sunkeel_sdk::Real;

pub(crate) struct BatchDynamics {
    /// By [`workspace_index`].
    workspaces: Vec<Workspace>,
    /// Whether a last one, of one snapshot, is there for the limits on the step.
    has_limits: bool,
    near: NearFlag,
    /// The origin of each run's clock.
    origins: Pack,
    /// For each drive and run.
    pieces: Vec<usize>,
    /// For each lane, which run its parameters are from, and after how many changes.
    sources: [Option<(usize, u64)>; Pack::LANES],
    has_new_parameters: bool,
    beacon: Option<&'static Beacon>,
    unwatched: Beacon,
    count: u64,
    pub stopwatch: Stopwatch,
}

impl BatchDynamics {
    /// `nodes` has how many snapshots of each run the workspaces hold.
    pub fn new(model: &Arc<Model>, nodes: &[usize], beacon: Option<&'static Beacon>) -> Self {
        let (near, has_limits) = (NearFlag::default(), model.limits_steps());
        let mut workspaces: Vec<Workspace> = nodes
            .iter()
            .map(|nodes| Workspace::new(model, nodes * Pack::LANES, false, &[Task::Rates], &near))
            .collect();
        if has_limits {
            workspaces.push(Workspace::new(model, Pack::LANES, false, &[Task::StepLimit], &near));
        }
        Self {
            workspaces,
            has_limits,
            near,
            origins: 0.0.into(),
            pieces: vec![0; model.drives.len() * Pack::LANES],
            sources: [None; Pack::LANES],
            has_new_parameters: true,
            beacon,
            unwatched: Beacon::default(),
            count: 0,
            stopwatch: Stopwatch::new(model.modules.len()),
        }
    }

    /// Gives a lane the parameters and the inputs of a run, which is known by the number `source`.
    #[inline(always)]
    pub fn load_lane(&mut self, lane: usize, source: usize, run: &Dynamics) {
        if self.sources[lane].replace((source, run.changes)) != Some((source, run.changes)) {
            self.take_parameters(lane, run);
        }
        for (drive, &piece) in run.pieces.iter().enumerate() {
            self.pieces[drive * Pack::LANES + lane] = piece;
            self.workspaces.iter_mut().for_each(|workspace| workspace.fresh = 0);
        }
    }

    /// From now on the number `source` stands for another run.
    pub fn forget_source(&mut self, source: usize) {
        self.sources.iter_mut().for_each(|known| *known = known.filter(|&(known, _)| known != source));
    }

    #[inline(never)]
    fn take_parameters(&mut self, lane: usize, run: &Dynamics) {
        self.origins.0[lane] = run.origin;
        for workspace in &mut self.workspaces {
            let nodes = workspace.width / Pack::LANES;
            // The parts of a model have one structure, but each has its own groups.
            for (system, site) in run.model.systems.iter().zip(&workspace.sites).filter(|_| run.model.part.is_some()) {
                for (index, number) in site.groups.iter().skip(lane).step_by(Pack::LANES).enumerate() {
                    number.set(system.group_number(index / nodes));
                }
                self.has_new_parameters = true;
            }
            let slots = &mut Pack::view_mut(&mut workspace.values)[run.size * nodes..];
            for (copies, &value) in slots.chunks_exact_mut(nodes).zip(&run.parameters().values) {
                if copies[0].0[lane].to_bits() != value.to_bits() {
                    copies.iter_mut().for_each(|copy| copy.0[lane] = value);
                    self.has_new_parameters = true;
                }
            }
        }
    }

    /// As [`Equations::is_near_boundary`], for one run.
    #[inline(always)]
    pub fn is_lane_near_boundary(&self, lane: usize) -> bool {
        self.near.is_raised_for(lane)
    }

    /// The longest step that the modules allow each run from these states, if any module limits it.
    #[inline(always)]
    pub fn step_limits(&mut self, time: Pack, state: &[Pack]) -> Option<Result<Pack, Failed>> {
        self.has_limits.then(|| self.evaluate_step_limits(time, state))
    }

    fn evaluate_step_limits(&mut self, time: Pack, state: &[Pack]) -> Result<Pack, Failed> {
        if std::mem::take(&mut self.has_new_parameters) {
            self.workspaces.iter_mut().for_each(Workspace::note_new_parameters);
        }
        let mut limits = Pack::from(f64::INFINITY);
        self.count += 1;
        let workspace = self.workspaces.last_mut().expect("there is one for the limits");
        let (time_slot, slots) = (workspace.model.layout.time(), Pack::view_mut(&mut workspace.values));
        slots[..state.len()].copy_from_slice(state);
        (slots[time_slot], workspace.fresh) = (time + self.origins, 0);
        if !self.pieces.is_empty() {
            workspace.drive(&self.pieces);
        }
        if !workspace.run(Task::StepLimit, self.beacon.unwrap_or(&self.unwatched), self.count) {
            workspace.take_reports();
            return Err(Failed);
        }
        workspace.step_limits(&mut limits.0);
        Ok(limits)
    }

    /// Stages 1 and 2, and the caller's own stage 3.
    #[inline(always)]
    fn evaluate(
        &mut self,
        workspace_index: usize,
        aggregate: impl FnOnce(&mut Workspace) -> bool,
    ) -> Result<(), Failed> {
        self.count += 1;
        let (workspace, stopwatch) = (&mut self.workspaces[workspace_index], &mut self.stopwatch);
        let beacon = self.beacon.unwrap_or(&self.unwatched);
        let sound = if stopwatch.is_running() {
            workspace.run_timed(Task::Rates, beacon, self.count, stopwatch)
        } else {
            workspace.run(Task::Rates, beacon, self.count)
        };
        if !sound || !aggregate(workspace) {
            workspace.take_reports();
            return Err(Failed);
        }
        if stopwatch.is_running() {
            stopwatch.lap(Some(Stage::Aggregation), None);
        }
        Ok(())
    }
}

impl Equations<Pack> for BatchDynamics {
    #[inline(always)]
    fn is_near_boundary(&self) -> bool {
        self.near.is_raised()
    }

    #[inline(always)]
    fn forget_near_boundary(&self) {
        self.near.lower();
    }

    #[inline(always)]
    fn stage(&mut self) -> &mut [Pack] {
        let workspace = &mut self.workspaces[workspace_index::<1>()];
        &mut Pack::view_mut(&mut workspace.values)[..workspace.model.layout.states]
    }

    #[inline(always)]
    fn rates(&mut self, time: Pack, rates: &mut [Pack]) -> Result<(), Failed> {
        let positions = self.workspaces[workspace_index::<1>()].model.layout.second_order;
        let (velocities, forced) = rates.split_at_mut(positions);
        velocities.copy_from_slice(&self.set_nodes(&[time]).as_flattened()[positions..2 * positions]);
        self.evaluate(workspace_index::<1>(), |workspace| workspace.aggregate(Pack::flat(forced)))
    }

    #[inline(always)]
    fn set_nodes<const N: usize>(&mut self, times: &[Pack; N]) -> &mut [[Pack; N]] {
        if std::mem::take(&mut self.has_new_parameters) {
            self.workspaces.iter_mut().for_each(Workspace::note_new_parameters);
        }
        let workspace = &mut self.workspaces[workspace_index::<N>()];
        let held = &mut Pack::view_mut(&mut workspace.values).as_chunks_mut::<N>().0[workspace.model.layout.time()];
        // Stages may share a time, but sets of nodes do not.
        if N > 1 || held[0] != times[0] + self.origins {
            workspace.fresh = 0;
        }
        for (held, &time) in held.iter_mut().zip(times) {
            *held = time + self.origins;
            // Without this, LLVM vectorises across the nodes with gather instructions, which slows `ensemble`.
            std::hint::black_box(());
        }
        if !self.pieces.is_empty() {
            workspace.drive(&self.pieces);
        }
        &mut Pack::view_mut(&mut workspace.values).as_chunks_mut().0[..workspace.model.layout.states]
    }

    #[inline(always)]
    fn evaluate_nodes<'a, const N: usize>(
        &'a mut self,
        room: &'a mut [[Pack; N]],
    ) -> Result<Nodes<'a, Pack, N>, Failed> {
        let room = Pack::flat(room.as_flattened_mut());
        self.evaluate(
            workspace_index::<N>(),
            #[inline(always)]
            |workspace| {
                workspace.aggregate_blocks(room);
                true
            },
        )?;
        let (states, rates) = self.workspaces[workspace_index::<N>()].states_and_rates(room);
        Ok((Pack::view_mut(states).as_chunks_mut().0, Pack::view(rates).as_chunks().0))
    }

    fn copy_node_rates<const N: usize>(&self, room: &mut [[Pack; N]]) {
        self.workspaces[workspace_index::<N>()].copy_rates(Pack::flat(room.as_flattened_mut()));
    }
}
