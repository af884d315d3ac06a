//! Write a sunkeel module: the physics once, generic over [`Real`], and the SDK makes the one-lane, SIMD and
//! dual-number versions, picks the CPU's instructions at run time and catches panics.
//!
//! ```
//! use sunkeel_sdk::prelude::*;
//!
//! struct Friction;
//!
//! ports! {
//!     struct Ports<R> {
//!         velocity: Vec3<R> = "body.velocity",
//!         coefficient: R = "settings.coefficient",
//!         body: Force<R> = "body",
//!     }
//! }
//!
//! impl Module for Friction {
//!     fn describe() -> Declaration<Self> {
//!         Declaration::new("friction", "1.0.0", "Linear friction on every body.")
//!             .setting(Field::scalar("coefficient", "N*s/m").at_least(0.0))
//!             .system::<Ports>(On::every("friction", ["body"]))
//!     }
//!
//!     fn initialize(_: &Setup) -> Result<Self, Refusal> {
//!         Ok(Self)
//!     }
//! }
//!
//! impl System<Ports> for Friction {
//!     fn compute_derivatives<R: Real>(&self, p: &mut Ports<R>, _: &Lane) {
//!         p.body.add_force(p.velocity * -p.coefficient);
//!     }
//! }
//!
//! sunkeel_sdk::export!(Friction);
//! ```
#![warn(missing_docs)]

pub mod axes;
mod columns;
pub mod common;
mod declaration;
pub mod description;
mod drivers;
mod field;
mod instance;
mod library;
mod ports;
mod real;
mod setup;
pub mod testing;
mod vector;

pub use columns::{Diagnostics, Lane};
pub use declaration::{Declaration, Module, PlainSystem, System};
pub use description::{Component, Description, On};
pub use field::{Field, Kind, Shape};
pub use instance::instantiate;
pub use log;
pub use ports::{Force, MaxStep, Next, Provide, Push, Rate, Reset, Switch, Torque};
pub use real::{Dual, Lanes, Mask, Real, select, sin_cos};
pub use setup::{Refusal, Setting, Setup, SystemSetup, Warning};
pub use sunkeel_abi as abi;
pub use vector::{Mat3, Quat, Vec3};

/// What the macros expand to. Not for direct use.
#[doc(hidden)]
pub mod internal {
    pub use crate::columns::{Reader, Writer};
    pub use crate::library::{create, prepare_library};
    pub use crate::ports::{Family, Port, Role};
    pub use abi_stable;
}

/// Everything that a module needs.
pub mod prelude {
    pub use crate::{
        Component, Declaration, Diagnostics, Field, Force, Lane, Mask, Mat3, MaxStep, Module, Next, On, PlainSystem,
        Provide, Push, Quat, Rate, Real, Refusal, Reset, Setup, Switch, System, Torque, Vec3, Warning, ports, select,
    };
}
