//! The objective and the goals, as values that a run can give.

use super::request::{GoalRequest, Typed, When};
use std::f64::consts::TAU;
use sunkeel_formulas::{is_formula, key_of, quote, replace_names};
use sunkeel_kernel::{BadInput, Model, Propagator, Scenario, Value, unknown};
use sunkeel_optimize::{Goal, Range};

/// What integration leaves of a part of a vector, or of an angle, that ought to be zero; as a share of the whole.
const ROUNDING: f64 = 1e-13;

#[derive(Clone)]
pub(super) struct Quantity {
    /// A key or a formula.
    pub text: Typed<String>,
    pub when: When,
    /// For an angle that wraps: its period, and the value that it is to be nearest to.
    wrap: Option<(f64, f64)>,
    /// Whether the user's value is the length of this vector.
    pub is_length: bool,
    /// Whether it is a square root that is to be zero, where it has no derivative.
    is_root_at_zero: bool,
}

impl Quantity {
    fn new(text: &Typed<String>, when: &When) -> Self {
        Self { text: text.clone(), when: when.clone(), wrap: None, is_length: false, is_root_at_zero: false }
    }

    pub fn objective(text: &Typed<String>, scenario: &Scenario) -> Self {
        let mut quantity = Self::new(text, &When::End);
        quantity.end_where_the_run_stops(scenario);
        quantity
    }

    /// A limit that is a formula is subtracted from the value.
    pub fn goal(request: &GoalRequest, scenario: &Scenario) -> Result<Self, BadInput> {
        let names = || scenario.events.iter().map(|event| event.name.as_str());
        if let When::Event(name) = &request.when.value
            && names().all(|known| known != name)
        {
            return Err(request.when.blame(unknown("event", name, names().chain(["end", "always"]))));
        }
        let mut quantity = Self::new(&request.value, &request.when.value);
        let limits = || request.at_least.iter().chain(&request.at_most);
        let is_zero = |limit: &Typed<Value>| match &limit.value {
            Value::Text(text) => sunkeel_kernel::units::any_quantity(text).is_ok_and(|(number, _)| number == 0.0),
            other => *other == Value::Number(0.0),
        };
        if let Some(limit) = limits().find(|limit| limit.value.is_formula()) {
            if limits().count() > 1 && !request.is_equality {
                return Err(limit.blame("with a formula as a limit, give `at_least` and `at_most` in two goals"));
            }
            quantity.text.value =
                format!("= ({}) - ({})", expression(&request.value.value), expression_of(&limit.value));
        } else if request.at_most.as_ref().is_some_and(is_zero) {
            match measured_vector(&request.value.value, scenario) {
                Some(vector) => (quantity.text.value, quantity.is_length) = (vector, true),
                None => quantity.is_root_at_zero = argument_of("sqrt", &request.value.value).is_some(),
            }
        }
        quantity.end_where_the_run_stops(scenario);
        Ok(quantity)
    }

    /// For a search that has an objective.
    pub fn warning(&self) -> Option<String> {
        self.is_root_at_zero.then(|| {
            format!(
                "the goal `{}` has no derivative at 0, so the search may have stopped short of the optimum; \
                 make each of its terms a goal",
                self.text.value
            )
        })
    }

    fn end_where_the_run_stops(&mut self, scenario: &Scenario) {
        if self.when == When::End && scenario.events.iter().any(|event| event.stop) {
            let formula = format!("= {}", expression(&self.text.value));
            let replaced = replace_names(&formula, |name| name.eq_ignore_ascii_case("time.end").then(|| "time".into()));
            if replaced != formula {
                self.text.value = replaced;
            }
        }
    }

    /// Its key once the formulas have been compiled.
    pub fn key(&self) -> String {
        if is_formula(&self.text.value) { key_of(&self.text.value) } else { self.text.value.clone() }
    }

    pub fn wrapped(&self, value: f64) -> f64 {
        self.wrap.map_or(value, |(period, middle)| value - period * ((value - middle) / period).round())
    }

