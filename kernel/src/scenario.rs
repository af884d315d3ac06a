//! What to simulate, before any name is resolved. Each part mirrors a table of the scenario file.

use crate::{Method, Value};
use serde::Serialize;
use std::path::PathBuf;
use sunkeel_sdk::Field;

/// Named values, in the order given.
pub type Values = Vec<(String, Value)>;

/// Builds [`Values`]: `values![position = 1.0, omega = "2 rad/s"]`.
#[macro_export]
macro_rules! values {
    ($($name:ident = $value:expr),* $(,)?) => {
        ::std::vec![$((::std::string::String::from(stringify!($name)), $crate::Value::from($value))),*]
    };
}

/// Everything that decides a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scenario {
    /// The instant of t = 0: TT seconds since J2000, as a whole and a fractional part.
    pub epoch: Option<[f64; 2]>,
    /// In s.
    pub start: f64,
    /// In s; before `start` to integrate backward.
    pub end: f64,
    /// How to integrate.
    pub solver: Solver,
    /// Constants, and quantities that are pinned.
    pub environment: Values,
    /// The modules that are listed, on or off.
    pub modules: Vec<ModuleUse>,
    /// The things that are simulated.
    pub entities: Vec<Entity>,
    /// Tables that drive parameters.
    pub inputs: Vec<Input>,
    /// What to watch for, and what to do then.
    pub events: Vec<EventRule>,
    /// Which rows and columns to record.
    pub output: Output,
    /// The keys to differentiate the state by.
    pub sensitivity: Vec<String>,
    /// Keys that a study will change. Only the rows of an input, `inputs.NAME.points.ROW.COLUMN`, must be listed.
    pub adjusted: Vec<String>,
    /// Named values that belong to no entity.
    pub records: Vec<Record>,
    /// Values, formulas as a rule, that replace the plain numbers under these keys: `time.start`, `time.end`,
    /// `events.INDEX.at` and `inputs.NAME.scale`.
    pub typed: Values,
    /// Whether every run starts from the equilibrium nearest the given start.
    pub steady: bool,
    /// Keys that a study will read, though they are no columns, each after the place in the scenario that names it.
    pub observed: Vec<(String, String)>,
    /// The key of one number, and that of a provided one which the systems read in its place.
    pub(crate) substitute: Option<(String, String)>,
    /// What paths are relative to.
    pub folder: PathBuf,
}

impl Scenario {
    /// An empty scenario from 0 to `end`.
    pub fn new(end: f64, solver: Solver) -> Self {
        Self { end, solver, ..Self::default() }
    }

    /// Enables a module.
    pub fn module(&mut self, name: &str, settings: Values) -> &mut ModuleUse {
        self.modules.push(ModuleUse {
            name: name.into(),
            enabled: true,
            settings,
            groups: Vec::new(),
            connections: Vec::new(),
            stop_on_failure: false,
        });
        self.modules.last_mut().expect("just pushed")
    }

    /// Adds an entity, to be given components.
    pub fn entity(&mut self, name: &str) -> &mut Entity {
        self.entities.push(Entity { name: name.into(), components: Vec::new() });
        self.entities.last_mut().expect("just pushed")
    }

    /// Adds an event that is only recorded, to be given actions.
    pub fn event(&mut self, name: &str, trigger: Trigger) -> &mut EventRule {
        self.events.push(EventRule {
            name: name.into(),
            trigger,
            stop: false,
            set: Vec::new(),
            add: Vec::new(),
            count: None,
            after: None,
            samples: Vec::new(),
            silent: false,
        });
        self.events.last_mut().expect("just pushed")
    }

    /// Adds a record, to be given fields. Their keys start with `name`.
    pub fn record(&mut self, name: &str) -> &mut Record {
        self.records.push(Record { name: name.into(), fields: Vec::new() });
        self.records.last_mut().expect("just pushed")
    }

    /// Adds a table with no rows yet, which drives the parameter under `drives`.
    pub fn input(&mut self, name: &str, drives: &str) -> &mut Input {
        let (name, drives, offset) = (name.into(), drives.into(), Value::Number(0.0));
        self.inputs.push(Input { name, drives, points: Vec::new(), hold: false, offset, scale: 1.0, time_scale: 1.0 });
        self.inputs.last_mut().expect("just pushed")
    }
}

/// The method and its settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Solver {
    /// The method.
    pub method: Method,
    /// The step of a fixed method, in s. Adaptive methods ignore it.
    pub dt: Option<f64>,
    /// Equal sub-steps inside each fixed step.
    pub micro_steps: usize,
    /// The relative tolerance of an adaptive method.
    pub rtol: f64,
    /// The absolute tolerance, in each state's SI unit.
    pub atol: f64,
    /// Absolute tolerances for the states under some keys, in place of `atol`.
    #[serde(skip)]
    pub atol_by_key: Values,
    /// Whether the sensitivities are held to the tolerances too. If not, they leave the steps as they are.
    #[serde(skip)]
    pub controls_derivatives: bool,
    /// The first step that an adaptive method tries, in s. Without it the method chooses one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_step: Option<f64>,
    /// The longest step of an adaptive method, in s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_step: Option<f64>,
    /// A run that needs more steps fails.
    pub max_steps: Option<u64>,
}

