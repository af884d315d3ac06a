//! The SDK, seen through the ABI as a host sees it.

use std::sync::atomic::{AtomicBool, Ordering};
use sunkeel_sdk::abi::abi_stable::library::ROOT_MODULE_LOADER_NAME;
use sunkeel_sdk::abi::{PANICKED, extensions, report};
use sunkeel_sdk::description::Column;
use sunkeel_sdk::prelude::*;
use sunkeel_sdk::testing::{Answer, Bench, Operation};
use sunkeel_sdk::{Description, Dual, Setting, instantiate};

struct Sample;

ports! {
    struct Curve<R> {
        x: R = "point.x",
        y: R = "point.y",
        rate: Rate<R> = "point.x",
    }
    struct Everything<R> {
        turn: Quat<R> = "attitude.quaternion",
        gain: R = "settings.gain",
        contact: Switch<R> = "contact",
        body: Force<R> = "body",
        attitude: Torque<R> = "attitude",
        count: Next<R> = "point.y",
    }
    struct Fragile<R> {
        x: R = "point.x",
        rate: Rate<R> = "point.x",
    }
}

impl Module for Sample {
    fn describe() -> Declaration<Self> {
        Declaration::new("sample", "1.2.3", "For the tests.")
            .setting(Field::scalar("gain", "N").default(6.0))
            .component(Component::new("point", [Field::scalar("x", "m"), Field::scalar("y", "m")]))
            .system::<Curve>(On::every("curve", ["point"]))
            .system::<Everything>(On::every("everything", ["body", "attitude", "point"]))
            .system::<Fragile>(On::every("fragile", ["point"]).event("negative"))
            .plain_system::<Curve>(On::every("plain", ["point"]).rename("point.y", "time"))
    }

    fn initialize(setup: &Setup) -> Result<Self, Refusal> {
        match setup.text("settings.mood") {
            Some("refuse") => Err(Refusal::at("settings.mood", "not today")),
            Some(mood) => panic!("{mood}"),
            None => Ok(Self),
        }
    }
}

impl System<Curve> for Sample {
    #[inline(always)]
    fn compute_derivatives<R: Real>(&self, p: &mut Curve<R>, _: &Lane) {
        let wave = select(p.x.gt(p.y), p.x.sin() * p.y.exp(), p.y.atan2(p.x));
        p.rate.add(wave + (p.x.squared() + 1.0).powf(p.y) / (p.x.abs() + 0.5).sqrt());
    }
}

impl PlainSystem<Curve> for Sample {
    fn compute_derivatives(&self, p: &mut Curve, _: &Lane) {
        p.rate.add(p.x * p.y);
    }
}

impl System<Everything> for Sample {
    fn compute_derivatives<R: Real>(&self, p: &mut Everything<R>, _: &Lane) {
        let force = select(p.contact.positive(p.gain - 1.0), p.gain, R::from(0.0));
        p.body.add_force(p.turn.rotate(Vec3::new(force, 0.0, 0.0)));
        p.attitude.add_torque(Vec3::new(0.0, force, 0.0));
        p.count.set(p.count.now + 1.0);
    }
}

impl System<Fragile> for Sample {
    fn compute_derivatives<R: Real>(&self, p: &mut Fragile<R>, lane: &Lane) {
        assert!(!(p.x.gt(4.5) & p.x.lt(5.5)).any(), "five is too much");
        lane.fail_if(p.x.gt(17.5), "off the table");
        lane.raise_if(p.x.lt(0.0), "negative", "x is below zero");
        p.rate.add(p.x * 2.0);
    }
}

fn bench() -> Bench {
    Bench::of::<Sample>().unwrap()
}

fn answers(system: usize, lanes: &[Vec<f64>], tangents: Option<&[Vec<f64>]>) -> Vec<Answer> {
    bench().call(system, Operation::Rates, lanes, tangents).unwrap().unwrap().answer()
}

#[test]
fn ports_become_columns_in_the_order_written() {
    let bench = bench();
    let list = |columns: &[Column]| columns.iter().map(|c| format!("{}:{} ", c.key, c.width)).collect::<String>();
    let [_, system, _, plain] = &bench.description().systems[..] else { panic!("four systems") };
    assert_eq!(
        list(&system.inputs),
        "attitude.quaternion:4 settings.gain:1 switch.contact:1 body.mass:1 attitude.inertia:9 point.y:1 "
    );
    assert_eq!(list(&system.rates), "body.velocity:3 attitude.angular_velocity:3 ");
    assert_eq!((list(&system.updates).as_str(), &system.switches[..]), ("point.y:1 ", &["contact".to_owned()][..]));
    assert_eq!(list(&plain.inputs), "point.x:1 time:1 ");
    assert!(system.derivatives && !plain.derivatives);
}

