//! Finds, on the dense output of one attempt, where switches change side and where watched values cross their levels.
//!
//! A crossing that changes the run cuts the step, and is dealt with at the new state. One that is only recorded leaves the
//! step as it is.

use super::functions::{Functions, Side, Watcher};
use super::roots::{Point, add_dips, narrow};
use crate::evaluate::{Dynamics, Failed, Task};
use crate::methods::{DenseOutput, Span};

/// A value that is at its level takes its side from this far into the next step.
const PROBE: f64 = 1e-6;
/// Roots this close, as a part of the step, are simultaneous.
const SIMULTANEOUS: f64 = 1e-12;
/// With more functions than this, those that come near zero are searched in the order in which they seem to cross.
const FEW_FUNCTIONS: usize = 16;

/// A watched value takes a new side inside the step.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    pub time: f64,
    pub function: usize,
    pub side: Side,
    pub fires: bool,
}

/// The first root so far that cuts the step.
#[derive(Clone, Copy)]
struct Cut {
    time: f64,
    /// Whether [`Locator::row_before_cut`] has been sampled.
    has_row_before: bool,
}

pub(crate) struct Locator {
    /// What the last scan found, in order of time.
    pub passages: Vec<Passage>,
    /// A row of every function at each sample after the start, then at the probe, at the cut, and just before the cut.
    values: Vec<f64>,
    functions: usize,
    samples: usize,
    points: Vec<Point>,
    order: Vec<(f64, usize)>,
}

/// The time by which a step that is cut goes past its root, so that simultaneous roots are passed too.
pub(super) fn overshoot(span: Span, root: f64) -> f64 {
    (SIMULTANEOUS * span.length().abs()).max(2.0 * f64::EPSILON * root.abs()).copysign(span.length())
}

/// How finely a root in a span can be known.
pub(super) fn resolution(span: Span) -> f64 {
    4.0 * f64::EPSILON * span.start.abs().max(span.end.abs())
}

fn evaluate(functions: &Functions, dense: &mut DenseOutput, function: usize, time: f64) -> Result<f64, Failed> {
    dense.stage_at(time);
    dense.dynamics.evaluate(Task::Crossings, time)?;
    Ok(functions.value(dense.dynamics.workspace(), function))
}

impl Locator {
    pub fn new(functions: &Functions, samples: usize) -> Self {
        let (functions, samples) = (functions.count(), samples.min(64));
        let values = vec![0.0; (samples + 3) * functions];
        Self { passages: Vec::new(), values, functions, samples, points: Vec::new(), order: Vec::new() }
    }

    fn row_at_probe(&self) -> usize {
        self.samples
    }

    fn row_at_cut(&self) -> usize {
        self.samples + 1
    }

    fn row_before_cut(&self) -> usize {
        self.samples + 2
    }

    fn sampled(&self, row: usize, function: usize) -> f64 {
        self.values[row * self.functions + function]
    }

    /// Every function at the end of the last scan.
    pub fn last_values(&self) -> &[f64] {
        &self.values[(self.samples - 1) * self.functions..][..self.functions]
    }

    fn sample(&mut self, functions: &Functions, dense: &mut DenseOutput, time: f64, row: usize) -> Result<(), Failed> {
        dense.stage_at(time);
        dense.dynamics.evaluate(Task::Crossings, time)?;
        functions.read(dense.dynamics.workspace(), &mut self.values[row * self.functions..]);
        Ok(())
    }

    /// Whether every function stays further from zero than it varies in the attempt. An error of the interpolation shows as
    /// more variation, so a rough one will do; the `mission` benchmark shows the gain. If so, it stands for a scan.
    pub fn is_far_from_roots(&mut self, functions: &Functions, dense: &mut DenseOutput) -> bool {
        self.passages.clear();
        let (span, last) = (dense.span, self.samples - 1);
        let are_far = |this: &Self, dynamics: &Dynamics, first_row: usize| {
            (0..this.functions).all(|function| this.is_far(functions, dynamics, function, first_row))
        };
        let time_of = |row: usize| span.time_at((row + 1) as f64 / (last + 1) as f64);
        self.sample(functions, dense, span.end, last).is_ok()
            && are_far(self, dense.dynamics, last)
            && (0..last).all(|row| self.sample(functions, dense, time_of(row), row).is_ok())
            && are_far(self, dense.dynamics, 0)
    }

