//! Weighted sums of state vectors: the one loop that every Runge–Kutta method spends its own time in.

use crate::evaluate::{Number, Pack, PackMask, SHORT};
use multiversion::multiversion;
use sunkeel_sdk::select;

/// `out = base + scale * Σ weight * vectors[index]`, the vectors lying end to end. An empty `base` is zero.
#[inline(always)]
pub(super) fn weighted_sum<R: Number>(out: &mut [R], base: &[R], scale: R, terms: &[(usize, f64)], vectors: &[R]) {
    if R::LANES > 1 {
        blocks::<R, 1>(out, 0, base, scale, terms, vectors);
    } else if out.len() < SHORT {
        let done = blocks::<R, 6>(out, 0, base, scale, terms, vectors);
        blocks::<R, 1>(out, done, base, scale, terms, vectors);
    } else {
        long(R::flat(out), R::numbers(base), scale.lane(0), terms, R::numbers(vectors))
    }
}

/// Does all the whole blocks of `N` numbers that there are after `from`, and gives where they end.
#[inline(always)]
fn blocks<R: Number, const N: usize>(
    out: &mut [R],
    from: usize,
    base: &[R],
    scale: R,
    terms: &[(usize, f64)],
    vectors: &[R],
) -> usize {
    let (size, zeros) = (out.len(), [R::from(0.0); N]);
    for (block, out) in out[from..].as_chunks_mut::<N>().0.iter_mut().enumerate() {
        let (first, mut sums) = (from + block * N, [R::from(-0.0); N]);
        for &(index, weight) in terms {
            let vector = &vectors[index * size + first..][..N];
            (0..N).for_each(|i| sums[i] += vector[i] * weight);
        }
        let base = if base.is_empty() { &zeros } else { &base[first..][..N] };
        (0..N).for_each(|i| out[i] = base[i] + scale * sums[i]);
    }
    size - (size - from) % N
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn long(out: &mut [f64], base: &[f64], scale: f64, terms: &[(usize, f64)], vectors: &[f64]) {
    let done = blocks::<f64, 32>(out, 0, base, scale, terms, vectors);
    let done = blocks::<f64, 6>(out, done, base, scale, terms, vectors);
    blocks::<f64, 1>(out, done, base, scale, terms, vectors);
}

/// Copies the lanes where `mask` holds.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(crate) fn copy_lanes(mask: PackMask, from: &[Pack], to: &mut [Pack]) {
    for (to, &from) in to.iter_mut().zip(from) {
        // Without `black_box`, LLVM makes gathers or masked stores, which slow `ensemble`.
        *to = select(mask, from, *std::hint::black_box(&*to));
    }
}
