//! How long a process has lately had to wait for a processor, and how much earlier that makes the guard act.

use std::time::Duration;

use crate::clock::Moment;
use crate::lease::Cutoff;

/// How many turns on a processor the guard needs to stop a job. Each may be as late as the worst so far.
const TURNS_TO_STOP: u32 = 4;

/// The most margins by which a guard with priority acts early, which a healthy lease can spare. Its long waits are rare
/// accidents, and one turn goes far.
const MAX_LEAD_WITH_PRIORITY: u32 = 3;

/// A wait is remembered for this many of the cutoff's margins, which is two session timeouts.
const MARGINS_REMEMBERED: u32 = 40;

pub struct Lateness {
    /// The process's total wait at the last sample, and that sample's time.
    last: (Duration, Moment),
    /// The longest recent wait between two samples, and when it was seen.
    worst: (Duration, Moment),
}

impl Lateness {
    pub fn since(start: Moment) -> Self {
        Self { last: (Duration::ZERO, start), worst: (Duration::ZERO, start) }
    }

    /// Takes a sample of the time that the process has spent waiting for a processor in all its life.
    pub fn record(&mut self, total: Duration, now: Moment, cutoff: Cutoff) {
        let (total_before, before) = std::mem::replace(&mut self.last, (total, now));
        let wait = total.saturating_sub(total_before).min(now - before);
        if wait >= self.worst.0 || now - self.worst.1 > cutoff.margin * MARGINS_REMEMBERED {
            self.worst = (wait, now);
        }
    }

    /// Moves a cutoff forward by the part of the time to stop a job that its margin does not cover.
    /// Up to half of TERM's grace is given up first.
    pub fn bring_forward(&self, cutoff: Cutoff, has_priority: bool) -> Cutoff {
        let needed = (self.worst.0 * TURNS_TO_STOP).saturating_sub(cutoff.margin);
        let lead = if has_priority { needed.min(cutoff.margin * MAX_LEAD_WITH_PRIORITY) } else { needed };
        let (kill_at, grace) = (cutoff.kill_at - lead, cutoff.kill_at - cutoff.term_at);
        Cutoff { term_at: cutoff.term_at.min(kill_at - grace / 2), kill_at, ..cutoff }
    }

    /// Returns the worst recent wait, if it is long enough to be a cause of losing the lease.
    pub fn starvation(&self, cutoff: Cutoff) -> Option<Duration> {
        Some(self.worst.0).filter(|&wait| wait >= cutoff.margin / 2)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const CUTOFF: Cutoff = Cutoff {
        term_at: Moment(Duration::from_secs(1033)),
        kill_at: Moment(Duration::from_secs(1038)),
        margin: Duration::from_secs(2),
    };

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_cutoff_leaves_time_for_the_worst_wait_and_is_never_later(waits in prop::collection::vec(0..3000u64, 1..15)) {
            let (mut now, mut total) = (Moment(Duration::ZERO), Duration::ZERO);
            let mut lateness = Lateness::since(now);
            for wait in waits.iter().copied().map(Duration::from_millis) {
                (now, total) = (now + wait + SECOND, total + wait);
                lateness.record(total, now, CUTOFF);
            }
            let (cutoff, worst) = (lateness.bring_forward(CUTOFF, false), waits.into_iter().max().unwrap());
            let time_to_stop = CUTOFF.kill_at + CUTOFF.margin - cutoff.kill_at;
            prop_assert_eq!(time_to_stop, CUTOFF.margin.max(Duration::from_millis(worst) * TURNS_TO_STOP));
            prop_assert!(cutoff.term_at <= CUTOFF.term_at && cutoff.kill_at - cutoff.term_at >= 5 * SECOND / 2);
            prop_assert_eq!(lateness.bring_forward(CUTOFF, true).kill_at, cutoff.kill_at.max(CUTOFF.kill_at - 6 * SECOND));
        }
    }

    #[test]
    fn waits_from_before_the_start_do_not_count_and_old_ones_are_forgotten() {
        let start = Moment(100 * SECOND);
        let mut lateness = Lateness::since(start);
        lateness.record(60 * SECOND, start + SECOND / 20, CUTOFF);
        assert_eq!((lateness.bring_forward(CUTOFF, false), lateness.starvation(CUTOFF)), (CUTOFF, None));
        lateness.record(63 * SECOND, start + 5 * SECOND, CUTOFF);
        assert_eq!(lateness.starvation(CUTOFF), Some(3 * SECOND));
        lateness.record(63 * SECOND, start + 86 * SECOND, CUTOFF);
        assert_eq!(lateness.bring_forward(CUTOFF, false), CUTOFF);
    }
}
