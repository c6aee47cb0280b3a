//! Claiming a slot or a key, and recording how the run went.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::record::{self, Outcome, Record, Run};
use super::stake::Stake;
use super::{Firing, prune};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::{self, Access, Ancestry, Kind, Node, Op, Session, SessionId, path, time_of, unless_overtaken};

pub enum Verdict {
    Claimed,
    Skip,
    /// Another's run is under way, and watched.
    StandBy(Rival),
}

pub struct Rival {
    pub host: Option<String>,
    /// The locks that it holds or waits for.
    pub locks: Vec<String>,
}

pub struct Runner {
    pub host: Option<String>,
    pub user: Option<String>,
    pub program: Option<String>,
}

pub struct Claim {
    firing: Firing,
    node: String,
    run: Run,
    started: Moment,
    /// ZooKeeper's time, once ours has been found to agree with it. Any time may pass between two sessions.
    server_time: Option<(SessionId, Timestamp)>,
    stake: Option<Stake>,
}

impl Claim {
    pub fn new(lock: &str, firing: Firing, Runner { host, user, program }: Runner) -> Self {
        let run = Run {
            id: String::new(),
            host,
            user,
            program,
            started_at: now_in_ms(),
            duration_seconds: None,
            exit_code: None,
            outcome: Outcome::Running,
        };
        let node = path::join(&record::records_dir(lock), &firing.record_name());
        Self { firing, node, run, started: Moment::now(), server_time: None, stake: None }
    }

    /// The ephemeral node that shows the run to be under way.
    pub fn claimant_node(&self) -> String {
        record::claimant_of(&self.node)
    }

    pub fn is_mine(&self) -> bool {
        self.stake.is_some()
    }

    /// Claims if it may, for a run that will take `locks`. It can be called again after any error,
    /// and in a new session.
    pub fn advance(&mut self, session: &mut Session, locks: &[String]) -> Result<Verdict> {
        if self.stake.as_ref().is_some_and(|stake| stake.session == session.id()) {
            return Ok(Verdict::Claimed);
        } else if self.run.id.is_empty() {
            self.run.id = session.id().to_string();
        }
        self.stake = None;
        loop {
            if let Some(verdict) = self.look(session, locks)? {
                return Ok(verdict);
            }
        }
    }

    /// None if things changed while we looked.
    fn look(&mut self, session: &mut Session, locks: &[String]) -> Result<Option<Verdict>> {
        let dir = path::parent(&self.node).to_owned();
        let needs_time = self.firing.slot().is_some() && self.server_time.is_none_or(|(id, _)| id != session.id());
        // Only a write tells the server's time.
        let touch = needs_time.then(|| session.write(vec![Op::Set { path: dir.clone(), data: vec![], version: None }]));
        let (stored, acl) = (session.data(&self.node), session.acl(&dir));
        if let Some(touch) = touch {
            let Some(touched) = unless_overtaken(session.wait(touch))? else {
                create_dir(session, &dir)?;
                return Ok(None);
            };
            let server_time = time_of(touched.stat.expect("a set gives a stat").mtime);
            self.firing.check_clock(server_time)?;
            self.server_time = Some((session.id(), server_time));
        }
        if let Some(stored) = session.wait(stored)? {
            self.judge(session, &stored, locks)
        } else if let Some(acl) = session.wait(acl)? {
            let (access, record) = (acl.inheritable(&dir)?, self.firing.new_record());
            Ok(self.enter(session, record, Opening::First(access), locks)?)
        } else {
            create_dir(session, &dir)?;
            Ok(None)
        }
    }

