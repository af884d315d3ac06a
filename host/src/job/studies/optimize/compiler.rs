//! Compiles the changed scenarios that the optimiser runs.

use super::request::Typed;
use crate::scenario::burns;
use sunkeel_formulas::{is_formula, lower};
use sunkeel_kernel::{BadInput, Model, Output, Plugin, Propagator, Rows, Scenario, Supervision};

#[derive(Clone)]
pub(super) struct Compiler {
    /// Without the module of formulas.
    pub plugins: Vec<Plugin>,
    pub supervision: Supervision,
}

/// A scenario with its formulas compiled. Its inputs and its sensitivities can still be changed.
#[derive(Clone)]
pub(super) struct Observed {
    pub scenario: Scenario,
    compiler: Compiler,
}

impl Compiler {
    /// A scenario that records nothing, but can give these keys and formulas. The events at the positions `sampled` give
    /// them too, each text once and in this order.
    pub fn observe(
        &self,
        mut scenario: Scenario,
        texts: &[&Typed<String>],
        sampled: &[usize],
    ) -> Result<Observed, BadInput> {
        let mut distinct: Vec<&Typed<String>> = Vec::new();
        for text in texts {
            if distinct.iter().all(|other| other.value != text.value) {
                distinct.push(text);
            }
        }
        scenario.sensitivity.clear();
        scenario.output = Output::default();
        scenario.output.rows = Rows::None;
        scenario.output.columns = distinct.iter().map(|text| text.value.clone()).collect();
        for &event in sampled {
            scenario.events[event].samples.clone_from(&scenario.output.columns);
        }
        let mut compiler = self.clone();
        let unchanged = scenario.clone();
        match lower(&mut scenario, &self.plugins) {
            Ok(formulas) => compiler.plugins.extend(formulas),
            Err(bad) => {
                let fails_alone = |text: &Typed<String>| {
                    let mut scenario = unchanged.clone();
                    scenario.events.iter_mut().for_each(|event| event.samples.clear());
                    scenario.output.columns = vec![text.value.clone()];
                    let bad = lower(&mut scenario, &self.plugins).err().filter(|bad| bad.key.starts_with("output"))?;
                    Some(text.blame(bad.cause))
                };
                return Err(distinct
                    .into_iter()
                    .filter(|text| is_formula(&text.value))
                    .find_map(fails_alone)
                    .unwrap_or(bad));
            }
        }
        burns::connect(&mut scenario, &compiler.plugins)?;
        Ok(Observed { scenario, compiler })
    }
}

impl Observed {
    /// A run that must be restarted.
    pub fn compile(&self) -> Result<Propagator, BadInput> {
        let Compiler { plugins, supervision } = &self.compiler;
        let model = crate::os::keeping_float_mode(|| Model::supervised(&self.scenario, plugins, supervision))?;
        Ok(Propagator::unstarted(model, supervision.clone()))
    }

    /// As [`Observed::compile`] with no sensitivities, from a model that has them.
    pub fn without_sensitivities(&self, model: &Model) -> Propagator {
        Propagator::unstarted(model.without_sensitivities(), self.compiler.supervision.clone())
    }

    /// A run that stands at its start. An error in a column blames the one of `texts` that it came from.
    pub fn start(&self, texts: &[&Typed<String>]) -> Result<Propagator, BadInput> {
        let fails_alone = |text: &&Typed<String>| {
            let mut alone = self.clone();
            alone.scenario.output.columns = vec![text.value.clone()];
            Some(text.blame(alone.compile().err()?.cause))
        };
        let mut run = self.compile().map_err(|bad| match bad.key.starts_with("output") {
            true => texts.iter().filter(|text| !is_formula(&text.value)).find_map(fails_alone).unwrap_or(bad),
            false => bad,
        })?;
        run.restart(0, &[], &[]).map(|()| run)
    }
}
