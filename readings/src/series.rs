//! Names a series by its measurement and tags, as line protocol does: `disk,device=sda1,path=/var`.

use isoline_language::join_tags;

use crate::missing::MissingValues;
use crate::names::MEASUREMENT_KEY;
use crate::row::Row;

#[derive(Default)]
pub(crate) struct TagWriter {
    order: Vec<usize>,
    text: String,
}

impl TagWriter {
    /// The tags are sorted, and those without a value left out, so that one series has one name.
    pub fn write(&mut self, row: &Row, missing: &MissingValues) -> &str {
        self.order.clear();
        // Of two tags with one key the last counts, as a row's own does over its envelope's.
        self.order.extend((0..row.tag_count()).rev());
        self.order.sort_by_key(|&index| row.tag(index).0);
        self.order.dedup_by_key(|&mut index| row.tag(index).0);
        self.text.clear();
        let tags = self.order.iter().map(|&index| row.tag(index));
        let mut tags = tags.filter(|(_, value)| !missing.includes(value)).peekable();
        let measurement = tags.next_if(|&(key, _)| key == MEASUREMENT_KEY).map_or("", |(_, name)| name);
        join_tags(measurement, tags, &mut self.text);
        &self.text
    }
}