    fn judge(&mut self, session: &mut Session, stored: &Node, locks: &[String]) -> Result<Option<Verdict>> {
        let Some(record) = Record::read(stored) else { return self.defer_to_unreadable().map(Some) };
        self.firing.check_same_job(&record, &self.run, path::parent(&self.node))?;
        if self.firing.is_settled(&record, &self.run) {
            return Ok(Some(Verdict::Skip));
        }
        let version = stored.stat.version;
        let watch = (stored.stat.num_children > 0).then(|| session.watch(&self.claimant_node()));
        match watch.map(|watch| session.wait(watch)).transpose()?.flatten() {
            None => Ok(self.enter(session, record, Opening::After(version), locks)?),
            // The reply to our claim was lost.
            Some(claimant) if claimant.stat.ephemeral_owner == session.id().0 => {
                self.stake = Some(Stake { session: session.id(), record, version });
                Ok(Some(Verdict::Claimed))
            }
            Some(claimant) => {
                step!("standing by for the run of {}", self.node);
                let locks = serde_json::from_slice(&claimant.data).unwrap_or_default();
                Ok(Some(Verdict::StandBy(Rival { host: record.last().host.clone(), locks })))
            }
        }
    }

    fn defer_to_unreadable(&self) -> Result<Verdict> {
        match self.firing {
            Firing::Slot { .. } => Ok(Verdict::Skip),
            Firing::Key(_) => Err(Status::Config.because(format!(
                "{} is damaged or from a newer zklock, so its outcome is unknown; upgrade, or use zklock forget",
                self.node
            ))),
        }
    }

    /// Adds our run and our claimant node in one transaction. None if someone else was quicker.
    fn enter(
        &mut self,
        session: &mut Session,
        mut record: Record,
        opening: Opening,
        locks: &[String],
    ) -> zk::Result<Option<Verdict>> {
        // An earlier claim of ours, lost before its job started, becomes the newest.
        record.runs.retain(|run| run.id != self.run.id);
        self.restart();
        record.put(&self.run);
        let (path, data) = (self.node.clone(), record.to_bytes());
        let (write, version) = match opening {
            Opening::First(access) => (Op::Create { path, data, kind: Kind::Persistent, access }, 0),
            Opening::After(version) => (Op::Set { path, data, version: Some(version) }, version + 1),
        };
        let claimant = Op::ephemeral(self.claimant_node(), serde_json::to_vec(locks).expect("paths are plain data"));
        Ok(unless_overtaken(session.wait(session.write(vec![write, claimant])))?.map(|_| {
            step!("claimed {}", self.node);
            self.stake = Some(Stake { session: session.id(), record, version });
            Verdict::Claimed
        }))
    }

    fn restart(&mut self) {
        (self.run.started_at, self.started) = (now_in_ms(), Moment::now());
    }

    /// Notes that the job starts now. After a short wait, that is stored only with the outcome.
    pub fn start(&mut self, session: &mut Session) -> zk::Result<()> {
        let waited = Moment::now() - self.started;
        self.restart();
        if waited > Duration::from_secs(1) { self.save(session) } else { Ok(()) }
    }

    /// Records the outcome, in a new session if need be, and prunes old slots.
    pub fn finish(&mut self, session: &mut Session, outcome: Outcome, exit_code: Option<i32>) -> zk::Result<()> {
        let duration = (Moment::now() - self.started).as_millis() as f64 / 1e3;
        self.run.duration_seconds = (outcome != Outcome::Overrun).then_some(duration);
        (self.run.outcome, self.run.exit_code) = (outcome, exit_code);
        let listing = session.retry(|session| {
            let listing = self.server_time.map(|(_, time)| (session.children(path::parent(&self.node)), time));
            self.save(session).map(|()| listing)
        })?;
        step!("recorded the outcome: {}", outcome.name());
        if let Some((listing, server_time)) = listing {
            // The next run prunes what this one could not.
            let _ = prune::old_slots(session, &self.node, outcome, listing, server_time);
        }
        Ok(())
    }

    fn save(&mut self, session: &mut Session) -> zk::Result<()> {
        self.stake.as_mut().map_or(Ok(()), |stake| stake.save(session, &self.node, &self.run))
    }
}

/// Whether a run starts a record, or follows a version of it.
enum Opening {
    First(Access),
    After(i32),
}

fn create_dir(session: &mut Session, dir: &str) -> zk::Result<()> {
    let missing = Ancestry::ask(session, [dir]).missing_parents(session)?;
    if missing.is_empty() { Ok(()) } else { unless_overtaken(session.wait(session.write(missing))).map(drop) }
}

fn now_in_ms() -> Timestamp {
    time_of(Timestamp::now().as_millisecond())
}
