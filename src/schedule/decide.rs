//! What a stored record means for a run that wants its slot or key. This is pure.

use std::fmt;

use jiff::SignedDuration;

use super::command_tag::Tagger;
use super::once::{Firing, Once};
use super::record::Record;
use super::run::Run;
use crate::clock::Moment;

/// Starts on one host that are this close are copies of one line. Cron's own firings are a minute apart at least.
const SAME_START: SignedDuration = SignedDuration::from_secs(30);
/// Starts on any hosts that are this close are for one firing: a minute, less the allowance for an early start.
pub const SAME_MINUTE: SignedDuration = SignedDuration::from_secs(59);

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// This run may go next, as soon as the record has no claimant.
    Eligible,
    /// Nothing that may yet happen would give this run a turn.
    Skip(Skip),
    /// The run must not start, for this reason.
    Refuse(String),
}

/// Why a run leaves its slot or key alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skip {
    /// Whether this host had the slot earlier, so that a firing or a rerun is being dropped.
    pub drops_a_start: bool,
    /// The host whose run it is, if that is known.
    pub host: Option<String>,
    pub reason: String,
}

/// Decides for our run. `record` is None if it is damaged or from a newer version.
pub fn decide(once: &Once, record: Option<&Record>, ours: &Run, tagger: Option<&Tagger>, now: Moment) -> Decision {
    match (once.firing(), record) {
        (_, Some(_)) if once.is_again => Decision::Eligible,
        (Some(firing), Some(record)) => decide_slot(firing, record, ours, tagger, now),
        (None, Some(record)) => record.success().map_or(Decision::Eligible, |run| Decision::Skip(Skip::for_run(run))),
        (Some(_), None) if !once.is_again => {
            Decision::Skip(Skip { reason: "the slot has a record that cannot be read".into(), ..Skip::default() })
        }
        (_, None) => Decision::Refuse(
            "its record is damaged or from a newer zklock, so its outcome is unknown; upgrade, or use zklock forget"
                .into(),
        ),
    }
}

fn decide_slot(firing: &Firing, record: &Record, ours: &Run, tagger: Option<&Tagger>, now: Moment) -> Decision {
    let counted = || record.current_runs().filter(|run| !run.is_unstarted_rerun());
    let Some(last) = counted().next_back() else { return Decision::Eligible };
    if !record.schedule.agrees_with(&firing.schedule) {
        // As when `0 2 * * *` has become `0 14 * * *`: both firings have the day's label.
        let is_later_firing = firing.due_at.is_some_and(|due| due.duration_since(last.start()) >= SAME_MINUTE);
        if is_later_firing && !last.outcome.is_under_way() {
            return Decision::Eligible;
        }
        return Decision::Refuse(other_schedule(&last.who(), &record.schedule, &firing.schedule));
    }
    // A rerun by hand may have had any command.
    let fired = || record.current_runs().filter(|run| !run.again && run.id != ours.id);
    if let Some(why) = fired().find_map(|run| other_job(run, ours, tagger)) {
        return Decision::Refuse(why);
    }
    // A claim of our own was lost before its job started, and so has used no attempt.
    let attempts_used = counted().filter(|run| run.id != ours.id).count();
    let is_spent = attempts_used >= firing.attempts || last.outcome.ended_unstarted() || firing.ends <= now;
    if record.success().is_none() && (!is_spent || last.id == ours.id) {
        return Decision::Eligible;
    }
    let is_earlier = |run: &Run| firing.fired_at.duration_since(run.start()) > SAME_START;
    let shown = record.success().unwrap_or(last);
    Decision::Skip(match fired().rfind(|run| run.is_by_same_user_as(ours)) {
        Some(run) if is_earlier(run) => Skip::for_second_start(firing, shown),
        _ => Skip::for_run(shown),
    })
}

/// Says how a run's job is known to differ from ours, if it is.
fn other_job(run: &Run, ours: &Run, tagger: Option<&Tagger>) -> Option<String> {
    let tagged = tagger.zip(run.command_tag.as_ref());
    if run.is_by_same_user_as(ours) && tagged.is_some_and(|(tagger, tag)| tagger.is_other_command(&run.id, tag)) {
        let cure = "give each job a first --path of its own, or add --again to run this one now";
        return Some(format!("it was claimed on this host for another command line; {cure}"));
    }
    let (theirs, ours) = run.job_name().zip(ours.job_name()).filter(|(theirs, ours)| theirs != ours)?;
    Some(format!(
        "it was claimed by '{theirs}' ({}), and this is '{ours}'; if these are one job, start it by one name on every \
         host; only if they are two, give each a first --path of its own",
        run.who()
    ))
}

pub fn other_schedule(who: &str, theirs: impl fmt::Display, ours: impl fmt::Display) -> String {
    format!(
        "{who} started this job with {theirs}, and this host has {ours}; give every host of one job the same \
         schedule and zone, and each job a first --path of its own"
    )
}

impl Skip {
    pub(super) fn for_run(run: &Run) -> Self {
        let reason = format!("it is the run of {} ({})", run.who(), run.how_it_went());
        Self { drops_a_start: false, host: run.host.clone(), reason }
    }

    fn for_second_start(firing: &Firing, run: &Run) -> Self {
        let (label, who, how) = (&firing.slot.label, run.who(), run.how_it_went());
        let more = if firing.due_at.is_some() { "" } else { "; for a run at every firing, use --cron" };
        let reason = format!("slot {label} already has the run of {who} ({how}); to repeat it, add --again{more}");
        Self { drops_a_start: true, host: run.host.clone(), reason }
    }
}

#[cfg(test)]
mod tests;