#[test]
fn each_function_writes_its_own_outputs() {
    let inputs: [(&str, &[f64]); 5] = [
        ("attitude.quaternion", &[0.5, 0.5, 0.5, 0.5]), // takes x to y
        ("switch.contact", &[1.0]),
        ("body.mass", &[2.0]),
        ("attitude.inertia", &[1.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 8.0]),
        ("point.y", &[41.0]),
    ];
    let of = |function| bench().outputs("everything", function, &inputs).unwrap();
    assert_eq!(of(Operation::Rates), [0.0, 3.0, 0.0, 0.0, 1.5, 0.0]);
    assert_eq!(of(Operation::Switches), [5.0]);
    assert_eq!(of(Operation::Update), [42.0]);
    assert_eq!(bench().rates("curve", &[("point.x", &[1.0])]).unwrap_err(), "give `point.y`, as 1 number(s)");
}

#[test]
fn a_lane_has_the_same_bits_alone_among_many_and_as_a_dual() {
    let lanes: Vec<Vec<f64>> = (0..43).map(|i| vec![(i as f64 * 0.7).sin() * 3.0, (i as f64 * 1.3).cos()]).collect();
    let direction = vec![vec![0.6, -0.8]; lanes.len()];
    let (many, duals) = (answers(0, &lanes, None), answers(0, &lanes, Some(&direction)));
    for i in 0..lanes.len() {
        let direct = bench().direct_call(0, &lanes[i..=i]).unwrap().unwrap().answer();
        let dual = answers(0, &lanes[i..=i], Some(&direction[..1]));
        for other in [&direct[0], &answers(0, &lanes[i..=i], None)[0], &duals[i], &dual[0]] {
            assert_eq!(other.outputs[0].to_bits(), many[i].outputs[0].to_bits(), "lane {i}");
        }
        assert_eq!(dual[0].tangents[0].to_bits(), duals[i].tangents[0].to_bits(), "lane {i}");
    }
}

#[test]
fn duals_give_the_textbook_derivatives() {
    let (a, c) = (0.3_f64, 1.7_f64);
    let (x, constant) = (Dual { value: a, tangent: 1.0 }, Dual::from(c));
    let cases = [
        (x.sin(), a.cos()),
        (x.cos(), -a.sin()),
        (sunkeel_sdk::sin_cos(x).0, a.cos()),
        (sunkeel_sdk::sin_cos(x).1, -a.sin()),
        (x.tan(), a.cos().powi(-2)),
        (x.asin(), (1.0 - a * a).powf(-0.5)),
        (x.acos(), -(1.0 - a * a).powf(-0.5)),
        (x.atan(), 1.0 / (1.0 + a * a)),
        (x.sinh(), a.cosh()),
        (x.cosh(), a.sinh()),
        (x.tanh(), a.cosh().powi(-2)),
        (x.exp(), a.exp()),
        (x.ln(), 1.0 / a),
        (x.sqrt(), 0.5 / a.sqrt()),
        (x.recip(), -1.0 / (a * a)),
        (x.powi(-3), -3.0 / a.powi(4)),
        (x.powf(c), c * a.powf(c - 1.0)),
        (constant.powf(x), c.powf(a) * c.ln()),
        (x.powf(x), a.powf(a) * (a.ln() + 1.0)),
        (x.atan2(constant), c / (a * a + c * c)),
        (constant.atan2(x), -c / (a * a + c * c)),
        ((-x).abs(), 1.0),
        (x.clamp(1.0, 2.0), 0.0),
        (x.floor(), 0.0),
        (x * x / (x + 1.0), (a * a + 2.0 * a) / (a + 1.0).powi(2)),
        (Vec3::<Dual<f64>>::new(x, c, 0.0).norm(), a / a.hypot(c)),
    ];
    for (index, (got, slope)) in cases.into_iter().enumerate() {
        assert!((got.tangent - slope).abs() <= 1e-14 * slope.abs(), "case {index}: {} and {slope}", got.tangent);
    }
}

#[test]
fn a_panic_or_an_error_costs_only_its_own_lane() {
    let lanes: Vec<Vec<f64>> = (-1..19).map(|x| vec![f64::from(x)]).collect();
    for (lane, answer) in lanes.iter().zip(answers(2, &lanes, None)) {
        let said = answer.reports.first().map(|own| (own.kind, own.text.as_str()));
        match lane[0] {
            -1.0 => assert_eq!(said, Some((report::EVENT, "x is below zero"))),
            5.0 => assert_eq!(said, Some((report::PANIC, "five is too much"))),
            18.0 => assert_eq!(said, Some((report::ERROR, "off the table"))),
            x => assert_eq!((said, answer.outputs[0]), (None, 2.0 * x)),
        }
    }
}

