//! Asks the registry for writers' schemas in the background, so that no partition's thread waits for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use isoline_connector::{Cluster, Sparing, fetch_schema};
use isoline_readings::SchemaId;

/// How long an answer serves the other partitions. Decoders keep the schemas that were found.
pub(crate) const ANSWER_LIFE: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The texts of a schema's references and its own, or `None` if the registry lacks it.
type Answer = Option<Arc<[String]>>;

enum Lookup {
    /// With the threads to wake.
    Running(Vec<Thread>),
    Failed(Instant),
    Answered(Instant, Answer),
}

/// Clones share their answers.
#[derive(Clone)]
pub(crate) struct Schemas {
    cluster: Cluster,
    lookups: Arc<Mutex<HashMap<SchemaId, Lookup>>>,
    trouble: Arc<Mutex<Sparing>>,
}

impl Schemas {
    pub fn new(cluster: Cluster) -> Schemas {
        Schemas { cluster, lookups: Arc::default(), trouble: Arc::default() }
    }

    /// Until there is an answer, ask again each second and whenever this thread is unparked.
    pub fn poll(&self, topic: &str, id: SchemaId) -> Option<Answer> {
        let (mut lookups, me) = (self.lookups.lock().unwrap(), thread::current());
        lookups.retain(|_, lookup| match lookup {
            Lookup::Running(_) => true,
            Lookup::Failed(at) => at.elapsed() < RETRY_DELAY,
            Lookup::Answered(at, _) => at.elapsed() < ANSWER_LIFE,
        });
        let lookup = lookups.entry(id).or_insert_with(|| {
            let (schemas, topic) = (self.clone(), topic.to_owned());
            // Nothing joins it, so a registry that hangs cannot delay a rebalance or an exit.
            let asking = thread::Builder::new().name("schema".into()).spawn(move || schemas.look_up(&topic, id));
            asking.expect("the system can start a thread");
            Lookup::Running(Vec::new())
        });
        match lookup {
            Lookup::Answered(_, answer) => return Some(answer.clone()),
            Lookup::Running(waiting) if waiting.iter().all(|thread| thread.id() != me.id()) => waiting.push(me),
            Lookup::Running(_) | Lookup::Failed(_) => {}
        }
        None
    }

    fn look_up(&self, topic: &str, id: SchemaId) {
        let outcome = match fetch_schema(&self.cluster, topic, id) {
            Ok(texts) => Lookup::Answered(Instant::now(), texts.map(Arc::from)),
            Err(error) => {
                self.trouble.lock().unwrap().warn(format_args!("{error}; the monitors of `{topic}` are waiting"));
                Lookup::Failed(Instant::now())
            }
        };
        let before = self.lookups.lock().unwrap().insert(id, outcome);
        if let Some(Lookup::Running(waiting)) = before {
            waiting.iter().for_each(Thread::unpark);
        }
    }
}
