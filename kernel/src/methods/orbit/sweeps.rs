//! One attempt at a step, for one run or for a batch's.

use super::convergence::{Convergence, MAX_SWEEPS};
use super::half::{HALF, NODES, Nodal};
use super::prediction::take_stages;
use super::scheme::Scheme;
use super::trend::trend;
use crate::evaluate::{Arena, Dynamics, Equations, Failed, Number, all_finite};
use crate::methods::{Attempted, Predictor, Span, StageData};
use multiversion::multiversion;
use sunkeel_sdk::{Mask, select};

/// Stands for the error of a step whose sweeps failed, and halves it.
const NOT_CONVERGED: f64 = (1 << NODES) as f64;
/// From this sweep on, a step that labours is given up if its polynomial is this far from the tolerance.
const PATIENCE: usize = 5;
const HOPELESS: f64 = 30.0;

pub(in crate::methods) struct Sweeps<R> {
    pub(super) scheme: Scheme<R>,
    /// The forced rates at the nodes, and room for those at the early ones.
    pub(super) rates: Arena<R>,
    early_rates: Arena<R>,
    /// The forced rates at the step's end, then the slopes of the accelerations there, and then the step's trend.
    pub(super) last: Arena<R>,
}

impl<R: Number> Sweeps<R> {
    pub fn new(dynamics: &Dynamics) -> Self {
        let forced = dynamics.size - dynamics.positions;
        let [rates, early_rates, last] = [forced * NODES, forced * HALF, dynamics.size + 1].map(Arena::new);
        Self { scheme: Scheme::new(dynamics), rates, early_rates, last }
    }

    pub(super) fn stage_data(&mut self) -> StageData<'_, R> {
        StageData { carried: &mut self.last, dense: &mut self.rates }
    }
}

/// A lane that has converged keeps its states while the others go on, so it ends with the rates that it would alone.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn solve<R: Nodal, E: Equations<R>>(
    Sweeps { scheme, rates: room, early_rates, last }: &mut Sweeps<R>,
    equations: &mut E,
    predictor: Predictor<R>,
    span: Span<R>,
    next: &mut [R],
) -> Result<Attempted<R>, Failed> {
    const HAS_32_REGISTERS: bool = multiversion::target::target_cfg_f!(target_feature = "avx512f");
    let room = room.as_chunks_mut().0;
    let (square, rounding) = (scheme.guess(predictor, span, room), scheme.weigh(predictor.rates, span));
    let is_foretold = take_stages(predictor.stages, room);
    let early_square = select(is_foretold, 0.0.into(), square);
    let early_sweeps = scheme.refine(equations, span, early_square, room, early_rates.as_chunks_mut().0)?;
    let (mut lanes, mut sweeps) = (Convergence::new(rounding, square), early_sweeps * 0.5);
    let mut unsolved = R::from(NOT_CONVERGED);
    // `black_box` keeps the packs in memory. LLVM would otherwise split each into eight scalars, which slows `ensemble`.
    let lanes = std::hint::black_box(&mut lanes);
    let (mut states, mut rates) = (equations.set_nodes(&scheme.times(span)), &*room);
    for sweep in 0..MAX_SWEEPS {
        let (moved, moving) = (scheme.integrate::<HAS_32_REGISTERS>(lanes.active, span, rates, states), lanes.active);
        if R::LANES > 1 && (moving & !moved.le(f64::MAX)).any() {
            return Err(Failed);
        }
        let labouring = lanes.labouring(moved);
        if sweep >= PATIENCE && labouring.any() {
            let error = scheme.finish(span, rates, next, last);
            let hopeless = labouring & error.gt(HOPELESS);
            (unsolved, lanes.active) = (select(hopeless, error, unsolved), lanes.active & !hopeless);
        }
        if sweep > 0 {
            lanes.judge(sweep, moved);
        }
        let wanted = moving & (lanes.active | lanes.solved);
        if wanted.any() {
            sweeps += select(wanted, 1.0.into(), 0.0.into());
            // The earlier sweeps are guesses, which in a long step stray far from the path.
            equations.forget_near_boundary();
            (states, rates) = equations.evaluate_nodes(room)?;
        }
        if !lanes.active.any() {
            break;
        }
    }
    let error = select(lanes.solved, scheme.finish(span, rates, next, last), unsolved);
    if R::LANES > 1 && !all_finite(R::flat(next)) {
        return Err(Failed);
    }
    if predictor.needs_dense_output || equations.is_near_boundary() {
        equations.copy_node_rates(room);
    }
    if (!lanes.solved).any() {
        next.iter_mut().zip(span.state).for_each(|(next, &start)| *next = select(lanes.solved, *next, start));
    }
    let (ends, slopes) = last.split_at(next.len() - scheme.positions);
    let ratio = select(lanes.solved, slopes[scheme.positions], 0.0.into());
    let velocities = &next[scheme.positions..2 * scheme.positions];
    last[next.len()] = trend(ratio, error, span.length(), velocities, ends, slopes);
    Ok(Attempted { error, evaluations: sweeps * NODES as f64, at_stability_limit: 0.0.into(), trend: last[next.len()] })
}
