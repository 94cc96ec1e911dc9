//! What a site knows about one group at one tick.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Summary {
    /// Exact sums, one after another. Each is a count of digits and then, unless that is 0, the power of 2^32 that
    /// the first digit counts and the signed digits, least first.
    pub sums: Vec<i32>,
    /// How far each set or extreme has risen and fallen since it was last found exactly.
    pub changes: Vec<f64>,
    /// Sets, extremes and sketches. They are sent only when the exact value is wanted.
    pub merged: Option<Vec<Merged>>,
}

/// The aggregate decides which of the fields are in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(serde_avro_derive::BuildSchema))]
pub struct Merged {
    /// Hashes of distinct values, or the buckets of a quantile sketch.
    pub keys: Vec<i64>,
    /// The weight of each bucket, or an extreme.
    pub numbers: Vec<f64>,
    /// How many of a double's last bits a quantile's buckets ignore.
    pub dropped_bits: i32,
    /// HyperLogLog registers, in place of too many hashes.
    #[serde(with = "serde_bytes")]
    pub registers: Vec<u8>,
}
