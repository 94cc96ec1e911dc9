//! A checkpoint as records, and back.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use isoline_schemas::{Bookmark, Checkpoint, SavedReader, Snapshot, decode, encode};

/// Within the limit that a broker has by default.
const PART_BYTES_MAX: usize = 512 << 10;

/// One reader.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub bookmark: Bookmark,
    pub snapshot: Snapshot,
}

/// Written `checkpoint/TOPIC/PARTITION/RUN/SERIAL/PART`. A partition's later checkpoints have higher keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub topic: String,
    pub partition: i32,
    pub run: i64,
    pub serial: i64,
    /// The manifest is part 0.
    pub part: i32,
}

impl Key {
    pub fn parse(text: &str) -> Option<Key> {
        let words: Vec<&str> = text.split('/').collect();
        let ["checkpoint", topic, partition, run, serial, part] = words[..] else { return None };
        Some(Key {
            topic: topic.into(),
            partition: partition.parse().ok()?,
            run: run.parse().ok()?,
            serial: serial.parse().ok()?,
            part: part.parse().ok()?,
        })
    }

    pub fn with_part(&self, part: i32) -> Key {
        Key { part, ..self.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Key { topic, partition, run, serial, part } = self;
        write!(out, "checkpoint/{topic}/{partition}/{run}/{serial}/{part}")
    }
}

pub struct Packed {
    pub manifest: Vec<u8>,
    /// From part 1 on.
    pub parts: Vec<Vec<u8>>,
    pub uncompressed_bytes: u64,
}

pub fn pack(readers: Vec<Saved>) -> Packed {
    let (mut manifest, mut parts, mut uncompressed_bytes) = (Checkpoint::default(), Vec::new(), 0);
    for Saved { bookmark, snapshot } in readers {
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

/// The records of one partition's checkpoints that have not been deleted.
#[derive(Default)]
pub struct Shelf(BTreeMap<Key, Vec<u8>>);

impl Shelf {
    pub fn put(&mut self, key: Key, value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.insert(key, value.into()),
            None => self.0.remove(&key),
        };
    }

    /// `complain` hears what is wrong with each newer one. Parts without a manifest are only an interrupted write.
    pub fn newest_whole(&self, mut complain: impl FnMut(String)) -> Vec<Saved> {
        let mut manifests = self.0.iter().rev().filter(|(key, _)| key.part == 0);
        manifests.find_map(|(key, manifest)| self.unpack(key, manifest).map_err(&mut complain).ok()).unwrap_or_default()
    }

    pub fn into_keys(self) -> Vec<Key> {
        self.0.into_keys().collect()
    }

    fn unpack(&self, key: &Key, manifest: &[u8]) -> Result<Vec<Saved>, String> {
        let manifest: Checkpoint = decode(manifest).map_err(|error| error.to_string())?;
        let mut numbers = 1..;
        let unpack_reader = |SavedReader { bookmark, parts }| {
            let (mut compressed, mut record) = (Vec::new(), Vec::new());
            for number in numbers.by_ref().take(parts as usize) {
                compressed.extend(self.0.get(&key.with_part(number)).ok_or(format!("its part {number} is missing"))?);
            }
            (GzDecoder::new(&compressed[..]).read_to_end(&mut record))
                .map_err(|error| format!("it is damaged: {error}"))?;
            Ok(Saved { bookmark, snapshot: decode(&record).map_err(|error| error.to_string())? })
        };
        manifest.readers.into_iter().map(unpack_reader).collect()
    }
}

#[cfg(test)]
mod tests {
    use isoline_schemas::SavedKey;

    use super::*;

    /// Its hashes do not compress, so it takes several parts.
    fn reader(next: i64) -> Saved {
        let hash = |number: i64| (number + next).wrapping_mul(0x2545_F491_4F6C_DD1D);
        let keys = (0..40_000).map(|number| SavedKey { node: hash(number), key: hash(hash(number)), time: number });
        let snapshot = Snapshot { keys: keys.collect(), ..Snapshot::default() };
        Saved { bookmark: Bookmark { next: Some(next), last: None }, snapshot }
    }

    fn key(run: i64, part: i32) -> Key {
        Key { topic: "hall".into(), partition: 3, run, serial: 1, part }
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
        let load = |spoil: fn(&mut BTreeMap<Key, Vec<u8>>)| {
            let (mut shelf, mut complaints) = (Shelf(records.clone()), String::new());
            spoil(&mut shelf.0);
            (shelf.newest_whole(|why| complaints += &why), complaints)
        };
        let falls_back = |(readers, complaints): (Vec<Saved>, String)| {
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

    #[test]
    fn keys_never_change() {
        assert_eq!(key(10, 2).to_string(), "checkpoint/hall/3/10/1/2");
        assert_eq!(Key::parse("checkpoint/hall/3/10/1/2"), Some(key(10, 2)));
        assert_eq!(Key::parse("claim/hall/main/3"), None);
    }
}
