//! Which module caused a worker's death, and what the next worker is told.
//!
//! A run is deterministic, so a call that really crashes does so again: no module is blamed for its first crash until
//! that has been repeated. A crash that moves about comes from an impure module or from a thread of its own, and is put
//! down to the library that keeps turning up.

use crate::Error;
use crate::job::monitor::{Callee, History, Phase};
use crate::library::Broken;
use sunkeel_kernel::{FaultKind, Sighting, SkippedCall};

/// After this many deaths in a row that teach nothing, the run is given up.
const MOST_UNEXPLAINED: usize = 8;
/// After this many crashes in one run, a module is lost without further search for where they begin.
const MOST_CRASHES: usize = 120;

pub(super) struct Death {
    pub kind: FaultKind,
    /// `None` if the worker was killed from outside.
    pub cause: Option<String>,
    /// The module's function that was running, if that is known.
    pub function: Option<&'static str>,
    pub phase: Phase,
    pub callees: Vec<Callee>,
    /// The calls that were in progress; for a hang, only the one that took too long.
    pub sightings: Vec<Sighting>,
    /// The library file that was on the stack of the crash.
    pub on_stack: Option<usize>,
    /// The members before this one will not be run again.
    pub saved: u64,
    /// The part of the run that was done.
    pub progress: f64,
}

impl Death {
    /// The library that the evidence points to, however weakly.
    fn library(&self) -> Option<usize> {
        let called = || {
            self.sightings
                .first()
                .filter(|_| self.sightings.len() == 1)
                .and_then(|own| self.callees.get(own.plugin?)?.candidate)
        };
        self.cause.as_ref().and(self.on_stack.or_else(called))
    }
}

#[derive(Default)]
pub(super) struct Attribution {
    pub history: History,
    /// The deaths since the last that was explained.
    unexplained: Vec<Death>,
    /// The modules that have had a crash repeat, and the run in which they last did.
    repeaters: Vec<(String, u64)>,
}

impl Attribution {
    pub fn new(history: History) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn explain(&mut self, death: Death) -> Result<(), Error> {
        self.history.is_restart = true;
        if death.sightings.iter().any(|own| own.run == Sighting::BATCH) {
            self.history.no_batches = true;
            return Ok(());
        }
        self.history.serial_until = death.sightings.iter().map(|own| own.run).max().max(self.history.serial_until);
        self.history.skipped_calls.retain(|skipped| skipped.run.is_none_or(|run| run >= death.saved));
        if self.blame_call(&death) || self.blame_library(&death) {
            self.unexplained.clear();
            return Ok(());
        }
        let cause = death.cause.clone().unwrap_or("it was killed from outside, perhaps for want of memory".into());
        // Being killed from outside says nothing against a run that has been getting on.
        self.unexplained.retain(|earlier| earlier.cause.is_some() || earlier.progress >= death.progress);
        self.unexplained.push(death);
        if self.unexplained.len() < MOST_UNEXPLAINED {
            return Ok(());
        }
        let died = format!("the worker process died {MOST_UNEXPLAINED} times, and no one module could be blamed");
        Err(Error::failed(format!("{died}. The last time: {cause}. --resume goes on from the last checkpoint")))
    }

    fn blame_call(&mut self, death: &Death) -> bool {
        let (&[sighting], Some(cause)) = (&death.sightings[..], &death.cause) else { return false };
        let Some(callee) = sighting.plugin.and_then(|plugin| death.callees.get(plugin)) else { return false };
        let repeated = self.unexplained.iter().any(|earlier| {
            earlier.phase == death.phase && earlier.cause.is_some() && earlier.sightings.contains(&sighting)
        });
        let elsewhere = death.on_stack.is_some_and(|library| Some(library) != callee.candidate);
        let record = (callee.name.clone(), sighting.run);
        if elsewhere || !(death.kind == FaultKind::Hang || repeated || self.repeaters.contains(&record)) {
            return false;
        }
        if let (Phase::Loading, Some(candidate)) = (death.phase, callee.candidate) {
            self.history.broken.push(Broken {
                candidate,
                cause: format!("while loading or in describe: {cause}"),
                fault: Some(death.kind),
            });
            return true;
        }
        let mut skipped = whole_run(callee, death.kind, format!("in initialize: {cause}"));
        let cause = death.function.map_or_else(|| cause.clone(), |function| format!("in {function}: {cause}"));
        if death.phase == Phase::Trials {
            skipped.message = format!("during a study's trials: {cause}");
        } else if sighting.evaluation > 0 {
            let earlier = self
                .history
                .skipped_calls
                .iter()
                .filter(|own| own.module == callee.name && own.run == Some(sighting.run))
                .count();
            let conclusive = death.kind == FaultKind::Hang || earlier >= MOST_CRASHES;
            skipped = SkippedCall {
                run: Some(sighting.run),
                evaluation: sighting.evaluation,
                conclusive,
                message: cause,
                ..skipped
            };
        }
        self.repeaters.retain(|(name, _)| *name != callee.name);
        self.repeaters.push(record);
        self.add(skipped)
    }

