//! Who holds, and whom a waiter watches. Every kind of lock is a rule here.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    Exclusive,
    Shared,
    /// One of at most this many holders.
    Limited(u32),
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exclusive => "exclusive",
            Self::Shared => "shared",
            Self::Limited(_) => "semaphore",
        }
    }

    pub fn limit(self) -> Option<u32> {
        if let Self::Limited(limit) = self { Some(limit) } else { None }
    }
}

/// The positions in `ahead` of which at least one must leave before `mine` holds. Empty if it holds.
pub fn blockers(ahead: &[Mode], mine: Mode) -> std::ops::Range<usize> {
    let last_unlike = ahead.iter().rposition(|&mode| mode != mine || mode == Mode::Exclusive);
    match (last_unlike, mine) {
        (Some(position), _) => position..position + 1,
        (None, Mode::Limited(limit)) if ahead.len() >= limit as usize => ahead.len() - limit as usize..ahead.len(),
        (None, _) => 0..0,
    }
}

/// How many hold. They are always the first.
pub fn holders(queue: &[Mode]) -> usize {
    (0..queue.len()).take_while(|&position| blockers(&queue[..position], queue[position]).is_empty()).count()
}

/// The position of the contender whose limit is in force, and that limit, if `mine` is another.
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
        blockers(&queue[..position], queue[position]).is_empty()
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
        fn whoever_leaves_holders_go_on_and_each_new_holder_is_woken(queue in queues(), leaver: prop::sample::Index) {
            let leaver = leaver.index(queue.len());
            let mut after = queue.clone();
            after.remove(leaver);
            for position in (0..queue.len()).filter(|&position| position != leaver) {
                let holds_after = holds(&after, position - usize::from(position > leaver));
                let is_woken = blockers(&queue[..position], queue[position]).contains(&leaver);
                prop_assert!(holds_after == holds(&queue, position) || (holds_after && is_woken));
            }
        }
    }
}
