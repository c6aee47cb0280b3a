//! A contender stands for one host. It runs zklock again and again, over links of its own.

use fastrand::Rng;
use harness::{Op, Proxy};

use super::World;
use super::cpu_limit::LimitedLoad;
use super::fault::{Fault, Kind, LONG_SESSION, short_session};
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
        let workload = Workload::choose(world, number, kind, &mut rng);
        let report = Run::launch(world, &links, workload, choose_conditions(world, fault, &mut rng)).complete();
        drop(turn);
        if let Some(fault) = fault {
            world.plan.settle(fault, report.own_faults.iter().any(|met| met.kind == fault.kind));
        }
        world.checks.check_run(report);
        // A proxy logs every request, and would grow without bound.
        links.iter().for_each(|link| drop(link.take_requests()));
    }
}

/// Chooses the run's session timeout, and whether it holds its lock through the ensemble's next fault.
fn choose_conditions(world: &World, fault: Option<Fault>, rng: &mut Rng) -> Conditions {
    let holds_through = world.windows.upcoming().filter(|_| fault.is_none() && rng.bool());
    let session = match fault {
        Some(fault) => fault.kind.session(rng),
        // A short session tests that the job dies before an expiry, and a long one that it survives.
        None if holds_through.is_some() && rng.bool() => short_session(rng),
        None => LONG_SESSION,
    };
    let load = fault.filter(|fault| fault.kind == Kind::CpuLimit).map(|_| LimitedLoad::new(&world.scene));
    Conditions { session, fault, holds_through, load }
}
