//! Looking, intervening, connecting and configuring.

mod access;
mod breaking;
mod completion;
mod connecting;
mod display;
mod doctor;
#[cfg(feature = "kerberos")]
mod kerberos;
mod large_trees;
mod listing;
mod neighbours;
mod secure;
mod settings;
mod static_binary;
mod tmux;

use harness::Scene;
use serde_json::Value;
use zookeeper_client::CreateMode;

const CURATOR: &str = "_c_0b1c6f3e-5d1a-4c7e-9a55-2f6c1d3e4b5a-lock-";
const KAZOO: &str = "0b1c6f3e5d1a4c7e9a552f6c1d3e4b5a__lock__";

/// Joins the scene's queue as another library would, and returns the node.
fn queue_as(scene: &Scene, name: &str, data: impl AsRef<[u8]>) -> String {
    scene.nodes().put(&scene.path, b"");
    scene.nodes().create(&format!("{}/{name}", scene.path), data.as_ref(), CreateMode::EphemeralSequential)
}

/// The values of some keys, as a line for each row.
fn pick(rows: &[Value], keys: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    rows.iter().map(|row| keys.split(' ').map(|key| text(&row[key])).collect::<Vec<_>>().join(" ")).collect()
}

/// How zklock names a process of this user on this host.
fn named(program: &str, pid: u32) -> String {
    format!("{program} ({}@{}, pid {pid})", user(), host())
}

fn host() -> String {
    nix::unistd::gethostname().unwrap().into_string().unwrap()
}

fn user() -> String {
    let uid = nix::unistd::geteuid();
    nix::unistd::User::from_uid(uid).unwrap().map_or(uid.to_string(), |user| user.name)
}
