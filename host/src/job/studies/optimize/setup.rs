//! From `[optimize]` and a scenario to a problem for the optimiser, with everything checked.

use super::compiler::Compiler;
use super::quantities::{Quantity, parts};
use super::request::{Bounded, Request, Typed};
use super::solution::Span;
use sunkeel_kernel::{BadInput, Method, Model, Outcome, Propagator, RowLayout, Scenario, Variable};
use sunkeel_optimize::{Control, Design, Number, Problem, Range, Table};
use sunkeel_sdk::Shape;

/// Dense algebra on more numbers would take hours.
const MOST_NUMBERS: usize = 1000;
const MOST_CONTROLS: usize = 100;

/// An entry of `vary`.
pub(super) struct Varied {
    pub key: Typed<String>,
    pub width: usize,
    /// If it is a part of a vector: that vector's key and its value in the scenario.
    pub whole: Option<(String, Vec<f64>)>,
}

/// An entry of `controls`.
pub(super) struct Controlled {
    pub key: Typed<String>,
    /// Of each of its numbers.
    pub part_keys: Vec<String>,
    /// The name of its input.
    pub input: String,
    /// The scenario's inputs that drove it.
    pub replaces: Vec<String>,
}

pub(super) struct Setup {
    pub problem: Problem,
    pub objective: Option<Quantity>,
    pub goals: Vec<Quantity>,
    pub varied: Vec<Varied>,
    /// The key of each of [`Problem::numbers`].
    pub number_keys: Vec<String>,
    pub controls: Vec<Controlled>,
    /// That of the scenario as it is typed.
    pub span: Span,
    /// The SI unit of each varied key, control and goal, and of the objective.
    pub units: Vec<(String, String)>,
    /// The steps that the guess takes, once it has been run.
    pub steps: u64,
    /// Whether some state does not change in that run.
    pub has_state_at_rest: bool,
    /// A `solver.first_step` for the trials and the solution.
    pub first_step: Option<f64>,
}

impl Setup {
    /// Gives also a run of the scenario as it is typed, for [`Setup::learn_from_guess`].
    pub fn new(request: &Request, scenario: &Scenario, compiler: &Compiler) -> Result<(Self, Propagator), BadInput> {
        let objective = request.objective.as_ref().map(|text| Quantity::objective(text, scenario));
        let mut goals =
            request.goals.iter().map(|goal| Quantity::goal(goal, scenario)).collect::<Result<Vec<_>, _>>()?;
        let texts = objective.iter().chain(&goals).map(|quantity| &quantity.text);
        let texts: Vec<_> = texts.chain(request.controls.iter().map(|control| &control.key)).collect();
        let mut observed = compiler.observe(scenario.clone(), &texts, &[])?;
        observed.scenario.adjusted = request.varied.iter().map(|varied| varied.key.value.clone()).collect();
        let mut run = observed.start(&texts)?;
        let model = run.model().clone();

        let mut problem = Problem::default();
        problem.sense = request.sense;
        let mut units = Vec::new();
        let mut note_unit = |name: &str, key: &str| {
            units.extend(
                model.variable(key).ok().map(|variable| (name.to_owned(), model.field(&variable).unit.clone())),
            );
        };
        for (goal, typed) in goals.iter_mut().zip(&request.goals) {
            problem.goals.push(goal.limits(typed, &mut run)?);
            note_unit(&typed.value.value, &goal.key());
        }
        if let (Some(objective), Some(typed)) = (&objective, &request.objective) {
            note_unit(&typed.value, &objective.key());
            if model.variable(&objective.key()).map_err(|cause| typed.blame(cause))?.width() != 1 {
                return Err(typed.blame("the objective must be one number, not a vector; take a part or its `norm`"));
            }
        }
        request.varied.iter().chain(&request.controls).for_each(|entry| note_unit(&entry.key.value, &entry.key.value));
        let span = Span { start: model.start(), end: model.end() };
        let (varied, number_keys, controls) = (Vec::new(), Vec::new(), Vec::new());
        let mut setup = Self {
            problem,
            objective,
            goals,
            varied,
            number_keys,
            controls,
            span,
            units,
            steps: 0,
            has_state_at_rest: true,
            first_step: None,
        };

        let mut seen: Vec<Variable> = Vec::new();
        for (index, entry) in request.varied.iter().chain(&request.controls).enumerate() {
            let is_control = index >= request.varied.len();
            let find = if is_control { Model::variable } else { Model::adjustable };
            let variable = find(&model, &entry.key.value).map_err(|cause| entry.key.blame(cause))?;
            if seen.iter().any(|other| other.overlaps(&variable)) {
                return Err(entry.key.blame(format!("`{}` is listed twice", entry.key.value)));
            }
            if is_control {
                setup.add_control(entry, &variable, scenario, &mut run)?;
            } else {
                setup.add_numbers(entry, &variable, &mut run)?;
            }
            seen.push(variable);
        }
        Ok((setup, run))
    }

