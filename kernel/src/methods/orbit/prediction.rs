//! The rates that the sweeps start from.
//!
//! A sweep raises by two the order to which the rates are right at the step's start, and an error there outweighs any
//! later one. So in a long step the first few sweeps need only the early half of the nodes, at half the cost.

use super::coefficients::{Coefficients, Early};
use super::half::{Column, HALF, Half, NODES, Nodal, apply_to_half, fill, store_half};
use super::scheme::Scheme;
use crate::evaluate::{Equations, Failed};
use crate::methods::{Predictor, Span};
use sunkeel_sdk::{Mask, Real, select};

/// The terms of cos x and (sin x)/x in powers of −x², the last first.
const TERMS: [[f64; 2]; 9] = {
    let (mut terms, mut index) = ([[1.0; 2]; 9], 8);
    while index > 0 {
        let n = (2 * (9 - index)) as f64;
        terms[index - 1] = [terms[index][1] / n, terms[index][1] / (n * (n + 1.0))];
        index -= 1;
    }
    terms
};

/// After more early sweeps than this, the error of their own polynomial is all that is left.
const MOST_EARLY_SWEEPS: usize = 5;

/// The square of the angle that an oscillator turns through in this time, if its accelerations have these slopes. A slope is
/// the Jacobian times the velocity, so this is a Rayleigh quotient.
#[inline(always)]
pub(super) fn squared_angle<R: Real>(velocities: &[R], slopes: &[R], length: R) -> R {
    let (mut stiffness, mut speed) = (R::from(0.0), R::from(0.0));
    for (&slope, &velocity) in slopes.iter().zip(velocities) {
        (stiffness, speed) = (stiffness - slope * velocity, speed + velocity.squared());
    }
    let square = stiffness / speed * length.squared();
    select(square.gt(0.0), square.min(64.0), 0.0.into())
}

/// The same for motion round a circle, or 0 if the accelerations do more to the speed than to its direction.
#[inline(always)]
fn squared_turn<R: Real>(velocities: &[R], accelerations: &[R], length: R) -> R {
    let (mut speed, mut along, mut all) = (R::from(0.0), R::from(0.0), R::from(0.0));
    for (&velocity, &acceleration) in velocities.iter().zip(accelerations) {
        (speed, along, all) =
            (speed + velocity.squared(), along + velocity * acceleration, all + acceleration.squared());
    }
    let square = all / speed * length.squared();
    select((along.squared() * 2.0).lt(all * speed) & square.lt(64.0), square, 0.0.into())
}

/// Puts the rates that an earlier attempt foretold in place of the guess, in the lanes that have them. Gives those lanes.
#[inline(always)]
pub(super) fn take_stages<R: Real>(stages: &[R], rates: &mut [[R; NODES]]) -> R::Mask {
    let is_foretold = stages.first().map_or(R::from(0.0).lt(0.0), |stage| stage.le(f64::MAX));
    for (rate, &stage) in rates.as_flattened_mut().iter_mut().zip(stages) {
        *rate = select(is_foretold, stage, *rate);
    }
    is_foretold
}

impl<R: Nodal> Scheme<R> {
    /// Each acceleration swings like an oscillator, at the frequency that the last step ended with. After a jump, motion
    /// that is turning is taken to go on round a circle. Gives the square of the angle that it turns through.
    #[inline(always)]
    pub fn guess(&self, predictor: Predictor<R>, span: Span<R>, rates: &mut [[R; NODES]]) -> R {
        let (zero, splat, length, centred) = (R::from(0.0), R::Half::splat, span.length(), self.centred());

        let (velocities, accelerations) = predictor.rates[..2 * self.positions].split_at(self.positions);
        let is_known = predictor.slopes.first().map_or(zero.lt(0.0), |slope| slope.le(f64::MAX));
        let mut square = squared_angle(velocities, predictor.slopes, length);
        if (!is_known).any() {
            square = select(is_known, square, squared_turn(velocities, accelerations, length));
        }
        let circling = -square / length;
        // The cosine of the angle from the step's middle, and its sine over the whole step's angle.
        let (power, mut even, mut odd) = (centred * centred * splat(-square), splat(zero), splat(zero));
        for &[for_even, for_odd] in std::hint::black_box(&TERMS[..]) {
            (even, odd) = (even * power + splat(for_even.into()), odd * power + splat(for_odd.into()));
        }
        let odd = odd * centred;
        let (cosine, sine) = (even.apart()[0], odd.apart()[0]);
        for (index, (row, &rate)) in rates.iter_mut().zip(&predictor.rates[self.positions..]).enumerate() {
            if index < self.positions {
                let slope = predictor.slopes.get(index).copied().unwrap_or(zero);
                let rise = select(is_known, slope * length, circling * velocities[index]);
                let even = even * splat(rate * cosine - rise * sine);
                let odd = odd * splat(rise * cosine + square * rate * sine);
                fill(even + odd, even - odd, row);
            } else {
                fill(splat(rate), splat(rate), row);
            }
        }
        square
    }

