//! Runs designs through the kernel. A control is an input, and a trial is differentiated by that input's rows.

use super::compiler::{Compiler, Observed};
use super::quantities::Quantity;
use super::request::When;
use super::setup::{Controlled, Setup};
use super::solution::Span;
use std::collections::HashMap;
use std::io;
use sunkeel_kernel::{BadInput, Event, Outcome, Propagator, Recorder, RowLayout, Scenario, Value, Variable};
use sunkeel_optimize::{Design, Run, Simulator, Survey};

/// The steps between two looks at whether to stop.
const STEPS_AT_ONCE: u64 = 256;
/// The models that are kept: those of a mesh with and without derivatives, and one that probes it.
const KEPT_MODELS: usize = 3;

/// What decides a model: whether it has derivatives, and each table's rows and jumps.
#[derive(PartialEq)]
struct Shape(bool, Vec<(usize, Vec<usize>)>);

/// A direction in which the kernel differentiates, other than by a number.
#[derive(Clone, Copy)]
enum Direction {
    /// A variable of the design.
    Value(usize),
    /// The time of a row of a control, and the variable of its jump if it is in one.
    RowTime { control: usize, row: usize, jump: Option<usize> },
    /// A factor on the times of all the rows of a control.
    TimeScale,
}

struct Compiled {
    shape: Shape,
    run: Propagator,
    /// The numbers, and then the time and the value of every row.
    changed: Vec<Variable>,
    /// `time.start` and `time.end`.
    ends: [Variable; 2],
    /// The objective, if there is one, and the goals.
    quantities: Vec<Variable>,
    directions: Vec<Direction>,
}

/// A number of a run, with its derivatives by the kernel's directions.
type Traced = (f64, Vec<f64>);

/// What a run has recorded.
#[derive(Default)]
pub(super) struct Record {
    pub rows: Vec<Vec<f64>>,
    /// The firings that gave samples: all of them, or only each event's first.
    events: Vec<Event>,
    keeps_all: bool,
}

impl Recorder for Record {
    fn row(&mut self, values: &[f64]) -> io::Result<()> {
        self.rows.push(values.to_vec());
        Ok(())
    }

    fn event(&mut self, event: &Event) -> io::Result<()> {
        if !event.values.is_empty() && (self.keeps_all || self.events.iter().all(|earlier| earlier.name != event.name))
        {
            self.events.push(event.clone());
        }
        Ok(())
    }
}

/// Takes a run to a time, or to its end, unless `goes_on` says otherwise first.
pub(super) fn advance(
    run: &mut Propagator,
    until: Option<f64>,
    record: &mut Record,
    goes_on: &dyn Fn() -> bool,
) -> Result<(), String> {
    let mut steps = || -> io::Result<bool> {
        run.pause_at(until, record)?;
        while run.outcome().is_none() && !run.is_paused() {
            if !goes_on() {
                return Ok(false);
            }
            run.advance(STEPS_AT_ONCE, record)?;
        }
        run.pause_at(None, record).map(|()| true)
    };
    let has_arrived = steps().map_err(|error| error.to_string())?;
    run.refresh();
    if has_arrived { Ok(()) } else { Err("it was interrupted".into()) }
}

pub(super) struct Trials<'a> {
    setup: &'a Setup,
    observed: Observed,
    /// The keys of the numbers; none if the scenario holds the design already.
    numbers: Vec<String>,
    /// Whether the numbers can move the start of the run, and its end.
    moves: [bool; 2],
    models: Vec<Compiled>,
    goes_on: &'a dyn Fn() -> bool,
    /// The number of the last run.
    pub runs: u64,
}

