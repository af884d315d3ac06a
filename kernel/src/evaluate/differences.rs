//! Tangents by central differences, for a system that has no dual-number version.
//!
//! One difference along a lane's direction does as a rule, and two more confirm it: one with a shorter step, and one along
//! what rounding took from the inputs' moves. Where only a small difference of large inputs counts, as between two ends of a
//! tether in orbit, no one step suits all the inputs. Such a lane is differenced by each input in turn, which takes as many
//! times longer.

use super::call::Call;
use super::task::Task;
use super::workspace::Workspace;
use std::ops::Range;

/// The cube root of the rounding error, which balances it against the truncation error.
const RELATIVE_STEP: f64 = 6e-6;
/// A state may be passing through zero, so its size says nothing below this.
const SMALLEST_STATE: f64 = 1e-3;

/// The step for one input is cut by this factor, up to so many times, until two quotients agree.
const CUT: f64 = 16.0;
const MOST_CUTS: usize = 5;
const AGREEMENT: f64 = 1e-7;
/// What the rounding of the inputs takes from a tangent matters if it is above this part of the tangent, and this many
/// times what the rounding of the outputs does.
const MOST_LOST: f64 = 1e-10;
const MOST_LOST_OVER_NOISE: f64 = 1e3;

/// Some lanes of one call. Their numbers are listed by input or output, and then by lane.
struct Probe<'a> {
    workspace: &'a Workspace,
    call: &'a Call,
    lanes: Range<usize>,
    values: Vec<f64>,
    /// Of all the calls so far.
    status: u32,
}

/// Difference quotients, and how far the rounding of the outputs may have moved each.
struct Quotients {
    values: Vec<f64>,
    noise: Vec<f64>,
}

impl Workspace {
    /// Writes the output tangents of `lanes` of one call.
    pub(super) fn take_differences(&mut self, task: Task, index: usize, lanes: Range<usize>) -> u32 {
        let (call, count) = (&self.programs[task as usize].calls[index], lanes.len());
        let site = &self.sites[call.system];
        let inputs = |arena: &[f64]| -> Vec<f64> {
            site.inputs.iter().flat_map(|offset| &arena[offset + lanes.start..][..count]).copied().collect()
        };
        let mut probe = Probe { workspace: self, call, lanes: lanes.clone(), values: inputs(&self.values), status: 0 };
        let (tangents, status) = (probe.tangents(&inputs(&self.tangents)), probe.status);
        for (offset, tangents) in site.outputs[call.role as usize].iter().zip(tangents.chunks(count.max(1))) {
            self.tangents[offset + lanes.start..][..count].copy_from_slice(tangents);
        }
        status
    }
}

