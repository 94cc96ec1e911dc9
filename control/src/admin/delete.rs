//! Removing a monitor or a pattern.

use isoline_connector::{Cluster, Definitions};
use serde::Serialize;
use utoipa::ToSchema;

use super::error::Result;
use super::store::{Changes, load_definitions, monitors_in, patterns_naming, require};

#[derive(Debug, Serialize, ToSchema)]
pub struct Deleted {
    pub warnings: Vec<String>,
}

pub fn delete(cluster: &Cluster, name: &str) -> Result<Deleted> {
    delete_if(cluster, name, |stored| require("monitor or pattern", name, stored.names()))
}

pub(crate) fn delete_if(
    cluster: &Cluster,
    name: &str,
    check: impl FnOnce(&Definitions) -> Result<()>,
) -> Result<Deleted> {
    let stored = load_definitions(cluster)?;
    check(&stored)?;
    let mut warnings: Vec<_> = patterns_naming(&stored, name).iter().map(|user| orphan_warning(user, name)).collect();
    if stored.unreadable().any(|other| other == name) {
        warnings.push(format!("deleting `{name}`, whose definition this isoline cannot read"));
    }
    let remaining: Vec<_> = monitors_in(&stored).filter(|monitor| monitor.name != name).collect();
    let mut changes = Changes::default();
    changes.delete(name);
    changes.drop_idle_retirements(&stored, &remaining);
    changes.commit(cluster)?;
    Ok(Deleted { warnings })
}

pub(super) fn orphan_warning(pattern: &str, deleted: &str) -> String {
    format!("the pattern `{pattern}` still names `{deleted}`, and will take it for an outside event")
}