    /// Whether a function is on its side, and further from zero than it varies, at the start and from this row on.
    fn is_far(&self, functions: &Functions, dynamics: &Dynamics, function: usize, first_row: usize) -> bool {
        let side = functions.side(dynamics, function);
        let start = functions.levels[function] * side.sign();
        let values = || (first_row..self.samples).map(|row| self.sampled(row, function) * side.sign());
        let furthest = values().fold(start, f64::max);
        !side.is_just() && values().chain([start]).all(|value| 2.0 * value > furthest)
    }

    /// Scans the attempt up to `until`, and gives the time just after the first root that must cut it.
    pub fn scan(&mut self, functions: &Functions, dense: &mut DenseOutput, until: f64) -> Result<Option<f64>, Failed> {
        self.passages.clear();
        if self.functions == 0 {
            return Ok(None);
        }
        let span = Span { end: until, ..dense.span };
        for row in 0..self.samples {
            self.sample(functions, dense, span.time_at((row + 1) as f64 / self.samples as f64), row)?;
        }
        if functions.watchers.iter().any(|watcher| watcher.side == Side::Undecided) {
            self.sample(functions, dense, span.time_at(PROBE), self.row_at_probe())?;
        }
        self.choose_order(functions, dense.dynamics);
        let mut cut: Option<Cut> = None;
        for index in 0..self.order.len() {
            let function = self.order[index].1;
            if dense.stepper.averaged_switches().get(function) == Some(&true) {
                continue;
            }
            let side = functions.side(dense.dynamics, function);
            self.trace(functions, dense, span, function, side)?;
            if let Some(time) = self.walk(functions, dense, function, side, &mut cut)? {
                cut = Some(Cut { time, has_row_before: false });
                self.sample(functions, dense, time, self.row_at_cut())?;
            }
        }
        let fraction = |time: f64| (time - span.start) / span.length();
        let cut = cut
            .map(|cut| cut.time + overshoot(span, cut.time))
            .map(|time| if fraction(time) < 1.0 { time } else { until });
        self.passages.sort_by(|a, b| fraction(a.time).total_cmp(&fraction(b.time)).then(a.function.cmp(&b.function)));
        cut.into_iter().for_each(|cut| self.drop_passages_after(span, cut));
        Ok(cut)
    }

    pub fn drop_passages_after(&mut self, span: Span, cut: f64) {
        self.passages.retain(|passage| (cut - passage.time) * span.length() >= 0.0);
    }

