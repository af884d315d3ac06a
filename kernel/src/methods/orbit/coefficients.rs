//! The coefficients of collocation at Gauss–Lobatto nodes, computed from the Legendre polynomials.

use super::half::{Column, HALF, Matrix, NODES};
use crate::methods::legendre::{integrated, legendre, roots};
use nalgebra::SMatrix;
use std::array::from_fn;
use std::sync::LazyLock;

/// Each matrix is for the polynomial through some values at the nodes.
pub(super) struct Coefficients {
    /// As fractions of the step.
    pub nodes: [f64; NODES],
    /// The early nodes, as fractions of the step from its middle.
    pub centred: Column,
    /// Its first and its second integral up to each early node, less the straight line between their values at the ends.
    /// That leaves nothing at the first node, whose place holds the integral over the whole step.
    pub once: Matrix,
    pub twice: Matrix,
    /// In place of `twice` when all rates are accelerations that depend on positions alone: the pair Lobatto IIIA–IIIB, which
    /// has the same order and is symplectic (Hairer, Lubich and Wanner, section II.2.2). It leaves out the two end nodes,
    /// but for `first_weight` in the integral over the whole step.
    pub twice_within: Matrix,
    pub first_weight: f64,
    /// Its Legendre terms of even degree, and those of odd degree.
    pub series: Matrix,
    /// Its two integrals over the step, and its final slope. Then its last Legendre terms of even and of odd degree, which
    /// share a place, and the two before those.
    pub summary: Matrix,
    pub early: Early,
}

/// For the early nodes by themselves. Each list has a column for each of them.
pub(super) struct Early {
    /// As fractions of the step.
    pub nodes: Column,
    /// The first and the second integral, up to each, of the polynomial through them alone.
    pub once: Vec<Column>,
    pub twice: Vec<Column>,
    /// The values at the late nodes that continue them most smoothly.
    pub onward: Vec<Column>,
}

/// In measuring smoothness, each Legendre term counts this many times more than the one before. With more, the values
/// that continue a rough series are wild.
const ROUGHNESS: f64 = 1.6;

impl Early {
    fn new(nodes: &[f64; NODES], series: &[[f64; NODES]; NODES]) -> Self {
        type Square = SMatrix<f64, HALF, HALF>;
        let columns = |matrix: Square| matrix.column_iter().map(|column| Column(from_fn(|row| column[row]))).collect();
        let inverse = |matrix: Square| matrix.try_inverse().expect("the nodes differ");
        let reach = nodes[HALF - 1];
        let own = inverse(Square::from_fn(|node, degree| legendre::<HALF>(2.0 * nodes[node] / reach - 1.0)[degree]));
        let [once, twice] = [(0, reach), (1, reach * reach)].map(|(order, scale)| {
            let integral = |node: usize, degree: usize| {
                if node == 0 { 0.0 } else { integrals(nodes[node] / reach)[order][degree] }
            };
            columns(Square::from_fn(integral) * own * scale)
        });
        let [early, late] = [0, HALF].map(|first| {
            SMatrix::<f64, NODES, HALF>::from_fn(|degree, at| {
                series[first + at][degree] * libm::pow(ROUGHNESS, degree as f64)
            })
        });
        let onward = columns(-inverse(late.tr_mul(&late)) * late.tr_mul(&early));
        Self { nodes: Column(from_fn(|node| nodes[node])), once, twice, onward }
    }
}

/// The first and second integrals of each Legendre polynomial, from the step's start to a fraction of it.
pub(super) fn integrals(fraction: f64) -> [[f64; NODES]; 2] {
    let once = integrated(&legendre::<{ NODES + 2 }>(2.0 * fraction - 1.0));
    let twice = integrated(&once);
    [from_fn(|degree| once[degree] / 2.0), from_fn(|degree| twice[degree] / 4.0)]
}

pub(super) fn dot(a: &[f64; NODES], b: &[f64; NODES]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Splits a map, given what each node's value adds to each result.
fn folded(of_node: impl Fn(usize) -> [f64; HALF]) -> Matrix {
    let pair = |node: usize| {
        let (early, late) = (of_node(node), of_node(NODES - 1 - node));
        [1.0, -1.0].map(|sign| Column(from_fn(|result| (early[result] + sign * late[result]) / 2.0)))
    };
    (0..HALF).map(pair).collect()
}

pub(super) static COEFFICIENTS: LazyLock<Coefficients> = LazyLock::new(|| {
    let top = NODES - 1;
    // The inner nodes are the roots of the top polynomial's derivative, which is a multiple of this.
    let inner = roots(|x| legendre::<NODES>(x)[top - 1] - x * legendre::<NODES>(x)[top]);
    let upper = |node: usize| if node == top { 1.0 } else { inner[node - 1] };
    let places: [f64; NODES] = from_fn(|node| if node < HALF { -upper(top - node) } else { upper(node) });
    let nodes = places.map(|x| (x + 1.0) / 2.0);
    // For each node, the Legendre series of the polynomial that is 1 there and 0 at the others.
    let series: [[f64; NODES]; NODES] = places.map(|x| {
        let values = legendre::<NODES>(x);
        let weight = 1.0 / ((NODES * top) as f64 * values[top] * values[top]);
        from_fn(|degree| weight * values[degree] * if degree == top { top } else { 2 * degree + 1 } as f64)
    });
    let whole = |node: usize| [series[node][0], series[node][0] * nodes[top - node]];
    let at_nodes = nodes.map(integrals);
    // What the value at a node adds to an integral up to another.
    let integral = |order: usize, node: usize, at: usize| dot(&series[node], &at_nodes[at][order]);
    let bulges = |order: usize, integral: &dyn Fn(usize, usize) -> f64| {
        folded(|node| {
            let whole = whole(node)[order];
            from_fn(|at| if at == 0 { whole } else { integral(node, at) - nodes[at] * whole })
        })
    };
    let [once, twice] = [0, 1].map(|order| bulges(order, &|node, at| integral(order, node, at)));
    let adjoint = |node: usize, at: usize| whole(node)[0] * (1.0 - integral(0, at, node) / whole(at)[0]);
    let paired = |node: usize, at: usize| (0..NODES).map(|by| integral(0, by, at) * adjoint(node, by)).sum();
    let slopes = from_fn(|degree| (degree * (degree + 1)) as f64);
    let summary = folded(|node| {
        let ([once, twice], own) = (whole(node), &series[node]);
        [once, twice, dot(own, &slopes), own[top] + own[top - 1], own[top - 2] + own[top - 3], 0.0, 0.0, 0.0]
    });
    let by_parity = |own: &[f64; NODES]| [0, 1].map(|parity| Column(from_fn(|term| own[2 * term + parity])));
    Coefficients {
        nodes,
        centred: Column(from_fn(|node| places[node] / 2.0)),
        once,
        twice,
        twice_within: bulges(1, &paired).split_off(1),
        first_weight: whole(0)[1],
        summary,
        early: Early::new(&nodes, &series),
        series: series[..HALF].iter().map(by_parity).collect(),
    }
});
