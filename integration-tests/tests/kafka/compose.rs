//! The isoline services of the Compose files, as plain processes.

use std::sync::mpsc;

use isoline_integration_tests::{
    Broker, Container, HttpServer, Process, deployment_tool, free_port, isoline, wait_for,
};
use serde_json::{Value, from_value};

fn services(proton_url: &str) -> Value {
    let mut config = deployment_tool("docker-compose");
    config.args(["--profile", "proton", "config", "--format", "json"]);
    config.env("PROTON_URL", proton_url).env("ISOLINE_TOKEN", "");
    serde_json::from_str::<Value>(&Process::spawn(&mut config).succeed()).unwrap()["services"].take()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn option<'a>(service: &'a Value, name: &str) -> &'a str {
    items(&service["command"]).iter().skip_while(|word| *word != name).nth(1).unwrap().as_str().unwrap()
}

/// Each of the service's replicas.
fn start(service: &Value, kafka: &str, broker: &Broker) -> Vec<Container> {
    assert_eq!(service["environment"]["ISOLINE_BROKERS"], kafka);
    let relocate = |text: &str| match items(&service["volumes"]).iter().find(|volume| volume["target"] == text) {
        Some(volume) => volume["source"].as_str().unwrap().into(),
        None => text.replace(kafka, &broker.address()),
    };
    let arguments: Vec<String> = from_value(service["command"].clone()).unwrap();
    let start = |_| Container::start(&arguments, from_value(service["environment"].clone()).unwrap(), relocate);
    (0..service["deploy"]["replicas"].as_u64().unwrap_or(1)).map(start).collect()
}

#[test]
fn a_monitor_fires_on_the_simulated_fleet() {
    let (post, posts) = mpsc::channel();
    let proton = HttpServer::start(move |request| {
        post.send(serde_json::from_slice::<Value>(&request.body).unwrap()).ok();
        (200, String::new())
    });
    let services = services(&proton.url());
    let all = services.as_object().unwrap();
    assert!(all.values().flat_map(|service| items(&service["ports"])).all(|port| port["host_ip"] == "127.0.0.1"));
    let built: Vec<_> = all.keys().filter(|name| all[*name].get("build").is_some()).collect();
    assert_eq!(built, ["coordinator", "fleet", "monitors", "proton-sink", "worker"]);

    let kafka = option(&services["topic"], "--bootstrap-server");
    let advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].as_str().unwrap();
    assert!(advertised.contains(&format!("://{kafka},")), "{advertised}");
    let broker = Broker::shared();
    let partitions = option(&services["topic"], "--partitions").parse().unwrap();
    broker.create_topic(option(&services["topic"], "--topic"), partitions);

    let start = |name: &str| start(&services[name], kafka, &broker);
    start("monitors").remove(0).process.succeed();
    let [mut coordinators, mut workers, _fleet, _sink] = ["coordinator", "worker", "fleet", "proton-sink"].map(start);
    assert_eq!(workers.len(), 2);
    let coordinator = &mut coordinators[0];
    let published = &services["coordinator"]["ports"][0]["target"];
    assert_eq!(coordinator.declared_address, Some(format!("0.0.0.0:{published}")));

    wait_for("both monitors to fire", || {
        let status = coordinator.get("/api/v1/status", Some("isoline"))?;
        let monitors = serde_json::from_str::<Value>(&status).unwrap()["monitors"].take();
        (items(&monitors).iter().filter(|it| it["state"] == "firing").count() == 2).then_some(()).ok_or(status)
    });
    assert!(coordinator.get("/api/v1/status", None).unwrap_err().starts_with("401"));
    for worker in &mut workers {
        wait_for("a worker to be ready", || worker.get("/readyz", None));
    }
    wait_for("PROTON to hear of it", || {
        let is_firing = |event: Value| event["monitor"] == "uneven-cooling" && event["state"] == "firing";
        posts.try_iter().any(is_firing).then_some(()).ok_or_else(String::new)
    });
}

