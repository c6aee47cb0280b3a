//! A contender's reservation: made under faults, ended in each of its three ways, and checked.
//!
//! The contender knows its owner only from what `acquire` printed. So a reservation that nobody was told of
//! stays, and is found as a stuck lock or a leftover.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Launch, Outcome, Proxy, SHORT_SESSION, Signal};

use super::World;
use super::checks::Finding;
use super::fault::{LONG_SESSION, SHORTEST_SESSION};

/// A reservation with one second left is gone within this time, on a busy machine too.
const EXPIRY_TIME: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Release,
    Break,
    Expiry,
}

pub struct Reservation {
    pub owner: String,
    path: String,
    mode_flag: &'static str,
    servers: String,
    ending: Ending,
    has_ended: AtomicBool,
}

impl Reservation {
    /// Runs `acquire`, and signals one in four at a random early moment. Returns None unless it succeeded.
    pub fn acquire(world: &World, links: &[Proxy], path: &str, mode_flag: &'static str, rng: &mut Rng) -> Option<Self> {
        let ending = match rng.u8(..8) {
            0 => Ending::Expiry,
            // `break` would stop the other holders of a shared lock too.
            1 | 2 if mode_flag == "-x" => Ending::Break,
            _ => Ending::Release,
        };
        let servers = links.iter().map(Proxy::address).collect::<Vec<_>>().join(",");
        // A zklock that is signalled during an outage leaves its place until its session expires.
        let is_signalled = rng.u8(..4) == 0;
        let session = if is_signalled { SHORTEST_SESSION } else { LONG_SESSION };
        let options = format!("{mode_flag} --ttl 1h -w 20 -z {servers} --session-timeout {}", session.as_secs());
        let acquire = world.scene.zklock(&format!("acquire {path} {options}")).start();
        if is_signalled {
            std::thread::sleep(Duration::from_micros(1 << rng.u8(10..17)));
            acquire.signal(rng.choice([Signal::SIGKILL, Signal::SIGTERM]).unwrap());
        }
        let outcome = acquire.finish();
        let (owner, path) = (outcome.stdout.trim().to_owned(), path.to_owned());
        let reservation = Self { owner, path, mode_flag, servers, ending, has_ended: false.into() };
        if !outcome.status.success() && !reservation.owner.is_empty() {
            reservation.release(world);
        }
        outcome.status.success().then_some(reservation)
    }

    /// Ends the reservation while its job runs.
    pub fn end_early(&self, world: &World) {
        self.has_ended.store(true, Relaxed);
        match self.ending {
            Ending::Release => _ = self.release(world),
            Ending::Break => drop(self.zklock(world, "break").finish()),
            Ending::Expiry => self.let_expire(world),
        }
    }

    /// Ends the reservation after its run, and checks what `release` says.
    pub fn finish(&self, world: &World) {
        let has_ended = self.has_ended.load(Relaxed);
        if !has_ended && self.ending == Ending::Expiry {
            self.let_expire(world);
        }
        let (outcome, is_first_try) = self.release(world);
        if !has_ended && self.ending != Ending::Expiry && is_first_try && !outcome.status.success() {
            world.checks.findings.add(Finding::WrongStatus, format!("release {}: {outcome:?}", self.path));
        }
    }

    /// Releases, and again for as long as ZooKeeper cannot be reached. Also returns whether one try was enough.
    fn release(&self, world: &World) -> (Outcome, bool) {
        let tries = (0..).map(|number| (self.zklock(world, "release").finish(), number == 0));
        tries.take(20).find(|(outcome, _)| outcome.status.code() != Some(69)).expect("ZooKeeper comes back")
    }

    /// Leaves the reservation a second, and checks that it goes in time in front of a waiter.
    fn let_expire(&self, world: &World) {
        let start = Instant::now();
        let is_renewed =
            self.zklock(world, &format!("acquire {} -w 20 --ttl 1", self.mode_flag)).finish().status.success();
        let waiter = world.scene.zklock(&format!("run -p {} {SHORT_SESSION} true", self.path)).start();
        let is_listed =
            || world.scene.zklock(&format!("list --json {}", self.path)).finish().stdout.contains(&self.owner);
        while is_renewed && world.windows.since(start).is_empty() && is_listed() {
            if start.elapsed() > EXPIRY_TIME && world.windows.since(start).is_empty() {
                world.checks.findings.add(Finding::LateExpiry, &self.path);
                break;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        waiter.signal(Signal::SIGTERM);
        waiter.finish();
    }

    fn zklock(&self, world: &World, command: &str) -> std::process::Command {
        let mut zklock = world.scene.zklock(&format!("{command} {} -z {}", self.path, self.servers));
        zklock.env("ZKLOCK_OWNER", &self.owner);
        zklock
    }
}
