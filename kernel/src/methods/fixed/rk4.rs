//! The classical Runge–Kutta method. It is written out for a few shapes of model, always with the same arithmetic.

use super::SubSteps;
use crate::evaluate::{Arena, BatchDynamics, Dynamics, Equations, Failed, Number, Pack, Pair};
use crate::methods::sums::weighted_sum;
use crate::methods::{Attempted, BatchStepper, Predictor, Span, StageData, Start, Stepper, Traits};
use multiversion::multiversion;
use std::array::from_fn;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use sunkeel_sdk::Lanes;

pub(crate) struct Rk4 {
    steps: SubSteps,
    /// Four for each sub-step.
    rates: Vec<f64>,
    advance: Advance,
}

type Advance = fn(&mut Dynamics, Span, &mut [f64], &mut [f64]) -> Result<(), Failed>;

impl Rk4 {
    pub fn new(dynamics: &Dynamics) -> Self {
        let pairs = dynamics.size <= 12 && dynamics.suits_pairs();
        // A model this small spends more on loops than on arithmetic, unless the compiler knows their lengths.
        // The `rk4-month` benchmark shows what each of the two forms gains.
        let advance = match (dynamics.positions, dynamics.size) {
            _ if dynamics.stride > 1 => advance_any,
            (1, 2) if pairs => advance_in_pairs::<1>,
            (2, 4) if pairs => advance_in_pairs::<2>,
            (3, 6) if pairs => advance_in_pairs::<3>,
            (6, 12) if pairs => advance_in_pairs::<6>,
            (1, 2) => advance_small::<1, 2>,
            (2, 4) => advance_small::<2, 4>,
            (3, 6) => advance_small::<3, 6>,
            (3, 7) => advance_small::<3, 7>,
            (6, 12) => advance_small::<6, 12>,
            (3, 13) => advance_small::<3, 13>,
            _ => advance_any,
        };
        let steps = SubSteps::new(dynamics);
        Self { rates: vec![0.0; 4 * steps.count * steps.size], steps, advance }
    }

    #[inline(never)]
    fn in_sub_steps(&mut self, dynamics: &mut Dynamics, span: Span, next: &mut [f64]) -> Result<f64, Failed> {
        self.steps.each(span, next, |index, span, next| {
            (self.advance)(dynamics, span, &mut self.rates[4 * index * next.len()..], next)
        })
    }
}

/// Each stage's time as a fraction of the step, its weight, and how far the next stage reaches along its rates.
const STAGES: [(f64, f64, f64); 4] = [(0.0, 1.0, 0.5), (0.5, 2.0, 0.5), (0.5, 2.0, 1.0), (1.0, 1.0, 0.0)];

#[inline(always)]
fn advance_any<R: Number>(
    dynamics: &mut impl Equations<R>,
    span: Span<R>,
    rates: &mut [R],
    next: &mut [R],
) -> Result<(), Failed> {
    let size = next.len();
    dynamics.stage().copy_from_slice(span.state);
    for (index, (fraction, _, reach)) in STAGES.into_iter().enumerate() {
        let rates = &mut rates[index * size..][..size];
        dynamics.rates(span.time_at(fraction), rates)?;
        if reach > 0.0 {
            weighted_sum(dynamics.stage(), span.state, span.length() * reach, &[(0, 1.0)], rates);
        }
    }
    weighted_sum(next, span.state, span.length() / 6.0, &[0, 1, 2, 3].map(|index| (index, STAGES[index].1)), rates);
    Ok(())
}

/// The fences keep LLVM from merging neighbouring loads into one vector load. Such a load cannot be forwarded from the
/// narrower stores that a module has just made, and stalls until they retire.
fn advance_small<const POSITIONS: usize, const SIZE: usize>(
    dynamics: &mut Dynamics,
    span: Span,
    rates: &mut [f64],
    next: &mut [f64],
) -> Result<(), Failed> {
    let (state, next, length) = (&span.state[..SIZE], &mut next[..SIZE], span.length());
    let rates = &mut rates.as_chunks_mut::<SIZE>().0[..4];
    let mut sums = [-0.0; SIZE];
    for (at, (staged, &value)) in dynamics.stage()[..SIZE].iter_mut().zip(state).enumerate() {
        *staged = value;
        if (POSITIONS..2 * POSITIONS).contains(&at) {
            rates[0][at - POSITIONS] = value;
        }
        compiler_fence(SeqCst);
    }
    for (index, (fraction, weight, reach)) in STAGES.into_iter().enumerate() {
        dynamics.forced_rates(span.time_at(fraction), &mut rates[index][POSITIONS..])?;
        let stage = &mut dynamics.stage()[..SIZE];
        for at in 0..SIZE {
            let rate = rates[index][at];
            sums[at] += weight * rate;
            if index == 3 {
                next[at] = state[at] + length / 6.0 * sums[at];
            } else {
                let value = state[at] + length * reach * rate;
                stage[at] = value;
                if (POSITIONS..2 * POSITIONS).contains(&at) {
                    rates[index + 1][at - POSITIONS] = value;
                }
            }
            compiler_fence(SeqCst);
        }
    }
    Ok(())
}

