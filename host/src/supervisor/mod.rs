//! The supervisor. It loads no library: it starts a worker, watches its beacons, and when the worker crashes or hangs,
//! starts another that knows which call to leave out.

mod attribution;
mod link;
mod relay;
pub(crate) mod worker;

use crate::job::monitor::History;
use crate::job::{Checked, Finished, in_folder};
use crate::os::Scratch;
use crate::{Error, Installed, Request, Source, library, os};
use attribution::{Attribution, Death};
use link::{CALLEES, Memory, Shared, receive, send};
use relay::Relay;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use sunkeel_kernel::{FaultKind, Sighting};

/// The first argument of a worker.
pub(crate) const WORKER_ARGUMENT: &str = "--worker";
const ORDER: &str = "order";
const HISTORY: &str = "history";
const ANSWER: &str = "answer";
/// How long an interrupted worker has to save itself.
const GRACE: Duration = Duration::from_secs(3);
const LONGEST_POLL: Duration = Duration::from_millis(20);

/// A command that reaches [`cli::main`](crate::cli::main) in a new process.
#[derive(Clone, Debug)]
pub struct Launcher {
    pub program: PathBuf,
    /// These come before sunkeel's own.
    pub arguments: Vec<OsString>,
}

impl Launcher {
    /// For a program whose `main` is `cli::main`.
    pub fn this_program() -> Self {
        Self { program: std::env::current_exe().unwrap_or("sunkeel".into()), arguments: Vec::new() }
    }
}

#[derive(Serialize, Deserialize)]
enum Order {
    Run { work: PathBuf },
    Check,
    List { open: Option<String> },
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Ran(Finished),
    Checked(Checked),
    Listed(Vec<Installed>),
}

/// Does what `sunkeel run` does. `on_progress` is given the part that is done many times a second, on the calling thread,
/// and interrupts the run by returning false. Warnings, and whatever modules print, go to the standard error.
pub fn run_supervised(
    request: &Request,
    launcher: &Launcher,
    on_progress: &mut dyn FnMut(f64) -> bool,
) -> Result<Finished, Error> {
    let pinned = pin(request)?;
    in_folder(request, |folder| {
        match supervise(Order::Run { work: folder.work.clone() }, pinned, launcher, on_progress)? {
            Answer::Ran(finished) => Ok(finished),
            _ => Err(wrong_answer()),
        }
    })
}

/// Does what `sunkeel check` does.
pub fn check_supervised(request: &Request, launcher: &Launcher) -> Result<Checked, Error> {
    if let Answer::Checked(checked) = supervise(Order::Check, pin(request)?, launcher, &mut |_| true)? {
        Ok(checked)
    } else {
        Err(wrong_answer())
    }
}

/// The modules that a scenario in the current folder could enable, with `plugins` searched first.
pub fn list_modules(plugins: &[PathBuf], launcher: &Launcher) -> Result<Vec<Installed>, Error> {
    list_opening(None, plugins, launcher)
}

/// The same, with the full description of the Python file or FMU of this name.
pub(crate) fn list_opening(
    name: Option<&str>,
    plugins: &[PathBuf],
    launcher: &Launcher,
) -> Result<Vec<Installed>, Error> {
    let order = Order::List { open: name.map(Into::into) };
    let request =
        Request { plugins: plugins.into(), ..Request::new(Source::Text { path: PathBuf::new(), text: String::new() }) };
    if let Answer::Listed(modules) = supervise(order, request, launcher, &mut |_| true)? {
        Ok(modules)
    } else {
        Err(wrong_answer())
    }
}

fn wrong_answer() -> Error {
    Error::failed("the worker answered another question")
}

/// Reads the scenario once, so that every worker sees the same.
fn pin(request: &Request) -> Result<Request, Error> {
    Ok(Request {
        scenario: Source::Text { path: request.path().into(), text: request.text()?.into_owned() },
        ..request.clone()
    })
}

