//! The sums of one sweep, and of the step's end.

use super::coefficients::{COEFFICIENTS, Coefficients};
use super::half::{Column, Half, NODES, Nodal, apply, apply_in_one_pass, fill, store};
use super::prediction::squared_angle;
use super::trend::term_ratio;
use crate::evaluate::{Arena, Dynamics, Number};
use crate::methods::{Span, Tolerance};
use sunkeel_sdk::{Real, select};

/// An integral is smooth, so a few numbers tell how far a sweep has moved it.
const SAMPLES: usize = 3;
/// In radians. Beyond this, the first sweeps magnify errors and rounding more than the rest can undo.
const LONGEST_TURN: f64 = 7.0;

pub(super) struct Scheme<R> {
    pub coefficients: &'static Coefficients,
    /// The second integral that is used, and the first node's weight that it leaves out.
    twice: (&'static [[Column; 2]], f64),
    pub tolerance: Tolerance,
    pub positions: usize,
    pub reads_velocity: bool,
    /// For each forced rate, what an error in it counts for.
    pub weights: Arena<R>,
    /// For each state, the last sweep's integrals that tell how far it moves.
    pub samples: Arena<R>,
}

#[derive(Clone, Copy)]
struct Line<R: Real> {
    active: R::Mask,
    start: R,
    drift: R,
    scale: R,
}

#[inline(always)]
fn abs<R: Real>(number: R) -> R {
    number.map(f64::abs)
}

impl<R: Number> Scheme<R> {
    pub fn new(dynamics: &Dynamics) -> Self {
        let coefficients = &*COEFFICIENTS;
        Self {
            coefficients,
            twice: if dynamics.is_forced_by_positions() {
                (&coefficients.twice_within, coefficients.first_weight)
            } else {
                (&coefficients.twice, 0.0)
            },
            tolerance: Tolerance::new(dynamics),
            positions: dynamics.positions,
            reads_velocity: dynamics.reads_velocity(),
            weights: Arena::new(dynamics.size - dynamics.positions),
            samples: Arena::new(dynamics.size * SAMPLES),
        }
    }
}

impl<R: Nodal> Scheme<R> {
    #[inline(always)]
    pub fn centred(&self) -> R::Half {
        R::Half::constant(&self.coefficients.centred.0)
    }

    #[inline(always)]
    pub fn times(&self, span: Span<R>) -> [R; NODES] {
        let (splat, half, mut times) = (R::Half::splat, R::Half::splat(0.5.into()), [span.end; NODES]);
        let reach = (half + self.centred()) * splat(span.length());
        fill(splat(span.start) + reach, splat(span.end) - reach, &mut times);
        times
    }

    /// Sets the weights, and gives the move in a sweep that rounding alone could make.
    #[inline(always)]
    pub fn weigh(&mut self, rates: &[R], span: Span<R>) -> R {
        let (length, mut size) = (abs(span.length()), R::from(0.0));
        let inverse = length.recip();
        for (index, weight) in self.weights.iter_mut().enumerate() {
            let (forced, tolerance) = (self.positions + index, &self.tolerance);
            let mut allowed = tolerance.allowed(forced, abs(span.state[forced]) + length * 0.5 * abs(rates[forced]));
            if index < self.positions {
                let reach = abs(span.state[index]) + length * 0.5 * abs(rates[index]);
                allowed = allowed.min(tolerance.allowed(index, reach) * (inverse * NODES as f64));
            }
            *weight = length / allowed;
            size += *weight * (abs(rates[forced]) + abs(span.state[forced]) * inverse);
        }
        size * (64.0 * f64::EPSILON)
    }

    /// Stores `start`, plus a straight line that rises by `drift`, plus `scale` times an integral. That is given by its
    /// parts that are even and odd about the step's middle. Gives how far the integral is from the last sweep's.
    #[inline(always)]
    fn place(&mut self, state: usize, line: Line<R>, [even, odd]: [R::Half; 2], row: &mut [R; NODES]) -> R {
        let (Line { active, start, drift, scale }, splat) = (line, R::Half::splat);
        let [whole, _, _, _, early, _, _, middle] = (even + odd).apart();
        let chord = drift + scale * whole;
        let even = even * splat(scale) + splat(start + chord * 0.5);
        let odd = odd * splat(scale) + self.centred() * splat(chord);
        let (mut first, mut second) = ((even + odd).numbers(), (even - odd).numbers());
        (first[0], second[0]) = (start, start + chord);
        store(active, first, second, row);
        let before = &mut self.samples.as_chunks_mut::<SAMPLES>().0[state];
        let [a, b, c] = std::mem::replace(before, [whole, early, middle]);
        abs(whole - a) + (abs(early - b) + abs(middle - c))
    }

