//! Claiming a slot or a key, and recording how the run went.

use std::time::Duration;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::prune;
use super::record::{self, Outcome, Record, Run};
use super::slot::{Period, Slot};
use crate::clock::Moment;
use crate::exit::Status;
use crate::lock::Owner;
use crate::zk::{self, Access, Ancestry, Error, Kind, Node, Op, Session, SessionId, path, time_of};

const GREATEST_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// What is to run once.
#[derive(Clone)]
pub enum Firing {
    Slot { period: Period, slot: Slot, attempts: usize, ends: Moment },
    Key(String),
}

impl Firing {
    pub const MOST_ATTEMPTS: usize = record::MOST_RUNS;

    pub fn current_slot(period: Period, attempts: usize) -> Result<Self> {
        let now = Timestamp::now();
        let slot = period.slot(now, TimeZone::system)?;
        let ends = Moment::now() + slot.ends_at.duration_since(now).unsigned_abs();
        Ok(Self::Slot { period, slot, attempts, ends })
    }

    pub fn slot(&self) -> Option<&str> {
        if let Self::Slot { slot, .. } = self { Some(&slot.label) } else { None }
    }

    pub fn ends(&self) -> Moment {
        if let Self::Slot { ends, .. } = self { *ends } else { Moment::NEVER }
    }
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Claimed,
    Skip,
    /// Another's run is under way, and watched.
    StandBy(Option<String>),
}

pub struct Claim {
    firing: Firing,
    node: String,
    run: Run,
    started: Moment,
    /// ZooKeeper's time, once ours has been found to agree with it.
    server_time: Option<Timestamp>,
    /// The record as we last wrote it.
    mine: Option<Written>,
}

struct Written {
    session: SessionId,
    record: Record,
    version: i32,
}

impl Claim {
    pub fn new(lock: &str, firing: Firing, owner: &Owner) -> Self {
        let name = match &firing {
            Firing::Slot { slot, .. } => slot.label.clone(),
            Firing::Key(key) => record::name_of_key(key),
        };
        let run = Run {
            id: String::new(),
            host: owner.host.clone(),
            user: owner.user.clone(),
            program: owner.program.clone(),
            started_at: now_in_ms(),
            duration_seconds: None,
            exit_code: None,
            outcome: Outcome::Running,
        };
        let node = path::join(&record::records_dir(lock), &name);
        Self { firing, node, run, started: Moment::now(), server_time: None, mine: None }
    }

    /// The ephemeral node that shows the run to be under way.
    pub fn claimant_node(&self) -> String {
        record::claimant_of(&self.node)
    }

    pub fn is_mine(&self) -> bool {
        self.mine.is_some()
    }

