//! The functions whose roots are events, with their values and sides at the committed state.
//!
//! They are numbered: the modules' switches first, and then the scenario's watches, each a watched value less its level.

use super::Correspondence;
use crate::Direction;
use crate::error::Halt;
use crate::evaluate::{Dynamics, Equations, GroupId, Task, Workspace};
use crate::model::{Model, Slot, Watch};
use crate::plugin::Role;
use crate::run::Run;
use crate::snapshot::v2;
use crate::value::wrap;

/// The side of its level that a watched value is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    /// It is at its level, and takes the side that it goes to without crossing.
    Undecided,
    Below,
    Above,
    /// It counts as on that side, but is exactly at its level.
    JustBelow,
    JustAbove,
}

impl Side {
    pub fn of(value: f64) -> Self {
        match value {
            _ if value > 0.0 => Self::Above,
            _ if value < 0.0 => Self::Below,
            _ => Self::Undecided,
        }
    }

    pub fn sign(self) -> f64 {
        match self {
            Self::Undecided => 0.0,
            Self::Below | Self::JustBelow => -1.0,
            Self::Above | Self::JustAbove => 1.0,
        }
    }

    /// Exactly at the level, on the side of this sign.
    pub fn just(sign: f64) -> Self {
        if sign > 0.0 { Self::JustAbove } else { Self::JustBelow }
    }

    pub fn is_just(self) -> bool {
        matches!(self, Self::JustBelow | Self::JustAbove)
    }

    /// Whether a value has left this side. Reaching the level counts, unless it was there already.
    pub fn is_left_by(self, value: f64) -> bool {
        value * self.sign() < 0.0 || value == 0.0 && matches!(self, Self::Below | Self::Above)
    }

    /// The side of a value that has left this one.
    pub fn after(self, value: f64) -> Self {
        if value == 0.0 { Self::just(-self.sign()) } else { Self::of(value) }
    }
}

/// One switch of one system, for all its groups.
#[derive(Clone, Copy)]
pub(super) struct SwitchColumn {
    pub system: usize,
    pub column: usize,
    /// The number of its first group's function.
    pub first: usize,
}

/// The switches that the run follows: either its boundaries, or the others.
pub(super) fn switch_columns(model: &Model, are_boundaries: bool) -> (Vec<SwitchColumn>, usize) {
    let (mut columns, mut count) = (Vec::new(), 0);
    for (index, system) in model.systems.iter().enumerate().filter(|(_, system)| !system.has(Role::Start)) {
        let described = model.described(system);
        for (column, name) in described.switches.iter().enumerate() {
            if described.on.boundaries.iter().any(|boundary| boundary.switch == *name) == are_boundaries {
                columns.push(SwitchColumn { system: index, column, first: count });
                count += system.groups;
            }
        }
    }
    (columns, count)
}

/// The group and the column of the switch of this number.
pub(super) fn find_switch(columns: &[SwitchColumn], function: usize) -> (GroupId, usize) {
    let switch = columns[columns.partition_point(|switch| switch.first <= function) - 1];
    ((switch.system, function - switch.first), switch.column)
}

pub(crate) struct Watcher {
    pub rule: usize,
    pub watch: Watch,
    /// Whether a step must end where it fires.
    pub cuts: bool,
    pub is_armed: bool,
    pub side: Side,
    /// Taken off its function, to put it exactly at its level where only rounding says that it is not.
    pub offset: f64,
    /// How near its level a value counts as being at it.
    pub slack: f64,
}

impl Watcher {
    /// Whether leaving `side`, in a run of this direction, is a crossing that counts.
    pub fn fires(&self, side: Side, direction: f64) -> bool {
        let is_rising = side.sign() * direction < 0.0;
        self.is_armed
            && (self.watch.direction == Direction::Any || (self.watch.direction == Direction::Up) == is_rising)
    }

    /// Whether going from one value of its function to the other is shorter round the far side of the circle.
    pub fn wraps(&self, from: f64, to: f64) -> bool {
        self.watch.period.is_some_and(|period| (to - from).abs() > period / 2.0)
    }

    /// A difference of two values, the short way round if they wrap.
    pub fn shortest(&self, difference: f64) -> f64 {
        self.watch.period.map_or(difference, |period| wrap(difference, period))
    }
}

