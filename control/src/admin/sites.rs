//! A site's row in the status.

use isoline_schemas::{Counts, Millis, SiteStatus};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct SiteRow {
    pub topic: String,
    pub location: String,
    pub partition: i32,
    pub owner: Option<String>,
    #[schema(value_type = i64)]
    pub silent_ms: Millis,
    pub lost: bool,
    pub reports: i64,
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, i64>)]
    pub counts: Counts,
}

impl From<SiteStatus> for SiteRow {
    fn from(SiteStatus { topic, site, owner, silent_ms, lost, reports, counts }: SiteStatus) -> Self {
        Self { topic, location: site.location, partition: site.partition, owner, silent_ms, lost, reports, counts }
    }
}