    /// Claims if it may. It can be called again after any error, and in a new session.
    pub fn advance(&mut self, session: &mut Session) -> Result<Verdict> {
        if self.mine.as_ref().is_some_and(|mine| mine.session == session.id()) {
            return Ok(Verdict::Claimed);
        } else if self.run.id.is_empty() {
            self.run.id = session.id().to_string();
        }
        self.mine = None;
        loop {
            match self.attempt(session) {
                // Someone else was quicker.
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(Error::Exists(_) | Error::BadVersion(_) | Error::NoNode(_))
                    ) => {}
                verdict => return verdict,
            }
        }
    }

    fn attempt(&mut self, session: &mut Session) -> Result<Verdict> {
        let dir = path::parent(&self.node).to_owned();
        let touch = || Op::Set { path: dir.clone(), data: vec![], version: None };
        // Only a write tells the server's time.
        let probe = self.server_time.is_none().then(|| session.write(vec![touch()]));
        let (stored, access) = (session.data(&self.node), session.acl(&dir));
        if let Some(probe) = probe {
            let touched = match session.wait(probe) {
                Err(Error::NoNode(_)) => return self.create_dir(session, &dir),
                touched => touched?,
            };
            self.check_clock(time_of(touched.stat.expect("a set gives a stat").mtime))?;
        }
        let Some(stored) = session.wait(stored)? else {
            let Some(access) = session.wait(access)? else { return self.create_dir(session, &dir) };
            return self.create(session, access.inheritable(&dir)?);
        };
        let Some(record) = Record::read(&stored) else { return self.defer_to_unreadable() };
        let (last, is_claimed) = (record.last(), stored.stat.num_children > 0);
        let is_ours = last.id == self.run.id && record.success().is_none();
        if !is_ours && self.is_settled(&record) {
            self.check_same_job(&record)?;
            return Ok(Verdict::Skip);
        } else if !is_claimed {
            return self.take_over(session, record, &stored);
        }
        let claimant =
            session.wait(session.watch(&self.claimant_node()))?.ok_or(Error::NoNode(self.claimant_node()))?;
        if claimant.stat.ephemeral_owner != session.id().0 {
            return Ok(Verdict::StandBy(last.host.clone()));
        }
        self.mine = Some(Written { session: session.id(), record, version: stored.stat.version });
        Ok(Verdict::Claimed)
    }

    /// Always ends in an error that makes `advance` look again.
    fn create_dir(&self, session: &mut Session, dir: &str) -> Result<Verdict> {
        let parents = Ancestry::ask(session, [dir]).missing_parents(session)?;
        session.wait(session.write(parents))?;
        Err(Error::Exists(dir.into()).into())
    }

    fn check_clock(&mut self, server_time: Timestamp) -> Result<()> {
        let now = Timestamp::now();
        if let Firing::Slot { slot, .. } = &self.firing {
            if now.duration_since(server_time).abs() > GREATEST_SKEW {
                return Err(Status::Config.because(format!(
                    "this host's clock says {now:.0} and ZooKeeper's {server_time:.0}; set them within 10 minutes"
                )));
            } else if server_time.duration_since(slot.ends_at) > prune::KEPT_FOR - GREATEST_SKEW / 2 {
                // Its record may have been pruned, so that the slot only looks free.
                return Err(
                    Status::Unavailable.because(format!("slot {} ended long before ZooKeeper answered", slot.label))
                );
            }
        }
        self.server_time = Some(server_time);
        Ok(())
    }

    /// Whether nothing that may yet happen would give us a turn.
    fn is_settled(&self, record: &Record) -> bool {
        record.success().is_some()
            || matches!(&self.firing, Firing::Slot { attempts, ends, .. }
                if record.runs.len() >= *attempts || record.last().outcome == Outcome::Overrun || ends.has_passed())
    }

    fn check_same_job(&self, record: &Record) -> Result<()> {
        let Firing::Slot { period, slot, .. } = &self.firing else { return Ok(()) };
        let has_our_program = record.runs.iter().any(|run| run.program == self.run.program);
        if has_our_program && record.period == Some(period.to_string()) {
            return Ok(());
        }
        let [program, their_period] =
            [&record.last().program, &record.period].map(|text| text.as_deref().unwrap_or("?"));
        Err(Status::Config.because(format!(
            "slot {} in {} was claimed by '{program}' with --once-per {their_period}, another program or period; \
             give each job a first --path of its own",
            slot.label,
            path::parent(&self.node)
        )))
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

    fn create(&mut self, session: &mut Session, access: Access) -> Result<Verdict> {
        let mut record = match &self.firing {
            Firing::Slot { period, slot, .. } => Record::new(Some(period.to_string()), Some(slot.ends_at)),
            Firing::Key(_) => Record::new(None, None),
        };
        record.put(self.restart());
        let create = Op::Create { path: self.node.clone(), data: record.to_bytes(), kind: Kind::Persistent, access };
        self.commit(session, create, record, 0)
    }

    fn take_over(&mut self, session: &mut Session, mut record: Record, stored: &Node) -> Result<Verdict> {
        // An earlier claim of ours, lost before its job started, becomes the newest.
        record.runs.retain(|run| run.id != self.run.id);
        record.put(self.restart());
        let set = Op::Set { path: self.node.clone(), data: record.to_bytes(), version: Some(stored.stat.version) };
        self.commit(session, set, record, stored.stat.version + 1)
    }

    fn commit(&mut self, session: &mut Session, write: Op, record: Record, version: i32) -> Result<Verdict> {
        session.wait(session.write(vec![write, Op::ephemeral(self.claimant_node(), vec![])]))?;
        step!("claimed {}", self.node);
        self.mine = Some(Written { session: session.id(), record, version });
        Ok(Verdict::Claimed)
    }

    fn restart(&mut self) -> &Run {
        (self.run.started_at, self.started) = (now_in_ms(), Moment::now());
        &self.run
    }

    /// Notes that the job starts now. After a short wait, that is stored only with the outcome.
    pub fn start(&mut self, session: &mut Session) -> zk::Result<()> {
        let waited = Moment::now() - self.started;
        self.restart();
        if waited > Duration::from_secs(1) { self.save(session) } else { Ok(()) }
    }

    /// Records the outcome, in a new session if need be, and prunes old records.
    pub fn finish(&mut self, session: &mut Session, outcome: Outcome, exit_code: Option<i32>) -> zk::Result<()> {
        let duration = (Moment::now() - self.started).as_millis() as f64 / 1e3;
        self.run.duration_seconds = (outcome != Outcome::Overrun).then_some(duration);
        (self.run.outcome, self.run.exit_code) = (outcome, exit_code);
        let dir = path::parent(&self.node).to_owned();
        let listing = session.retry(|session| {
            let listing = session.children(&dir);
            self.save(session).map(|()| listing)
        })?;
        step!("recorded the outcome: {}", outcome.name());
        // The next run prunes what this one could not.
        let _ = prune::old_slots(session, &dir, listing, self.server_time.unwrap_or_default(), outcome);
        Ok(())
    }

    fn save(&mut self, session: &mut Session) -> zk::Result<()> {
        let Some(mine) = &mut self.mine else { return Ok(()) };
        loop {
            mine.record.put(&self.run);
            let set = Op::Set { path: self.node.clone(), data: mine.record.to_bytes(), version: Some(mine.version) };
            match session.wait(session.write(vec![set])) {
                Err(Error::BadVersion(_)) => {}
                saved => return saved.map(|_| mine.version += 1),
            }
            let stored = session.wait(session.data(&self.node))?.ok_or_else(|| Error::NoNode(self.node.clone()))?;
            let has_our_run = |record: &Record| record.runs.iter().any(|run| run.id == self.run.id);
            mine.record =
                Record::read(&stored).filter(has_our_run).ok_or_else(|| Error::BadVersion(self.node.clone()))?;
            mine.version = stored.stat.version;
        }
    }
}

fn now_in_ms() -> Timestamp {
    time_of(Timestamp::now().as_millisecond())
}