pub(crate) struct Functions {
    switches: Vec<SwitchColumn>,
    pub switch_count: usize,
    /// The slot of each switch's side.
    side_slots: Vec<Slot>,
    pub watchers: Vec<Watcher>,
    /// Every function at the committed state.
    pub levels: Vec<f64>,
}

impl Functions {
    pub fn new(model: &Model) -> Self {
        let (switches, switch_count) = switch_columns(model, false);
        let sides = switches.iter().flat_map(|switch| {
            let system = &model.systems[switch.system];
            system.outputs(Role::Switches)[switch.column].slots(system.groups)
        });
        let watcher = |(index, watch): (usize, &Watch)| {
            let rule = &model.rules[index];
            let cuts = rule.acts() || !rule.samples.is_empty() && model.direction_count() > 0;
            Watcher {
                rule: index,
                watch: watch.clone(),
                cuts,
                is_armed: true,
                side: Side::Undecided,
                offset: 0.0,
                slack: 0.0,
            }
        };
        let watchers: Vec<Watcher> = model.watches().map(watcher).collect();
        let (side_slots, levels) = (sides.map(|slot| slot as Slot).collect(), vec![0.0; switch_count + watchers.len()]);
        Self { switches, switch_count, side_slots, watchers, levels }
    }

    pub fn restart(&mut self, run: &Run) {
        self.levels.fill(0.0);
        for watcher in &mut self.watchers {
            (watcher.side, watcher.offset) = (Side::Undecided, 0.0);
            let level = if run.model.is_evaluated(watcher.watch.level) {
                0.0
            } else {
                run.dynamics.parameter(watcher.watch.level)
            };
            watcher.slack = 1e-13 * level.abs();
        }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.levels.len()
    }

    pub fn watcher(&self, function: usize) -> Option<&Watcher> {
        function.checked_sub(self.switch_count).map(|index| &self.watchers[index])
    }

    pub fn watcher_mut(&mut self, function: usize) -> &mut Watcher {
        &mut self.watchers[function - self.switch_count]
    }

    /// The group and the column of a switch.
    pub fn switch(&self, function: usize) -> (GroupId, usize) {
        find_switch(&self.switches, function)
    }

    /// The number of a switch's function.
    pub(super) fn of_switch(&self, (system, group): GroupId, column: usize) -> usize {
        self.switches[self.switches.partition_point(|own| (own.system, own.column) < (system, column))].first + group
    }

    /// The number of the function of an event that watches a value.
    pub(super) fn of_rule(&self, rule: usize) -> usize {
        self.switch_count + self.watchers.partition_point(|watcher| watcher.rule < rule)
    }

    /// Takes the values and the sides of the corresponding functions.
    pub fn copy_from(&mut self, other: &Self, correspondence: &Correspondence) {
        for &(from, to) in &correspondence.functions {
            self.levels[to] = other.levels[from];
            if let Some(&Watcher { is_armed, side, offset, slack, .. }) = other.watcher(from) {
                let watcher = self.watcher_mut(to);
                (watcher.is_armed, watcher.side, watcher.offset, watcher.slack) = (is_armed, side, offset, slack);
            }
        }
    }

    /// The slot that holds a switch's side, +1 or −1.
    pub fn side_slot(&self, function: usize) -> Slot {
        self.side_slots[function]
    }

    /// The side that a function is on.
    pub fn side(&self, dynamics: &Dynamics, function: usize) -> Side {
        self.watcher(function)
            .map_or_else(|| Side::of(dynamics.parameter(self.side_slots[function])), |watcher| watcher.side)
    }

    /// One function, from a workspace that has evaluated them. NaN if its module is left out.
    pub fn value(&self, workspace: &Workspace, function: usize) -> f64 {
        let Some(watcher) = self.watcher(function) else {
            let ((system, group), column) = self.switch(function);
            return workspace.output(system, Role::Switches, column)[group];
        };
        let [value, level] = [watcher.watch.slot, watcher.watch.level].map(|slot| workspace.slot(slot as usize)[0]);
        watcher.shortest(value - level) - watcher.offset
    }

