//! A run inside a reservation.
//!
//! It makes ephemeral nodes of its own with the reservation's sequence numbers. However the reservation ends,
//! these keep its place in the queue until the job is dead.

use super::inspect::{self, Contender};
use super::layout::LockSpec;
use super::loss::Loss;
use super::owner::Owner;
use super::reservation::{self, State};
use crate::clock::Moment;
use crate::zk::{self, Client, Error, Op};

#[derive(Clone)]
pub struct Inside {
    /// The reserved lock, in the reservation's mode.
    pub lock: LockSpec,
    reservation: Contender,
    /// When the reservation's time is up, as last read.
    pub ends: Moment,
}

impl Inside {
    pub(super) fn new(asked: &LockSpec, reservation: Contender) -> Self {
        Self { lock: LockSpec { mode: reservation.mode, ..asked.clone() }, reservation, ends: Moment::now() }
    }

    /// Returns the paths of our own nodes.
    pub(super) fn nodes(&self, zk: &Client) -> Vec<String> {
        let numbers = reservation::first_number(&self.reservation).unwrap_or_default()..;
        self.lock.nodes(zk.id()).into_iter().zip(numbers).map(|(node, number)| format!("{node}{number:010}")).collect()
    }

    /// Creates our nodes, in a transaction that fails if the reservation has ended.
    pub(super) fn enter(&self, zk: &mut Client, owner: &Owner) -> zk::Result<()> {
        let checks = reservation::nodes_of(&self.reservation).into_iter().map(|path| Op::Check { path, version: None });
        let creates = self.nodes(zk).into_iter().map(|node| Op::ephemeral(node, owner.to_bytes()));
        match zk.commit(checks.chain(creates).collect()) {
            // They exist if the reply to an earlier try was lost.
            Ok(_) | Err(Error::Exists(_)) => Ok(()),
            Err(Error::NoNode(_)) => Err(Error::Evicted),
            Err(error) => Err(error),
        }
    }

    /// Watches the reservation, and returns its end if that has come.
    pub(super) fn watch(&mut self, zk: &mut Client) -> zk::Result<Option<Loss>> {
        let nodes = reservation::nodes_of(&self.reservation);
        if !self.ends.has_passed() && nodes.iter().all(|node| zk.is_watching(node)) {
            return Ok(None);
        }
        // Should the reading be cut short, it is done again.
        self.ends = Moment::now();
        nodes.iter().for_each(|node| drop(zk.watch(node)));
        let entry = inspect::entry_of(&self.reservation).expect("a reservation has a contender's name");
        Ok(match reservation::read_or_clear(zk, &self.lock.path, &entry)? {
            State::InForce(reservation) => {
                self.ends = reservation.ends;
                None
            }
            _ => Some(Loss::Unreserved(self.reservation.reserved_for().unwrap_or_default().into())),
        })
    }
}

/// Watches each of a run's reservations, and returns the end of the first that has ended.
pub(super) fn watch_all(zk: &mut Client, inside: &mut [Inside]) -> zk::Result<Option<Loss>> {
    inside.iter_mut().find_map(|inside| inside.watch(zk).transpose()).transpose()
}

/// Returns when the first of a run's reservations is due to end.
pub(super) fn first_end(inside: &[Inside]) -> Moment {
    inside.iter().map(|inside| inside.ends).min().unwrap_or(Moment::NEVER)
}
