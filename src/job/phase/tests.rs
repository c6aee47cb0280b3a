use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const KILL_AFTER: Duration = Duration::from_secs(5);
const SUCCESS: Ending = Ending::Finished(0);

/// One step of a job's life: the phase before, the event, its time, and the phase after.
type Step = (Phase, Event, Moment, Phase);

fn events() -> impl Strategy<Value = Event> {
    let statuses = select(vec![0, 0, 0, 3 << 8, libc::SIGTERM, libc::SIGSEGV]);
    prop_oneof![
        3 => (statuses, any::<bool>()).prop_map(|(status, has_leftovers)| Event::CommandEnded { status, has_leftovers }),
        3 => select(vec![libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGUSR1]).prop_map(Event::Signal),
        1 => select(vec![Stop::MaxRuntime, Stop::Broken, Stop::LeaseRanOut, Stop::LockGone]).prop_map(Event::Stop),
        1 => Just(Event::NothingLeft),
    ]
}

/// Generates a job's life under any `--leftovers`, with an event every second.
fn lives() -> impl Strategy<Value = (Leftovers, Vec<Step>)> {
    let policies = select(vec![Leftovers::Wait, Leftovers::WaitAll, Leftovers::Kill, Leftovers::Detach]);
    (policies, prop::collection::vec(events(), 1..12)).prop_map(|(leftovers, events)| {
        let limits = Limits { max_runtime: None, kill_after: KILL_AFTER, leftovers };
        let mut phase = Phase::Running { got_term: false };
        let step = |(second, event)| {
            let (before, now) = (phase, Moment(Duration::from_secs(second)));
            phase = before.step(event, now, limits);
            (before, event, now, phase)
        };
        (leftovers, (0..).zip(events).map(step).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn a_job_ends_only_when_its_processes_are_gone_and_then_for_good((_, steps) in lives()) {
        for (before, event, _, after) in steps {
            if let Phase::Ended(_) = before {
                prop_assert_eq!(after, before);
            } else if let Phase::Ended(_) = after {
                let are_gone = matches!(event, Event::NothingLeft | Event::CommandEnded { has_leftovers: false, .. });
                prop_assert!(are_gone);
            }
        }
    }

    #[test]
    fn a_stop_is_reported_with_its_first_reason((_, steps) in lives()) {
        let mut first = None;
        for (before, event, _, after) in steps {
            if let (Event::Stop(why), false) = (event, matches!(before, Phase::Ended(_))) {
                first.get_or_insert(why);
            }
            if let Some(why) = first {
                let is_so = matches!(after, Phase::Stopping { ending, .. } | Phase::Ended(ending) if ending == Ending::Stopped(why));
                prop_assert!(is_so);
            }
        }
    }

    #[test]
    fn kill_is_never_put_off_and_comes_at_once_when_the_lock_is_gone((_, steps) in lives()) {
        for (before, event, now, after) in steps {
            let Phase::Stopping { kill_at, .. } = after else { continue };
            let latest = if let Phase::Stopping { kill_at, .. } = before { kill_at } else { now + KILL_AFTER };
            let is_gone = matches!(event, Event::Stop(Stop::LockGone));
            prop_assert_eq!(kill_at, if is_gone { latest.min(now) } else { latest });
        }
    }

    /// Under `--leftovers kill` the user has said that leftovers are no part of the work.
    #[test]
    fn work_that_was_cut_short_is_never_a_success((leftovers, steps) in lives()) {
        let was_cut_short = steps.iter().any(|step| matches!(step.3, Phase::Stopping { .. }));
        let is_success = steps.iter().any(|step| step.3 == Phase::Ended(SUCCESS));
        prop_assert!(!(was_cut_short && is_success) || leftovers == Leftovers::Kill);
    }

    #[test]
    fn only_a_command_that_exits_0_is_a_success((_, steps) in lives()) {
        let status = steps.iter().find_map(|step| match step.1 {
            Event::CommandEnded { status, .. } => Some(status),
            _ => None,
        });
        prop_assert!(status == Some(0) || steps.iter().all(|step| step.3 != Phase::Ended(SUCCESS)));
    }
}