impl<'a> Trials<'a> {
    /// `scenario` has an input for each control.
    pub fn new(
        setup: &'a Setup,
        scenario: Scenario,
        compiler: &Compiler,
        goes_on: &'a dyn Fn() -> bool,
    ) -> Result<Self, BadInput> {
        let watches_all = setup.goals.iter().any(|goal| goal.when == When::Always);
        let is_sampled = |&index: &usize| {
            watches_all || setup.goals.iter().any(|goal| goal.when == When::Event(scenario.events[index].name.clone()))
        };
        let sampled: Vec<usize> = (0..scenario.events.len()).filter(is_sampled).collect();
        let moves = ["time.start", "time.end"].map(|key| {
            setup.number_keys.iter().any(|number| number == key) || scenario.typed.iter().any(|(typed, _)| typed == key)
        });
        let texts: Vec<_> = setup.objective.iter().chain(&setup.goals).map(|quantity| &quantity.text).collect();
        let mut observed = compiler.observe(scenario, &texts, &sampled)?;
        let solver = &mut observed.scenario.solver;
        // Steps that resolve a motion resolve its derivatives too, and the many derivatives of a table would shorten them
        // for little gain. A state at rest asks for no steps, so then they must.
        solver.controls_derivatives = setup.controls.is_empty() || setup.has_state_at_rest;
        // A trial that falls towards a singularity could otherwise take for ever.
        solver.max_steps = solver.max_steps.or(Some(100_000 + 100 * setup.steps));
        Ok(Self { setup, observed, numbers: setup.number_keys.clone(), moves, models: Vec::new(), goes_on, runs: 0 })
    }

    /// For a scenario that holds a design, and is run with an empty one.
    pub fn without_variables(self) -> Self {
        Self { numbers: Vec::new(), moves: [true; 2], ..self }
    }

    /// Refuses a control that cannot be driven or that nothing reads.
    pub fn check(&self, design: &Design) -> Result<(), BadInput> {
        let setup = self.setup;
        let compiled = self.compile(design, false).map_err(|bad| {
            let is_its_input = |control: &&Controlled| bad.key.split('.').take(2).eq(["inputs", &control.input]);
            setup.controls.iter().find(is_its_input).map_or(bad.clone(), |control| control.key.blame(&bad.cause))
        })?;
        let model = compiled.run.model();
        for control in &setup.controls {
            if let Some(cause) = model.variable(&control.key.value).ok().and_then(|variable| model.no_effect(&variable))
            {
                return Err(control.key.blame(cause));
            }
        }
        Ok(())
    }

    fn compile(&self, design: &Design, derivatives: bool) -> Result<Compiled, BadInput> {
        let (mut observed, span) = (self.observed.clone(), self.setup.span);
        let scenario = &mut observed.scenario;
        let (mut changed, mut by, mut directions) = (self.numbers.clone(), self.numbers.clone(), Vec::new());
        let mut first = self.numbers.len();
        for (control, (table, controlled)) in design.tables.iter().zip(&self.setup.controls).enumerate() {
            let (rows, name) = (table.times.len(), &controlled.input);
            let input =
                scenario.inputs.iter_mut().find(|input| input.name == *name).expect("each control has an input");
            input.points.clear();
            // With a start at 0, one factor stretches the rows with the run. Otherwise each of them is moved.
            let is_scaled = self.moves == [false, true] && span.start == 0.0;
            if is_scaled {
                by.push(format!("inputs.{name}.time_scale"));
                directions.push(Direction::TimeScale);
            }
            let jumps: HashMap<usize, usize> = table.jumps().zip(first + table.values.len()..).collect();
            for index in 0..rows {
                let row = span.row(index, rows);
                let value =
                    if let [number] = table.row(row) { Value::Number(*number) } else { table.row(row).to_vec().into() };
                input.points.push((span.time(table.times[row]), value));
                let [time_key, value_key] = [0, 1].map(|column| format!("inputs.{name}.points.{index}.{column}"));
                let jump = jumps.get(&row).or(jumps.get(&row.wrapping_sub(1))).copied();
                if jump.is_some() || self.moves != [false; 2] && !is_scaled {
                    by.push(time_key.clone());
                    directions.push(Direction::RowTime { control, row, jump });
                }
                by.push(value_key.clone());
                directions.extend((0..table.parts).map(|part| Direction::Value(first + row * table.parts + part)));
                changed.extend([time_key, value_key]);
            }
            first += table.values.len() + jumps.len();
        }
        scenario.adjusted.clone_from(&changed);
        scenario.sensitivity = if derivatives { by } else { Vec::new() };

        let run = observed.compile()?;
        let (model, blame) = (run.model(), |cause| BadInput::new("optimize", cause));
        let changed = changed.iter().map(|key| model.adjustable(key)).collect::<Result<_, _>>().map_err(blame)?;
        let quantities =
            self.setup.objective.iter().chain(&self.setup.goals).map(|quantity| model.variable(&quantity.key()));
        let quantities = quantities.collect::<Result<_, _>>().map_err(blame)?;
        let ends = [model.variable("time.start").map_err(blame)?, model.variable("time.end").map_err(blame)?];
        Ok(Compiled { shape: Shape::of(design, derivatives), run, changed, ends, quantities, directions })
    }