    fn add_numbers(&mut self, entry: &Bounded, variable: &Variable, run: &mut Propagator) -> Result<(), BadInput> {
        let model = run.model().clone();
        if let Some(cause) = model.no_effect(variable) {
            return Err(entry.key.blame(cause));
        }
        if self.problem.numbers.len() + variable.width() > MOST_NUMBERS {
            return Err(entry.key.blame(format!("at most {MOST_NUMBERS} numbers can be varied")));
        }
        let guess = run.get(variable);
        let whole = whole_of(variable, run);
        let typical = typical(&model, variable, whole.as_ref().map_or(&guess, |(_, values)| values));
        for (&guess, range) in guess.iter().zip(ranges(entry, &model, variable, &guess)?) {
            let mut number = Number::new(range.clamp(guess), range);
            number.typical = typical;
            self.problem.numbers.push(number);
        }
        self.number_keys.extend(model.part_keys(variable));
        self.varied.push(Varied { key: entry.key.clone(), width: variable.width(), whole });
        Ok(())
    }

    fn add_control(
        &mut self,
        entry: &Bounded,
        variable: &Variable,
        scenario: &Scenario,
        run: &mut Propagator,
    ) -> Result<(), BadInput> {
        let model = run.model().clone();
        if self.controls.len() == MOST_CONTROLS {
            return Err(entry.key.blame(format!("there can be at most {MOST_CONTROLS} controls")));
        }
        let guess = run.get(variable);
        if model.check_bounds(variable, &guess).is_err() {
            return Err(entry.key.blame("a control starts as the scenario has it, so give it numbers there"));
        }
        let mut replaces = Vec::new();
        for input in &scenario.inputs {
            match model.variable(&input.drives).ok().filter(|driven| driven.overlaps(variable)) {
                Some(driven) if driven.width() > variable.width() => {
                    return Err(entry
                        .key
                        .blame(format!("the input `{}` drives the whole vector; control all of it", input.name)));
                }
                Some(_) => replaces.push(input.name.clone()),
                None => {}
            }
        }
        let mut input = entry.key.value.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while scenario.inputs.iter().any(|other| other.name == input)
            || self.controls.iter().any(|other| other.input == input)
        {
            input.push('_');
        }
        let mut control = Control::new(Table::constant(&guess), ranges(entry, &model, variable, &guess)?);
        control.typical =
            typical(&model, variable, whole_of(variable, run).as_ref().map_or(&guess, |(_, values)| values));
        // A force that starts small may be free to grow, so its bounds say more than its guess.
        if variable.width() > 1 && control.ranges.iter().all(|range| (range.max - range.min).is_finite()) {
            control.typical = None;
        }
        self.problem.controls.push(control);
        self.controls.push(Controlled {
            key: entry.key.clone(),
            part_keys: model.part_keys(variable),
            input,
            replaces,
        });
        Ok(())
    }

    /// The scenario's own values.
    pub fn guess(&self) -> Design {
        let mut design = Design::default();
        design.numbers = self.problem.numbers.iter().map(|number| number.guess).collect();
        for control in &self.problem.controls {
            let inside = control.ranges.iter().zip(control.guess.row(0)).map(|(range, &value)| range.clamp(value));
            design.tables.push(Table::constant(&inside.collect::<Vec<_>>()));
        }
        design
    }

    /// The times at which [`Setup::learn_from_guess`] wants rows.
    pub fn guess_times(&self) -> Vec<f64> {
        let rows = if self.controls.is_empty() && self.problem.goals.iter().all(|goal| !goal.always) { 1 } else { 256 };
        (0..=rows).map(|row| self.span.time(f64::from(row) / f64::from(rows))).collect()
    }