impl Probe<'_> {
    fn tangents(&mut self, direction: &[f64]) -> Vec<f64> {
        let count = self.lanes.len();
        let steps = self.steps_along(direction);
        let first = self.quotients(direction, &steps);
        if self.status != 0 {
            return first.values;
        }
        let (lost, scales) = (self.lost_in_rounding(direction, &steps), scales_of(&first.values, count));
        let matters = |at: usize| lost[at].abs() > (MOST_LOST * scales[at]).max(MOST_LOST_OVER_NOISE * first.noise[at]);
        let mut doubtful = vec![false; count];
        (0..lost.len()).for_each(|at| doubtful[at % count] |= matters(at));
        let (mut tangents, doubts) = self.settle(direction, steps, first, 1);
        (0..doubts.len()).for_each(|at| doubtful[at % count] |= doubts[at] > AGREEMENT);
        let is_doubtful = |at: usize| doubtful[at % count];
        if self.status != 0 || !doubtful.contains(&true) {
            return tangents;
        }
        (0..tangents.len()).filter(|&at| is_doubtful(at)).for_each(|at| tangents[at] = 0.0);
        for (input, weights) in direction.chunks(count).enumerate() {
            let mut unit = vec![0.0; direction.len()];
            let moving = (0..count).filter(|&lane| is_doubtful(lane) && weights[lane] != 0.0);
            moving.for_each(|lane| unit[input * count + lane] = 1.0);
            let steps: Vec<f64> = self.steps_along(&unit).into_iter().map(power_of_two_below).collect();
            let first = self.quotients(&unit, &steps);
            let (partials, _) = self.settle(&unit, steps, first, MOST_CUTS);
            for at in (0..tangents.len()).filter(|&at| is_doubtful(at)) {
                tangents[at] += weights[at % count] * partials[at];
            }
        }
        tangents
    }

    /// Roughly what the outputs' tangents lack because the inputs' moves were rounded. A move that is lost whole is lost with
    /// a shorter step too, so no disagreement shows it.
    fn lost_in_rounding(&mut self, direction: &[f64], steps: &[f64]) -> Vec<f64> {
        let lost = |((value, tangent), step): ((&f64, &f64), &f64)| {
            let lost = tangent - ((value + step * tangent) - (value - step * tangent)) / (2.0 * step);
            if lost.abs() > MOST_LOST * tangent.abs() { lost } else { 0.0 }
        };
        let lost: Vec<f64> = self.values.iter().zip(direction).zip(steps.iter().cycle()).map(lost).collect();
        self.quotients(&lost, &self.steps_along(&lost)).values
    }

    /// Cuts the steps until two quotients agree. Gives those that agreed best, and by how much they disagreed.
    ///
    /// Each output settles by itself. Otherwise the rounding in one would change the step of another from one evaluation
    /// to the next, and an adaptive method would take those changes for its own error.
    fn settle(
        &mut self,
        direction: &[f64],
        mut steps: Vec<f64>,
        first: Quotients,
        most_cuts: usize,
    ) -> (Vec<f64>, Vec<f64>) {
        let (count, mut coarse) = (steps.len(), first);
        let (mut best, mut doubts) = (coarse.values.clone(), vec![f64::INFINITY; coarse.values.len()]);
        let mut sizes: Vec<f64> = best.iter().map(|value| value.abs()).collect();
        for _ in 0..most_cuts {
            if self.status != 0 || doubts.iter().all(|&doubt| doubt <= AGREEMENT) {
                break;
            }
            steps.iter_mut().for_each(|step| *step /= CUT);
            let finer = self.quotients(direction, &steps);
            sizes.iter_mut().zip(&finer.values).for_each(|(size, value)| *size = size.max(value.abs()));
            let scales = scales_of(&sizes, count);
            for (at, doubt) in doubts.iter_mut().enumerate().filter(|(_, doubt)| **doubt > AGREEMENT) {
                let beyond_rounding = (coarse.values[at] - finer.values[at]).abs() - finer.noise[at];
                let disagreement = (beyond_rounding / scales[at]).max(0.0);
                if disagreement < *doubt {
                    (*doubt, best[at]) = (disagreement, coarse.values[at]);
                }
            }
            coarse = finer;
        }
        (best, doubts)
    }

    fn quotients(&mut self, direction: &[f64], steps: &[f64]) -> Quotients {
        let length = self.workspace.sites[self.call.system].outputs[self.call.role as usize].len() * steps.len();
        let (mut ahead, mut behind) = (vec![0.0; length], vec![0.0; length]);
        if steps.iter().any(|step| step.is_finite()) {
            for (sign, result) in [(1.0, &mut ahead), (-1.0, &mut behind)] {
                let shifted = |((value, tangent), step): ((&f64, &f64), &f64)| {
                    value + if step.is_finite() { sign * step * tangent } else { 0.0 }
                };
                let inputs: Vec<f64> =
                    self.values.iter().zip(direction).zip(steps.iter().cycle()).map(shifted).collect();
                self.status |= self.call.run_on(self.lanes.clone(), &inputs, result);
            }
        }
        let sides = || ahead.iter().zip(&behind).zip(steps.iter().cycle());
        let values = sides().map(|((ahead, behind), step)| (ahead - behind) / (2.0 * step)).collect();
        let noise =
            sides().map(|((ahead, behind), step)| 4.0 * f64::EPSILON * (ahead.abs() + behind.abs()) / step).collect();
        Quotients { values, noise }
    }

    /// For each lane, the largest step that moves no input by more than its share. Infinite if none moves.
    fn steps_along(&self, direction: &[f64]) -> Vec<f64> {
        let (model, count) = (&self.workspace.model, self.lanes.len());
        let system = &model.systems[self.call.system];
        let step = |(index, lane): (usize, usize)| {
            let (mut column, mut step) = (0, f64::INFINITY);
            for input in &model.described(system).inputs {
                let largest = |numbers: &[f64]| {
                    (column..column + input.width).map(|part| numbers[part * count + index].abs()).fold(0.0, f64::max)
                };
                let size = largest(&self.values);
                let size = match system.inputs[column].at(lane / self.workspace.width) {
                    slot if slot < model.layout.states => size.max(SMALLEST_STATE),
                    // The clock's reading says nothing of how fast things change.
                    slot if slot == model.layout.time() => (size * 1e-4).max(1.0),
                    _ if size == 0.0 => 1.0,
                    _ => size,
                };
                step = step.min(RELATIVE_STEP * size / largest(direction));
                column += input.width;
            }
            step
        };
        self.lanes.clone().enumerate().map(step).collect()
    }
}

/// The size of each output's tangent, but no less than a millionth of the largest in its lane.
fn scales_of(tangents: &[f64], count: usize) -> Vec<f64> {
    let mut largest = vec![0.0; count];
    (0..tangents.len()).for_each(|at| largest[at % count] = tangents[at].abs().max(largest[at % count]));
    tangents.iter().zip(largest.iter().cycle()).map(|(tangent, largest)| tangent.abs().max(1e-6 * largest)).collect()
}

/// Such a step is added to a larger number without rounding. It leaves an infinite one as it is.
fn power_of_two_below(step: f64) -> f64 {
    f64::from_bits(step.to_bits() & f64::INFINITY.to_bits())
}
