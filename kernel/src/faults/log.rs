//! The record of what was propagated without which module.

use crate::Model;
use crate::evaluate::{Cause, GroupId};
use crate::snapshot::v2;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A group that fails more often than this has its later failures merged into one, so that memory stays bounded.
const SPANS_PER_GROUP: usize = 100;

/// How a module failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// It said so.
    Error,
    /// It panicked.
    Panic,
    /// An output was NaN or infinite.
    NonFinite,
    /// It took its process down.
    Crash,
    /// It did not return in time.
    Hang,
}

impl FaultKind {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        ["error", "panic", "non_finite", "crash", "hang"][self as usize]
    }
}

/// A span of the run in which a module contributed zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// The module's name.
    pub module: String,
    /// Those that went without it.
    pub entities: Vec<String>,
    /// How it failed.
    pub kind: FaultKind,
    /// When it was first left out, in s.
    pub from: f64,
    /// When it came back, or the run ended. Equal to `from` if only a record or an update was lost.
    pub until: f64,
    /// The first cause.
    pub message: String,
}

impl Fault {
    /// A fault of a whole module.
    pub fn new(module: &str, kind: FaultKind, from: f64, until: f64, message: &str) -> Self {
        Self { module: module.into(), entities: Vec::new(), kind, from, until, message: message.into() }
    }
}

#[derive(Clone, Debug)]
struct Outage {
    from: f64,
    until: f64,
    cause: Cause,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FaultLog {
    groups: BTreeMap<GroupId, Vec<Outage>>,
    /// Modules that are lost for good, and since when.
    modules: BTreeMap<usize, (f64, Cause)>,
}

impl FaultLog {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.modules.is_empty()
    }

    pub fn note_outage(&mut self, group: GroupId, cause: &Cause, from: f64, until: f64) {
        let outages = self.groups.entry(group).or_default();
        let full = outages.len() >= SPANS_PER_GROUP;
        match outages.last_mut() {
            // Failures at single instants, as in recording, repeat at every row and are one fault too.
            Some(last)
                if full
                    || last.cause.kind == cause.kind
                        && (last.until == from || from == until && last.cause == *cause) =>
            {
                last.until = until
            }
            _ => outages.push(Outage { from, until, cause: cause.clone() }),
        }
    }

    pub fn has_outages(&self, group: GroupId) -> bool {
        self.groups.contains_key(&group)
    }

    /// Notes for a group the later outages that another log has for `other_group`.
    pub fn append(&mut self, group: GroupId, other: &Self, other_group: GroupId) {
        for Outage { from, until, cause } in other.groups.get(&other_group).into_iter().flatten() {
            self.note_outage(group, cause, *from, *until);
        }
    }

    pub fn lose(&mut self, module: usize, cause: &Cause, time: f64) {
        self.modules.entry(module).or_insert_with(|| (time, cause.clone()));
    }

    pub fn save(&self, model: &Model) -> (Vec<v2::Outage>, Vec<v2::LostModule>) {
        let outages = self.groups.iter().flat_map(|(&group, outages)| {
            outages.iter().map(move |outage| v2::Outage {
                group: v2::Group::of(model, group),
                from: outage.from,
                until: outage.until,
                cause: (&outage.cause).into(),
            })
        });
        let lost = self.modules.iter().map(|(&module, (from, cause))| v2::LostModule {
            module: model.modules[module].name().into(),
            from: *from,
            cause: cause.into(),
        });
        (outages.collect(), lost.collect())
    }

    /// `None` if they are of another model.
    pub fn restore(model: &Model, outages: &[v2::Outage], lost: &[v2::LostModule]) -> Option<Self> {
        let mut log = Self::default();
        for outage in outages {
            let restored = Outage { from: outage.from, until: outage.until, cause: (&outage.cause).into() };
            log.groups.entry(outage.group.find(model)?).or_default().push(restored);
        }
        for lost in lost {
            let module = model.modules.iter().position(|module| module.name() == lost.module)?;
            log.modules.insert(module, (lost.from, (&lost.cause).into()));
        }
        Some(log)
    }

    /// The modules that are lost for good.
    pub fn lost(&self) -> impl Iterator<Item = (usize, Cause)> {
        self.modules.iter().map(|(&module, (_, cause))| (module, cause.clone()))
    }

    /// In order of time, with groups that failed alike merged.
    pub fn faults(&self, model: &Model, now: f64) -> Vec<Fault> {
        let mut merged = BTreeMap::<_, (Fault, Vec<u32>)>::new();
        let mut add = |module: usize, from: f64, until: f64, cause: &Cause, entities: &[u32]| {
            let fault =
                || (Fault::new(model.modules[module].name(), cause.kind, from, until, &cause.message), Vec::new());
            merged
                .entry((module, cause.kind, from.to_bits(), until.to_bits()))
                .or_insert_with(fault)
                .1
                .extend(entities);
        };
        for (&(system, group), outages) in &self.groups {
            let system = &model.systems[system];
            outages.iter().for_each(|outage| {
                add(system.module, outage.from, outage.until, &outage.cause, system.entities_of(group))
            });
        }
        for (&module, (from, cause)) in &self.modules {
            add(module, *from, now, cause, &[]);
            model
                .systems
                .iter()
                .filter(|system| system.module == module)
                .for_each(|system| add(module, *from, now, cause, &system.entities));
        }
        let named = merged.into_values().map(|(fault, mut entities)| {
            entities.sort_unstable();
            entities.dedup();
            Fault {
                entities: entities.iter().map(|&entity| model.entities()[entity as usize].clone()).collect(),
                ..fault
            }
        });
        let mut faults: Vec<Fault> = named.collect();
        faults.sort_by(|a, b| (a.from * model.direction()).total_cmp(&(b.from * model.direction())));
        faults
    }
}