    /// Improves a guess by about one early sweep for each radian, and gives their number.
    #[inline(always)]
    pub fn refine(
        &mut self,
        equations: &mut impl Equations<R>,
        span: Span<R>,
        square: R,
        guess: &mut [[R; NODES]],
        room: &mut [[R; HALF]],
    ) -> Result<R, Failed> {
        let (wanted, mut sweeps) = (square.gt(4.0), R::from(0.0));
        if !wanted.any() {
            return Ok(sweeps);
        }
        let (Coefficients { early, .. }, splat) = (self.coefficients, R::Half::splat);
        room.iter_mut().zip(&*guess).for_each(|(early, all)| early.copy_from_slice(&all[..HALF]));
        let times = splat(span.start) + R::Half::constant(&early.nodes.0) * splat(span.length());
        let (mut states, mut rates) = (equations.set_nodes(&times.numbers()), &*room);
        // The lanes that want none are given sound states too.
        let mut moving = sweeps.le(0.0);
        for sweep in 0..MOST_EARLY_SWEEPS {
            let moved = self.integrate_early(moving, span, rates, states);
            if R::LANES > 1 && sweep > 0 && (moving & !moved.le(f64::MAX)).any() {
                return Err(Failed);
            }
            moving = moving & wanted;
            sweeps += select(moving, 1.0.into(), 0.0.into());
            (states, rates) = equations.evaluate_nodes(room)?;
            let radians = sweep as f64 + 1.5;
            moving = moving & square.gt(radians * radians) & if sweep > 0 { moved.gt(1.0) } else { wanted };
            if !moving.any() {
                break;
            }
        }
        for (row, better) in guess.iter_mut().zip(rates) {
            let [first, second] = row.as_chunks_mut::<HALF>().0 else { unreachable!() };
            let gain = apply_to_half(&early.onward, &(R::Half::load(better) - R::Half::load(first)).numbers());
            store_half(wanted, *better, first);
            store_half(wanted, (R::Half::load(second) + gain).numbers(), second);
        }
        Ok(sweeps)
    }

    /// As [`Scheme::integrate`].
    #[inline(always)]
    fn integrate_early(&mut self, active: R::Mask, span: Span<R>, rates: &[[R; HALF]], states: &mut [[R; HALF]]) -> R {
        let (Early { nodes: Column(nodes), once, twice, .. }, splat) = (&self.coefficients.early, R::Half::splat);
        let (length, mut sum) = (span.length(), R::from(0.0));
        for (index, rates) in rates.iter().enumerate() {
            let forced = self.positions + index;
            let mut last = R::from(0.0);
            if index < self.positions {
                let bend = apply_to_half(twice, rates);
                let way =
                    R::Half::constant(nodes) * splat(length * span.state[forced]) + bend * splat(length.squared());
                store_half(active, (splat(span.state[index]) + way).numbers(), &mut states[index]);
                last = bend.apart()[HALF - 1];
            }
            if index >= self.positions || self.reads_velocity {
                let gain = apply_to_half(once, rates);
                store_half(active, (splat(span.state[forced]) + gain * splat(length)).numbers(), &mut states[forced]);
                last = gain.apart()[HALF - 1];
            }
            sum += (std::mem::replace(&mut self.samples[index], last) - last).map(f64::abs) * self.weights[index];
        }
        sum
    }
}
