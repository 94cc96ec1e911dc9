//! The routes that say how things stand.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::definitions::find_monitor;
use super::history::History;
use super::refusal::{Answer, Name, Parameters, Refusal};
use super::view::View;
use crate::admin::{Report, timestamp};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// As events name it. The default is the first of `groups`.
    group: Option<String>,
}

/// The state of each monitor, pattern and site.
#[utoipa::path(get, path = "/api/v1/status", responses(
    (status = 200, description = "What `isoline status --json` prints", body = Report),
    (status = "default", description = "An error", body = Refusal),
))]
pub async fn get_status(State(view): State<Arc<View>>) -> Answer<Report> {
    view.read(|state| Report::of(&state.definitions(), &state.statuses())).await.map(Json)
}

/// A monitor's recent exact values, and when it was firing.
#[utoipa::path(get, path = "/api/v1/monitors/{name}/history", params(("name" = String, Path), HistoryQuery), responses(
    (status = 200, description = "The history of one group", body = History),
    (status = "default", description = "An error", body = Refusal),
))]
pub async fn get_history(
    State(view): State<Arc<View>>,
    name: Name,
    query: Parameters<HistoryQuery>,
) -> Answer<History> {
    let (name, group) = (name?.0, query?.0.group);
    view.read(|state| {
        let (definitions, statuses) = (state.definitions(), state.statuses());
        let (definition, monitor) = find_monitor(&definitions, &name)?;
        // A form sends an empty field for no group.
        let group = group.filter(|group| !group.is_empty() || !monitor.group_by.is_empty());
        let mut history = state.histories.of(definition, group);
        let reported = statuses.0.iter().flatten().flat_map(|status| &status.monitors);
        let current = reported.filter(|it| it.name == name && it.version == definition.version);
        history.settled = current.filter_map(|it| it.settled).max().map(timestamp);
        Ok(Json(history))
    })
    .await?
}
