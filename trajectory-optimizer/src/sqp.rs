//! Sequential quadratic programming on an augmented Lagrangian, with a damped BFGS Hessian.
//!
//! The goals start as a penalty, and become constraints as their multipliers are learnt. Steps are limited as in
//! Levenberg–Marquardt, so a trial that fails only raises the damping. Runs without derivatives are cheap, so a step that
//! curvature has carried off the goals is corrected several times before it is judged.

use crate::Range;
use crate::linear::{Matrix, add_scaled, difference, dot, largest, norm};
use crate::qp::Subproblem;
use serde::{Deserialize, Serialize};

const CORRECTIONS: usize = 4;
const LEAST_DAMPING: f64 = 1e-9;
const GREATEST_PENALTY: f64 = 1e12;

/// A nonlinear program whose variables, objective and constraints are all of order 1.
pub(crate) struct Program {
    pub bounds: Vec<Range>,
    pub constraints: Vec<Range>,
    /// The violation of each constraint that does not matter.
    pub tolerances: Vec<f64>,
    /// Measures the length of a step.
    pub metric: Matrix,
    /// ½·xᵀ·Q·x is added to the objective.
    pub roughness: Option<Matrix>,
    /// The change of the objective that does not matter. With none, the objective is ignored.
    pub accuracy: Option<f64>,
}

/// The functions of a program, with their derivatives if they were asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Point {
    pub x: Vec<f64>,
    pub objective: f64,
    pub constraints: Vec<f64>,
    pub gradient: Vec<f64>,
    pub jacobian: Matrix,
}

impl Point {
    pub fn lagrangian(&self, multipliers: &[f64]) -> f64 {
        self.objective + dot(multipliers, &self.constraints)
    }

    pub fn lagrangian_gradient(&self, multipliers: &[f64]) -> Vec<f64> {
        let mut gradient = self.jacobian.combine_rows(multipliers);
        add_scaled(&mut gradient, 1.0, &self.gradient);
        gradient
    }
}

