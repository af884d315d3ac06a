//! Parts of a model that do not act on each other, and so take their own steps.

use serde_json::Value;
use sunkeel_tests::{Desk, assert_near, numbers};

const BALLS: usize = 24;
const GRAVITY: f64 = 10.0;

fn height(ball: usize) -> f64 {
    1.0 + 0.37 * ball as f64
}

/// Balls that bounce without loss, each on an event of its own.
fn balls(rest: &str) -> Desk {
    let ball = |ball: usize| {
        format!(
            "[entities.b{ball}]\nmass = {{ position = {}, velocity = 0, mass = 1 }}\nload.force = {}
            [[events]]\nname = 'bounce{ball}'\nwatch = 'b{ball}.mass.position'\ncrosses = 0\ndirection = 'down'
            set = {{ 'b{ball}.mass.velocity' = '= -b{ball}.mass.velocity' }}\n",
            height(ball),
            -GRAVITY
        )
    };
    let head =
        "time.end = 60\nsolver = { method = 'dop853', dt = 0.5, rtol = 1e-11, atol = 1e-11 }\nmodules.loads = {}";
    Desk::with(&format!("{head}\noutput.interval = 0.25\n{rest}\n{}", String::from_iter((0..BALLS).map(ball))))
}

fn fall_time(ball: usize) -> f64 {
    (2.0 * height(ball) / GRAVITY).sqrt()
}

fn position(ball: usize, time: f64) -> f64 {
    let from_top = (time.abs() + fall_time(ball)).rem_euclid(2.0 * fall_time(ball)) - fall_time(ball);
    height(ball) - GRAVITY / 2.0 * from_top * from_top
}

#[track_caller]
fn assert_balls_follow_their_closed_form(desk: &Desk, end: f64) {
    let (summary, times) = (desk.summary("out"), desk.column("out/trajectory.csv", "time"));
    assert_near(&numbers(&summary["time"]), &[end], 1e-7);
    assert_eq!(times.len(), (end.abs() / 0.25).ceil() as usize + 1);
    let (names, at) = (desk.cells("out/events.csv", "name"), desk.column("out/events.csv", "time"));
    assert!(at.is_sorted_by_key(|time| time.abs()));
    for ball in 0..BALLS {
        let key = format!("b{ball}.mass.position");
        let expected = Vec::from_iter(times.iter().map(|&time| position(ball, time)));
        assert_near(&desk.column("out/trajectory.csv", &key), &expected, 1e-5);
        assert_near(&numbers(&summary["final"][&key]), &[position(ball, end)], 1e-6);
        let own = names.iter().zip(&at).filter(|(name, _)| **name == format!("bounce{ball}"));
        let bounces =
            (0..).map(|count| f64::from(2 * count + 1) * fall_time(ball)).take_while(|&time| time < end.abs());
        assert_near(&Vec::from_iter(own.map(|(_, time)| time.abs())), &Vec::from_iter(bounces), 1e-6);
    }
}

#[test]
fn rows_and_events_follow_the_closed_form_under_every_method() {
    let desk = balls("");
    for method in ["rk4", "rk45", "dop853", "orbit", "stiff"] {
        desk.run("out", &["--force", "--set", &format!("solver.method={method}")]).expect(0, &[]);
        assert_eq!(desk.summary("out")["parts"], BALLS, "{method}");
        assert_balls_follow_their_closed_form(&desk, 60.0);
    }
}

#[test]
fn a_backward_run_is_split_too() {
    let desk = balls("");
    desk.write("scenario.toml", desk.read("scenario.toml").replace("'down'", "'up'"));
    desk.run("out", &["--set", "time.end=-60"]).expect(0, &[]);
    assert_eq!(desk.summary("out")["parts"], BALLS);
    assert_balls_follow_their_closed_form(&desk, -60.0);
}

#[test]
fn an_event_of_one_part_stops_them_all_at_its_time() {
    let desk = balls(
        "states.clock = { start = 0, rate = \"= 1 / '1 s'\" }\n[[events]]\nname = 'late'\nwatch = 'states.clock'\ncrosses = 41.3\naction = 'stop'",
    );
    desk.run("out", &[]).expect(0, &[]);
    assert_eq!(
        [&desk.summary("out")["status"], &desk.summary("out")["parts"]],
        [&Value::from("stopped"), &(BALLS + 1).into()]
    );
    assert_balls_follow_their_closed_form(&desk, 41.3);
}

