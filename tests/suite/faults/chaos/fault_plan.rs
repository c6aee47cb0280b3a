//! The plan of which fault comes after how many acquisitions.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use fastrand::Rng;

use super::Settings;
use super::fault::{Fault, Kind};

pub struct FaultPlan {
    acquisitions: u64,
    left_out: Vec<Kind>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each fault is due after its number of acquisitions.
    pending: Vec<(u64, Fault)>,
    /// This counts the faults that are pending or under way.
    outstanding: u64,
    injected: BTreeMap<Kind, u64>,
    is_cancelled: bool,
}

impl FaultPlan {
    /// Spreads the faults evenly over the acquisitions, beginning with one of each kind.
    pub fn new(rng: &mut Rng, settings: &Settings) -> Self {
        let &Settings { acquisitions, faults, .. } = settings;
        let mut unused = settings.kinds.clone();
        rng.shuffle(&mut unused);
        let plan_fault = |number| {
            let fault = match unused.pop() {
                Some(kind) => Fault::first(kind, settings),
                None => Fault::random(Kind::pick(&settings.kinds, rng), settings, rng),
            };
            (number * acquisitions / (faults + 1), fault)
        };
        let state = State { pending: (1..=faults).map(plan_fault).collect(), outstanding: faults, ..State::default() };
        let left_out = Kind::all().filter(|kind| !settings.kinds.contains(kind)).collect();
        Self { acquisitions, left_out, state: Mutex::new(state) }
    }

    /// Takes the first fault that is due and `is_wanted`. The caller must [`FaultPlan::settle`] it.
    pub fn take_due(&self, acquisitions: u64, is_wanted: impl Fn(Kind) -> bool) -> Option<Fault> {
        let pending = &mut self.state.lock().unwrap().pending;
        let index = pending.iter().position(|(due, fault)| *due <= acquisitions && is_wanted(fault.kind))?;
        Some(pending.remove(index).1)
    }

    /// Counts a fault that hit. One that found nothing to hit is due again.
    pub fn settle(&self, fault: Fault, has_hit: bool) {
        let mut state = self.state.lock().unwrap();
        if has_hit {
            *state.injected.entry(fault.kind).or_default() += 1;
            state.outstanding -= 1;
        } else {
            state.pending.insert(0, (0, fault));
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

impl fmt::Display for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total = self.injected();
        write!(f, "{total} faults: {:?}", self.state.lock().unwrap().injected)?;
        if !self.left_out.is_empty() {
            write!(f, "\nLEFT OUT, and so not tested: {:?}", self.left_out)?;
        }
        Ok(())
    }
}
