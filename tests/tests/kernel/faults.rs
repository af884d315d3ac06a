use crate::modules::kites;
use crate::{run, solvers};
use sunkeel_kernel::{FaultKind, Method, Outcome, Solver, values};
use sunkeel_tests::assert_near;

#[test]
fn a_module_that_fails_for_one_entity_leaves_the_others_untouched() {
    let mut ceilings = [1e9; 11];
    let healthy = run(&kites(3.0, Solver::fixed(Method::Rk4, 1.0), &ceilings));
    ceilings[4] = 3.0;
    let done = run(&kites(3.0, Solver::fixed(Method::Rk4, 1.0), &ceilings));
    for index in (0..11).filter(|&index| index != 4) {
        assert_eq!(done.get(&format!("k{index}.mass.position")), healthy.get("k0.mass.position"));
    }
    // It coasts from the start of the step that met the failure, where x = 1 and v = 3.
    assert_near(&done.get("k4.mass.position"), &[7.0], 1e-13);
    let faults = done.simulation.faults();
    assert_eq!(
        (faults.len(), &faults[0].entities, faults[0].kind, faults[0].from, faults[0].until),
        (1, &vec!["k4".into()], FaultKind::Error, 1.0, 3.0)
    );
    assert_eq!(done.outcome, Outcome::Completed);
}

#[test]
fn an_adaptive_method_finds_where_the_trajectory_itself_fails() {
    for solver in solvers(1.0).skip(1) {
        let done = run(&kites(3.0, solver, &[8.0]));
        assert_near(&[done.simulation.faults()[0].from, done.get("k0.mass.position")[0]], &[2.0, 20.0], 1e-6);
        assert_eq!(done.simulation.faults().len(), 1);
    }
}

#[test]
fn the_readers_of_a_provider_fail_with_it() {
    for solver in solvers(0.5) {
        let mut scenario = kites(3.0, solver, &[1e9]);
        scenario.module("wind", values![calm_after = 1]);
        let done = run(&scenario);
        assert_eq!(done.simulation.faults().iter().map(|fault| &fault.module).collect::<Vec<_>>(), ["kite", "wind"]);
        assert_near(&done.get("k0.mass.position"), &[7.0], 1e-6);
    }
}

#[test]
fn a_failure_that_its_own_absence_cures_does_not_stall_the_run() {
    // A spring pulls the kite back under its ceiling whenever the wind is left out.
    let mut scenario = kites(20.0, Solver::adaptive(Method::Tsit5, 1e-8, 1e-8), &[1.0]);
    scenario.solver.max_steps = Some(50_000);
    scenario.module("springs", values![]).group(&["post", "post", "k0"]);
    let post = values![position = 0, velocity = 0, mass = 1, fixed = true];
    scenario.entity("post").with("mass", post).with("spring", values![stiffness = 10, damping = 20]);
    assert_eq!(run(&scenario).outcome, Outcome::Completed);
}

#[test]
fn a_provider_that_is_only_recorded_can_halt_the_run() {
    use sunkeel_sdk::prelude::*;
    struct Gauge;
    ports! {
        struct Ports<R> {
            position: R = "mass.position",
            reading: Provide<R> = "mass.reading",
        }
    }
    impl Module for Gauge {
        fn describe() -> Declaration<Self> {
            Declaration::new("gauge", "1.0.0", "Reads the position while it is positive.")
                .component(Component::new("mass", [Field::scalar("reading", "m").computed()]))
                .system::<Ports>(On::every("read", ["mass"]))
        }

        fn initialize(_: &Setup) -> Result<Self, Refusal> {
            Ok(Self)
        }
    }
    impl System<Ports> for Gauge {
        fn compute_derivatives<R: Real>(&self, p: &mut Ports<R>, lane: &Lane) {
            lane.halt_if(p.position.lt(0.0), "mass.position", "it is off the scale");
            p.reading.set(p.position);
        }
    }
    let mut scenario = crate::falling(2.0, Solver::fixed(Method::Rk4, 0.4));
    scenario.module("gauge", values![]);
    scenario.output.columns = vec!["ball.mass.reading".into()];
    let plugins = [crate::plugins(), vec![sunkeel_kernel::Plugin::of::<Gauge>().unwrap()]].concat();
    let model = sunkeel_kernel::Model::new(&scenario, &plugins).unwrap();
    let outcome = sunkeel_kernel::Propagator::new(model).unwrap().run(&mut ()).unwrap();
    assert!(
        matches!(&outcome, Outcome::Failed(reason) if reason.contains("ball.mass.position: it is off the scale")),
        "{outcome:?}"
    );
}