#[test]
fn a_trial_state_raises_no_event() {
    let bench = bench();
    let answers = bench.call(2, Operation::Rates, &[vec![-1.0]], None).unwrap().unwrap().trial().answer();
    assert_eq!(answers[0].reports, []);
}

#[test]
fn a_refusal_and_a_panic_of_initialize_can_be_told_apart() {
    let error = |mood: &str| {
        let mut setup = Setup::default();
        setup.values.insert("settings.mood".into(), Setting::Text(mood.into()));
        Bench::new(instantiate::<Sample>(), &setup).err().unwrap()
    };
    assert_eq!(error("refuse"), "settings.mood: not today");
    assert_eq!(error("furious"), format!("{PANICKED}furious"));
}

#[test]
fn a_description_written_by_hand_may_be_brief_and_may_hold_newer_keys() {
    let text = r#"{"format": 1, "name": "a", "later": {}, "settings": [{"name": "k", "default": 2, "later": 1}],
        "systems": [{"name": "s", "inputs": [{"key": "time"}], "later": []}]}"#;
    let description: Description = serde_json::from_str(text).unwrap();
    assert_eq!(description.settings, [Field::scalar("k", "").default(2.0)]);
    assert_eq!(description.systems[0].inputs, [Column { key: "time".into(), width: 1 }]);
}

#[test]
fn the_exported_symbol_is_the_one_that_abi_stable_looks_for() {
    assert!(include_str!("../src/library.rs").contains(&format!("export_name = \"{ROOT_MODULE_LOADER_NAME}\"")));
}

#[test]
fn a_finite_value_has_a_finite_derivative_at_the_edge_of_its_domain() {
    let moving = |value: f64| Dual { value, tangent: 1.0 };
    let cases = [
        (Dual::from(2.0).powf(moving(0.0)), std::f64::consts::LN_2),
        (Dual::from(2.0).powf(moving(1e-20)), std::f64::consts::LN_2),
        (moving(3.0).powf(0.0), 0.0),
        (moving(0.0).powf(0.0), 0.0),
        (moving(0.0).powf(0.5), 0.0),
        (moving(0.0).powf(1.0), 1.0),
        (moving(0.0).powf(moving(2.0)), 0.0),
        (moving(-2.0).powf(3.0), 12.0),
        (moving(0.0).sqrt(), 0.0),
        (moving(1.0).asin(), 0.0),
        (moving(-1.0).acos(), 0.0),
        (moving(0.0).atan2(moving(0.0)), 0.0),
    ];
    for (index, (got, slope)) in cases.into_iter().enumerate() {
        assert!((got.tangent - slope).abs() <= 1e-15, "case {index}: {} and {slope}", got.tangent);
    }
}

struct Ball;

ports! {
    struct Bounce<R> {
        height: R = "mass.position",
        velocity: Reset<R> = "mass.velocity",
        floor: Switch<R> = "floor",
        step: MaxStep<R> = "max_step",
    }
    struct Gap<R> {
        from: R = "a.position",
        to: R = "b.position",
        gap: Provide<R> = "pair.gap",
    }
    struct TwoLimits<R> {
        first: MaxStep<R> = "max_step",
        second: MaxStep<R> = "max_step",
    }
}

impl Module for Ball {
    fn describe() -> Declaration<Self> {
        let (a, b) = (("a", "mass"), ("b", "mass"));
        Declaration::new("ball", "1.0.0", "For the tests.")
            .pair(Field::scalar("gap", "m"))
            .system::<Bounce>(On::every("bounce", ["mass"]).boundary("floor", "landing", "it landed", 1.0))
            .system::<Gap>(On::pair("pair", a, b))
            .system::<Gap>(On::groups("group", [a, b]).rename("pair.gap", "a.gap"))
            .system::<Gap>(On::groups("start", [a, b]).rename("pair.gap", "a.velocity").start())
    }

    fn initialize(_: &Setup) -> Result<Self, Refusal> {
        Ok(Self)
    }

    fn warnings(&self) -> Vec<Warning> {
        vec![Warning::new("it starts at rest").unless_typed("mass.velocity")]
    }
}

impl System<Bounce> for Ball {
    fn compute_derivatives<R: Real>(&self, p: &mut Bounce<R>, lane: &Lane) {
        let above = p.floor.positive(p.height);
        p.velocity.set(select(above, p.velocity.now, p.velocity.now * -0.5));
        p.step.limit((p.height / p.velocity.now).abs());
        lane.near_boundary_if(p.height.lt(1.0));
    }
}

impl System<Gap> for Ball {
    fn compute_derivatives<R: Real>(&self, p: &mut Gap<R>, _: &Lane) {
        p.gap.set(p.to - p.from);
    }
}

