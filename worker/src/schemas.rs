//! Asks the registry for writers' schemas in the background, so that no partition's thread waits for it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use isoline_connector::{Cluster, fetch_schema};
use isoline_readings::SchemaId;
use isoline_service::{LogThrottle, runtime};
use tokio::sync::watch;

/// How long an answer serves the other partitions. Decoders keep the schemas that were found.
pub(crate) const ANSWER_LIFE: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The texts of a schema's references and its own, or `None` if the registry lacks it.
type Answer = Option<Arc<[String]>>;

enum Lookup {
    Running,
    Failed(Instant),
    Answered(Instant, Answer),
}

impl Lookup {
    fn is_current(&self) -> bool {
        match self {
            Lookup::Running => true,
            Lookup::Failed(at) => at.elapsed() < RETRY_DELAY,
            Lookup::Answered(at, _) => at.elapsed() < ANSWER_LIFE,
        }
    }
}

/// Clones share their answers.
#[derive(Clone)]
pub(crate) struct SchemaCache {
    cluster: Cluster,
    lookups: Arc<DashMap<SchemaId, Lookup>>,
    lookup_ended: watch::Sender<()>,
    trouble: Arc<Mutex<LogThrottle>>,
}

impl SchemaCache {
    pub fn new(cluster: Cluster) -> SchemaCache {
        SchemaCache { cluster, lookups: Arc::default(), lookup_ended: watch::Sender::new(()), trouble: Arc::default() }
    }

    /// It changes whenever a lookup ends.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.lookup_ended.subscribe()
    }

    /// Until there is an answer, ask again each second and whenever a lookup ends.
    pub fn poll(&self, topic: &str, id: SchemaId) -> Option<Answer> {
        if !self.lookups.get(&id).is_some_and(|lookup| lookup.is_current()) {
            // Junk can name any number of schemas, so each new lookup clears the old ones away.
            self.lookups.retain(|_, lookup| lookup.is_current());
        }
        let lookup = self.lookups.entry(id).or_insert_with(|| {
            // Nothing waits for it, so a registry that hangs cannot delay a rebalance or an exit.
            runtime().spawn(self.clone().look_up(topic.into(), id));
            Lookup::Running
        });
        match &*lookup {
            Lookup::Answered(_, answer) => Some(answer.clone()),
            Lookup::Running | Lookup::Failed(_) => None,
        }
    }

    async fn look_up(self, topic: String, id: SchemaId) {
        let outcome = match fetch_schema(&self.cluster, &topic, id).await {
            Ok(texts) => Lookup::Answered(Instant::now(), texts.map(Arc::from)),
            Err(error) => {
                self.trouble.lock().unwrap().warn(format_args!("{error}; the monitors of `{topic}` are waiting"));
                Lookup::Failed(Instant::now())
            }
        };
        self.lookups.insert(id, outcome);
        self.lookup_ended.send_replace(());
    }
}
