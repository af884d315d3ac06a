//! Points in the unit cube for an ensemble's draws. Any point can be had without those before it.

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// How an ensemble's draws are spread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// Independently.
    #[default]
    Random,
    /// By an Owen-scrambled Sobol sequence, which is most even where the number of draws is a power of two.
    Sobol,
    /// As a Latin hypercube: each number has one draw in each of as many equally likely intervals as there are draws.
    Latin,
}

/// The points that one Sobol sequence has. Further ones come from sequences with other scramblings.
const SOBOL_POINTS: u64 = 1 << 16;
/// The spacing of a Sobol point's coordinates.
const SOBOL_RESOLUTION: f64 = 1.0 / (1 << 23) as f64;

/// The numbers of one member, one after another.
pub(super) struct Sampler {
    sampling: Sampling,
    random: ChaCha8Rng,
    /// The members come in sets of `count` draws, one set for each point of a grid. `key` stands for the seed and the set.
    key: u64,
    index: u64,
    count: u64,
    dimension: u64,
}

impl Sampler {
    pub fn new(sampling: Sampling, seed: u64, member: u64, count: u64) -> Self {
        // The seed is the cipher's key and the member its stream, so no two pairs share a draw.
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(member);
        Self { sampling, random, key: hash(seed, member / count), index: member % count, count, dimension: 0 }
    }

    /// The next number, uniform between 0 and 1.
    pub fn uniform(&mut self) -> f64 {
        let random = ((self.random.next_u64() >> 11) as f64 + 0.5) / (1u64 << 53) as f64;
        let dimension = self.dimension;
        self.dimension += 1;
        match self.sampling {
            Sampling::Random => random,
            Sampling::Latin => {
                let interval = permuted(self.index, self.count, hash(self.key, dimension));
                (interval as f64 + random) / self.count as f64
            }
            Sampling::Sobol => {
                let dimensions = u64::from(sobol_burley::NUM_DIMENSIONS);
                let scrambling = hash(hash(self.key, self.index / SOBOL_POINTS), dimension / dimensions) as u32;
                let (index, dimension) = ((self.index % SOBOL_POINTS) as u32, (dimension % dimensions) as u32);
                f64::from(sobol_burley::sample(index, dimension, scrambling)) + random * SOBOL_RESOLUTION
            }
        }
    }

    /// The next number, normal about `mean`.
    pub fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        match self.sampling {
            // Box and Muller, Ann. Math. Statist. 29 (1958).
            Sampling::Random => {
                mean + deviation * (-2.0 * libm::log(self.uniform())).sqrt() * libm::cos(TAU * self.uniform())
            }
            // The quantile keeps the order of the uniform numbers, and with it their even spread.
            Sampling::Sobol | Sampling::Latin => mean + deviation * normal_quantile(self.uniform()),
        }
    }
}

/// Mixes two numbers into one, with the output function of SplitMix64.
fn hash(key: u64, value: u64) -> u64 {
    let mix = |mut bits: u64| {
        bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    };
    mix(mix(key) ^ value)
}

/// Where a pseudorandom permutation of `0..count` sends `index`. It is a Feistel network over the next power of four,
/// applied again until the result is in range, so it needs no table.
fn permuted(mut index: u64, count: u64, key: u64) -> u64 {
    let half_bits = (u64::BITS - count.leading_zeros()).div_ceil(2);
    let mask = (1 << half_bits) - 1;
    loop {
        let (mut left, mut right) = (index >> half_bits, index & mask);
        for round in 0..6 {
            (left, right) = (right, left ^ (hash(key, right << 3 | round) & mask));
        }
        index = left << half_bits | right;
        if index < count {
            return index;
        }
    }
}

/// The x below which a standard normal number falls with this probability.
fn normal_quantile(probability: f64) -> f64 {
    let tail = probability.min(1.0 - probability).max(f64::EPSILON / 4.0);
    // Newton's method on the logarithm of the lower tail. That is concave, so from this start, which lies below the
    // root, the steps rise to it without overshooting.
    let mut x = -(-2.0 * libm::log(2.0 * tail)).sqrt();
    for _ in 0..5 {
        let below = libm::erfc(-x * FRAC_1_SQRT_2) / 2.0;
        x += libm::log(tail / below) * below * TAU.sqrt() * libm::exp(x * x / 2.0);
    }
    if probability < 0.5 { x } else { -x }
}
