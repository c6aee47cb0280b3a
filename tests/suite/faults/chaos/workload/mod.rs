//! What the contenders run. Each kind of run has a file here, and an arm in [`Workload::choose`].

mod locks;
mod scheduled;

use std::sync::Arc;

use fastrand::Rng;
use harness::Proxy;

pub use self::scheduled::{Firing, Once, scheduled_paths};
use super::World;
use super::checks::Job;
use super::cpu_limit::LimitedLoad;
use super::fault::Kind;
use super::reservation::Reservation;
use crate::faults::probe::{AWAIT_END, Probe};

/// A workload is the options and the script of one `zklock run`.
pub struct Workload {
    pub options: String,
    pub script: String,
    /// The script exits with this code if it runs to its end.
    pub exit_code: i32,
    /// The outermost job comes first, and then those of nested runs.
    pub jobs: Vec<Arc<Job>>,
    pub firing: Option<Firing>,
    pub reservation: Option<Arc<Reservation>>,
}

impl Workload {
    /// Chooses a run for a contender, with a job that suits the fault that it will meet.
    pub fn choose(world: &World, links: &[Proxy], contender: usize, fault: Option<Kind>, rng: &mut Rng) -> Self {
        let shape = Shape::choose(fault, rng);
        if (fault == Some(Kind::EndReservation) || rng.u8(..12) == 0)
            && let Some(workload) = locks::choose_reserved(world, links, shape, rng)
        {
            return workload;
        }
        // Many scheduled runs skip, and a fault that finds no job goes to another run. So they get more faults.
        match rng.u8(..if fault.is_some() { 3 } else { 4 }) {
            0 if shape != Shape::Busy => scheduled::choose(world, shape, rng),
            _ => locks::choose(&world.scene, contender, shape, rng),
        }
    }
}

/// The shape of a job says where its work is done, and how it takes TERM.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    IgnoresTerm,
    DiesOfTerm,
    /// The command exits at once, and leaves the work to a background process that ignores TERM.
    Background,
    /// The job has many busy processes.
    Busy,
}

impl Shape {
    fn choose(fault: Option<Kind>, rng: &mut Rng) -> Self {
        match fault {
            Some(Kind::CpuLimit) => Self::Busy,
            Some(Kind::TermDuringLeftovers) => Self::Background,
            Some(Kind::TermZklock) => rng.choice([Self::IgnoresTerm, Self::DiesOfTerm, Self::Background]).unwrap(),
            _ if rng.u8(..8) == 0 => Self::Background,
            _ => Self::IgnoresTerm,
        }
    }

    /// Returns the script of an outermost job. It runs `setup`, and its work is to wait until it is let end.
    fn script(self, probe: &Probe, setup: &str, exit_code: i32) -> String {
        let work = format!("{AWAIT_END}; wait; {};", Probe::epilogue(6));
        let work = match self {
            Self::IgnoresTerm => work,
            Self::DiesOfTerm => format!("trap - TERM; {work}"),
            Self::Background => format!("({work}) &"),
            Self::Busy => format!("{} {work}", LimitedLoad::script()),
        };
        format!("{}; {setup} {work} exit {exit_code}", probe.prologue(6))
    }
}