    /// Reads the limits in the value's unit. `run` stands at its start, and has this quantity as a column.
    pub fn limits(&mut self, request: &GoalRequest, run: &mut Propagator) -> Result<Goal, BadInput> {
        let model = run.model().clone();
        let variable = model.variable(&self.key()).map_err(|cause| self.text.blame(cause))?;
        let (field, width) = (model.field(&variable), variable.width());
        let numbers = |limit: &Option<Typed<Value>>, none: f64| match limit {
            Some(limit) if limit.value.is_formula() => Ok(vec![0.0; width]),
            _ if self.is_length => Ok(vec![0.0; width]),
            Some(limit) => parts(limit, width, |value| value.number(&field.unit)),
            None => Ok(vec![none; width]),
        };
        let (lows, highs) = (numbers(&request.at_least, f64::NEG_INFINITY)?, numbers(&request.at_most, f64::INFINITY)?);
        let ranges: Vec<Range> = lows.into_iter().zip(highs).map(|(low, high)| Range::new(low, high)).collect();
        if ranges.iter().any(|range| range.min > range.max) {
            return Err(request.value.blame("its `at_least` is above its `at_most`"));
        }
        let middle = (ranges[0].min + ranges[0].max) / 2.0;
        self.wrap = (field.periodic && middle.is_finite()).then(|| (field.period.unwrap_or(TAU), middle));
        let mut goal = if self.when == When::Always { Goal::always(ranges) } else { Goal::once(ranges) };
        let is_angle = field.unit == "rad" && !is_formula(&self.text.value);
        let is_direction =
            self.is_length && [".body.e", ".body.i"].iter().any(|end| request.value.value.ends_with(end));
        goal.rounding =
            ROUNDING * if is_angle || is_direction { 1.0 } else { length_of_whole(&self.text.value, &model, run) };
        Ok(goal)
    }
}

/// A list with a number for each part, or one number for them all.
pub(super) fn parts(
    typed: &Typed<Value>,
    width: usize,
    number: impl Fn(&Value) -> Result<f64, String>,
) -> Result<Vec<f64>, BadInput> {
    let numbers = match &typed.value {
        Value::List(list) if list.len() == width && width > 1 => list.iter().map(number).collect(),
        Value::List(list) if width > 1 => Err(format!("expected one number or {width}, not {}", list.len())),
        single => number(single).map(|number| vec![number; width]),
    };
    numbers.map_err(|cause| typed.blame(cause))
}

/// A key or a formula, as a part of another formula.
fn expression(text: &str) -> String {
    text.trim().strip_prefix('=').map_or_else(|| quote(text), |formula| formula.trim().into())
}

fn expression_of(value: &Value) -> String {
    match value {
        Value::Text(text) if is_formula(text) => expression(text),
        Value::Text(quantity) => format!("'{quantity}'"),
        Value::List(parts) => format!("[{}]", parts.iter().map(expression_of).collect::<Vec<_>>().join(", ")),
        Value::Number(number) => format!("{number:e}"),
        Value::Flag(flag) => u8::from(*flag).to_string(),
    }
}

/// The argument, as a formula, if the text is a formula that is one call of this function.
fn argument_of(function: &str, text: &str) -> Option<String> {
    let formula = is_formula(text).then(|| expression(text))?;
    let inner = formula.strip_prefix(function)?.trim_start().strip_prefix('(')?.strip_suffix(')')?;
    let mut depths = inner.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some(*depth)
    });
    depths.all(|depth| depth >= 0).then(|| format!("= {inner}"))
}

/// The vector whose length a value is. A length has no derivative at zero, so such a goal is solved as that vector.
fn measured_vector(text: &str, scenario: &Scenario) -> Option<String> {
    if is_formula(text) {
        return argument_of("norm", text).or_else(|| argument_of("abs", text));
    }
    let state_of = |name: &str| {
        let entity = scenario.entities.iter().find(|entity| entity.name == name)?;
        let state = ["position", "velocity"].map(|field| quote(&format!("{name}.body.{field}")));
        entity.components.iter().any(|(component, _)| component == "body").then_some(state)
    };
    let words: Vec<&str> = text.split('.').collect();
    let [r, v] = state_of(words[0])?;
    Some(match words[1..] {
        ["body", "e"] => format!("= cross({v}, cross({r}, {v})) / environment.mu - unit({r})"),
        ["body", "i"] => format!("= unit(cross({r}, {v})) - [0, 0, 1]"),
        ["body", "speed"] => format!("= {v}"),
        ["body", "radius"] => format!("= {r}"),
        ["body", "distance_to", planet] => format!("= {r} - environment.{planet}_position"),
        ["to", other, "range"] => format!("= {r} - {}", state_of(other)?[0]),
        _ => return None,
    })
}

/// For a part of a vector, or a sum or difference of such parts, the length of the longest of those vectors at the start.
fn length_of_whole(text: &str, model: &Model, run: &mut Propagator) -> f64 {
    let mut longest = 0.0_f64;
    let operators = replace_names(&expression(text), |name| {
        let (whole, "x" | "y" | "z") = name.rsplit_once('.')? else { return None };
        let parts = run.get(&model.variable(whole).ok()?);
        longest = longest.max(parts.iter().map(|part| part * part).sum::<f64>().sqrt());
        Some(String::new())
    });
    if operators.chars().all(|c| c.is_whitespace() || "+-()".contains(c)) { longest } else { 0.0 }
}
