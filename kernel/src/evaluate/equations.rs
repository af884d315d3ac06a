//! The differential equation as a method sees it, whether of one run or of a batch's.

use super::evaluator::Failed;

/// The states of `N` snapshots, and their forced rates.
pub(crate) type Nodes<'a, R, const N: usize> = (&'a mut [[R; N]], &'a [[R; N]]);

/// Which of its two workspaces holds `N` snapshots. A method may use one number of them up to 8, and one above.
pub(super) const fn workspace_index<const N: usize>() -> usize {
    (N > 8) as usize
}

pub(crate) trait Equations<R> {
    /// The state that the next evaluation will see. It is the snapshot itself, so writing a stage costs no copy.
    fn stage(&mut self) -> &mut [R];

    /// The whole right-hand side at the stage.
    fn rates(&mut self, time: R, rates: &mut [R]) -> Result<(), Failed>;

    /// Sets the times of `N` snapshots that will be evaluated together, as the lanes of one batch. Gives their states.
    fn set_nodes<const N: usize>(&mut self, times: &[R; N]) -> &mut [[R; N]];

    /// Evaluates them. The rates may be put in `room`. A batch's are not seen to be finite, and the method must fail
    /// if its results show that they were not.
    fn evaluate_nodes<'a, const N: usize>(&'a mut self, room: &'a mut [[R; N]]) -> Result<Nodes<'a, R, N>, Failed>;

    /// Puts the last of those rates in `room`, if they are not there.
    fn copy_node_rates<const N: usize>(&self, room: &mut [[R; N]]);

    /// Whether a module has found a state near one of its boundaries since [`Equations::forget_near_boundary`].
    fn is_near_boundary(&self) -> bool;

    fn forget_near_boundary(&self);
}
