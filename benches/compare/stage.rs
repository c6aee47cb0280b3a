//! The servers, and each tool's command line.

use std::net::TcpStream;
use std::process::Command;
use std::sync::OnceLock;

use harness::{Config, Launch, Nodes, Running, Scene, Server, class_path, eventually, free_port, tool};
use zookeeper_client::{Acls, CreateMode};

pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/programs");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Floor,
    Zklock,
    Etcdctl,
    Consul,
    Kazoo,
    Curator,
}

pub const TOOLS: [Tool; 6] = [Tool::Floor, Tool::Zklock, Tool::Etcdctl, Tool::Consul, Tool::Kazoo, Tool::Curator];

pub struct Stage {
    pub zookeeper: Server,
    pub scene: Scene,
    etcd: OnceLock<(u16, Running)>,
    consul: OnceLock<(u16, Running)>,
}

/// As in production: a 2 s tick, a sync for each write, and the full compiler.
pub fn production() -> Config {
    Config { tick_ms: 2000, durable: true, ..Config::default() }.java_option("-XX:TieredStopAtLevel=4")
}

pub fn create_all(nodes: &Nodes, all: impl Iterator<Item = (String, Vec<u8>, CreateMode)>) {
    for batch in all.collect::<Vec<_>>().chunks(500) {
        let mut writer = nodes.client.new_multi_writer();
        batch
            .iter()
            .for_each(|(path, data, mode)| writer.add_create(path, data, &mode.with_acls(Acls::anyone_all())).unwrap());
        futures::executor::block_on(writer.commit()).unwrap();
    }
}

fn curator_class_path() -> String {
    let jars = ["curator-client", "curator-framework", "curator-recipes", "guava"];
    jars.iter().fold(format!(".:{}", class_path()), |path, jar| format!("{path}:/usr/share/java/{jar}.jar"))
}

impl Stage {
    pub fn set_up() -> Self {
        let zookeeper = Server::start(production());
        let scene = Scene::on(zookeeper.address());
        let compile = format!(
            "for c in floor stamp; do cc -O2 -static -o $c {PROGRAMS}/$c.c; done; javac -d . -cp {} {PROGRAMS}/CuratorLock.java",
            curator_class_path()
        );
        scene.shell(&compile).finish().exits(0);
        let stage = Self { zookeeper, scene, etcd: OnceLock::new(), consul: OnceLock::new() };
        stage.warm_up(&stage.zookeeper);
        stage
    }

    /// Gives a server's JIT compiler its work before anything is timed.
    pub fn warm_up(&self, server: &Server) {
        server.nodes().put("/bench/warm", b"");
        let both =
            format!("./floor {} /bench/warm true; zklock run -z {} -p /bench/warm true", server.port, server.address());
        let script = format!("for _ in 1 2 3 4; do for _ in $(seq 600); do {both}; done & done; wait");
        self.scene.shell(&script).status().unwrap();
    }

    /// The tool's own lock, and its server's port.
    pub fn lock_of(&self, tool: Tool) -> (String, u16) {
        let lock = format!("/bench/{tool:?}");
        self.scene.nodes().put(&lock, b"");
        match tool {
            Tool::Etcdctl => (lock, self.etcd.get_or_init(|| self.start_etcd()).0),
            Tool::Consul => (lock, self.consul.get_or_init(|| self.start_consul()).0),
            _ => (lock, self.zookeeper.port),
        }
    }

    /// `job` under a lock, with the tool's default settings.
    pub fn wrap(&self, wrapper: Tool, (lock, port): &(String, u16), job: &[&str]) -> Command {
        let address = format!("127.0.0.1:{port}");
        let (program, words) = match wrapper {
            Tool::Floor => (self.scene.file("floor"), format!("{port} {lock}")),
            Tool::Zklock => (harness::binary(), format!("run -z {address} -p {lock} --")),
            Tool::Etcdctl => (tool("etcdctl"), format!("--endpoints {address} lock {lock} --")),
            Tool::Consul => (tool("consul"), format!("lock -http-addr {address} -shell=false {}", &lock[1..])),
            Tool::Kazoo => (tool("python/bin/python"), format!("{PROGRAMS}/kazoo_lock.py {address} {lock}")),
            Tool::Curator => {
                let quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";
                ("java".into(), format!("{quick_start} -cp {} CuratorLock {address} {lock}", curator_class_path()))
            }
        };
        let mut command = self.scene.command(program);
        command.args(words.split(' ')).args(job);
        command
    }

    fn start_etcd(&self) -> (u16, Running) {
        let (port, peer) = (free_port(), format!("http://127.0.0.1:{}", free_port()));
        let words = format!(
            "--data-dir etcd --listen-client-urls http://127.0.0.1:{port} --advertise-client-urls http://127.0.0.1:{port} \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        self.await_peer(Tool::Etcdctl, port, self.scene.command(tool("etcd")).args(words.split(' ')).start())
    }

    /// A real server, since `-dev` keeps everything in memory.
    fn start_consul(&self) -> (u16, Running) {
        let port = free_port();
        let config = serde_json::json!({
            "server": true, "bootstrap_expect": 1, "data_dir": "consul", "disable_update_check": true,
            "bind_addr": "127.0.0.1", "client_addr": "127.0.0.1",
            "ports": {
                "http": port, "server": free_port(), "serf_lan": free_port(),
                "serf_wan": -1, "dns": -1, "grpc": -1,
            },
        });
        self.scene.write("consul.json", config.to_string());
        let agent = self.scene.command(tool("consul")).args(["agent", "-config-file", "consul.json"]).start();
        self.await_peer(Tool::Consul, port, agent)
    }

    fn await_peer(&self, peer: Tool, port: u16, server: Running) -> (u16, Running) {
        eventually("the peer's server grants a lock", || {
            assert!(server.is_running(), "{}", server.stderr_so_far());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
                && self.wrap(peer, &("/ready".into(), port), &["true"]).finish().status.success()
        });
        (port, server)
    }
}
