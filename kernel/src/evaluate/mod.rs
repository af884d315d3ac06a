//! Stages 1 to 3, the right-hand side: the environment, the modules and the sum of their rates.

mod aggregate;
mod arena;
mod batch;
mod call;
mod chain_rule;
mod copies;
mod derivatives;
mod differences;
mod dynamics;
mod equations;
mod evaluator;
mod health;
mod inputs;
mod jacobian;
mod pairs;
mod parameters;
mod profile;
mod reports;
mod task;
mod threads;
mod workspace;

pub(crate) use aggregate::{SHORT, all_finite};
pub(crate) use arena::{Arena, Number, Pack, PackMask, Pair};
pub(crate) use batch::BatchDynamics;
pub(crate) use copies::Copies;
pub(crate) use derivatives::{MovingStart, Seeds};
pub(crate) use dynamics::Dynamics;
pub(crate) use equations::Equations;
pub(crate) use evaluator::Failed;
pub(crate) use health::{Cause, Failure, GroupId, Health, Severity};
pub(crate) use jacobian::Pattern;
pub(crate) use parameters::{Numbers, Parameters};
pub use profile::{Profile, Stage};
pub(crate) use task::Task;
pub(crate) use workspace::Workspace;
