//! When each group with a period next updates its discrete fields.

use crate::BadInput;
use crate::error::Halt;
use crate::evaluate::{GroupId, Task};
use crate::model::{Model, Slot};
use crate::run::Run;
use crate::snapshot::v2;

/// Update number n comes n periods after the anchor, which moves to the last update whenever the period changes.
struct Sampler {
    group: GroupId,
    slot: Slot,
    /// Each is a value and its derivatives.
    anchor: (f64, Vec<f64>),
    period: (f64, Vec<f64>),
    next: u64,
}

impl Sampler {
    fn time_of(&self, update: u64, direction: f64) -> f64 {
        self.anchor.0 + update as f64 * self.period.0 * direction
    }

    fn shift_of(&self, update: u64, direction: f64) -> Vec<f64> {
        self.anchor
            .1
            .iter()
            .zip(&self.period.1)
            .map(|(anchor, period)| anchor + update as f64 * period * direction)
            .collect()
    }
}

pub(super) struct Samplers(Vec<Sampler>);

impl Samplers {
    pub fn new(model: &Model) -> Self {
        let mut samplers = Vec::new();
        for (index, system) in model.systems.iter().enumerate() {
            for (group, slot) in system.period.iter().flat_map(|map| map.slots(system.groups)).enumerate() {
                let (anchor, period) = Default::default();
                samplers.push(Sampler { group: (index, group), slot: slot as Slot, anchor, period, next: 0 });
            }
        }
        Self(samplers)
    }

    /// The first updates are at the start.
    pub fn restart(&mut self, run: &mut Run) -> Result<(), BadInput> {
        for (index, period) in self.read_periods(run)?.into_iter().enumerate() {
            let sampler = &mut self.0[index];
            sampler.anchor = (run.clock.start, run.dynamics.parameter_tangents(run.model.start_slot).to_vec());
            (sampler.period, sampler.next) = (period, 0);
        }
        Ok(())
    }

    fn read_periods(&self, run: &mut Run) -> Result<Vec<(f64, Vec<f64>)>, BadInput> {
        let slots: Vec<Slot> = self.0.iter().map(|sampler| sampler.slot).collect();
        let periods = run.read(Task::Actions, &slots, &[]);
        let shortest = 8.0 * f64::EPSILON * run.clock.start.abs().max(run.clock.end.abs());
        let is_sound = |(sampler, period): &(&Sampler, &(f64, Vec<f64>))| {
            sampler.slot as usize >= run.model.layout.states && period.0 > shortest
        };
        let Some((sampler, _)) = self.0.iter().zip(&periods).find(|pair| !is_sound(pair)) else { return Ok(periods) };
        let key = run.model.described(&run.model.systems[sampler.group.0]).on.period.as_deref().unwrap_or_default();
        let cause = "a period of updates must be a parameter, and long enough to advance the time";
        Err(run.model.blame_key(sampler.group, key, cause))
    }

    /// Takes in the periods as they are now. One that varies smoothly counts only when its update is due, unless
    /// something `has_jumped`.
    pub fn follow_periods(&mut self, run: &mut Run, has_jumped: bool) -> Result<(), Halt> {
        if self.0.is_empty() {
            return Ok(());
        }
        let periods = self.read_periods(run).map_err(|bad| Halt::Failed(bad.to_string()))?;
        let (clock, direction) = (run.clock, run.clock.direction);
        for (sampler, period) in self.0.iter_mut().zip(periods).filter(|(sampler, period)| sampler.period != *period) {
            let is_due = !clock.is_before(run.time, sampler.time_of(sampler.next, direction));
            if !is_due && !has_jumped {
                continue;
            }
            let from = if is_due { sampler.next } else { sampler.next - 1 };
            sampler.anchor = (sampler.time_of(from, direction), sampler.shift_of(from, direction));
            (sampler.period, sampler.next) = (period, sampler.next - from);
            if clock.is_before(sampler.time_of(sampler.next, direction), run.time) {
                // By its new period it is overdue.
                let mut shift = run.time_shift.clone();
                shift.resize(sampler.anchor.1.len(), 0.0);
                (sampler.anchor, sampler.next) = ((run.time, shift), 0);
            }
        }
        Ok(())
    }

    pub fn next_times(&self, direction: f64) -> impl Iterator<Item = f64> {
        self.0.iter().map(move |sampler| sampler.time_of(sampler.next, direction))
    }

    /// The groups that update now, each with the derivatives of its update's time. They then move on to their next.
    pub fn take_due(&mut self, run: &Run) -> Vec<(GroupId, Vec<f64>)> {
        let (direction, mut due) = (run.clock.direction, Vec::new());
        let is_due = |sampler: &Sampler| !run.clock.is_before(run.time, sampler.time_of(sampler.next, direction));
        for sampler in self.0.iter_mut().filter(|sampler| is_due(sampler)) {
            due.push((sampler.group, sampler.shift_of(sampler.next, direction)));
            while is_due(sampler) {
                sampler.next += 1;
            }
        }
        due
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes the times of the corresponding groups.
    pub fn copy_from(&mut self, other: &Self, groups: &[(GroupId, GroupId)]) {
        let find = |samplers: &Self, group: GroupId| samplers.0.binary_search_by_key(&group, |own| own.group).ok();
        for &(from, to) in groups {
            if let Some((from, to)) = find(other, from).zip(find(self, to)) {
                let (from, to) = (&other.0[from], &mut self.0[to]);
                (to.anchor, to.period, to.next) = (from.anchor.clone(), from.period.clone(), from.next);
            }
        }
    }

    pub fn save(&self, model: &Model) -> Vec<v2::Sampler> {
        let save = |sampler: &Sampler| v2::Sampler {
            group: v2::Group::of(model, sampler.group),
            anchor: sampler.anchor.clone(),
            period: sampler.period.clone(),
            next: sampler.next,
        };
        self.0.iter().map(save).collect()
    }

    /// `None` if they are of another model.
    pub fn restore(&mut self, model: &Model, saved: &[v2::Sampler]) -> Option<()> {
        for saved in saved {
            let group = saved.group.find(model)?;
            let index = self.0.binary_search_by_key(&group, |sampler| sampler.group).ok()?;
            let sampler = &mut self.0[index];
            (sampler.anchor, sampler.period, sampler.next) = (saved.anchor.clone(), saved.period.clone(), saved.next);
        }
        let is_sound = |sampler: &Sampler| sampler.period.0 > 0.0 && sampler.anchor.0.is_finite();
        (saved.len() == self.0.len() && self.0.iter().all(is_sound)).then_some(())
    }
}
