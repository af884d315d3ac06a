//! One thread's share of a window: parts of one structure at a time, with their attempts made together in lanes.

use super::transfer::{PartRun, Whole};
use super::window::Window;
use crate::model::Part;
use crate::propagator::Batch;
use crate::propagator::batch::Lanes;
use crate::propagator::step_loop::Member;
use crate::{Sighting, Supervision};
use std::sync::Arc;

/// The attempts of each part between two looks at how many steps are left.
const ROUNDS: u64 = 8;

pub(super) struct Worker {
    supervision: Supervision,
    /// That of the parts in the places, and of the lanes.
    structure: Option<usize>,
    /// Made when there first are two parts, if those can share attempts.
    lanes: Option<Box<Lanes>>,
    /// Each with its part's number.
    places: [Option<(usize, PartRun)>; Batch::LANES],
}

impl Worker {
    pub fn new(supervision: Supervision) -> Self {
        Self { supervision, structure: None, lanes: None, places: Default::default() }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.supervision.clone());
    }

    pub fn is_idle(&self) -> bool {
        self.places.iter().all(Option::is_none)
    }

    /// Takes about this many steps in all, with up to `lanes` parts at once.
    pub fn advance(
        &mut self,
        window: &Window,
        whole: &Whole,
        parts: &[Arc<Part>],
        structures: &[usize],
        lanes: usize,
        mut steps: u64,
    ) {
        self.supervision.beacon.inspect(|beacon| beacon.begin_run(Sighting::BATCH));
        while steps > 0 {
            while let Some(lane) = self.places[..lanes].iter().position(Option::is_none) {
                let fits = |part: usize| self.is_idle() || self.structure == Some(structures[part]);
                let Some(part) = window.take_part(fits) else { break };
                let run = PartRun::start(whole, window, part, &parts[part], &self.supervision);
                self.add(lane, structures[part], part, run);
            }
            let running = self.places.iter().flatten().count() as u64;
            if running == 0 {
                return;
            }
            self.take_steps();
            steps = steps.saturating_sub(running * ROUNDS);
            for place in &mut self.places {
                if let Some((part, run)) = place.take_if(|(_, run)| run.propagator.outcome().is_some()) {
                    let shared = self.lanes.as_mut().map(|lanes| lanes.take_profile());
                    window.hand_in(part, run.finish(shared));
                }
            }
        }
    }

    fn add(&mut self, lane: usize, structure: usize, part: usize, run: PartRun) {
        if self.structure.replace(structure) != Some(structure) {
            self.lanes = None;
        } else if self.lanes.is_none() && !self.is_idle() {
            self.lanes = Lanes::new(&run.propagator, self.supervision.beacon);
        }
        self.lanes.iter_mut().for_each(|lanes| lanes.note_new_run(lane));
        self.places[lane] = Some((part, run));
    }

    fn take_steps(&mut self) {
        let mut members = self.places.each_mut().map(|place| {
            place.as_mut().map(|(_, PartRun { propagator, record, .. })| Member { propagator, recorder: record })
        });
        let result = match &mut self.lanes {
            Some(lanes) => lanes.advance(&mut members, ROUNDS),
            None => members
                .into_iter()
                .flatten()
                .try_for_each(|Member { propagator, recorder }| propagator.take_steps(ROUNDS, recorder)),
        };
        result.expect("a part is recorded in memory");
    }
}
