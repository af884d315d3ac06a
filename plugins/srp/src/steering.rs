//! The standard providers of a sail's normal.

use crate::Srp;
use sunkeel_sdk::prelude::*;
use sunkeel_sdk::sin_cos;

pub const LAWS: [&str; 5] = ["fixed", "raise", "lower", "on_off", "attitude"];
/// The position of `lower` in [`LAWS`].
const LOWER: f64 = 2.0;

ports! {
    pub struct Fixed<R> {
        position: Vec3<R> = "body.position",
        velocity: Vec3<R> = "body.velocity",
        sun: Vec3<R> = "environment.sun_position",
        cone: R = "sail.cone",
        clock: R = "sail.clock",
        normal: Provide<Vec3<R>> = "sail.inertial_normal",
    }

    /// The laws `raise` and `lower`.
    pub struct BestPush<R> {
        law: R = "sail.steering",
        position: Vec3<R> = "body.position",
        velocity: Vec3<R> = "body.velocity",
        sun: Vec3<R> = "environment.sun_position",
        normal: Provide<Vec3<R>> = "sail.inertial_normal",
    }

    pub struct OnOff<R> {
        position: Vec3<R> = "body.position",
        velocity: Vec3<R> = "body.velocity",
        sun: Vec3<R> = "environment.sun_position",
        receding: Switch<R> = "receding",
        normal: Provide<Vec3<R>> = "sail.inertial_normal",
    }

    pub struct BodyFixed<R> {
        quaternion: Quat<R> = "attitude.quaternion",
        in_body: Vec3<R> = "sail.normal",
        normal: Provide<Vec3<R>> = "sail.inertial_normal",
    }
}

impl System<Fixed> for Srp {
    #[inline(always)]
    fn compute_derivatives<R: Real>(&self, p: &mut Fixed<R>, lane: &Lane) {
        let light = (p.position - p.sun).unit();
        let across = light.cross(p.velocity).unit();
        let ((tilt, facing), (clock_sin, clock_cos)) = (sin_cos(p.cone), sin_cos(p.clock));
        let undefined = across.norm_squared().le(0.0) & tilt.abs().gt(1e-15);
        lane.fail_if(
            undefined,
            "the velocity has no part across the sunlight, so the sail's clock angle has no meaning",
        );
        p.normal.set(light * facing + (across * clock_cos + across.cross(light) * clock_sin) * tilt);
    }
}

impl System<BestPush> for Srp {
    #[inline(always)]
    fn compute_derivatives<R: Real>(&self, p: &mut BestPush<R>, _: &Lane) {
        let heading = p.velocity.unit();
        p.normal.set(best_push((p.position - p.sun).unit(), Vec3::select(p.law.ge(LOWER), -heading, heading)));
    }
}

impl System<OnOff> for Srp {
    #[inline(always)]
    fn compute_derivatives<R: Real>(&self, p: &mut OnOff<R>, _: &Lane) {
        let light = (p.position - p.sun).unit();
        let on = p.receding.positive(p.velocity.dot(light));
        p.normal.set(Vec3::select(on, light, edge_on(light, light.cross(p.velocity))));
    }
}

impl System<BodyFixed> for Srp {
    #[inline(always)]
    fn compute_derivatives<R: Real>(&self, p: &mut BodyFixed<R>, _: &Lane) {
        p.normal.set(p.quaternion.rotate(p.in_body).unit());
    }
}

/// The normal at which an ideal sail pushes hardest along `goal`, which lies θ from the light: its cone angle α has
/// 2α = θ − asin(sin θ/3). Working with the sine and cosine of 2α needs no angles, and stays smooth at θ = 0.
#[inline(always)]
fn best_push<R: Real>(light: Vec3<R>, goal: Vec3<R>) -> Vec3<R> {
    let (one, cos_goal) = (R::from(1.0), goal.dot(light));
    let sideways = light.cross(goal).cross(light);
    let sin_squared = sideways.norm_squared();
    let root = (one - sin_squared / 9.0).sqrt();
    let (cos_double, sin_double_over_sin) = (cos_goal * root + sin_squared / 3.0, root - cos_goal / 3.0);
    // tan α is both sin 2α/(1 + cos 2α) and (1 − cos 2α)/sin 2α. Each is used where it does not cancel.
    let facing = light * (one + cos_double) + sideways * sin_double_over_sin;
    let leaning = light * (sin_double_over_sin * sin_squared.sqrt()) + edge_on(light, sideways) * (one - cos_double);
    Vec3::select(cos_double.ge(0.0), facing, leaning).unit()
}

/// `across`, which is square to the light, made unit. If it is zero, any direction square to the light will do.
#[inline(always)]
fn edge_on<R: Real>(light: Vec3<R>, across: Vec3<R>) -> Vec3<R> {
    let axis = Vec3::select(light.z.abs().lt(0.9), Vec3::new(0.0, 0.0, 1.0), Vec3::new(1.0, 0.0, 0.0));
    Vec3::select(across.norm_squared().gt(0.0), across, light.cross(axis).cross(light)).unit()
}