/// Only the centre has a broker here. The workers and fleets get as far as looking for theirs.
#[test]
fn a_centre_is_run_without_the_source_topic_and_shows_the_locations_that_it_awaits() {
    let mut config = deployment_tool("docker-compose");
    config.args(["--file", "compose.locations.yaml", "config", "--format", "json"]).env("ISOLINE_TOKEN", "");
    let services = serde_json::from_str::<Value>(&Process::spawn(&mut config).succeed()).unwrap()["services"].take();
    let ids = ["centre", "east", "west"].map(|name| &services[format!("kafka-{name}")]["environment"]["CLUSTER_ID"]);
    assert!(ids[0] != ids[1] && ids[1] != ids[2] && ids[0] != ids[2]);
    assert_ne!(option(&services["fleet-east"], "--node-prefix"), option(&services["fleet-west"], "--node-prefix"));

    let (broker, prefix) = (Broker::shared(), "--prefix=compose-locations");
    let file = services["monitors"]["volumes"][0]["source"].as_str().unwrap();
    let start = |name: &str| {
        let relocate = |text: &str| match text {
            "/monitors.toml" => file.into(),
            "kafka-centre:9092" => broker.address(),
            "kafka-east:9092" | "kafka-west:9092" if name.starts_with("fleet") => broker.address(),
            "kafka-east:9092" | "kafka-west:9092" => format!("127.0.0.1:{}", free_port()),
            _ => text.into(),
        };
        let mut arguments: Vec<String> = from_value(services[name]["command"].clone()).unwrap();
        arguments.push(prefix.into());
        Container::start(&arguments, from_value(services[name]["environment"].clone()).unwrap(), relocate)
    };
    let run = |words: &[&str]| Process::spawn(isoline().args(words).args([prefix, "--brokers", &broker.address()]));

    assert_eq!(start("monitors").process.succeed(), "uneven-cooling: added\n");
    let mut coordinator = start("coordinator");
    let mut check = run(&["check", file]);
    assert!(check.wait().success() && check.stderr().contains("taken for the centre"), "{}", check.stderr());
    assert!(run(&["retire", "east-01"]).succeed().contains("retired from all monitors of `halls`"));
    for name in ["east", "west"] {
        let [fleet, worker, topic] = ["fleet", "worker", "topic"].map(|role| format!("{role}-{name}"));
        let own = option(&services[&topic], "--bootstrap-server");
        assert_eq!(services[&fleet]["environment"]["ISOLINE_BROKERS"], own);
        assert_eq!(["--location", "--source-brokers"].map(|flag| option(&services[&worker], flag)), [name, own]);
        let (mut fleet, mut worker) = (start(&fleet).process, start(&worker));
        let missing = option(&services[&topic], "--topic");
        assert!(fleet.wait().code() == Some(1) && fleet.stderr().contains(missing), "{}", fleet.stderr());
        wait_for("the worker to run", || worker.get("/healthz", None));
    }

    wait_for("the locations to be shown", || {
        let text = coordinator.get("/api/v1/status", Some("isoline"))?;
        let status: Value = serde_json::from_str(&text).unwrap();
        let awaited = items(&status["locations"]).iter().filter(|it| it["seen"] == false && it["state"] != "ok");
        awaited.map(|it| &it["name"]).eq(["east", "west"]).then_some(()).ok_or(text)
    });
    wait_for("the table to show them", || {
        let tables = run(&["status"]).succeed();
        let is_shown = tables.lines().any(|line| line.starts_with("west ") && line.contains("never seen"));
        (is_shown && tables.contains("halls/0 at east")).then_some(()).ok_or(tables)
    });
    wait_for("the metric to name them", || {
        let metrics = coordinator.get("/metrics", Some("isoline"))?;
        let is_named = |line: &str| line.starts_with("isoline_site_lost") && line.contains("location=\"west\"");
        metrics.lines().any(is_named).then_some(()).ok_or(metrics)
    });
}