#[test]
fn a_part_that_fails_ends_the_run_with_every_other_at_that_time() {
    let desk = balls("states.x = { start = 0.02, rate = \"= x^2 / '1 s'\" }");
    desk.run("out", &["--set", "output.interval=0.25"]).expect(1, &["states.x"]);
    let summary = desk.summary("out");
    assert_near(&numbers(&summary["time"]), &[50.0], 1e-6);
    for ball in 0..BALLS {
        assert_near(&numbers(&summary["final"][format!("b{ball}.mass.position")]), &[position(ball, 50.0)], 1e-4);
    }
}

#[test]
fn the_common_step_is_kept_where_it_shows() {
    let desk = balls("");
    desk.write("scenario.toml", desk.read("scenario.toml").replace("output.interval = 0.25", ""));
    desk.run("out", &["--set", "time.end=10"]).expect(0, &[]);
    let summary = desk.summary("out");
    assert!(summary.get("parts").is_none());
    assert_eq!(summary["steps"], desk.column("out/trajectory.csv", "time").len() - 1);
}

#[test]
fn threads_rows_and_extending_change_no_byte() {
    let desk = balls("");
    let result = |out: &str| {
        let summary = desk.summary(out);
        (summary["final"].clone(), summary["steps"].clone(), desk.read(&format!("{out}/events.csv")))
    };
    for method in ["solver.method=dop853", "solver.method=rk4"] {
        let run = |out: &str, flags: &[&str]| {
            desk.run(out, &[&["--set", method, "--set", "time.end=900"], flags].concat()).expect(0, &[])
        };
        run("whole", &["--force", "--threads", "1"]);
        run("threads", &["--force", "--threads", "3"]);
        run("sparse", &["--force", "--set", "output.interval=7"]);
        run("extended", &["--force", "--set", "time.end=333.3"]);
        run("extended", &["--resume"]);
        for out in ["threads", "sparse", "extended"] {
            assert!(result(out) == result("whole"), "{method}, {out}");
        }
        assert!(desk.read("extended/trajectory.csv") == desk.read("whole/trajectory.csv"), "{method}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_killed_at_random_moments_resumes_to_the_same_bytes() {
    let desk = balls("checkpoint.every = '5 ms'");
    crate::resume::harass(&desk, &["--set", "time.end=6000", "--set", "output.interval=5"], "trajectory.csv", 1);
    assert_eq!(desk.summary("whole")["parts"], BALLS);
}

/// Sails that each have another steering law, with burns, a station, a shared input and a range between two of them.
fn constellation() -> Desk {
    let craft = |number: usize| {
        let (a, node, phase) = (7000 + 13 * number, 0.7 * number as f64, 1.9 * number as f64);
        let steering = ["cone = 0.5", "steering = 'raise'", "cone = \"= 0.3 * sin(time / '900 s')\""][number % 3];
        format!(
            "[entities.s{number}]\nsail = {{ area = 500, {steering} }}
            body = {{ mass = {}, orbit = {{ a = '{a} km', e = 0.01, i = 0.9, raan = {node}, argp = 0, mean_anomaly = {phase} }} }}
            [[events]]\nname = 'trim{number}'\nat = {}\nburn = {{ body = 's{number}', frame = 'vnb', delta_v = [{number}, 1, 0] }}\n",
            10 + number,
            1000 + 500 * number
        )
    };
    Desk::with(&format!(
        "time = {{ epoch = '2025-03-01T00:00:00 UTC', end = 20000 }}
        solver = {{ method = 'dop853', rtol = 1e-12, atol = 1e-7 }}
        environment.central_body = 'earth'
        modules = {{ gravity.j2 = 1e-3, srp = {{}} }}
        inputs.bulge = {{ drives = 'modules.gravity.j2', points = [[0, 1e-3], [9000, 2e-3], [9000, 5e-4]] }}
        entities.site.station = {{ latitude = 0.6, longitude = 1 }}
        [output]\ninterval = 500\ntables = ['passes', 'eclipses']\nformats = ['csv', 'oem']
        columns = ['s0.to.s1.range', 's5.body.sunlit', 'modules.gravity.j2']\n{}",
        String::from_iter((0..30).map(craft))
    ))
}

#[test]
fn a_constellation_gives_the_files_of_the_common_step() {
    let desk = constellation();
    desk.run("out", &[]).expect(0, &[]);
    desk.run("common", &["--set", "output.telemetry=true"]).expect(0, &[]);
    assert_eq!([&desk.summary("out")["parts"], &desk.summary("common")["parts"]], [&30.into(), &Value::Null]);
    let compare = |file: &str, column: &str, within: f64| {
        let [own, common] = ["out", "common"].map(|out| desk.cells(&format!("{out}/{file}"), column));
        let [own, common] =
            [own, common].map(|cells| Vec::from_iter(cells.iter().map(|cell| cell.parse().unwrap_or(0.0))));
        assert!(own.len() > 20, "{file}");
        assert_near(&own, &common, within);
    };
    (0..30).for_each(|number| compare("trajectory.csv", &format!("s{number}.body.position.x"), 0.1));
    compare("trajectory.csv", "s0.to.s1.range", 0.1);
    compare("trajectory.csv", "s5.body.sunlit", 1e-6);
    compare("trajectory.csv", "modules.gravity.j2", 0.0);
    compare("events.csv", "time", 1e-3);
    compare("passes.csv", "rise", 1e-3);
    compare("eclipses.csv", "umbra_exit", 1e-3);
    assert_eq!(desk.cells("out/events.csv", "entity"), desk.cells("common/events.csv", "entity"));
    for (out, number) in [("out", 7), ("out", 29), ("common", 29)] {
        assert_eq!(desk.read(&format!("{out}/trajectory.s{number}.oem")).matches("META_START").count(), 2);
    }
}

#[test]
fn sampled_controllers_and_inputs_of_single_parts_keep_their_times() {
    let rig = |number: usize| {
        let share = number as f64 / 17.0;
        format!(
            "[entities.w{number}]\nmass = {{ position = 0, velocity = 0, mass = 2 }}\nload.force = 0
            controller = {{ set_point = 0.1, period = {}, kp = 200, ki = 500, kd = 30 }}
            [inputs.gust{number}]\ndrives = 'w{number}.load.force'\npoints = [[0, 0], [{}, 5], [{}, -5]]\n",
            0.02 + 0.01 * share,
            1.0 + share,
            9.0 + share
        )
    };
    let head = "time.end = 12\nsolver = { method = 'tsit5', rtol = 1e-10, atol = 1e-12 }\noutput.interval = 0.1";
    let desk = Desk::with(&format!(
        "{head}\nmodules = {{ controller = {{}}, loads = {{}} }}\n{}",
        String::from_iter((0..12).map(rig))
    ));
    desk.install("controller").run("out", &[]).expect(0, &[]);
    desk.run("common", &["--set", "output.telemetry=true"]).expect(0, &[]);
    assert_eq!(desk.summary("out")["parts"], 12);
    for key in (0..12).map(|number| format!("w{number}.mass.position")) {
        assert_near(&desk.column("out/trajectory.csv", &key), &desk.column("common/trajectory.csv", &key), 1e-8);
    }
}

#[test]
fn a_module_that_fails_costs_each_part_what_it_would_with_a_common_step() {
    let push = "modules.faulty = { acceleration = [2, 0, 0], from = 30, until = 45, heavier_than = 1.5 }
        entities.light.body = { position = [0, 0, 0], velocity = [0, 0, 0], mass = 1 }
        entities.heavy.body = { position = [0, 0, 0], velocity = [0, 0, 0], mass = 2 }";
    let desk = balls(push);
    desk.install("faulty");
    for (mode, speeds, until, entities) in [("error", [120.0, 90.0], 45.0, 1), ("segfault", [60.0, 60.0], 60.0, 2)] {
        desk.run("out", &["--force", "--set", &format!("modules.faulty.mode={mode}")]).expect(3, &["faulty"]);
        let summary = desk.summary("out");
        let speed = |name: &str| numbers(&summary["final"][format!("{name}.body.velocity")])[0];
        assert_near(&[speed("light"), speed("heavy")], &speeds, 1e-3);
        let [fault] = &summary["faults"].as_array().unwrap()[..] else { panic!("{}", summary["faults"]) };
        assert_near(&[numbers(&fault["from"])[0], numbers(&fault["until"])[0]], &[30.0, until], 1e-3);
        assert_eq!(fault["entities"].as_array().unwrap().len(), entities);
        assert_eq!(fault["message"].as_str().unwrap().starts_with("in compute_derivatives: "), mode == "segfault");
        assert_balls_follow_their_closed_form(&desk, 60.0);
    }
}
