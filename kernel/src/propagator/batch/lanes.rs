//! Shared attempts: the runs' numbers go into lanes, and each run takes its own lane's results back.
//!
//! While a run's steps are quiet, its state, rates and slopes stay **resident** in its lane, and its own are out of date.
//! They are written back before it does anything but aim its next attempt.

use super::autotuner::{Autotuner, Plan};
use crate::evaluate::{Arena, BatchDynamics, Dynamics, Equations, Failed, Number, Pack, all_finite};
use crate::methods::{Attempted, BatchStepper, Predictor, Span, copy_lanes};
use crate::propagator::Propagator;
use crate::propagator::step_loop::{Alone, Attempts, Member, attempt_each};
use crate::{Beacon, Profile};
use std::io;
use std::slice::from_mut;
use std::time::{Duration, Instant};
use sunkeel_sdk::Real;

/// With more slots than this, a model has groups enough to fill the lanes, and its copies would not fit in the cache.
const MOST_SLOTS: usize = 500;

pub(in crate::propagator) struct Lanes {
    stepper: Box<dyn BatchStepper>,
    dynamics: BatchDynamics,
    autotuner: Autotuner,
    state: Arena<Pack>,
    rates: Arena<Pack>,
    slopes: Arena<Pack>,
    next: Arena<Pack>,
    /// As [`Predictor::stages`].
    stages: Vec<Pack>,
    /// Where the last shared attempt ended, how it went, and what its errors allow the steps to grow by.
    end: Pack,
    attempted: Attempted<Pack>,
    growths: [f64; Pack::LANES],
    /// The runs whose present attempt was made here, and those whose numbers are resident.
    is_shared: [bool; Pack::LANES],
    is_resident: [bool; Pack::LANES],
    /// False if a step must normalise quaternions, which each run does for itself.
    may_reside: bool,
    /// While both ways are being timed.
    comparison: Option<Comparison>,
    pub shared_attempts: u64,
}

struct Comparison {
    together: Duration,
    alone: Duration,
    runs: u32,
}

#[inline(always)]
fn put(numbers: &[f64], lane: usize, packs: &mut [Pack]) {
    packs.iter_mut().zip(numbers).for_each(|(pack, &number)| pack.0[lane % Pack::LANES] = number);
}

#[inline(always)]
fn take(packs: &[Pack], lane: usize, numbers: &mut [f64]) {
    numbers.iter_mut().zip(packs).for_each(|(number, pack)| *number = pack.0[lane % Pack::LANES]);
}

impl Lanes {
    /// For runs like this one. `None` if they cannot share their attempts.
    pub fn new(like: &Propagator, beacon: Option<&'static Beacon>) -> Option<Box<Self>> {
        let Dynamics { model, size, positions, stride, .. } = &like.run.dynamics;
        if *stride > 1 || model.layout.slots() > MOST_SLOTS {
            return None;
        }
        let stepper = model.solver.method.batch_stepper(&like.run.dynamics)?;
        let ([state, rates, next, slopes], zero) = ([*size, *size, *size, *positions].map(Arena::new), 0.0.into());
        Some(Box::new(Self {
            dynamics: BatchDynamics::new(model, stepper.nodes(), beacon),
            stepper,
            autotuner: Autotuner::default(),
            state,
            rates,
            slopes,
            next,
            stages: Vec::new(),
            end: zero,
            attempted: Attempted { error: zero, evaluations: zero, at_stability_limit: zero, trend: zero },
            growths: [0.0; Pack::LANES],
            is_shared: [false; Pack::LANES],
            is_resident: [false; Pack::LANES],
            may_reside: model.layout.rotations.is_empty(),
            comparison: None,
            shared_attempts: 0,
        }))
    }

    pub fn always_share(&mut self) {
        self.autotuner = Autotuner::never_timing();
    }

    pub fn profile(&self) -> &Profile {
        &self.dynamics.stopwatch.profile
    }

    /// The profile since the last time of asking.
    pub fn take_profile(&mut self) -> Profile {
        let fresh = self.profile().clone().scaled_to(0.0);
        std::mem::replace(&mut self.dynamics.stopwatch.profile, fresh)
    }

