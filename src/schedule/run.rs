//! One run in a record, and its outcome.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::job::names_a_job;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// The id by which a claimant knows its own run after a lost reply.
    pub id: String,
    pub host: Option<String>,
    pub user: Option<String>,
    /// The command's first word.
    pub(super) program: Option<String>,
    pub started_at: Timestamp,
    pub duration_seconds: Option<f64>,
    pub exit_code: Option<i32>,
    pub outcome: Outcome,

    /// The job's name, which looks past `cd`, `nice` and interpreters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) job: Option<String>,
    /// The exact outcome, where the stored `outcome` is only the nearest one that version 1 began with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) detail: Option<String>,
    /// Who broke or paused the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When zklock was started, for a slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fired_at: Option<Timestamp>,
    /// When ZooKeeper stored the success. It is written out only if the record changes after that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeded_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) command_tag: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) again: bool,
    /// Whether it ran for an earlier schedule that gave its firing the same label.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) superseded: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Running,
    Succeeded,
    Failed,
    TimedOut,
    Lost,
    Overrun,
    // These are stored as details.
    #[serde(skip_deserializing)]
    Waiting,
    #[serde(skip_deserializing)]
    Broken,
    #[serde(skip_deserializing)]
    Paused,
    /// This is never stored: it stands for a slot that has no run.
    #[serde(skip_deserializing)]
    Missed,
}

/// Each detail, and the outcome that is stored with it. A reader that ignores details then never repeats a run.
const DETAILS: [(Outcome, Outcome); 3] =
    [(Outcome::Waiting, Outcome::Running), (Outcome::Broken, Outcome::Lost), (Outcome::Paused, Outcome::Overrun)];

impl Outcome {
    /// Tells whether the run ended without starting its job.
    pub fn ended_unstarted(self) -> bool {
        matches!(self, Self::Overrun | Self::Paused)
    }

    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

impl Run {
    pub(super) fn fold_into_stored_form(&mut self) {
        if let Some(&(detail, stored)) = DETAILS.iter().find(|(detail, _)| *detail == self.outcome) {
            (self.outcome, self.detail) = (stored, Some(detail.to_string()));
        }
    }

    pub(super) fn unfold_stored_form(&mut self) {
        let is_ours = |(detail, stored): &&(Outcome, Outcome)| {
            *stored == self.outcome && self.detail.as_ref().is_some_and(|name| *name == detail.to_string())
        };
        if let Some(&(detail, _)) = DETAILS.iter().find(is_ours) {
            (self.outcome, self.detail) = (detail, None);
        }
    }

    /// Returns when zklock was started, as nearly as that is known.
    pub(super) fn start(&self) -> Timestamp {
        self.fired_at.unwrap_or(self.started_at)
    }

    /// Tells whether it is a rerun that never got the lock. Such a run changes nothing for its slot.
    pub(super) fn is_unstarted_rerun(&self) -> bool {
        self.again && self.outcome.ended_unstarted()
    }

    pub(super) fn is_by_same_user_as(&self, other: &Self) -> bool {
        self.host.is_some() && (&self.host, &self.user) == (&other.host, &other.user)
    }

    /// Returns the best name that there is for the job.
    pub fn name(&self) -> Option<&str> {
        self.job.as_deref().or(self.program.as_deref())
    }

    /// Returns a name that tells this job from others. 0.1.0 stored only the first word, which may be `cd` or `php8.3`.
    pub(super) fn job_name(&self) -> Option<&str> {
        self.name().filter(|name| self.job.is_some() || names_a_job(name))
    }

    pub(super) fn who(&self) -> String {
        let host = self.host.as_deref().unwrap_or("an unknown host");
        self.user.as_ref().map_or(host.into(), |user| format!("{user}@{host}"))
    }

    pub(super) fn how_it_went(&self) -> String {
        match (self.outcome, self.exit_code, &self.by) {
            (Outcome::Failed, Some(code), _) => format!("failed with status {code}"),
            (outcome, _, Some(by)) => format!("{outcome} by {by}"),
            (outcome, ..) => outcome.to_string(),
        }
    }
}
