//! Several runs of one model on one thread, with their attempts made together, one in each SIMD lane.
//!
//! Each run is a [`Propagator`] of its own, which chooses its steps and meets its own events and failures. Only the
//! arithmetic of an attempt is shared, and it gives the bits that the run would get alone. So an attempt can always be
//! made alone instead: when the run is in trouble, when any lane fails, or when that proves quicker.

mod autotuner;
mod lanes;

use super::Propagator;
use super::step_loop::Member;
use crate::evaluate::Pack;
use crate::{BadInput, Beacon, Model, Outcome, Profile, Recorder, Sighting, Supervision, Variable};
pub(super) use lanes::Lanes;
use std::io;
use std::sync::Arc;
use sunkeel_sdk::Real;

/// Up to [`Batch::LANES`] runs of one model, each with its own recorder. They come and go one at a time.
///
/// A run's results are those of [`Propagator::restart`] and [`Propagator::run`], bit for bit, whoever its neighbours are.
pub struct Batch<R> {
    places: Vec<Place<R>>,
    /// `None` if there is room for one run only.
    lanes: Option<Box<Lanes>>,
    beacon: Option<&'static Beacon>,
}

/// Room for one run.
struct Place<R> {
    propagator: Propagator,
    /// `None` while it is free.
    recorder: Option<R>,
    refusal: Option<BadInput>,
}

impl<R> Place<R> {
    fn has_ended(&self) -> bool {
        self.recorder.is_some() && self.propagator.outcome().is_some()
    }
}

/// A run of a batch that has ended.
#[non_exhaustive]
pub struct Finished<'a, R> {
    /// The one that it was added with.
    pub recorder: R,
    /// An error if its values were refused.
    pub outcome: Result<Outcome, BadInput>,
    /// At the run's last state.
    pub simulation: &'a Propagator,
    /// The last values of the model's [columns](Model::columns), end to end. NaN if its values were refused.
    pub columns: Vec<f64>,
}

impl Batch<()> {
    /// The most runs that share their attempts.
    pub const LANES: usize = Pack::LANES;
}

impl<R: Recorder> Batch<R> {
    /// It has room for one run only if the method cannot share its attempts, or the model fills the lanes by itself.
    pub fn new(model: &Arc<Model>, supervision: &Supervision, runs: usize) -> Self {
        let place = || Place {
            propagator: Propagator::unstarted(model.clone(), supervision.clone()),
            recorder: None,
            refusal: None,
        };
        let mut places = vec![place()];
        let lanes = if runs > 1 { Lanes::new(&places[0].propagator, supervision.beacon) } else { None };
        places.resize_with(if lanes.is_some() { runs.min(Batch::LANES) } else { 1 }, place);
        Self { places, lanes, beacon: supervision.beacon }
    }

    /// Shares attempts wherever it can, without first timing whether that is quicker.
    pub fn always_share(&mut self) {
        self.lanes.iter_mut().for_each(|lanes| lanes.always_share());
    }

    /// How many attempts have been shared, each run's counted.
    pub fn shared_attempts(&self) -> u64 {
        self.lanes.as_ref().map_or(0, |lanes| lanes.shared_attempts)
    }

    /// Whether another run can be added.
    pub fn has_room(&self) -> bool {
        self.places.iter().any(|place| place.recorder.is_none())
    }

    /// Whether it has no runs.
    pub fn is_empty(&self) -> bool {
        self.places.iter().all(|place| place.recorder.is_none())
    }

    /// Adds a run, with the arguments of [`Propagator::restart`].
    ///
    /// # Panics
    /// If there is no room.
    pub fn add(&mut self, run: u64, changed: &[Variable], values: &[f64], recorder: R) {
        self.add_with(recorder, |propagator| propagator.restart(run, changed, values));
    }

    /// Adds a run that `start` restarts or restores, and may then change.
    ///
    /// # Panics
    /// If there is no room.
    pub fn add_with(&mut self, recorder: R, start: impl FnOnce(&mut Propagator) -> Result<(), BadInput>) {
        let place = self.places.iter_mut().find(|place| place.recorder.is_none()).expect("the batch has room");
        (place.refusal, place.recorder) = (start(&mut place.propagator).err(), Some(recorder));
        if let Some(refusal) = &place.refusal {
            place.propagator.run.outcome = Some(Outcome::Failed(refusal.to_string()));
        }
    }

    /// Goes on until a run ends, or for about this many steps in all. An error is a recorder's.
    pub fn advance(&mut self, steps: u64) -> io::Result<Option<Finished<'_, R>>> {
        if !self.places.iter().any(Place::has_ended) {
            let (rounds, mut members) = (steps.div_ceil(self.places.len() as u64), [const { None }; Batch::LANES]);
            for (member, Place { propagator, recorder, .. }) in members.iter_mut().zip(&mut self.places) {
                *member = recorder.as_mut().map(|recorder| Member { propagator, recorder });
            }
            if let Some(lanes) = &mut self.lanes {
                self.beacon.inspect(|beacon| beacon.begin_run(Sighting::BATCH));
                lanes.advance(&mut members, rounds)?;
            } else if let Some(Member { propagator, recorder }) = &mut members[0] {
                propagator.advance(steps, *recorder)?;
            }
        }
        let Some(Place { propagator, recorder, refusal }) = self.places.iter_mut().find(|place| place.has_ended())
        else {
            return Ok(None);
        };
        let (mut recorder, model) = (recorder.take().expect("it has a run"), propagator.model().clone());
        let (outcome, columns) = match refusal.take() {
            Some(refusal) => (Err(refusal), vec![f64::NAN; model.columns().iter().map(Variable::width).sum()]),
            None => (Ok(propagator.run(&mut recorder)?), propagator.get_all(model.columns())),
        };
        Ok(Some(Finished { recorder, outcome, simulation: propagator, columns }))
    }

    /// Where the time has gone, over all its runs.
    pub fn profile(&self) -> Profile {
        let mut profile = self.lanes.as_ref().map(|lanes| lanes.profile().clone()).unwrap_or_default();
        self.places.iter().for_each(|place| profile.add(place.propagator.profile()));
        profile
    }
}
