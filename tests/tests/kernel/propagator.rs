//! A run that is read and changed from outside, on x = cos 2t.

use crate::{oscillator, run, simulation, solvers};
use sunkeel_kernel::{Method, Model, Propagator, Solver, values};
use sunkeel_sdk::prelude::*;
use sunkeel_tests::assert_near;

const POSITION: &str = "bob.oscillator.position";
const VELOCITY: &str = "bob.oscillator.velocity";

fn differentiated(solver: Solver) -> Propagator {
    let mut scenario = oscillator(10.0, solver);
    scenario.sensitivity = vec![POSITION.into(), VELOCITY.into()];
    simulation(&scenario)
}

fn jacobian_entry(propagator: &mut Propagator, at: (usize, usize)) -> f64 {
    propagator.jacobian().unwrap().iter().filter(|entry| (entry.0, entry.1) == at).map(|entry| entry.2).sum()
}

#[test]
fn the_transition_matrix_is_that_since_its_last_reset() {
    for solver in solvers(1e-3) {
        let mut propagator = differentiated(solver);
        propagator.advance_to(1.2345, &mut ()).unwrap();
        assert_eq!(propagator.time(), 1.2345);
        propagator.reset_transition_matrix();
        propagator.advance_to(2.0, &mut ()).unwrap();
        let (sin, cos) = (2.0 * (2.0 - 1.2345f64)).sin_cos();
        assert_near(&propagator.transition_matrix().concat(), &[cos, sin / 2.0, -2.0 * sin, cos], 1e-9);
        assert_near(&propagator.state_vector(), &[4f64.cos(), -2.0 * 4f64.sin()], 1e-9);
    }
}

#[test]
fn a_model_without_its_sensitivities_runs_as_one_that_never_had_them() {
    for solver in solvers(1e-3) {
        let model = differentiated(solver.clone()).model().without_sensitivities();
        let mut derived = Propagator::unstarted(model, Default::default());
        derived.restart(0, &[], &[]).unwrap();
        let mut plain = simulation(&oscillator(10.0, solver));
        for propagator in [&mut derived, &mut plain] {
            propagator.advance_to(2.0, &mut ()).unwrap();
        }
        assert!(derived.model().sensitivity_by().is_empty());
        assert_eq!(derived.state_vector(), plain.state_vector());
    }
}

#[test]
fn a_run_goes_on_from_the_state_and_the_parameter_that_were_set() {
    for solver in solvers(1e-3) {
        let mut propagator = differentiated(solver);
        propagator.advance_to(1.0, &mut ()).unwrap();
        let omega = propagator.model().variable("bob.oscillator.omega").unwrap();
        propagator.set(&omega, &[3.0]).unwrap();
        propagator.set_state_vector(&[0.0, 6.0]);
        assert_eq!(propagator.rates().unwrap(), [6.0, 0.0]);
        assert_eq!([(0, 0), (0, 1), (1, 0)].map(|at| jacobian_entry(&mut propagator, at)), [0.0, 1.0, -9.0]);
        propagator.advance_to(3.0, &mut ()).unwrap();
        assert_near(&propagator.state_vector(), &[2.0 * 6f64.sin(), 6.0 * 6f64.cos()], 1e-9);
    }
}

#[test]
fn a_driven_parameter_reads_its_present_value() {
    let mut scenario = oscillator(4.0, Solver::adaptive(Method::Tsit5, 1e-9, 1e-9));
    scenario.input("ramp", "bob.oscillator.omega").points = vec![(0.0, 2.into()), (4.0, 6.into())];
    let mut propagator = simulation(&scenario);
    propagator.advance_to(1.5, &mut ()).unwrap();
    assert_eq!(propagator.state().get("bob.oscillator.omega").unwrap(), [3.5]);
}

#[test]
fn a_run_that_was_never_started_fails_and_does_not_panic() {
    let model = Model::new(&oscillator(1.0, Solver::fixed(Method::Rk4, 0.01)), &crate::plugins()).unwrap();
    let mut propagator = Propagator::unstarted(model, Default::default());
    assert!(matches!(propagator.run(&mut ()).unwrap(), sunkeel_kernel::Outcome::Failed(_)));
}

#[test]
fn micro_steps_are_the_steps_of_a_shorter_dt_that_count_as_one() {
    for method in [Method::Euler, Method::Rk4] {
        let mut divided = Solver::fixed(method, 0.25);
        divided.micro_steps = 8;
        let (divided, short) =
            (run(&oscillator(2.0, divided)), run(&oscillator(2.0, Solver::fixed(method, 0.25 / 8.0))));
        assert_near(&divided.get(POSITION), &short.get(POSITION), 1e-14);
        assert_eq!((divided.simulation.steps(), divided.table.rows.len()), (8, 9));
        assert_eq!(divided.simulation.evaluations(), short.simulation.evaluations());
    }
}

/// A spring of 1 N/m and 2 m between two bodies, with no dual-number version.
struct PlainSpring;

ports! {
    struct Ends<R> {
        here: Vec3<R> = "a.position",
        there: Vec3<R> = "b.position",
        rate: Rate<Vec3<R>> = "a.velocity",
    }
}

impl Module for PlainSpring {
    fn describe() -> Declaration<Self> {
        Declaration::new("plain", "1", "").plain_system::<Ends>(On::groups("spring", [("a", "body"), ("b", "body")]))
    }

    fn initialize(_: &Setup) -> Result<Self, Refusal> {
        Ok(Self)
    }
}

impl PlainSystem<Ends> for PlainSpring {
    fn compute_derivatives(&self, p: &mut Ends, _: &Lane) {
        let gap = p.there - p.here;
        p.rate.add(gap * (1.0 - 2.0 / gap.norm()));
    }
}

#[test]
fn differences_find_a_short_springs_stiffness_7000_km_from_the_origin() {
    let mut scenario = sunkeel_kernel::Scenario::new(1.0, Solver::default());
    scenario.solver.dt = Some(1.0);
    scenario.module("plain", values![]).group(&["a", "b"]);
    for (name, x) in [("a", 7e6), ("b", 7e6 + 4.0)] {
        scenario.entity(name).with("body", values![position = [x, 0.0, 0.0], velocity = [0.0; 3], mass = 1]);
    }
    let model = Model::new(&scenario, &[sunkeel_kernel::Plugin::of::<PlainSpring>().unwrap()]).unwrap();
    let at = |key: &str| model.state_keys().iter().position(|known| known == key).unwrap();
    let places =
        ["x", "y"].map(|part| (at(&format!("a.body.velocity.{part}")), at(&format!("a.body.position.{part}"))));
    let mut propagator = Propagator::new(model).unwrap();
    // Along the spring it is −k, and across it −k·(1 − rest length / length).
    assert_near(&places.map(|at| jacobian_entry(&mut propagator, at)), &[-1.0, -0.5], 1e-5);
}
