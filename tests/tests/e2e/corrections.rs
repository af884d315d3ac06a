//! Ordinary scenarios that are easy to get silently wrong, each against a closed form.

use std::f64::consts::{PI, TAU};
use sunkeel_tests::{Desk, assert_near, numbers};

const MU: f64 = 3.986e14;

/// A mass of 1 kg under a force, from rest at `position`, with more tables.
fn pushed(end: f64, method: &str, position: f64, force: f64, more: &str) -> Desk {
    Desk::with(&format!(
        "time = {{ end = {end} }}\nsolver = {{ method = '{method}' }}\nmodules.loads = {{}}
        entities.m.mass = {{ position = {position}, velocity = 0, mass = 1 }}\nentities.m.load.force = {force}\n{more}"
    ))
}

/// From the periapsis of an orbit with a = 20,000 km and e = 0.5.
fn orbiting(turns: f64, more: &str) -> Desk {
    Desk::with(&format!(
        "time = {{ end = {} }}\nsolver = {{ method = 'dop853', rtol = 1e-10 }}\nmodules.gravity = {{}}
        environment = {{ central_body = 'earth', mu = {MU:e} }}\nentities.sat.body.mass = 1
        entities.sat.body.orbit = {{ a = 2e7, e = 0.5, i = 0, raan = 0, argp = 0, mean_anomaly = 0 }}\n{more}",
        turns * period(2e7)
    ))
}

fn period(a: f64) -> f64 {
    TAU * (a.powi(3) / MU).sqrt()
}

/// The numbers at a path of the summary, from a run with these overrides that ends cleanly.
fn result(desk: &Desk, overrides: &[&str], path: &[&str]) -> Vec<f64> {
    let flags = overrides.iter().flat_map(|one| ["--set", one]).chain(["--force"]);
    desk.run("out", &Vec::from_iter(flags)).expect(0, &[]);
    numbers(path.iter().fold(&desk.summary("out"), |value, name| &value[name]))
}

fn times_of(desk: &Desk, event: &str) -> Vec<f64> {
    let rows = desk.column("out/events.csv", "time").into_iter().zip(desk.cells("out/events.csv", "name"));
    rows.filter(|(_, name)| name == event).map(|(time, _)| time).collect()
}

#[test]
fn a_burn_at_an_apsis_does_not_set_itself_off_again() {
    let burn = "[[events]]\nname = 'burn'\nwatch = 'sat.body.radial_velocity'\ncrosses = 0\ndirection = 'down'
        add = { 'sat.body.velocity' = [0, -40, 0] }";
    for method in ["tsit5", "dop853", "orbit", "stiff"] {
        let desk = orbiting(0.8, burn);
        result(&desk, &[&format!("solver.method={method}")], &["time"]);
        assert_near(&times_of(&desk, "burn"), &[period(2e7) / 2.0], 1e-2);
    }
}

#[test]
fn an_angle_that_jumps_over_the_far_side_has_not_crossed_its_level() {
    let events = format!(
        "[[events]]\nname = 'trim'\nat = {}\nadd = {{ 'sat.body.velocity' = [30, 0, 0] }}
        [[events]]\nname = 'periapsis'\nwatch = 'sat.body.true_anomaly'\ncrosses = 0",
        period(2e7) / 2.0 - 20.0
    );
    let desk = orbiting(0.9, &events);
    result(&desk, &[], &["time"]);
    assert_eq!(desk.cells("out/events.csv", "name"), ["trim"]);
}

#[test]
fn an_event_can_be_counted_and_wait_for_another() {
    let events = "[[events]]\nname = 'first'\nat = 40000
        [[events]]\nname = 'apsis'\nwatch = 'sat.body.radial_velocity'\ncrosses = 0\nafter = 'first'\ncount = 2";
    let desk = orbiting(4.0, events);
    result(&desk, &[], &["time"]);
    assert_near(&times_of(&desk, "apsis"), &[1.5 * period(2e7), 2.0 * period(2e7)], 1e-2);
}

