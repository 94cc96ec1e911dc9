//! A monitor with its source, or a pattern, as a file of its own, in one spelling.

use std::collections::BTreeMap;

use toml::Value;

use super::{format, function};
use crate::monitor::EVERY;
use crate::source::{IDLE_AFTER, LATENESS, LOST_AFTER};
use crate::{Function, MAIN_LOCATION, Monitor, Nanos, Pattern, Rule, Strategy, format_duration};

/// The keys whose spelling is lost in compiling, for the definition.
#[derive(Default)]
pub(super) struct Written {
    pub expressions: BTreeMap<&'static str, String>,
    pub group_by: Vec<String>,
    pub window: Option<Nanos>,
    pub last: Option<usize>,
}

pub(super) const PATTERN_HEADER: &str = "[[pattern]]\n";

pub(super) fn write_pattern(pattern: &Pattern) -> String {
    let duration = |length: Nanos| Value::from(format_duration(length));
    let own = lines([
        ("name", Some(pattern.name.clone().into())),
        ("when", Some(pattern.when.to_string().into())),
        ("context", (pattern.context != Default::default()).then(|| pattern.context.to_string().into())),
        ("semantics", (pattern.semantics != Default::default()).then(|| pattern.semantics.to_string().into())),
        ("within", pattern.within.map(duration)),
        ("ttl", pattern.ttl.map(duration)),
        ("per_group", pattern.per_group.then_some(true.into())),
        ("lateness", (pattern.lateness != LATENESS).then(|| duration(pattern.lateness))),
        ("labels", (!pattern.labels.is_empty()).then(|| pattern.labels.clone().into())),
    ]);
    format!("{PATTERN_HEADER}{own}")
}

pub(super) fn write_functions(functions: &[Function]) -> String {
    functions.iter().filter_map(function::keys).map(|keys| format!("[[function]]\n{}\n", lines(keys))).collect()
}

pub(super) fn write(monitor: &Monitor, written: &Written) -> String {
    let source = &monitor.source;
    let list = |items: &[String]| (!items.is_empty()).then(|| Value::from(items.to_vec()));
    let duration = |length: Nanos| Value::from(format_duration(length));
    let unless = |default: Nanos, length: Nanos| (length != default).then(|| duration(length));
    let expression = |key: &'static str| (key, written.expressions.get(key).cloned().map(Value::from));
    let (hold, tolerance) = match monitor.rule {
        Rule::Alert { hold, .. } => (hold, None),
        Rule::Track { tolerance, .. } => (0, Some(tolerance)),
    };
    let [format, framing, schema] = format::keys(&source.format);
    let source = lines([
        ("topic", Some(source.topic.clone().into())),
        format,
        framing,
        schema,
        ("rows", source.rows.clone().map(Value::from)),
        ("node", list(&source.node)),
        ("series", source.series.clone().map(Value::from)),
        ("id", source.id.clone().map(Value::from)),
        ("time", list(&source.time)),
        ("time_format", source.time_format.clone().map(Value::from)),
        ("time_zone", source.time_zone.clone().map(Value::from)),
        ("columns", source.columns.as_deref().and_then(list)),
        ("delimiter", source.delimiter.map(|byte| char::from(byte).to_string().into())),
        ("encoding", source.encoding.clone().map(Value::from)),
        ("missing", list(&source.missing)),
        ("lateness", unless(LATENESS, source.lateness)),
        ("idle_after", unless(IDLE_AFTER, source.idle_after)),
        ("lost_after", unless(LOST_AFTER, source.lost_after)),
        ("locations", list(&monitor.locations).filter(|_| monitor.locations != [MAIN_LOCATION])),
    ]);
    let own = lines([
        ("name", Some(monitor.name.clone().into())),
        expression("when"),
        expression("resolve_when"),
        ("for", unless(0, hold)),
        expression("track"),
        ("tolerance", tolerance.map(Value::from)),
        expression("where"),
        ("window", written.window.map(duration)),
        ("last", written.last.map(|last| Value::Integer(last as i64))),
        ("every", unless(EVERY, monitor.every)),
        ("group_by", list(&written.group_by)),
        ("expire_after", monitor.expire_after.map(duration)),
        expression("weight"),
        ("labels", (!monitor.labels.is_empty()).then(|| monitor.labels.clone().into())),
    ]);
    format!("[source]\n{source}\n[[monitor]]\n{own}{}", strategy_line(monitor.strategy))
}

/// The strategy is the last line, so it can be replaced without parsing.
pub(super) fn without_strategy(definition: &str) -> &str {
    let lines = Strategy::ALL.map(strategy_line);
    lines.iter().filter(|line| !line.is_empty()).find_map(|line| definition.strip_suffix(line)).unwrap_or(definition)
}

pub(super) fn strategy_line(strategy: Strategy) -> String {
    lines([("strategy", (strategy != Strategy::default()).then(|| strategy.to_string().into()))])
}

fn lines(entries: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> String {
    entries.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect()
}
