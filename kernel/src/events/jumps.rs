//! The jumps at the end of a step: events, switches with their updates and resets, and periodic updates.

use super::chatter::Pace;
use super::functions::{Functions, Side};
use super::locator::Passage;
use super::noise::Noise;
use super::rules::Firings;
use super::{Correspondence, Schedule, module_event};
use crate::error::Halt;
use crate::evaluate::{GroupId, Task};
use crate::model::{Model, Slot, When};
use crate::plugin::Role;
use crate::run::Run;
use crate::snapshot::v2;
use std::collections::{BTreeMap, BTreeSet};
use sunkeel_sdk::abi::report;

/// Events that set each other off at one instant this many times will never end.
const MOST_ROUNDS: usize = 100;
/// A rate that an action has cut to this part of what it was has been stopped.
const STOPPED: f64 = 1e-9;

/// τ′ for each direction: how much later a root comes, if its function has these tangents and this rate.
pub(super) fn time_sensitivity(tangents: &[f64], rate: f64) -> Vec<f64> {
    tangents.iter().map(|tangent| if rate == 0.0 { 0.0 } else { -tangent / rate }).collect()
}

/// A function that has just set off an action, as it was before that.
struct Before {
    function: usize,
    level: f64,
    /// The sign of the side that it came from.
    came_from: f64,
    /// Its rate, in the order of the run; NaN unless the step was cut at its root.
    rate: f64,
}

#[derive(Default)]
pub(crate) struct Jumps {
    firings: Firings,
    paces: BTreeMap<usize, Pace>,
    /// The switches that their own action has turned back, each with how far past zero it then was.
    turned_back: BTreeMap<usize, f64>,
    /// The events that modules raised at the last committed state.
    raised: BTreeSet<(GroupId, String)>,
    /// The integrator's own step, which is one of the scales that chatter is judged by.
    pub natural_step: f64,
    /// Whether an event or a module has changed a number at this instant.
    pub has_acted: bool,
}

impl Jumps {
    pub fn restart(&mut self, model: &Model, functions: &mut Functions) {
        *self = Self { firings: Firings(vec![0; model.rules.len()]), ..Self::default() };
        self.arm(model, functions);
    }

    fn arm(&self, model: &Model, functions: &mut Functions) {
        functions.watchers.iter_mut().for_each(|watcher| watcher.is_armed = self.firings.is_armed(model, watcher.rule));
    }

    /// Takes a passage inside the step. If it fires and has samples, the state at its time must be staged.
    pub fn pass(&mut self, run: &mut Run, functions: &mut Functions, passage: Passage) -> Result<(), Halt> {
        let watcher = functions.watcher_mut(passage.function);
        watcher.side = passage.side;
        if passage.fires && watcher.is_armed {
            let model = run.model.clone();
            let slots = &model.rules[watcher.rule].samples;
            if !slots.is_empty() {
                run.tolerate(passage.time, |dynamics| dynamics.evaluate(Task::Actions, passage.time))?;
            }
            let samples =
                slots.iter().map(|&slot| (run.dynamics.workspace().slot(slot as usize)[0], Vec::new())).collect();
            self.firings.record(run, watcher.rule, run.clock.time_of(passage.time), samples);
            watcher.is_armed = !self.firings.is_spent(&model, watcher.rule);
        }
        Ok(())
    }

    /// Does what is due at a stop: inputs move on, then timed events fire, then periodic groups update.
    pub fn meet_stop(&mut self, run: &mut Run, schedule: &mut Schedule) -> Result<(), Halt> {
        run.dynamics.has_jumped = true;
        let has_input_jumped = schedule.advance_inputs(run)?;
        while let Some(rule) = schedule.take_due_rule(run) {
            let When::At(slot) = run.model.rules[rule].when else { continue };
            if self.firings.is_armed(&run.model, rule) {
                let shift = run.dynamics.parameter_tangents(slot).to_vec();
                run.jump(&shift, |run| self.firings.fire(run, rule, &shift))?;
                self.has_acted |= run.model.rules[rule].acts();
            }
        }
        self.update_due(run, schedule, has_input_jumped || self.has_acted).map(drop)
    }

