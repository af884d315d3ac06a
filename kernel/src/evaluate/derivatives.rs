//! Evaluations with tangents: along the run's own directions of derivative, or along any that a caller seeds.

use super::chain_rule::ChainRule;
use super::dynamics::{Dynamics, LazyWorkspace};
use super::evaluator::{Evaluator, Failed};
use super::task::Task;
use super::workspace::Workspace;
use crate::model::Slot;
use crate::plugin::Role;

const DUAL_TASKS: [Task; 9] = [
    Task::Rates,
    Task::Crossings,
    Task::Boundaries,
    Task::Columns,
    Task::Actions,
    Task::Quantities,
    Task::Update,
    Task::Reset,
    Task::Start,
];

/// The piece of a fixed step that begins at an event whose time depends on the directions.
///
/// Such a piece gets shorter as the event gets later. The derivatives that are integrated over it are taken at a time that
/// moves with the event at first and is fixed at the end, which makes them those of the method's own result.
pub(crate) struct MovingStart {
    /// The derivative of the event's time, in each direction.
    pub shift: Vec<f64>,
    pub start: f64,
    pub end: f64,
}

impl MovingStart {
    /// The derivatives of a time inside the piece.
    pub fn shift_at(&self, time: f64) -> impl Iterator<Item = f64> {
        let left = (self.end - time) / (self.end - self.start);
        self.shift.iter().map(move |shift| shift * left)
    }

    /// Adds the change of the piece's length to the derivatives of the rates.
    pub(super) fn stretch(&self, rates: &mut [f64]) {
        for rates in rates.chunks_exact_mut(1 + self.shift.len()) {
            let per_length = rates[0] / (self.end - self.start);
            rates[1..].iter_mut().zip(&self.shift).for_each(|(tangent, shift)| *tangent -= per_length * shift);
        }
    }
}

/// Directions in which to differentiate, one for each copy of a workspace.
pub(crate) struct Seeds<'a> {
    pub width: usize,
    /// The tangent of a state, by slot and copy.
    pub states: &'a dyn Fn(usize, usize) -> f64,
    /// (slot, copy) of each other number that has a tangent of 1. One that is driven or computed has that added.
    pub others: &'a [(Slot, usize)],
    pub time: f64,
}

/// The part of [`Dynamics`] that only derivatives need.
#[derive(Default)]
pub(super) struct Derivatives {
    /// The stage, with the sensitivities. Empty without them, when the stage is the workspace itself.
    pub stage: Vec<f64>,
    pub node_states: Vec<f64>,
    node_times: Vec<f64>,
    node_rates: Vec<f64>,
    pub moving_start: Option<MovingStart>,
    pub chain_rule: ChainRule,
    sensitivities: LazyWorkspace,
    /// One for each width that has been asked for.
    seeded: Vec<(usize, LazyWorkspace)>,
    /// The forced rates of the last evaluation, and their tangents, with one number for each copy.
    rates: Vec<f64>,
    rate_tangents: Vec<f64>,
}

impl Derivatives {
    pub fn new(stage: usize) -> Self {
        Self { stage: vec![0.0; stage], ..Self::default() }
    }

    pub fn note_new_parameters(&mut self) {
        (self.sensitivities.is_current, self.chain_rule.is_current) = (false, false);
        self.seeded.iter_mut().for_each(|(_, workspace)| workspace.is_current = false);
    }

    pub fn set_nodes<const N: usize>(&mut self, times: &[f64; N]) -> &mut [[f64; N]] {
        self.node_states.resize(self.stage.len() * N, 0.0);
        times[..].clone_into(&mut self.node_times);
        self.node_states.as_chunks_mut().0
    }
}

impl Dynamics {
    pub fn moving_start(&mut self) -> &mut Option<MovingStart> {
        &mut self.derivatives.moving_start
    }

