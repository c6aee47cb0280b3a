//! Every other command and option, on a lone server and on three nodes.

use harness::{Ensemble, Launch, Nodes, Scene, Server, free_port, tool};
use zookeeper_client::CreateMode;

use crate::measure::{await_quiet, milliseconds, percentile, side_by_side};
use crate::stage::{PROGRAMS, Stage, Tool, create_all, production};

/// Calls `section` with the lone server, and then with a follower of three.
fn on_both(stage: &Stage, section: fn(&Stage, &Server)) {
    println!("A lone server:");
    section(stage, &stage.zookeeper);
    let ensemble = Ensemble::start_direct(production());
    let follower = &ensemble.servers[ensemble.follower()];
    stage.warm_up(follower);
    println!("\nThree nodes:");
    section(stage, follower);
}

pub fn options(stage: &Stage) {
    on_both(stage, kinds_of_run);
    secured_runs(stage);
}

fn kinds_of_run(stage: &Stage, server: &Server) {
    let (scene, nodes) = (Scene::on(server.address()), server.nodes());
    ["floor", "a", "b", "c", "slot"].iter().for_each(|name| nodes.put(&format!("/options/{name}"), b""));
    const ROUNDS: usize = 500;
    // A slot is new only once a period, so each round has a path of its own, with its parents in place.
    for round in 0..ROUNDS {
        let paths = [format!("/fresh/{round}"), format!("/fresh/{round}.runs"), format!("/free/{round}")];
        paths.iter().for_each(|path| nodes.put(path, b""));
        scene.zklock(&format!("acquire /held/{round} --owner a --ttl 1h")).finish().exits(0);
    }
    scene.zklock("acquire /options/reserved --owner a --ttl 1h").finish().exits(0);
    let runs = [
        ("plain", "-p /options/a"),
        ("shared", "-p /options/a --shared"),
        ("semaphore", "-p /options/a --limit 3"),
        ("three paths", "-p /options/a -p /options/b -p /options/c"),
        ("new path", "-p /options/new/ROUND/x"),
        ("once-per, skips", "-p /options/slot --once-per month"),
        ("cron, skips", "-p /options/cron --cron @yearly"),
        ("once-per, runs", "-p /fresh/ROUND --once-per month"),
        ("once, runs", "-p /options/slot --once ROUND"),
        ("once, again", "-p /options/slot --once key --again"),
        ("inside a reservation", "-p /options/reserved --owner a"),
    ];
    let others = [
        ("acquire", "acquire /free/ROUND --owner a --ttl 1h"),
        ("release", "release /held/ROUND --owner a"),
        ("acquire, renews", "acquire /options/reserved --owner a --ttl 1h"),
        ("status", "status /options/a"),
        ("doctor", "doctor /options/a"),
    ];
    let runs = runs.map(|(name, options)| (name, format!("run -q {options} /bin/true")));
    let cases: Vec<_> = runs.into_iter().chain(others.map(|(name, line)| (name, line.to_owned()))).collect();
    let medians = side_by_side(ROUNDS, cases.len() + 1, |which, round| match cases.get(which) {
        Some((_, line)) => scene.zklock(&line.replace("ROUND", &round.to_string())),
        None => stage.wrap(Tool::Floor, &("/options/floor".into(), server.port), &["/bin/true"]),
    });
    let (plain, floor) = (medians[0], medians[cases.len()]);
    for ((name, _), median) in cases.iter().zip(medians) {
        println!("{name}: {median:.2} ms, {:.2}x the floor, {:.2}x a plain run", median / floor, median / plain);
    }
}

fn secured_runs(stage: &Stage) {
    let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench -keyout key -out cert \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE && cat key cert >both";
    let scene = &stage.scene;
    scene.shell(certify).finish().exits(0);
    scene.write("jaas", "Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_a=\"b\"; };");
    let [both, cert, jaas] = ["both", "cert", "jaas"].map(|name| scene.file(name).display().to_string());
    let config = |secure_port: u16| {
        production().java_option(format!("-Djava.security.auth.login.config={jaas}")).line(format!(
            "secureClientPort={secure_port}\nsecureClientPortAddress=127.0.0.1\nfips-mode=false\n\
         serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n\
         ssl.keyStore.location={both}\nssl.keyStore.type=PEM\nssl.trustStore.location={cert}\nssl.trustStore.type=PEM\n\
         authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
        ))
    };
    let ports = [(); 4].map(|()| free_port());
    println!("\nA lone server with TLS and SASL:");
    time_secured(stage, &Server::start(config(ports[3])), ports[3]);
    println!("\nThree nodes with TLS and SASL:");
    let ensemble = Ensemble::start_direct_each(|index| config(ports[index]));
    let follower = ensemble.follower();
    time_secured(stage, &ensemble.servers[follower], ports[follower]);
}