    /// A lane is to be used by another propagator than before.
    pub fn note_new_run(&mut self, lane: usize) {
        self.dynamics.forget_source(lane);
    }

    /// Makes this many attempts of each run, or fewer if one ends.
    pub fn advance(&mut self, members: &mut [Option<Member>; Pack::LANES], rounds: u64) -> io::Result<()> {
        for Member { propagator, recorder } in members.iter_mut().flatten() {
            propagator.ensure_begun(*recorder)?;
        }
        let running = |members: &[Option<Member>]| {
            members.iter().flatten().filter(|member| member.propagator.outcome().is_none()).count()
        };
        let count = members.iter().flatten().count();
        if count == 0 || running(members) < count {
            return Ok(());
        }
        for _ in 0..rounds {
            if attempt_each(self, members)?.is_eventful && running(members) < count {
                break;
            }
        }
        Ok(())
    }

    /// Attempts the step of each run that is shared. The other lanes repeat one of those, so that they cannot fail alone.
    fn attempt(&mut self, members: &mut [Option<Member>], is_profiled: bool) -> Result<(), Failed> {
        let stand_in = self.is_shared.iter().position(|&is_shared| is_shared).ok_or(Failed)?;
        if is_profiled {
            self.dynamics.stopwatch.begin_step();
        }
        let (mut start, mut end, mut needs_dense_output) = (Pack::from(0.0), Pack::from(0.0), false);
        self.stages.clear();
        for (lane, member) in members.iter_mut().enumerate() {
            let Some(Member { propagator, .. }) = member.as_mut().filter(|_| self.is_shared[lane]) else { continue };
            (start.0[lane], end.0[lane]) = (propagator.run.time, propagator.trial.end);
            needs_dense_output |= propagator.needs_dense_output();
            if !self.is_resident[lane] {
                self.load(lane, propagator);
            }
        }
        let like = &*members[stand_in].as_ref().expect("it is shared").propagator;
        for lane in (0..Pack::LANES).filter(|&lane| !self.is_shared[lane]) {
            for packs in [&mut *self.state, &mut self.rates, &mut self.slopes, from_mut(&mut start), from_mut(&mut end)]
            {
                packs.iter_mut().for_each(|pack| pack.0[lane] = pack.0[stand_in]);
            }
            self.dynamics.load_lane(lane, stand_in, &like.run.dynamics);
        }
        let predictor =
            Predictor { rates: &self.rates, slopes: &self.slopes, stages: &self.stages, needs_dense_output };
        self.dynamics.forget_near_boundary();
        let result = self.stepper.attempt(
            &mut self.dynamics,
            predictor,
            Span { start, end, state: &self.state },
            &mut self.next,
        );
        self.dynamics.stopwatch.end_step();
        (self.attempted, self.end) = (result?, end);
        if like.integrator.dt.is_none() {
            // All at once, so that their latencies overlap.
            self.growths = self.attempted.error.0.map(|error| like.integrator.growth(error));
        }
        if all_finite(Pack::numbers(&self.next)) { Ok(()) } else { Err(Failed) }
    }

    #[inline(never)]
    fn load(&mut self, lane: usize, Propagator { run, integrator, trial, .. }: &mut Propagator) {
        put(&run.state, lane, &mut self.state);
        put(&integrator.rates, lane, &mut self.rates);
        self.slopes.iter_mut().for_each(|pack| pack.0[lane] = f64::NAN);
        put(integrator.stepper.slopes().map_or(&[], |slopes| slopes), lane, &mut self.slopes);
        let stages = integrator.stepper.stage_guess(Span { start: run.time, end: trial.end, state: &run.state });
        if !stages.is_empty() {
            self.stages.resize(stages.len(), f64::NAN.into());
            put(stages, lane, &mut self.stages);
        }
        self.dynamics.load_lane(lane, lane, &run.dynamics);
    }
}

