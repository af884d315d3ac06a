//! `[solver]`.

use super::key::{Form, Key};
use super::section::Section;
use sunkeel_kernel::{BadInput, Method, Solver};

pub(super) const KEYS: &[Key] = &[
    Key::new("method", Form::Method, "euler and rk4 (the default) take fixed steps."),
    Key::new("dt", Form::Quantity, "The step of a fixed method. [s]"),
    Key::new("micro_steps", Form::Whole(1), "Equal sub-steps inside each fixed step."),
    Key::new("rtol", Form::Quantity, "The relative tolerance of an adaptive method; 1e-8 if left out."),
    Key::new(
        "atol",
        Form::Either(&[Form::Quantity, Form::ByKey]),
        "The absolute tolerance, in each state's SI unit; 1e-10 if left out. Or a table of them by key, with a `default`.",
    ),
    Key::new("first_step", Form::Quantity, "The first step that an adaptive method tries. [s]"),
    Key::new("max_step", Form::Quantity, "The longest step of an adaptive method. [s]"),
    Key::new("max_steps", Form::Whole(1), "A run that needs more steps fails."),
];

pub(super) fn read(section: &Section) -> Result<Solver, BadInput> {
    let section = section.only(KEYS)?;
    let mut solver = Solver::default();
    if let Some(node) = section.get("method") {
        let names: Vec<&str> = Method::all().iter().map(|method| method.name()).collect();
        solver.method = Method::all()[node.choice(&names)?];
    }
    solver.dt = section.optional("dt", |node| node.number("s"))?;
    solver.micro_steps =
        section.optional("micro_steps", |node| node.count(1))?.map_or(solver.micro_steps, |count| count as usize);
    solver.rtol = section.optional("rtol", |node| node.number(""))?.unwrap_or(solver.rtol);
    match section.get("atol") {
        Some(table) if table.value.is_table() => {
            for (key, node) in table.section()?.flattened(|_| false) {
                match key.as_str() {
                    "default" => solver.atol = node.number("")?,
                    _ => solver.atol_by_key.push((key, node.value()?)),
                }
            }
        }
        Some(node) => solver.atol = node.number("")?,
        None => {}
    }
    solver.first_step = section.optional("first_step", |node| node.number("s"))?;
    solver.max_step = section.optional("max_step", |node| node.number("s"))?;
    solver.max_steps = section.optional("max_steps", |node| node.count(1))?;
    Ok(solver)
}
