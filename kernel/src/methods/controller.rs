//! Chooses the length of an adaptive method's next step from the error of its last.

use super::Traits;

pub(super) const SAFETY: f64 = 0.9;
const MOST_SHRINKING: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Controller {
    /// The length of the next step to try; 0 before the first.
    pub step: f64,
    /// The last accepted step's length, and the growth that its error allowed.
    pub last: Option<(f64, f64)>,
    /// Whether the last attempt was rejected.
    pub was_rejected: bool,
}

impl Controller {
    /// How many times longer a step with this error could have been.
    #[inline(always)]
    pub fn growth(traits: &Traits, error: f64) -> f64 {
        rough_inverse_root(error.clamp(1e-30, 1e30), traits.error_order)
    }

    pub fn reject(&mut self, length: f64, growth: f64) {
        (self.step, self.was_rejected) = (length * (SAFETY * growth).max(MOST_SHRINKING), true);
    }

    /// The classical rule, held back by Gustafsson's when the error is on the rise (Hairer and Wanner, section IV.8). A
    /// method's own `trend` takes the place of that.
    #[inline(always)]
    pub fn accept(&mut self, traits: &Traits, length: f64, growth: f64, trend: f64, is_clipped: bool) {
        let growth = growth.min(traits.growth * (1.0 / SAFETY));
        let trend = match self.last {
            _ if trend != 1.0 && !is_clipped => trend,
            Some((last, last_growth)) if !is_clipped => (length * growth / (last * last_growth)).min(1.0),
            _ => 1.0,
        };
        let most = if self.was_rejected { 1.0 } else { traits.growth };
        let next = length * (SAFETY * growth * trend).clamp(MOST_SHRINKING, most);
        // A step that was cut short says little about how long the next may be.
        self.step = if is_clipped && growth > 1.0 / SAFETY { self.step.max(next) } else { next };
        self.last = (!is_clipped && growth < 2.0).then_some((length, growth));
        self.was_rejected = false;
    }
}

/// One over a root of `base`, to about 1%: enough to choose a step with, in a tenth of the time of `pow`. A float's bits
/// are its logarithm, but for a bulge that a parabola takes out.
#[inline(always)]
fn rough_inverse_root(base: f64, order: f64) -> f64 {
    let bulge = |bits: i64| {
        let fraction = (bits >> 30) & ((1 << 22) - 1);
        // The last factor is 0.344, times the 2⁸ that makes up the 52 bits.
        fraction * ((1 << 22) - fraction) * 88
    };
    let (bits, unity) = (base.to_bits() as i64, 1f64.to_bits() as i64);
    let bits = unity - ((bits - unity + bulge(bits)) >> 20) * (f64::from(1 << 20) / order) as i64;
    f64::from_bits((bits - bulge(bits)) as u64)
}