impl Default for Solver {
    fn default() -> Self {
        Self {
            method: Method::Rk4,
            dt: None,
            micro_steps: 1,
            rtol: 1e-8,
            atol: 1e-10,
            atol_by_key: Vec::new(),
            controls_derivatives: true,
            first_step: None,
            max_step: None,
            max_steps: None,
        }
    }
}

impl Solver {
    /// A fixed method.
    pub fn fixed(method: Method, dt: f64) -> Self {
        Self { method, dt: Some(dt), ..Self::default() }
    }

    /// An adaptive method.
    pub fn adaptive(method: Method, rtol: f64, atol: f64) -> Self {
        Self { method, rtol, atol, ..Self::default() }
    }
}

/// A module's table in a scenario.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleUse {
    /// The module's name.
    pub name: String,
    /// Whether it runs.
    pub enabled: bool,
    /// Its own settings.
    pub settings: Values,
    /// For each grouped system, its name (empty if the module has only one) and its groups of entity names.
    pub groups: Vec<(String, Vec<Vec<String>>)>,
    /// For each system with the keys `port.0`, `port.1` and so on: its name, and the key that each group binds to each port.
    pub connections: Vec<(String, Vec<Vec<String>>)>,
    /// Whether its failure ends the run.
    pub stop_on_failure: bool,
}

impl ModuleUse {
    /// Adds a group to the module's only grouped system.
    pub fn group(&mut self, entities: &[&str]) -> &mut Self {
        if self.groups.is_empty() {
            self.groups.push(Default::default());
        }
        self.groups[0].1.push(entities.iter().map(|&name| name.into()).collect());
        self
    }

    /// Adds a group to a system with ports. In a batch, the group is known by its position among those of its system.
    pub fn connect(&mut self, system: &str, keys: Vec<String>) -> &mut Self {
        match self.connections.iter_mut().rfind(|(name, _)| name == system) {
            Some((_, groups)) => groups.push(keys),
            None => self.connections.push((system.into(), vec![keys])),
        }
        self
    }
}

/// Named values that belong to no entity, such as `parameters` or `events.0.burn`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The start of its fields' keys.
    pub name: String,
    /// A field is a state if a connected system gives it a rate.
    pub fields: Vec<(Field, Value)>,
}

impl Record {
    /// Adds a field.
    pub fn with(&mut self, field: Field, value: impl Into<Value>) -> &mut Self {
        self.fields.push((field, value.into()));
        self
    }
}

/// A named thing with components.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entity {
    /// Holds no dots.
    pub name: String,
    /// The fields given for each component.
    pub components: Vec<(String, Values)>,
}

impl Entity {
    /// Adds a component.
    pub fn with(&mut self, component: &str, fields: Values) -> &mut Self {
        self.components.push((component.into(), fields));
        self
    }
}

/// A parameter that follows a table: `offset + scale * table(time)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The `NAME` of the keys `inputs.NAME.offset` and `inputs.NAME.scale`.
    pub name: String,
    /// The parameter's key.
    pub drives: String,
    /// Times in s, in rising order, each with its value. Two rows at one time are a jump.
    pub points: Vec<(f64, Value)>,
    /// Whether a value holds until the next row, instead of going there linearly.
    pub hold: bool,
    /// In the parameter's unit.
    pub offset: Value,
    /// A pure number.
    pub scale: f64,
    /// Multiplies the time of every row.
    pub time_scale: f64,
}

/// An event of the scenario.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EventRule {
    /// Its name in the record.
    pub name: String,
    /// When it happens.
    pub trigger: Trigger,
    /// Whether it ends the run.
    pub stop: bool,
    /// States and parameters to replace, by key.
    pub set: Values,
    /// States and parameters to add to, after `set`.
    pub add: Values,
    /// It fires at most this often.
    pub count: Option<u64>,
    /// It is armed once the event of this name has fired, and that event's actions are done.
    pub after: Option<String>,
    /// Keys whose values just before its actions go into [`Event::values`](crate::Event::values).
    pub samples: Vec<String>,
    /// Marks an event that a study has added for itself; see [`Event::silent`](crate::Event::silent).
    pub silent: bool,
}

/// When an event happens.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Trigger {
    /// At this time, in s.
    At(f64),
    /// When the value under a key crosses a level.
    Crossing {
        /// A state, a parameter or a derived value.
        watch: String,
        /// In the unit of `watch`.
        level: Value,
        /// Which crossings count.
        direction: Direction,
    },
}

/// The direction of a crossing, as time increases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From below.
    Up,
    /// From above.
    Down,
    /// Either.
    Any,
}

/// What the recorder is given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// When rows are made.
    pub rows: Rows,
    /// Keys to record beside the states.
    pub columns: Vec<String>,
    /// Adds each module's rates and validity.
    pub contributions: bool,
    /// Adds the step number, the step size and the diagnostics.
    pub telemetry: bool,
    /// Adds the derivatives of the states, and of `columns`, by the keys of [`Scenario::sensitivity`].
    pub sensitivities: bool,
}

/// When rows are made.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Rows {
    /// At the start and after every step.
    #[default]
    EveryStep,
    /// At this spacing in s, plus the start and the end.
    Interval(f64),
    /// At these times, and no others.
    Times(Vec<f64>),
    /// Never.
    None,
}