    #[inline(never)]
    pub(super) fn forced_rates_with_tangents(&mut self, time: f64, rates: &mut [f64]) -> Result<(), Failed> {
        if self.derivatives.moving_start.is_none() && self.rates_by_chain_rule(time, rates)? {
            return Ok(());
        }
        let shift: Vec<f64> = self.derivatives.moving_start.iter().flat_map(|moving| moving.shift_at(time)).collect();
        self.evaluate_dual(Task::Rates, time, &shift)?;
        let (Derivatives { rates: values, rate_tangents, .. }, directions) = (&self.derivatives, self.stride - 1);
        for (index, rate) in rates.chunks_exact_mut(self.stride).enumerate() {
            rate[0] = values[index * directions];
            rate[1..].copy_from_slice(&rate_tangents[index * directions..][..directions]);
        }
        Ok(())
    }

    /// The directions fill the lanes, so the nodes are evaluated one by one. `rates` has `nodes` numbers for each rate.
    #[inline(never)]
    pub(super) fn node_rates_with_tangents(&mut self, nodes: usize, rates: &mut [f64]) -> Result<(), Failed> {
        let mut at_node = std::mem::take(&mut self.derivatives.node_rates);
        at_node.resize(rates.len() / nodes, 0.0);
        let result = (0..nodes).try_for_each(|node| {
            let Derivatives { stage, node_states, node_times, .. } = &mut self.derivatives;
            stage.iter_mut().zip(node_states.chunks_exact(nodes)).for_each(|(staged, states)| *staged = states[node]);
            let time = node_times[node];
            self.forced_rates(time, &mut at_node)?;
            rates.chunks_exact_mut(nodes).zip(&at_node).for_each(|(rates, rate)| rates[node] = *rate);
            Ok(())
        });
        self.derivatives.node_rates = at_node;
        result
    }

    /// Where [`Dynamics::evaluate_dual`] left its results.
    pub fn dual_workspace(&self) -> &Workspace {
        self.derivatives.sensitivities.workspace.as_ref().expect("there has been a dual evaluation")
    }

    /// Where [`Dynamics::differentiate`] left its results for seeds of this width.
    pub fn seeded_workspace(&self, width: usize) -> &Workspace {
        let found = self.derivatives.seeded.iter().find(|&&(known, _)| known == width);
        found.and_then(|(_, lazy)| lazy.workspace.as_ref()).expect("there has been such an evaluation")
    }

    /// Runs a task at the stage, with the sensitivities as tangents. `time_tangents` is empty if the time is fixed.
    pub fn evaluate_dual(&mut self, task: Task, time: f64, time_tangents: &[f64]) -> Result<(), Failed> {
        let (Derivatives { stage, sensitivities, rates, rate_tangents, .. }, directions) =
            (&mut self.derivatives, self.stride - 1);
        let build = || Workspace::new(&self.model, directions, true, &DUAL_TASKS, &self.near);
        let workspace = sensitivities.get(build, &self.parameters.values, &self.parameters.tangents);
        for (slot, staged) in stage.chunks_exact(self.stride).enumerate() {
            workspace.values[slot * directions..][..directions].fill(staged[0]);
            workspace.tangents[slot * directions..][..directions].copy_from_slice(&staged[1..]);
        }
        let of_time = &mut workspace.tangents[self.time_slot * directions..][..directions];
        if time_tangents.is_empty() {
            of_time.fill(0.0)
        } else {
            of_time.copy_from_slice(time_tangents)
        }
        workspace.values[self.time_slot * directions..][..directions].fill(time + self.origin);
        workspace.drive(&self.pieces);
        run_dual(&mut self.evaluator, workspace, task, rates, rate_tangents)
    }