    /// Takes the controls' guesses, the number of oscillations and the steps from the rows of a run, as far as it got.
    pub fn learn_from_guess(&mut self, run: &Propagator, rows: &[Vec<f64>]) {
        let (model, layout) = (run.model(), RowLayout::of(run.model()));
        let columns = |variable: &Variable| {
            (0..variable.width()).filter_map(|part| layout.column(variable, part)).collect::<Vec<_>>()
        };
        for (controlled, control) in self.controls.iter().zip(&mut self.problem.controls) {
            let columns = model.variable(&controlled.key.value).map(|variable| columns(&variable)).unwrap_or_default();
            let mut guess = Table::new(columns.len());
            for row in rows.iter().filter(|row| columns.iter().all(|&column| row[column].is_finite())) {
                guess.push(self.span.share(row[0]), &columns.iter().map(|&column| row[column]).collect::<Vec<_>>());
            }
            if (1..guess.times.len()).any(|row| guess.row(row) != guess.row(0)) {
                control.guess = guess;
            }
        }
        let of_column = |column: usize| cycles(&rows.iter().map(|row| row[column]).collect::<Vec<_>>());
        self.problem.cycles = model.states().flat_map(|state| columns(&state)).map(of_column).max().unwrap_or(0);
        let changes = |column: usize| rows.iter().any(|row| row[column] != rows[0][column]);
        self.has_state_at_rest = model.states().any(|state| !columns(&state).into_iter().any(changes));
        self.steps = run.steps();
        // These methods start from a very short step, and growing it would take a third of a short trial.
        let solver = model.solver();
        if matches!(solver.method, Method::Rk45 | Method::Tsit5 | Method::Dop853)
            && solver.first_step.is_none()
            && !self.controls.is_empty()
            && run.outcome() == Some(&Outcome::Completed)
            && self.steps > 0
        {
            self.first_step = Some((self.span.end - self.span.start).abs() / self.steps as f64);
        }
    }
}

/// How often a series goes from the lower third of its range to the upper third and back.
fn cycles(series: &[f64]) -> usize {
    let (low, high) =
        series.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| (low.min(value), high.max(value)));
    let third = (high - low) / 3.0;
    let outer = series.iter().filter(|&&value| value < low + third || value > high - third);
    let mut sides: Vec<bool> = outer.map(|&value| value > high - third).collect();
    sides.dedup();
    sides.len().saturating_sub(1) / 2
}

fn whole_of(variable: &Variable, run: &mut Propagator) -> Option<(String, Vec<f64>)> {
    let model = run.model().clone();
    let (key, _) = variable.key().rsplit_once('.').filter(|_| variable.width() < model.field(variable).width())?;
    Some((key.into(), run.get(&model.variable(key).ok()?)))
}

/// A radian for an angle, and for a vector or a part of one its length.
fn typical(model: &Model, variable: &Variable, whole: &[f64]) -> Option<f64> {
    let field = model.field(variable);
    if field.unit == "rad" {
        return Some(1.0);
    }
    (field.shape != Shape::Scalar).then(|| whole.iter().map(|part| part * part).sum::<f64>().sqrt())
}

/// The typed bounds of each part, inside those of the field.
fn ranges(entry: &Bounded, model: &Model, variable: &Variable, guess: &[f64]) -> Result<Vec<Range>, BadInput> {
    let field = model.field(variable);
    let typed = |bound: &Option<_>, none: f64| match bound {
        Some(bound) => parts(bound, guess.len(), |value| model.number_for(variable, value)),
        None => Ok(vec![none; guess.len()]),
    };
    let mut ranges = Vec::new();
    for ((mut min, max), guess) in
        typed(&entry.min, f64::NEG_INFINITY)?.into_iter().zip(typed(&entry.max, f64::INFINITY)?).zip(guess)
    {
        if min > max {
            return Err(entry.key.blame("its `min` is above its `max`"));
        }
        if let Some(above) = field.above.filter(|&above| min <= above && field.shape != Shape::Matrix) {
            min = (above + 1e-9 * (guess - above)).max(above.next_up());
        }
        let range = Range::new(min.max(field.at_least.unwrap_or(min)), max.min(field.at_most.unwrap_or(max)));
        if range.min > range.max {
            return Err(entry.key.blame("its bounds lie outside those of the field"));
        }
        ranges.push(range);
    }
    Ok(ranges)
}
