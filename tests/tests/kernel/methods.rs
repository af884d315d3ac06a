use crate::events::change;
use crate::{MU, ORBIT, Run, circling, oscillator, run, solvers};
use sunkeel_kernel::{Method, Rows, Scenario, Solver, Trigger, values};
use sunkeel_tests::assert_near;

/// The error of x = cos 2t after 4 s in equal steps. An adaptive method is held to them by the rows of an idle input.
fn error_in_steps(method: Method, steps: u32) -> f64 {
    let mut scenario = oscillator(4.0, Solver::adaptive(method, 0.9, 1e6));
    let dt = 4.0 / f64::from(steps);
    scenario.solver.dt = Some(dt);
    scenario.input("grid", "bob.oscillator.omega").points =
        (0..=steps).map(|step| (f64::from(step) * dt, 2.into())).collect();
    let done = run(&scenario);
    (done.get("bob.oscillator.position")[0] - 8f64.cos())
        .hypot(done.get("bob.oscillator.velocity")[0] / 2.0 + 8f64.sin())
}

#[test]
fn each_method_converges_at_its_order() {
    let orders = [
        (Method::Euler, 2000, 1.0),
        (Method::Rk4, 100, 4.0),
        (Method::Rk45, 128, 5.0),
        (Method::Tsit5, 256, 5.0),
        (Method::Dop853, 16, 8.0),
        (Method::Stiff, 8, 9.0),
    ];
    for (method, steps, order) in orders {
        let measured = (error_in_steps(method, steps) / error_in_steps(method, 2 * steps)).log2();
        assert!((measured - order).abs() < 0.5, "{method:?} has order {measured}");
    }
}

#[test]
fn adaptive_methods_follow_their_tolerance() {
    for &method in &Method::ALL[2..] {
        for tolerance in [1e-4, 1e-7, 1e-10] {
            let done = run(&oscillator(10.0, Solver::adaptive(method, tolerance, tolerance)));
            assert_near(&done.get("bob.oscillator.position"), &[20f64.cos()], 30.0 * tolerance);
        }
    }
}

#[test]
fn the_dense_output_of_orbit_meets_the_tolerance_on_round_and_eccentric_orbits() {
    for (e, rtol) in [0.0, 0.01, 0.3, 0.7].into_iter().flat_map(|e: f64| [(e, 1e-6), (e, 1e-9)]) {
        let axis = ORBIT / (1.0 - e);
        let motion = (MU / axis.powi(3)).sqrt();
        let mut scenario = circling(19.0 / motion, Solver::adaptive(Method::Orbit, rtol, 1e3 * rtol), 1);
        let speed = (MU / ORBIT * (1.0 + e)).sqrt();
        scenario.entities[0].components[0].1 =
            values![position = [ORBIT, 0.0, 0.0], velocity = [0.0, speed, 0.0], mass = 5];
        scenario.output.rows = Rows::Interval(0.03 / motion);
        for row in run(&scenario).table.rows {
            // Kepler's equation, by iteration.
            let anomaly = (0..200).fold(0.0, |anomaly: f64, _| motion * row[0] + e * anomaly.sin());
            let ((sin, cos), flat) = (anomaly.sin_cos(), (1.0 - e * e).sqrt());
            let pace = axis * motion / (1.0 - e * cos);
            assert_near(&row[1..3], &[axis * (cos - e), axis * flat * sin], rtol * axis);
            assert_near(&row[4..6], &[-pace * sin, pace * flat * cos], 2.0 * rtol * speed);
        }
    }
}

#[test]
fn rk4_gives_the_same_bits_with_its_stages_in_pairs() {
    let rows = |craft: usize| {
        let mut scenario = circling(900.0, Solver::fixed(Method::Rk4, 30.0), craft);
        (scenario.modules[0].settings, scenario.output.rows) = (values![j2 = 1e-3], Rows::Interval(70.0));
        scenario.module("srp", values![shadow = "none"]);
        let done = run(&scenario);
        (done.table.rows.iter().map(|row| row[..7].to_vec()).collect::<Vec<_>>(), done.simulation.evaluations())
    };
    // Only one or two craft go in pairs.
    assert_eq!((rows(1), rows(2)), (rows(3), rows(3)));
}

