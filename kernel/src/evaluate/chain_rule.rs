//! The derivatives of the rates in many directions, from their Jacobian.
//!
//! A table of controls has a direction for each row, yet at any instant they all act through the states and a few
//! parameters. The modules then differentiate by those few, and the rest is a product of matrices. The `sail-transfer`
//! benchmark shows the gain.

use super::arena::{Number, Pack};
use super::derivatives::run_dual;
use super::dynamics::Dynamics;
use super::task::Task;
use super::workspace::Workspace;
use crate::model::Slot;
use multiversion::multiversion;
use sunkeel_sdk::Real;

/// The Jacobian's columns are rounded up to whole SIMD blocks. With more than the most, the product costs what it saves.
const BLOCK: usize = Pack::LANES;
const MOST_COLUMNS: usize = 32;

#[derive(Default)]
pub(super) struct ChainRule {
    /// Whether the rest has been chosen for the parameters as they are, and whether it was found worth using.
    pub is_current: bool,
    is_quicker: bool,
    /// Has a copy for each column: the states, and then `parameters`.
    workspace: Option<Workspace>,
    /// Those that the rates read and that may have derivatives, each with its input if it is driven.
    parameters: Vec<(Slot, Option<usize>)>,
    /// The derivatives of those, end to end.
    tangents: Vec<f64>,
    /// For each forced rate, one number for each copy.
    rates: Vec<f64>,
    jacobian: Vec<f64>,
}

impl Dynamics {
    fn choose_columns(&mut self) {
        let (model, directions) = (self.model.clone(), self.stride - 1);
        let (states, first_computed) = (model.layout.states, model.layout.computed.start);
        (self.derivatives.chain_rule.is_current, self.derivatives.chain_rule.is_quicker) = (true, false);
        if states > MOST_COLUMNS || states.next_multiple_of(BLOCK) >= directions {
            return;
        }
        let read = self.rate_systems().flat_map(|system| system.slots_read());
        let mut read: Vec<Slot> =
            read.filter(|slot| (states..first_computed).contains(slot)).map(|slot| slot as Slot).collect();
        read.sort_unstable();
        read.dedup();
        let parameters = read.into_iter().map(|slot| (slot, model.drives.iter().position(|drive| drive.slot == slot)));
        let moves = |&(slot, drive): &(Slot, Option<usize>)| {
            drive.is_some() || self.parameter_tangents(slot).iter().any(|&tangent| tangent != 0.0)
        };
        let parameters: Vec<_> = parameters.filter(moves).collect();
        let width = (states + parameters.len()).next_multiple_of(BLOCK).max(BLOCK);
        if width >= directions || width > MOST_COLUMNS {
            return;
        }

        let tangents = parameters.iter().flat_map(|&(slot, _)| self.parameter_tangents(slot)).copied().collect();
        let mut seeds = vec![0.0; (first_computed - states) * width];
        for (column, &(slot, _)) in (states..).zip(&parameters) {
            seeds[(slot as usize - states) * width + column] = 1.0;
        }
        let chain_rule = &mut self.derivatives.chain_rule;
        chain_rule.workspace.take_if(|workspace| workspace.width != width);
        let workspace =
            chain_rule.workspace.get_or_insert_with(|| Workspace::new(&model, width, true, &[Task::Rates], &self.near));
        (0..states).for_each(|slot| workspace.tangents[slot * width + slot] = 1.0);
        workspace.load(&self.parameters.values, &seeds);
        (chain_rule.parameters, chain_rule.tangents, chain_rule.is_quicker) = (parameters, tangents, true);
    }

    /// Writes the forced rates at the stage with their derivatives at a fixed time. False if that is to be done direction by
    /// direction instead: where it is quicker, and where a column is not finite, since that column may not be needed.
    pub(super) fn rates_by_chain_rule(&mut self, time: f64, rates: &mut [f64]) -> Result<bool, super::Failed> {
        if !self.derivatives.chain_rule.is_current {
            self.choose_columns();
        }
        let (stage, chain_rule) = (&self.derivatives.stage, &mut self.derivatives.chain_rule);
        let Some(workspace) = chain_rule.workspace.as_mut().filter(|_| chain_rule.is_quicker) else { return Ok(false) };
        let (width, stride, states, time) =
            (workspace.width, self.stride, self.model.layout.states, time + self.origin);
        let mut set = |slot: usize, value: f64| workspace.values[slot * width..][..width].fill(value);
        stage.iter().step_by(stride).enumerate().for_each(|(slot, &value)| set(slot, value));
        set(self.time_slot, time);
        for (&(slot, drive), tangents) in
            chain_rule.parameters.iter().zip(chain_rule.tangents.chunks_exact_mut(stride - 1))
        {
            let Some(drive) = drive else { continue };
            let (piece, drive) = (self.pieces[drive], &self.model.drives[drive]);
            let read = |slot: Slot| self.parameters.values[slot as usize - states];
            set(slot as usize, drive.value(piece, time, read));
            tangents.fill(0.0);
            drive.for_each_partial(piece, time, read, |slot, partial| {
                if let Some(slot) = slot {
                    add_scaled(tangents, partial, &self.parameters.tangents[(slot as usize - states) * (stride - 1)..]);
                }
            });
        }

        let was_singular = self.evaluator.take_singular();
        let result =
            run_dual(&mut self.evaluator, workspace, Task::Rates, &mut chain_rule.rates, &mut chain_rule.jacobian);
        let is_singular = self.evaluator.take_singular().is_some();
        self.evaluator.set_singular(was_singular);
        result?;
        if !is_singular {
            multiply(chain_rule, width, stage, stride, rates);
        }
        Ok(!is_singular)
    }
}

#[inline(always)]
fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    if factor != 0.0 {
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
    }
}

/// Its loops are plain ones, since adapters with closures are not inlined into a function with target features.
#[multiversion(targets("x86_64+avx2"))]
fn multiply(chain_rule: &ChainRule, width: usize, stage: &[f64], stride: usize, rates: &mut [f64]) {
    let (directions, states) = (stride - 1, stage.len() / stride);
    let mut terms: [(f64, &[f64]); MOST_COLUMNS] = [(0.0, &[]); MOST_COLUMNS];
    for (row, rate) in rates.chunks_exact_mut(stride).enumerate() {
        let mut count = 0;
        for column in 0..states + chain_rule.parameters.len() {
            let tangents = match column.checked_sub(states) {
                None => &stage[column * stride + 1..],
                Some(parameter) => &chain_rule.tangents[parameter * directions..],
            };
            terms[count] = (chain_rule.jacobian[row * width + column], tangents);
            count += usize::from(terms[count].0 != 0.0);
        }
        rate[0] = chain_rule.rates[row * width];
        for block in 0..directions.div_ceil(BLOCK) {
            // There are more directions than a block has, and the last block overlaps the one before.
            let (first, mut sums) = ((block * BLOCK).min(directions - BLOCK), Pack::from(0.0));
            for &(entry, tangents) in &terms[..count] {
                sums += Pack::view(&tangents[first..])[0] * entry;
            }
            Pack::view_mut(&mut rate[1 + first..])[0] = sums;
        }
    }
}
