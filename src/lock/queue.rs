//! Who holds, and whom a waiter watches. Every kind of lock is a rule here.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Exclusive,
    Shared,
    /// One of at most this many holders.
    #[strum(to_string = "semaphore")]
    Limited(u32),
}

impl Mode {
    /// Names the mode, and a semaphore by its limit: `limit 2`.
    pub fn describe(self) -> String {
        self.limit().map_or(self.to_string(), |limit| format!("limit {limit}"))
    }

    pub fn limit(self) -> Option<u32> {
        if let Self::Limited(limit) = self { Some(limit) } else { None }
    }
}

/// Returns the positions in `ahead` of which at least one must leave before `mine` holds. Empty if it holds.
pub fn blockers(ahead: &[Mode], mine: Mode) -> Range<usize> {
    let last_unlike = ahead.iter().rposition(|&mode| mode != mine || mode == Mode::Exclusive);
    let alike = ahead.len() - last_unlike.map_or(0, |position| position + 1);
    match mine {
        Mode::Limited(limit) if alike >= limit as usize => ahead.len() - limit as usize..ahead.len(),
        _ => last_unlike.map_or(0..0, |position| position..position + 1),
    }
}

pub fn is_blocked(ahead: &[Mode], mine: Mode) -> bool {
    !blockers(ahead, mine).is_empty()
}

/// Returns the positions to watch. Near the front of a semaphore that is all of them: a waiter there is woken
/// by many releases, and can then count them without listing the queue each time.
pub fn to_watch(ahead: &[Mode], mine: Mode) -> Range<usize> {
    match mine {
        Mode::Limited(limit) if ahead.len() < 2 * limit as usize && is_blocked(ahead, mine) => 0..ahead.len(),
        _ => blockers(ahead, mine),
    }
}

/// Counts the holders. They are always the first.
pub fn holders(queue: &[Mode]) -> usize {
    (0..queue.len()).take_while(|&position| !is_blocked(&queue[..position], queue[position])).count()
}

/// Returns the position of the contender whose limit is in force, and that limit, if `mine` is another.
pub fn disagreement(ahead: &[Mode], mine: Mode) -> Option<(usize, u32)> {
    let mine = mine.limit()?;
    let first = ahead.iter().enumerate().find_map(|(position, mode)| Some((position, mode.limit()?)));
    first.filter(|&(_, theirs)| theirs != mine)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Mode::*, *};

    fn queues() -> impl Strategy<Value = Vec<Mode>> {
        let mode = prop::sample::select(vec![Exclusive, Shared, Limited(1), Limited(2), Limited(3)]);
        // Runs of one mode, since that is where sharing happens.
        let runs = prop::collection::vec((mode, 1..6usize), 1..5);
        runs.prop_map(|runs| runs.into_iter().flat_map(|(mode, length)| vec![mode; length]).collect())
    }

    fn holds(queue: &[Mode], position: usize) -> bool {
        !is_blocked(&queue[..position], queue[position])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn as_many_hold_as_may_and_no_more(queue in queues()) {
            let alike = queue.iter().take_while(|&&mode| mode == queue[0]).count();
            let room = match queue[0] { Exclusive => 1, Shared => usize::MAX, Limited(limit) => limit as usize };
            prop_assert_eq!(holders(&queue), alike.min(room));
        }

        #[test]
        fn nobody_overtakes(queue in queues()) {
            prop_assert!((holders(&queue)..queue.len()).all(|position| !holds(&queue, position)));
        }

        #[test]
        fn whom_some_of_those_ahead_block_all_of_them_block(queue in queues(), kept: [bool; 20]) {
            let (&mine, ahead) = queue.split_last().unwrap();
            let some: Vec<_> = ahead.iter().zip(kept).filter(|(_, is_kept)| *is_kept).map(|(mode, _)| *mode).collect();
            prop_assert!(!is_blocked(&some, mine) || is_blocked(ahead, mine));
            prop_assert_eq!(is_blocked(&ahead[to_watch(ahead, mine)], mine), is_blocked(ahead, mine));
        }

        #[test]
        fn whoever_leaves_holders_go_on_and_each_new_holder_is_woken(queue in queues(), leaver: prop::sample::Index) {
            let leaver = leaver.index(queue.len());
            let mut after = queue.clone();
            after.remove(leaver);
            for position in (0..queue.len()).filter(|&position| position != leaver) {
                let holds_after = holds(&after, position - usize::from(position > leaver));
                let is_woken = to_watch(&queue[..position], queue[position]).contains(&leaver);
                prop_assert!(holds_after == holds(&queue, position) || (holds_after && is_woken));
            }
        }
    }
}
