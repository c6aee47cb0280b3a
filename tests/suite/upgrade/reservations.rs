//! 0.1.0 has no reservations, but waits for them.

use harness::{Launch, Signal, step};

use super::old_and_new;
use crate::kinds::stage::Stage;
use crate::reservations::{release, reserve};

#[test]
#[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
fn the_old_waits_from_the_making_of_a_reservation_until_the_job_inside_it_is_dead() {
    for mode in ["-x", "-s", "--limit 2"] {
        let (old, new) = old_and_new();
        let holder = old.hold("");
        let acquire = new.zklock(&format!("acquire -v $LOCK {mode} --ttl 1h --owner a")).start_until(step::WAITING);
        let waiter = old.contend("-v");
        waiter.process.await_step(step::WAITING);
        holder.release();
        acquire.finish().exits(0);
        let inside = new.hold(&format!("{mode} --owner a"));
        inside.process.signal(Signal::SIGSTOP);
        release(&new, "a").exits(0);
        assert!(!old.admits("") && !waiter.has_started(), "{mode}");
        inside.process.signal(Signal::SIGCONT);
        waiter.release();
    }
}

#[test]
#[ignore = "builds 0.1.0: scripts/test --test suite upgrade:: -- --ignored"]
fn the_old_is_kept_out_by_each_kind_and_shares_with_a_shared_one() {
    for (mode, admitted) in [("-x", [false; 3]), ("-s", [false, true, false]), ("--limit 2", [false; 3])] {
        let (old, new) = old_and_new();
        reserve(&new, &format!("{mode} --ttl 1h"));
        assert_eq!(["-x", "-s", "--limit 2"].map(|mode| old.admits(mode)), admitted, "{mode}");
        assert_eq!(old.rows("state"), ["holding"]);
    }
}
