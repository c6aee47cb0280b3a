//! Claiming a slot or a key, and recording how the run went.

use std::time::Duration;

use jiff::Timestamp;

use super::decide::{Decision, decide};
use super::once::Once;
use super::owned::OwnedRecord;
use super::prune;
use super::record::{self, Outcome, Record, Run};
use crate::clock::Moment;
use crate::lock::{Owner, claimant};
use crate::zk::{self, Access, Client, Error, Kind, Node, Op, ParentAcls, ignore_conflict, path, time_of};

pub enum ClaimResult {
    Claimed,
    Skip,
    /// Another run is under way on this host, and is watched.
    StandBy(Option<String>),
}

/// One run of a slot or key. It outlives sessions, so that it knows an earlier claim of its own.
pub struct Claim {
    once: Once,
    /// The record's path.
    pub node: String,
    run: Run,
    started: Moment,
    /// ZooKeeper's time at the last `begin`, for a slot.
    server_time: Option<Timestamp>,
    owned: Option<OwnedRecord>,
}

impl Claim {
    pub fn new(lock: &str, once: Once) -> Self {
        let node = path::join(&record::records_dir(lock), &once.record_name());
        Self { once, node, run: Run::default(), started: Moment::now(), server_time: None, owned: None }
    }

    /// Starts over in a new session. Any time may have passed since the last, so the clock is checked again.
    pub fn begin(&mut self, zk: &Client, owner: &Owner) {
        (self.server_time, self.owned) = (None, None);
        if self.run.id.is_empty() {
            let Owner { host, user, program, .. } = owner.clone();
            self.run = Run { id: zk.id().to_string(), host, user, program, ..Run::default() };
        }
    }

    /// Whether there is a run of ours in the record.
    pub fn is_owned(&self) -> bool {
        self.owned.is_some()
    }

    /// Claims the record for a run that will take these locks. If another run is in the way, watches it.
    pub fn try_claim(&mut self, zk: &mut Client, lock_keys: &[String]) -> zk::Result<ClaimResult> {
        let dir = path::parent(&self.node).to_owned();
        loop {
            // Only a write tells the server's time.
            let touch = Op::Set { path: dir.clone(), data: vec![], version: None };
            let touched = (self.once.slot().is_some() && self.server_time.is_none()).then(|| zk.write(vec![touch]));
            let (stored, acl) = (zk.data(&self.node), zk.acl(&dir));
            if let Some(touched) = touched {
                let Some(stat) = ignore_conflict(zk.wait(touched))?.and_then(|written| written.stat) else {
                    create_dir(zk, &dir)?;
                    continue;
                };
                self.once.check_clock(time_of(stat.mtime))?;
                self.server_time = Some(time_of(stat.mtime));
            }
            let result = if let Some(stored) = zk.wait(stored)? {
                self.claim_stored(zk, &stored, lock_keys)?
            } else if let Some(acl) = zk.wait(acl)? {
                self.write_claim(zk, self.once.new_record(), Base::Nothing(Access::inherit(acl, &dir)?), lock_keys)?
            } else {
                create_dir(zk, &dir).map(|()| None)?
            };
            if let Some(result) = result {
                return Ok(result);
            }
        }
    }

    /// Acts on a record that exists. None if it changed meanwhile.
    fn claim_stored(
        &mut self,
        zk: &mut Client,
        stored: &Node,
        lock_keys: &[String],
    ) -> zk::Result<Option<ClaimResult>> {
        let (record, version) = (Record::read(stored), stored.stat.version);
        let record = match (decide(&self.once, record.as_ref(), &self.run, Moment::now()), record) {
            (Decision::Skip, _) => return Ok(Some(ClaimResult::Skip)),
            (Decision::Claim, Some(record)) => record,
            (Decision::OtherJob, Some(record)) => return Err(self.other_job(&record)),
            _ => {
                let cure = "so its outcome is unknown; upgrade, or use zklock forget";
                return Err(Error::config(format!("{} is damaged or from a newer zklock, {cure}", self.node)));
            }
        };
        let watch = (stored.stat.num_children > 0).then(|| zk.watch(&claimant::path_in(&self.node)));
        match watch.map(|watch| zk.wait(watch)).transpose()?.flatten() {
            None => self.write_claim(zk, record, Base::Version(version), lock_keys),
            // The reply to our claim was lost.
            Some(claimant) if claimant.stat.ephemeral_owner == zk.id().0 => {
                self.owned = Some(OwnedRecord { session: zk.id(), record, version });
                Ok(Some(ClaimResult::Claimed))
            }
            Some(_) => {
                step!("standing by for the run of {}", self.node);
                Ok(Some(ClaimResult::StandBy(record.last().host.clone())))
            }
        }
    }