    /// Updates the groups whose period is over, and plans the next stop. True if there were any.
    pub fn update_due(&mut self, run: &mut Run, schedule: &mut Schedule, may_period_jump: bool) -> Result<bool, Halt> {
        let due = schedule.take_due_updates(run, may_period_jump)?;
        // Groups whose times move alike are updated from one snapshot.
        for alike in due.chunk_by(|a, b| a.1 == b.1) {
            let (groups, shift): (Vec<GroupId>, _) = (alike.iter().map(|(group, _)| *group).collect(), &alike[0].1);
            run.jump(shift, |run| {
                changes(run, Task::Update, Role::Update, &groups, shift).map(|all| commit(run, all))
            })?;
        }
        schedule.plan(run);
        Ok(!due.is_empty())
    }

    /// Fires whatever has crossed at the committed state, and whatever that sets off. `at_root` if the step was cut here.
    pub fn settle(&mut self, run: &mut Run, functions: &mut Functions, at_root: bool) -> Result<(), Halt> {
        if functions.count() == 0 {
            return Ok(());
        }
        let (mut acted, mut noise) = (Vec::new(), Noise::default());
        for round in 0.. {
            let (is_root, before_jump) = (at_root && round == 0, functions.levels.clone());
            functions.measure(run)?;
            self.place(run, functions, &acted, &noise)?;
            if !is_root {
                skip_wraps(functions, &before_jump);
            }
            let crossed: Vec<usize> =
                (0..functions.count()).filter(|&function| functions.has_crossed(run, function)).collect();
            if crossed.is_empty() || round > 0 && run.outcome.is_some() {
                break;
            }
            if round == MOST_ROUNDS {
                return Err(chatter(&run.model, functions, crossed[0], 0.0));
            }
            (acted, noise) = self.fire_crossed(run, functions, &crossed, is_root)?;
        }
        self.arm_waiting(run, functions);
        Ok(())
    }

    /// Fires some functions that have crossed, and gives what [`Jumps::place`] needs to know of those that acted.
    fn fire_crossed(
        &mut self,
        run: &mut Run,
        functions: &mut Functions,
        crossed: &[usize],
        is_root: bool,
    ) -> Result<(Vec<Before>, Noise), Halt> {
        let (model, direction, has_derivatives) = (run.model.clone(), run.clock.direction, run.dynamics.stride > 1);
        let acts = |&function: &usize| match functions.watcher(function) {
            Some(watcher) => watcher.fires(watcher.side, direction),
            None => {
                let system = &model.systems[functions.switch(function).0.0];
                system.has(Role::Reset) || system.has(Role::Update) && system.period.is_none()
            }
        };
        let acting: Vec<usize> = crossed.iter().copied().filter(acts).collect();
        let is_computed = |&function: &usize| {
            functions.watcher(function).is_some_and(|watcher| model.is_evaluated(watcher.watch.slot))
        };
        let noise = if acting.iter().any(is_computed) { Noise::new(run, functions) } else { Noise::default() };
        let needs_rates = is_root && (has_derivatives || !acting.is_empty());
        let rates = if needs_rates { rates_of(run, functions)? } else { vec![f64::NAN; functions.count()] };
        let before = acting.iter().map(|&function| {
            let side = functions.watcher(function).map(|watcher| watcher.side.sign());
            let came_from = side.unwrap_or_else(|| run.dynamics.parameter(functions.side_slot(function)));
            Before { function, level: functions.levels[function], came_from, rate: rates[function] * direction }
        });
        let before: Vec<Before> = before.collect();

        // What a jump sets off happens at the time of that jump.
        let mut shifts = vec![run.time_shift.clone(); crossed.len()];
        if is_root && has_derivatives {
            run.evaluate_with_tangents(Task::Crossings, &[])?;
            for (shift, &function) in shifts.iter_mut().zip(crossed) {
                *shift =
                    time_sensitivity(&functions.tangents(run.dynamics.dual_workspace(), function), rates[function]);
            }
        }
        // Without derivatives all the switches turn at once, which saves a pass over the model for each.
        let together = crossed.partition_point(|&function| function < functions.switch_count && !has_derivatives);
        run.jump(&[], |run| self.fire_switches(run, functions, &crossed[..together], &[]))?;
        for (&function, shift) in crossed.iter().zip(&shifts).skip(together) {
            run.jump(shift, |run| match functions.watcher(function) {
                None => self.fire_switches(run, functions, &[function], shift),
                Some(_) => self.fire_watcher(run, functions, function, shift),
            })?;
        }
        Ok((before, noise))
    }

