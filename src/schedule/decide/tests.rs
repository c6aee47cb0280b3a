use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::schedule::Outcome;
use crate::schedule::Rule;

const NOW: Moment = Moment(Duration::ZERO);

/// Makes a start of this schedule, so many seconds after a 02:00.
fn start(cron: &str, seconds: i64, attempts: usize) -> Once {
    let fired_at = "2027-01-02T02:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds);
    Once::slot_at(fired_at, &Rule::Cron(cron.parse().unwrap()), None, attempts, false).unwrap()
}

fn slot(attempts: usize) -> Once {
    start("0 2 * * *", 0, attempts)
}

/// Makes a run of `job` on a host of its own.
fn run(id: usize, outcome: Outcome) -> Run {
    let (host, fired_at) = (Some(format!("host{id}")), slot(1).firing().map(|firing| firing.fired_at));
    Run { id: id.to_string(), outcome, host, job: Some("job".into()), fired_at, ..Run::default() }
}

fn outcomes() -> impl Strategy<Value = Vec<Outcome>> {
    use Outcome::*;
    prop::collection::vec(prop::sample::select(vec![Succeeded, Failed, TimedOut, Lost, Broken, Overrun, Paused]), 1..8)
}

/// Has one host after another ask, and end as given if it may claim. Returns the record that they leave.
fn take_turns_in(mut record: Record, once: &Once, outcomes: &[Outcome]) -> Record {
    let first_id = record.runs.len();
    for run in outcomes.iter().enumerate().map(|(id, &outcome)| run(first_id + id, outcome)) {
        if decide(once, Some(&record), &run, None, NOW) == Decision::Eligible {
            record = once.record_from(Some(record));
            record.put(&run);
        }
    }
    record
}

fn take_turns(once: &Once, outcomes: &[Outcome]) -> Record {
    take_turns_in(Record::new(), once, outcomes)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_slot_runs_until_it_succeeds_or_is_spent(outcomes in outcomes(), attempts in 1..5usize) {
        let last = outcomes.iter().position(|outcome| matches!(outcome, Outcome::Succeeded | Outcome::Overrun | Outcome::Paused));
        let expected = last.map_or(outcomes.len(), |last| last + 1).min(attempts);
        prop_assert_eq!(take_turns(&slot(attempts), &outcomes).runs.len(), expected);
    }

    #[test]
    fn a_key_runs_until_a_success_and_never_after(outcomes in outcomes()) {
        let success = outcomes.iter().position(|&outcome| outcome == Outcome::Succeeded);
        let expected = success.map_or(outcomes.len(), |success| success + 1);
        prop_assert_eq!(take_turns(&Once::key("k".into(), false), &outcomes).runs.len(), expected);
    }

    #[test]
    fn an_ended_slot_is_claimed_only_by_a_run_that_had_it_already(outcomes in outcomes(), id in 0..10usize) {
        let (once, ours) = (slot(100), run(id, Outcome::Running));
        let record = take_turns(&once, &outcomes);
        let resumes = record.runs.last().unwrap().id == ours.id && record.success().is_none();
        prop_assert_eq!(decide(&once, Some(&record), &ours, None, once.ends()) == Decision::Eligible, resumes);
    }

    #[test]
    fn another_program_is_never_skipped_in_silence(outcomes in outcomes(), attempts in 1..5usize) {
        let (once, ours) = (slot(attempts), Run { job: Some("other".into()), ..run(99, Outcome::Running) });
        let decision = decide(&once, Some(&take_turns(&once, &outcomes)), &ours, None, NOW);
        prop_assert!(matches!(decision, Decision::Refuse(_)));
    }

    #[test]
    fn a_skip_is_silent_only_for_another_host_or_a_copy_of_the_line(
        outcomes in outcomes(), seconds in 0..90i64, is_same_host: bool, is_same_line: bool, is_same_key: bool,
    ) {
        let mut record = take_turns(&slot(1), &outcomes);
        record.runs[0].command_tag = Some(Tagger::new(b"key", b"job a".into()).tag("0"));
        let ours = Run { id: "ours".into(), ..run(usize::from(!is_same_host), Outcome::Running) };
        let tagger = Tagger::new(if is_same_key { b"key" } else { b"new" }, if is_same_line { b"job a" } else { b"job b" }.into());
        let is_other_job = is_same_host && is_same_key && !is_same_line;
        match decide(&start("0 2 * * *", seconds, 1), Some(&record), &ours, Some(&tagger), NOW) {
            Decision::Skip(skip) => prop_assert!(!is_other_job && skip.drops_a_start == (is_same_host && seconds > 30)),
            decision => prop_assert!(is_other_job && decision != Decision::Eligible),
        }
    }

    #[test]
    fn a_later_schedule_with_the_same_label_has_attempts_of_its_own(
        before in outcomes(), after in outcomes(), attempts in 1..5usize,
    ) {
        let (earlier, later) = (take_turns(&slot(attempts), &before), start("0 14 * * *", 12 * 3600, attempts));
        let expected = earlier.runs.len() + take_turns(&later, &after).runs.len();
        prop_assert_eq!(take_turns_in(earlier, &later, &after).runs.len(), expected);
    }

    #[test]
    fn a_run_whose_job_never_started_uses_no_attempt(outcomes in outcomes(), attempts in 1..5usize) {
        let (once, mut reruns) = (slot(attempts), slot(attempts).record_from(None));
        reruns.put(&Run { again: true, ..run(99, Outcome::Overrun) });
        prop_assert_eq!(take_turns_in(reruns, &once, &outcomes).runs.len(), 1 + take_turns(&once, &outcomes).runs.len());

        // Our own claim was lost before its job started, and others have run since.
        let (ours, mut record) = (run(99, Outcome::Lost), take_turns(&once, &outcomes));
        let expected = decide(&once, Some(&record), &ours, None, NOW) == Decision::Eligible;
        record.runs.insert(0, ours.clone());
        prop_assert_eq!(decide(&once, Some(&record), &ours, None, NOW) == Decision::Eligible, expected);
    }

    #[test]
    fn a_rerun_is_never_skipped(outcomes in outcomes()) {
        let (record, again) = (take_turns(&slot(1), &outcomes), Once { is_again: true, ..slot(1) });
        prop_assert_eq!(decide(&again, Some(&record), &run(99, Outcome::Running), None, NOW), Decision::Eligible);
    }
}
