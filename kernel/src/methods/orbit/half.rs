//! One number at each of half the nodes, in shapes that compile to whole SIMD registers. A run that is alone fills one
//! register with eight nodes; a batch fills eight with its runs. Both do the same arithmetic in the same order.
//!
//! The nodes lie evenly about the step's middle, so a linear map of their values splits into one of the sums of mirrored
//! pairs and one of their differences, which is half the work.

use crate::evaluate::{Number, Pack};
use std::hint::black_box;
use std::ops::{Add, Mul, Sub};
use sunkeel_sdk::{Lanes, Mask};

pub(super) const NODES: usize = 16;
pub(super) const HALF: usize = NODES / 2;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Column(pub [f64; HALF]);

/// For each mirrored pair of nodes: what their sum adds to one result, and what their difference adds to the other.
pub(super) type Matrix = Vec<[Column; 2]>;

pub(super) trait Half<R>: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    fn splat(number: R) -> Self;
    fn constant(numbers: &[f64; HALF]) -> Self;
    fn load(numbers: &[R; HALF]) -> Self;
    /// The sum of some columns, each times its factor. There must be one at least.
    fn combine<'a>(terms: impl Iterator<Item = (&'a Column, R)> + Clone) -> Self;
    /// For numbers that are stored, or all used alike. Picking single ones from the result makes LLVM split the sums that
    /// made them into scalar instructions, which the `low-orbit` benchmark shows; use [`Half::apart`] for that.
    fn numbers(self) -> [R; HALF];
    /// For numbers that are used one by one.
    fn apart(self) -> [R; HALF];
}

pub(super) trait Nodal: Number {
    type Half: Half<Self>;
}

impl Nodal for f64 {
    type Half = Lanes<HALF>;
}

impl Half<f64> for Lanes<HALF> {
    #[inline(always)]
    fn splat(number: f64) -> Self {
        number.into()
    }

    #[inline(always)]
    fn constant(numbers: &[f64; HALF]) -> Self {
        Self(*numbers)
    }

    #[inline(always)]
    fn load(numbers: &[f64; HALF]) -> Self {
        Self(*numbers)
    }

    #[inline(always)]
    fn combine<'a>(mut terms: impl Iterator<Item = (&'a Column, f64)> + Clone) -> Self {
        let (column, factor) = terms.next().expect("there is a term");
        let mut sum = Self(column.0) * factor;
        for (column, factor) in terms {
            sum += Self(column.0) * factor;
        }
        sum
    }

    #[inline(always)]
    fn numbers(self) -> [f64; HALF] {
        self.0
    }

    /// Going through memory keeps the loop that made them in whole registers.
    #[inline(always)]
    fn apart(self) -> [f64; HALF] {
        black_box(self.0)
    }
}

/// Aligned, since most of them are kept on the stack.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Packs([Pack; HALF]);

impl Nodal for Pack {
    type Half = Packs;
}

/// Written out, since the compiler may vectorise a loop across the nodes instead of along the runs.
macro_rules! each {
    ($node:ident => $value:expr) => {
        each!($node => $value; 0 1 2 3 4 5 6 7)
    };
    ($node:ident => $value:expr; $($index:literal)*) => {
        [$({
            let $node: usize = $index;
            $value
        }),*]
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident;)*) => {$(
        impl $operator for Packs {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(node => self.0[node].$method(other.0[node])))
            }
        }
    )*};
}

operators! {
    Add add;
    Sub sub;
    Mul mul;
}

impl Half<Pack> for Packs {
    #[inline(always)]
    fn splat(number: Pack) -> Self {
        Self(each!(_node => number))
    }

    #[inline(always)]
    fn constant(numbers: &[f64; HALF]) -> Self {
        Self(each!(node => numbers[node].into()))
    }

    #[inline(always)]
    fn load(numbers: &[Pack; HALF]) -> Self {
        Self(*numbers)
    }

