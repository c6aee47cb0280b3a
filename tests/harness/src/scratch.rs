//! Directories and ports that no other test uses.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// Statics are never dropped, so a janitor removes the root once this process's pipe to it closes.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("zklock-test-").tempdir().unwrap().keep();
    std::fs::set_permissions(&root, PermissionsExt::from_mode(0o755)).unwrap();
    let mut janitor = Command::new("sh");
    janitor.args(["-c", r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#]).arg(&root);
    janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    (root, janitor.spawn().unwrap())
});

/// A program that `scripts/test` has put under target/tools.
pub fn tool(name: &str) -> PathBuf {
    let tool = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../target/tools").join(name);
    assert!(tool.exists(), "{name} is not installed: run scripts/test");
    tool
}

pub fn scratch_dir() -> TempDir {
    tempfile::Builder::new().prefix("t").tempdir_in(&ROOT.0).unwrap()
}

/// A loopback port below the kernel's ephemeral range, reserved against other test processes.
pub fn free_port() -> u16 {
    loop {
        let port = fastrand::u16(12_000..32_000);
        let name = SocketAddr::from_abstract_name(format!("zklock-test-port-{port}")).unwrap();
        let Ok(reservation) = UnixListener::bind_addr(&name) else { continue };
        std::mem::forget(reservation);
        // Probing by binding would let a concurrent fork keep the port open for a moment.
        if std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
            return port;
        }
    }
}