    /// Takes the model of a design from those that are kept, or makes room and a new one.
    fn take_model(&mut self, design: &Design, derivatives: bool) -> Result<Compiled, BadInput> {
        let shape = Shape::of(design, derivatives);
        if let Some(position) = self.models.iter().position(|compiled| compiled.shape == shape) {
            return Ok(self.models.remove(position));
        }
        self.models.truncate(KEPT_MODELS - 1);
        let with_derivatives = Shape::of(design, true);
        match self.models.iter().find(|compiled| compiled.shape == with_derivatives) {
            Some(Compiled { run, changed, ends, quantities, .. }) => Ok(Compiled {
                shape,
                run: self.observed.without_sensitivities(run.model()),
                changed: changed.clone(),
                ends: ends.clone(),
                quantities: quantities.clone(),
                directions: Vec::new(),
            }),
            None => self.compile(design, derivatives),
        }
    }

    /// Lends `work` a run of the design that stands at its start. With `rows`, it records that many, evenly spaced.
    fn with_run<T>(
        &mut self,
        design: &Design,
        derivatives: bool,
        rows: usize,
        work: impl FnOnce(&mut Trial) -> Result<T, String>,
    ) -> Result<T, String> {
        if !(self.goes_on)() {
            return Err("it was interrupted".into());
        }
        let compiled = self.take_model(design, derivatives).map_err(|bad| bad.to_string())?;
        self.models.insert(0, compiled);
        self.runs += 1;

        let Compiled { run, changed, ends, .. } = &mut self.models[0];
        let mut span = self.setup.span;
        if self.moves != [false; 2] {
            run.restart(self.runs, &changed[..design.numbers.len()], &design.numbers).map_err(|bad| bad.to_string())?;
            span = Span { start: run.get(&ends[0])[0], end: run.get(&ends[1])[0] };
        }
        let mut values = design.numbers.clone();
        for table in &design.tables {
            for row in (0..table.times.len()).map(|index| span.row(index, table.times.len())) {
                values.push(span.time(table.times[row]));
                values.extend(table.row(row));
            }
        }
        if !derivatives {
            let even = (0..rows).map(|row| row as f64 / rows as f64);
            let corners = design.tables.iter().filter(|_| rows > 0).flat_map(|table| table.times.iter().copied());
            run.set_row_times(even.chain(corners).map(|share| span.time(share)).collect());
        }
        run.restart(self.runs, changed, &values).map_err(|bad| bad.to_string())?;
        let end_derivatives =
            ends.each_ref().map(|end| if derivatives { run.derivatives_of(end).remove(0) } else { Vec::new() });
        let (setup, scenario, goes_on, record) = (self.setup, &self.observed.scenario, self.goes_on, Record::default());
        work(&mut Trial {
            setup,
            scenario,
            compiled: &mut self.models[0],
            span,
            end_derivatives,
            derivatives,
            record,
            goes_on,
        })
    }

    /// The first and the last time that a design is to have.
    pub fn span(&mut self, design: &Design) -> Result<Span, String> {
        self.with_run(design, false, 0, |trial| Ok(trial.span))
    }
}

impl Shape {
    fn of(design: &Design, derivatives: bool) -> Self {
        Self(derivatives, design.tables.iter().map(|table| (table.times.len(), table.jumps().collect())).collect())
    }
}

/// One run.
struct Trial<'a> {
    setup: &'a Setup,
    scenario: &'a Scenario,
    compiled: &'a mut Compiled,
    span: Span,
    /// Of the first and the last time.
    end_derivatives: [Vec<f64>; 2],
    derivatives: bool,
    record: Record,
    goes_on: &'a dyn Fn() -> bool,
}

