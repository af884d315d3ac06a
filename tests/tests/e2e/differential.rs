//! Seeded random scenarios that combine features, each computed in two ways that must agree.
//!
//! A new feature joins in [`Drawn::machine`] or [`Drawn::spacecraft`].

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use sunkeel_tests::{Desk, numbers};

/// How many scenarios of each kind a test draws. `SUNKEEL_DRAWS` in the environment gives more.
fn draws() -> u64 {
    std::env::var("SUNKEEL_DRAWS").map_or(6, |count| count.parse().unwrap())
}

struct Drawn {
    random: TestRng,
    text: String,
    /// The numbers that can be varied, with their values.
    keys: Vec<(String, f64)>,
    /// The fixed step that is as good as the tolerances.
    dt: f64,
    /// Whether it is to have only what can be run backward.
    is_smooth: bool,
}

impl Drawn {
    fn all(is_smooth: bool) -> impl Iterator<Item = Self> {
        (0..2 * draws()).map(move |seed| {
            let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
            let text = "solver = { method = 'dop853', rtol = 1e-12, atol = 1e-12 }\n".into();
            let mut drawn = Self { random, text, keys: Vec::new(), dt: 0.0, is_smooth };
            if seed % 2 == 0 {
                drawn.machine()
            } else {
                drawn.spacecraft()
            }
            drawn
        })
    }

    fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * f64::from(self.random.next_u32()) / f64::from(u32::MAX)
    }

    /// Adds lines, in which `<KEY LOW HIGH>` stands for a number that is drawn.
    fn add(&mut self, lines: &str) {
        let mut rest = lines;
        while let Some((before, after)) = rest.split_once('<') {
            let (inside, after) = after.split_once('>').unwrap();
            let [key, low, high] = inside.split(' ').collect::<Vec<_>>()[..] else { panic!("{inside}") };
            let value = self.uniform(low.parse().unwrap(), high.parse().unwrap());
            self.keys.push((key.into(), value));
            self.text += &format!("{before}{value:e}");
            rest = after;
        }
        self.text += &format!("{rest}\n");
    }

    fn maybe(&mut self, lines: &str) {
        if self.uniform(0.0, 1.0) < 0.5 {
            self.add(lines);
        }
    }

    fn maybe_with_jumps(&mut self, lines: &str) {
        if !self.is_smooth {
            self.maybe(lines);
        }
    }

    fn machine(&mut self) {
        self.dt = 2e-4;
        self.add(
            "time.end = <time.end 2 3>
            modules.springs.groups = [['a', 's', 'b']]
            modules.loads = {}
            entities.a.mass = { position = <a.mass.position 0.2 0.6>, velocity = <a.mass.velocity -2 -1>, mass = <a.mass.mass 0.5 2> }
            entities.b.mass = { position = 2, velocity = 0, mass = 3 }
            entities.s.spring = { stiffness = <s.spring.stiffness 5 20>, damping = <s.spring.damping 0.05 0.3>, rest_length = 1.5 }
            entities.a.load.force = -1",
        );
        self.maybe("inputs.push = { drives = 'a.load.force', points = [[0.3, -1], [1.1, 2], [1.7, -3]], scale = <inputs.push.scale 0.5 1> }");
        self.maybe(
            "parameters.gain = <parameters.gain 0.5 2>
            states.lag = { start = <states.lag 0.1 1>, rate = \"= (a.mass.position / '1 m' - lag) / '2 s'\" }
            entities.b.load.force = \"= '1 N' * gain * (sin(time / '0.4 s') - lag)\"",
        );
        self.maybe(
            "modules.heat.groups = [['hot', 'wall', 'cold']]
            entities.hot.thermal = { temperature = <hot.thermal.temperature 400 500>, capacity = 20, power = 5 }
            entities.cold.thermal = { temperature = 300, capacity = <cold.thermal.capacity 10 30> }
            entities.wall.conductor = { conductance = <wall.conductor.conductance 1 3>, radiative = 0.1 }",
        );
        self.maybe(
            "modules.nbody.groups = [['p', 'q']]
            modules.tethers.groups = [['p', 'line', 'q']]
            entities.p.body = { position = [0, 0, 0], velocity = [0, 0, 0], mass = <p.body.mass 1e10 2e10> }
            entities.q.body = { position = [3, 0, 0], velocity = [0, 4, 1], mass = 2 }
            entities.line.tether = { stiffness = <line.tether.stiffness 5 9>, rest_length = 2 }",
        );
        self.maybe_with_jumps(
            "modules.friction.groups = [['ground', 'pad', 'b']]
            entities.ground.mass = { position = 0, velocity = 0, mass = 1, fixed = true }
            entities.pad.friction = { static = <pad.friction.static 1.2 1.5>, kinetic = <pad.friction.kinetic 0.5 1>, give = 0.001 }",
        );
        self.maybe_with_jumps(
            "modules.stops.groups = [['a', 'floor']]
            entities.floor.stop = { position = 0, side = 'lower', stiffness = <floor.stop.stiffness 200 900>, ramp = 0.01 }",
        );
        self.maybe_with_jumps("[[events]]\nname = 'kick'\nat = <events.kick.at 0.4 1.6>\nadd = { 'b.mass.velocity' = <events.kick.add.b.mass.velocity -1 -0.5> }");
        self.maybe_with_jumps(
            "[[events]]\nname = 'bounce'\nwatch = 'b.mass.position'\ncrosses = <events.bounce.crosses 1.6 1.9>\ndirection = 'down'\ncount = 2
            set = { 'b.mass.velocity' = '= -0.9 * b.mass.velocity' }",
        );
    }

    fn spacecraft(&mut self) {
        self.dt = 2.0;
        self.add(
            "time = { epoch = '2025-03-01T00:00:00 UTC', end = <time.end 5000 8000> }
            environment.central_body = 'earth'
            modules.gravity.j2 = <modules.gravity.j2 5e-4 2e-3>
            entities.sat.body.mass = <sat.body.mass 5 10>
            entities.sat.body.orbit.a = <sat.body.orbit.a 8e6 9e6>
            entities.sat.body.orbit.e = <sat.body.orbit.e 0.02 0.1>
            entities.sat.body.orbit.i = <sat.body.orbit.i 0.2 1.5>
            entities.sat.body.orbit.raan = 1
            entities.sat.body.orbit.argp = <sat.body.orbit.argp 0.5 6>
            entities.sat.body.orbit.mean_anomaly = <sat.body.orbit.mean_anomaly 0.5 2>",
        );
        self.maybe("modules.gravity.third_bodies = ['sun', 'moon']");
        self.maybe("modules.relativity = {}");
        self.maybe_with_jumps("entities.site.station = { latitude = 0.3, longitude = 1 }\noutput.tables = ['passes']");
        self.maybe("modules.thrust = {}\nentities.sat.thruster = { thrust = <sat.thruster.thrust 0.01 0.05>, isp = 300, direction = 'velocity' }");
        self.maybe_with_jumps(
            "modules.srp = {}\nentities.sat.sail = { area = <sat.sail.area 500 2000>, cone = <sat.sail.cone 0.2 0.9> }",
        );
        self.maybe_with_jumps(
            "[[events]]\nname = 'trim'\nat = <events.trim.at 500 3000>\nadd = { 'sat.body.velocity' = [5, -10, 20] }",
        );
        self.maybe_with_jumps(
            "[[events]]\nname = 'raise'\nat = <events.raise.at 3100 4500>
            burn = { body = 'sat', frame = 'vnb', delta_v = [30, 5, -4], isp = <events.raise.burn.isp 200 300> }",
        );
        self.maybe_with_jumps(
            "[[events]]\nname = 'apoapsis'\nwatch = 'sat.body.radial_velocity'\ncrosses = 0\ndirection = 'down'\ncount = 1
            add = { 'sat.body.velocity' = '= 0.003 * sat.body.velocity' }",
        );
    }

    fn summary(&self, overrides: &[String]) -> Value {
        summary(&self.text, overrides)
    }

    /// Asserts that two tables of states differ by no more than `within` times 1 + each one's size.
    #[track_caller]
    fn assert_agree(&self, what: &str, got: &Value, expected: &Value, within: f64) {
        for (key, value) in expected.as_object().unwrap() {
            let (got, expected) = (numbers(&got[key]), numbers(value));
            let size = 1.0 + expected.iter().fold(0.0, |size, part| part.abs().max(size));
            let agree = got.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= within * size);
            assert!(agree, "{what}: {key} is {got:?}, and not {expected:?}, in\n{}", self.text);
        }
    }
}

fn summary(text: &str, overrides: &[String]) -> Value {
    let desk = Desk::with(text);
    let flags = overrides.iter().flat_map(|one| ["--set", one]).chain(["--in-process"]);
    let done = desk.run("out", &Vec::from_iter(flags));
    assert_eq!(done.status, Some(0), "{} with {overrides:?} in\n{text}", done.err);
    desk.summary("out")
}

#[test]
fn all_methods_agree() {
    for drawn in Drawn::all(false) {
        let reference = drawn.summary(&[]);
        for method in ["rk4", "rk45", "tsit5", "orbit", "stiff"] {
            let step = format!(
                "solver.{}={}",
                if method == "rk4" { "dt" } else { "max_step" },
                drawn.dt * if method == "rk4" { 1.0 } else { 1e4 }
            );
            let other = drawn.summary(&[format!("solver.method={method}"), step, "output.trajectory=false".into()]);
            drawn.assert_agree(method, &other["final"], &reference["final"], 1e-6);
        }
        let started_long = drawn.summary(&[format!("solver.first_step={}", 500.0 * drawn.dt)]);
        drawn.assert_agree("a long first step", &started_long["final"], &reference["final"], 1e-6);
    }
}

