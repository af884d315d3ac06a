//! Checks of the times, the solver and the output.

use super::{Model, When};
use crate::error::BadInput;
use crate::{Rows, Scenario};

/// The most sub-steps in a fixed step.
const MAX_MICRO_STEPS: usize = 1_000_000;
/// A run with this many rows, or this many steps, would never be finished.
const HOPELESS_ROWS: f64 = 1e10;
const HOPELESS_STEPS: f64 = 1e13;
/// About the spacing of doubles, as a part of their size.
const TIGHTEST_RTOL: f64 = 1e-16;

fn require(holds: bool, key: &str, cause: impl FnOnce() -> String) -> Result<(), BadInput> {
    if holds { Ok(()) } else { Err(BadInput::new(key, cause())) }
}

/// A spacing must be positive, and large enough to move the clock anywhere in the run.
fn check_spacing(key: &str, spacing: f64, largest: f64) -> Result<(), BadInput> {
    require(spacing > 0.0 && spacing.is_finite(), key, || {
        format!("must be above 0 s, not {spacing}; the times give the direction")
    })?;
    require(spacing > 8.0 * f64::EPSILON * largest, key, || {
        format!("{spacing:e} s is too small to advance a time of {largest} s")
    })
}

pub(super) fn check(scenario: &Scenario, start: f64, end: f64) -> Result<(), BadInput> {
    let (solver, largest) = (&scenario.solver, start.abs().max(end.abs()));
    require(start.is_finite(), "time.start", || "must be a finite number".into())?;
    require((end - start).is_finite(), "time.end", || "must be a finite number".into())?;
    match solver.dt {
        Some(dt) => check_spacing("solver.dt", dt, largest)?,
        None => require(!solver.method.is_fixed() || start == end, "solver.dt", || {
            format!(
                "`dt` is missing: `{}` takes fixed steps; give one, or choose an adaptive method such as dop853",
                solver.method.name()
            )
        })?,
    }
    require((1..=MAX_MICRO_STEPS).contains(&solver.micro_steps), "solver.micro_steps", || {
        format!("must be from 1 to {MAX_MICRO_STEPS}")
    })?;
    require((0.0..1.0).contains(&solver.rtol), "solver.rtol", || {
        format!("must be at least 0 and below 1, not {}", solver.rtol)
    })?;
    require((0.0..f64::INFINITY).contains(&solver.atol), "solver.atol", || {
        format!("must be at least 0, not {}", solver.atol)
    })?;
    require(solver.rtol + solver.atol > 0.0, "solver.atol", || "`rtol` and `atol` cannot both be 0".into())?;
    solver.first_step.map_or(Ok(()), |first| check_spacing("solver.first_step", first, largest))?;
    solver.max_step.map_or(Ok(()), |longest| check_spacing("solver.max_step", longest, largest))?;
    match &scenario.output.rows {
        Rows::Interval(interval) => check_spacing("output.interval", *interval, largest),
        Rows::Times(times) => {
            require(times.iter().all(|time| time.is_finite()), "output.times", || "must be finite numbers".into())
        }
        Rows::EveryStep | Rows::None => Ok(()),
    }
}

impl Model {
    pub(super) fn bind_tolerances(&mut self) -> Result<(), BadInput> {
        for (key, value) in &self.solver.atol_by_key {
            let blame = |cause: String| BadInput::new(format!("solver.atol.{key}"), cause);
            let variable = self.variable(key).map_err(blame)?;
            if variable.slots[0] as usize >= self.layout.states {
                return Err(blame(format!("`{key}` is not a state that is integrated")));
            }
            let unit = &self.field(&variable).unit;
            let tolerance = value.as_difference(unit).and_then(|value| value.number(unit)).map_err(blame)?;
            if tolerance < 0.0 || tolerance + self.solver.rtol == 0.0 {
                return Err(blame(format!("must be at least 0, and above it if `rtol` is 0; it is {tolerance}")));
            }
            self.atol.extend(variable.slots.iter().map(|&slot| (slot, tolerance)));
        }
        Ok(())
    }

    /// Puts the times of the rows in the order of the run, and warns of settings that do nothing.
    pub(super) fn finish_settings(&mut self) {
        let (span, solver) = (self.start.min(self.end)..=self.start.max(self.end), &self.solver);
        if let Rows::Times(times) = &mut self.output.rows {
            let outside = times.iter().filter(|time| !span.contains(time)).count();
            if outside > 0 {
                self.warnings.push(format!("output.times: {outside} of the times lie outside the run, and get no row"));
            }
            times.sort_by(f64::total_cmp);
            times.dedup();
            if self.end < self.start {
                times.reverse();
            }
        }
        for rule in &self.rules {
            if let When::At(slot) = rule.when
                && let time = self.layout.initial[slot as usize]
                && !span.contains(&time)
            {
                self.warnings.push(format!("the event `{}` at {time} s lies outside the run", rule.name));
            }
        }
        let (method, is_fixed) = (solver.method.name(), solver.method.is_fixed());
        if !is_fixed && solver.dt.is_some() {
            self.warnings
                .push(format!("solver.dt: `{method}` chooses its own steps, and ignores `dt`; `max_step` limits them"));
        }
        for (key, step) in [("first_step", solver.first_step), ("max_step", solver.max_step)] {
            if is_fixed && step.is_some() {
                self.warnings.push(format!("solver.{key}: `{method}` steps by `dt`, and ignores this"));
            }
        }
        if !is_fixed && solver.rtol > 0.0 && solver.rtol < TIGHTEST_RTOL {
            let cause = "is finer than double precision, and cannot be met; give 1e-15 or more";
            self.warnings.push(format!("solver.rtol: {:e} {cause}", solver.rtol));
        }
    }

    /// Refuses a run that could never be finished. A caller that ends the run itself need not ask.
    pub fn check_length(&self) -> Result<(), BadInput> {
        if self.solver.max_steps.is_some() || self.rules.iter().any(|rule| rule.stop) {
            return Ok(());
        }
        let refuse = |key: &str, spacing: f64, what: &str, limit: f64| {
            let count = (self.end - self.start).abs() / spacing;
            require(count < limit, key, || {
                format!("{spacing:e} s makes {count:.1e} {what}, and the limit is {limit:e}; is its unit right?")
            })
        };
        let step = if self.solver.method.is_fixed() {
            self.solver.dt.map(|dt| ("solver.dt", dt))
        } else {
            self.solver.max_step.map(|longest| ("solver.max_step", longest))
        };
        if let Some((key, step)) = step {
            refuse(key, step, "steps", HOPELESS_STEPS)?;
            if self.output.rows == Rows::EveryStep {
                refuse(key, step, "rows, with no `output.interval`", HOPELESS_ROWS)?;
            }
        }
        match self.output.rows {
            Rows::Interval(interval) => refuse("output.interval", interval, "rows", HOPELESS_ROWS),
            _ => Ok(()),
        }
    }
}
