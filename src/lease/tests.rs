use proptest::prelude::*;

use super::model::{self, at};
use super::*;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(40);
const DEFAULT_KILL_AFTER: Duration = Duration::from_secs(5);

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_deadline_is_never_after_the_leaders(seed: u64, tick in 500..3000u64, ticks in prop_oneof![Just(2), 2..=20u64]) {
        let mut lease = Lease::new(at(0), Duration::from_millis(tick * ticks));
        for sample in model::session(seed, tick, tick * ticks) {
            lease.record(sample.beat);
            prop_assert!(lease.deadline() <= sample.expires, "{:?} late", lease.deadline() - sample.expires);
        }
    }

    #[test]
    fn term_and_kill_come_before_the_deadline(timeout in 1000..100_000u64, kill_after in 0..100_000u64) {
        let (lease, kill_after) = (Lease::new(at(0), Duration::from_millis(timeout)), Duration::from_millis(kill_after));
        let Cutoff { term_at, kill_at, .. } = lease.cutoff(kill_after);
        prop_assert!(term_at <= kill_at && kill_at < lease.deadline() && kill_at - term_at <= kill_after);
        prop_assert!(lease.is_fresh(at(0)));
    }

    /// The figures in docs/guarantees.md.
    #[test]
    fn a_job_bears_an_outage_of_19_seconds_but_not_of_21(start in 15_000..60_000u64, borne in 0..=19_000u64) {
        prop_assert!(survives(start, borne) && survives(start, 19_000));
        prop_assert!(!survives(start, 21_000));
    }

    #[test]
    fn a_waiter_is_always_ready_to_start(timeout in 4000..100_000u64) {
        let mut lease = Lease::new(at(0), Duration::from_millis(timeout));
        for _ in 0..50 {
            let sent = lease.next_beat(Pace::Waiting);
            prop_assert!(lease.is_fresh(sent));
            lease.record(Beat { sent, replied: sent + Duration::from_millis(2) });
        }
    }
}

/// Tells whether a job with default settings survives an outage. Times are milliseconds since the session began.
fn survives(outage_start: u64, outage_length: u64) -> bool {
    let outage = at(outage_start)..at(outage_start + outage_length);
    let (mut lease, mut now) = (Lease::new(at(0), DEFAULT_TIMEOUT), at(0));
    while now < outage.end + DEFAULT_TIMEOUT {
        let due = now.max(lease.next_beat(Pace::Holding));
        let sent = if outage.contains(&due) { outage.end } else { due };
        now = sent + Duration::from_millis(2);
        if lease.cutoff(DEFAULT_KILL_AFTER).term_at <= now {
            return false;
        }
        lease.record(Beat { sent, replied: now });
    }
    true
}

/// Tells whether the model catches out a rule that picks, from the beats so far, the one that the leader has counted.
fn is_caught(rule: impl Fn(&[Beat]) -> Option<&Beat>) -> bool {
    (0..256).any(|seed| {
        let samples = model::session(seed, 2000, 4000);
        let beats: Vec<_> = samples.iter().map(|sample| sample.beat).collect();
        let is_late = |beat: &Beat, expires| beat.sent + Duration::from_secs(4) > expires;
        (0..beats.len()).any(|last| rule(&beats[..=last]).is_some_and(|beat| is_late(beat, samples[last].expires)))
    })
}

#[test]
fn the_model_catches_last_send_plus_timeout() {
    assert!(is_caught(|beats| beats.last()));
}

#[test]
fn the_model_catches_a_rule_without_the_gap() {
    assert!(is_caught(|beats| beats.iter().rev().nth(2)));
}

#[test]
fn the_model_catches_a_rule_without_the_third_write() {
    let gap = Duration::from_millis(1100);
    assert!(is_caught(|beats| beats.iter().rfind(|j| j.replied + gap <= beats[beats.len() - 1].sent)));
}

#[test]
fn a_shorter_grant_shortens_the_lease_and_a_longer_one_does_not_extend_it() {
    let mut lease = Lease::new(at(0), DEFAULT_TIMEOUT);
    lease.regrant(Duration::from_secs(10));
    lease.regrant(DEFAULT_TIMEOUT);
    assert_eq!(lease.deadline(), at(10_000));
}
