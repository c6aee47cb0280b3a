//! The one acquire loop, for every kind and layout.

use anyhow::Result;

use super::join::{Entrant, View};
use super::judge::{Blocked, Judge, Ruling};
use super::{Hold, Loss, Owner, Place, hold};
use crate::clock::Moment;
use crate::zk::Session;

pub enum Turn {
    Mine(Hold),
    /// A watch is set on whatever is in the way.
    Behind(Blocked),
    /// Asked to stop while holding some paths and waiting for another.
    Lost(Loss),
}

/// A place in the queue of each path, all taken in one transaction. So any two tickets stand in
/// the same order wherever they meet, and cannot deadlock.
pub struct Ticket {
    places: Vec<Place>,
    entrant: Entrant,
    judge: Judge,
}

impl Ticket {
    pub fn new(places: Vec<Place>, owner: &Owner) -> Self {
        Self { places, entrant: Entrant::new(owner), judge: Judge::default() }
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// Has the next `advance` list the queues, so that what it says of those ahead is current.
    pub fn refresh(&mut self) {
        self.judge.forget();
    }

    /// Joins the queues if need be, and sees whose turn it is. It may be called again after any error.
    pub fn advance(&mut self, session: &mut Session) -> Result<Turn> {
        if let Some(blocked) = self.judge.recall(session)? {
            return self.wait_behind(session, blocked);
        }
        let places = &self.places;
        loop {
            let (queued, listings) = match self.entrant.look(session, places)? {
                View::Changed => continue,
                View::Barred(barrier) => return Ok(Turn::Behind(self.judge.explain(places, barrier))),
                View::Queued(queued, listings) => (queued, listings),
            };
            match self.judge.rule(session, places, queued, &listings)? {
                Ruling::Changed => {}
                Ruling::Behind(blocked) => return self.wait_behind(session, blocked),
                Ruling::Clear => {
                    // The last change to these directories came after every earlier holder's listing.
                    let token = listings.iter().map(|(_, stat)| stat.pzxid).max().unwrap_or_default();
                    let waited = Moment::now() - queued.since;
                    return Ok(Turn::Mine(Hold::new(places.clone(), queued.nodes.concat(), token, waited)));
                }
            }
        }
    }

    /// With several paths we may hold some already, and can be asked to give them up.
    fn wait_behind(&self, session: &mut Session, blocked: Blocked) -> Result<Turn> {
        let loss = if self.places.len() > 1 { hold::watch_for_break(session, &self.places)? } else { None };
        Ok(loss.map_or(Turn::Behind(blocked), Turn::Lost))
    }
}