    /// One function's tangents, from a dual workspace.
    pub fn tangents(&self, workspace: &Workspace, function: usize) -> Vec<f64> {
        let Some(watcher) = self.watcher(function) else {
            let (((system, group), column), width) = (self.switch(function), workspace.width());
            return workspace.output_tangents(system, Role::Switches, column)[group * width..][..width].to_vec();
        };
        let [value, level] =
            [watcher.watch.slot, watcher.watch.level].map(|slot| workspace.slot_tangents(slot as usize));
        value.iter().zip(level).map(|(value, level)| value - level).collect()
    }

    pub fn read(&self, workspace: &Workspace, values: &mut [f64]) {
        for switch in &self.switches {
            let column = workspace.output(switch.system, Role::Switches, switch.column);
            values[switch.first..][..column.len()].copy_from_slice(column);
        }
        (self.switch_count..self.count()).for_each(|function| values[function] = self.value(workspace, function));
    }

    /// Evaluates them all at the committed state.
    pub fn measure(&mut self, run: &mut Run) -> Result<(), Halt> {
        run.evaluate_for_step(|dynamics, time| dynamics.evaluate(Task::Crossings, time))?;
        let mut levels = self.levels.clone();
        self.read(run.dynamics.workspace(), &mut levels);
        self.levels = levels;
        Ok(())
    }

    /// Takes their values at the end of a step in which none was cut.
    pub fn follow(&mut self, values: &[f64]) {
        self.levels.copy_from_slice(values);
        for (watcher, level) in self.watchers.iter_mut().zip(&mut self.levels[self.switch_count..]) {
            if watcher.offset != 0.0 && level.abs() > 2.0 * watcher.offset.abs() {
                *level += std::mem::take(&mut watcher.offset);
            }
        }
    }

    /// Whether a function, at the committed state, is no longer on its side.
    pub fn has_crossed(&self, run: &Run, function: usize) -> bool {
        let level = self.levels[function];
        match self.watcher(function) {
            Some(watcher) => watcher.side.is_left_by(level),
            None => !level.is_nan() && (level > 0.0) != (run.dynamics.parameter(self.side_slots[function]) > 0.0),
        }
    }

    /// Whether a switch is on its other side at `time`, if the state goes on at these rates.
    pub fn would_switch_by(&self, run: &mut Run, rates: &[f64], time: f64) -> bool {
        if self.switch_count == 0 {
            return false;
        }
        for ((staged, state), rate) in run.dynamics.stage().iter_mut().zip(&run.state).zip(rates) {
            *staged = state + (time - run.time) * rate;
        }
        run.dynamics.evaluate(Task::Crossings, time).is_ok()
            && (0..self.switch_count)
                .any(|switch| self.side(&run.dynamics, switch).is_left_by(self.value(run.dynamics.workspace(), switch)))
    }

    pub fn turn_switches(&self, run: &mut Run, functions: &[usize]) {
        let mut numbers = run.numbers();
        functions.iter().for_each(|&function| *numbers.get_mut(self.side_slots[function]).0 *= -1.0);
    }

    /// Puts each switch on the side that the state is on, with no event. One may depend on another's side, so it takes
    /// some rounds.
    pub fn take_sides(&mut self, run: &mut Run) -> Result<(), Halt> {
        const MOST_ROUNDS: usize = 100;
        if self.switch_count == 0 {
            return Ok(());
        }
        for _ in 0..MOST_ROUNDS.min(self.switch_count + 1) {
            self.measure(run)?;
            let wrong: Vec<usize> =
                (0..self.switch_count).filter(|&function| self.has_crossed(run, function)).collect();
            if wrong.is_empty() {
                break;
            }
            self.turn_switches(run, &wrong);
        }
        Ok(())
    }

    /// As [`Functions::take_sides`] at a start, which begins with every switch on its positive side.
    pub fn take_sides_anew(&mut self, run: &mut Run) -> Result<(), Halt> {
        let mut numbers = run.numbers();
        self.side_slots.iter().for_each(|&slot| *numbers.get_mut(slot).0 = 1.0);
        self.take_sides(run)
    }

