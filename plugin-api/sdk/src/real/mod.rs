//! The number type that physics is generic over.
//!
//! Every implementation does the same IEEE operations in the same order, takes its functions from `libm` and never
//! fuses a multiply with an add, so a lane's result has the same bits however it was computed.
//!
//! Where a function has a finite value and an infinite slope at the edge of its domain (`sqrt` and `powf` at 0, `asin`
//! and `acos` at ±1), its derivative is taken as 0, so that asking for derivatives cannot make a sound run fail.

mod dual;
mod lanes;

pub use dual::Dual;
pub use lanes::Lanes;

use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, MulAssign, Neg, Not, Sub, SubAssign};

/// The result of a comparison: a truth value for each lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    /// How many lanes there are.
    const LANES: usize;
    /// The truth value of one lane.
    fn lane(self, index: usize) -> bool;
    /// Whether it holds in some lane. Use it only to skip work whose result [`select`] would discard.
    fn any(self) -> bool;
}

/// `yes` in the lanes where `mask` holds, `no` in the others. It takes the place of `if`.
#[inline(always)]
pub fn select<R: Real>(mask: R::Mask, yes: R, no: R) -> R {
    R::select(mask, yes, no)
}

/// The sine and the cosine. They are those of [`Real::sin`] and [`Real::cos`], in less time.
#[inline(never)]
pub fn sin_cos<R: Real>(angle: R) -> (R, R) {
    if !is_uniform(angle) {
        return (angle.sin(), angle.cos());
    }
    let (sin, cos) = libm::sincos(angle.lane(0));
    (R::from(sin).with_slope(angle, |_, _| cos), R::from(cos).with_slope(angle, |_, _| -sin))
}

/// Whether every lane has the same value.
#[inline(always)]
fn is_uniform<R: Real>(x: R) -> bool {
    (1..R::LANES).all(|lane| x.lane(lane).to_bits() == x.lane(0).to_bits())
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $function:path, |$x:ident, $y:ident| $slope:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self) -> Self {
            let slope = |$x: f64, $y: f64| $slope;
            if Self::LANES == 1 { self.map($function).with_slope(self, slope) } else { in_lanes(self, $function, slope) }
        }
    )*};
}

/// An elementary function of several lanes. Those of a dual number are as a rule one value in several directions.
#[inline(never)]
fn in_lanes<R: Real>(x: R, function: fn(f64) -> f64, slope: fn(f64, f64) -> f64) -> R {
    let first = x.lane(0);
    if !R::DUAL || !is_uniform(x) {
        return x.map(function).with_slope(x, slope);
    }
    let value = function(first);
    let slope = if (0..R::LANES).any(|lane| x.tangent(lane) != 0.0) { slope(first, value) } else { 0.0 };
    R::from(value).with_slope(x, |_, _| slope)
}

