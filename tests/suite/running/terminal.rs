//! On a real pseudo-terminal, under an interactive shell.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::time::Duration;

use harness::{ALONE, Launch, SHORT_SESSION, Scene, before_expiry, eventually, is_alive};
use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};

use super::with_both;

struct Terminal {
    master: Option<PtyMaster>,
    leader: Child,
    unread: String,
}

impl Terminal {
    /// Runs a command as the leader of a new terminal's session.
    fn open(scene: &Scene, command: &[&str]) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(options.read(true).write(true), libc::O_NOCTTY);
        let [stdin, stdout, stderr] = [(); 3].map(|()| options.open(ptsname_r(&master).unwrap()).unwrap());
        let mut leader = scene.command("env");
        leader.args(["--default-signal", "PS1=ready> ", "TERM=xterm", "setsid", "--ctty"]).args(command);
        let leader = leader.stdin(stdin).stdout(stdout).stderr(stderr).spawn().unwrap();
        Self { master: Some(master), leader, unread: String::new() }
    }

    /// An interactive bash that has been told to run `script`.
    fn running(scene: &Scene, script: &str) -> Self {
        scene.write("script", script);
        let mut terminal = Self::open(scene, &["bash", "--norc", "--noediting", "+o", "history", "-i"]);
        terminal.expect("ready> ").press("sh script\n");
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.master.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Reads up to and including `text`.
    #[track_caller]
    fn expect(&mut self, text: &str) -> &mut Self {
        eventually(&format!("the terminal shows {text:?}"), || {
            let mut bytes = vec![];
            let _ = self.master.as_mut().unwrap().read_to_end(&mut bytes);
            print!("{}", String::from_utf8_lossy(&bytes));
            self.unread += &String::from_utf8_lossy(&bytes);
            self.unread.contains(text)
        });
        self.unread = self.unread.split_once(text).unwrap().1.into();
        self
    }

    #[track_caller]
    fn expect_status(&mut self, status: i32) {
        self.expect("ready> ").press("echo status=$?.\n").expect(&format!("status={status}."));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.master = None;
        self.leader.wait().unwrap();
    }
}

/// The script that `with_both` would run.
fn script_of(command: std::process::Command) -> String {
    command.get_args().last().unwrap().to_str().unwrap().into()
}

#[test]
fn a_password_prompt_works() {
    with_both(|scene, shell| {
        scene.write(
            "prompt",
            "stty -echo </dev/tty; printf 'Password: '; read -r word </dev/tty; stty echo; echo got $word",
        );
        let mut terminal = Terminal::running(scene, &script_of(shell("exec $WRAP $ON sh prompt")));
        terminal.expect("Password: ").press("sesame\n").expect("got sesame").expect_status(0);
    });
}

#[test]
fn a_full_screen_program_gets_single_keys() {
    with_both(|scene, shell| {
        scene.write("editor", "stty raw; echo editing; key=$(head -c 1); stty sane; echo key $key");
        let mut terminal = Terminal::running(scene, &script_of(shell("exec $WRAP $ON sh editor")));
        terminal.expect("editing").press("q").expect("key q").expect_status(0);
    });
}

#[test]
fn ctrl_c_ends_the_job_and_frees_the_lock() {
    with_both(|scene, shell| {
        let mut terminal = Terminal::running(scene, &script_of(shell("exec $WRAP $ON sh -c 'echo up; read -r _'")));
        terminal.expect("up").press("\x03");
        // flock dies before its job, which until then could take what is typed next.
        shell("$WRAP -w 25 $ON true").finish().exits(0);
        terminal.expect_status(130);
    });
}

#[test]
fn ctrl_c_arrives_once() {
    let scene = Scene::default();
    scene.write(
        "job",
        "trap 'echo INT >>log; echo caught' INT; trap 'exit 6' USR1; echo up; while :; do read -r _; done",
    );
    let mut terminal = Terminal::running(&scene, "echo $$ >zklock; exec zklock run -p $LOCK sh job");
    terminal.expect("up").press("\x03").expect("caught");
    // This goes the way that a second INT would have gone, and so arrives after it.
    harness::send(scene.await_pid("zklock"), harness::Signal::SIGUSR1);
    terminal.expect_status(6);
    assert_eq!(scene.read("log"), "INT\n");
}

#[test]
fn ctrl_c_reaches_a_job_that_made_its_own_process_group() {
    let scene = Scene::default();
    let mut terminal =
        Terminal::running(&scene, "exec zklock run -p $LOCK timeout 120 sh -c 'echo up; exec sleep 120'");
    terminal.expect("up").press("\x03").expect_status(130);
}

#[test]
fn ctrl_c_ends_a_wait() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let mut terminal = Terminal::running(&scene, "exec zklock run -p $LOCK touch ran");
    terminal.expect("1 ahead").press("\x03").expect_status(130);
    holder.release();
    before_expiry("no node is left", || scene.nodes().children(&scene.path).is_empty());
    assert!(!scene.has("ran"));
}

#[test]
fn ctrl_z_and_fg_suspend_and_resume() {
    with_both(|scene, shell| {
        let script = script_of(shell("exec $WRAP $ON sh -c 'echo up; read -r line; echo got $line'"));
        let mut terminal = Terminal::running(scene, &script);
        terminal.expect("up").press("\x1a").expect("Stopped").expect("ready> ");
        shell("$WRAP -n $ON true").finish().exits(1);
        terminal.press("fg\n").expect("sh script").press("more\n").expect("got more").expect_status(0);
    });
}

#[test]
fn a_job_left_suspended_is_killed_before_the_lock_passes_on() {
    let scene = Scene::default();
    scene.write("job", format!("{ALONE}; trap '' TERM; echo up; read -r _"));
    let mut terminal = Terminal::running(&scene, &format!("exec zklock run {SHORT_SESSION} -p $LOCK sh job"));
    terminal.expect("up").press("\x1a").expect("Stopped").expect("ready> ");
    assert!(scene.run("", ALONE).finish().exits(0).took > Duration::from_secs(1));
    scene.assert_no_overlap();
    terminal.press("fg\n").expect("stopped the job").expect_status(75);
}

#[test]
fn a_hang_up_reaches_the_job_when_zklock_leads_the_session() {
    let scene = Scene::default();
    let job = "echo $$ >job; echo up; exec sleep 120";
    Terminal::open(&scene, &["zklock", "run", "-p", &scene.path, "-c", job]).expect("up");
    assert!(!is_alive(scene.await_pid("job")));
    scene.assert_no_nodes();
}