#[test]
fn fixed_steps_are_the_same_whether_or_not_each_is_recorded() {
    for most in [None, Some(150)] {
        let mut scenario = oscillator(2.003, Solver::fixed(Method::Rk4, 0.01));
        scenario.solver.max_steps = most;
        // It fails once the mass is 1 m from where it started, which is after 1 s.
        scenario.module("leash", values![]);
        scenario.entity("dog").with("mass", values![position = 0, velocity = 1, mass = 1]);
        scenario.event("kick", Trigger::At(0.777)).add = change("bob.oscillator.velocity", 1.0);
        let ends = [Rows::EveryStep, Rows::Interval(0.333), Rows::None].map(|rows| {
            scenario.output.rows = rows;
            let Run { simulation, outcome, .. } = run(&scenario);
            (outcome, simulation.state().numbers(), simulation.steps(), simulation.evaluations(), simulation.faults())
        });
        assert!(ends[0] == ends[1] && ends[0] == ends[2] && ends[0].2 == most.unwrap_or(201) && ends[0].4.len() == 1);
    }
}

#[test]
fn the_damped_oscillator_meets_its_closed_form() {
    let (omega, zeta, end) = (3.0, 0.1f64, 5.0);
    let damped = omega * (1.0 - zeta * zeta).sqrt();
    let exact = (-zeta * omega * end).exp() * ((damped * end).cos() + zeta * omega / damped * (damped * end).sin());
    for solver in solvers(0.001) {
        let mut scenario = oscillator(end, solver);
        scenario.entities[0].components[0].1 = values![position = 1, velocity = 0, omega = omega, damping = zeta];
        assert_near(&run(&scenario).get("bob.oscillator.position"), &[exact], 1e-10);
    }
}

#[test]
fn a_circular_orbit_holds_for_a_day_and_for_a_week() {
    let adaptive = |method| Solver::adaptive(method, 1e-13, 1e-9);
    let runs = [
        (1.0, Solver::fixed(Method::Rk4, 2.0), 0.01),
        (7.0, adaptive(Method::Dop853), 0.05),
        (7.0, adaptive(Method::Orbit), 0.002),
        (-7.0, adaptive(Method::Orbit), 0.002),
    ];
    for (days, solver, within) in runs {
        let angle = (MU / ORBIT.powi(3)).sqrt() * days * 86_400.0;
        let done = run(&circling(days * 86_400.0, solver, 1));
        assert_near(&done.get("c0.body.position"), &[ORBIT * angle.cos(), ORBIT * angle.sin(), 0.0], within);
    }
}

#[test]
fn a_fall_through_the_centre_ends_the_run_at_the_time_of_free_fall() {
    for solver in solvers(1.0) {
        let mut scenario = Scenario::new(2000.0, solver);
        scenario.environment = values![mu = MU, radius = if scenario.solver.method.is_fixed() { 6e6 } else { 0.0 }];
        scenario.module("gravity", values![surface = "ignore"]);
        scenario.entity("stone").with("body", values![position = [ORBIT, 0.0, 0.0], velocity = [0, 0, 0], mass = 1]);
        let done = run(&scenario);
        assert!(done.failure().contains("stone.body."), "{}", done.failure());
        assert_near(&[done.simulation.time()], &[std::f64::consts::PI * (ORBIT.powi(3) / (8.0 * MU)).sqrt()], 15.0);
    }
}

#[test]
fn orbit_foresees_a_pericentre_and_rejects_few_attempts() {
    let (pericentre, eccentricity) = (6.9e6, 0.74);
    let period = std::f64::consts::TAU * (f64::powi(pericentre / (1.0 - eccentricity), 3) / crate::MU).sqrt();
    let mut scenario = crate::circling(20.0 * period, Solver::adaptive(Method::Orbit, 1e-11, 1e-8), 0);
    let speed = (crate::MU * (1.0 + eccentricity) / pericentre).sqrt();
    scenario
        .entity("sat")
        .with("body", values![position = [pericentre, 0.0, 0.0], velocity = [0.0, speed, 0.0], mass = 1]);
    let done = run(&scenario);
    assert_near(&done.get("sat.body.position"), &[pericentre, 0.0, 0.0], 0.01);
    assert!(6 * done.simulation.rejected_steps() < done.simulation.steps(), "{}", done.simulation.rejected_steps());
}

#[test]
fn the_four_edges_of_an_eclipse_do_not_double_the_work_of_orbit() {
    let evaluations = |shadow: &str| {
        let mut scenario = crate::circling(60_000.0, Solver::adaptive(Method::Orbit, 1e-13, 1e-10), 1);
        scenario.module("srp", values![shadow = shadow]);
        run(&scenario).simulation.evaluations()
    };
    let (lit, eclipsed) = (evaluations("none"), evaluations("conical"));
    assert!(lit < eclipsed && eclipsed < 2 * lit, "{lit} and {eclipsed}");
}
