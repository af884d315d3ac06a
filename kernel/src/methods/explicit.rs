//! The explicit embedded Runge–Kutta pairs, with dense output. They carry only the rates from step to step.

use super::sums::{copy_lanes, weighted_sum};
use super::tableaux::Tableau;
use super::tolerance::norm;
use super::{Attempted, BatchStepper, Predictor, Span, StageData, Start, Stepper, Tolerance, Traits};
use crate::evaluate::{Arena, BatchDynamics, Dynamics, Equations, Failed, Number, Pack, PackMask};
use multiversion::multiversion;
use sunkeel_sdk::select;

pub(super) struct Explicit<R = f64> {
    tableau: &'static Tableau,
    tolerance: Tolerance,
    size: usize,
    /// The rates of every stage, end to end.
    rates: Arena<R>,
    /// The terms of the dense output, end to end.
    terms: Arena<R>,
    /// The state of the stage before the last, which is at the same time as the last.
    neighbour: Arena<R>,
    error: Arena<R>,
    weights: Arena<R>,
    /// The rates at the last attempt's end, then 1 if it was as long as stability allows.
    last: Arena<R>,
}

impl<R: Number> Explicit<R> {
    pub fn new(tableau: &'static Tableau, dynamics: &Dynamics) -> Self {
        let size = dynamics.size;
        let [rates, terms, neighbour, error, weights] =
            [tableau.rows.len(), tableau.dense.len(), 1, 1, 1].map(|count| Arena::new(count * size));
        let (tolerance, last) = (Tolerance::new(dynamics), Arena::new(size + 1));
        Self { tableau, tolerance, size, rates, terms, neighbour, error, weights, last }
    }

    #[inline(always)]
    fn stage(&mut self, equations: &mut impl Equations<R>, span: Span<R>, index: usize) -> Result<(), Failed> {
        weighted_sum(equations.stage(), span.state, span.length(), self.tableau.rows[index], &self.rates);
        equations.rates(span.time_at(self.tableau.nodes[index]), &mut self.rates[index * self.size..][..self.size])
    }

    #[inline(always)]
    fn rates(&self, stage: usize) -> &[R] {
        &self.rates[stage * self.size..][..self.size]
    }

    /// Two stages at one time give the Jacobian's size along their difference (Hairer and Wanner, section IV.2).
    #[inline(always)]
    fn reaches_stability_limit(&self, span: Span<R>, next: &[R]) -> R::Mask {
        let rates = squared_distance(self.rates(self.tableau.stages - 1), self.rates(self.tableau.stages - 2));
        (span.length().squared() * rates)
            .gt(squared_distance(next, &self.neighbour) * (0.8 * self.tableau.stability).powi(2))
    }

    #[inline(always)]
    fn estimate(&mut self, span: Span<R>, weights: &[(usize, f64)]) -> R {
        weighted_sum(&mut self.error, &[], span.length(), weights, &self.rates);
        norm(&self.error, &self.weights)
    }

    /// Gives the error.
    #[inline(always)]
    fn try_step(
        &mut self,
        equations: &mut impl Equations<R>,
        predictor: Predictor<R>,
        span: Span<R>,
        next: &mut [R],
    ) -> Result<R, Failed> {
        let (size, last) = (self.size, self.tableau.stages - 1);
        self.rates[..size].copy_from_slice(predictor.rates);
        for index in 1..=last {
            if index == last {
                self.neighbour.copy_from_slice(equations.stage());
            }
            self.stage(equations, span, index)?;
        }
        next.copy_from_slice(equations.stage());
        self.last[..size].copy_from_slice(&self.rates[last * size..][..size]);
        self.last[size] = select(self.reaches_stability_limit(span, next), 1.0.into(), 0.0.into());

        self.tolerance.weigh(span.state, next, &mut self.weights);
        let error = self.estimate(span, self.tableau.errors[0]);
        let Some(coarse) = self.tableau.errors.get(1) else { return Ok(error) };
        let coarse = self.estimate(span, coarse);
        Ok(select(error.gt(0.0), error * error / (error * error + coarse * 0.01 * coarse).sqrt(), error))
    }