#[test]
fn a_row_one_rounding_before_an_event_shows_the_state_after_it() {
    // 3 × 0.7 is just below 2.1.
    let more = "output.interval = 0.7\n[[events]]\nname = 'kick'\nat = 2.1\nadd = { 'm.mass.velocity' = 1 }";
    let desk = pushed(2.8, "tsit5", 0.0, 0.0, more);
    result(&desk, &[], &["time"]);
    assert_eq!(desk.column("out/trajectory.csv", "m.mass.velocity"), [0.0, 0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn a_state_does_not_sink_through_an_event_that_stopped_it() {
    let floor = "[[events]]\nname = 'floor'\nwatch = 'm.mass.position'\ncrosses = 0\nset = { 'm.mass.velocity' = 0 }";
    let desk = pushed(5.0, "dop853", 1.0, -2.0, floor);
    desk.run("out", &[]).expect(1, &["floor", "chatters"]);
    assert_near(&numbers(&desk.summary("out")["time"]), &[1.0], 1e-3);
}

const FLOOR: &str = "modules.stops.groups = [['m', 'floor']]\n[entities.floor.stop]\nposition = 0\nside = 'lower'\n";

#[test]
fn a_bounce_is_the_same_on_a_clock_that_counts_from_1970() {
    let desk = pushed(0.0, "stiff", 1.0, -2.0, &format!("{FLOOR}stiffness = 1e8"));
    // An elastic bounce at t = 1, which takes π·√(m/k).
    let expected = 1.0 - (0.5 + PI * 1e-4).powi(2);
    let late = ["time.start=1700000000", "time.end=1700000001.5"];
    assert_near(&result(&desk, &late, &["final", "m.mass.position"]), &[expected], 1e-5);
}

#[test]
fn two_rows_of_an_input_at_one_time_are_a_jump() {
    let desk = pushed(3.0, "dop853", 0.0, 0.0, "inputs.push = { drives = 'm.load.force', file = 'push.csv' }");
    desk.write("push.csv", "time,force\n0,0\n2,4\n2,-1\n");
    assert_near(&result(&desk, &[], &["final", "m.mass.velocity"]), &[4.0 - 1.0], 1e-9);
}

#[test]
fn a_period_follows_an_event() {
    let more = "modules.controller = {}\nentities.m.controller = { set_point = 1, period = 0.25, kp = 0 }
        [[events]]\nname = 'slower'\nat = 1.1\nset = { 'm.controller.period' = 1 }";
    let desk = pushed(4.2, "tsit5", 0.0, 0.0, more);
    desk.install("controller");
    // The error stays 1, so the integral adds up the periods: five short ones, and three long.
    assert_near(&result(&desk, &[], &["final", "m.controller.integral"]), &[5.0 * 0.25 + 3.0], 1e-12);
}

#[test]
fn max_step_finds_a_pulse_that_nothing_foretells() {
    let desk = pushed(10.0, "dop853", 0.0, 0.0, "");
    let pulse = "m.load.force=\"= '1 N' * exp(-((time - '5 s') / '10 ms')^2)\"";
    for method in ["tsit5", "dop853", "orbit", "stiff"] {
        let overrides = [pulse, "solver.max_step=0.01", &format!("solver.method={method}")];
        assert_near(&result(&desk, &overrides, &["final", "m.mass.velocity"]), &[0.01 * PI.sqrt()], 1e-8);
    }
}

#[test]
fn a_first_step_is_taken_if_it_keeps_the_tolerance() {
    let (falling, turn) = (pushed(-10.0, "dop853", 0.0, 1.0, ""), orbiting(1.0, ""));
    for method in ["rk45", "tsit5", "dop853", "orbit", "stiff"].map(|method| format!("solver.method={method}")) {
        assert_near(&result(&falling, &[&method, "solver.first_step=3"], &["final", "m.mass.position"]), &[50.0], 1e-9);
        assert_eq!(falling.column("out/trajectory.csv", "time")[1], -3.0, "{method}");
        let position = result(&turn, &[&method, "solver.first_step=1e9"], &["final", "sat.body.position"]);
        assert_near(&position, &[1e7, 0.0, 0.0], 1.0);
    }
}

#[test]
fn a_tiny_state_is_followed_with_an_atol_of_its_own() {
    let desk = Desk::with(
        "time.end = 20\nstates.x = { start = 1e-15, rate = \"= -x / '4 s'\" }
        solver = { method = 'tsit5', atol = { default = 1e-6, 'states.x' = 1e-26 } }",
    );
    assert_near(&result(&desk, &[], &["final", "states.x"]), &[1e-15 * (-5f64).exp()], 1e-23);
}

#[test]
fn stiff_notices_when_a_damper_lets_go() {
    let more = format!(
        "inputs.push = {{ drives = 'm.load.force', points = [[0, -1], [4, 3]] }}\n{FLOOR}stiffness = 0\ndamping = 1e7"
    );
    let desk = pushed(4.0, "stiff", -5.0, 0.0, &more);
    // It is held until the force turns round at t = 1, and is then free: v = (t − 1)²/2.
    for rtol in ["1e-4", "1e-8"] {
        assert_near(&result(&desk, &[&format!("solver.rtol={rtol}")], &["final", "m.mass.velocity"]), &[4.5], 1e-3);
    }
}

#[test]
fn members_and_derivatives_start_from_their_own_elements() {
    // A quarter of a circle: the position is (a·cos nt, a·sin nt), with n = √(μ/a³).
    let position = |a: f64, mu: f64| {
        let angle = (mu / a.powi(3)).sqrt() * period(2e7) / 4.0;
        [a * angle.cos(), a * angle.sin(), 0.0]
    };
    let desk = orbiting(0.25, "sensitivity.by = ['sat.body.orbit.a', 'environment.mu']");
    let by = |key| result(&desk, &["sat.body.orbit.e=0"], &["sensitivity", "sat.body.position", key]);
    assert_near(&by("sat.body.orbit.a"), &[0.75 * PI, 1.0, 0.0], 1e-7);
    assert_near(&by("environment.mu"), &[-2e7 * PI / 4.0 / MU, 0.0, 0.0], 1e-15);

    let vary = "[ensemble]\nmembers = 1\n[ensemble.vary]
        'sat.body.orbit.a' = { uniform = [3e7, 3e7] }\n'environment.mu' = { uniform = [5e14, 5e14] }";
    let got = result(&orbiting(0.25, vary), &["sat.body.orbit.e=0"], &["final", "sat.body.position"]);
    assert_near(&got, &position(3e7, 5e14), 0.1);
}

#[test]
fn a_mean_anomaly_places_a_body_on_an_ellipse_or_a_hyperbola() {
    let desk = orbiting(1e-15, "");
    let start = |a: f64, e: f64, mean: f64| {
        let overrides = [
            format!("sat.body.orbit.a={a}"),
            format!("sat.body.orbit.e={e}"),
            format!("sat.body.orbit.mean_anomaly={mean}"),
        ];
        result(&desk, &overrides.each_ref().map(String::as_str), &["final", "sat.body.position"])
    };
    let (sin, cos) = (-2f64).sin_cos();
    assert_near(&start(2e7, 0.6, -2.0 - 0.6 * sin + 3.0 * TAU), &[2e7 * (cos - 0.6), 2e7 * 0.8 * sin, 0.0], 1e-5);
    let (sinh, cosh) = (2f64.sinh(), 2f64.cosh());
    assert_near(&start(-2e7, 3.0, 3.0 * sinh - 2.0), &[2e7 * (3.0 - cosh), 2e7 * 8f64.sqrt() * sinh, 0.0], 1e-5);
}

#[test]
fn the_times_of_an_event_and_of_the_end_can_be_differentiated_by() {
    let more = "sensitivity.by = ['events.kick.at', 'time.end']\n[[events]]\nname = 'kick'\nat = 1\nadd = { 'm.mass.velocity' = 3 }";
    // x = t² + 3·(t − at).
    let desk = pushed(2.0, "dop853", 0.0, 2.0, more);
    let by = |key| result(&desk, &[], &["sensitivity", "m.mass.position", key]);
    assert_near(&[by("events.kick.at"), by("time.end")].concat(), &[-3.0, 7.0], 1e-9);
}

#[test]
fn a_unit_quaternion_does_not_change_along_itself() {
    let desk = Desk::with(
        "time.end = 1\nsolver.method = 'dop853'\nmodules.attitude = {}\nsensitivity.by = ['sat.attitude.quaternion']
        entities.sat.attitude = { quaternion = [0.6, 0.8, 0, 0], angular_velocity = [0, 0, 0], inertia = [1, 2, 2.5] }",
    );
    let projection = [0.64, -0.48, 0.0, 0.0, -0.48, 0.36, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    let key = "sat.attitude.quaternion";
    assert_near(&result(&desk, &[], &["sensitivity", key, key]), &projection, 1e-12);
}

#[test]
fn degrees_celsius_that_are_added_are_a_difference() {
    let desk = Desk::with(
        "time.end = 2\nsolver.method = 'tsit5'\nstates.t = { start = '20 degC', rate = '0 K/s' }
        [[events]]\nname = 'warmer'\nat = 1\nadd = { 'states.t' = '5 degC' }",
    );
    assert_near(&result(&desk, &[], &["final", "states.t"]), &[298.15], 1e-12);
}

#[test]
fn a_member_whose_input_breaks_a_bound_fails() {
    let more = "inputs.mass = { drives = 'm.mass.mass', points = [[0, 1], [1, 2]] }
        ensemble = { members = 1, vary = { 'inputs.mass.scale' = { uniform = [-1, -1] } } }";
    pushed(1.0, "tsit5", 0.0, 1.0, more).run("out", &[]).expect(1, &["1 of 1 members failed"]);
}

#[test]
fn likely_mistakes_are_warned_of_with_their_remedy() {
    let desk = pushed(1.0, "tsit5", 0.0, 1.0, "");
    let warns = |set: &str, words: &[&str]| drop(desk.run("out", &["--force", "--set", set]).expect(0, words));
    warns("solver.dt=0.1", &["max_step"]);
    warns("solver={method='rk4',dt=0.1,first_step=0.1}", &["first_step", "ignores"]);
    warns("solver.rtol=1e-18", &["rtol"]);
    warns("m.oscillator={position=1,velocity=0,omega=1}", &["[modules.oscillator]"]);
    warns("ensemble={members=2,vary={'environment.f107'={normal=1}}}", &["f107", "no effect"]);
    assert_eq!(desk.run("out", &["--force"]).expect(0, &[]).err, "");
}

#[test]
fn hopeless_runs_are_refused_with_their_count() {
    let desk = pushed(1e6, "rk4", 0.0, 1.0, "");
    desk.run("out", &["--set", "solver.dt=1", "--set", "output.interval=1e-6"]).expect(2, &["output.interval", "e12"]);
    desk.run("out", &["--set", "solver.dt=1e-8", "--set", "output.trajectory=false"]).expect(2, &["solver.dt", "e14"]);
}

#[test]
fn a_fault_in_a_trial_of_a_fit_is_reported() {
    let desk = Desk::with(
        "time.end = 1\nsolver.method = 'dop853'\nmodules.faulty = { acceleration = [2, 0, 0], heavier_than = 1.5, mode = 'error' }
        modules.thrust = {}\nentities.sat.thruster = { thrust = 2, isp = 1e12, direction = [1, 0, 0] }
        entities.sat.body = { position = [0, 0, 0], velocity = [1, 0, 0], mass = 1.2 }
        fit = { data = 'x.csv', adjust = ['sat.body.mass'] }",
    );
    // These are of 2 kg, at which the module fails.
    desk.write("x.csv", "time,sat.body.position.x\n0.5,0.875\n1,2.5\n").install("faulty");
    desk.run("out", &[]).expect(3, &["trial", "faulty"]);
}
