//! Claiming a slot or a key, and recording how the run went.

use std::time::Duration;

use jiff::Timestamp;

use super::command_tag::Tagger;
use super::decide::{Decision, Skip, decide};
use super::history::History;
use super::latest::{self, Latest};
use super::once::Once;
use super::owned::OwnedRecord;
use super::record::{self, Record};
use super::run::{Outcome, Run};
use super::{prune, recent};
use crate::clock::Moment;
use crate::job::Command;
use crate::lock::{Owner, claimant};
use crate::zk::{self, Access, Client, Error, Kind, Node, Op, ParentAcls, ignore_conflict, path, time_of};

pub enum ClaimResult {
    Claimed,
    Skip(Skip),
    /// Another run is under way, and is watched. If we give up waiting for it, our run ends as this skip.
    StandBy(Skip),
}

/// One run of a slot or key. It outlives sessions, so that it knows an earlier claim of its own.
pub struct Claim {
    once: Once,
    lock: String,
    /// The record's path. It is final after `begin`.
    pub node: String,
    run: Run,
    tagger: Option<Tagger>,
    started: Moment,
    /// ZooKeeper's time at the last `begin`, for a slot.
    server_time: Option<Timestamp>,
    owned: Option<OwnedRecord>,
    /// Whether the record may show our run as started, though it is not.
    record_might_say_running: bool,
}

/// The nodes that a claim depends on, as they were read.
struct Found {
    record: Option<Node>,
    latest: Option<Node>,
    /// What new nodes get. Only they need the ACL to be readable.
    access: zk::Result<Access>,
}

impl Claim {
    pub fn new(lock: &str, once: Once, command: &Command) -> Self {
        Self {
            lock: lock.into(),
            node: path::join(&record::records_dir(lock), &once.record_name()),
            run: Run { program: Some(command.first_word.clone()), job: Some(command.name.clone()), ..Run::default() },
            tagger: once.due_slot().and_then(|_| Tagger::load(command.line())),
            started: Moment::now(),
            server_time: None,
            owned: None,
            record_might_say_running: false,
            once,
        }
    }

    /// Starts over in a new session. Any time may have passed since the last, so the clock is checked again.
    pub fn begin(&mut self, zk: &mut Client, owner: &Owner) -> zk::Result<()> {
        (self.server_time, self.owned) = (None, None);
        if !self.run.id.is_empty() {
            return Ok(());
        } else if self.once.repeats_newest_slot() {
            let history = zk.retry(|zk| History::read(zk, &self.lock))?;
            let label = history.newest_slot().ok_or_else(|| self.nothing_to_repeat())?;
            self.node = path::join(path::parent(&self.node), label);
        }
        let (id, Owner { host, user, .. }) = (zk.id().to_string(), owner.clone());
        let command_tag = self.tagger.as_ref().map(|tagger| tagger.tag(&id));
        let (fired_at, again) = (self.once.firing().map(|firing| firing.fired_at), self.once.is_again);
        self.run = Run { id, host, user, command_tag, fired_at, again, ..self.run.clone() };
        Ok(())
    }

    pub fn run_id(&self) -> &str {
        &self.run.id
    }

    /// Returns the slot's label; None for a key.
    pub fn slot(&self) -> Option<&str> {
        self.once.firing().map(|_| path::name(&self.node))
    }

    /// Tells whether there is a run of ours in the record.
    pub fn is_owned(&self) -> bool {
        self.owned.is_some()
    }

    /// Claims the record for a run that will take these locks. If another run is in the way, watches it.
    pub fn try_claim(&mut self, zk: &mut Client, lock_keys: &[String]) -> zk::Result<ClaimResult> {
        loop {
            let Some(found) = self.read_records(zk)? else {
                create_dir(zk, path::parent(&self.node))?;
                continue;
            };
            if let Some(result) = self.claim_or_skip(zk, found, lock_keys)? {
                return Ok(result);
            }
        }
    }