/// When forces depend on positions alone, the second stage need not wait for the first, nor the fourth for the third. So
/// the four go to the modules as two batches of two lanes.
fn advance_in_pairs<const POSITIONS: usize>(
    dynamics: &mut Dynamics,
    span: Span,
    rates: &mut [f64],
    next: &mut [f64],
) -> Result<(), Failed> {
    let (state, next, rates) = (&span.state[..2 * POSITIONS], &mut next[..2 * POSITIONS], &mut rates[..8 * POSITIONS]);
    let ((positions, velocities), length, middle) = (state.split_at(POSITIONS), span.length(), span.time_at(0.5));
    let (half, mut pairs) = (length * 0.5, dynamics.pairs());
    // Whole pairs are computed, because a module's load of both lanes would have to wait for two stores to reach the cache.
    let early = from_fn(|at| Lanes([0.0, half]) * velocities[at] + positions[at]);
    let early = pairs.accelerations::<POSITIONS>(Lanes([0.0, 0.5]) * length + span.start, early)?;
    let speeds: [Pair; POSITIONS] = from_fn(|at| early[at] * half + velocities[at]);
    let late = from_fn(|at| speeds[at] * Lanes([half, length]) + positions[at]);
    let late = pairs.accelerations::<POSITIONS>(Lanes([middle, span.end]), late)?;
    for at in 0..POSITIONS {
        let ([a1, a2], [a3, a4], [v2, v3]) = (early[at].0, late[at].0, speeds[at].0);
        let stages = [[velocities[at], v2, v3, velocities[at] + length * a3], [a1, a2, a3, a4]];
        for (at, [k1, k2, k3, k4]) in [(at, stages[0]), (POSITIONS + at, stages[1])] {
            next[at] = state[at] + length / 6.0 * (k1 + 2.0 * k2 + 2.0 * k3 + k4);
            [k1, k2, k3, k4].into_iter().enumerate().for_each(|(stage, rate)| rates[2 * POSITIONS * stage + at] = rate);
            compiler_fence(SeqCst);
        }
    }
    Ok(())
}

impl Stepper for Rk4 {
    fn traits(&self) -> Traits {
        self.steps.traits()
    }

    fn attempt(&mut self, dynamics: &mut Dynamics, _: Start, span: Span, next: &mut [f64]) -> Result<f64, Failed> {
        if self.steps.count == 1 {
            return (self.advance)(dynamics, span, &mut self.rates, next).map(|()| 0.0);
        }
        self.in_sub_steps(dynamics, span, next)
    }

    fn stage_data(&mut self) -> StageData<'_> {
        StageData { carried: &mut [], dense: &mut self.rates }
    }

    /// The method's natural interpolant, of order 3 (Hairer, Nørsett and Wanner, section II.6).
    fn interpolate(&self, span: Span, fraction: f64, state: &mut [f64]) {
        let (index, from, length, x) = self.steps.find(span, fraction);
        let (square, cube) = (x * x, x * x * x * 2.0 / 3.0);
        let weights = [x - 1.5 * square + cube, square - cube, square - cube, cube - square / 2.0];
        weighted_sum(state, from, length, &[0, 1, 2, 3].map(|stage| (4 * index + stage, weights[stage])), &self.rates);
    }
}

/// For steps that have no sub-steps.
pub(crate) struct BatchRk4(Arena<Pack>);

impl BatchRk4 {
    pub fn new(dynamics: &Dynamics) -> Self {
        Self(Arena::new(4 * dynamics.size))
    }
}

impl BatchStepper for BatchRk4 {
    fn attempt(
        &mut self,
        equations: &mut BatchDynamics,
        _: Predictor<Pack>,
        span: Span<Pack>,
        next: &mut [Pack],
    ) -> Result<Attempted<Pack>, Failed> {
        #[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
        fn wide(
            equations: &mut BatchDynamics,
            span: Span<Pack>,
            rates: &mut [Pack],
            next: &mut [Pack],
        ) -> Result<(), Failed> {
            advance_any(equations, span, rates, next)
        }
        wide(equations, span, &mut self.0, next).map(|()| Attempted {
            error: 0.0.into(),
            evaluations: 4.0.into(),
            at_stability_limit: 0.0.into(),
            trend: 1.0.into(),
        })
    }

    fn stage_data(&mut self) -> StageData<'_, Pack> {
        StageData { carried: &mut [], dense: &mut self.0 }
    }
}
