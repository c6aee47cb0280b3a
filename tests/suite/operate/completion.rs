//! Tab, in each real shell.

use harness::{Launch, Scene, scene_with_link};

use super::tmux::Tmux;

const BASH: (&str, &str) = ("bash --norc", "source <(zklock completions bash)");
const ZSH: (&str, &str) = ("zsh -f", "autoload -U compinit; compinit -u -D; source <(zklock completions zsh)");
const FISH: (&str, &str) =
    ("fish --no-config -C 'set fish_autosuggestion_enabled 0'", "zklock completions fish | source");

/// A command prefix that makes zklock's clock run 100 times slower. A look-up gets only half a second by that
/// clock, which a busy machine can use up.
const SLOW_CLOCK: &str = "faketime -m -f '+0 x0.01'";

/// Puts a `zklock` into the scene's `bin` that has the slow clock until the file `real-time` exists.
fn install_slow_zklock(scene: &Scene) {
    let zklock = format!("'{}' \"$@\"", scene.binary().display());
    scene.write("wrapper", format!("#!/bin/sh\n[ -e real-time ] && exec {zklock}\nexec {SLOW_CLOCK} {zklock}\n"));
    scene.shell("install -D wrapper bin/zklock").finish().exits(0);
}

fn completes_in((shell, setup): (&str, &str)) {
    let (scene, silent, via) = scene_with_link();
    let (root, _holder) = (scene.root(), scene.hold(""));
    scene.zklock(&format!("run -p {root}/jobs/nightly --once key true")).finish().exits(0);
    scene.write("credentials", "");
    // Without these, fish would read every man page in the background.
    for dir in [".local/share", ".cache"] {
        scene.write(&format!("{dir}/fish/generated_completions/none"), "");
    }
    install_slow_zklock(&scene);
    let tmux = Tmux::run(&scene, 120, &format!("PATH=$PWD/bin:$PATH {shell}"));
    tmux.press(&[&format!("{setup}; touch ready"), "Enter"]);
    scene.await_file("ready");

    let cases = [
        ("zklock bre", "zklock break #"),
        ("zklock run --nonb", "--nonblock #"),
        ("zklock run --layout sib", "--layout sibling #"),
        ("zklock list --auth-file cred", "--auth-file credentials #"),
        (&format!("zklock break {root}/l"), &format!("{root}/lock #")),
        (&format!("zklock run --note 'a b' --path={root}/l"), &format!("--path={root}/lock #")),
        (&format!("zklock run -p {root}/j"), &format!("{root}/jobs/#")),
        (&format!("zklock history {root}/jobs/"), &format!("{root}/jobs/nightly #")),
        (&format!("zklock list -z {}{root} /l", scene.servers), " /lock #"),
    ];
    for (number, (typed, completed)) in cases.into_iter().enumerate() {
        let mark = format!("case{number}");
        tmux.press(&["C-u", typed, "Tab", &format!("#{mark}")]);
        let screen = tmux.await_text(&mark);
        assert!(screen.contains(&format!("{completed}{mark}")), "{typed} gave: {screen}");
    }

    scene.write("real-time", "");
    silent.silence();
    let typed = format!("zklock -v --connect-timeout 1h {via} break {root}/l");
    tmux.press(&["C-u", &typed, "Tab", "#end"]);
    assert!(!tmux.await_text(&format!("{root}/l#end")).contains("zklock: "));
}

#[test]
fn bash_completes_and_a_silent_server_does_not_stall_it() {
    completes_in(BASH);
}

#[test]
fn zsh_completes_and_a_silent_server_does_not_stall_it() {
    completes_in(ZSH);
}

#[test]
fn fish_completes_and_a_silent_server_does_not_stall_it() {
    completes_in(FISH);
}

#[test]
fn a_name_that_a_shell_would_act_on_is_not_offered() {
    let scene = Scene::default();
    for name in ["plain", ".keep", "$(id)", "a;b", "a b", "*", "a\u{202e}"] {
        scene.nodes().put(&format!("{}/{name}", scene.path), b"");
    }
    let complete = format!("_ZKLOCK_COMPLETE=fish {SLOW_CLOCK} zklock -- zklock break $LOCK/");
    scene.shell(&complete).finish().exits(0).printing(&format!("{}/plain\n", scene.path));
}