    fn stage_data(&mut self) -> StageData<'_, R> {
        StageData { carried: &mut self.last, dense: &mut self.rates[..self.tableau.stages * self.size] }
    }
}

#[inline(always)]
fn squared_distance<R: Number>(a: &[R], b: &[R]) -> R {
    let mut sum = R::from(0.0);
    for (&a, &b) in a.iter().zip(b) {
        sum += (a - b).squared();
    }
    sum
}

impl BatchStepper for Explicit<Pack> {
    fn attempt(
        &mut self,
        equations: &mut BatchDynamics,
        predictor: Predictor<Pack>,
        span: Span<Pack>,
        next: &mut [Pack],
    ) -> Result<Attempted<Pack>, Failed> {
        #[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
        fn wide(
            this: &mut Explicit<Pack>,
            equations: &mut BatchDynamics,
            predictor: Predictor<Pack>,
            span: Span<Pack>,
            next: &mut [Pack],
        ) -> Result<Pack, Failed> {
            this.try_step(equations, predictor, span, next)
        }
        let evaluations = ((self.tableau.stages - 1) as f64).into();
        wide(self, equations, predictor, span, next).map(|error| Attempted {
            error,
            evaluations,
            at_stability_limit: self.last[self.size],
            trend: 1.0.into(),
        })
    }

    fn stage_data(&mut self) -> StageData<'_, Pack> {
        Explicit::stage_data(self)
    }

    fn accept(&self, whole: PackMask, _: &[Pack], rates: &mut [Pack], _: &mut [Pack]) {
        copy_lanes(whole, &self.last, rates);
    }
}

impl Stepper for Explicit {
    fn traits(&self) -> Traits {
        Traits { error_order: self.tableau.error_order.into(), growth: 8.0, samples: self.tableau.dense.len() + 1 }
    }

    fn attempt(&mut self, dynamics: &mut Dynamics, start: Start, span: Span, next: &mut [f64]) -> Result<f64, Failed> {
        let predictor = Predictor { rates: start.rates, slopes: &[], stages: &[], needs_dense_output: true };
        self.try_step(dynamics, predictor, span, next)
    }

    fn stage_data(&mut self) -> StageData<'_> {
        Explicit::stage_data(self)
    }

    fn prepare_dense(&mut self, dynamics: &mut Dynamics, span: Span) -> Result<(), Failed> {
        (self.tableau.stages..self.tableau.rows.len()).try_for_each(|index| self.stage(dynamics, span, index))?;
        for (index, weights) in self.tableau.dense.iter().enumerate() {
            weighted_sum(&mut self.terms[index * self.size..][..self.size], &[], span.length(), weights, &self.rates);
        }
        Ok(())
    }

    /// The first terms are the cubic through the step's ends, which needs no more stages.
    fn prepare_rough_dense(&mut self, span: Span) -> bool {
        const CUBIC_TERMS: usize = 3;
        if self.tableau.stages == self.tableau.rows.len() {
            return false;
        }
        self.terms.fill(0.0);
        for (index, weights) in self.tableau.dense[..CUBIC_TERMS].iter().enumerate() {
            weighted_sum(&mut self.terms[index * self.size..][..self.size], &[], span.length(), weights, &self.rates);
        }
        true
    }

    fn interpolate(&self, span: Span, fraction: f64, state: &mut [f64]) {
        let (mut terms, mut weight) = ([(0, 0.0); 7], 1.0);
        for (index, term) in terms.iter_mut().enumerate() {
            weight *= if index % 2 == 0 { fraction } else { 1.0 - fraction };
            *term = (index, weight);
        }
        weighted_sum(state, span.state, 1.0, &terms[..self.tableau.dense.len()], &self.terms);
    }

    fn accept(&mut self, _: Span, _: &[f64], rates: &mut Vec<f64>) {
        rates.copy_from_slice(&self.last[..self.size]);
    }

    fn is_at_stability_limit(&self) -> bool {
        self.last[self.size] > 0.0
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.tolerance)
    }
}
