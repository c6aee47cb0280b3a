//! Tab, in each real shell.

use harness::{Launch, Proxy, Scene, Server, eventually};

use super::tmux::Tmux;

const BASH: (&str, &str) = ("bash --norc", "source <(zklock completions bash)");
const ZSH: (&str, &str) = ("zsh -f", "autoload -U compinit; compinit -u -D; source <(zklock completions zsh)");
const FISH: (&str, &str) =
    ("fish --no-config -C 'set fish_autosuggestion_enabled 0'", "zklock completions fish | source");

fn completes_in((shell, setup): (&str, &str)) {
    let (scene, silent) = (Scene::default(), Proxy::to(Server::shared().port));
    let (root, _holder) = (scene.root(), scene.hold(""));
    scene.zklock(&format!("run -p {root}/jobs/nightly --once key true")).finish().exits(0);
    scene.write("credentials", "");
    // Without these, fish would read every man page in the background.
    for dir in [".local/share", ".cache"] {
        scene.write(&format!("{dir}/fish/generated_completions/none"), "");
    }
    let tmux = Tmux::run(&scene, 120, shell);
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
    for (typed, completed) in cases {
        // On a busy machine the look-up may run out of time.
        eventually(&format!("{typed} completes"), || {
            let mark = fastrand::u32(..).to_string();
            tmux.press(&["C-u", typed, "Tab", &format!("#{mark}")]);
            tmux.await_text(&mark).contains(&format!("{completed}{mark}"))
        });
    }

    silent.silence();
    let typed = format!("zklock -v --connect-timeout 1h -z {} break {root}/l", silent.address());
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
    let mut offered = String::new();
    eventually("something is offered", || {
        offered = scene.zklock("-- zklock break $LOCK/").env("_ZKLOCK_COMPLETE", "fish").finish().exits(0).stdout;
        !offered.is_empty()
    });
    assert_eq!(offered, format!("{}/plain\n", scene.path));
}
