//! `[optimize]`, through the command.

use serde_json::Value;
use std::f64::consts::PI;
use sunkeel_tests::{Desk, assert_near, numbers, root};

const DAY: f64 = 86400.0;
/// The least time from Earth's orbit to that of Mars at a lightness of 0.17, by CasADi 3.8 with IPOPT on 200 segments.
const TO_MARS: f64 = 35_124_459.3;

const CART: &str = r#"
[time]
end = 1
[solver]
method = "dop853"
rtol = 1e-10
atol = 1e-12
[modules.loads]
[entities.cart.mass]
position = 0
velocity = 0
mass = 1
[entities.cart.load]
force = 0
"#;

/// Takes the cart 3 m, from rest to rest, as quickly as forces from −1 N to 2 N allow: 1 s of the one and 2 s of the other.
const QUICKEST: &str = r#"
[optimize]
minimize = "time.end"
vary = { "time.end" = { max = 100 } }
controls = { "cart.load.force" = { min = -1, max = 2 } }
goals = [{ value = "cart.mass.position", equals = 3 }, { value = "cart.mass.velocity", equals = 0 }]
"#;

fn example(name: &str) -> Desk {
    Desk::with(&std::fs::read_to_string(root().join(format!("examples/{name}.toml"))).unwrap())
}

#[track_caller]
fn solve(desk: &Desk, settings: &[&str]) -> Value {
    let flags: Vec<&str> = settings.iter().flat_map(|setting| ["--set", setting]).chain(["--force"]).collect();
    desk.run("out", &flags).expect(0, &[]);
    let optimize = desk.summary("out")["optimize"].clone();
    assert_eq!(optimize["converged"], true);
    optimize
}

#[test]
fn the_targeter_finds_hohmanns_burns_and_its_solution_runs_by_itself() {
    let desk = example("hohmann");
    let values = &solve(&desk, &[])["values"];
    let burns = ["raise", "circularise"].map(|name| numbers(&values[format!("events.{name}.burn.delta_v.x")])[0]);
    assert_near(&burns, &[2425.769, 1466.839], 0.01);
    desk.sunkeel(&["run", "out/solution.toml", "--out", "again"]).expect(0, &[]);
    assert_eq!(desk.read("again/trajectory.csv"), desk.read("out/trajectory.csv"));
}

#[test]
fn a_sail_reaches_mars_in_the_least_time_from_twenty_poor_guesses() {
    let desk = example("sail-to-mars");
    for seed in 0..20 {
        // Steps of irrational size spread the guesses over all that the bounds allow.
        let [cone, end] = [0.618_034, 0.414_214].map(|step| (f64::from(seed) * step).fract());
        let guess =
            [format!("sail.sail.cone={}", (cone - 0.5) * PI), format!("time.end={}", (100.0 + 800.0 * end) * DAY)];
        let found = numbers(&solve(&desk, &[&guess[0], &guess[1], "solver.rtol=1e-8"])["objective"])[0];
        assert!((found / TO_MARS - 1.0).abs() < 2e-4, "{guess:?} gives {} d", found / DAY);
    }
}

#[test]
fn a_solution_keeps_a_typed_first_step_and_runs_by_itself_with_a_chosen_one() {
    let desk = example("sail-to-mars");
    solve(&desk, &["solver.first_step=1000"]);
    assert!(desk.read("out/solution.toml").contains("first_step = 1000\n"));
    solve(&desk, &[]);
    assert!(desk.read("out/solution.toml").contains("first_step = "));
    assert_eq!(desk.sunkeel(&["run", "out/solution.toml", "--out", "again"]).expect(0, &[]).err, "");
    assert_eq!(desk.read("again/trajectory.csv"), desk.read("out/trajectory.csv"));
}

#[test]
fn a_bang_bang_control_has_one_exact_switch_wherever_and_whichever_way_time_runs() {
    let desk = Desk::with(&format!("{CART}{QUICKEST}"));
    let backward = format!("{CART}{}", QUICKEST.replace("minimize", "maximize").replace("max = 100", "min = -100"));
    for (desk, start, direction) in [(&desk, 0.0, 1.0), (&desk, 10.0, 1.0), (&Desk::with(&backward), 0.0, -1.0)] {
        solve(desk, &[&format!("time.start={start}"), &format!("time.end={}", start + direction)]);
        let times = [0.0, 1.0, 1.0, 3.0].map(|time| start + direction * time);
        assert_near(&desk.column("out/controls.csv", "time"), &times, 1e-6);
        assert_near(&desk.column("out/controls.csv", "cart.load.force"), &[2.0, 2.0, -1.0, -1.0], 1e-6);
    }
}

#[test]
fn a_limit_holds_all_along_a_run_of_free_length() {
    let limit = r#"{ value = "cart.mass.velocity", at_most = 1, when = "always" }, { value"#;
    let desk = Desk::with(&format!("{CART}{}", QUICKEST.replacen("{ value", limit, 1)));
    // It takes 0.5 s and 0.25 m to reach 1 m/s, and 1 s and 0.5 m to stop.
    assert_near(&numbers(&solve(&desk, &["output.interval=0.001"])["objective"]), &[3.75], 7e-4);
    assert!(desk.column("out/trajectory.csv", "cart.mass.velocity").iter().all(|&speed| speed <= 1.0001));
}

