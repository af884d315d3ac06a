//! `[optimize]`: a search for the values and controls that meet the goals, and then an ordinary run of its solution.

mod compiler;
mod quantities;
mod request;
mod results;
mod setup;
mod solution;
mod trials;

use super::{Context, Kind, Next, Study};
use crate::Error;
use crate::job::describe::{pairs, shown, with_unit};
use crate::job::journal::Journal;
use crate::job::{Job, Prepared};
use crate::output::replace_file;
use crate::output::rows::Lines;
use crate::output::summary::{Status, Summary};
use crate::scenario::Plan;
use crate::scenario::document::rebase_paths;
use crate::scenario::key::{Form, Key};
use compiler::Compiler;
use request::Request;
use results::Answer;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use setup::Setup;
use solution::{Span, control_rows, scenario_text};
use std::cell::Cell;
use std::time::Instant;
use sunkeel_kernel::{BadInput, Model, Plugin, Propagator, Scenario};
use sunkeel_optimize::{Design, Outcome, Search};
use trials::{Record, Trials, advance};

const SECTION: &str = "optimize";
const SOLUTION: &str = "solution.toml";
const CONTROLS: &str = "controls.csv";
/// The checkpoint's part. Its number rises whenever [`Search`] changes, and an older search then starts again.
const PROGRESS: &str = "optimize.1";