#[test]
fn rows_do_not_change_a_result() {
    for drawn in Drawn::all(false) {
        let reference = drawn.summary(&[]);
        for rows in [
            format!("output.interval={}", 137.0 * drawn.dt),
            "output.trajectory=false".into(),
            "output.telemetry=true".into(),
        ] {
            drawn.assert_agree(&rows, &drawn.summary(std::slice::from_ref(&rows))["final"], &reference["final"], 0.0);
        }
    }
}

#[test]
fn parts_that_step_on_their_own_agree_with_the_common_step() {
    for mut drawn in Drawn::all(false) {
        // Their events cut most steps.
        let (mut crowd, mut events) = (String::from("modules.oscillator = {}\n"), String::new());
        for number in 0..30 {
            let omega = drawn.uniform(0.01, 0.02) / drawn.dt;
            crowd += &format!("entities.o{number}.oscillator = {{ position = 1, velocity = 0, omega = {omega} }}\n");
            events += &format!("[[events]]\nname = 'zero'\nwatch = 'o{number}.oscillator.position'\ncrosses = 0\n");
        }
        drawn.text = format!("{crowd}{}{events}", drawn.text);
        let [common, split] =
            ["output.trajectory=true", "output.trajectory=false"].map(|rows| drawn.summary(&[rows.into()]));
        assert!(common["parts"].is_null() && numbers(&split["parts"])[0] > 30.0, "{}", drawn.text);
        drawn.assert_agree("in parts", &split["final"], &common["final"], 1e-6);
    }
}

#[test]
fn a_member_equals_its_run() {
    for drawn in Drawn::all(false) {
        let vary = drawn.keys.iter().map(|(key, value)| format!("'{key}' = {{ normal = {:e} }}\n", 0.01 * value.abs()));
        let desk =
            Desk::with(&format!("{}[ensemble]\nmembers = 9\n[ensemble.vary]\n{}", drawn.text, String::from_iter(vary)));
        desk.run("out", &["--in-process"]).expect(0, &[]);
        let cell = |column: &str| desk.column("out/members.csv", column)[5];
        let overrides =
            drawn.keys.iter().map(|(key, _)| format!("{}={:e}", as_typed(key), cell(&format!("input.{key}"))));
        for (key, value) in drawn.summary(&Vec::from_iter(overrides))["final"].as_object().unwrap() {
            let columns = if value.is_array() {
                ["x", "y", "z"].map(|part| format!("{key}.{part}")).into()
            } else {
                vec![key.clone()]
            };
            assert_eq!(
                Vec::from_iter(columns.iter().map(|column| cell(column))),
                numbers(value),
                "{key} in\n{}",
                drawn.text
            );
        }
    }
}

/// For `--set`, the key of an event's amount is one word.
fn as_typed(key: &str) -> String {
    key.split_once(".add.").map_or(key.into(), |(event, target)| format!("{event}.add.'{target}'"))
}

#[test]
fn derivatives_match_differences() {
    for drawn in Drawn::all(false) {
        let by = Vec::from_iter(drawn.keys.iter().map(|(key, _)| key));
        let derived = drawn.summary(&[format!("sensitivity.by={by:?}")]);
        for (key, value) in &drawn.keys {
            // Each run has an error of about 1e-9 from the kinks of a contact, which a shorter step would magnify.
            const STEP: f64 = 1e-4;
            let [ahead, behind] = [1.0, -1.0]
                .map(|sign| drawn.summary(&[format!("{}={:e}", as_typed(key), value * (1.0 + sign * STEP))]));
            for (state, now) in derived["final"].as_object().unwrap() {
                // Both are by the logarithm of the key, and so of the state's own size.
                let differences = numbers(&ahead["final"][state]).into_iter().zip(numbers(&behind["final"][state]));
                let expected = Vec::from_iter(differences.map(|(ahead, behind)| (ahead - behind) / (2.0 * STEP)));
                let got = Vec::from_iter(numbers(&derived["sensitivity"][state][key]).iter().map(|part| part * value));
                let size = expected.iter().chain(&numbers(now)).fold(1.0, |size, part| part.abs().max(size));
                let agree = got.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 3e-4 * size);
                assert!(agree, "d {state} / d {key} is {got:?}, and not {expected:?}, in\n{}", drawn.text);
            }
        }
    }
}

#[test]
fn a_smooth_run_and_its_reverse_meet() {
    for drawn in Drawn::all(true) {
        let (start, end) = (drawn.summary(&["time.end=1e-300".into()]), drawn.summary(&[]));
        let text = String::from_iter(
            drawn.text.lines().filter(|line| !line.contains(".orbit.")).map(|line| format!("{line}\n")),
        );
        let states = end["final"].as_object().unwrap().iter().map(|(key, value)| format!("{key}={value}"));
        let overrides = states.chain([format!("time.start={}", end["time"]), "time.end=0".into()]);
        drawn.assert_agree("backward", &summary(&text, &Vec::from_iter(overrides))["final"], &start["final"], 1e-8);
    }
}