    /// Runs a task at `state` along the seeds. Gives the workspace with the results, and the tangents of the forced rates.
    pub fn differentiate(
        &mut self,
        task: Task,
        time: f64,
        state: &[f64],
        seeds: &Seeds,
    ) -> Result<(&Workspace, &[f64]), Failed> {
        let (Derivatives { seeded, rates, rate_tangents, .. }, model, width) =
            (&mut self.derivatives, &self.model, seeds.width);
        let position = seeded.iter().position(|&(known, _)| known == width).unwrap_or_else(|| {
            seeded.push((width, LazyWorkspace::default()));
            seeded.len() - 1
        });
        let lazy = &mut seeded[position].1;
        lazy.get(|| Workspace::new(model, width, true, &DUAL_TASKS, &self.near), &self.parameters.values, &[]);
        lazy.is_current = seeds.others.is_empty();
        let workspace = lazy.workspace.as_mut().expect("just built");
        for (slot, &value) in state.iter().step_by(self.stride).enumerate() {
            for copy in 0..width {
                workspace.values[slot * width + copy] = value;
                workspace.tangents[slot * width + copy] = (seeds.states)(slot, copy);
            }
        }
        workspace.values[self.time_slot * width..][..width].fill(time + self.origin);
        workspace.tangents[self.time_slot * width..][..width].fill(seeds.time);
        workspace.seed(seeds.others, &self.pieces);
        // A singular Jacobian only slows an iteration, and says nothing against the run's own derivatives.
        let singular = self.evaluator.take_singular();
        let result = run_dual(&mut self.evaluator, workspace, task, rates, rate_tangents);
        self.evaluator.set_singular(singular);
        result.map(|()| (&*workspace, &rate_tangents[..]))
    }

    /// The Jacobian of the forced rates times the seeds, as one number for each rate and copy.
    pub fn jacobian_times(&mut self, time: f64, state: &[f64], seeds: &Seeds) -> Result<&[f64], Failed> {
        // A group that has rates, but fails at the states that its differences need, is only left out of the Jacobian.
        let mut excused = Vec::new();
        let result = loop {
            let result = self.differentiate(Task::Rates, time, state, seeds).map(drop);
            if result.is_ok() || self.evaluator.has_found_worse_than_passing() {
                break result;
            }
            for failure in self.evaluator.found() {
                excused.push(failure.group_id);
                self.evaluator.health_mut().masked.insert(failure.group_id, failure.cause);
            }
        };
        for group in excused {
            self.evaluator.health_mut().masked.remove(&group);
        }
        result.map(|()| &self.derivatives.rate_tangents[..])
    }
}

impl Workspace {
    /// Gives these numbers a tangent of 1, and drives the inputs.
    fn seed(&mut self, numbers: &[(Slot, usize)], pieces: &[usize]) {
        let (model, width) = (self.model.clone(), self.width);
        let at = |&(slot, copy): &(Slot, usize)| slot as usize * width + copy;
        self.perturbations.clear();
        if numbers.is_empty() {
            return self.drive(pieces);
        }
        numbers
            .iter()
            .filter(|number| !model.is_evaluated(number.0))
            .for_each(|number| self.tangents[at(number)] = 1.0);
        self.note_new_parameters();
        self.drive(pieces);
        for number in numbers.iter().filter(|number| model.is_evaluated(number.0)) {
            let provides = |system: &crate::model::System| {
                system.slots_written(Role::Provide).any(|slot| slot == number.0 as usize)
            };
            match model.systems.iter().position(provides) {
                Some(provider) => self.perturbations.push((provider, at(number))),
                None => self.tangents[at(number)] += 1.0,
            }
        }
    }
}

pub(super) fn run_dual(
    evaluator: &mut Evaluator,
    workspace: &mut Workspace,
    task: Task,
    rates: &mut Vec<f64>,
    rate_tangents: &mut Vec<f64>,
) -> Result<(), Failed> {
    let layout = &workspace.model.layout;
    let forced = (layout.states - layout.second_order) * workspace.width;
    rates.resize(forced, 0.0);
    rate_tangents.resize(forced, 0.0);
    evaluator.evaluate_dual(workspace, task, rates)?;
    if task == Task::Rates {
        workspace.aggregate_tangents(rate_tangents);
    }
    Ok(())
}