fn time_secured(stage: &Stage, server: &Server, secure_port: u16) {
    let scene = &stage.scene;
    stage.warm_up(server);
    let [plain, tls] =
        [server.address(), format!("127.0.0.1:{secure_port} --tls-ca cert --tls-cert cert --tls-key key")];
    let cases = [
        ("plain", &plain, ""),
        ("digest", &plain, "digest:a:b"),
        ("SASL", &plain, "sasl:a:b"),
        ("mutual TLS", &tls, ""),
    ];
    let medians = side_by_side(1000, cases.len(), |which, _| {
        let mut run = scene.zklock(&format!("run -z {} -p /bench/warm /bin/true", cases[which].1));
        run.env("ZKLOCK_AUTH", cases[which].2);
        run
    });
    cases.iter().zip(medians).for_each(|((name, ..), median)| println!("{name}: {median:.2} ms"));
}

pub fn looking(stage: &Stage) {
    on_both(stage, |_, server| {
        let (scene, nodes) = (Scene::on(server.address()), server.nodes());
        locks(&scene, &nodes);
        records(&scene, &nodes);
    });
}

fn report(scene: &Scene, what: &str, words: &str) -> f64 {
    let median = side_by_side(5, 1, |_, _| scene.zklock(words))[0];
    let peak = scene.shell(&format!("env time -f %M zklock {words} >/dev/null")).finish().exits(0).stderr;
    println!("{what}: {median:.1} ms, {} KiB at peak", peak.trim());
    median
}

/// One session holds copies of a real holder's nodes.
fn locks(scene: &Scene, nodes: &Nodes) {
    let holder = scene.hold("");
    let names = nodes.children(&scene.path);
    let data = nodes.data(&format!("{}/{}", scene.path, names[0]));
    holder.release();
    for count in [10, 1000, 10_000] {
        nodes.put(&format!("/held{count}"), b"");
        let lock = |dir: String| {
            let copies: Vec<_> =
                names.iter().map(|name| (format!("{dir}/{name}"), data.clone(), CreateMode::Ephemeral)).collect();
            [(dir, vec![], CreateMode::Persistent)].into_iter().chain(copies)
        };
        create_all(nodes, (0..count).flat_map(|n| lock(format!("/held{count}/{n}"))));
        let ours = report(scene, &format!("list, {count} locks"), &format!("list /held{count}"));
        let script =
            format!("{} {PROGRAMS}/kazoo_list.py $ZKLOCK_SERVERS /held{count}", tool("python/bin/python").display());
        println!("  {:.2}x the pipelined kazoo script", ours / side_by_side(5, 1, |_, _| scene.shell(&script))[0]);
        report(scene, &format!("metrics, {count} locks"), &format!("metrics /held{count}"));

        let complete = side_by_side(15, 1, |_, _| {
            let mut command = scene.zklock(&format!("-- zklock list /held{count}/1"));
            command.env("_ZKLOCK_COMPLETE", "fish");
            command
        });
        println!("completion, {count} locks: {:.1} ms", complete[0]);
    }
    for count in [10_000, 100_000] {
        nodes.put(&format!("/other{count}"), b"");
        let path = |n: usize| {
            format!("/other{count}/{}{}", n / 100, if n.is_multiple_of(100) { String::new() } else { format!("/{n}") })
        };
        create_all(nodes, (0..count).map(|n| (path(n), vec![b'x'; 100], CreateMode::Persistent)));
        report(scene, &format!("list, {count} unrelated nodes"), &format!("list /other{count}"));
    }
    for (count, rounds) in [(1, 20), (200, 3)] {
        let time_break = |_| {
            let holders: Vec<_> = (0..count).map(|_| scene.hold("--shared")).collect();
            await_quiet(holders.iter().map(|holder| &holder.process));
            milliseconds(&mut scene.zklock("break $LOCK"))
        };
        println!("break, {count} holders: {:.1} ms", percentile(&Vec::from_iter((0..rounds).map(time_break)), 50));
    }
}

fn records(scene: &Scene, nodes: &Nodes) {
    scene.run("--once sample", "true").finish().exits(0);
    let record = nodes.data(&format!("{}.runs/key-sample", scene.path));
    let plant = |dir: &str, count: usize| {
        nodes.put(dir, b"");
        create_all(nodes, (0..count).map(|n| (format!("{dir}/key-{n}"), record.clone(), CreateMode::Persistent)));
    };
    for count in [100, 10_000] {
        plant(&format!("/job{count}.runs"), count);
        report(scene, &format!("history, {count} records"), &format!("history /job{count}"));
        report(scene, &format!("check, {count} records"), &format!("check /job{count} --max-age 1h"));
        let forget = side_by_side(20, 1, |_, key| scene.zklock(&format!("forget /job{count} {key}")))[0];
        println!("forget, {count} records: {forget:.1} ms");
        let in_a_new_slot = side_by_side(20, 1, |_, _| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            scene.zklock(&format!("run -p /job{count} --once-per 100ms /bin/true"))
        });
        println!("once-per, runs beside {count} records: {:.1} ms", in_a_new_slot[0]);
    }
    (0..200).for_each(|job| plant(&format!("/jobs/{job}.runs"), 100));
    report(scene, "metrics, 200 jobs of 100 records", "metrics /jobs");
}
