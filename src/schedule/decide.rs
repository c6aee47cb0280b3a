//! What a stored record means for a run that wants its slot or key. This is pure.

use super::once::Once;
use super::record::{Outcome, Record, Run};
use crate::clock::Moment;

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Nothing that may yet happen would give this run a turn.
    Skip,
    /// This run may go next, as soon as the record has no claimant.
    Claim,
    /// The slot is another job's.
    OtherJob,
    /// The record does not tell whether the key has succeeded.
    Unknown,
}

/// Decides for our run. `record` is None if it is damaged or from a newer version.
pub fn decide(once: &Once, record: Option<&Record>, ours: &Run, now: Moment) -> Decision {
    match (once, record) {
        (Once::Key(_), None) => Decision::Unknown,
        (Once::Slot { .. }, None) => Decision::Skip,
        (Once::Key(_), Some(record)) if record.success().is_some() => Decision::Skip,
        (Once::Key(_), Some(_)) => Decision::Claim,
        (Once::Slot { period, attempts, ends, .. }, Some(record)) => {
            let last = record.last();
            let is_spent = record.runs.len() >= *attempts || last.outcome == Outcome::Overrun || *ends <= now;
            if last.program != ours.program || record.period != Some(period.to_string()) {
                Decision::OtherJob
            } else if record.success().is_some() || (is_spent && last.id != ours.id) {
                Decision::Skip
            } else {
                // A claim of our own that was lost before its job started has used no attempt.
                Decision::Claim
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use proptest::prelude::*;

    use super::*;
    use crate::schedule::slot::{Period, Slot};

    const ENDS: Moment = Moment(Duration::from_secs(100));
    const BEFORE_END: Moment = Moment(Duration::from_secs(99));

    fn slot(attempts: usize) -> Once {
        Once::Slot {
            period: Period::Week,
            slot: Slot { label: "w".into(), ends_at: Timestamp::MAX },
            attempts,
            ends: ENDS,
        }
    }

    fn run(id: usize, outcome: Outcome) -> Run {
        Run { id: id.to_string(), outcome, program: Some("job".into()), ..Run::default() }
    }

    fn outcomes() -> impl Strategy<Value = Vec<Outcome>> {
        use Outcome::*;
        prop::collection::vec(prop::sample::select(vec![Succeeded, Failed, TimedOut, Lost, Overrun]), 1..8)
    }

    /// Has one host after another ask, and end as given if it may claim. Returns the record that they leave.
    fn take_turns(once: &Once, outcomes: &[Outcome]) -> Record {
        let mut record = once.new_record();
        for run in outcomes.iter().enumerate().map(|(id, &outcome)| run(id, outcome)) {
            if record.runs.is_empty() || decide(once, Some(&record), &run, BEFORE_END) == Decision::Claim {
                record.put(&run);
            }
        }
        record
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_slot_runs_until_a_success_an_overrun_or_its_last_attempt(outcomes in outcomes(), attempts in 1..5usize) {
            let last = outcomes.iter().position(|outcome| matches!(outcome, Outcome::Succeeded | Outcome::Overrun));
            let expected = last.map_or(outcomes.len(), |last| last + 1).min(attempts);
            prop_assert_eq!(take_turns(&slot(attempts), &outcomes).runs.len(), expected);
        }

        #[test]
        fn a_key_runs_until_a_success_and_never_after(outcomes in outcomes()) {
            let success = outcomes.iter().position(|&outcome| outcome == Outcome::Succeeded);
            let expected = success.map_or(outcomes.len(), |success| success + 1);
            prop_assert_eq!(take_turns(&Once::Key("k".into()), &outcomes).runs.len(), expected);
        }

        #[test]
        fn an_ended_slot_is_claimed_only_by_a_run_that_had_it_already(outcomes in outcomes(), id in 0..10usize) {
            let (once, ours) = (slot(100), run(id, Outcome::Running));
            let record = take_turns(&once, &outcomes);
            let resumes = record.last().id == ours.id && record.success().is_none();
            prop_assert_eq!(decide(&once, Some(&record), &ours, ENDS) == Decision::Claim, resumes);
        }

        #[test]
        fn another_program_is_never_skipped_in_silence(outcomes in outcomes(), attempts in 1..5usize) {
            let (once, ours) = (slot(attempts), Run { program: Some("other".into()), ..Run::default() });
            prop_assert_eq!(decide(&once, Some(&take_turns(&once, &outcomes)), &ours, BEFORE_END), Decision::OtherJob);
        }
    }
}