    /// Finding a root costs many evaluations of all the functions. If the first is found first, the others need none.
    fn choose_order(&mut self, functions: &Functions, dynamics: &Dynamics) {
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend((0..self.functions).map(|function| (f64::INFINITY, function)));
        if self.functions > FEW_FUNCTIONS {
            order.retain(|&(_, function)| !self.is_far(functions, dynamics, function, 0));
            for (estimate, function) in &mut order {
                let mut before = functions.levels[*function];
                for row in 0..self.samples {
                    let value = self.sampled(row, *function);
                    if before * value <= 0.0 && before != 0.0 {
                        *estimate = row as f64 + before / (before - value);
                        break;
                    }
                    before = value;
                }
            }
            order.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        self.order = order;
    }

    /// Lists one function's samples, with more points wherever those could hide a crossing.
    fn trace(
        &mut self,
        functions: &Functions,
        dense: &mut DenseOutput,
        span: Span,
        function: usize,
        side: Side,
    ) -> Result<(), Failed> {
        let (watcher, samples) = (functions.watcher(function), self.samples);
        self.points.clear();
        self.points.push((span.start, if side == Side::Undecided { 0.0 } else { functions.levels[function] }));
        for row in 0..samples {
            self.points.push((span.time_at((row + 1) as f64 / samples as f64), self.sampled(row, function)));
        }
        let slack = watcher.map_or(0.0, |watcher| watcher.slack);
        add_dips(&mut self.points, slack, |time| evaluate(functions, dense, function, time))?;
        if side == Side::Undecided {
            self.points.push((span.time_at(PROBE), self.sampled(self.row_at_probe(), function)));
        }
        if self.points.len() > samples + 1 {
            self.points.sort_by(|a, b| (a.0 - span.start).abs().total_cmp(&(b.0 - span.start).abs()));
        }
        if let Some(watcher) = watcher {
            resolve_turns(&mut self.points, watcher, resolution(span), |time| {
                evaluate(functions, dense, function, time)
            })?;
        }
        Ok(())
    }

    /// Follows one function along its points, no further than `cut`. Notes its passages, and gives a root that cuts.
    fn walk(
        &mut self,
        functions: &Functions,
        dense: &mut DenseOutput,
        function: usize,
        mut side: Side,
        cut: &mut Option<Cut>,
    ) -> Result<Option<f64>, Failed> {
        let (span, watcher) = (dense.span, functions.watcher(function));
        let direction = span.length().signum();
        for index in 1..self.points.len() {
            let (near, mut far, old) = (self.points[index - 1], self.points[index], side);
            // A switch's value of exactly 0 is on its negative side.
            let has_crossed =
                |value: f64| if watcher.is_some() || old == Side::Above { old.is_left_by(value) } else { value > 0.0 };
            if let Some(cut) = cut.as_mut().filter(|cut| (far.0 - cut.time) * direction > 0.0 && old != Side::Undecided)
            {
                far = (cut.time, self.sampled(self.row_at_cut(), function));
                if (near.0 - cut.time) * direction >= 0.0 {
                    break;
                }
                let cuts_too =
                    has_crossed(far.1) && watcher.is_none_or(|watcher| watcher.cuts && watcher.fires(old, direction));
                if cuts_too
                    && self.functions > FEW_FUNCTIONS
                    && !has_crossed(self.value_before(functions, dense, cut, function)?)
                {
                    break;
                }
            }
            let mut find_root =
                || narrow(near, far, resolution(span), has_crossed, |time| evaluate(functions, dense, function, time));
            let Some(watcher) = watcher else {
                if has_crossed(far.1) {
                    return Ok(Some(find_root()?.0));
                }
                continue;
            };
            let takes_its_side =
                old == Side::Undecided && far.1.abs() > watcher.slack || old.is_just() && far.1 * old.sign() > 0.0;
            if takes_its_side {
                side = Side::of(far.1);
                self.passages.push(Passage { time: near.0, function, side, fires: false });
            } else if has_crossed(far.1) {
                let root = find_root()?;
                // A value that passes through infinity, as a semi-major axis does, changes side without crossing. So does
                // an angle that jumps, as a longitude does exactly over a pole.
                let is_pole = root.1.abs() > near.1.abs().max(far.1.abs());
                let is_jump = watcher.watch.period.is_some_and(|period| (far.1 - near.1).abs() > period / 4.0);
                let fires = watcher.fires(old, direction) && !is_pole && !is_jump;
                if fires && watcher.cuts {
                    return Ok(Some(root.0));
                }
                side = old.after(far.1);
                self.passages.push(Passage { time: root.0, function, side, fires });
            }
        }
        Ok(None)
    }

    /// A function just before the cut, which tells whether its own root is the same one.
    fn value_before(
        &mut self,
        functions: &Functions,
        dense: &mut DenseOutput,
        cut: &mut Cut,
        function: usize,
    ) -> Result<f64, Failed> {
        if !std::mem::replace(&mut cut.has_row_before, true) {
            let time = cut.time - 2.0 * overshoot(dense.span, cut.time);
            self.sample(functions, dense, time, self.row_before_cut())?;
        }
        Ok(self.sampled(self.row_before_cut(), function))
    }
}

/// Adds points wherever an angle turns by over a quarter of a circle between two, so that it is known which way it went.
fn resolve_turns(
    points: &mut Vec<Point>,
    watcher: &Watcher,
    resolution: f64,
    mut function: impl FnMut(f64) -> Result<f64, Failed>,
) -> Result<(), Failed> {
    /// An angle that is only noise, such as the node of an equatorial orbit, would have no end of them.
    const MOST_POINTS: usize = 400;
    let Some(period) = watcher.watch.period else { return Ok(()) };
    let mut index = 1;
    while index < points.len().min(MOST_POINTS) {
        let (near, far) = (points[index - 1], points[index]);
        if watcher.shortest(far.1 - near.1).abs() > period / 4.0 && (far.0 - near.0).abs() > resolution {
            let middle = (near.0 + far.0) / 2.0;
            points.insert(index, (middle, function(middle)?));
        } else {
            index += 1;
        }
    }
    Ok(())
}
