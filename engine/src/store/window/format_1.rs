//! Brings a window from a checkpoint of format 1 up to date.

use isoline_schemas::SavedLayer;

use crate::store::partial::Layout;
use crate::store::sketch::quantile;

/// Format 1 kept a quantile's readings only as the numbers of buckets 1% wide. The middle of each now stands for its
/// readings. `layout` is that of the layer's series, if it has any. `None` if they do not fit it.
pub fn upgrade_quantile(layer: &mut SavedLayer, layout: Option<Layout>) -> Option<()> {
    for entry in layer.groups.iter_mut().flat_map(|group| &mut group.entries) {
        entry.keys.iter_mut().for_each(|key| *key = quantile::bucket_of(middle_of(*key as f64), 0));
    }
    for series in &mut layer.series {
        let (layout, buckets) = (layout?, series.time_steps.len());
        let numbers = series.numbers.get_mut(layout.stride..)?;
        // A sample begins with its key, and a partial has the count of its readings before that.
        let is_samples = numbers.len() == buckets * layout.sample_width();
        let (first_key, width) = if is_samples { (0, layout.sample_width()) } else { (1, layout.stride) };
        numbers.iter_mut().skip(first_key).step_by(width).for_each(|key| *key = middle_of(*key));
    }
    Some(())
}

fn middle_of(bucket: f64) -> f64 {
    const RATIO: f64 = 1.01;
    const BUCKET_OF_ONE: f64 = 80_000.0;
    if bucket == 0.0 { 0.0 } else { RATIO.powf(bucket.abs() - BUCKET_OF_ONE).min(f64::MAX).copysign(bucket) }
}
