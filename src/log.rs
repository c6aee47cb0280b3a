//! All that goes to stderr. A failed write is ignored: a full disk must not stop a job.

use std::cell::RefCell;
use std::fmt::Arguments;
use std::io::{IsTerminal, Stderr, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, poll};

use crate::text::printable;

const ERASE_LINE: &str = "\r\x1b[K";

static VERBOSE_SINCE: OnceLock<Option<Instant>> = OnceLock::new();
static LIVE_LINE_SHOWN: AtomicBool = AtomicBool::new(false);

thread_local!(static BACKLOG: RefCell<Option<String>> = const { RefCell::new(None) });

macro_rules! warn {
    ($($format:tt)*) => { $crate::log::line(format_args!($($format)*)) };
}

/// A step, for `--verbose`.
macro_rules! step {
    ($($format:tt)*) => {
        if let Some(ms) = $crate::log::verbose_ms() {
            warn!("[{ms:7.1} ms] {}", format_args!($($format)*));
        }
    };
}

pub fn be_verbose() {
    VERBOSE_SINCE.get_or_init(|| Some(Instant::now()));
}

pub fn never_be_verbose() {
    VERBOSE_SINCE.get_or_init(|| None);
}

pub fn verbose_ms() -> Option<f64> {
    VERBOSE_SINCE.get()?.map(|since| since.elapsed().as_secs_f64() * 1e3)
}

/// Tells whether someone reads why a run waits, is busy or skips: on a terminal, in CI, or with `-v`.
pub fn explains() -> bool {
    verbose_ms().is_some() || std::io::stderr().is_terminal() || std::env::var_os("CI").is_some_and(|ci| !ci.is_empty())
}

pub fn line(message: Arguments) {
    erase_live_line();
    write(&format!("zklock: {}\n", printable(&message.to_string())));
}

/// Shows a line that the next output replaces.
pub fn live_line(text: &str) {
    LIVE_LINE_SHOWN.store(true, Relaxed);
    write(&format!("{ERASE_LINE}{text}"));
}

pub fn erase_live_line() {
    if LIVE_LINE_SHOWN.swap(false, Relaxed) {
        write(ERASE_LINE);
    }
}

/// Runs work that must not wait for a full pipe or a paused terminal. Such lines come afterwards.
pub fn without_blocking<T>(work: impl FnOnce() -> T) -> T {
    BACKLOG.set(Some(String::new()));
    let outcome = work();
    write(&BACKLOG.take().unwrap_or_default());
    outcome
}

fn write(text: &str) {
    let mut stderr = std::io::stderr();
    let has_room = |stderr: &Stderr| poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], 0u8) != Ok(0);
    BACKLOG.with_borrow_mut(|backlog| match backlog {
        Some(backlog) if !backlog.is_empty() || !has_room(&stderr) => backlog.push_str(text),
        _ => drop(stderr.write_all(text.as_bytes())),
    });
}