impl Attempts for Lanes {
    #[inline(always)]
    fn prepare(&mut self, members: &mut [Option<Member>]) {
        for (is_shared, member) in self.is_shared.iter_mut().zip(&*members) {
            *is_shared = member.as_ref().is_some_and(|member| member.propagator.run.dynamics.evaluator.is_fault_free());
        }
        let runs = self.is_shared.iter().filter(|&&is_shared| is_shared).count();
        match self.autotuner.plan(runs) {
            Plan::Together if self.attempt(members, true).is_ok() => return,
            Plan::Compare => {
                let began = Instant::now();
                let together = self.attempt(members, false).ok().map(|()| began.elapsed());
                self.comparison = together.map(|together| Comparison { together, alone: Duration::ZERO, runs: 0 });
            }
            Plan::Together | Plan::Alone => {}
        }
        self.is_shared.fill(false);
    }

    #[inline(always)]
    fn error(&mut self, lane: usize, propagator: &mut Propagator) -> Result<f64, Failed> {
        if self.is_shared[lane] {
            propagator.run.dynamics.evaluations += self.attempted.evaluations.lane(lane) as i64 as u64;
            self.shared_attempts += 1;
            if self.dynamics.is_lane_near_boundary(lane) {
                propagator.run.dynamics.note_near_boundary();
            }
            let error = self.attempted.error.lane(lane);
            return Ok(if error.is_nan() { f64::INFINITY } else { error });
        }
        self.write_back(lane, propagator);
        let began = self.comparison.is_some().then(Instant::now);
        let error = Alone.error(lane, propagator);
        if let Some((comparison, began)) = self.comparison.as_mut().zip(began) {
            (comparison.alone, comparison.runs) = (comparison.alone + began.elapsed(), comparison.runs + 1);
        }
        error
    }

    #[inline(always)]
    fn commit(&mut self, lane: usize, propagator: &mut Propagator, error: f64) {
        if !(self.is_shared[lane] && self.may_reside) {
            self.deliver(lane, propagator);
            return Alone.commit(lane, propagator, error);
        }
        if propagator.integrator.dt.is_none() {
            propagator.choose_next_step(self.growths[lane], self.attempted.trend.lane(lane));
            propagator.integrator.note_stability(self.attempted.at_stability_limit.lane(lane) > 0.0);
        }
        propagator.reach(propagator.trial.end, true);
        self.is_resident[lane] = true;
    }

    fn deliver(&mut self, lane: usize, propagator: &mut Propagator) {
        if !self.is_shared[lane] {
            return;
        }
        self.write_back(lane, propagator);
        let needs_dense_output = propagator.needs_dense_output();
        let Propagator { run, integrator, .. } = propagator;
        let (shared, separate) = (self.stepper.stage_data(), integrator.stepper.stage_data());
        take(shared.carried, lane, separate.carried);
        if needs_dense_output {
            take(shared.dense, lane, separate.dense);
        }
        take(&self.next, lane, &mut integrator.next);
        run.dynamics.evaluator.begin_step();
    }

    #[inline]
    fn write_back(&mut self, lane: usize, Propagator { run, integrator, .. }: &mut Propagator) {
        if std::mem::take(&mut self.is_resident[lane]) {
            take(&self.state, lane, &mut run.state);
            take(&self.rates, lane, &mut integrator.rates);
            if let Some(slopes) = integrator.stepper.slopes() {
                slopes.resize(self.slopes.len(), f64::NAN);
                take(&self.slopes, lane, slopes);
            }
        }
    }

    /// Commits the steps of the resident runs, and finds how long the modules allow their next to be.
    #[inline(always)]
    fn finish(&mut self, members: &mut [Option<Member>]) {
        if let Some(Comparison { together, alone, runs }) = self.comparison.take() {
            self.autotuner.learn(together, alone / runs.max(1));
        }
        if !self.is_resident.contains(&true) {
            return;
        }
        let whole = Pack::from_lanes(|lane| self.is_resident[lane].into()).gt(0.0);
        copy_lanes(whole, &self.next, &mut self.state);
        self.stepper.accept(whole, &self.next, &mut self.rates, &mut self.slopes);
        let Some(limits) = self.dynamics.step_limits(self.end, &self.state) else { return };
        for (lane, member) in members.iter_mut().enumerate() {
            match (member, limits) {
                (Some(member), Ok(limits)) if self.is_resident[lane] => {
                    member.propagator.known_limit = Some(limits.lane(lane))
                }
                (Some(member), Err(Failed)) => self.write_back(lane, member.propagator),
                _ => {}
            }
        }
    }
}
