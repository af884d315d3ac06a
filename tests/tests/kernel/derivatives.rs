use crate::events::{change, crossing};
use crate::modules::kites;
use crate::{falling, oscillator, plugins, run, solvers};
use sunkeel_kernel::{Direction, Measured, Method, Solver, Supervision, fit, values};
use sunkeel_tests::assert_near;

#[test]
fn derivatives_by_a_state_and_a_parameter_meet_the_closed_form() {
    for solver in solvers(0.001) {
        let mut scenario = oscillator(3.0, solver);
        scenario.sensitivity = vec!["bob.oscillator.velocity".into(), "bob.oscillator.omega".into()];
        let done = run(&scenario);
        let got = [0, 1].map(|by| done.derivative("bob.oscillator.position", by)[0]);
        assert_near(&got, &[6f64.sin() / 2.0, -3.0 * 6f64.sin()], 1e-9);
    }
}

#[test]
fn derivatives_pass_through_plain_modules_providers_and_inputs() {
    for solver in solvers(0.005) {
        // v = (F/c)(1 − e^(−ct)), with F = 4 and c = offset + 0.5.
        let mut scenario = kites(2.0, solver, &[1e9]);
        scenario.module("gale", values![]);
        scenario.module("brake", values![]);
        scenario.input("friction", "modules.brake.coefficient").points = vec![(0.0, 0.5.into())];
        scenario.sensitivity = vec!["modules.gale.strength".into(), "inputs.friction.offset".into()];
        let (done, decay) = (run(&scenario), (-1f64).exp());
        let got = [0, 1].map(|by| done.derivative("k0.mass.velocity", by)[0]);
        assert_near(&got, &[2.0 * (1.0 - decay), 16.0 * decay - 16.0 * (1.0 - decay)], 1e-7);
    }
}

#[test]
fn derivatives_are_right_across_an_event_and_at_a_stop() {
    for solver in solvers(0.3) {
        // From height h it lands at √h, and leaves at 2 m/s: at t = 1.5, x = 2s − s² with s = t − √h.
        let mut scenario = falling(1.5, solver);
        scenario.sensitivity = vec!["ball.mass.position".into()];
        scenario.event("bounce", crossing("ball.mass.position", 0.0, Direction::Down)).set =
            change("ball.mass.velocity", 2.0);
        let done = run(&scenario);
        assert_near(
            &[done.derivative("ball.mass.position", 0), done.derivative("ball.mass.velocity", 0)].concat(),
            &[-0.5, 1.0],
            1e-8,
        );

        // Stopped there instead, it is always at 0, with v = −2√h.
        (scenario.events[0].set, scenario.events[0].stop) = (Vec::new(), true);
        let done = run(&scenario);
        assert_near(
            &[done.derivative("ball.mass.position", 0), done.derivative("ball.mass.velocity", 0)].concat(),
            &[0.0, -1.0],
            1e-8,
        );
    }
}

fn fitted(adjust: &[&str], sigma: Option<f64>) -> sunkeel_kernel::Fit {
    // x = 1 − 1.5t², with errors of ±0.01 that are orthogonal to t².
    let points = [(1.0, -0.49), (1.0, -0.51), (2.0, -4.99), (2.0, -5.01)].map(|(time, x)| (time, x.into())).into();
    let data = [Measured { key: "ball.mass.position".into(), points, sigma: sigma.map(Into::into) }];
    let adjust: Vec<String> = adjust.iter().map(|&key| key.into()).collect();
    fit(
        &falling(2.0, Solver::adaptive(Method::Dop853, 1e-12, 1e-12)),
        &plugins(),
        &Supervision::default(),
        &adjust,
        &data,
    )
    .unwrap()
}

#[test]
fn a_fit_gives_the_estimate_and_deviation_of_linear_regression() {
    let slopes = (2.0 * 0.25 + 2.0 * 4.0f64).sqrt();
    let (plain, weighted) = (fitted(&["ball.load.force"], None), fitted(&["ball.load.force"], Some(0.1)));
    assert!(plain.converged && plain.warnings.is_empty());
    assert_near(
        &[plain.values[0], plain.sigmas[0], weighted.sigmas[0]],
        &[-3.0, (4e-4f64 / 3.0).sqrt() / slopes, 0.1 / slopes],
        1e-9,
    );
    assert_near(&plain.residuals[0], &[0.01, -0.01, 0.01, -0.01], 1e-9);
}

#[test]
fn a_fit_says_when_the_data_cannot_tell_two_values_apart() {
    let found = fitted(&["ball.load.force", "ball.mass.mass"], None);
    assert!(
        found.warnings[0].contains("cannot tell these values apart: ball.load.force, ball.mass.mass"),
        "{:?}",
        found.warnings
    );
    assert_near(&[found.values[0] / found.values[1]], &[-3.0], 1e-6);
    assert!(found.sigmas.iter().all(|sigma| sigma.is_infinite()));
}

#[test]
fn a_fit_whose_best_value_is_out_of_bounds_ends_at_the_bound_and_says_so() {
    let points = vec![(1.0, (-1.0).into()), (2.0, (-7.0).into())];
    let data = [Measured { key: "ball.mass.position".into(), points, sigma: None }];
    let mut scenario = falling(2.0, Solver::adaptive(Method::Dop853, 1e-10, 1e-10));
    scenario.module("springs", values![]).group(&["ball", "ball", "wall"]);
    scenario.entities[0].with("spring", values![stiffness = 0, damping = 1]);
    scenario.entity("wall").with("mass", values![position = 0, velocity = 0, mass = 1, fixed = true]);
    // Only a negative damping could make the ball fall so fast.
    let found = fit(&scenario, &plugins(), &Supervision::default(), &["ball.spring.damping".into()], &data).unwrap();
    assert!(found.values == [0.0] && found.warnings[0].contains("bound"), "{found:?}");
}

#[test]
fn derivatives_by_many_rows_of_a_table_meet_the_closed_form() {
    const ROWS: usize = 21;
    for solver in solvers(0.01) {
        // x″ = F(t), so a row's value counts by the integral of its hat function times the time that is left.
        let mut scenario = falling(2.0, solver);
        let force = |row: usize| (row * row) as f64 / 100.0;
        scenario.input("push", "ball.load.force").points =
            (0..ROWS).map(|row| (row as f64 / 10.0, force(row).into())).collect();
        scenario.sensitivity = (0..ROWS).map(|row| format!("inputs.push.points.{row}.1")).collect();
        scenario.sensitivity.extend(["inputs.push.points.5.0".into(), "ball.mass.mass".into()]);
        let done = run(&scenario);
        for row in 1..ROWS - 1 {
            assert_near(&done.derivative("ball.mass.position", row), &[0.1 * (2.0 - row as f64 / 10.0)], 1e-9);
        }
        // A row that comes later lengthens the piece before it and shortens the one after.
        assert_near(&done.derivative("ball.mass.velocity", ROWS), &[(force(4) - force(6)) / 2.0], 1e-9);
        assert_near(&done.derivative("ball.mass.velocity", ROWS + 1), &[-done.get("ball.mass.velocity")[0]], 1e-9);
    }
}
