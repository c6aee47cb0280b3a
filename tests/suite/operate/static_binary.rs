//! The static build needs nothing of its host. `scripts/fetch-tools static` builds it for these tests.

use harness::{Launch, Scene, Server, build_preload, tool};

use super::secure::{CLIENT, start_as_localhost};
use crate::faults::host_names::as_new_user;

#[test]
#[ignore = "needs root"]
fn it_runs_a_job_by_name_and_with_tls_as_pid_1_of_an_empty_root_as_root() {
    let (server, port, scene) = start_as_localhost();
    scene.write("etc/hosts", "127.0.0.1 localhost\n");
    std::fs::copy(tool("static/zklock"), scene.file("zklock")).unwrap();
    for connection in [format!("-z localhost:{}", server.port), format!("-z localhost:{port} {CLIENT}")] {
        // The only program there is zklock, so it is the job too.
        let run = format!("/zklock run {connection} -p $LOCK -- /zklock list {connection} --json");
        let script = format!("mkdir -p proc && exec env -u HOME unshare --pid --fork --root . --mount-proc {run}");
        let rows = scene.shell(&script).finish().quietly().json();
        assert_eq!(super::pick(&rows, "state pid user"), ["holding 1 0"]);
    }
}

#[test]
#[ignore = "needs root"]
fn it_loads_no_module_that_nsswitch_conf_names_as_root() {
    let scene = Scene::on(format!("localhost:{}", Server::shared().port));
    let source = "#include <unistd.h>\n__attribute__((constructor)) static void loaded(void) { _exit(99); }";
    std::fs::rename(build_preload(&scene.file(""), source), scene.file("libnss_fatal.so.2")).unwrap();
    scene.write("nsswitch.conf", "hosts: fatal files dns\npasswd: fatal files\n");
    let on_that_host = |binary: &std::path::Path, arguments: &str| {
        // This user is not in /etc/passwd, and has no HOME, so that the C library is asked for both.
        let run = as_new_user("", arguments).replace(harness::binary().to_str().unwrap(), binary.to_str().unwrap());
        let run = run.replace("prlimit", "env -u HOME LD_LIBRARY_PATH=.");
        let mut command = scene.command("unshare");
        command.args(["--mount", "sh", "-c", &format!("mount --bind nsswitch.conf /etc/nsswitch.conf && {run}")]);
        command.finish()
    };
    on_that_host("/usr/bin/getent".as_ref(), "hosts localhost").exits(99);
    on_that_host(&tool("static/zklock"), "run -p $LOCK echo ran").exits(0).quietly().printing("ran\n");
}