    fn fire_switches(
        &mut self,
        run: &mut Run,
        functions: &Functions,
        switches: &[usize],
        shift: &[f64],
    ) -> Result<(), Halt> {
        if switches.is_empty() {
            return Ok(());
        }
        functions.turn_switches(run, switches);
        let (model, mut updated, mut reset) = (run.model.clone(), Vec::new(), Vec::new());
        for &function in switches {
            let (group, column) = functions.switch(function);
            let described = model.described(&model.systems[group.0]);
            let is_rising = (functions.levels[function] > 0.0) == (run.clock.direction > 0.0);
            let crossing = described.on.crossings.iter().find(|crossing| crossing.switch == described.switches[column]);
            let name = crossing.map(|crossing| if is_rising { &crossing.rising } else { &crossing.falling });
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                run.events.push(module_event(run, group, name.clone(), String::new()));
            }
            updated.extend((described.on.period.is_none() && !described.updates.is_empty()).then_some(group));
            reset.extend((!described.resets.is_empty()).then_some(group));
            self.turned_back.remove(&function);
            self.count_firing(run, functions, function)?;
        }
        self.has_acted |= !reset.is_empty();
        // Both see the state from before the jump.
        let mut all = changes(run, Task::Update, Role::Update, &updated, shift)?;
        all.extend(changes(run, Task::Reset, Role::Reset, &reset, shift)?);
        commit(run, all);
        Ok(())
    }

    fn fire_watcher(
        &mut self,
        run: &mut Run,
        functions: &mut Functions,
        function: usize,
        shift: &[f64],
    ) -> Result<(), Halt> {
        let level = functions.levels[function];
        let watcher = functions.watcher_mut(function);
        let old = watcher.side;
        watcher.side = old.after(level);
        if !watcher.fires(old, run.clock.direction) {
            return Ok(());
        }
        self.firings.fire(run, watcher.rule, shift)?;
        self.has_acted |= run.model.rules[watcher.rule].acts();
        watcher.is_armed = !self.firings.is_spent(&run.model, watcher.rule);
        Ok(())
    }

    /// Gives each function that has acted its side, now that its action is done.
    ///
    /// A value that its own event has left at its level, but for rounding and the error of integration, takes its side from
    /// where it goes next. If the event has stopped it or turned it back it stays on the side that it came from, so that it
    /// cannot sink through unnoticed.
    fn place(&mut self, run: &mut Run, functions: &mut Functions, acted: &[Before], noise: &Noise) -> Result<(), Halt> {
        if acted.is_empty() || run.outcome.is_some() {
            return Ok(());
        }
        let noise_after = noise.again(run, functions);
        let rates = if acted.iter().any(|before| !before.rate.is_nan()) {
            rates_of(run, functions)?
        } else {
            vec![f64::NAN; functions.count()]
        };
        for &Before { function, level: level_before, came_from, rate: rate_before } in acted {
            let (level, onward) = (functions.levels[function], -came_from * rates[function] * run.clock.direction);
            let is_at_level = (level - level_before).abs() <= noise.of_action(&noise_after, function);
            let is_stopped = is_at_level && rate_before != 0.0 && onward <= STOPPED * rate_before.abs();
            if functions.watcher(function).is_none() {
                let resets = run.model.systems[functions.switch(function).0.0].has(Role::Reset);
                if is_stopped && (onward < 0.0 || resets) {
                    self.turned_back.insert(function, level.abs());
                }
                continue;
            }
            let gap = self.paces.get(&function).map(|pace| (run.time - pace.last).abs());
            self.count_firing(run, functions, function)?;
            let watcher = functions.watcher_mut(function);
            watcher.side = if is_at_level { Side::Undecided } else { Side::of(level) };
            if is_stopped && watcher.is_armed {
                watcher.side = Side::just(came_from);
                let (slot, threshold) =
                    (watcher.watch.slot, run.dynamics.workspace().slot(watcher.watch.level as usize)[0]);
                let rounding = 16.0 * f64::EPSILON * threshold.abs().max(noise.scale(function));
                if (slot as usize) < run.model.layout.states && watcher.watch.period.is_none() {
                    (*run.numbers().get_mut(slot).0, watcher.offset) = (threshold, 0.0);
                } else {
                    watcher.offset += level;
                }
                functions.levels[function] = 0.0;
                // Its last rebound rose no higher than rounding, and so will every later one.
                if let Some(gap) = gap.filter(|gap| rate_before.abs() * gap / 4.0 <= rounding) {
                    return Err(chatter(&run.model, functions, function, gap));
                }
            } else if is_at_level && level != level_before {
                watcher.offset += level;
                functions.levels[function] = 0.0;
            }
        }
        Ok(())
    }

    /// Arms the watches that were waiting for an event that has now fired. One that is at its level has not crossed it.
    fn arm_waiting(&mut self, run: &mut Run, functions: &mut Functions) {
        let is_new = |&function: &usize| {
            functions
                .watcher(function)
                .is_some_and(|watcher| !watcher.is_armed && self.firings.is_armed(&run.model, watcher.rule))
        };
        let armed: Vec<usize> = (functions.switch_count..functions.count()).filter(is_new).collect();
        if armed.is_empty() {
            return;
        }
        let noise = Noise::new(run, functions);
        for function in armed {
            let level = functions.levels[function];
            let watcher = functions.watcher_mut(function);
            watcher.is_armed = true;
            if level.abs() <= noise.of_one_step(function) {
                (watcher.side, watcher.offset) = (Side::Undecided, watcher.offset + level);
                functions.levels[function] = 0.0;
            }
        }
    }

    fn count_firing(&mut self, run: &Run, functions: &Functions, function: usize) -> Result<(), Halt> {
        let time_scale = (run.time - run.clock.start).abs().max(self.natural_step);
        match self.paces.entry(function).or_default().count(run.time, time_scale) {
            Some(gap) => Err(chatter(&run.model, functions, function, gap)),
            None => Ok(()),
        }
    }

    /// Fails if a switch that was turned back has gone on through instead, by its `values` at the end of an attempt.
    pub fn check_turned_back(&self, model: &Model, functions: &Functions, values: &[f64]) -> Result<(), Halt> {
        let has_sunk = |(&function, &depth): (&usize, &f64)| {
            (values[function].abs() > 1e3 * depth.max(f64::MIN_POSITIVE)).then_some(function)
        };
        self.turned_back.iter().find_map(has_sunk).map_or(Ok(()), |function| {
            let who = functions.describe(model, function);
            Err(Halt::Failed(format!("{who} chatters: its rebounds have become too small to follow, and it sinks through; give it a state of rest, or make it a force")))
        })
    }

    pub fn forget_turned_back(&mut self) {
        self.turned_back.clear();
    }

    /// Collects the events that modules raise at the committed state, and were not raising at the last.
    pub fn listen(&mut self, run: &mut Run) -> Result<(), Halt> {
        run.evaluate(Task::Events)?;
        let mut raised = BTreeSet::new();
        for report in run.dynamics.workspace().take_reports().into_iter().filter(|report| report.kind == report::EVENT)
        {
            let key = ((report.system, report.lane), report.name.clone());
            if !self.raised.contains(&key) && !raised.contains(&key) {
                run.events.push(module_event(run, key.0, report.name, report.text));
            }
            raised.insert(key);
        }
        self.raised = raised;
        Ok(())
    }

    /// Takes what is known of the corresponding events, functions and groups.
    pub fn copy_from(&mut self, other: &Self, correspondence: &Correspondence) {
        correspondence.rules.iter().for_each(|&(from, to)| self.firings.0[to] = other.firings.0[from]);
        for (from, to) in &correspondence.functions {
            self.paces.extend(other.paces.get(from).map(|pace| (*to, pace.clone())));
            self.turned_back.remove(to);
            self.turned_back.extend(other.turned_back.get(from).map(|&depth| (*to, depth)));
        }
        let of_group =
            |(system, group): GroupId| ((system, group), String::new())..((system, group + 1), String::new());
        for &(from, to) in &correspondence.groups {
            self.raised.extract_if(of_group(to), |_| true).for_each(drop);
            self.raised.extend(other.raised.range(of_group(from)).map(|(_, event)| (to, event.clone())));
        }
    }

    pub fn save(&self, model: &Model, functions: &Functions) -> v2::Jumps {
        let name = |&function: &usize| functions.name(model, function);
        v2::Jumps {
            firings: self.firings.0.clone(),
            paces: self.paces.iter().map(|(function, pace)| (name(function), pace.into())).collect(),
            turned_back: self.turned_back.iter().map(|(function, &depth)| (name(function), depth)).collect(),
            raised: self.raised.iter().map(|(group, event)| (v2::Group::of(model, *group), event.clone())).collect(),
        }
    }

    /// `None` if they are of another model.
    pub fn restore(&mut self, model: &Model, functions: &mut Functions, saved: &v2::Jumps) -> Option<()> {
        let find = |name: &v2::Function| functions.find(model, name);
        *self = Self {
            firings: Firings(Some(saved.firings.clone()).filter(|firings| firings.len() == model.rules.len())?),
            paces: saved.paces.iter().filter_map(|(name, pace)| Some((find(name)?, pace.into()))).collect(),
            turned_back: saved.turned_back.iter().filter_map(|(name, depth)| Some((find(name)?, *depth))).collect(),
            raised: saved
                .raised
                .iter()
                .filter_map(|(group, event)| Some((group.find(model)?, event.clone())))
                .collect(),
            ..Self::default()
        };
        self.arm(model, functions);
        Some(())
    }
}