    fn other_job(&self, record: &Record) -> Error {
        let [program, period] = [&record.last().program, &record.period].map(|text| text.as_deref().unwrap_or("?"));
        let (slot, dir) = (path::name(&self.node), path::parent(&self.node));
        Error::config(format!(
            "slot {slot} in {dir} was claimed by '{program}' with --once-per {period}, another program or period; \
             give each job a first --path of its own"
        ))
    }

    /// Adds our run and our claimant node in one transaction. None if someone else was quicker.
    fn write_claim(
        &mut self,
        zk: &mut Client,
        mut record: Record,
        base: Base,
        lock_keys: &[String],
    ) -> zk::Result<Option<ClaimResult>> {
        // An earlier claim of ours, lost before its job started, becomes the newest.
        record.runs.retain(|run| run.id != self.run.id);
        self.restart_clock();
        record.put(&self.run);
        let (path, data) = (self.node.clone(), record.to_bytes());
        let (write, version) = match base {
            Base::Nothing(access) => (Op::Create { path, data, kind: Kind::Persistent, access }, 0),
            Base::Version(version) => (Op::Set { path, data, version: Some(version) }, version + 1),
        };
        Ok(ignore_conflict(zk.commit(vec![write, claimant::create(&self.node, lock_keys)]))?.map(|_| {
            step!("claimed {}", self.node);
            self.owned = Some(OwnedRecord { session: zk.id(), record, version });
            ClaimResult::Claimed
        }))
    }

    fn restart_clock(&mut self) {
        (self.run.started_at, self.started) = (time_of(Timestamp::now().as_millisecond()), Moment::now());
    }

    /// Notes that the job starts now. After a short wait, that is stored only with the outcome.
    pub fn note_start(&mut self, zk: &mut Client) -> zk::Result<()> {
        let waited = Moment::now() - self.started;
        self.restart_clock();
        if waited > Duration::from_secs(1) { zk.keep_retrying(|zk| self.save(zk)) } else { Ok(()) }
    }

    /// Notes how the run has ended, for `record` to store.
    pub fn note_end(&mut self, outcome: Outcome, exit_code: i32) {
        let has_run = outcome != Outcome::Overrun;
        self.run.duration_seconds = has_run.then_some((Moment::now() - self.started).as_millis() as f64 / 1e3);
        (self.run.outcome, self.run.exit_code) = (outcome, has_run.then_some(exit_code));
    }

    /// Stores the outcome, in any session, and prunes old slots.
    pub fn record(&mut self, zk: &mut Client) -> zk::Result<()> {
        let listing = zk.keep_retrying(|zk| {
            let listing = self.server_time.map(|time| (zk.children(path::parent(&self.node)), time));
            self.save(zk).map(|()| listing)
        })?;
        step!("recorded the outcome: {}", self.run.outcome.name());
        if let Some((listing, server_time)) = listing {
            // The next run prunes what this one could not.
            let _ = prune::old_slots(zk, &self.node, self.run.outcome, listing, server_time);
        }
        Ok(())
    }

    fn save(&mut self, zk: &mut Client) -> zk::Result<()> {
        self.owned.as_mut().map_or(Ok(()), |owned| owned.save(zk, &self.node, &self.run))
    }
}

/// What a claim is written over.
enum Base {
    /// There is no record yet, and a new one gets this access.
    Nothing(Access),
    Version(i32),
}

fn create_dir(zk: &mut Client, dir: &str) -> zk::Result<()> {
    let missing = ParentAcls::ask(zk, [dir]).create_missing(zk)?;
    if missing.is_empty() { Ok(()) } else { ignore_conflict(zk.commit(missing)).map(drop) }
}
