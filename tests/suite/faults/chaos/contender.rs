//! A contender stands for one host. It runs zklock again and again, over links of its own.

use fastrand::Rng;
use harness::{Op, Proxy};

use super::World;
use super::cpu_limit::LimitedLoad;
use super::fault::{Fault, Kind, LONG_SESSION, SHORTEST_SESSION, short_session};
use super::run::{Conditions, Run};
use super::workload::Workload;

/// Makes one run after another until the chaos run ends. Each run takes at most one fault from the plan.
pub fn run_repeatedly(world: &World, number: usize, mut rng: Rng) {
    let links: Vec<_> = world.ensemble.servers.iter().map(|server| Proxy::to(server.port)).collect();
    while world.should_continue() {
        let fault = world.plan.take_due(world.checks.acquisitions(), |kind| !kind.hits_ensemble());
        let kind = fault.map(|fault| fault.kind);
        let turn = (kind == Some(Kind::CpuLimit)).then(|| world.long_fault_turn.lock().unwrap());
        if kind == Some(Kind::DropReply) {
            // Which server zklock will choose is not known, so later runs meet the other traps.
            let op = rng.choice([Op::Multi, Op::GetChildren, Op::Close]).unwrap();
            links.iter().for_each(|link| link.drop_reply_to(op, ""));
        }
        let workload = Workload::choose(world, &links, number, kind, &mut rng);
        let reservation = workload.reservation.clone();
        let report = Run::launch(world, &links, workload, choose_conditions(world, fault, &mut rng)).complete();
        reservation.iter().for_each(|reservation| reservation.finish(world));
        drop(turn);
        if let Some(fault) = fault {
            world.plan.settle(fault, report.own_faults.iter().any(|met| met.kind == fault.kind));
        }
        world.checks.check_run(report);
        // A proxy logs every request, and would grow without bound.
        links.iter().for_each(|link| drop(link.take_requests()));
    }
}

/// Chooses the run's session timeout and servers, and whether it holds its lock through the ensemble's next fault.
fn choose_conditions(world: &World, fault: Option<Fault>, rng: &mut Rng) -> Conditions {
    let plain = Conditions { session: LONG_SESSION, only_server: None, fault, holds_through: None, load: None };
    if let Some(Fault { kind, .. }) = fault {
        let load = (kind == Kind::CpuLimit).then(|| LimitedLoad::new(&world.scene));
        return Conditions { session: kind.session(rng), load, ..plain };
    }
    let Some(notice) = world.windows.upcoming() else { return plain };
    let holding = Conditions { holds_through: Some(notice.number), ..plain };
    match rng.u8(..6) {
        // These jobs must die before their sessions expire, though a cut-off server goes on answering them.
        0 | 1 => Conditions { session: SHORTEST_SESSION, only_server: Some(notice.victim), ..holding },
        2 => Conditions { session: short_session(rng), ..holding },
        // These must survive.
        3 | 4 => holding,
        _ => Conditions { holds_through: None, ..holding },
    }
}
