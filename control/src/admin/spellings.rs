//! Settles how the topic spells each name that a monitor uses.

use std::collections::BTreeMap;
use std::slice;

use isoline_connector::Defined;
use isoline_language::Monitor;

use super::fields::fields_used_by;

/// By name. Both have dots between their steps.
pub type Spellings = BTreeMap<String, String>;

/// `found` is what the topic's newest records show, and `old` is the monitor's earlier version.
pub(super) fn settle_spellings(monitor: &Monitor, found: &Spellings, old: Option<&Defined>) -> Spellings {
    let source = &monitor.source;
    let earlier = old.filter(|(_, old)| old.source.topic == source.topic).map(|(definition, _)| &definition.spellings);
    let fields = fields_used_by(slice::from_ref(monitor));
    let keys = [&source.node, &source.time].into_iter().chain(&source.series).chain(&source.id).flatten().cloned();
    let names = fields.as_slice().iter().map(|field| field.path.join(".")).chain(keys);
    let spell = |name: String| {
        let exact = found.get(&name).filter(|&spelling| *spelling == name);
        let spelling = exact.or(earlier.and_then(|earlier| earlier.get(&name))).or(found.get(&name))?;
        Some((name, spelling.clone()))
    };
    names.filter_map(spell).collect()
}

#[cfg(test)]
mod tests {
    use isoline_schemas::Definition;

    use super::*;

    fn monitor(topic: &str) -> Monitor {
        let source = format!("[source]\ntopic = '{topic}'\nnode = 'host'");
        Monitor::from_definition(&format!("{source}\n[[monitor]]\nname = 'a'\nwhen = 'sum(temp) > 1'\nlast = 1"))
            .unwrap()
    }

    fn spellings(pairs: &[(&str, &str)]) -> Spellings {
        pairs.iter().map(|&(name, spelling)| (name.into(), spelling.into())).collect()
    }

    #[test]
    fn a_monitor_gets_its_own_names_and_those_of_its_source() {
        let found = spellings(&[("temp", "Temp"), ("host", "HOST"), ("other", "Other")]);
        assert_eq!(settle_spellings(&monitor("t"), &found, None), spellings(&[("temp", "Temp"), ("host", "HOST")]));
    }

    #[test]
    fn a_change_keeps_what_was_settled_on_its_topic_unless_the_exact_spelling_has_come() {
        let definition = Definition { spellings: spellings(&[("temp", "Temp")]), ..Definition::default() };
        let old = (definition, monitor("t").into());
        let settled =
            |topic, found: &[_]| settle_spellings(&monitor(topic), &spellings(found), Some(&old)).remove("temp");
        assert_eq!(settled("t", &[]).as_deref(), Some("Temp"));
        assert_eq!(settled("t", &[("temp", "TEMP")]).as_deref(), Some("Temp"));
        assert_eq!(settled("t", &[("temp", "temp")]).as_deref(), Some("temp"));
        assert_eq!(settled("u", &[("temp", "TEMP")]).as_deref(), Some("TEMP"));
        assert_eq!(settled("u", &[]), None);
    }
}