#[test]
fn a_module_requires_the_extensions_that_its_systems_use() {
    use extensions::{BOUNDARY, MAX_STEP, PROVIDE_GROUPS, PROVIDE_PAIRS, PROVIDE_START, RESET};
    let wanted = [RESET, MAX_STEP, BOUNDARY, PROVIDE_PAIRS, PROVIDE_GROUPS, PROVIDE_START];
    assert_eq!(Bench::of::<Ball>().unwrap().description().requires, wanted);
    assert!(bench().description().requires.is_empty());
}

#[test]
fn a_reset_depends_on_the_new_side_and_has_derivatives() {
    let bench = Bench::of::<Ball>().unwrap();
    let lanes = [vec![0.0, -4.0, -1.0], vec![0.0, 2.0, 1.0]];
    let direction = vec![vec![0.0, 1.0, 0.0]; 2];
    let answers = bench.call(0, Operation::Reset, &lanes, Some(&direction)).unwrap().unwrap().answer();
    assert_eq!((answers[0].outputs[0], answers[0].tangents[0]), (2.0, -0.5));
    assert_eq!((answers[1].outputs[0], answers[1].tangents[0]), (2.0, 1.0));
}

#[test]
fn the_step_limit_is_infinite_where_the_physics_gives_nan() {
    let bench = Bench::of::<Ball>().unwrap();
    let lanes: Vec<_> = (0..11).map(|i| vec![f64::from(i * i), f64::from(-i), 1.0]).collect();
    let answers = bench.call(0, Operation::MaxStep, &lanes, None).unwrap().unwrap().answer();
    let limits: Vec<_> = answers.iter().map(|answer| answer.outputs[0]).collect();
    assert_eq!(limits, [f64::INFINITY, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]);
}

#[test]
fn a_lane_near_a_boundary_says_so_at_a_trial_state() {
    let bench = Bench::of::<Ball>().unwrap();
    let lanes = [vec![0.5, 0.0, 1.0], vec![2.0, 0.0, 1.0]];
    let answers = bench.call(0, Operation::Rates, &lanes, None).unwrap().unwrap().trial().answer();
    assert_eq!((answers[0].reports[0].kind, answers[1].reports.len()), (report::NEAR, 0));
}

#[test]
fn a_warning_names_the_key_that_silences_it_and_fails_nothing() {
    let bench = Bench::of::<Ball>().unwrap();
    let answers = bench.call(0, Operation::Warnings, &[vec![2.0, 0.0, 1.0]], None).unwrap().unwrap().answer();
    let [warning] = &answers[0].reports[..] else { panic!("one report") };
    assert_eq!((warning.kind, &*warning.name, &*warning.text), (report::WARNING, "mass.velocity", "it starts at rest"));
    assert!(answers[0].failure().is_none());
}

#[test]
fn a_second_step_limit_in_one_system_is_refused() {
    struct Twice;
    impl Module for Twice {
        fn describe() -> Declaration<Self> {
            Declaration::new("twice", "1.0.0", "").plain_system::<TwoLimits>(On::time("limits"))
        }
        fn initialize(_: &Setup) -> Result<Self, Refusal> {
            Ok(Self)
        }
    }
    impl PlainSystem<TwoLimits> for Twice {
        fn compute_derivatives(&self, _: &mut TwoLimits, _: &Lane) {}
    }
    assert!(Bench::of::<Twice>().err().unwrap().contains("only one `MaxStep`"));
}

#[test]
fn an_instance_runs_the_systems_that_it_described_even_if_describe_varies() {
    static DESCRIBED: AtomicBool = AtomicBool::new(false);
    struct Varying;
    impl Module for Varying {
        fn describe() -> Declaration<Self> {
            let declaration = Declaration::new("varying", "1.0.0", "");
            match DESCRIBED.swap(true, Ordering::Relaxed) {
                false => declaration.plain_system::<Fragile>(On::every("system", ["point"])),
                true => declaration.plain_system::<Curve>(On::every("system", ["point"])),
            }
        }
        fn initialize(_: &Setup) -> Result<Self, Refusal> {
            Ok(Self)
        }
    }
    impl PlainSystem<Fragile> for Varying {
        fn compute_derivatives(&self, p: &mut Fragile, _: &Lane) {
            p.rate.add(1.0);
        }
    }
    impl PlainSystem<Curve> for Varying {
        fn compute_derivatives(&self, p: &mut Curve, _: &Lane) {
            p.rate.add(2.0);
        }
    }
    assert_eq!(Bench::of::<Varying>().unwrap().rates("system", &[("point.x", &[0.0])]).unwrap(), [1.0]);
}
