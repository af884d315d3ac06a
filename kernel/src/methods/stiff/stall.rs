//! Finds a step whose Jacobian is far stiffer than the problem is inside it, as when friction lets go.
//!
//! Such a Jacobian shrinks every correction and the error estimate alike, so the iteration seems to have converged. What
//! gives it away is a defect that the corrections do not reduce. That defect is then judged by the Jacobian at its own stage.

use super::coefficients::STAGES;
use super::{Radau, terms};
use crate::evaluate::{Dynamics, Equations, Failed};
use crate::methods::Span;
use crate::methods::sums::weighted_sum;

/// An iteration that leaves more than this part of a defect is looked into. If the last correction, which nothing has
/// checked, leaves more than the second, the Jacobian is in doubt.
const SLOWLY_REDUCED: f64 = 0.1;
const UNREDUCED: f64 = 1e-3;

impl Radau {
    /// Whether the step that has just been attempted is to be refused. It spoils the factors, and leaves the step as it is.
    pub(super) fn has_stalled(&mut self, dynamics: &mut Dynamics, span: Span) -> Result<bool, Failed> {
        let (stride, least_part) = (dynamics.stride, if self.iterations > 1 { SLOWLY_REDUCED } else { 0.0 });
        let sizes: [f64; STAGES] = std::array::from_fn(|stage| self.largest_defect(stage, span, stride, least_part));
        let worst = (0..STAGES).fold(0, |worst, stage| if sizes[stage] > sizes[worst] { stage } else { worst });
        let last = STAGES - 1;
        for stage in
            [worst, last].into_iter().take(if worst == last { 1 } else { 2 }).filter(|&stage| sizes[stage] > 1.0)
        {
            let (time, own) =
                (span.time_at(self.coefficients.nodes[stage]), stage * self.size..(stage + 1) * self.size);
            weighted_sum(&mut self.probe, span.state, 1.0, &[(stage, 1.0)], &self.increments);
            dynamics.stage().copy_from_slice(&self.probe);
            dynamics.rates(time, &mut self.rates)?;
            self.earlier_defects[own.clone()].copy_from_slice(&self.defects[own.clone()]);
            let slopes = terms(self.coefficients.slopes[stage]);
            weighted_sum(&mut self.defects[own.clone()], &self.rates, -1.0 / span.length(), &slopes, &self.increments);
            if self.largest_defect(stage, span, stride, UNREDUCED) <= 1.0 {
                continue;
            }
            self.system.pattern.evaluate(dynamics, time, &self.probe, &mut self.probe_jacobian)?;
            self.system.factor(&self.probe_jacobian, self.coefficients.eigenvalues.scaled(1.0 / span.length()));
            self.residuals[..self.size].copy_from_slice(&self.defects[own]);
            if self.damp(stride) > 1.0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How far a stage's defect would move a state in one step if nothing damped it, in tolerances. Only the
    /// defects that are over `least_part` of the earlier ones count.
    fn largest_defect(&self, stage: usize, span: Span, stride: usize, least_part: f64) -> f64 {
        let (defects, earlier) = (&self.defects[stage * self.size..], &self.earlier_defects[stage * self.size..]);
        let sizes = defects.iter().zip(earlier).zip(&self.weights).map(|((defect, earlier), weight)| {
            let counts = least_part == 0.0 || defect.abs() > least_part * earlier.abs();
            // Numbers that are not negative are in the order of their bits, and a maximum of integers vectorises.
            if counts { ((defect * weight).abs() as f32).to_bits() as i32 } else { 0 }
        });
        let largest = if stride == 1 { sizes.fold(0, i32::max) } else { sizes.step_by(stride).fold(0, i32::max) };
        span.length().abs() * f64::from(f32::from_bits(largest as u32))
    }
}
