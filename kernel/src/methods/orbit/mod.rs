//! Collocation at Gauss–Lobatto nodes in second-order form, solved by fixed-point sweeps.
//!
//! The forced rates over a step are one polynomial through [`NODES`] nodes. Integrated twice it gives the positions at
//! the nodes, and once the other states; evaluating those gives a better polynomial. All the nodes of a sweep are
//! independent, so they go to the modules as the lanes of one batch. The step's end has order 2·NODES − 2 (Hairer, Lubich
//! and Wanner, Geometric Numerical Integration, section II.1). The step is chosen so that the polynomial itself, which
//! is the dense output, meets the tolerance. It carries the rates and their slopes from step to step.

mod coefficients;
mod convergence;
mod half;
mod prediction;
mod scheme;
mod sweeps;
mod trend;

use super::legendre::legendre;
use super::{
    Attempted, BatchStepper, History, Predictor, Span, StageData, Start, Stepper, Tolerance, Traits, copy_lanes,
};
use crate::evaluate::{BatchDynamics, Dynamics, Failed, Pack, PackMask};
use coefficients::{COEFFICIENTS, dot, integrals};
use half::{HALF, NODES, apply};

pub(super) use sweeps::Sweeps;
use sweeps::solve;

pub(super) struct Orbit {
    sweeps: Sweeps<f64>,
    /// For dense output, the Legendre series of each forced rate.
    series: Vec<[f64; NODES]>,
    /// The rates of the accelerations at the last step's end; empty after a jump.
    slopes: Vec<f64>,
    shortened: Shortened,
}

/// The forced rates at the nodes of an attempt, from the polynomial of a longer one with the same start.
struct Shortened {
    /// The times of the attempt that they are for.
    times: Option<[f64; 2]>,
    rates: Vec<[f64; NODES]>,
}

impl Shortened {
    fn rates_for(&self, span: Span) -> &[f64] {
        if self.times == Some([span.start, span.end]) { self.rates.as_flattened() } else { &[] }
    }
}

impl Orbit {
    pub fn new(dynamics: &Dynamics) -> Self {
        Self {
            sweeps: Sweeps::new(dynamics),
            series: vec![[0.0; NODES]; dynamics.size - dynamics.positions],
            slopes: Vec::new(),
            shortened: Shortened { times: None, rates: Vec::new() },
        }
    }
}

impl Stepper for Orbit {
    fn traits(&self) -> Traits {
        Traits { error_order: NODES as f64, growth: trend::MOST_GROWTH, samples: NODES }
    }

    /// From the time in which the velocities turn by a radian. The usual first step suits a method of low order, and this
    /// one's error is only rounding until far beyond it.
    fn first_step(&self, dynamics: &Dynamics, rates: &[f64]) -> Option<f64> {
        let (velocities, accelerations) = rates[..2 * dynamics.positions].split_at(dynamics.positions);
        let size = |part: &[f64]| part.iter().step_by(dynamics.stride).map(|value| value * value).sum::<f64>().sqrt();
        let radians = 13.0 * dynamics.model.solver.rtol.clamp(1e-15, 1e-6).sqrt().sqrt().sqrt().sqrt();
        Some(radians * size(velocities) / size(accelerations))
    }

    fn attempt(&mut self, dynamics: &mut Dynamics, start: Start, span: Span, next: &mut [f64]) -> Result<f64, Failed> {
        let stages = self.shortened.rates_for(span);
        let predictor = Predictor { rates: start.rates, slopes: &self.slopes, stages, needs_dense_output: true };
        solve(&mut self.sweeps, dynamics, predictor, span, next).map(|attempted| attempted.error)
    }

    fn stage_data(&mut self) -> StageData<'_> {
        self.sweeps.stage_data()
    }

    fn prepare_dense(&mut self, _: &mut Dynamics, _: Span) -> Result<(), Failed> {
        for (series, rates) in self.series.iter_mut().zip(self.sweeps.rates.as_chunks().0) {
            let by_parity = apply(&COEFFICIENTS.series, rates);
            *series = std::array::from_fn(|degree| by_parity[degree % 2].0[degree / 2]);
        }
        Ok(())
    }

    fn interpolate(&self, span: Span, fraction: f64, state: &mut [f64]) {
        let ([once, twice], length, positions) = (integrals(fraction), span.length(), self.sweeps.scheme.positions);
        for (index, series) in self.series.iter().enumerate() {
            let start = span.state[positions + index];
            state[positions + index] = start + length * dot(series, &once);
            if index < positions {
                state[index] = span.state[index] + length * (start * fraction + length * dot(series, &twice));
            }
        }
    }

    fn prepare_to_shorten(&mut self, span: Span, end: f64) {
        let (part, Shortened { times, rates }) = ((end - span.start) / span.length(), &mut self.shortened);
        *times = Some([span.start, end]);
        rates.resize(self.series.len(), [0.0; NODES]);
        for (node, fraction) in COEFFICIENTS.nodes.iter().enumerate() {
            let terms = legendre::<NODES>(2.0 * part * fraction - 1.0);
            rates.iter_mut().zip(&self.series).for_each(|(rates, series)| rates[node] = dot(series, &terms));
        }
    }

    fn stage_guess(&self, span: Span) -> &[f64] {
        self.shortened.rates_for(span)
    }

    fn is_cheaper_when_short(&self) -> bool {
        true
    }

    fn accept(&mut self, _: Span, next: &[f64], rates: &mut Vec<f64>) {
        let positions = self.sweeps.scheme.positions;
        let (velocities, forced) = rates.split_at_mut(positions);
        let (last_rates, slopes) = self.sweeps.last[..next.len()].split_at(forced.len());
        velocities.copy_from_slice(&next[positions..2 * positions]);
        forced.copy_from_slice(last_rates);
        slopes.clone_into(&mut self.slopes);
    }

    fn trend(&self) -> f64 {
        self.sweeps.last[self.sweeps.last.len() - 1]
    }

    fn forget(&mut self) {
        self.slopes.clear();
        self.shortened.times = None;
    }

    fn save(&self) -> History {
        [("slopes".into(), self.slopes.clone())].into()
    }

    fn restore(&mut self, history: &History) -> bool {
        self.forget();
        self.slopes.extend(history.get("slopes").into_iter().flatten());
        [0, self.sweeps.scheme.positions].contains(&self.slopes.len())
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.sweeps.scheme.tolerance)
    }

    fn slopes(&mut self) -> Option<&mut Vec<f64>> {
        Some(&mut self.slopes)
    }
}

impl BatchStepper for Sweeps<Pack> {
    fn nodes(&self) -> &'static [usize] {
        &[HALF, NODES]
    }

    fn attempt(
        &mut self,
        equations: &mut BatchDynamics,
        predictor: Predictor<Pack>,
        span: Span<Pack>,
        next: &mut [Pack],
    ) -> Result<Attempted<Pack>, Failed> {
        solve(self, equations, predictor, span, next)
    }

    fn stage_data(&mut self) -> StageData<'_, Pack> {
        Sweeps::stage_data(self)
    }

    fn accept(&self, whole: PackMask, next: &[Pack], rates: &mut [Pack], slopes: &mut [Pack]) {
        let (velocities, forced) = rates.split_at_mut(slopes.len());
        copy_lanes(whole, &next[slopes.len()..], velocities);
        copy_lanes(whole, &self.last, forced);
        copy_lanes(whole, &self.last[forced.len()..], slopes);
    }
}