    /// Puts each watched value that has moved on the side that it is now on, with no event.
    pub fn take_watches_sides(&mut self, run: &mut Run, before: &[f64]) -> Result<(), Halt> {
        if self.watchers.is_empty() {
            return Ok(());
        }
        self.measure(run)?;
        let levels = self.levels.iter().zip(before).skip(self.switch_count);
        for (watcher, (&level, _)) in
            self.watchers.iter_mut().zip(levels).filter(|(_, (level, before))| level != before)
        {
            watcher.side = Side::of(level);
        }
        Ok(())
    }

    /// How users know a function, in a message.
    pub fn describe(&self, model: &Model, function: usize) -> String {
        if let Some(watcher) = self.watcher(function) {
            return format!("the event `{}`", model.rules[watcher.rule].name);
        }
        let ((system, group), column) = self.switch(function);
        let system = &model.systems[system];
        let (switch, module) = (&model.described(system).switches[column], model.modules[system.module].name());
        let entities = model.names(system, group).join("+");
        format!("the switch `{switch}` of `{module}`{}{entities}", if entities.is_empty() { "" } else { " on " })
    }

    pub fn name(&self, model: &Model, function: usize) -> v2::Function {
        match self.watcher(function) {
            Some(_) => v2::Function::Watch(function - self.switch_count),
            None => {
                let (group, column) = self.switch(function);
                v2::Function::Switch(
                    v2::Group::of(model, group),
                    model.described(&model.systems[group.0]).switches[column].clone(),
                )
            }
        }
    }

    pub fn find(&self, model: &Model, name: &v2::Function) -> Option<usize> {
        match name {
            v2::Function::Watch(index) => (*index < self.watchers.len()).then_some(self.switch_count + index),
            v2::Function::Switch(group, switch) => {
                let (system, group) = group.find(model)?;
                Some(self.column_named(model, system, switch)?.first + group)
            }
        }
    }

    fn column_named(&self, model: &Model, system: usize, name: &str) -> Option<SwitchColumn> {
        let names = &model.described(&model.systems[system]).switches;
        self.switches.iter().copied().find(|switch| switch.system == system && names[switch.column] == name)
    }

    pub fn save(&self, run: &Run) -> v2::Crossings {
        let switches = self.switches.iter().map(|switch| {
            let system = &run.model.systems[switch.system];
            let functions = switch.first..switch.first + system.groups;
            v2::Switch {
                first_group: v2::Group::of(&run.model, (switch.system, 0)),
                name: run.model.described(system).switches[switch.column].clone(),
                sides: functions.clone().map(|function| run.dynamics.parameter(self.side_slots[function])).collect(),
                values: self.levels[functions].to_vec(),
            }
        });
        let watches = self.watchers.iter().zip(&self.levels[self.switch_count..]).map(|(watcher, &value)| v2::Watch {
            value,
            side: watcher.side.sign() as i8,
            is_at_level: watcher.side.is_just(),
            offset: watcher.offset,
        });
        v2::Crossings { switches: switches.collect(), watches: watches.collect() }
    }

    /// `None` if they are of another model. Otherwise whether every switch was among them.
    pub fn restore(&mut self, run: &mut Run, saved: &v2::Crossings) -> Option<bool> {
        self.restart(run);
        let model = run.model.clone();
        let mut restored = 0;
        for switch in &saved.switches {
            let found =
                switch.first_group.find(&model).and_then(|(system, _)| self.column_named(&model, system, &switch.name));
            let Some(column) = found else { continue };
            let groups = model.systems[column.system].groups;
            if [switch.sides.len(), switch.values.len()] != [groups; 2] {
                return None;
            }
            self.levels[column.first..][..groups].copy_from_slice(&switch.values);
            let mut numbers = run.numbers();
            self.side_slots[column.first..]
                .iter()
                .zip(&switch.sides)
                .for_each(|(&slot, &side)| *numbers.get_mut(slot).0 = side);
            restored += groups;
        }
        if saved.watches.len() != self.watchers.len() {
            return None;
        }
        for ((watcher, level), saved) in
            self.watchers.iter_mut().zip(&mut self.levels[self.switch_count..]).zip(&saved.watches)
        {
            let side = if saved.is_at_level { Side::just(saved.side.into()) } else { Side::of(saved.side.into()) };
            (watcher.side, watcher.offset, *level) = (side, saved.offset, saved.value);
        }
        Some(restored == self.switch_count)
    }
}