impl<'a> Trial<'a> {
    /// The objective and the goals, each with its position in [`Compiled::quantities`].
    fn quantities(&self) -> impl Iterator<Item = (usize, &'a Quantity)> + use<'a> {
        self.setup.objective.iter().chain(&self.setup.goals).enumerate()
    }

    /// The derivatives of the time that lies at a share of the run.
    fn time_derivatives(&self, share: f64) -> impl Iterator<Item = f64> {
        self.end_derivatives[0]
            .iter()
            .zip(&self.end_derivatives[1])
            .map(move |(start, end)| start + share * (end - start))
    }

    fn read(&mut self, index: usize) -> Vec<Traced> {
        let Compiled { run, quantities, .. } = &mut *self.compiled;
        let values = run.get(&quantities[index]);
        let derivatives =
            if self.derivatives { run.derivatives_of(&quantities[index]) } else { vec![Vec::new(); values.len()] };
        values.into_iter().zip(derivatives).collect()
    }

    /// Where a quantity stands among the samples of an event.
    fn sample_range(&self, index: usize) -> std::ops::Range<usize> {
        let texts: Vec<&str> = self.quantities().map(|(_, quantity)| quantity.text.value.as_str()).collect();
        let first_like = |index: usize| texts.iter().position(|text| *text == texts[index]).unwrap_or(index);
        let earlier = (0..first_like(index)).filter(|&other| first_like(other) == other);
        let first = earlier.map(|other| self.compiled.quantities[other].width()).sum();
        first..first + self.compiled.quantities[index].width()
    }

    /// The goals that hold always, at a share of the run; or at its end, if it stops before.
    fn sample(&mut self, share: f64, values: &mut Vec<Traced>) -> Result<(), String> {
        let until = (share < 1.0).then(|| self.span.time(share));
        advance(&mut self.compiled.run, until, &mut self.record, self.goes_on)?;
        let is_moving = self.compiled.run.outcome().is_none() && self.time_derivatives(share).any(|part| part != 0.0);
        for (index, quantity) in self.quantities().filter(|(_, quantity)| quantity.when == When::Always) {
            let mut parts = self.read(index);
            let rates =
                if is_moving { self.compiled.run.rate_of(&self.compiled.quantities[index])? } else { Vec::new() };
            for ((_, derivatives), rate) in parts.iter_mut().zip(rates) {
                derivatives
                    .iter_mut()
                    .zip(self.time_derivatives(share))
                    .for_each(|(total, shift)| *total += rate * shift);
            }
            values.extend(parts.into_iter().map(|(value, derivatives)| (quantity.wrapped(value), derivatives)));
        }
        Ok(())
    }

    /// Runs to the end, and gives the objective and the goals that hold once. A run that is not clean is an error.
    fn finish(&mut self) -> Result<Vec<Traced>, String> {
        advance(&mut self.compiled.run, None, &mut self.record, self.goes_on)?;
        let run = &self.compiled.run;
        if let Some(fault) = run.faults().first() {
            return Err(format!("at t = {} s the module `{}` fails: {}", fault.from, fault.module, fault.message));
        }
        match run.outcome() {
            Some(Outcome::Failed(reason)) => return Err(reason.clone()),
            Some(Outcome::Stopped(name))
                if !self.scenario.events.iter().any(|event| event.stop && event.name == *name) =>
            {
                return Err(format!("at t = {} s the run ends in `{name}`", run.time()));
            }
            _ => {}
        }
        let mut values = Vec::new();
        if self.setup.objective.is_none() {
            values.push((0.0, vec![0.0; self.end_derivatives[0].len()]));
        }
        for (index, quantity) in self.quantities() {
            let parts = match &quantity.when {
                When::Always => continue,
                When::End => self.read(index),
                When::Event(name) => {
                    let event = self.record.events.iter().find(|event| event.name == *name);
                    let event = event.ok_or_else(|| {
                        format!("the event `{name}` does not fire, and `{}` is a goal at it", quantity.text.value)
                    })?;
                    let traced =
                        |part: usize| (event.values[part], event.derivatives.get(part).cloned().unwrap_or_default());
                    self.sample_range(index).map(traced).collect()
                }
            };
            values.extend(parts.into_iter().map(|(value, derivatives)| (quantity.wrapped(value), derivatives)));
        }
        Ok(values)
    }

    /// From the kernel's directions to the design's variables. The rows of a control move with the ends of the run.
    fn by_variables(&self, design: &Design, derivatives: &[f64], count: usize) -> Vec<f64> {
        let (numbers, others) = derivatives.split_at(design.numbers.len());
        let mut total = numbers.to_vec();
        total.resize(count, 0.0);
        for (&direction, derivative) in self.compiled.directions.iter().zip(others) {
            let (share, factor) = match direction {
                Direction::Value(variable) => {
                    total[variable] = *derivative;
                    continue;
                }
                Direction::TimeScale => (1.0, derivative / self.span.end),
                Direction::RowTime { control, row, jump } => {
                    if let Some(variable) = jump {
                        total[variable] += derivative * (self.span.end - self.span.start);
                    }
                    if self.compiled.directions.iter().any(|other| matches!(other, Direction::TimeScale)) {
                        continue;
                    }
                    (design.tables[control].times[row], *derivative)
                }
            };
            total[..numbers.len()]
                .iter_mut()
                .zip(self.time_derivatives(share))
                .for_each(|(total, shift)| *total += factor * shift);
        }
        total
    }

    fn survey(&mut self) -> Result<Survey, String> {
        self.record.keeps_all = true;
        self.finish()?;
        let layout = RowLayout::of(self.compiled.run.model());
        let mut survey = Survey::default();
        // An event's samples are from before its actions, and a row at that time is from after them.
        let events = self.record.events.iter().map(|event| (event.time, true, event.values.clone()));
        let rows = std::mem::take(&mut self.record.rows).into_iter().map(|row| (row[0], false, row));
        let mut instants: Vec<_> =
            events.chain(rows).map(|(time, is_event, values)| (self.span.share(time), is_event, values)).collect();
        instants.sort_by(|a, b| a.0.total_cmp(&b.0));
        survey.times = instants.iter().map(|instant| instant.0).collect();
        survey.times.push(self.span.share(self.compiled.run.time()));
        for (index, quantity) in self.quantities().skip(usize::from(self.setup.objective.is_some())) {
            let (variable, sampled) = (&self.compiled.quantities[index], self.sample_range(index));
            let columns: Vec<usize> = (0..variable.width()).filter_map(|part| layout.column(variable, part)).collect();
            let mut values = Vec::new();
            for (_, is_event, numbers) in &instants {
                match is_event {
                    true => values.extend(&numbers[sampled.clone()]),
                    false => values.extend(columns.iter().map(|&column| numbers[column])),
                }
            }
            values.extend(self.compiled.run.get(variable));
            // A value such as `a` passes through infinity on its way, which must not excuse a miss.
            let usable = |value: f64| {
                if value.is_finite() || quantity.when == When::Always { quantity.wrapped(value) } else { 0.0 }
            };
            survey.values.push(values.into_iter().map(usable).collect());
        }
        Ok(survey)
    }
}

impl Simulator for Trials<'_> {
    fn run(&mut self, design: &Design, samples: &[f64], derivatives: bool) -> Result<Run, String> {
        let mut run = self.with_run(design, derivatives, 0, |trial| {
            let mut sampled = Vec::new();
            samples.iter().try_for_each(|&share| trial.sample(share, &mut sampled))?;
            let (mut run, count) = (Run::default(), design.variables().len());
            for (value, by_directions) in trial.finish()?.into_iter().chain(sampled) {
                run.values.push(value);
                if derivatives {
                    run.derivatives.extend(trial.by_variables(design, &by_directions, count));
                }
            }
            Ok(run)
        })?;
        // Steps end at the samples. The other goals are to be met by the steps that an ordinary run takes.
        if !samples.is_empty() && !derivatives && self.setup.goals.iter().any(|goal| goal.when != When::Always) {
            let plain = self.run(design, &[], false)?.values;
            run.values[..plain.len()].copy_from_slice(&plain);
        }
        Ok(run)
    }

    fn survey(&mut self, design: &Design) -> Result<Survey, String> {
        let cycles = self.setup.problem.cycles.max(1);
        let has_limits = self.setup.goals.iter().any(|goal| goal.when == When::Always);
        let rows = if has_limits {
            (1000 * cycles).max(4000).max(20 * self.setup.steps as usize).min(200_000)
        } else {
            32 * cycles
        };
        self.with_run(design, false, rows, |trial| trial.survey())
    }
}