    /// False if that has been tried already, and so is not the explanation.
    fn add(&mut self, skipped: SkippedCall) -> bool {
        let is_same = |own: &SkippedCall| {
            (&own.module, own.run, own.evaluation) == (&skipped.module, skipped.run, skipped.evaluation)
        };
        let is_new = !self.history.skipped_calls.iter().any(is_same);
        self.history.skipped_calls.extend(is_new.then_some(skipped));
        is_new
    }

    fn blame_library(&mut self, death: &Death) -> bool {
        let Some((candidate, cause)) = death.library().zip(death.cause.as_ref()) else { return false };
        let needed = if death.on_stack.is_some() { 2 } else { 4 };
        if self.unexplained.iter().filter(|earlier| earlier.library() == Some(candidate)).count() < needed {
            return false;
        }
        let cause = format!("{cause}, at no repeatable place; perhaps in a thread of its own");
        // First it is no longer initialized. If that does not help, it is no longer loaded.
        let callee =
            death.callees.iter().find(|own| own.candidate == Some(candidate)).filter(|_| death.phase != Phase::Loading);
        if callee.is_some_and(|callee| self.add(whole_run(callee, death.kind, cause.clone()))) {
            return true;
        }
        let is_new = self.history.broken.iter().all(|own| own.candidate != candidate);
        self.history.broken.extend(is_new.then_some(Broken { candidate, cause, fault: Some(death.kind) }));
        is_new
    }
}

fn whole_run(callee: &Callee, kind: FaultKind, message: String) -> SkippedCall {
    SkippedCall { module: callee.name.clone(), run: None, evaluation: 0, conclusive: true, kind, message }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(plugin: usize, evaluation: u64) -> Sighting {
        Sighting { run: 0, evaluation, plugin: Some(plugin) }
    }

    fn death(kind: FaultKind, sightings: &[Sighting], on_stack: Option<usize>) -> Death {
        let callee =
            |(candidate, name): (usize, &str)| Callee { name: name.into(), candidate: Some(candidate), timeout: 1.0 };
        Death {
            kind,
            cause: Some("a signal".into()),
            function: None,
            phase: Phase::Running,
            callees: ["first", "second"].into_iter().enumerate().map(callee).collect(),
            sightings: sightings.into(),
            on_stack,
            saved: 0,
            progress: 0.5,
        }
    }

    fn skipped(attribution: &Attribution) -> Vec<(&str, u64)> {
        attribution.history.skipped_calls.iter().map(|call| (call.module.as_str(), call.evaluation)).collect()
    }

    #[test]
    fn a_crash_is_blamed_on_its_call_once_it_repeats_and_a_hang_at_once() {
        let mut attribution = Attribution::default();
        attribution.explain(death(FaultKind::Crash, &[call(1, 40)], None)).unwrap();
        assert_eq!(skipped(&attribution), []);
        attribution.explain(death(FaultKind::Crash, &[call(1, 40)], None)).unwrap();
        attribution.explain(death(FaultKind::Hang, &[call(0, 90)], None)).unwrap();
        assert_eq!(skipped(&attribution), [("second", 40), ("first", 90)]);
    }

    #[test]
    fn a_crash_that_moves_about_is_blamed_on_the_library_on_its_stack() {
        let mut attribution = Attribution::default();
        for evaluation in [10, 20, 30] {
            attribution.explain(death(FaultKind::Crash, &[call(0, evaluation)], Some(1))).unwrap();
        }
        assert_eq!(skipped(&attribution), [("second", 0)]);
    }

    #[test]
    fn deaths_that_explain_nothing_end_the_run() {
        let mut attribution = Attribution::default();
        let results = (0..MOST_UNEXPLAINED).map(|_| attribution.explain(death(FaultKind::Crash, &[], None)).is_ok());
        assert_eq!(results.filter(|&is_ok| is_ok).count(), MOST_UNEXPLAINED - 1);
        assert_eq!(skipped(&attribution), []);
    }
}
