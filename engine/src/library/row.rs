//! Makes a reading of the fields that a program gives.

use std::borrow::Cow;

use isoline_language::{Fields, IdBy, Reading, SeriesBy, Source, join_parts, join_tags};

use super::value::Value;
use crate::group;

pub(super) struct Row<'a> {
    pub fields: &'a [(&'a str, Value<'a>)],
    pub source: &'a Source,
}

impl Row<'_> {
    /// `names` has the dotted name of each of `wanted`, and `reading` has its node.
    pub fn fill(&self, wanted: &Fields, names: &[String], reading: &mut Reading) {
        for (slot, (field, name)) in wanted.as_slice().iter().zip(names).enumerate() {
            let Some(value) = self.value(name) else { continue };
            match value {
                Value::Number(number) => reading.set_number(slot, number),
                Value::Text(text) => text.parse().into_iter().for_each(|number| reading.set_number(slot, number)),
            }
            if field.usage.text || matches!(value, Value::Text(_)) {
                reading.set_text(slot, &text_of(value));
            }
        }
        if let Some(values) = wanted.needs_series().then(|| self.series_values()).flatten() {
            join_parts([&reading.node].into_iter().chain(&values).map(String::as_str), &mut reading.series);
        }
        reading.id = self.id();
    }

    /// Trimmed, and `None` if it is missing.
    fn value(&self, name: &str) -> Option<Value<'_>> {
        let value = match self.fields.iter().find(|(given, _)| *given == name)?.1 {
            Value::Number(number) => number.is_finite().then_some(Value::Number(number))?,
            Value::Text(text) => Value::Text(Some(text.trim()).filter(|text| !text.is_empty())?),
        };
        let is_spelt = |missing: &String| match value {
            Value::Number(number) => missing.parse() == Ok(number),
            Value::Text(text) => missing.eq_ignore_ascii_case(text),
        };
        (!self.source.missing.iter().any(is_spelt)).then_some(value)
    }

    fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.value(name).map(text_of)
    }

    fn series_values(&self) -> Option<Vec<String>> {
        match self.source.series_by() {
            SeriesBy::Fields(names) => {
                Some(names.iter().map(|name| self.text(name).unwrap_or_default().into()).collect())
            }
            SeriesBy::NameAndTags => {
                let names = self.fields.iter().map(|&(name, _)| name);
                let others = names.filter(|name| self.source.node.iter().all(|of_node| of_node != name));
                let mut tags: Vec<_> =
                    others.filter_map(|name| Some((name.strip_prefix("tags.")?, self.text(name)?))).collect();
                tags.sort();
                let (measurement, mut value) = (self.text("name").unwrap_or_default(), String::new());
                join_tags(&measurement, tags.iter().map(|(key, value)| (*key, &**value)), &mut value);
                Some(vec![value])
            }
            // A program's fields do not say which of them were a line's tags.
            SeriesBy::Unstated | SeriesBy::Nothing | SeriesBy::MeasurementAndTags => None,
        }
    }

    fn id(&self) -> Option<u64> {
        let IdBy::Fields(names) = self.source.id_by() else { return None };
        let values: Vec<_> = names.iter().map(|name| self.text(name)).collect::<Option<_>>()?;
        let mut joined = String::new();
        join_parts(values.iter().map(|value| &**value), &mut joined);
        Some(group::id_of(&joined))
    }
}

fn text_of(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Number(number) => number.to_string().into(),
        Value::Text(text) => text.into(),
    }
}
