//! Runs inside the job of another run.
//!
//! Whether a lock is an enclosing job's is decided from its holder's node and our own ancestors.
//! The environment only says where to look for a cycle, and which token that job has.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inspect::{self, Contender};
use super::{Layout, Mode, Owner, Place, deadlock};
use crate::exit::Status;
use crate::sys::proc;
use crate::zk::{self, Session};

pub const HELD_VARIABLE: &str = "ZKLOCK_HELD";

/// Keeps the variable, and so the nodes that repeat its paths, small.
const MOST_REMEMBERED_BYTES: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
struct Held {
    path: String,
    token: i64,
}

pub struct Nesting {
    /// The zklock processes whose jobs we descend from.
    enclosing: Vec<String>,
    /// Outermost first.
    held: Vec<Held>,
    /// For each of our paths, the token of the innermost enclosing job that holds it.
    borrowed_tokens: Vec<Option<i64>>,
}

impl Nesting {
    pub fn within(enclosing: Vec<String>) -> Self {
        let variable = if enclosing.is_empty() { None } else { inherited_variable() };
        let held = variable.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        Self { enclosing, held: newest(held), borrowed_tokens: vec![] }
    }

    /// Where to queue. A lock that an enclosing job holds is replaced by one that only the runs inside
    /// that job take. `join` ties us to such a job, or says that it has ended.
    pub fn resolve(
        &mut self,
        session: &mut Session,
        wanted: &[Place],
        mut join: impl FnMut(&str) -> bool,
    ) -> Result<Vec<Place>> {
        self.borrowed_tokens.clear();
        let mut places = vec![];
        for asked in wanted {
            let (mut place, mut token) = (asked.clone(), None);
            while let Some(outer) = self.enclosing_holder(session, &place)? {
                if !join(&outer.owner.process) {
                    // That job has ended and waits for nobody, so waiting for its release is no cycle.
                    self.enclosing.retain(|process| *process != outer.owner.process);
                    break;
                }
                step!("{} is held by an enclosing job", place.path);
                let known = self.held.iter().find(|held| held.path == place.key() && held.token >= outer.czxid);
                token = known.map(|held| held.token).or(token);
                let path = format!("{}.nested-{}", asked.key(), outer.session);
                place =
                    Place { path, layout: Layout::Universal, mode: mode_inside(outer.mode, place.mode, &asked.path)? };
            }
            self.borrowed_tokens.push(token);
            places.push(place);
        }
        Ok(places)
    }

    fn enclosing_holder(&self, session: &mut Session, place: &Place) -> zk::Result<Option<Contender>> {
        if self.enclosing.is_empty() {
            return Ok(None);
        }
        let is_same_lock = |other: &Contender| (other.layout == Layout::Sibling) == (place.layout == Layout::Sibling);
        let mut contenders = inspect::contenders(session, &place.path)?.into_iter();
        Ok(contenders.find(|other| is_same_lock(other) && self.enclosing.contains(&other.owner.process)))
    }

    /// Adds what others need in order to find a cycle through us.
    pub fn introduce(&self, mut owner: Owner, places: &[Place]) -> Owner {
        owner.within = self.enclosing.clone();
        owner.related = self.held.iter().map(|held| held.path.clone()).collect();
        owner.related.extend(places.iter().filter(|_| places.len() > 1).map(|place| place.path.clone()));
        owner
    }

    /// Describes a cycle that would keep us waiting for ever. Only a nested run can close one, and
    /// only by joining a queue, so one look after joining is enough.
    pub fn cycle(&self, session: &mut Session, places: &[Place]) -> zk::Result<Option<String>> {
        if self.enclosing.is_empty() {
            return Ok(None);
        }
        let paths = places.iter().map(|place| &place.path).chain(self.held.iter().map(|held| &held.path));
        deadlock::find(session, paths.cloned().collect())
    }

    /// A job that only borrows goes on with its lender's token, as a higher one would fence the lender out.
    pub fn token(&self, own: i64) -> i64 {
        let borrowed: Option<Vec<_>> = self.borrowed_tokens.iter().copied().collect();
        borrowed.and_then(|tokens| tokens.into_iter().max()).filter(|&token| token <= own).unwrap_or(own)
    }

    /// The value of [`HELD_VARIABLE`] for our own job.
    pub fn variable(&self, places: &[Place], token: i64) -> String {
        let own = places.iter().map(|place| Held { path: place.key(), token });
        serde_json::to_string(&newest(self.held.iter().cloned().chain(own).collect())).expect("paths are plain data")
    }
}

/// After `env -i` or `sudo`, an ancestor may still have it.
fn inherited_variable() -> Option<String> {
    std::env::var(HELD_VARIABLE)
        .ok()
        .or_else(|| proc::ancestors().find_map(|ancestor| ancestor.variable(HELD_VARIABLE)))
}

fn newest(mut held: Vec<Held>) -> Vec<Held> {
    held.retain(|held| held.path.starts_with('/') && !held.path.contains(char::is_control));
    while held.iter().map(|held| held.path.len()).sum::<usize>() > MOST_REMEMBERED_BYTES {
        held.remove(0);
    }
    held
}

fn mode_inside(outer: Mode, inner: Mode, path: &str) -> Result<Mode> {
    match (outer, inner) {
        // The job has one of the places, so its runs take turns in it.
        (Mode::Limited(_), _) if inner == outer => Ok(Mode::Exclusive),
        (Mode::Limited(limit), Mode::Limited(_)) => {
            Err(Status::Config.because(format!("the enclosing job holds {path} with --limit {limit}")))
        }
        (Mode::Exclusive | Mode::Limited(1), _) | (Mode::Shared, Mode::Shared) => Ok(inner),
        _ => Err(Status::Usage.because(format!(
            "the enclosing job holds {path} as {}, so waiting for it as {} would never end",
            outer.name(),
            inner.name()
        ))),
    }
}