    /// Reads all that a claim depends on, in one round trip, and checks the clock. None if there is no directory.
    fn read_records(&mut self, zk: &mut Client) -> zk::Result<Option<Found>> {
        let (dir, is_slot) = (path::parent(&self.node), self.once.firing().is_some());
        // Only a write tells the server's time.
        let touch = Op::Set { path: dir.into(), data: vec![], version: None };
        let touched = (is_slot && self.server_time.is_none()).then(|| zk.write(vec![touch]));
        // A claim that lands between these two reads is seen in the record, or else makes our write fail.
        let latest = is_slot.then(|| zk.data(&path::join(dir, latest::NAME)));
        let (record, acl) = (zk.data(&self.node), zk.acl(dir));
        if let Some(touched) = touched {
            let Some(stat) = ignore_conflict(zk.wait(touched))?.and_then(|written| written.stat) else {
                return Ok(None);
            };
            self.once.check_clock(time_of(stat.mtime))?;
            self.server_time = Some(time_of(stat.mtime));
        }
        let (latest, record) = (latest.map(|latest| zk.wait(latest)).transpose()?.flatten(), zk.wait(record)?);
        let access = match zk.wait(acl) {
            Err(denied @ Error::Denied(_)) => Some(Err(denied)),
            acl => acl?.map(|acl| Access::inherit(acl, dir)),
        };
        Ok(access.map(|access| Found { record, latest, access }))
    }

    /// Skips, stands by or claims. None if the records changed meanwhile.
    fn claim_or_skip(
        &mut self,
        zk: &mut Client,
        found: Found,
        lock_keys: &[String],
    ) -> zk::Result<Option<ClaimResult>> {
        let record = found.record.as_ref().and_then(Record::read);
        if let Some(stored) = &found.record {
            match decide(&self.once, record.as_ref(), &self.run, self.tagger.as_ref(), Moment::now()) {
                Decision::Eligible => {}
                Decision::Skip(skip) => return Ok(Some(ClaimResult::Skip(skip))),
                Decision::Refuse(why) => return Err(self.refusal(&why)),
            }
            let watch = (stored.stat.num_children > 0).then(|| zk.watch(&claimant::path_in(&self.node)));
            if let (Some(claimant), Some(record)) = (watch.map(|watch| zk.wait(watch)).transpose()?.flatten(), &record)
            {
                if claimant.stat.ephemeral_owner == zk.id().0 {
                    // The reply to our claim was lost.
                    let (record, version) = (record.clone(), stored.stat.version);
                    self.owned = Some(OwnedRecord { session: zk.id(), record, version });
                    return Ok(Some(ClaimResult::Claimed));
                }
                step!("standing by for the run of {}", self.node);
                let other = record.runs.last().cloned().unwrap_or_default();
                return Ok(Some(ClaimResult::StandBy(Skip::for_run(&other))));
            }
        } else if self.once.repeats_newest_slot() {
            return Err(self.nothing_to_repeat());
        }
        let is_free = record.as_ref().is_none_or(|record| record.runs.is_empty());
        if let Some(firing) = self.once.firing().filter(|_| is_free && !self.once.is_again)
            && let Some(why) = found.latest.as_ref().and_then(|node| Latest::read(node)?.conflict_with(firing))
        {
            return Err(self.refusal(&why));
        }
        self.write_claim(zk, self.once.record_from(record), &found, lock_keys)
    }

    /// Adds our run and our claimant node in one transaction. None if someone else was quicker.
    fn write_claim(
        &mut self,
        zk: &mut Client,
        mut record: Record,
        found: &Found,
        lock_keys: &[String],
    ) -> zk::Result<Option<ClaimResult>> {
        // An earlier claim of ours, lost before its job started, becomes the newest.
        record.runs.retain(|run| run.id != self.run.id);
        self.restart_clock();
        self.run.outcome = Outcome::Running;
        record.put(&self.run);
        let write = |path, data, over: &Option<Node>| match over {
            Some(node) => Ok(Op::Set { path, data, version: Some(node.stat.version) }),
            None => found.access.clone().map(|access| Op::Create { path, data, kind: Kind::Persistent, access }),
        };
        let mut ops = vec![write(self.node.clone(), record.to_bytes(), &found.record)?];
        ops.push(claimant::create(&self.node, lock_keys));
        if let Some(firing) = self.once.firing().filter(|_| !self.once.repeats_newest_slot()) {
            let path = path::join(path::parent(&self.node), latest::NAME);
            ops.push(write(path, Latest::new(firing, &self.run).to_bytes(), &found.latest)?);
        }
        let had_claimed = std::mem::replace(&mut self.record_might_say_running, true);
        if ignore_conflict(zk.commit(ops))?.is_none() {
            self.record_might_say_running = had_claimed;
            return Ok(None);
        }
        step!("claimed {}", self.node);
        let version = found.record.as_ref().map_or(0, |node| node.stat.version + 1);
        self.owned = Some(OwnedRecord { session: zk.id(), record, version });
        Ok(Some(ClaimResult::Claimed))
    }

