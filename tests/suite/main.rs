//! Black-box tests: the real binary against real ZooKeeper servers.

mod faults;
mod generated;
mod kinds;
mod operate;
mod reservations;
mod running;
mod schedules;
mod upgrade;
