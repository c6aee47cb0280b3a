//! Three real servers, with every link between them through a proxy.

use crate::{Config, Proxy, Server, eventually, free_port};

const SIZE: usize = 3;

pub struct Ensemble {
    pub servers: Vec<Server>,
    /// Each proxy, after the indexes of the server that connects and the one that listens.
    links: Vec<(usize, usize, Proxy)>,
}

impl Ensemble {
    /// Starts servers whose links can be cut, and waits until all serve.
    pub fn start(config: Config) -> Self {
        Self::build(|_| config.clone(), true)
    }

    /// Starts servers with direct links, for timing.
    pub fn start_direct(config: Config) -> Self {
        Self::start_direct_each(|_| config.clone())
    }

    /// Starts servers with direct links, and a configuration for each index in `servers`.
    pub fn start_direct_each(config_of: impl Fn(usize) -> Config) -> Self {
        Self::build(config_of, false)
    }

    fn build(config_of: impl Fn(usize) -> Config, proxied: bool) -> Self {
        let ports: Vec<_> = (0..SIZE).map(|_| [free_port(), free_port()]).collect();
        let mut ensemble = Self { servers: vec![], links: vec![] };
        for from in 0..SIZE {
            // On a busy machine a new leader opens its port late, and an election that fails on that costs `initLimit`.
            let config = config_of(from).java_option("-Dzookeeper.leaderConnectDelayDuringRetryMs=500");
            let mut own = Config { id: Some(from + 1), ..config };
            // The usual limits, but at least 10 s however short the tick: a busy machine would break shorter ones.
            let ticks = 10_000 / own.tick_ms;
            own.lines.insert(0, format!("initLimit={}\nsyncLimit={}", ticks.max(10), ticks.max(5)));
            for (to, ports) in ports.iter().enumerate() {
                let [quorum, election] = ports.map(|port| {
                    if from == to || !proxied {
                        return port;
                    }
                    ensemble.links.push((from, to, Proxy::raw_to(port)));
                    ensemble.links.last().unwrap().2.port
                });
                own = own.line(format!("server.{}=127.0.0.1:{quorum}:{election}", to + 1));
            }
            ensemble.servers.push(Server::prepare(own));
        }
        // A server may answer an election call by dialling the address in it, which would bypass the proxies.
        let elections: Vec<_> = ensemble.links.iter().skip(1).step_by(2).collect();
        for (from, to, link) in &elections {
            let (.., back) = elections.iter().find(|(caller, called, _)| (caller, called) == (to, from)).unwrap();
            link.replace(format!(":{}", ports[*from][1]), format!(":{}", back.port));
        }
        ensemble.servers.iter().for_each(Server::launch);
        ensemble.servers.iter().for_each(Server::await_serving);
        ensemble
    }

    pub fn addresses(&self) -> String {
        self.servers.iter().map(Server::address).collect::<Vec<_>>().join(",")
    }

    /// Waits for a leader, and returns its index in `servers`.
    pub fn leader(&self) -> usize {
        let mut leader = None;
        eventually("there is a leader", || {
            leader = self.servers.iter().position(|server| server.ask("srvr").contains("Mode: leader"));
            leader.is_some()
        });
        leader.unwrap()
    }

    /// Returns the index of a server that is not the leader.
    pub fn follower(&self) -> usize {
        (self.leader() + 1) % SIZE
    }

    /// Silences a server's links to the others. Its clients still reach it.
    pub fn isolate(&self, server: usize) {
        let touching = self.links.iter().filter(|(from, to, _)| [*from, *to].contains(&server));
        touching.for_each(|(.., link)| link.silence());
    }

    /// Undoes [`Ensemble::isolate`].
    pub fn heal(&self) {
        self.links.iter().for_each(|(.., link)| link.resume());
    }
}
