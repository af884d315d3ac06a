//! The kernel as a library, with no files and no host.

mod batches;
mod derivatives;
mod differences;
mod events;
mod faults;
mod methods;
mod modules;
mod pipeline;
mod propagator;
mod stiff;

use sunkeel_kernel::{Method, Model, Outcome, Plugin, Propagator, Scenario, Solver, Table, values};

fn plugins() -> Vec<Plugin> {
    let all = [
        Plugin::of::<sunkeel_oscillator::Oscillator>(),
        Plugin::of::<sunkeel_gravity::Gravity>(),
        Plugin::of::<sunkeel_srp::Srp>(),
        Plugin::of::<sunkeel_springs::Springs>(),
        Plugin::of::<sunkeel_loads::Loads>(),
        Plugin::of::<modules::Wind>(),
        Plugin::of::<modules::Gale>(),
        Plugin::of::<modules::Kite>(),
        Plugin::of::<modules::Brake>(),
        Plugin::of::<modules::Leash>(),
        Plugin::of::<modules::Dawn>(),
        Plugin::of::<modules::Stiff>(),
    ];
    all.into_iter().map(Result::unwrap).collect()
}

fn simulation(scenario: &Scenario) -> Propagator {
    Propagator::new(Model::new(scenario, &plugins()).unwrap()).unwrap()
}

struct Run {
    simulation: Propagator,
    table: Table,
    outcome: Outcome,
}

fn run(scenario: &Scenario) -> Run {
    let (mut simulation, mut table) = (simulation(scenario), Table::default());
    let outcome = simulation.run(&mut table).unwrap();
    Run { simulation, table, outcome }
}

impl Run {
    fn get(&self, key: &str) -> Vec<f64> {
        self.simulation.state().get(key).unwrap()
    }

    /// By the entry `by` of the scenario's sensitivities.
    fn derivative(&self, of: &str, by: usize) -> Vec<f64> {
        self.simulation.sensitivity(&self.simulation.model().variable(of).unwrap(), by).unwrap().concat()
    }

    fn failure(&self) -> &str {
        if let Outcome::Failed(reason) = &self.outcome { reason } else { panic!("{:?}", self.outcome) }
    }
}

/// Every method that can reach a tight tolerance, set to do so.
fn solvers(dt: f64) -> impl Iterator<Item = Solver> {
    Method::ALL[1..].iter().map(move |&method| {
        if method.is_fixed() { Solver::fixed(method, dt) } else { Solver::adaptive(method, 1e-11, 1e-12) }
    })
}

/// x = cos 2t.
fn oscillator(end: f64, solver: Solver) -> Scenario {
    let mut scenario = Scenario::new(end, solver);
    scenario.module("oscillator", values![]);
    scenario.entity("bob").with("oscillator", values![position = 1, velocity = 0, omega = 2]);
    scenario
}

/// A mass of 1 kg at rest at x = 1, pushed down by 2 N: x = 1 − t².
fn falling(end: f64, solver: Solver) -> Scenario {
    let mut scenario = Scenario::new(end, solver);
    scenario.module("loads", values![]);
    scenario
        .entity("ball")
        .with("mass", values![position = 1, velocity = 0, mass = 1])
        .with("load", values![force = -2]);
    scenario
}

const MU: f64 = 3.986004415e14;
const ORBIT: f64 = 7e6;

/// Craft on circles of radius `ORBIT`, each a little further out than the last.
fn circling(end: f64, solver: Solver, craft: usize) -> Scenario {
    let mut scenario = Scenario::new(end, solver);
    scenario.environment = values![central_body = "earth", sun_position = [1.5e11, 0.0, 0.0]];
    scenario.module("gravity", values![]);
    for index in 0..craft {
        let radius = ORBIT + 1e4 * index as f64;
        let body = values![position = [radius, 0.0, 0.0], velocity = [0.0, (MU / radius).sqrt(), 0.0], mass = 5];
        scenario.entity(&format!("c{index}")).with("body", body).with("sail", values![area = 32, cone = "30 deg"]);
    }
    scenario
}