fn supervise(
    order: Order,
    request: Request,
    launcher: &Launcher,
    on_progress: &mut dyn FnMut(f64) -> bool,
) -> Result<Answer, Error> {
    let scratch = Scratch::new()?;
    let scratch = scratch.path();
    let candidates = library::candidates(&request.plugins, request.folder())?;
    let threads = request.thread_count();
    let paths = [request.path(), scratch].into_iter().chain(request.out.as_deref());
    if let Some(path) = paths
        .chain(request.plugins.iter().chain(&candidates).map(PathBuf::as_path))
        .find(|path| path.to_str().is_none())
    {
        return Err(Error::bad_input(format!("{}: this name is not UTF-8; rename it", path.display())));
    }
    send(&scratch.join(ORDER), &(order, request))?;
    let mut attribution = Attribution::new(History { candidates, ..History::default() });
    loop {
        send(&scratch.join(HISTORY), &attribution.history)?;
        let memory = Memory::create(scratch)?;
        let mut command = Command::new(&launcher.program);
        command.args(&launcher.arguments).arg(WORKER_ARGUMENT).arg(scratch).stdin(Stdio::piped());
        let cannot_start =
            |error| Error::failed(format!("cannot start the worker, {}: {error}", launcher.program.display()));
        // It is dropped after the worker, so that it passes on all that the worker has printed.
        let _relay = Relay::attach(&mut command).map_err(cannot_start)?;
        let mut worker =
            Worker { child: command.spawn().map_err(cannot_start)?, shared: memory.shared(), scratch, threads };
        drop(command);
        let _tie = os::adopt(&worker.child).map_err(cannot_start)?;
        let death = worker.watch(on_progress).map_err(Error::failed)?;
        if let Some(answer) = receive(&scratch.join(ANSWER)) {
            return answer;
        }
        if memory.shared().interrupted.load(Relaxed) != 0 {
            return Err(Error::failed("the run was interrupted; --resume goes on from its last checkpoint"));
        }
        attribution.explain(death)?;
    }
}

struct Worker<'a> {
    child: Child,
    shared: &'a Shared,
    scratch: &'a Path,
    threads: usize,
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Worker<'_> {
    fn sightings(&self) -> impl Iterator<Item = Option<Sighting>> {
        self.shared.beacons[..self.threads].iter().map(|beacon| beacon.look())
    }

    fn death(&self, kind: FaultKind, cause: Option<String>, sightings: Vec<Sighting>) -> Death {
        let mut beacons = self.shared.beacons[..self.threads].iter();
        let function =
            beacons.find(|beacon| beacon.look().as_slice() == sightings).and_then(|beacon| beacon.function());
        let callees = receive(&self.scratch.join(CALLEES)).unwrap_or_default();
        let on_stack = (self.shared.culprit.load(Relaxed) as usize).checked_sub(1);
        let (phase, saved) = (self.shared.phase(), self.shared.saved.load(Relaxed));
        Death { kind, cause, function, phase, callees, sightings, on_stack, saved, progress: self.progress() }
    }

    fn progress(&self) -> f64 {
        f64::from_bits(self.shared.progress.load(Relaxed))
    }

    /// Waits until the worker has ended, or must be. If it has left an answer, the result means nothing.
    fn watch(&mut self, on_progress: &mut dyn FnMut(f64) -> bool) -> std::io::Result<Death> {
        let (began, mut interrupted) = (Instant::now(), None);
        // For each thread, the call that it is in, and for how long. Counting our own waits, and not the clock, means that a
        // machine that was suspended does not look like a hang.
        let mut calls = vec![(None, Duration::ZERO); self.threads];
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(self.death(
                    FaultKind::Crash,
                    os::cause_of_death(status),
                    self.sightings().flatten().collect(),
                ));
            }
            let pause = (began.elapsed() / 16).clamp(Duration::from_micros(200), LONGEST_POLL);
            std::thread::sleep(pause);
            if !on_progress(self.progress()) {
                self.shared.interrupted.store(1, Relaxed);
                interrupted.get_or_insert_with(Instant::now);
            }
            if interrupted.is_some_and(|since| since.elapsed() > GRACE) {
                return Ok(self.death(FaultKind::Hang, None, Vec::new()));
            }
            let phase = self.shared.phase();
            for (call, now) in calls.iter_mut().zip(self.sightings()) {
                let now = now.map(|sighting| (phase, sighting));
                *call = (now, if now == call.0 { call.1 + pause } else { Duration::ZERO });
                let Some((_, sighting)) = now.filter(|_| call.1 >= LONGEST_POLL) else { continue };
                let death = self.death(FaultKind::Hang, None, vec![sighting]);
                let longest = || death.callees.iter().map(|callee| callee.timeout).fold(0.0, f64::max);
                let timeout = sighting
                    .plugin
                    .and_then(|plugin| death.callees.get(plugin))
                    .map_or_else(longest, |callee| callee.timeout);
                if call.1.as_secs_f64() > timeout {
                    return Ok(Death {
                        cause: Some(format!("one call took longer than its timeout of {timeout} s")),
                        ..death
                    });
                }
            }
        }
    }
}
