//! The work of one process: prepare a scenario, run it, and write its results.

mod describe;
mod driver;
mod identity;
mod journal;
pub(crate) mod monitor;
mod preparation;
mod provenance;
mod single;
mod stepped;
pub(crate) mod studies;

pub use preparation::Prepared;
pub use stepped::Stepped;

use crate::os::Scratch;
use crate::output::folder::Folder;
use crate::{Error, Installed, Request, library};
use driver::{Driver, Stand};
use monitor::{History, Monitor, Phase};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::{Path, PathBuf};
use sunkeel_kernel::{Plugin, Propagator, Supervision};

/// A run that has written its results, even if it did not reach its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finished {
    /// The command's exit status: 0, 1 or 3.
    pub status: u8,
    /// The folder of results.
    pub out: PathBuf,
    /// The short result that the command prints.
    pub text: String,
    /// What the command says on its standard error at the end: the faults, and why the run failed.
    pub complaints: Vec<String>,
    /// Whether it was stopped from outside, and can be resumed.
    pub interrupted: bool,
}

/// A scenario that is valid.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checked {
    /// What `sunkeel check` prints.
    pub text: String,
    /// Every data file that it names.
    pub files: Vec<PathBuf>,
    /// The modules that would run.
    pub modules: Vec<Installed>,
    /// The key and the width of each state field.
    pub states: Vec<(String, usize)>,
    /// The ensemble's members, if there is one.
    pub members: Option<Range<u64>>,
    /// Its tables, with the overrides in them.
    pub scenario: toml::Table,
}

/// How a caller takes part in a run in its own process.
#[non_exhaustive]
pub struct Hooks<'a> {
    /// Modules of the caller's own. They come before any library.
    pub plugins: Vec<Plugin>,
    /// Is given the part of the run that is done, many times a second and from any thread. False interrupts the run.
    pub on_progress: &'a (dyn Fn(f64) -> bool + Sync),
    /// Is given each warning when it comes up. All of them are in the summary too.
    pub on_warning: &'a (dyn Fn(&str) + Sync),
    /// May add observers and handlers before the first step. Not called for an ensemble, or for the trials of a fit.
    pub on_start: Box<dyn FnOnce(&mut Propagator) + 'a>,
}

impl Default for Hooks<'_> {
    fn default() -> Self {
        Self { plugins: Vec::new(), on_progress: &|_| true, on_warning: &|_| (), on_start: Box::new(|_| ()) }
    }
}

/// A request, and the surroundings in which it is carried out.
pub(crate) struct Job<'a> {
    pub request: &'a Request,
    pub history: &'a History,
    /// A private folder, which outlives a worker.
    pub scratch: &'a Path,
    /// `None` without a supervisor.
    pub monitor: Option<&'a dyn Monitor>,
}

impl Job<'_> {
    fn supervision(&self, thread: usize) -> Supervision {
        let beacon = self.monitor.map(|monitor| monitor.beacon(thread));
        Supervision { beacon, casualties: self.history.skipped_calls.clone() }
    }

    fn enter(&self, phase: Phase) {
        self.monitor.inspect(|monitor| monitor.enter(phase));
    }
}

fn unsupervised<T>(request: &Request, work: impl FnOnce(&Job) -> Result<T, Error>) -> Result<T, Error> {
    let history =
        History { candidates: library::candidates(&request.plugins, request.folder())?, ..History::default() };
    work(&Job { request, history: &history, scratch: Scratch::new()?.path(), monitor: None })
}

/// Reads a scenario, loads the libraries into this process and compiles the model. `plugins` come before any library.
pub fn prepare(request: &Request, plugins: Vec<Plugin>) -> Result<Prepared, Error> {
    unsupervised(request, |job| Prepared::new(job, plugins))
}

/// Does what `sunkeel run` does, in this process. A module that crashes or hangs takes the process with it.
pub fn run_in_process(request: &Request, hooks: Hooks) -> Result<Finished, Error> {
    in_folder(request, |folder| unsupervised(request, |job| run(job, &folder.work, hooks)))
}

/// Does what `sunkeel check` does, in this process and without its warnings. `plugins` come before any library.
pub fn check_in_process(request: &Request, plugins: Vec<Plugin>) -> Result<Checked, Error> {
    unsupervised(request, |job| check(job, plugins, &|_| ()))
}

/// Owns the folder of results while `work` writes, and then puts the results in their place.
pub(crate) fn in_folder(
    request: &Request,
    work: impl FnOnce(&Folder) -> Result<Finished, Error>,
) -> Result<Finished, Error> {
    let folder = Folder::claim(request)?;
    match work(&folder) {
        Ok(finished) => hand_over(&folder, finished),
        Err(error) => {
            folder.abandon();
            Err(error)
        }
    }
}

fn hand_over(folder: &Folder, mut finished: Finished) -> Result<Finished, Error> {
    if !finished.interrupted {
        folder.publish()?;
        finished.out.clone_from(&folder.out);
    }
    finished.text += &format!("results in {}\n", finished.out.display());
    Ok(finished)
}

pub(crate) fn run(job: &Job, work: &Path, hooks: Hooks) -> Result<Finished, Error> {
    let Hooks { plugins, on_progress, on_warning, on_start } = hooks;
    let prepared = Prepared::new(job, plugins)?;
    prepared.model.check_length().map_err(|bad| prepared.explain(&bad))?;
    let mut driver = Driver::new(job, prepared, work)?;
    driver.prepared.warnings.iter().for_each(|warning| on_warning(warning));
    let summary = match driver.begin(job, on_progress)? {
        Stand::Over(summary) => *summary,
        Stand::Running(mut run) => {
            let threads = if job.history.is_restart { 1 } else { job.request.thread_count() };
            run.propagator.allow_threads(threads);
            if !job.history.no_batches {
                run.propagator.allow_parts((0..threads).map(|thread| job.supervision(thread)).collect());
            }
            on_start(&mut run.propagator);
            let mut warned = 0;
            run.advance(&mut driver.journal, u64::MAX, None, &mut |propagator| {
                propagator.warnings()[warned..].iter().for_each(|warning| on_warning(warning));
                warned = propagator.warnings().len();
                on_progress(propagator.progress())
            })?;
            driver.journal.warned = warned;
            driver.conclude(job, *run, on_progress)?
        }
    };
    driver.deliver(summary, on_warning)
}

/// Validates all that a run would before its first step.
pub(crate) fn check(job: &Job, plugins: Vec<Plugin>, on_warning: &dyn Fn(&str)) -> Result<Checked, Error> {
    let prepared = Prepared::new(job, plugins)?;
    prepared.model.check_length().map_err(|bad| prepared.explain(&bad))?;
    let mut propagator = Propagator::unstarted(prepared.model.clone(), job.supervision(0));
    // The members of an ensemble may all be sound where the scenario's own values are not.
    if let (Err(bad), None) = (propagator.restart(0, &[], &[]), &prepared.members) {
        return Err(prepared.explain(&bad));
    }
    prepared.studies.iter().try_for_each(|study| study.check(job, &prepared))?;
    let lost = prepared
        .faults(&propagator)
        .into_iter()
        .map(|fault| format!("the module `{}` would contribute zero: {}", fault.module, fault.message));
    prepared.warnings.iter().cloned().chain(lost).for_each(|warning| on_warning(&warning));
    Ok(Checked {
        text: describe::outline(&prepared),
        files: prepared.data_files(),
        modules: prepared.modules().cloned().collect(),
        states: prepared.model.states().map(|state| (state.key().into(), state.width())).collect(),
        members: prepared.members,
        scenario: prepared.document.root,
    })
}