pub(super) const KIND: Kind = Kind {
    section: Key::new(
        SECTION,
        Form::Table(request::KEYS),
        "Targeting and optimal control, then a run of the solution.",
    ),
    excludes: &["fit", "ensemble", "covariance", "steady", "linearize", "response"],
    read: |root, _, reader| {
        let request = Request::read(&root.section(SECTION)?, reader.epoch)?;
        Ok(Box::new(Optimization { request, scenario: Scenario::default(), plugins: Vec::new(), solved: None }))
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    search: Search,
    /// The trials so far. Their numbers tell the supervisor in which of them a module has crashed.
    runs: u64,
    seconds: f64,
    /// Once the search is over.
    outcome: Option<Outcome>,
}

struct Solved {
    setup: Setup,
    progress: Progress,
    /// As the run of `text` shows it.
    outcome: Outcome,
    span: Span,
    text: String,
}

struct Optimization {
    request: Request,
    /// The scenario and the modules, before the formulas are compiled.
    scenario: Scenario,
    plugins: Vec<Plugin>,
    solved: Option<Solved>,
}

/// A question that has been checked.
struct Question {
    compiler: Compiler,
    setup: Setup,
    /// A run of the scenario as it is typed.
    guess: Propagator,
    /// The scenario without `[optimize]`, and with paths that hold from any folder.
    root: toml::Table,
}

impl Optimization {
    fn question(&self, job: &Job, prepared: &Prepared) -> Result<Question, BadInput> {
        let plugins = self.plugins.iter().cloned().map(Plugin::reusing_instances).collect();
        let compiler = Compiler { plugins, supervision: job.supervision(0) };
        let (setup, guess) = Setup::new(&self.request, &self.scenario, &compiler)?;
        let mut root = prepared.document.root.clone();
        root.retain(|name, _| name != SECTION);
        rebase_paths(&mut root, &self.plugins, &self.scenario.folder);
        Ok(Question { compiler, setup, guess, root })
    }

    /// Reads the text of a solution as the command would, with the modules that this job has.
    fn read(&self, text: &str) -> Result<Scenario, BadInput> {
        let root: toml::Table = text.parse().map_err(|cause| BadInput::new(SECTION, cause))?;
        let (Plan { mut scenario, .. }, _) = Plan::read(&root, &self.scenario.folder, &super::sections(), super::read)?;
        scenario.modules.retain(|module| self.scenario.modules.iter().any(|known| known.name == module.name));
        Ok(scenario)
    }

    fn trials<'a>(&self, question: &'a Question, goes_on: &'a dyn Fn() -> bool) -> Result<Trials<'a>, BadInput> {
        let Question { compiler, setup, root, .. } = question;
        let guess = setup.guess();
        // Every varied key must have a place in the solution, which is better found out now than after the search.
        let scenario = self.read(&scenario_text(root, setup, &guess, setup.span)?)?;
        let trials = Trials::new(setup, scenario, compiler, goes_on)?;
        trials.check(&guess).map(|()| trials)
    }

    /// Writes a design into the scenario, and judges it by a run of that text alone.
    fn prove(&self, question: &Question, outcome: Outcome, text: &str, runs: u64) -> Result<Outcome, String> {
        let scenario = self.read(text).map_err(|bad| bad.to_string())?;
        let trials = Trials::new(&question.setup, scenario, &question.compiler, &|| true);
        let mut trials = trials.map_err(|bad| bad.to_string())?.without_variables();
        trials.runs = runs;
        outcome.proved_by(&question.setup.problem, &mut trials)
    }
}

/// Goes on with a search until it is over, or until `goes_on` is false.
fn search(
    progress: &mut Progress,
    setup: &Setup,
    trials: &mut Trials,
    journal: &mut Journal,
    goes_on: &dyn Fn(usize) -> bool,
    seconds: &dyn Fn() -> f64,
) -> Result<(), Error> {
    trials.runs = progress.runs.max(1);
    while progress.outcome.is_none() {
        let mut search = progress.search.clone();
        let step = search.step(&setup.problem, trials);
        // The trials that an interruption has cut short have misled this step, so it is dropped.
        if !goes_on(search.history().len()) {
            break;
        }
        let never_runs =
            |cause| Error::failed(format!("the optimiser cannot run the guess, or anything near it: {cause}"));
        *progress = Progress { search, runs: trials.runs, seconds: seconds(), outcome: step.map_err(never_runs)? };
        if journal.is_due() {
            journal.keep_part(PROGRESS, progress)?;
        }
    }
    journal.set_part(PROGRESS, progress);
    Ok(())
}

impl Study for Optimization {
    fn extend(&mut self, scenario: &mut Scenario, plugins: &mut Vec<Plugin>) -> Result<(), BadInput> {
        (self.scenario, self.plugins) = (scenario.clone(), plugins.clone());
        Ok(())
    }

    fn check(&self, job: &Job, prepared: &Prepared) -> Result<(), Error> {
        let checked = self.question(job, prepared).and_then(|question| self.trials(&question, &|| true).map(drop));
        checked.map_err(|bad| prepared.explain(&bad))
    }

    fn before_run(&mut self, context: &mut Context) -> Result<Next, Error> {
        let (began, prepared, on_progress) = (Instant::now(), context.prepared, context.on_progress);
        let mut progress: Progress = context.journal.part(PROGRESS)?.unwrap_or_default();
        let earlier_seconds = progress.seconds;
        let seconds = || earlier_seconds + began.elapsed().as_secs_f64();
        let (iterations, is_interrupted) = (Cell::new(progress.search.history().len() as f64), Cell::new(false));
        let goes_on = || {
            // The number of iterations is not known beforehand; most searches take some tens.
            is_interrupted.set(is_interrupted.get() || !on_progress(iterations.get() / (iterations.get() + 40.0)));
            !is_interrupted.get()
        };

        let mut question = self.question(context.job, prepared).map_err(|bad| prepared.explain(&bad))?;
        let (guess, mut record) = (&mut question.guess, Record::default());
        guess.set_row_times(question.setup.guess_times());
        guess.restart(1, &[], &[]).map_err(|bad| prepared.explain(&bad))?;
        if advance(guess, None, &mut record, &goes_on).is_err() {
            return Ok(Next::Interrupted);
        }
        question.setup.learn_from_guess(guess, &record.rows);

        let mut trials = self.trials(&question, &goes_on).map_err(|bad| prepared.explain(&bad))?;
        let after_iteration = |count: usize| {
            iterations.set(count as f64);
            goes_on()
        };
        search(&mut progress, &question.setup, &mut trials, context.journal, &after_iteration, &seconds)?;
        let Some(outcome) = progress.outcome.clone() else { return Ok(Next::Interrupted) };
        let unproved =
            |cause: String| Error::failed(format!("the optimiser's solution does not run as a scenario: {cause}"));
        let span = match trials.span(&outcome.design) {
            Err(_) if is_interrupted.get() => return Ok(Next::Interrupted),
            span => span.map_err(unproved)?,
        };
        let text = scenario_text(&question.root, &question.setup, &outcome.design, span)
            .map_err(|bad| prepared.explain(&bad))?;
        let outcome = self.prove(&question, outcome, &text, trials.runs).map_err(unproved)?;
        let scenario = self.read(&text).map_err(|bad| prepared.explain(&bad))?;
        progress.seconds = seconds();
        self.solved = Some(Solved { setup: question.setup, progress, outcome, span, text });
        Ok(Next::RunInstead(Box::new(scenario)))
    }

    fn after_run(&mut self, context: &mut Context, _: &mut Propagator, summary: &mut Summary) -> Result<(), Error> {
        let Some(Solved { setup, progress, outcome, span, text }) = &self.solved else { return Ok(()) };
        let write = |name: &str, bytes: &[u8]| {
            replace_file(&context.journal.work.join(name), true, |writer| writer.write_all(bytes))
        };
        write(SOLUTION, text.as_bytes())?;
        if !setup.controls.is_empty() {
            write(CONTROLS, &controls_table(setup, &outcome.design, *span).0)?;
        }
        let answer = Answer { request: &self.request, setup, outcome };
        let mut fields = answer.summary();
        if matches!(summary.status, Status::Failed | Status::Degraded) {
            fields["converged"] = false.into();
        }
        let history = progress.search.history();
        let effort = [
            ("iterations", json!(history.len())),
            ("runs", json!(progress.runs)),
            ("seconds", json!(progress.seconds)),
            ("history", json!(history)),
        ];
        fields.extend(effort.map(|(name, value)| (name.into(), value)));
        summary.more.insert(SECTION.into(), fields.into());
        let known = setup.units.iter().filter(|(_, unit)| unit != sunkeel_kernel::units::ANY_UNIT);
        summary.units.extend(known.map(|(key, unit)| (key.clone(), json!(unit))));
        summary.warnings.extend(answer.warning());
        if setup.objective.is_some() {
            summary.warnings.extend(setup.goals.iter().filter_map(quantities::Quantity::warning));
        }
        if let Some(message) = answer.failure().filter(|_| !context.journal.interrupted) {
            (summary.status, summary.message) = (Status::Failed, Some(message));
        }
        Ok(())
    }

    fn describe(&self, model: &Model, summary: &Summary) -> String {
        let (Some(Solved { setup, outcome, .. }), Some(fields)) = (&self.solved, summary.more.get(SECTION)) else {
            return String::new();
        };
        let answer = Answer { request: &self.request, setup, outcome };
        let verdict = if answer.has_converged() { answer.headline() } else { "no solution".into() };
        let values: Vec<(&String, &Value)> = fields["values"].as_object().into_iter().flatten().collect();
        let values = pairs(values.into_iter().map(|(key, value)| with_unit(model, key, shown(value))));
        format!("optimised in {} iterations: {verdict}; see {SOLUTION}\n{values}", fields["iterations"])
    }
}

fn controls_table(setup: &Setup, design: &Design, span: Span) -> Lines {
    let mut lines = Lines::default();
    lines.header(
        ["time"].into_iter().chain(setup.controls.iter().flat_map(|control| &control.part_keys).map(String::as_str)),
    );
    for row in control_rows(design, span) {
        for number in row {
            lines.number(number);
        }
        lines.end();
    }
    lines
}