/// A number's new value and tangents.
type Change = (Slot, f64, Vec<f64>);

/// What some groups' updates or resets would change. One that fails changes nothing.
fn changes(run: &mut Run, task: Task, role: Role, groups: &[GroupId], shift: &[f64]) -> Result<Vec<Change>, Halt> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    run.evaluate_with_tangents(task, shift)?;
    let with_tangents = run.dynamics.stride > 1;
    let outputs = groups.iter().flat_map(|&group| run.dynamics.outputs(group, role, with_tangents));
    // A group that leaves a number as it is must not undo what another does to it.
    let is_change = |&(slot, value, ref tangents): &(_, f64, Vec<f64>)| {
        value.is_finite() && (value != run.value(slot) || tangents != run.tangents(slot))
    };
    Ok(outputs.filter(is_change).collect())
}

fn commit(run: &mut Run, changes: Vec<Change>) {
    let mut numbers = run.numbers();
    for (slot, new, new_tangents) in changes {
        let (value, tangents) = numbers.get_mut(slot);
        *value = new;
        tangents.copy_from_slice(&new_tangents);
    }
}

/// The rate of every function at the committed state.
fn rates_of(run: &mut Run, functions: &Functions) -> Result<Vec<f64>, Halt> {
    let workspace = run.differentiate_in_time(Task::Crossings)?;
    Ok((0..functions.count()).map(|function| functions.tangents(workspace, function)[0]).collect())
}

/// An angle that has jumped over the far side of its circle has changed side without crossing its level.
fn skip_wraps(functions: &mut Functions, before: &[f64]) {
    for (function, &before) in before.iter().enumerate().skip(functions.switch_count) {
        let level = functions.levels[function];
        let watcher = functions.watcher_mut(function);
        if watcher.side != Side::Undecided && watcher.wraps(before, level) {
            watcher.side = Side::of(level);
        }
    }
}

fn chatter(model: &Model, functions: &Functions, function: usize, gap: f64) -> Halt {
    let who = functions.describe(model, function);
    Halt::Failed(format!(
        "{who} chatters: it fires without end, now every {gap:.1e} s; give it a dead band, or make it a force"
    ))
}
