//! What the tests of this area add to a scene.

use futures::executor::block_on;
use harness::{Holder, Launch, Scene, step};

pub trait Stage {
    /// Starts a contender and waits until it has looked at the queue and decided to wait.
    fn block(&self, options: &str) -> Holder;

    /// Whether `run -n OPTIONS` gets the lock.
    fn admits(&self, options: &str) -> bool;

    /// These keys of each row of `list`, joined by spaces.
    fn rows(&self, keys: &str) -> Vec<String>;

    /// The ephemeral nodes below the scene's root, without the root and in order. A marker that a
    /// holder may add to its lock at any time is left out.
    fn ephemerals(&self) -> Vec<String>;

    fn touch(&self, name: &str);
}

impl Stage for Scene {
    #[track_caller]
    fn block(&self, options: &str) -> Holder {
        let waiter = self.contend(&format!("-v {options}"));
        // zklock 0.1.0 does not say who is in the way.
        waiter.process.await_step(if self.binary() == harness::binary() { step::BLOCKED } else { step::WAITING });
        waiter
    }

    #[track_caller]
    fn admits(&self, options: &str) -> bool {
        let outcome = self.run(&format!("-n -E 9 {options}"), "true").finish();
        outcome.status.success() || outcome.exits(9).status.success()
    }

    #[track_caller]
    fn rows(&self, keys: &str) -> Vec<String> {
        let text = |value: &serde_json::Value| value.to_string().replace('"', "").replace(self.root(), "");
        self.list().iter().map(|row| keys.split(' ').map(|key| text(&row[key])).collect::<Vec<_>>().join(" ")).collect()
    }

    fn ephemerals(&self) -> Vec<String> {
        let (mut found, mut unseen) = (vec![], vec![self.root().to_owned()]);
        while let Some(node) = unseen.pop() {
            unseen.extend(self.nodes().children(&node).iter().map(|child| format!("{node}/{child}")));
            if block_on(self.nodes().client.check_stat(&node)).unwrap().is_some_and(|stat| stat.ephemeral_owner != 0) {
                found.push(node.replace(self.root(), ""));
            }
        }
        found.retain(|node| !node.contains(".held") || !node.starts_with("/lock"));
        found.sort();
        found
    }

    fn touch(&self, name: &str) {
        self.write(name, "");
    }
}

/// A scene whose jobs can wait for a file with `sh await NAME`. That ends with the scene, even in a daemon.
pub fn scripted() -> Scene {
    let scene = Scene::default();
    scene.write("await", r#"until [ -e "$1" ]; do [ -e await ] || exit 99; sleep 0.02; done"#);
    scene
}

/// Replays a log of `+NAME` and `-NAME` lines. `check` gets each name that enters, and those inside by then.
pub fn replay<'a>(log: &'a str, mut check: impl FnMut(&'a str, &[&'a str])) {
    let mut inside = vec![];
    for (sign, name) in log.lines().map(|line| line.split_at(1)) {
        if sign == "+" {
            check(name, &inside);
            inside.push(name);
        } else {
            inside.remove(inside.iter().position(|other| *other == name).expect("it had entered"));
        }
    }
}

/// The most that were inside at once.
pub fn peak(log: &str) -> usize {
    let mut most = 0;
    replay(log, |_, inside| most = most.max(inside.len() + 1));
    most
}
