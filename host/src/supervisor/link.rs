//! What a supervisor and its worker share: a private folder, and a page of memory in it.
#![allow(unsafe_code)]

use crate::Error;
use crate::job::monitor::{Callee, Monitor, Phase};
use crate::output::replace_file;
use crate::request::MAX_THREADS;
use memmap2::MmapMut;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use sunkeel_kernel::Beacon;

const MEMORY: &str = "memory";
pub(super) const CALLEES: &str = "callees";

pub(super) fn send(path: &Path, message: &impl Serialize) -> Result<(), Error> {
    replace_file(path, false, |mut writer| {
        rmp_serde::encode::write_named(&mut writer, message).map_err(std::io::Error::other)
    })
}

pub(super) fn receive<T: DeserializeOwned>(path: &Path) -> Option<T> {
    rmp_serde::from_slice(&fs::read(path).ok()?).ok()
}

/// All zeros when a worker starts.
#[repr(C)]
pub(super) struct Shared {
    /// Set by the supervisor.
    pub interrupted: AtomicU64,
    phase: AtomicU64,
    /// The bits of the part of the run that is done.
    pub progress: AtomicU64,
    /// The members before this one are saved.
    pub saved: AtomicU64,
    /// 1 plus the library file that was on the stack of a crash.
    pub culprit: AtomicU64,
    pub beacons: [Beacon; MAX_THREADS],
}

impl Shared {
    pub fn phase(&self) -> Phase {
        [Phase::Loading, Phase::Running, Phase::Trials][self.phase.load(Relaxed) as usize % 3]
    }
}

pub(super) struct Memory(MmapMut);

impl Memory {
    /// The zeros are really written, so that a full disk is an error now and not a bus error later.
    pub fn create(scratch: &Path) -> Result<Self, Error> {
        let path = scratch.join(MEMORY);
        File::create(&path)
            .and_then(|mut file| file.write_all(&vec![0; size_of::<Shared>()]))
            .map_err(Error::writing(&path))?;
        Self::open(scratch)
    }

    fn open(scratch: &Path) -> Result<Self, Error> {
        let path = scratch.join(MEMORY);
        // SAFETY: the file is private to the two processes, which touch it only through atomics.
        let map =
            OpenOptions::new().read(true).write(true).open(&path).and_then(|file| unsafe { MmapMut::map_mut(&file) });
        let map = map.map_err(Error::writing(&path))?;
        if map.len() == size_of::<Shared>() {
            Ok(Self(map))
        } else {
            Err(Error::failed("the worker is not the same program as its supervisor"))
        }
    }

    pub fn shared(&self) -> &Shared {
        // SAFETY: the map has the struct's size and a page's alignment, and any bits are valid atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// The worker's end.
pub(crate) struct Link {
    pub(super) shared: &'static Shared,
    scratch: PathBuf,
}

impl Link {
    pub(super) fn open(scratch: &Path) -> Result<Self, Error> {
        Ok(Self { shared: Box::leak(Box::new(Memory::open(scratch)?)).shared(), scratch: scratch.into() })
    }
}

impl Monitor for Link {
    fn beacon(&self, thread: usize) -> &'static Beacon {
        &self.shared.beacons[thread]
    }

    fn announce(&self, phase: Phase, callees: Vec<Callee>) -> Result<(), Error> {
        send(&self.scratch.join(CALLEES), &callees).map(|()| self.enter(phase))
    }

    fn enter(&self, phase: Phase) {
        self.shared.phase.store(phase as u64, Relaxed);
    }

    fn note_saved(&self, members: u64) {
        self.shared.saved.store(members, Relaxed);
    }
}
