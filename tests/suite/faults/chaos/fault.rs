//! The kinds of fault, and the session timeout that a run gets for each.

use std::time::Duration;

use fastrand::Rng;

use super::Settings;

/// Most runs have zklock's default session timeout, which no load on the machine should threaten.
pub const LONG_SESSION: Duration = Duration::from_secs(40);
pub const SHORTEST_SESSION: Duration = Duration::from_secs(2);

/// Returns a session timeout for a run that is meant to lose its lock, so that its expiry comes soon.
pub fn short_session(rng: &mut Rng) -> Duration {
    SHORTEST_SESSION + Duration::from_secs(rng.u64(0..=1))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    KillZklock,
    KillGuard,
    KillGroup,
    TermZklock,
    /// zklock gets TERM after the command has exited 0, while its background work still runs.
    TermDuringLeftovers,
    StopZklock,
    StopGroup,
    /// The links of a run with a short session go silent.
    SilenceLink,
    /// The reservation that a job is inside is released or broken, or expires.
    EndReservation,

    StopGuard,
    /// The links of a run with a long session go silent, for an eighth of that at most.
    BriefSilence,
    DropReply,
    CpuLimit,

    KillLeader,
    PauseLeader,
    IsolateLeader,
    IsolateFollower,
    SlowDisk,
}

/// This says how often each kind comes. Those that hold up many runs for long are rare.
const WEIGHTS: [(Kind, usize); 18] = [
    (Kind::KillZklock, 9),
    (Kind::KillGuard, 9),
    (Kind::KillGroup, 9),
    (Kind::TermZklock, 9),
    (Kind::TermDuringLeftovers, 9),
    (Kind::StopZklock, 8),
    (Kind::StopGroup, 8),
    (Kind::SilenceLink, 8),
    (Kind::EndReservation, 8),
    (Kind::StopGuard, 8),
    (Kind::BriefSilence, 8),
    (Kind::DropReply, 9),
    (Kind::CpuLimit, 1),
    (Kind::KillLeader, 1),
    (Kind::PauseLeader, 1),
    (Kind::IsolateLeader, 1),
    (Kind::IsolateFollower, 1),
    (Kind::SlowDisk, 1),
];

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        WEIGHTS.into_iter().map(|(kind, _)| kind)
    }

    /// Picks one of `kinds`, each as often as its weight says.
    pub fn pick(kinds: &[Self], rng: &mut Rng) -> Self {
        let allowed = WEIGHTS.into_iter().filter(|(kind, _)| kinds.contains(kind));
        let weighted: Vec<_> = allowed.flat_map(|(kind, weight)| vec![kind; weight]).collect();
        rng.choice(weighted).unwrap()
    }

    pub fn hits_ensemble(self) -> bool {
        matches!(
            self,
            Self::KillLeader | Self::PauseLeader | Self::IsolateLeader | Self::IsolateFollower | Self::SlowDisk
        )
    }

    /// Tells whether docs/guarantees.md says that a run comes through this fault of its own.
    pub fn is_survivable(self) -> bool {
        matches!(self, Self::StopGuard | Self::BriefSilence | Self::DropReply | Self::CpuLimit)
    }

    pub fn is_kill(self) -> bool {
        matches!(self, Self::KillZklock | Self::KillGuard | Self::KillGroup)
    }

    pub fn is_term(self) -> bool {
        matches!(self, Self::TermZklock | Self::TermDuringLeftovers)
    }

    /// Returns the session timeout for a run that is picked for this fault.
    pub fn session(self, rng: &mut Rng) -> Duration {
        if self.is_survivable() { LONG_SESSION } else { short_session(rng) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: Kind,
    /// A fault that ends lasts this long.
    pub duration: Duration,
    /// A run is hit this long after its launch, whatever it is doing then. Without this, it is hit once it holds.
    pub delay: Option<Duration>,
}

impl Fault {
    /// Makes the first fault of a kind, which hits a running job and lasts long enough to take full effect.
    pub fn first(kind: Kind, settings: &Settings) -> Self {
        let is_slowdown = matches!(kind, Kind::SlowDisk | Kind::CpuLimit);
        let duration = if is_slowdown { settings.first_slowdown } else { Self::longest(kind, settings) };
        Self { kind, duration, delay: None }
    }

    /// Makes a fault of random length. One in four comes at a random early moment of its run.
    pub fn random(kind: Kind, settings: &Settings, rng: &mut Rng) -> Self {
        let duration = Duration::from_millis(rng.u64(300..Self::longest(kind, settings).as_millis() as u64));
        let is_early =
            !matches!(kind, Kind::TermDuringLeftovers | Kind::CpuLimit | Kind::EndReservation) && rng.u8(..4) == 0;
        Self { kind, duration, delay: is_early.then(|| Duration::from_millis(1 << rng.u8(..8))) }
    }

    fn longest(kind: Kind, settings: &Settings) -> Duration {
        // The other servers need time to give the victim up, and to go on without it.
        if kind.hits_ensemble() { settings.sync_limit + Duration::from_millis(1500) } else { LONG_SESSION / 8 }
    }
}