    /// The states at the nodes, from the rates there. Gives their weighted move, which is not finite if a rate is not.
    #[inline(always)]
    pub fn integrate<const IN_ONE_PASS: bool>(
        &mut self,
        active: R::Mask,
        span: Span<R>,
        rates: &[[R; NODES]],
        states: &mut [[R; NODES]],
    ) -> R {
        let (once, (twice, first_weight)) = (&self.coefficients.once, self.twice);
        let (length, mut sum) = (span.length(), R::from(0.0));
        for (index, rates) in rates.iter().enumerate() {
            let (forced, mut moved) = (self.positions + index, R::from(0.0));
            if index < self.positions {
                let (start, drift) =
                    (span.state[index], length * (span.state[forced] + length * first_weight * rates[0]));
                let line = Line { active, start, drift, scale: length.squared() };
                let parts = if IN_ONE_PASS { apply_in_one_pass(twice, rates) } else { apply(twice, rates) };
                // A move that is gathered at the step's end changes the velocity there this many times more.
                moved = self.place(index, line, parts, &mut states[index]) * NODES as f64;
            }
            if index >= self.positions || self.reads_velocity {
                // One integration turns what is even into what is odd.
                let [odd, even] = if IN_ONE_PASS { apply_in_one_pass(once, rates) } else { apply(once, rates) };
                let line = Line { active, start: span.state[forced], drift: 0.0.into(), scale: length };
                moved += self.place(forced, line, [even, odd], &mut states[forced]);
            }
            sum += moved * self.weights[index];
        }
        sum
    }

    /// Writes the step's end and the `last` rates, slopes and [`term_ratio`], and gives the error of the polynomial.
    #[inline(always)]
    pub fn finish(&self, span: Span<R>, rates: &[[R; NODES]], next: &mut [R], last: &mut [R]) -> R {
        let (length, mut tail, mut before) = (span.length(), R::from(0.0), R::from(0.0));
        let (last, ratio) = last.split_at_mut(rates.len() + self.positions);
        let (inverse, (ends, slopes)) = (length.recip(), last.split_at_mut(rates.len()));
        let (mut products, mut squares) = ([R::from(0.0); 3], [R::from(0.0); 2]);
        for (index, (rates, &weight)) in rates.iter().zip(&*self.weights).enumerate() {
            let [of_sums, of_differences] = apply(&self.coefficients.summary, rates);
            let ([once, twice, slope, ..], [.., a, c, _, _, _], [.., b, d, _, _, _]) =
                ((of_sums + of_differences).apart(), of_sums.apart(), of_differences.apart());
            let start = span.state[self.positions + index];
            (next[self.positions + index], ends[index]) = (start + length * once, rates[NODES - 1]);
            if index < self.positions {
                (next[index], slopes[index]) = (span.state[index] + length * (start + length * twice), slope * inverse);
            }
            (tail, before) = (tail.max((abs(a) + abs(b)) * weight), before.max((abs(c) + abs(d)) * weight));
            let [first, second, third, fourth] = [c * weight, d * weight, a * weight, b * weight];
            products = [products[0] + first * second, products[1] + second * third, products[2] + third * fourth];
            squares = [squares[0] + second.squared(), squares[1] + third.squared()];
        }
        ratio[0] = term_ratio(products, squares);
        // The terms that are left out go on falling about as the last do, and integrating one divides it by its degree.
        let fall = select((tail * 2.0).lt(before), tail * 2.0 / before, 1.0.into());
        // On an exact circle the terms would allow far longer steps than the sweeps can take. This never rejects one.
        let turn = squared_angle(&next[self.positions..2 * self.positions], slopes, length)
            * (1.0 / (LONGEST_TURN * LONGEST_TURN));
        (tail * fall / (8 * NODES) as f64).max(turn.min(1.0).squared().squared().squared())
    }
}
