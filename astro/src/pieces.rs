//! Polynomial pieces that stand in for a dear series.
//!
//! The pieces lie on a grid fixed to J2000, and each is fitted when first needed. So a value depends on the date alone,
//! not on the span of a run or the order of calls. Neighbours share their end node, and so meet without a jump.

use std::{array, f64::consts::PI, sync::OnceLock};

use crate::{DAY, Epoch};

/// Coefficients in a piece.
const TERMS: usize = 12;
/// Pieces in a page. A page is allocated when first touched.
const PAGE: usize = 512;
/// How far from J2000 pieces are kept, s. Beyond, the series is called each time.
const REACH: f64 = 1001.0 * 365.25 * DAY;

/// Coefficients of rising powers of x, which runs from −1 to 1 across the piece.
type Piece<const N: usize> = [[f64; N]; TERMS];
type Page<const N: usize> = [OnceLock<Box<Piece<N>>>; PAGE];

/// A smooth function of the date, with `N` parts.
pub(crate) struct Pieces<const N: usize> {
    series: Box<dyn Fn(Epoch) -> [f64; N] + Send + Sync>,
    /// The length of a piece, s, and its inverse.
    width: f64,
    rate: f64,
    /// Where the first piece starts.
    origin: Epoch,
    pages: Box<[OnceLock<Box<Page<N>>>]>,
}

impl<const N: usize> Pieces<N> {
    /// Stands in for `series`, in pieces of `days` each.
    pub(crate) fn new(days: u32, series: impl Fn(Epoch) -> [f64; N] + Send + Sync + 'static) -> Self {
        let width = f64::from(days) * DAY;
        let half = (REACH / width).ceil();
        let pages = (0..(2 * half as usize).div_ceil(PAGE)).map(|_| OnceLock::new()).collect();
        Self { series: Box::new(series), width, rate: 1.0 / width, origin: Epoch::J2000.plus(-half * width), pages }
    }

    /// The value at a date.
    #[inline]
    pub(crate) fn at(&self, epoch: Epoch) -> [f64; N] {
        let [whole, fraction] = epoch.tt_parts();
        let since = whole - self.origin.tt_parts()[0];
        // Signed conversions are single instructions.
        let index = (since * self.rate) as i64;
        let Some(page) = self.pages.get(index as usize / PAGE).filter(|_| since >= 0.0) else {
            return (self.series)(epoch);
        };
        let middle = (index as f64 + 0.5) * self.width;
        let page = page.get_or_init(|| Box::new(array::from_fn(|_| OnceLock::new())));
        let piece = page[index as usize % PAGE].get_or_init(|| self.fit(self.origin.plus(middle)));
        let x = ((since - middle) + fraction) * (2.0 * self.rate);
        // Estrin's scheme: a short chain of dependent operations, where Horner's has eleven links.
        let (x2, x4) = (x * x, (x * x) * (x * x));
        array::from_fn(|part| {
            let pair = |k: usize| piece[k][part] + piece[k + 1][part] * x;
            let cubic = |k: usize| pair(k) + pair(k + 2) * x2;
            cubic(0) + (cubic(4) + cubic(8) * x4) * x4
        })
    }

    /// Interpolates at the Chebyshev–Lobatto nodes, and turns the Chebyshev sum into powers.
    #[cold]
    fn fit(&self, middle: Epoch) -> Box<Piece<N>> {
        const LAST: usize = TERMS - 1;
        let cosine = |k: usize| libm::cos(PI * k as f64 / LAST as f64);
        let halved = |k: usize| if k == 0 || k == LAST { 0.5 } else { 1.0 };
        let values: Piece<N> = array::from_fn(|node| (self.series)(middle.plus(0.5 * self.width * cosine(node))));
        // Fitting the change from one node keeps the rounding of a large mean out of the higher terms.
        let base = values[TERMS / 2];
        let mut piece = Box::new([[0.0; N]; TERMS]);
        // Tₖ and Tₖ₋₁ in powers of x, starting from T₀ = 1 and T₋₁ = x.
        let mut chebyshev: [f64; TERMS] = array::from_fn(|power| f64::from(power == 0));
        let mut previous: [f64; TERMS] = array::from_fn(|power| f64::from(power == 1));
        for k in 0..TERMS {
            let weights: [f64; TERMS] = array::from_fn(|node| halved(k) * halved(node) * cosine(k * node));
            for part in 0..N {
                let sum: f64 = weights.iter().zip(&values).map(|(w, value)| w * (value[part] - base[part])).sum();
                for (coefficients, share) in piece.iter_mut().zip(chebyshev) {
                    coefficients[part] += share * sum * 2.0 / LAST as f64;
                }
            }
            let next = array::from_fn(|p| if p == 0 { 0.0 } else { 2.0 * chebyshev[p - 1] } - previous[p]);
            (previous, chebyshev) = (chebyshev, next);
        }
        piece[0] = array::from_fn(|part| piece[0][part] + base[part]);
        piece
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monthly(epoch: Epoch) -> [f64; 1] {
        [(epoch.seconds_since(Epoch::J2000) / (4.3 * DAY)).sin()]
    }

    #[test]
    fn pieces_follow_a_monthly_sine_on_both_sides_of_j2000() {
        let pieces = Pieces::new(4, monthly);
        for step in -500..500 {
            let epoch = Epoch::J2000.plus(f64::from(step) * 0.25 * DAY);
            assert!((pieces.at(epoch)[0] - monthly(epoch)[0]).abs() < 1e-12, "{epoch}");
        }
    }

    #[test]
    fn a_value_does_not_depend_on_earlier_calls() {
        let (fresh, used) = (Pieces::new(4, monthly), Pieces::new(4, monthly));
        used.at(Epoch::J2000.plus(1e8 - DAY));
        assert_eq!(fresh.at(Epoch::J2000.plus(1e8)), used.at(Epoch::J2000.plus(1e8)));
    }

    #[test]
    fn far_dates_get_the_series_itself() {
        for epoch in [Epoch::J2000.plus(-1e11), Epoch::J2000.plus(1e11)] {
            assert_eq!(Pieces::new(4, monthly).at(epoch), monthly(epoch));
        }
    }
}