#[test]
fn a_control_takes_the_place_of_its_input_or_formula_and_other_files_are_still_found() {
    let tables =
        "[inputs.guess]\ndrives = 'cart.load.force'\npoints = [[0, 1], [1, -1]]\n[output]\ntimes = 'times.csv'\n";
    for scenario in [format!("{CART}{tables}"), CART.replace("force = 0", "force = \"= '1 N' * cos(3 * time)\"")] {
        let desk = Desk::with(&format!("{scenario}{QUICKEST}"));
        desk.write("times.csv", "time\n0\n1\n");
        assert_near(&numbers(&solve(&desk, &[])["objective"]), &[3.0], 1e-6);
        desk.sunkeel(&["run", "out/solution.toml", "--out", "again"]).expect(0, &[]);
        assert_near(&numbers(&desk.summary("again")["final"]["cart.mass.position"]), &[3.0], 3e-6);
    }
}

#[test]
fn an_event_that_stops_the_run_is_its_end() {
    let desk = Desk::with(&format!(
        "{CART}[[events]]\nname = 'there'\nwatch = 'cart.mass.position'\ncrosses = 4\naction = 'stop'\n\
         [optimize]\nminimize = 'time.end'\nvary = {{ 'cart.load.force' = {{ max = 2 }} }}\n"
    ));
    assert_near(&numbers(&solve(&desk, &["time.end=10", "cart.load.force=0.5"])["objective"]), &[2.0], 1e-8);
}

#[test]
fn a_height_above_the_plane_that_is_only_rounding_is_a_goal_that_is_met() {
    let desk = example("sail-to-mars");
    let scenario = desk.read("scenario.toml").replace(", plane = \"ecliptic\"", "");
    desk.write("scenario.toml", scenario + "[[optimize.goals]]\nvalue = 'sail.body.position.z'\nequals = 0\n");
    assert_near(&numbers(&solve(&desk, &[])["objective"]), &[TO_MARS], 2e-4 * TO_MARS);
}

#[test]
fn trials_in_which_a_module_fails_or_crashes_only_shorten_the_step() {
    // A full step from 1 kg goes past 5 kg, above which the module fails.
    let desk = Desk::with(
        "[time]\nend = 1\n[solver]\nmethod = 'rk4'\ndt = 0.25\n[modules.faulty]\nheavier_than = 5\n\
         [entities.a.body]\nposition = [1, 0, 0]\nvelocity = [0, 0, 0]\nmass = 1\n\
         [optimize]\nvary = { 'a.body.mass' = {} }\ngoals = [{ value = '= a.body.mass^3', equals = 124 }]\n",
    );
    desk.install("faulty");
    for mode in ["error", "segfault"] {
        let optimize = solve(&desk, &[&format!("modules.faulty.mode={mode}")]);
        assert_near(&numbers(&optimize["values"]["a.body.mass"]), &[124_f64.cbrt()], 1e-6);
    }
}

#[test]
fn a_goal_out_of_reach_is_named_with_the_bound_that_holds_it_back() {
    let desk = Desk::with(&format!("{CART}{}", QUICKEST.replace("max = 100", "max = 2")));
    desk.run("out", &[]).expect(1, &["no solution", "`cart.mass.position`", "`time.end` is held at its max, 2 s"]);
    assert_eq!(desk.summary("out")["optimize"]["converged"], false);
}

#[test]
fn a_wrong_question_is_refused_under_its_own_key() {
    for (right, wrong, words) in [
        ("\"cart.mass.position\"", "\"cart.mass.positon\"", ["optimize.goals[0].value", "position"]),
        ("\"cart.mass.position\"", "\"= 2 * cart.mass.positon\"", ["optimize.goals[0].value", "position"]),
        ("equals = 3", "equals = '3 kg'", ["optimize.goals[0].equals", "kg"]),
        ("equals = 3", "equals = 3, when = 'alwys'", ["optimize.goals[0].when", "always"]),
        ("min = -1", "min = 3", ["optimize.controls", "above its `max`"]),
        ("\"cart.load.force\"", "\"cart.mass.velocity\"", ["optimize.controls", "is a state"]),
        (
            "\"time.end\" = {",
            "\"environment.solar_flux\" = {}, \"time.end\" = {",
            ["environment.solar_flux", "no effect"],
        ),
    ] {
        Desk::with(&format!("{CART}{}", QUICKEST.replace(right, wrong))).run("out", &[]).expect(2, &words);
    }
}

#[test]
fn a_length_that_must_be_zero_is_solved_by_its_terms_or_gets_a_warning() {
    let with_goal = |goal: &str| {
        Desk::with(&[CART, &QUICKEST.replace("\"cart.mass.velocity\"", &format!("\"= {goal}\""))].concat())
    };
    assert_near(&numbers(&solve(&with_goal("abs(cart.mass.velocity)"), &[])["objective"]), &[3.0], 1e-5);
    let desk = with_goal("sqrt(cart.mass.velocity^2)");
    desk.run("out", &[]);
    assert!(desk.summary("out")["warnings"].to_string().contains("has no derivative at 0"));
}
