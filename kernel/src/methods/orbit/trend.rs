//! How long the next attempt can be, when the rates have a singularity near the step, as they do about a pericentre.
//!
//! The Legendre terms of such rates fall by a steady ratio 1/ρ. They keep their sign if the singularity is ahead, and
//! alternate if it is behind. On the scale where the step goes from −1 to 1, it lies at ±(ρ + 1/ρ)/2 (Trefethen,
//! Approximation Theory and Approximation Practice, chapter 8). The error says what ρ should have been, and the next attempt
//! is given the length that has that ρ. The constants gave the fewest attempts on Kepler orbits of eccentricity 0.05 to 0.97.

use crate::methods::controller::SAFETY;
use sunkeel_sdk::{Mask, Real, select};

/// No step is more than this many times as long as the one before.
pub(super) const MOST_GROWTH: f64 = 8.0;
/// Terms that fall faster than this tell of no singularity that matters.
const LEAST_RATIO: f64 = 0.03;
/// Nearer than these, the terms have not settled to their ratio.
const LEAST_RHO: f64 = 1.3;
const LEAST_NEXT_RHO: f64 = 1.5;
const LEAST_LENGTH: f64 = 0.3;
/// A singularity behind hides the next one. So the step grows only until it turns through this many radians, and this
/// bound shortens it to no less than `LEAST_BOUND`.
const LONGEST_TURN: f64 = 2.0;
const LEAST_BOUND: f64 = 0.7;

/// The signed ratio of the last four Legendre terms, from the products of neighbours and the squares of the middle two.
/// It is 0 if they have no steady one.
#[inline(always)]
pub(super) fn term_ratio<R: Real>(products: [R; 3], squares: [R; 2]) -> R {
    let (product, square) = (products[1] + products[2], squares[0] + squares[1]);
    let [least, most] = [products[0].min(products[1]).min(products[2]), products[0].max(products[1]).max(products[2])];
    let is_steady = (least.gt(0.0) | most.lt(0.0)) & product.map(f64::abs).gt(square * LEAST_RATIO);
    select(is_steady, product / square, 0.0.into())
}

/// The square of the faster of two frequencies: that at which the velocities change, and that of an oscillator whose
/// accelerations have these slopes, whatever their sign.
#[inline(always)]
fn squared_frequency<R: Real>(velocities: &[R], accelerations: &[R], slopes: &[R]) -> R {
    let (mut speed, mut change, mut stiffness) = (R::from(0.0), R::from(0.0), R::from(0.0));
    for ((&velocity, &acceleration), &slope) in velocities.iter().zip(accelerations).zip(slopes) {
        (speed, change) = (speed + velocity.squared(), change + acceleration.squared());
        stiffness += slope * velocity;
    }
    change.max(stiffness.map(f64::abs)) / speed
}

/// The factor on the length that the error alone would give the next attempt. The last three arguments are at the step's end.
#[inline(always)]
pub(super) fn trend<R: Real>(ratio: R, error: R, length: R, velocities: &[R], accelerations: &[R], slopes: &[R]) -> R {
    let (is_ahead, is_behind) = (ratio.gt(0.0), ratio.lt(0.0));
    if !(is_ahead | is_behind).any() {
        return 1.0.into();
    }
    // One over the growth that the controller will find, safety factor included.
    let shrinking = error.sqrt().sqrt().sqrt().sqrt().max(SAFETY / MOST_GROWTH) * (1.0 / SAFETY);
    let rho = ratio.map(f64::abs).recip().max(LEAST_RHO);
    let distance = |rho: R| (rho + rho.recip()) * 0.5;
    let (now, next) = (distance(rho), distance((rho * shrinking).max(LEAST_NEXT_RHO)));
    let (side, is_accepted) = (select(is_ahead, R::from(1.0), R::from(-1.0)), error.le(1.0));
    // The next attempt starts at this one's end if it is accepted, and otherwise at its start.
    let part = (now + select(is_accepted, -side, side)) / (next + side);
    let turn = squared_frequency(velocities, accelerations, slopes).sqrt() * length.map(f64::abs);
    let bound = select(turn.gt(0.0), (turn.recip() * LONGEST_TURN).max(LEAST_BOUND), shrinking.recip());
    let part = select(is_behind, part.min(bound), part).max(LEAST_LENGTH);
    // After a rejection it may only shorten the step further.
    let trend = select(is_accepted, part * shrinking, (part * shrinking).min(1.0));
    select(is_ahead | is_behind, trend, 1.0.into())
}
