//! Contenders that are not zklock: threads of one Java and one Python process, which all tests share.
//!
//! An order is a line `VERB KIND PATH DIR`. `try` and `hold` create `DIR/held` once they have the lock,
//! and `hold` keeps it while `DIR/wanted` exists. For as long, `repeat` takes it again and again, and
//! writes `+KIND` and `-KIND` to the file `log` beside DIR. Each ends by creating `DIR/done`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use harness::{Scene, Server, eventually, tool};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/kinds/contenders");

static JAVA: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let jars = [
        "curator-recipes",
        "curator-framework",
        "curator-client",
        "guava",
        "zookeeper",
        "zookeeper-recipes-lock",
        "slf4j-nop",
    ];
    let debian = jars.map(|name| format!("/usr/share/java/{name}.jar")).join(":");
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp"]);
    serve(java.arg(std::env::var("CURATOR_CLASSPATH").unwrap_or(debian)).arg("Contenders.java"))
});

static PYTHON: LazyLock<Mutex<Child>> =
    LazyLock::new(|| serve(Command::new(tool("python/bin/python")).args(["-B", "contenders.py"])));

/// The process ends when its input does, which is when the tests do.
fn serve(command: &mut Command) -> Mutex<Child> {
    command.arg(Server::shared().address()).current_dir(SOURCES).stdin(Stdio::piped()).stdout(Stdio::null());
    Mutex::new(command.spawn().expect("it is installed: run scripts/test"))
}

pub struct Foreign {
    dir: PathBuf,
}

impl Foreign {
    pub fn order(scene: &Scene, verb: &str, kind: &str, path: &str) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("foreign{}", NEXT.fetch_add(1, Ordering::Relaxed));
        scene.write(&format!("{name}/wanted"), "");
        let (dir, process) =
            (scene.file(&name), if kind.starts_with("curator") || kind == "recipe" { &JAVA } else { &PYTHON });
        let order = format!("{verb} {kind} {path} {}\n", dir.display());
        process.lock().unwrap().stdin.as_mut().unwrap().write_all(order.as_bytes()).unwrap();
        Self { dir }
    }

    pub fn contend(scene: &Scene, kind: &str) -> Self {
        Self::order(scene, "hold", kind, &scene.path)
    }

    #[track_caller]
    pub fn hold(scene: &Scene, kind: &str) -> Self {
        let holder = Self::contend(scene, kind);
        holder.await_start();
        holder
    }

    /// Whether it gets the lock without waiting.
    #[track_caller]
    pub fn gets(scene: &Scene, kind: &str) -> bool {
        let contender = Self::order(scene, "try", kind, &scene.path);
        contender.finish();
        contender.has_started()
    }

    pub fn has_started(&self) -> bool {
        self.dir.join("held").exists()
    }

    #[track_caller]
    pub fn await_start(&self) {
        eventually("the other client holds the lock", || self.has_started());
    }

    /// Lets it end once it has had the lock, and waits for that.
    #[track_caller]
    pub fn finish(&self) {
        fs::remove_file(self.dir.join("wanted")).unwrap();
        eventually("the other client is done", || self.dir.join("done").exists());
    }
}
