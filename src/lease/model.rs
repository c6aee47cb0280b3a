//! How a leader learns of a session's activity, simulated in milliseconds.
//!
//! After ZooKeeper's `Leader.lead`, `Learner.ping` and `LearnerHandler.run`: a request touches the session
//! only on the server that receives it; a follower reports its touches in its replies to the leader's
//! pings; and resuming a session touches it on the leader.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::Beat;
use crate::clock::Moment;

const LEADER: usize = 0;

/// A successful heartbeat, and when the session would expire if the leader heard nothing more.
pub struct Sample {
    pub beat: Beat,
    pub expires: Moment,
}

#[derive(Clone, Copy)]
struct Request {
    number: u32,
    server: usize,
    resumes: bool,
    sent: u64,
}

#[derive(Clone, Copy)]
enum Event {
    HalfTick,
    Ping(usize),
    PingReply { touched: bool },
    Send { resumes: bool },
    AtServer(Request),
    AtLeader(Request),
    Committed(Request),
    Replied(Request),
    Overdue(Request),
}

#[derive(Clone, Copy)]
enum Way {
    Up,
    Down,
}

/// A follower and its TCP connection to the leader, which keeps order and loses nothing until it breaks.
#[derive(Default)]
struct Follower {
    touched: bool,
    last_arrival: [u64; 2],
    is_broken: [bool; 2],
}

struct Model {
    rng: Rng,
    tick: u64,
    timeout: u64,
    now: u64,
    events: BTreeMap<u64, Vec<Event>>,
    servers: [Follower; 3],
    /// When the leader last counted activity.
    touched: u64,
    /// The client's latest request, and whether it has been answered or given up.
    request: (Request, bool),
}

pub fn at(milliseconds: u64) -> Moment {
    Moment(Duration::from_millis(milliseconds))
}

/// Simulates one session that is opened at zero, until it expires or has lasted many timeouts.
pub fn session(seed: u64, tick: u64, timeout: u64) -> Vec<Sample> {
    let mut rng = Rng::with_seed(seed);
    let first = Request { number: 0, server: rng.usize(..3), resumes: true, sent: 0 };
    let events = [(rng.u64(..tick / 2), vec![Event::HalfTick])].into();
    let mut model =
        Model { rng, tick, timeout, now: 0, events, servers: Default::default(), touched: 0, request: (first, true) };
    model.after(0, Event::Send { resumes: false });
    let mut samples = vec![];
    while let Some((now, events)) = model.events.pop_first() {
        if now > (model.touched + timeout).min(20 * timeout) {
            break;
        }
        model.now = now;
        samples.extend(events.into_iter().filter_map(|event| model.handle(event)));
    }
    samples
}

impl Model {
    fn handle(&mut self, event: Event) -> Option<Sample> {
        match event {
            Event::HalfTick => {
                (1..3).for_each(|follower| self.carry(follower, Way::Down, Event::Ping(follower)));
                let lateness = self.rng.u64(..100);
                self.after(self.tick / 2 + lateness, Event::HalfTick);
            }
            Event::Ping(follower) => {
                let touched = std::mem::take(&mut self.servers[follower].touched);
                self.carry(follower, Way::Up, Event::PingReply { touched });
            }
            Event::PingReply { touched: true } => self.touched = self.now,
            Event::PingReply { touched: false } => {}
            Event::Send { resumes } => {
                let last = self.request.0;
                let server = if resumes { self.rng.usize(..3) } else { last.server };
                // A follower that lost its leader drops its clients and its touches, and joins again.
                if resumes && self.servers[server].is_broken.contains(&true) {
                    self.servers[server] = Follower::default();
                }
                let request = Request { number: last.number + 1, server, resumes, sent: self.now };
                self.request = (request, false);
                self.cross_client_link(Event::AtServer(request));
                self.after(self.timeout / 3, Event::Overdue(request));
            }
            Event::AtServer(request) if request.server == LEADER => {
                self.touched = self.now;
                self.cross_client_link(Event::Replied(request));
            }
            Event::AtServer(request) => {
                self.servers[request.server].touched |= !request.resumes;
                self.carry(request.server, Way::Up, Event::AtLeader(request));
            }
            Event::AtLeader(request) => {
                self.touched = if request.resumes { self.now } else { self.touched };
                self.carry(request.server, Way::Down, Event::Committed(request));
            }
            Event::Committed(request) => self.cross_client_link(Event::Replied(request)),
            Event::Replied(request) | Event::Overdue(request)
                if self.request.1 || request.number != self.request.0.number => {}
            Event::Overdue(_) => {
                self.request.1 = true;
                self.after(0, Event::Send { resumes: true });
            }
            Event::Replied(request) => {
                self.request.1 = true;
                // The rule must hold at any pace.
                let pause = self.rng.u64(..=self.timeout / 3) >> self.rng.u8(..8);
                self.after(pause, Event::Send { resumes: false });
                let beat = Beat { sent: at(request.sent), replied: at(self.now) };
                return (!request.resumes).then_some(Sample { beat, expires: at(self.touched + self.timeout) });
            }
        }
        None
    }

    fn after(&mut self, delay: u64, event: Event) {
        self.events.entry(self.now + delay).or_default().push(event);
    }

    /// Draws a network delay: mostly a short one, and now and then a stall.
    fn delay(&mut self) -> u64 {
        let longest = if self.rng.u8(..25) == 0 { self.timeout / 3 } else { 3 };
        self.rng.u64(1..=longest)
    }

    fn cross_client_link(&mut self, event: Event) {
        let delay = self.delay();
        if self.rng.u8(..100) > 0 {
            self.after(delay, event);
        }
    }

    fn carry(&mut self, follower: usize, way: Way, event: Event) {
        let (delay, breaks) = (self.delay(), self.rng.u8(..200) == 0);
        let (link, way) = (&mut self.servers[follower], way as usize);
        link.is_broken[way] |= breaks;
        if !link.is_broken[way] {
            link.last_arrival[way] = link.last_arrival[way].max(self.now + delay);
            self.events.entry(link.last_arrival[way]).or_default().push(event);
        }
    }
}
