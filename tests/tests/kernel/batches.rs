//! Runs that share their attempts, against the same runs alone.

use crate::events::{change, crossing};
use crate::modules::kites;
use crate::{MU, ORBIT, circling, oscillator, plugins};
use std::sync::Arc;
use sunkeel_kernel::{
    Batch, Direction, Event, Fault, Method, Model, Outcome, Propagator, Recorder, Rows, Scenario, Solver, Supervision,
    Table, Trigger, values,
};
use sunkeel_tests::assert_near;

/// Not a multiple of the seats, so that the last runs leave lanes idle.
const RUNS: usize = 19;

fn sharing_solvers(dt: f64) -> [Solver; 5] {
    [Method::Rk4, Method::Rk45, Method::Tsit5, Method::Dop853, Method::Orbit]
        .map(|method| if method.is_fixed() { Solver::fixed(method, dt) } else { Solver::adaptive(method, 1e-9, 1e-9) })
}

struct Numbered(usize, Table);

impl Recorder for Numbered {
    fn row(&mut self, values: &[f64]) -> std::io::Result<()> {
        self.1.row(values)
    }

    fn event(&mut self, event: &Event) -> std::io::Result<()> {
        self.1.event(event)
    }
}

#[derive(Debug, PartialEq)]
struct Whole {
    /// `None` if the values were refused.
    outcome: Option<Outcome>,
    table: Table,
    last: Vec<f64>,
    faults: Vec<Fault>,
    warnings: Vec<String>,
    counts: [u64; 3],
}

fn whole(outcome: Option<Outcome>, table: Table, run: &Propagator) -> Whole {
    let counts = [run.steps(), run.rejected_steps(), run.evaluations()];
    Whole {
        outcome,
        table,
        last: run.state().numbers(),
        faults: run.faults(),
        warnings: run.warnings().to_vec(),
        counts,
    }
}

/// Makes runs with these values of the keys in batches of several sizes, and holds each to the same run alone.
fn compare(scenario: &Scenario, keys: &[&str], values: impl Fn(f64) -> Vec<f64>) -> Vec<Whole> {
    // Without rows, uneventful steps take a shorter way.
    let mut unrecorded = scenario.clone();
    unrecorded.output.rows = Rows::None;
    compare_as_given(&unrecorded, keys, &values);
    compare_as_given(scenario, keys, &values)
}

fn compare_as_given(scenario: &Scenario, keys: &[&str], values: impl Fn(f64) -> Vec<f64>) -> Vec<Whole> {
    let model = Arc::new(Model::new(scenario, &plugins()).unwrap());
    let changed: Vec<_> = keys.iter().map(|key| model.adjustable(key).unwrap()).collect();
    let alone = (0..RUNS).map(|run| {
        let mut simulation = Propagator::unstarted(model.clone(), Supervision::default());
        let mut recorder = Numbered(run, Table::default());
        let started = simulation.restart(run as u64, &changed, &values(run as f64));
        whole(started.ok().map(|()| simulation.run(&mut recorder).unwrap()), recorder.1, &simulation)
    });
    let alone: Vec<Whole> = alone.collect();
    for (lanes, always) in [(8, true), (3, true), (8, false)] {
        let (mut batch, mut waiting, mut arrived) = (Batch::new(&model, &Supervision::default(), lanes), 0..RUNS, 0);
        if always {
            batch.always_share();
        }
        while arrived < RUNS {
            while let Some(run) = batch.has_room().then(|| waiting.next()).flatten() {
                batch.add(run as u64, &changed, &values(run as f64), Numbered(run, Table::default()));
            }
            let Some(finished) = batch.advance(50).unwrap() else { continue };
            let Numbered(run, table) = finished.recorder;
            let own = whole(finished.outcome.ok(), table, finished.simulation);
            assert!(own == alone[run], "run {run} of {:?} in {lanes} lanes", scenario.solver.method);
            arrived += 1;
        }
        assert!(batch.is_empty() && (!always || batch.shared_attempts() >= (RUNS / lanes) as u64));
    }
    alone
}

#[test]
fn each_lane_has_its_own_parameters_and_steps() {
    for (solver, end) in sharing_solvers(0.002).into_iter().flat_map(|solver| [(solver.clone(), 2.0), (solver, -2.0)]) {
        let mut scenario = oscillator(end, solver);
        scenario.output.rows = Rows::Interval(0.3);
        let runs = compare(&scenario, &["bob.oscillator.omega"], |run| vec![1.0 + run / 4.0]);
        for (run, whole) in runs.iter().enumerate() {
            assert_near(&whole.last[..1], &[(end * (1.0 + run as f64 / 4.0)).cos()], 1e-7);
        }
    }
}

