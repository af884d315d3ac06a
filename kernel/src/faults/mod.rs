//! Who failed, and what that costs. A step that meets a failure is taken again from its start without the group that
//! failed. An adaptive method first [searches](search) for where the failure really begins, and later for where it ends.

mod log;
mod search;
mod supervision;

pub(crate) use log::FaultLog;
pub use log::{Fault, FaultKind};
pub(crate) use search::{Search, Verdict};
pub use supervision::{Beacon, Sighting, SkippedCall, Supervision};

use crate::Model;
use crate::error::Halt;
use crate::evaluate::{Cause, Dynamics, Failed, Failure, GroupId, Severity};
use crate::plugin::Role;

/// The times that its methods take are those that users know, and not readings of the clock.
#[derive(Default)]
pub(crate) struct Faults {
    pub log: FaultLog,
    pub search: Search,
}

impl Faults {
    /// Leaves groups out of this step, and crashed modules out of the run.
    pub fn leave_out(&mut self, dynamics: &mut Dynamics, time: f64, found: Vec<Failure>) -> Result<(), Halt> {
        let model = dynamics.model.clone();
        dynamics.has_jumped = true;
        for Failure { group_id, cause, severity, .. } in found {
            let module = model.systems[group_id.0].module;
            match severity {
                Severity::Overflow(slot) => return Err(overflow(dynamics, slot * dynamics.stride)),
                Severity::Halt(key) => {
                    return Err(Halt::Failed(format!("{}: {}", model.user_key(group_id, &key), cause.message)));
                }
                Severity::Lasting | Severity::Conclusive => self.lose(dynamics, module, &cause, time)?,
                Severity::Passing | Severity::Refusal if model.modules[module].stop_on_failure => {
                    self.log.note_outage(group_id, &cause, time, time);
                    return Err(stopped_by(&model, module, &cause));
                }
                Severity::Passing | Severity::Refusal => {
                    for group in siblings(&model, group_id).into_iter().chain([group_id]) {
                        dynamics.evaluator.health_mut().masked.entry(group).or_insert_with(|| cause.clone());
                    }
                }
            }
        }
        Ok(())
    }

    /// Leaves out what has just failed at the committed state itself.
    pub fn leave_out_culprits(&mut self, dynamics: &mut Dynamics, time: f64) -> Result<(), Halt> {
        let found = dynamics.evaluator.found();
        let passing = found.iter().filter(|failure| failure.severity == Severity::Passing);
        self.search.culprits.extend(passing.map(|failure| failure.group_id));
        self.leave_out(dynamics, time, found)
    }

    /// Leaves a module out of the rest of the run.
    pub fn lose(&mut self, dynamics: &mut Dynamics, module: usize, cause: &Cause, time: f64) -> Result<(), Halt> {
        self.log.lose(module, cause, time);
        dynamics.evaluator.health_mut().lost.entry(module).or_insert_with(|| cause.clone());
        let model = &dynamics.model;
        if model.modules[module].stop_on_failure { Err(stopped_by(model, module, cause)) } else { Ok(()) }
    }

    /// Leaves out every module that failed to initialize.
    pub fn lose_uninitialized(&mut self, dynamics: &mut Dynamics, time: f64) -> Result<(), Halt> {
        for index in 0..dynamics.model.modules.len() {
            if let Err(skipped) = &dynamics.model.modules[index].instance {
                let cause = Cause { kind: skipped.kind, message: skipped.message.clone() };
                self.lose(dynamics, index, &cause, time)?;
            }
        }
        Ok(())
    }

    /// Runs an evaluation whose failures cost only its own result, unless a module halts the run.
    pub fn tolerate(
        &mut self,
        dynamics: &mut Dynamics,
        time: f64,
        mut evaluate: impl FnMut(&mut Dynamics) -> Result<(), Failed>,
    ) -> Result<(), Halt> {
        if evaluate(dynamics).is_ok() {
            return Ok(());
        }
        let health = dynamics.evaluator.health();
        let (masked, lost, had_jumped) = (health.masked.clone(), health.lost.len(), dynamics.has_jumped);
        let result = loop {
            let mut found = dynamics.evaluator.found();
            for failure in &mut found {
                match failure.severity {
                    Severity::Lasting | Severity::Conclusive | Severity::Halt(_) => {}
                    Severity::Passing => self.log.note_outage(failure.group_id, &failure.cause, time, time),
                    _ => failure.severity = Severity::Passing,
                }
            }
            let result = self.leave_out(dynamics, time, found);
            if result.is_err() || evaluate(dynamics).is_ok() {
                break result;
            }
        };
        dynamics.evaluator.health_mut().masked = masked;
        if dynamics.evaluator.health().lost.len() == lost {
            dynamics.has_jumped = had_jumped;
        }
        result
    }
}

fn stopped_by(model: &Model, module: usize, cause: &Cause) -> Halt {
    let (name, kind) = (model.modules[module].name(), cause.kind.name());
    Halt::Failed(format!("the module `{name}` failed ({kind}: {}), and its on_failure is \"stop\"", cause.message))
}

/// The module's other rate systems on the same entity: a module contributes all of its force or none.
fn siblings(model: &Model, (index, group): GroupId) -> Vec<GroupId> {
    let failed = &model.systems[index];
    let &[entity] = failed.entities_of(group) else { return Vec::new() };
    let others = model.systems.iter().enumerate().filter(|(_, other)| {
        other.module == failed.module
            && failed.has(Role::Rates)
            && other.has(Role::Rates)
            && !model.described(other).on.every.is_empty()
    });
    others.filter_map(|(index, other)| Some((index, other.entities.binary_search(&entity).ok()?))).collect()
}

/// `index` is a place in the integrated vector.
#[cold]
pub(crate) fn overflow(dynamics: &Dynamics, index: usize) -> Halt {
    let what = if index.is_multiple_of(dynamics.stride) { "the state" } else { "a derivative of" };
    let is_fixed = dynamics.model.solver.method.is_fixed();
    let hint = if is_fixed { "; the motion is unbounded, or `dt` is too long for it" } else { "" };
    Halt::Failed(format!("{what} {} overflows{hint}", dynamics.model.state_key(index / dynamics.stride)))
}
