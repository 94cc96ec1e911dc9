//! Shows a site's guard the whole of the readings that it asks for, which the site's own decoder does not keep.

use isoline_engine::protocol::site::SiteMachine;
use isoline_engine::survey::{AllFields, SeriesGuard};
use isoline_language::{Reading, Source};
use isoline_readings::{Decoder, Record};

use crate::schemas::SchemaCache;

pub(crate) struct Inspector {
    guard: SeriesGuard,
    source: Source,
    all: AllFields,
    /// Made when it is first needed, and again when a record has a new field.
    decoder: Option<Decoder>,
    /// The positions, in the current record, of the rows that the guard has asked for.
    wanted: Vec<usize>,
}

impl Inspector {
    pub fn new(source: &Source, site: &SiteMachine) -> Self {
        let (guard, all) = (SeriesGuard::new(site), AllFields::new(site.fields()));
        Self { guard, source: source.clone(), all, decoder: None, wanted: Vec::new() }
    }

    /// `row` is the reading's position in its record.
    pub fn notice(&mut self, row: usize, reading: &Reading, site: &mut SiteMachine) {
        if self.guard.notice(reading, site) {
            self.wanted.push(row);
        }
    }

    /// Call this once all the record's readings have been noticed. `own` is the decoder that gave them.
    pub fn finish_record(
        &mut self,
        record: Record<'_>,
        own: &mut Decoder,
        schemas: &SchemaCache,
        site: &mut SiteMachine,
    ) {
        if self.wanted.is_empty() {
            return;
        }
        let wanted = std::mem::take(&mut self.wanted);
        if self.all.extend(&own.list_fields(record), &own.spellings()) || self.decoder.is_none() {
            self.decoder = Decoder::new(&self.source, self.all.fields()).ok();
        }
        let Some(decoder) = &mut self.decoder else { return };
        if let Some(id) = decoder.needed_schema(record) {
            // The readings must not wait for this. The next round will do as well.
            let Some(Some(texts)) = schemas.poll(&self.source.topic, id) else { return };
            decoder.add_schema(id, Some(&texts));
        }
        let mut rows = 0..;
        decoder.decode(record, |decoded| {
            if let (Some(row), Ok(reading)) = (rows.next(), decoded)
                && wanted.binary_search(&row).is_ok()
            {
                self.guard.examine(reading, &self.all.values(reading).collect::<Vec<_>>(), site);
            }
        });
    }
}