#[test]
fn eccentric_orbits_pass_through_shadows_each_at_its_own_times() {
    for (solver, shadow) in sharing_solvers(20.0).into_iter().flat_map(|own| [(own.clone(), "none"), (own, "conical")])
    {
        let mut scenario = circling(9000.0, solver, 2);
        scenario.modules[0].settings = values![j2 = 1e-3];
        scenario.module("srp", values![shadow = shadow]);
        let speed = |run: f64| vec![(MU / ORBIT).sqrt() * (1.0 + run / 60.0), 20.0 + run];
        let runs = compare(&scenario, &["c0.body.velocity.y", "c1.sail.area"], speed);
        assert_eq!(runs[0].table.events == runs[1].table.events, shadow == "none");
    }
}

#[test]
fn events_inputs_and_failures_stay_with_their_own_run() {
    for solver in sharing_solvers(0.05) {
        let mut scenario = kites(2.5, solver, &[1e9, 1e9]);
        scenario.module("brake", values![coefficient = 1]);
        scenario.input("drag", "modules.brake.coefficient").points = vec![(0.2, 1.into()), (0.9, 0.into())];
        scenario.event("ballast", crossing("k1.mass.position", 0.5, Direction::Up)).set = change("k1.mass.mass", 2.0);
        scenario.event("kick", Trigger::At(0.33)).add = change("k0.mass.velocity", 1.0);
        scenario.event("away", crossing("k1.mass.position", 9.0, Direction::Up)).stop = true;
        // Some kites fail at their ceilings, the lightest stop early, and the first has a mass that is refused.
        let values = |run: f64| vec![1.0 + 2.0 * run, run / 8.0, 1.0 + run / 10.0];
        let runs = compare(&scenario, &["k0.kite.ceiling", "k1.mass.mass", "inputs.drag.scale"], values);
        assert_eq!((&runs[0].outcome, &runs[1].outcome), (&None, &Some(Outcome::Stopped("away".into()))));
        assert_eq!((runs[4].faults.len(), runs[18].faults.len()), (1, 0));
    }
}

#[test]
fn a_run_that_falls_or_runs_out_of_steps_ends_alone() {
    for solver in sharing_solvers(5.0) {
        let mut scenario = circling(3000.0, solver, 1);
        scenario.solver.max_steps = Some(590);
        let runs = compare(&scenario, &["c0.body.velocity.y"], |run| {
            vec![if run % 9.0 == 0.0 && run < 18.0 { 420.0 * run } else { 7500.0 + 5.0 * run }]
        });
        assert!(matches!(&runs[0].outcome, Some(Outcome::Stopped(event)) if event == "impact"));
        assert_eq!(runs[18].outcome == Some(Outcome::Completed), !scenario.solver.method.is_fixed());
    }
}

#[test]
fn sweeps_that_diverge_in_one_lane_leave_the_others_to_converge() {
    let scenario = oscillator(3.0, Solver::adaptive(Method::Orbit, 1e-6, 1e-6));
    let runs = compare(&scenario, &["bob.oscillator.damping"], |run| vec![run * run]);
    assert!(runs[18].counts[1] > 10 && runs[0].counts[1] <= 1, "{:?}", (runs[18].counts, runs[0].counts));
}

#[test]
fn a_stiff_run_is_warned_among_runs_that_are_not() {
    let scenario = oscillator(30.0, Solver::adaptive(Method::Tsit5, 1e-6, 1e-6));
    let runs = compare(&scenario, &["bob.oscillator.damping"], |run| vec![run * run / 4.0]);
    assert_eq!((runs[0].warnings.len(), runs[18].warnings.len()), (0, 1));
}

#[test]
fn timed_events_and_inputs_interrupt_uneventful_steps() {
    for solver in sharing_solvers(0.01) {
        let mut scenario = oscillator(20.0, solver);
        scenario.input("pitch", "bob.oscillator.omega").points = vec![(4.0, 2.into()), (11.003, 3.into())];
        scenario.event("kick", Trigger::At(7.777)).add = change("bob.oscillator.velocity", 1.0);
        let runs = compare(&scenario, &["inputs.pitch.scale"], |run| vec![1.0 + run / 7.0]);
        assert!(runs.iter().all(|run| run.table.times_of("kick") == [7.777]));
    }
}

#[test]
fn runs_that_skim_the_ground_share_every_attempt() {
    for solver in sharing_solvers(20.0) {
        let model = Arc::new(Model::new(&circling(20_000.0, solver, 1), &plugins()).unwrap());
        let changed = [model.adjustable("c0.body.velocity.y").unwrap()];
        let (mut batch, mut attempts) = (Batch::new(&model, &Supervision::default(), 8), 0);
        batch.always_share();
        // All eight are alike, so that they end together. They pass about 100 km above the ground.
        (0..8).for_each(|run| batch.add(run, &changed, &[7400.0], Table::default()));
        while !batch.is_empty() {
            if let Some(finished) = batch.advance(50).unwrap() {
                assert_eq!(finished.outcome, Ok(Outcome::Completed));
                attempts += finished.simulation.steps() + finished.simulation.rejected_steps();
            }
        }
        assert_eq!(batch.shared_attempts(), attempts, "{:?}", model.solver().method);
    }
}
