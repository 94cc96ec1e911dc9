//! A checkpoint as records, and back.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use isoline_engine::protocol::recovery::{CheckpointKey, StoredCheckpoints};
use isoline_schemas::{Bookmark, Checkpoint, SavedReader, Snapshot, decode, encode};

/// Within the limit that a broker has by default.
const PART_BYTES_MAX: usize = 512 << 10;

/// One reader.
#[derive(Clone, Debug, PartialEq)]
pub struct ReaderCheckpoint {
    pub bookmark: Bookmark,
    pub snapshot: Snapshot,
}

pub struct Packed {
    pub manifest: Vec<u8>,
    /// From part 1 on.
    pub parts: Vec<Vec<u8>>,
    pub uncompressed_bytes: u64,
}

pub fn pack(readers: Vec<ReaderCheckpoint>) -> Packed {
    let (mut manifest, mut parts, mut uncompressed_bytes) = (Checkpoint::default(), Vec::new(), 0);
    for ReaderCheckpoint { bookmark, snapshot } in readers {
        let record = encode(&snapshot);
        uncompressed_bytes += record.len() as u64;
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let compressed = encoder.write_all(&record).and_then(|()| encoder.finish()).expect("memory takes any write");
        let chunks = compressed.chunks(PART_BYTES_MAX);
        manifest.readers.push(SavedReader { bookmark, parts: chunks.len() as i32 });
        parts.extend(chunks.map(Vec::from));
    }
    Packed { manifest: encode(&manifest), parts, uncompressed_bytes }
}

/// `complain` hears what is wrong with each newer one.
pub fn newest_whole(stored: &StoredCheckpoints<Vec<u8>>, mut complain: impl FnMut(String)) -> Vec<ReaderCheckpoint> {
    let mut manifests = stored.manifests_newest_first();
    manifests.find_map(|(key, manifest)| unpack(stored, key, manifest).map_err(&mut complain).ok()).unwrap_or_default()
}

fn unpack(
    stored: &StoredCheckpoints<Vec<u8>>,
    key: &CheckpointKey,
    manifest: &[u8],
) -> Result<Vec<ReaderCheckpoint>, String> {
    let manifest: Checkpoint = decode(manifest).map_err(|error| error.to_string())?;
    let mut numbers = 1..;
    let unpack_reader = |SavedReader { bookmark, parts }| {
        let (mut compressed, mut record) = (Vec::new(), Vec::new());
        for number in numbers.by_ref().take(parts as usize) {
            compressed.extend(stored.get(&key.with_part(number)).ok_or(format!("its part {number} is missing"))?);
        }
        GzDecoder::new(&compressed[..]).read_to_end(&mut record).map_err(|error| format!("it is damaged: {error}"))?;
        Ok(ReaderCheckpoint { bookmark, snapshot: decode(&record).map_err(|error| error.to_string())? })
    };
    manifest.readers.into_iter().map(unpack_reader).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use isoline_schemas::{Nanos, SavedKey};

    use super::*;

    /// Its hashes do not compress, so it takes several parts.
    fn reader(next: i64) -> ReaderCheckpoint {
        let hash = |number: i64| (number + next).wrapping_mul(0x2545_F491_4F6C_DD1D);
        let keys =
            (0..40_000).map(|number| SavedKey { node: hash(number), key: hash(hash(number)), time: Nanos(number) });
        let snapshot = Snapshot { keys: keys.collect(), ..Snapshot::default() };
        ReaderCheckpoint { bookmark: Bookmark { next: Some(next), last: None }, snapshot }
    }

    fn key(run: i64, part: i32) -> CheckpointKey {
        CheckpointKey { topic: "hall".into(), partition: 3, run, serial: 1, part }
    }

    #[test]
    fn the_newest_whole_checkpoint_is_used_and_what_spoils_a_newer_one_is_named() {
        let (older, newer) = (vec![reader(1)], vec![reader(2), reader(3)]);
        let mut records = BTreeMap::new();
        for (run, readers) in [(9, &older), (10, &newer)] {
            let Packed { manifest, parts, .. } = pack(readers.clone());
            assert!(parts.len() > readers.len());
            records.extend((0..).map(|part| key(run, part)).zip([manifest].into_iter().chain(parts)));
        }
        let load = |spoil: fn(&mut BTreeMap<CheckpointKey, Vec<u8>>)| {
            let (mut records, mut stored, mut complaints) =
                (records.clone(), StoredCheckpoints::default(), String::new());
            spoil(&mut records);
            records.into_iter().for_each(|(key, value)| stored.handle_record(key, Some(value)));
            (newest_whole(&stored, |why| complaints += &why), complaints)
        };
        let falls_back = |(readers, complaints): (Vec<ReaderCheckpoint>, String)| {
            assert!(readers == older);
            complaints
        };

        assert!(load(|_| {}) == (newer, String::new()));
        assert_eq!(falls_back(load(|all| drop(all.remove(&key(10, 0))))), "");
        assert_eq!(falls_back(load(|all| drop(all.remove(&key(10, 3))))), "its part 3 is missing");
        assert!(falls_back(load(|all| all.get_mut(&key(10, 2)).unwrap()[999] ^= 1)).contains("damaged"));
        assert!(
            falls_back(load(|all| all.get_mut(&key(10, 0)).unwrap()[2] ^= 1)).contains("another version of isoline")
        );
        assert!(load(|all| all.retain(|key, _| key.part != 1)).0.is_empty());
    }
}
