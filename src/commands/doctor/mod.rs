//! `zklock doctor`: checks a host before a job depends on it.

mod ensemble;
mod findings;
mod host;
mod lock_path;
mod servers;

use anyhow::Result;

use self::findings::Findings;
use super::connect::CONNECT_TIMEOUT;
use crate::cli::ConnectionOptions;
use crate::config;
use crate::exit::Exit;
use crate::zk::{Policy, Sessions, Settings, Target};

pub fn doctor(options: &ConnectionOptions, path: Option<&str>) -> Result<Exit> {
    let mut findings = Findings::default();
    host::check(&mut findings);
    match config::load(options, CONNECT_TIMEOUT) {
        Err(error) => findings.problem(error),
        // Linux gives no thread to a process whose children are in another pid namespace.
        Ok(_) if !crate::sys::proc::children_share_pid_namespace() => {}
        Ok(settings) => {
            let working = servers::check(&mut findings, &settings);
            if !working.is_empty() {
                check_nodes(&mut findings, settings, &working, path);
            }
        }
    }
    findings.finish()
}

/// Runs the checks that take a session with nodes. Closing it removes them.
fn check_nodes(findings: &mut Findings, settings: Settings, working: &[Target], path: Option<&str>) {
    let settings = Settings { reports_shorter_session: false, ..settings };
    let mut sessions = Sessions::new(&settings);
    let policy = || Policy::within(settings.connect_timeout);
    let checked = sessions.retry(&policy(), |zk| zk.check_chroot()).and_then(|()| {
        let dir = match path {
            Some(path) => lock_path::check(findings, &mut sessions, &settings, path)?,
            None => "/".into(),
        };
        ensemble::check(findings, &mut sessions, &settings, working, &dir)
    });
    if let Err(error) = checked {
        findings.problem(error);
    }
    let _ = sessions.close(&()).wait(&policy());
}
