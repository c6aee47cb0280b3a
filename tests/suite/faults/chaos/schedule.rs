//! Which fault comes after how many acquisitions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    KillZklock,
    KillGuard,
    KillGroup,
    StopZklock,
    StopGuard,
    StopGroup,
    SilenceLink,
    DropReply,
    KillLeader,
    PauseLeader,
    IsolateLeader,
    IsolateFollower,
}

pub const KINDS: usize = OF_CONTENDERS.len() + OF_SERVERS.len();
const OF_SERVERS: [Kind; 4] = [Kind::KillLeader, Kind::PauseLeader, Kind::IsolateLeader, Kind::IsolateFollower];
const OF_CONTENDERS: [Kind; 8] = {
    use Kind::*;
    [KillZklock, KillGuard, KillGroup, StopZklock, StopGuard, StopGroup, SilenceLink, DropReply]
};

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: Kind,
    /// For a fault that ends: from less than any lease can bear to more than any session.
    pub lasts: Duration,
    /// A contender is hit this long after its launch, whatever it is doing then. Otherwise, once it holds.
    pub early: Option<Duration>,
    after_acquisitions: u64,
}

pub struct Schedule {
    acquisitions: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<Fault>,
    outstanding: u64,
    injected: BTreeMap<Kind, u64>,
    is_cancelled: bool,
}

impl Schedule {
    /// One of each kind first. Of the rest one in twelve hits the servers, as those stall every lock.
    pub fn new(rng: &mut Rng, acquisitions: u64, faults: u64) -> Self {
        let mut each = [&OF_CONTENDERS[..], &OF_SERVERS].concat();
        rng.shuffle(&mut each);
        let fault = |index| {
            let family = if rng.u8(..12) == 0 { &OF_SERVERS[..] } else { &OF_CONTENDERS };
            let is_first = !each.is_empty();
            let kind = each.pop().unwrap_or(family[rng.usize(..family.len())]);
            let lasts = Duration::from_millis(if is_first { 4500 } else { rng.u64(300..5000) });
            let early = (!is_first && rng.u8(..4) == 0).then(|| Duration::from_millis(1 << rng.u8(..8)));
            Fault { kind, lasts, early, after_acquisitions: (index + 1) * acquisitions / (faults + 1) }
        };
        let state = State { pending: (0..faults).map(fault).collect(), outstanding: faults, ..State::default() };
        Self { acquisitions, state: Mutex::new(state) }
    }

    pub fn take_due(&self, acquisitions: u64, of_servers: bool) -> Option<Fault> {
        let pending = &mut self.state.lock().unwrap().pending;
        let is_due =
            |fault: &Fault| fault.after_acquisitions <= acquisitions && OF_SERVERS.contains(&fault.kind) == of_servers;
        pending.iter().position(is_due).map(|index| pending.remove(index))
    }

    /// A fault that found nothing to hit is tried again, and not counted.
    pub fn settle(&self, fault: Fault, has_hit: bool) {
        let mut state = self.state.lock().unwrap();
        if has_hit {
            *state.injected.entry(fault.kind).or_default() += 1;
            state.outstanding -= 1;
        } else {
            state.pending.insert(0, fault);
        }
    }

    pub fn injected(&self) -> u64 {
        self.state.lock().unwrap().injected.values().sum()
    }

    pub fn cancel(&self) {
        self.state.lock().unwrap().is_cancelled = true;
    }

    pub fn is_done(&self, acquisitions: u64) -> bool {
        let state = self.state.lock().unwrap();
        state.is_cancelled || (state.outstanding == 0 && acquisitions >= self.acquisitions)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total = self.injected();
        write!(f, "{total} faults: {:?}", self.state.lock().unwrap().injected)
    }
}
