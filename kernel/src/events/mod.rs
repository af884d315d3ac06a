//! All that interrupts smooth motion: the [`Schedule`] of stop times, the [`Locator`] of roots, the [`Boundaries`] that end
//! a run, and the [`Jumps`] that change a state.

mod boundaries;
mod chatter;
mod clock;
mod correspondence;
mod functions;
mod jumps;
mod locator;
mod noise;
mod roots;
mod rules;
mod samplers;
mod schedule;

pub(crate) use boundaries::Boundaries;
pub(crate) use clock::Clock;
pub(crate) use correspondence::Correspondence;
pub(crate) use functions::Functions;
pub(crate) use jumps::Jumps;
pub(crate) use locator::Locator;
pub(crate) use schedule::Schedule;

use crate::Event;
use crate::evaluate::GroupId;
use crate::run::Run;

/// An event of a module, at the committed state.
fn module_event(run: &Run, (system, group): GroupId, name: String, message: String) -> Event {
    let system = &run.model.systems[system];
    let (module, entity) = (run.model.modules[system.module].name().into(), run.model.names(system, group).join("+"));
    Event { time: run.now(), module, entity, name, message, ..Event::default() }
}
