//! A design, written into the scenario and into `controls.csv`.

use super::setup::Setup;
use crate::scenario::document::entry;
use std::fmt::Write;
use sunkeel_kernel::BadInput;
use sunkeel_optimize::{Design, Table};
use toml::Value;

/// The first and the last time of a run.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn time(self, share: f64) -> f64 {
        if share == 1.0 { self.end } else { self.start + share * (self.end - self.start) }
    }

    pub fn share(self, time: f64) -> f64 {
        if self.start == self.end { 1.0 } else { (time - self.start) / (self.end - self.start) }
    }

    /// The row of a control's table that is this row of its input, where times must rise; and the reverse.
    pub fn row(self, row: usize, rows: usize) -> usize {
        if self.end < self.start { rows - 1 - row } else { row }
    }
}

fn toml_value(numbers: &[f64]) -> Value {
    if let [number] = numbers { Value::Float(*number) } else { numbers.to_vec().into() }
}

fn has_formula(value: &Value) -> bool {
    value.as_str().is_some_and(sunkeel_formulas::is_formula)
        || value.as_array().is_some_and(|list| list.iter().any(has_formula))
}

/// What the scenario has under a key, if anything.
fn typed(root: &toml::Table, key: &str) -> Option<Value> {
    entry(&mut root.clone(), key).ok().filter(|value| !value.is_table()).cloned()
}

/// The scenario `root`, which has no `[optimize]`, as text with a design in it.
pub(super) fn scenario_text(
    root: &toml::Table,
    setup: &Setup,
    design: &Design,
    span: Span,
) -> Result<String, BadInput> {
    let mut root = root.clone();
    let mut numbers = &design.numbers[..];
    for varied in &setup.varied {
        let (key, blame) =
            (&varied.key.value, |cause| varied.key.blame(format!("it cannot be written into a scenario: {cause}")));
        // A vector that was left to its default must be written whole before it has parts.
        if let Some((whole, start)) = &varied.whole
            && !typed(&root, whole).is_some_and(|value| value.is_array())
        {
            *entry(&mut root, whole).map_err(blame)? = toml_value(start);
        }
        *entry(&mut root, key).map_err(blame)? = toml_value(numbers.split_off(..varied.width).unwrap_or_default());
    }
    if let Some(step) = setup.first_step {
        let key = "solver.first_step";
        *entry(&mut root, key).map_err(|cause| BadInput::new(key, cause))? = Value::Float(step);
    }
    let mut tables = String::new();
    for (control, table) in setup.controls.iter().zip(&design.tables) {
        if let Some(inputs) = root.get_mut("inputs").and_then(Value::as_table_mut) {
            inputs.retain(|name, _| !control.replaces.iter().any(|replaced| replaced == name));
        }
        if typed(&root, &control.key.value).is_some_and(|value| has_formula(&value)) {
            *entry(&mut root, &control.key.value).map_err(|cause| control.key.blame(cause))? = toml_value(table.row(0));
        }
        let _ = write!(
            tables,
            "\n[inputs.{}]\ndrives = {}\npoints = [\n",
            control.input,
            Value::from(&control.key.value[..])
        );
        for row in (0..table.times.len()).map(|row| span.row(row, table.times.len())) {
            let _ = writeln!(
                tables,
                "    [{}, {}],",
                Value::Float(span.time(table.times[row])),
                toml_value(table.row(row))
            );
        }
        tables.push_str("]\n");
    }
    Ok(format!("{root}{tables}"))
}

/// The rows of `controls.csv`: the time and every control, at each time at which one of them has a row.
pub(super) fn control_rows(design: &Design, span: Span) -> Vec<Vec<f64>> {
    let mut times: Vec<f64> = design.tables.iter().flat_map(|table| table.times.clone()).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();
    let mut rows = Vec::new();
    for time in times {
        let before = |table: &Table| match table.jumps().find(|&row| table.times[row] == time) {
            Some(row) => table.row(row).to_vec(),
            None => table.at(time),
        };
        rows.push(std::iter::once(span.time(time)).chain(design.tables.iter().flat_map(before)).collect());
        rows.push(
            std::iter::once(span.time(time)).chain(design.tables.iter().flat_map(|table| table.at(time))).collect(),
        );
    }
    rows.dedup();
    rows
}