/// Gives the point at x, with derivatives or without, unless the trial fails.
pub(crate) type Evaluate<'a> = dyn FnMut(&[f64], bool) -> Option<Point> + 'a;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Status {
    Running,
    Solved,
    /// No nearby point violates the constraints less.
    Infeasible,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sqp {
    pub point: Point,
    /// Of the Lagrangian.
    pub hessian: Matrix,
    /// The estimates in the merit function.
    pub multipliers: Vec<f64>,
    pub penalty: f64,
    pub damping: f64,
    pub iterations: usize,
    /// The last subproblem's multipliers: of the bounds, then of the constraints.
    duals: Vec<f64>,
    /// The violation at each update of the multipliers.
    violations: Vec<f64>,
    /// Steps in a row that promised less than the accuracy.
    small_steps: usize,
    rejected: bool,
}

impl Sqp {
    pub fn new(point: Point, hessian: Matrix, multipliers: Vec<f64>, penalty: f64, damping: f64) -> Self {
        let (duals, violations) = (Vec::new(), Vec::new());
        let (iterations, small_steps, rejected) = (0, 0, false);
        Self { point, hessian, multipliers, penalty, damping, iterations, duals, violations, small_steps, rejected }
    }

    /// For a slightly different program on the same variables.
    pub fn restarted(self) -> Self {
        let multipliers = self.latest_multipliers().to_vec();
        Self::new(self.point, self.hessian, multipliers, self.penalty, self.damping)
    }

    /// The best estimates of the constraints' multipliers.
    pub fn latest_multipliers(&self) -> &[f64] {
        if self.duals.is_empty() { &self.multipliers } else { &self.duals[self.point.x.len()..] }
    }

    pub fn violation(&self, program: &Program) -> f64 {
        largest(program.constraints.iter().zip(&self.point.constraints).map(|(range, &value)| range.excess(value)))
    }

    pub fn is_feasible(&self, program: &Program) -> bool {
        let mut rows = program.constraints.iter().zip(&self.point.constraints).zip(&program.tolerances);
        rows.all(|((range, &value), &tolerance)| range.excess(value).abs() <= tolerance)
    }

    /// Tries one step, or updates the multipliers.
    pub fn iterate(&mut self, program: &Program, evaluate: &mut Evaluate) -> Status {
        if program.accuracy.is_none() && self.is_feasible(program) {
            return Status::Solved;
        }
        self.iterations += 1;
        let mut gradient = self.point.gradient.clone();
        let mut hessian = self.hessian.clone();
        if program.accuracy.is_none() {
            gradient.fill(0.0);
        }
        if let Some(roughness) = &program.roughness {
            add_scaled(&mut gradient, 1.0, &roughness.times(&self.point.x));
            hessian.add(1.0, roughness);
        }
        hessian.add(self.damping, &program.metric);

        let jacobian = self.point.jacobian.clone();
        let mut subproblem = Subproblem::new(&hessian, &gradient, &jacobian, self.penalty, &self.duals);
        let step = subproblem.solve(&self.ranges(program, &self.point.constraints));
        self.duals = subproblem.multipliers();
        let (curvature, length) = (hessian.quadratic_form(&step), program.metric.quadratic_form(&step));
        let mut linearised = jacobian.times(&step);
        add_scaled(&mut linearised, 1.0, &self.point.constraints);
        let promised = self.penalty_term(program, &self.point.constraints)
            - self.penalty_term(program, &linearised)
            - dot(&gradient, &step)
            - (curvature - self.damping * length) / 2.0;

        // A short step shows an optimum only if the damping is not what keeps it short, or cannot be lowered.
        let is_damped = self.damping * length > 0.5 * curvature && self.damping > LEAST_DAMPING && !self.rejected;
        if !is_damped && let Some(status) = self.settle(program, promised) {
            return status;
        }

        let merit = self.merit(program, &self.point);
        let trial = self.corrected_trial(program, evaluate, &mut subproblem, step, merit - 0.7 * promised);
        let gained = trial.as_ref().map_or(f64::NEG_INFINITY, |trial| merit - self.merit(program, trial));
        let accepted = trial.filter(|_| gained > 1e-3 * promised.max(0.0)).and_then(|trial| {
            // The run with derivatives may take other steps, so its values are not compared with those of other trials.
            let Point { gradient, jacobian, .. } = evaluate(&trial.x, true)?;
            Some(Point { gradient, jacobian, ..trial })
        });
        self.rejected = accepted.is_none();
        match accepted {
            Some(point) => {
                self.update_hessian(program, &point);
                self.point = point;
                if gained > 0.6 * promised {
                    self.damping = (self.damping / 5.0).max(LEAST_DAMPING);
                } else if gained < 0.2 * promised {
                    self.damping *= 2.0;
                }
            }
            None if length > 0.0 => {
                let along_step = curvature / length;
                self.damping = (4.0 * self.damping).max(along_step).max(0.3 * promised / length).min(1e30);
            }
            None => {}
        }
        Status::Running
    }

    /// If the merit function is nearly at its least, ends the search or moves on to the next merit function.
    fn settle(&mut self, program: &Program, promised: f64) -> Option<Status> {
        let Some(accuracy) = program.accuracy else {
            let remaining = self.penalty_term(program, &self.point.constraints);
            self.small_steps = if promised > 1e-4 * remaining { 0 } else { self.small_steps + 1 };
            return (self.small_steps > 4).then_some(Status::Infeasible);
        };
        let offsets = self.offsets(program, &self.point.constraints);
        let (violation, cost) = (largest(offsets.iter().copied()), self.penalty / 2.0 * dot(&offsets, &offsets));
        if self.is_feasible(program) && cost <= 10.0 * accuracy {
            self.small_steps = if promised > accuracy { 0 } else { self.small_steps + 1 };
            return (self.small_steps > 1 || promised <= 1e-4 * accuracy).then_some(Status::Solved);
        }
        if promised > accuracy.max(0.03 * cost.min(1.0 + 0.01 * cost)) {
            return None;
        }
        let earlier = |updates: usize| self.violations.iter().rev().nth(updates).copied().unwrap_or(f64::INFINITY);
        let is_stuck = violation > 0.9 * earlier(2) && cost > 1e3;
        if is_stuck || self.penalty >= GREATEST_PENALTY {
            return Some(if self.is_feasible(program) { Status::Solved } else { Status::Infeasible });
        }
        self.penalty *= if violation > 0.25 * earlier(0) { 10.0 } else { 3.0 };
        self.multipliers = self.latest_multipliers().to_vec();
        self.violations.push(violation);
        if self.rejected {
            self.damping = self.damping.min(1.0 + norm(&self.multipliers));
            self.rejected = false;
        }
        Some(Status::Running)
    }

    /// The best of a step and its second-order corrections, which end once the merit is down to `enough`.
    fn corrected_trial(
        &self,
        program: &Program,
        evaluate: &mut Evaluate,
        subproblem: &mut Subproblem,
        mut step: Vec<f64>,
        enough: f64,
    ) -> Option<Point> {
        let mut try_step = |step: &[f64]| {
            let moved = self.point.x.iter().zip(step).zip(&program.bounds);
            let x: Vec<f64> = moved.map(|((x, step), bounds)| bounds.clamp(x + step)).collect();
            if step.iter().all(|part| part.is_finite()) { evaluate(&x, false) } else { None }
        };
        let mut best = try_step(&step)?;
        for _ in 0..CORRECTIONS {
            let merit = self.merit(program, &best);
            if merit <= enough || program.constraints.is_empty() {
                break;
            }
            let shifted = difference(&best.constraints, &self.point.jacobian.times(&step));
            step = subproblem.solve(&self.ranges(program, &shifted));
            let Some(trial) = try_step(&step).filter(|trial| self.merit(program, trial) < merit) else { break };
            best = trial;
            if self.merit(program, &best) - enough > 0.7 * (merit - enough) {
                break;
            }
        }
        Some(best)
    }

    /// The ranges of the subproblem, for constraints that have these values at a step of zero.
    fn ranges(&self, program: &Program, constraints: &[f64]) -> Vec<Range> {
        let bounds = program.bounds.iter().zip(&self.point.x).map(|(range, &x)| range.less(x));
        let rows = program.constraints.iter().zip(constraints).zip(&self.multipliers);
        bounds.chain(rows.map(|((range, value), multiplier)| range.less(value + multiplier / self.penalty))).collect()
    }

    /// Each constraint's distance from where its multiplier says that it belongs: its violation, or its unused slack.
    fn offsets(&self, program: &Program, constraints: &[f64]) -> Vec<f64> {
        let rows = program.constraints.iter().zip(constraints).zip(&self.multipliers);
        rows.map(|((range, value), multiplier)| value - range.clamp(value + multiplier / self.penalty)).collect()
    }

    fn penalty_term(&self, program: &Program, constraints: &[f64]) -> f64 {
        let offsets = self.offsets(program, constraints);
        dot(&self.multipliers, &offsets) + self.penalty / 2.0 * dot(&offsets, &offsets)
    }

    fn merit(&self, program: &Program, point: &Point) -> f64 {
        let objective = if program.accuracy.is_some() { point.objective } else { 0.0 };
        let roughness = program.roughness.as_ref().map_or(0.0, |matrix| matrix.quadratic_form(&point.x) / 2.0);
        objective + roughness + self.penalty_term(program, &point.constraints)
    }

    fn update_hessian(&mut self, program: &Program, next: &Point) {
        let step = difference(&next.x, &self.point.x);
        let mut change = if program.accuracy.is_some() {
            let multipliers = self.latest_multipliers();
            difference(&next.lagrangian_gradient(multipliers), &self.point.lagrangian_gradient(multipliers))
        } else {
            // In least squares the curvature that Gauss–Newton leaves out shrinks with the residuals.
            let (before, after) =
                (self.offsets(program, &self.point.constraints), self.offsets(program, &next.constraints));
            self.hessian.scale((norm(&after) / norm(&before)).min(1.0));
            difference(&next.jacobian.combine_rows(&after), &self.point.jacobian.combine_rows(&after))
        };
        let expected = self.hessian.times(&step);
        let (modelled, mut measured) = (dot(&step, &expected), dot(&step, &change));
        if !(modelled > 1e-200 && measured.is_finite()) {
            return;
        }
        // Powell's damping keeps the matrix positive definite.
        if measured < 0.2 * modelled {
            let share = 0.8 * modelled / (modelled - measured);
            change.iter_mut().for_each(|part| *part *= share);
            add_scaled(&mut change, 1.0 - share, &expected);
            measured = 0.2 * modelled;
        }
        self.hessian.add_outer(-1.0 / modelled, &expected);
        self.hessian.add_outer(1.0 / measured, &change);
    }
}
