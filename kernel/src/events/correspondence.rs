//! How the groups, the events and the functions of a part are numbered in the whole model.

use super::Functions;
use crate::evaluate::GroupId;
use crate::model::Part;

/// Each pair has the number in the model that is copied from, and then in the one that is copied to.
pub(crate) struct Correspondence {
    pub groups: Vec<(GroupId, GroupId)>,
    pub(super) rules: Vec<(usize, usize)>,
    pub(super) functions: Vec<(usize, usize)>,
}

impl Correspondence {
    /// From a part, which has the functions `own`, to the whole.
    pub fn of_part(part: &Part, own: &Functions, whole: &Functions) -> Self {
        let systems: Vec<&[GroupId]> = part.systems().collect();
        let groups = systems.iter().enumerate().flat_map(|(system, groups)| {
            groups.iter().enumerate().map(move |(group, &in_whole)| ((system, group), in_whole))
        });
        let in_whole = |function: usize| match own.watcher(function) {
            Some(watcher) => whole.of_rule(part.rules[watcher.rule]),
            None => {
                let ((system, group), column) = own.switch(function);
                whole.of_switch(systems[system][group], column)
            }
        };
        Self {
            groups: groups.collect(),
            rules: part.rules.iter().copied().enumerate().collect(),
            functions: (0..own.count()).map(|function| (function, in_whole(function))).collect(),
        }
    }

    pub fn reversed(&self) -> Self {
        fn swapped<T: Copy>(pairs: &[(T, T)]) -> Vec<(T, T)> {
            pairs.iter().map(|&(from, to)| (to, from)).collect()
        }
        Self { groups: swapped(&self.groups), rules: swapped(&self.rules), functions: swapped(&self.functions) }
    }
}