/// One `f64`, several at once, or either with a derivative. A plain number goes on the right: `x * 2.0`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that physics can be generic over",
    note = "write the function as `fn name<R: Real>(x: R) -> R`, and turn a constant into `R` with `R::from(2.0)`"
)]
pub trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + 'static
{
    /// How many lanes there are.
    const LANES: usize;
    /// Whether the number carries a derivative.
    const DUAL: bool = false;
    /// What comparisons give.
    type Mask: Mask;

    /// A value for each lane, with no derivative.
    fn from_lanes(value: impl FnMut(usize) -> f64) -> Self;
    /// The value of one lane, without its derivative.
    fn lane(self, index: usize) -> f64;
    /// See [`select`].
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// `self < other`.
    fn lt(self, other: impl Into<Self>) -> Self::Mask;
    /// `self <= other`.
    fn le(self, other: impl Into<Self>) -> Self::Mask;
    /// The square root.
    fn sqrt(self) -> Self;

    /// The derivative of one lane; 0 for a number that has none.
    #[inline(always)]
    fn tangent(self, _index: usize) -> f64 {
        0.0
    }

    /// Sets the derivative of each lane, if the number has one.
    #[inline(always)]
    fn with_tangent(self, _tangent: impl FnMut(usize) -> f64) -> Self {
        self
    }

    /// Declares that `self` was computed from `x` by a function whose slope is `slope(x, self)`, and adds that term to
    /// the derivative. With [`Real::map`], this brings a table or a foreign function into generic code.
    #[inline(always)]
    fn with_slope(self, x: Self, slope: impl Fn(f64, f64) -> f64) -> Self {
        self.with_tangent(|i| {
            // A direction that does not move x must not meet an infinite slope.
            let moved = x.tangent(i);
            self.tangent(i) + if moved == 0.0 { 0.0 } else { moved * slope(x.lane(i), self.lane(i)) }
        })
    }

    /// Applies a plain function to each lane. The result has no derivative until [`Real::with_slope`] gives it one.
    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::from_lanes(|i| function(self.lane(i)))
    }

    /// `self > other`.
    #[inline(always)]
    fn gt(self, other: impl Into<Self>) -> Self::Mask {
        Real::lt(other.into(), self)
    }

    /// `self >= other`.
    #[inline(always)]
    fn ge(self, other: impl Into<Self>) -> Self::Mask {
        Real::le(other.into(), self)
    }

    /// The smaller of the two.
    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self::select(Real::lt(other, self), other, self)
    }

    /// The larger of the two.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        Self::select(Real::lt(self, other), other, self)
    }

    /// The nearest value between `low` and `high`.
    #[inline(always)]
    fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Real::min(Real::max(self, low), high)
    }

    /// The magnitude.
    #[inline(always)]
    fn abs(self) -> Self {
        Self::select(Real::lt(self, 0.0), -self, self)
    }

    /// `self * self`.
    #[inline(always)]
    fn squared(self) -> Self {
        self * self
    }

    /// `1 / self`.
    #[inline(always)]
    fn recip(self) -> Self {
        Self::from(1.0) / self
    }

    /// A whole power, by multiplication.
    #[inline(always)]
    fn powi(self, power: i32) -> Self {
        let product = (0..power.unsigned_abs()).fold(Self::from(1.0), |product, _| product * self);
        if power < 0 { Real::recip(product) } else { product }
    }

    /// Any power of a positive number.
    #[inline(always)]
    fn powf(self, power: impl Into<Self>) -> Self {
        let power = power.into();
        let value = Self::from_lanes(|i| libm::pow(self.lane(i), power.lane(i)));
        value.with_tangent(|i| {
            power_tangent([self.lane(i), self.tangent(i)], [power.lane(i), power.tangent(i)], value.lane(i))
        })
    }

    /// The angle of the point (`x`, `self`), in (−π, π].
    #[inline(always)]
    fn atan2(self, x: Self) -> Self {
        Self::from_lanes(|i| libm::atan2(self.lane(i), x.lane(i))).with_tangent(|i| {
            let (a, b) = (x.lane(i), self.lane(i));
            let turned = a * self.tangent(i) - b * x.tangent(i);
            if turned == 0.0 { 0.0 } else { turned / (a * a + b * b) }
        })
    }

    functions! {
        /// The sine.
        sin = libm::sin, |x, _y| libm::cos(x);
        /// The cosine.
        cos = libm::cos, |x, _y| -libm::sin(x);
        /// The tangent.
        tan = libm::tan, |_x, y| 1.0 + y * y;
        /// The inverse sine.
        asin = libm::asin, |x, _y| asin_slope(x);
        /// The inverse cosine.
        acos = libm::acos, |x, _y| -asin_slope(x);
        /// The inverse tangent.
        atan = libm::atan, |x, _y| 1.0 / (1.0 + x * x);
        /// The hyperbolic sine.
        sinh = libm::sinh, |x, _y| libm::cosh(x);
        /// The hyperbolic cosine.
        cosh = libm::cosh, |x, _y| libm::sinh(x);
        /// The hyperbolic tangent.
        tanh = libm::tanh, |_x, y| 1.0 - y * y;
        /// e to this power.
        exp = libm::exp, |_x, y| y;
        /// The natural logarithm.
        ln = libm::log, |x, _y| 1.0 / x;
        /// The largest whole number not above this one.
        floor = libm::floor, |_x, _y| 0.0;
    }
}

/// The derivative of `value`, which is `base` to the `power`.
fn power_tangent([base, base_tangent]: [f64; 2], [power, power_tangent]: [f64; 2], value: f64) -> f64 {
    let flat = base_tangent == 0.0 || power == 0.0 || (base == 0.0 && power < 1.0);
    let by_base = if flat { 0.0 } else { base_tangent * power * libm::pow(base, power - 1.0) };
    let flat = power_tangent == 0.0 || base == 0.0 || value == 0.0;
    let by_power = if flat { 0.0 } else { power_tangent * (value * libm::log(base.abs())) };
    by_base + by_power
}

#[inline]
fn asin_slope(x: f64) -> f64 {
    if x.abs() == 1.0 { 0.0 } else { 1.0 / libm::sqrt(1.0 - x * x) }
}

impl Mask for bool {
    const LANES: usize = 1;

    #[inline(always)]
    fn lane(self, _: usize) -> bool {
        self
    }

    #[inline(always)]
    fn any(self) -> bool {
        self
    }
}

impl Real for f64 {
    const LANES: usize = 1;
    type Mask = bool;

    #[inline(always)]
    fn from_lanes(mut value: impl FnMut(usize) -> f64) -> Self {
        value(0)
    }

    #[inline(always)]
    fn lane(self, _: usize) -> f64 {
        self
    }

    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }

    #[inline(always)]
    fn lt(self, other: impl Into<Self>) -> bool {
        self < other.into()
    }

    #[inline(always)]
    fn le(self, other: impl Into<Self>) -> bool {
        self <= other.into()
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }
}

/// The operators that follow from `T op T` and `From<f64>`.
macro_rules! derived_operators {
    ([$($generics:tt)*] $type:ty) => {
        $crate::real::derived_operators!(@with [$($generics)*] $type, Add add, AddAssign add_assign);
        $crate::real::derived_operators!(@with [$($generics)*] $type, Sub sub, SubAssign sub_assign);
        $crate::real::derived_operators!(@with [$($generics)*] $type, Mul mul, MulAssign mul_assign);
        $crate::real::derived_operators!(@with [$($generics)*] $type, Div div, DivAssign div_assign);
    };
    (@with [$($generics:tt)*] $type:ty, $operator:ident $method:ident, $assign:ident $assign_method:ident) => {
        impl<$($generics)*> std::ops::$operator<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                std::ops::$operator::$method(self, Self::from(other))
            }
        }
        impl<$($generics)*> std::ops::$assign for $type {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                *self = std::ops::$operator::$method(*self, other);
            }
        }
    };
}
use derived_operators;
