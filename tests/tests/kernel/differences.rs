//! A module in plain `f64` against its twin with dual numbers, where large inputs count only by their small differences.

use crate::{MU, ORBIT};
use sunkeel_kernel::{Method, Model, Outcome, Plugin, Propagator, Scenario, Solver, values};
use sunkeel_sdk::prelude::*;
use sunkeel_tests::assert_near;

/// A damped spring of 100 m between two bodies.
struct Cable<const IS_PLAIN: bool>;

ports! {
    struct Ends<R> {
        here: Vec3<R> = "a.position",
        there: Vec3<R> = "b.position",
        velocity_here: Vec3<R> = "a.velocity",
        velocity_there: Vec3<R> = "b.velocity",
        stiffness: R = "settings.stiffness",
        a: Force<R> = "a",
        b: Force<R> = "b",
    }
}

impl<const IS_PLAIN: bool> Module for Cable<IS_PLAIN> {
    fn describe() -> Declaration<Self> {
        let on = On::groups("cable", [("a", "body"), ("b", "body")]);
        let module = Declaration::new("cable", "1", "").setting(Field::scalar("stiffness", "N/m").default(800.0));
        if IS_PLAIN { module.plain_system::<Ends>(on) } else { module.system::<Ends>(on) }
    }

    fn initialize(_: &Setup) -> Result<Self, Refusal> {
        Ok(Self)
    }
}

fn pull<R: Real>(p: &mut Ends<R>) {
    let (gap, closing) = (p.there - p.here, p.velocity_there - p.velocity_here);
    let tension = p.stiffness * (gap.norm() - 100.0) + closing.dot(gap.unit()) * 8.0;
    p.a.add_force(gap.unit() * tension);
    p.b.add_force(gap.unit() * -tension);
}

impl<const IS_PLAIN: bool> System<Ends> for Cable<IS_PLAIN> {
    fn compute_derivatives<R: Real>(&self, p: &mut Ends<R>, _: &Lane) {
        pull(p);
    }
}

impl<const IS_PLAIN: bool> PlainSystem<Ends> for Cable<IS_PLAIN> {
    fn compute_derivatives(&self, p: &mut Ends, _: &Lane) {
        pull(p);
    }
}

/// The steps of a light body between two heavy ones in orbit, and the derivatives of a velocity by a position and by the
/// stiffness.
fn tethered<const IS_PLAIN: bool>() -> (u64, [Vec<f64>; 2]) {
    let mut scenario = Scenario::new(1.0, Solver::adaptive(Method::Dop853, 1e-8, 1e-10));
    scenario.solver.max_steps = Some(2000);
    scenario.environment = values![central_body = "earth"];
    scenario.module("gravity", values![]);
    scenario.module("cable", values![]).group(&["low", "middle"]).group(&["middle", "high"]);
    for (name, radius, mass) in [("low", ORBIT - 100.0, 50.0), ("middle", ORBIT, 0.1), ("high", ORBIT + 100.0, 50.0)] {
        let velocity = [0.0, radius * (MU / ORBIT.powi(3)).sqrt(), 0.0];
        scenario.entity(name).with("body", values![position = [radius, 0.0, 0.0], velocity = velocity, mass = mass]);
    }
    scenario.sensitivity = vec!["low.body.position".into(), "modules.cable.stiffness".into()];
    let plugins = [Plugin::of::<sunkeel_gravity::Gravity>(), Plugin::of::<Cable<IS_PLAIN>>()].map(Result::unwrap);
    let mut run = Propagator::new(Model::new(&scenario, &plugins).unwrap()).unwrap();
    assert_eq!(run.run(&mut ()).unwrap(), Outcome::Completed);
    let velocity = run.model().variable("low.body.velocity").unwrap();
    (run.steps(), [0, 1].map(|by| run.sensitivity(&velocity, by).unwrap().concat()))
}

#[test]
fn a_tether_in_orbit_has_the_derivatives_of_its_twin_in_about_as_many_steps() {
    let ((dual_steps, exact), (plain_steps, differenced)) = (tethered::<false>(), tethered::<true>());
    assert_near(&differenced[0], &exact[0], 1e-5);
    assert!(exact[1][0].abs() > 1e-8);
    assert_near(&differenced[1], &exact[1], 1e-3 * exact[1][0].abs());
    assert!(plain_steps < 2 * dual_steps, "{plain_steps} and {dual_steps}");
}
