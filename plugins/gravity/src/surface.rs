//! The surfaces of the central body and of third bodies, at which a run ends.

use crate::{FIRST_THIRD_SURFACE, Gravity};
use sunkeel_astro::frames::{WGS84_RADIUS, height_and_latitude};
use sunkeel_astro::{Body, Epoch, Rotation, run};
use sunkeel_sdk::common::BODIES;
use sunkeel_sdk::prelude::*;

/// How far under a surface, in m, a body may start, and an event of the scenario may take the place of `impact`.
const MARGIN: f64 = 1.0;
/// The square of the distance, in radii, inside which the kernel searches each step for the surface.
pub const NEAR_SQUARED: f64 = 1.04 * 1.04;

/// The system that ends a run at the surface of `body`.
pub fn boundary(system: &str, body: &str) -> On {
    let warning = format!(
        "it came down to the surface of {body}, and the run stopped there; to fly through, set \
         `[modules.gravity] surface = \"ignore\"`"
    );
    let on = On::every(system, ["body"]).when("settings.surface", ["stop"]).unless("body.fixed", []);
    on.boundary("surface", "impact", &warning, MARGIN)
}

/// The shape of the central body.
pub enum Ground {
    Sphere,
    /// Earth's ellipsoid, about the pole of date. Polar motion, which would move it by centimetres, is left out.
    Ellipsoid(Epoch, Rotation),
    /// The same, about the pole of a `rotation` that the scenario sets.
    Pinned([f64; 3]),
}

impl Ground {
    pub fn new(setup: &Setup) -> Result<Self, Refusal> {
        if setup.epoch.is_none() || setup.text("environment.central_body") != Some(Body::Earth.name()) {
            return Ok(Self::Sphere);
        }
        if let Some(&[.., x, y, z]) = setup.numbers("environment.rotation") {
            return Ok(Self::Pinned([x, y, z]));
        }
        let (epoch, span) = run::dates(setup, "Earth's surface")?;
        Ok(Self::Ellipsoid(epoch, Rotation::new(Body::Earth, None, span)?))
    }

    /// The radius that the surface has whatever the scenario's `radius`; 0 for a sphere.
    pub fn own_radius(&self) -> f64 {
        if matches!(self, Self::Sphere) { 0.0 } else { WGS84_RADIUS }
    }

    fn height<R: Real>(&self, time: R, position: Vec3<R>, radius: R) -> R {
        let pole = match self {
            Self::Sphere => return position.norm() - radius,
            Self::Pinned(pole) => Vec3::from(*pole),
            Self::Ellipsoid(epoch, rotation) => {
                let [x, y, z] = [0, 1, 2].map(|axis| time.map(|time| rotation.spin(epoch.plus(time))[axis]));
                Vec3 { x, y, z }.unit()
            }
        };
        height_and_latitude(pole.cross(position).norm(), pole.dot(position))[0]
    }
}

impl Gravity {
    /// Refuses a start well inside the central body.
    pub(crate) fn check_outside(&self, position: Vec3, radius: f64) -> Result<(), Refusal> {
        let (distance, margin) = (position.norm(), MARGIN.min(1e-6 * radius));
        let is_inside = distance < radius - margin && self.ground.height(self.start, position, radius) < -margin;
        if is_inside || distance == 0.0 {
            let cause = format!(
                "{distance} m from the centre is inside the central body, whose radius is {radius} m. \
                 Were km meant? A bare number is in m; write \"7000 km\""
            );
            return Err(Refusal::at("body.position", cause));
        }
        Ok(())
    }

    /// Tells the kernel that the surface is near. It also ends a run that has flown through it most of the way to the
    /// singularity, where no result means anything. An orbit pays for one comparison.
    #[inline(always)]
    pub(crate) fn watch_surface<R: Real>(&self, distance_squared: R, radius: R, lane: &Lane) {
        let is_near = distance_squared.lt(radius.squared().max(self.ground_radius.squared()) * NEAR_SQUARED);
        if is_near.any() {
            lane.near_boundary_if(is_near);
            let message =
                "it has fallen to the centre of the central body; stop at the surface with an event on altitude";
            lane.halt_if(distance_squared.lt(radius.squared() * 0.01), "body.position", message);
        }
    }
}

ports! {
    pub struct Central<R> {
        time: R = "time",
        position: Vec3<R> = "body.position",
        radius: R = "environment.radius",
        surface: Switch<R> = "surface",
    }

    pub struct Third<R> {
        position: Vec3<R> = "body.position",
        other: Vec3<R> = "environment.BODY_position",
        surface: Switch<R> = "surface",
    }
}

impl System<Central> for Gravity {
    fn compute_derivatives<R: Real>(&self, p: &mut Central<R>, _: &Lane) {
        p.surface.positive(self.ground.height(p.time, p.position, p.radius));
    }
}

impl System<Third> for Gravity {
    fn compute_derivatives<R: Real>(&self, p: &mut Third<R>, lane: &Lane) {
        p.surface.positive((p.position - p.other).norm() - BODIES[lane.system() - FIRST_THIRD_SURFACE].radius);
    }
}
