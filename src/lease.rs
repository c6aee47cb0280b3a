//! How long a session is surely alive, worked out from its heartbeats alone.
//!
//! A follower tells the leader of a session's activity only in its ping replies, every half tick,
//! so a successful write does not show that the leader has extended the session. Take three
//! successful writes j, k and m. If k was sent half a tick after j's reply, a ping has been sent
//! since j; if m was sent after k's reply, the leader has read the answer to that ping. Then the
//! session lives for a timeout after j was sent. docs/guarantees.md has the whole argument.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;

/// The shortest usable session. Below this, the proof takes up so much of it that no job could start.
pub const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);

/// The cure for a lease that cannot be kept. By default, zklock already asks for all that a server grants.
pub const LONGER_SESSION: &str = "to bear more, raise --session-timeout and the servers' maxSessionTimeout";

/// A write that succeeded.
#[derive(Clone, Copy, Debug)]
pub struct Beat {
    pub sent: Moment,
    pub replied: Moment,
}

/// When a job must get TERM, and KILL, to be gone before its session can expire.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cutoff {
    pub term_at: Moment,
    pub kill_at: Moment,
    /// The time from `kill_at` to the deadline, in which the job must die.
    pub margin: Duration,
}

/// Heartbeats in each session timeout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Just enough to start a job at any time.
    Waiting = 12,
    Holding = 32,
}

#[derive(Clone, Debug)]
pub struct Lease {
    timeout: Duration,
    /// The leader has counted activity at least as late as this.
    proven: Moment,
    /// Beats since then, oldest first.
    unproven: VecDeque<Beat>,
}

impl Lease {
    pub fn new(connect_sent: Moment, granted: Duration) -> Self {
        Self { timeout: granted, proven: connect_sent, unproven: VecDeque::new() }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Notes the timeout that a reconnection was granted. The leader may go by any of them, so the least counts.
    pub fn regrant(&mut self, granted: Duration) {
        self.timeout = self.timeout.min(granted);
    }

    pub fn record(&mut self, m: Beat) {
        // Clients are not told the tick, but a session lasts at least two.
        let ping_gap = self.timeout / 4 + Duration::from_millis(100);
        if let Some(&k) = self.unproven.back().filter(|k| k.replied <= m.sent) {
            while let Some(j) = self.unproven.front().filter(|j| j.replied + ping_gap <= k.sent) {
                self.proven = self.proven.max(j.sent);
                self.unproven.pop_front();
            }
        }
        self.unproven.push_back(m);
    }

    pub fn deadline(&self) -> Moment {
        self.proven + self.timeout
    }

    /// Returns the cutoff. It leaves a twentieth of the timeout for the tree to die, and at most an eighth for TERM.
    pub fn cutoff(&self, kill_after: Duration) -> Cutoff {
        let margin = self.timeout / 20;
        let kill_at = self.deadline() - margin;
        Cutoff { term_at: kill_at - kill_after.min(self.timeout / 8), kill_at, margin }
    }

    /// Tells whether a job started now could expect the next proof before its cutoff.
    pub fn is_fresh(&self, now: Moment) -> bool {
        now + self.timeout / 4 <= self.cutoff(Duration::MAX).term_at
    }

    pub fn next_beat(&self, pace: Pace) -> Moment {
        let interval = self.timeout / pace as u32;
        let mut sent = self.unproven.iter().rev().map(|beat| beat.sent).chain([self.proven]);
        let (last, before) = (sent.next().unwrap_or(self.proven), sent.next());
        // After a stall, one more beat at once completes a proof.
        if before.is_some_and(|before| last - before > interval * 2) { last } else { last + interval }
    }
}

#[cfg(test)]
mod model;
#[cfg(test)]
mod tests;
