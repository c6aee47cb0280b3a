//! A real terminal: a tmux server of the test's own, with one window.

use harness::{Launch, Outcome, Running, Scene, eventually};

pub struct Tmux<'a> {
    scene: &'a Scene,
    _server: Running,
}

impl<'a> Tmux<'a> {
    /// The window stays when the script ends, and then shows `[status N]`.
    pub fn run(scene: &'a Scene, columns: usize, script: &str) -> Self {
        let socket = format!("tmux{}", fastrand::u32(..));
        let mut server = scene.command("tmux");
        server.env("LANG", "C.UTF-8").env("SHELL", "/bin/sh").args(["-u", "-D", "-f", "/dev/null", "-S", &socket]);
        let tmux = Self { scene, _server: server.start() };
        scene.await_file(&socket);
        std::fs::rename(scene.file(&socket), scene.file("tmux")).unwrap();
        let script = format!("{script}; echo \"[status $?]\"; read -r _");
        let open = ["new-session", "-d", "-x", &columns.to_string(), "-y", "50", &script];
        eventually("tmux opens a window", || tmux.order(&open).status.success());
        tmux
    }

    fn order(&self, words: &[&str]) -> Outcome {
        self.scene.command("tmux").args(["-u", "-N", "-S", "tmux"]).args(words).finish()
    }

    /// Types text, and keys by tmux's names for them.
    pub fn press(&self, keys: &[&str]) {
        self.order(&[&["send-keys"], keys].concat()).exits(0);
    }

    pub fn screen(&self) -> String {
        self.order(&["capture-pane", "-p"]).exits(0).stdout.trim_end().into()
    }

    pub fn has_colour(&self) -> bool {
        self.order(&["capture-pane", "-p", "-e"]).exits(0).stdout.contains('\x1b')
    }

    /// The first screen that has this text.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        let mut screen = String::new();
        eventually(&format!("the screen shows {text:?}"), || {
            let before = std::mem::replace(&mut screen, self.screen());
            if before != screen {
                println!("{screen}\n");
            }
            screen.contains(text)
        });
        screen
    }

    /// The lines that a successful script left.
    #[track_caller]
    pub fn lines(&self) -> Vec<String> {
        let screen = self.await_text("[status ");
        screen.strip_suffix("[status 0]").expect("the script succeeds").lines().map(Into::into).collect()
    }
}
