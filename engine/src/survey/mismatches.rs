//! Parts of a monitor that do not fit the values in the data.

use isoline_language::{BoundExpr, Fields, Monitor, Reading, RowExpr, Usage};

use super::probe::View;
use super::wording::{listed, shown};

const VALUES_SHOWN_MAX: usize = 8;

const TEXT: Usage = Usage { number: false, text: true };

pub struct Mismatches {
    /// Only those that no reading has met yet.
    filters: Vec<Filter>,
    groupings: Vec<Grouping>,
    /// Only those whose field has had no value other than true and false.
    counts: Vec<Count>,
    comparisons: Vec<TextComparison>,
    has_readings: bool,
}

impl Mismatches {
    pub fn new(monitors: &[Monitor], fields: &mut Fields) -> Self {
        let (mut filters, mut counts, mut comparisons) =
            (Vec::new(), Vec::<Count>::new(), Vec::<TextComparison>::new());
        for monitor in monitors {
            let (name, mut known) = (&monitor.name, Vec::new());
            let inputs: Vec<_> = monitor.reading_aggregates().into_iter().map(|(_, input)| input).collect();
            for filter in monitor.filter.iter().chain(inputs.iter().filter_map(|input| input.written_filter())) {
                if !known.contains(&filter) {
                    known.push(filter);
                    filters.push(Filter::new(monitor, filter, fields));
                }
            }
            for path in inputs.iter().filter_map(|input| input.counted_field()) {
                let slot = fields.require(path, TEXT);
                if !counts.iter().any(|it| (&it.monitor, it.slot) == (name, slot)) {
                    counts.push(Count { monitor: name.clone(), field: path.join("."), slot, has_flags: false });
                }
            }
            let expressions = inputs.iter().flat_map(|input| input.filter.iter().chain(&input.arguments));
            for (path, texts) in expressions.flat_map(RowExpr::text_comparisons) {
                let slot = fields.require(path, TEXT);
                let is_known = comparisons.iter().any(|it| (&it.monitor, it.slot) == (name, slot));
                if !is_known && !texts.iter().any(|text| is_list(text)) {
                    let (monitor, field, text) = (name.clone(), path.join("."), texts[0].clone());
                    comparisons.push(TextComparison { monitor, field, slot, text, list: None });
                }
            }
        }
        let groupings = monitors.iter().filter_map(|monitor| Grouping::new(monitor, fields)).collect();
        Self { filters, groupings, counts, comparisons, has_readings: false }
    }

    #[inline]
    pub fn push(&mut self, reading: &Reading) {
        self.has_readings = true;
        self.filters.retain_mut(|filter| !filter.is_met_by(reading));
        self.groupings.iter_mut().for_each(|grouping| grouping.push(reading));
        self.counts.retain_mut(|count| count.may_be_of_flags_after(reading));
        for comparison in self.comparisons.iter_mut().filter(|comparison| comparison.list.is_none()) {
            comparison.list = reading.text(comparison.slot).filter(|text| is_list(text)).map(shown);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        // If a monitor's own `where` is never met, it is no news that its aggregates' are not.
        let is_implied = |filter: &Filter| {
            !filter.is_the_monitors && self.filters.iter().any(|it| it.is_the_monitors && it.monitor == filter.monitor)
        };
        let filters = self.filters.iter().filter(|filter| self.has_readings && !is_implied(filter));
        (filters.map(Filter::warning))
            .chain(self.groupings.iter().flat_map(Grouping::warnings))
            .chain(self.counts.iter().filter_map(Count::warning))
            .chain(self.comparisons.iter().filter_map(TextComparison::warning))
            .collect()
    }
}

struct Filter {
    monitor: String,
    is_the_monitors: bool,
    written: RowExpr,
    bound: BoundExpr,
    found: Vec<Found>,
}

/// The values of one field.
struct Found {
    field: String,
    slot: usize,
    /// One more than is shown, if there are more.
    texts: Vec<String>,
    range: Option<(f64, f64)>,
}

impl Filter {
    fn new(monitor: &Monitor, written: &RowExpr, fields: &mut Fields) -> Self {
        let found = paths_in(written).into_iter().map(|path| Found {
            field: path.join("."),
            slot: fields.require(&path, Usage::default()),
            texts: Vec::new(),
            range: None,
        });
        Self {
            found: found.collect(),
            monitor: monitor.name.clone(),
            is_the_monitors: monitor.filter.as_ref() == Some(written),
            written: written.clone(),
            bound: written.bind(fields),
        }
    }

    fn is_met_by(&mut self, reading: &Reading) -> bool {
        self.found.iter_mut().for_each(|found| found.add(reading));
        self.bound.holds(reading)
    }