    /// Four nodes at a time, since the sums of all eight would take every register that AVX2 has.
    #[inline(always)]
    fn combine<'a>(terms: impl Iterator<Item = (&'a Column, Pack)> + Clone) -> Self {
        #[inline(always)]
        fn four<'a, const FIRST: usize>(mut terms: impl Iterator<Item = (&'a Column, Pack)>) -> [Pack; 4] {
            let (column, factor) = terms.next().expect("there is a term");
            let mut sums = each!(node => factor * column.0[FIRST + node]; 0 1 2 3);
            for (column, factor) in terms {
                sums = each!(node => sums[node] + factor * column.0[FIRST + node]; 0 1 2 3);
            }
            sums
        }
        let ([a, b, c, d], [e, f, g, h]) = (four::<0>(terms.clone()), four::<4>(terms));
        Self([a, b, c, d, e, f, g, h])
    }

    #[inline(always)]
    fn numbers(self) -> [Pack; HALF] {
        self.0
    }

    #[inline(always)]
    fn apart(self) -> [Pack; HALF] {
        self.0
    }
}

/// A short matrix leaves out the outermost pairs. It is a slice because the compiler, given its length, would vectorise
/// across it instead of along it.
#[inline(always)]
pub(super) fn apply<R: Nodal>(matrix: &[[Column; 2]], row: &[R; NODES]) -> [R::Half; 2] {
    let row = &row[HALF - matrix.len()..HALF + matrix.len()];
    let pairs = matrix.iter().zip(row).zip(row.iter().rev());
    [
        R::Half::combine(pairs.clone().map(
            #[inline(always)]
            |(([column, _], &early), &late)| (column, early + late),
        )),
        R::Half::combine(pairs.map(
            #[inline(always)]
            |(([_, column], &early), &late)| (column, early - late),
        )),
    ]
}

/// The same bits as [`apply`] in one pass, for a processor with registers enough for all the sums of a batch. The `ensemble`
/// benchmark shows the gain.
#[inline(always)]
pub(super) fn apply_in_one_pass<R: Nodal>(matrix: &[[Column; 2]], row: &[R; NODES]) -> [R::Half; 2] {
    let (constant, splat, [for_sum, for_difference]) = (R::Half::constant, R::Half::splat, &matrix[0]);
    let row = &row[HALF - matrix.len()..HALF + matrix.len()];
    let mut of_sums = constant(&for_sum.0) * splat(row[0] + row[row.len() - 1]);
    let mut of_differences = constant(&for_difference.0) * splat(row[0] - row[row.len() - 1]);
    for (([for_sum, for_difference], &early), &late) in matrix.iter().zip(row).zip(row.iter().rev()).skip(1) {
        of_sums = of_sums + constant(&for_sum.0) * splat(early + late);
        of_differences = of_differences + constant(&for_difference.0) * splat(early - late);
    }
    [of_sums, of_differences]
}

/// A plain matrix, with a column for each of the values.
#[inline(always)]
pub(super) fn apply_to_half<R: Nodal>(matrix: &[Column], values: &[R; HALF]) -> R::Half {
    R::Half::combine(matrix.iter().zip(values.iter().copied()))
}

#[inline(always)]
pub(super) fn store_half<R: Nodal>(active: R::Mask, new: [R; HALF], old: &mut [R; HALF]) {
    if R::LANES == 1 || !(!active).any() {
        // A run that is alone stops as soon as it is not active.
        *old = new;
    } else {
        // Without `black_box`, LLVM makes masked stores, which on AMD's Zen 3 nearly double the time of `ensemble`.
        let kept = black_box(&*old);
        *old = each!(node => R::select(active, new[node], kept[node]));
    }
}

/// Stores the values at the early nodes and those at their mirror images, in the lanes that are `active`.
#[inline(always)]
pub(super) fn store<R: Nodal>(active: R::Mask, early: [R; HALF], late: [R; HALF], row: &mut [R; NODES]) {
    let [first, second] = row.as_chunks_mut::<HALF>().0 else { unreachable!() };
    store_half(active, early, first);
    store_half(active, each!(node => late[HALF - 1 - node]), second);
}

/// The same, in every lane.
#[inline(always)]
pub(super) fn fill<R: Nodal>(early: R::Half, late: R::Half, row: &mut [R; NODES]) {
    store(R::from(0.0).le(0.0), early.numbers(), late.numbers(), row);
}