    fn refusal(&self, why: &str) -> Error {
        Error::config(format!("did not run {}: {why}", self.node))
    }

    fn nothing_to_repeat(&self) -> Error {
        Error::config(format!("{} has no slot for --again to repeat; leave it out to run the current one", self.lock))
    }

    fn restart_clock(&mut self) {
        (self.run.started_at, self.started) = (time_of(Timestamp::now().as_millisecond()), Moment::now());
    }

    /// Stores that the run waits for a lock. From then on its claim is given back however zklock ends.
    pub fn store_waiting(&mut self, zk: &mut Client) -> zk::Result<()> {
        if self.record_might_say_running {
            self.run.outcome = Outcome::Waiting;
            self.save(zk)?;
            self.record_might_say_running = false;
        }
        Ok(())
    }

    /// Notes that the job is about to start. Unless the run has waited, that is stored only with the outcome.
    pub fn mark_started(&mut self, zk: &mut Client) -> zk::Result<()> {
        let needs_save = self.run.outcome == Outcome::Waiting || Moment::now() - self.started > Duration::from_secs(1);
        self.restart_clock();
        (self.run.outcome, self.record_might_say_running) = (Outcome::Running, true);
        if needs_save { zk.keep_retrying(|zk| self.save(zk)) } else { Ok(()) }
    }

    /// Notes how the run has ended, for `record` to store. `by` says who broke or paused it.
    pub fn set_outcome(&mut self, outcome: Outcome, exit_code: i32, by: Option<String>) {
        let has_run = !outcome.ended_unstarted();
        self.run.duration_seconds = has_run.then_some((Moment::now() - self.started).as_millis() as f64 / 1e3);
        (self.run.outcome, self.run.exit_code, self.run.by) = (outcome, has_run.then_some(exit_code), by);
    }

    /// Stores the outcome, in any session, and prunes old slots.
    pub fn record(&mut self, zk: &mut Client) -> zk::Result<()> {
        let listing = zk.keep_retrying(|zk| {
            let listing = self.server_time.map(|time| (zk.children(path::parent(&self.node)), time));
            self.save(zk).map(|()| listing)
        })?;
        step!("recorded the outcome: {}", self.run.outcome);
        if let Some((listing, server_time)) = listing {
            // The next run does what this one could not.
            let _ = zk.wait(listing).and_then(|listing| self.summarize_and_prune(zk, zk::names(listing), server_time));
        }
        Ok(())
    }

    /// Copies the last success into a record that has none, and deletes old slots.
    fn summarize_and_prune(&mut self, zk: &mut Client, names: Vec<String>, server_time: Timestamp) -> zk::Result<()> {
        if let Some(owned) = self.owned.as_mut().filter(|owned| owned.record.success().is_none()) {
            owned.record.earlier = recent::before(zk, &self.node, &names)?;
            if owned.record.earlier.is_some() {
                self.save(zk)?;
            }
        }
        prune::old_slots(zk, &self.node, self.run.outcome, names, server_time)
    }

    /// Tells whether the record may say that the job runs. Only then has `give_back` anything to do.
    pub fn record_might_say_running(&self) -> bool {
        self.record_might_say_running
    }

    fn save(&mut self, zk: &mut Client) -> zk::Result<()> {
        self.owned.as_mut().map_or(Ok(()), |owned| owned.save(zk, &self.node, &self.run))
    }
}

fn create_dir(zk: &mut Client, dir: &str) -> zk::Result<()> {
    let missing = ParentAcls::ask(zk, [dir]).create_missing(zk)?;
    if missing.is_empty() { Ok(()) } else { ignore_conflict(zk.commit(missing)).map(drop) }
}