    fn warning(&self) -> String {
        let found: String =
            self.found.iter().map(|found| format!("; `{}` {}", found.field, found.describe())).collect();
        format!("in `{}`, no reading meets the `where` `{}`{found}", self.monitor, self.written)
    }
}

impl Found {
    fn add(&mut self, reading: &Reading) {
        if let Some(text) = reading.text(self.slot) {
            if self.texts.len() <= VALUES_SHOWN_MAX && !self.texts.iter().any(|known| known == text) {
                self.texts.push(text.to_owned());
            }
        } else if let Some(number) = reading.number(self.slot) {
            self.range = Some(self.range.map_or((number, number), |(low, high)| (low.min(number), high.max(number))));
        }
    }

    fn describe(&self) -> String {
        let texts: Vec<_> = self.texts.iter().take(VALUES_SHOWN_MAX).map(|text| shown(text)).collect();
        match (self.texts.len(), self.range) {
            (0, None) => "never has a usable value".into(),
            (0, Some((low, high))) if low == high => format!("is always {low}"),
            (0, Some((low, high))) => format!("runs from {low} to {high}"),
            (1, _) => format!("is always {}", listed(&texts)),
            (..=VALUES_SHOWN_MAX, _) => format!("has the values {}", listed(&texts)),
            _ => format!("has values such as {}", listed(&texts)),
        }
    }
}

/// Only the readings that an aggregate would otherwise see count, so a topic may hold other kinds of record.
struct Grouping {
    monitor: String,
    views: Vec<View>,
    seen: u64,
    /// With how many of those readings lack each.
    fields: Vec<(String, BoundExpr, u64)>,
}

impl Grouping {
    fn new(monitor: &Monitor, fields: &mut Fields) -> Option<Self> {
        let group_by = monitor.group_by.iter().filter(|field| !paths_in(&field.value).is_empty());
        let group_by: Vec<_> = group_by.map(|field| (field.name.clone(), field.value.bind_text(fields), 0)).collect();
        let views = monitor.reading_aggregates().into_iter().map(|(kind, input)| View::new(kind, input, fields));
        (!group_by.is_empty()).then(|| Self {
            monitor: monitor.name.clone(),
            views: views.collect(),
            seen: 0,
            fields: group_by,
        })
    }

    fn push(&mut self, reading: &Reading) {
        if self.views.iter().any(|view| view.value(reading).is_some()) {
            self.seen += 1;
            self.fields.iter_mut().for_each(|(_, field, lacking)| *lacking += u64::from(!field.has_fields(reading)));
        }
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        self.fields.iter().filter(|(.., lacking)| 2 * lacking > self.seen).map(|(field, _, lacking)| {
            let Self { monitor, seen, .. } = self;
            format!(
                "in `{monitor}`, {lacking} of {seen} readings lack the group field `{field}`, so no group sees them"
            )
        })
    }
}

struct Count {
    monitor: String,
    field: String,
    slot: usize,
    has_flags: bool,
}

impl Count {
    fn may_be_of_flags_after(&mut self, reading: &Reading) -> bool {
        let Some(text) = reading.text(self.slot) else { return true };
        self.has_flags = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
        self.has_flags
    }

    fn warning(&self) -> Option<String> {
        let Self { monitor, field, .. } = self;
        self.has_flags.then(|| {
            format!(
                "in `{monitor}`, `count({field})` counts the readings that have `{field}`, whether it is true or false; \
                 write `count({field} == true)` for those in which it is true"
            )
        })
    }
}

struct TextComparison {
    monitor: String,
    field: String,
    slot: usize,
    text: String,
    /// The first that the field has held.
    list: Option<String>,
}

impl TextComparison {
    fn warning(&self) -> Option<String> {
        let Self { monitor, field, text, .. } = self;
        Some(format!(
            "in `{monitor}`, `{field}` is compared with text, but holds a list such as `{}`, which no text equals; to \
             look inside it, write `matches({field}, '.*\"{text}\".*')`",
            self.list.as_ref()?
        ))
    }
}

/// Whether it is a list as JSON writes one, and not a word in brackets such as `[INFO]`.
fn is_list(text: &str) -> bool {
    let Some(items) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else { return false };
    let first = items.split(',').next().unwrap_or_default().trim();
    first.starts_with(['"', '{', '[']) || ["", "true", "false", "null"].contains(&first) || first.parse::<f64>().is_ok()
}

fn paths_in(expr: &RowExpr) -> Vec<Vec<String>> {
    let mut fields = Fields::default();
    expr.bind(&mut fields);
    fields.as_slice().iter().map(|field| field.path.clone()).collect()
}
