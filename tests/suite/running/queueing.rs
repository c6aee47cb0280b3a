//! One at a time, first come first served.

use std::time::Duration;

use harness::{
    ALONE, Config, Launch, Op, Proxy, SHORT_SESSION, Scene, Server, before_expiry, eventually, scene_with_link,
};

/// Every contender is under way before any touches the file.
fn sell_ten(scene: &Scene, wrapper: &str) -> String {
    scene.write("stock", "500\n");
    let script = format!("{wrapper} sh -c 'n=$(cat stock); sleep 0.2; echo $((n - 1)) >stock.$$; mv stock.$$ stock'");
    scene.shell(&format!("for _ in $(seq 10); do {script} & done; wait")).finish().exits(0).quietly();
    scene.read("stock")
}

#[test]
fn stock_is_counted_right_only_under_the_lock() {
    let scene = Scene::default();
    assert_eq!(sell_ten(&scene, "zklock run -p $LOCK"), "490\n");
    assert_ne!(sell_ten(&scene, ""), "490\n");
}

#[test]
fn a_hundred_contenders_take_distinct_numbers_with_rising_tokens() {
    let scene = Scene::default();
    scene.write("next", "0\n");
    let job = format!("{ALONE}; read -r n <next; echo $((n + 1)) >next; echo $n $ZKLOCK_TOKEN >>orders");
    let contenders: Vec<_> = (0..100).map(|_| scene.run("", &job).start()).collect();
    contenders.into_iter().for_each(|contender| drop(contender.finish().exits(0).quietly()));

    let numbers: Vec<u64> = scene.read("orders").split_whitespace().map(|word| word.parse().unwrap()).collect();
    let (orders, tokens): (Vec<_>, Vec<_>) = numbers.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
    assert_eq!(orders, Vec::from_iter(0..100));
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
    scene.assert_no_overlap();
    scene.assert_no_nodes();
}

#[test]
fn a_job_may_outlast_its_session_timeout() {
    let scene = Scene::default();
    let first = scene.run(SHORT_SESSION, "echo start 1 >>log; sleep 13; echo end 1 >>log").start();
    scene.await_file("log");
    scene.run(SHORT_SESSION, "echo start 2 >>log").finish().exits(0).quietly();
    first.finish().exits(0).quietly();
    assert_eq!(scene.read("log"), "start 1\nend 1\nstart 2\n");
}

#[test]
fn a_release_wakes_only_the_next_waiter() {
    let server = Server::start(Config::default().with_long_sessions());
    let (scene, proxy) = (Scene::on(server.address()), Proxy::to(server.port));
    let holder = scene.hold("");
    let mut waiters: Vec<_> = (0..5).map(|_| scene.enqueue(&format!("-z {}", proxy.address()))).collect();

    // Each waiter watches one node, and no node is watched by two waiters.
    let watchers_by_path = || {
        let report = server.ask("wchp");
        let paths = report.split('/').filter(|part| part.starts_with('z') && part.contains("-lock-"));
        paths.map(|part| part.matches("0x").count()).collect::<Vec<_>>()
    };
    eventually("all watch", || watchers_by_path().iter().sum::<usize>() == 6);
    let mut counts = watchers_by_path();
    counts.sort();
    assert_eq!(counts, [1, 1, 1, 1, 2], "only the holder's node has a second watcher, the holder");

    proxy.take_requests();
    holder.release();
    waiters[0].await_start();
    let requests = proxy.take_requests_until_settled(waiters.len());
    let listings = requests.iter().filter(|request| request.is(Op::GetChildren, "")).count();
    assert!(listings <= 1, "{listings} waiters looked at the queue");
    while !waiters.is_empty() {
        waiters[0].await_start();
        assert!(waiters[1..].iter().all(|waiter| !waiter.has_started()));
        waiters.remove(0).release();
    }
}

#[test]
fn giving_up_leaves_no_node() {
    let scene = Scene::default();
    let holder = scene.hold("");
    let nodes = scene.nodes().children(&scene.path);
    scene.run("-n", "touch ran").finish().exits(1).quietly();
    let waited = scene.run("-w 4500ms", "touch ran").finish().exits(1).quietly().took;
    assert!(waited >= Duration::from_millis(4500));
    before_expiry("only the holder is left", || scene.nodes().children(&scene.path) == nodes);
    holder.release();
    assert!(!scene.has("ran"));
}

#[test]
fn parents_come_and_go() {
    let scene = Scene::default();
    scene.zklock("run -p $LOCK/a/b/c true").finish().exits(0).quietly();
    eventually("the server sweeps them", || !scene.nodes().exists(scene.root()));
}

#[test]
fn spare_slashes_name_the_same_lock() {
    let scene = Scene::default();
    let holder = scene.hold("");
    scene.zklock("run -n -p /$LOCK// true").finish().exits(1);
    holder.release();
    scene.zklock("run -p /$LOCK// printenv ZKLOCK_PATH").finish().printing(&format!("{}\n", scene.path));
}

#[test]
fn arguments_are_never_stored() {
    let scene = Scene::default();
    let holder = scene.zklock("run -p $LOCK --note nightly -c").arg("KEY=hunter2 sleep 120 # hunter2").start();
    scene.await_listed(&holder);
    let row = &scene.list()[0];
    assert_eq!([&row["program"], &row["note"], &row["state"]], ["sleep", "nightly", "holding"]);
    for node in scene.nodes().children(&scene.path) {
        assert!(!String::from_utf8_lossy(&scene.nodes().data(&format!("{}/{node}", scene.path))).contains("hunter2"));
    }
}

#[test]
fn a_short_run_makes_three_writes() {
    let (scene, proxy, via) = scene_with_link();
    scene.nodes().put(&scene.path, b"");
    let took = scene.zklock(&format!("run {via} -p $LOCK true")).finish().exits(0).took;
    let writes = [Op::Connect, Op::Multi, Op::SetData, Op::Delete, Op::Close].map(|op| op as i32);
    // On a busy machine even `true` can last for seconds. From the first on, heartbeats and a marker are due.
    let requests = proxy.take_requests().into_iter().filter(|request| writes.contains(&request.op));
    let (timed, others): (Vec<_>, Vec<_>) =
        requests.partition(|request| request.is_heartbeat() || request.is(Op::Multi, ".held"));
    assert_eq!(others.len(), 3, "{others:?}");
    assert!(timed.len() as u64 <= 2 * took.as_secs(), "in {took:?}: {timed:?}");
}
