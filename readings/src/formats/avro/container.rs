//! Takes the datums out of an object container file.
//!
//! apache-avro decodes the header and the blocks, and unpacks those. Its own `Reader` is not used, since that refuses
//! lax schemas and takes an empty block, or a file cut off in a block's count, for the end.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, BufRead, ErrorKind};
use std::sync::LazyLock;

use apache_avro::Codec;
use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;

use super::cursor::Cursor;
use super::schema::Schema;
use crate::problem::excerpt;

pub(crate) const CONTAINER_MAGIC: &[u8] = b"Obj\x01";

/// The longest block, packed or unpacked.
const BLOCK_BYTES_MAX: usize = 64 << 20;

/// The parts of a file are Avro themselves, as the specification gives them under "Object Container Files".
static HEADER: LazyLock<apache_avro::Schema> = LazyLock::new(|| {
    part_schema(
        r#"{"type": "record", "name": "Header", "fields": [
            {"name": "magic", "type": {"type": "fixed", "name": "Magic", "size": 4}},
            {"name": "meta", "type": {"type": "map", "values": "bytes"}},
            {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}"#,
    )
});
static BLOCK: LazyLock<apache_avro::Schema> = LazyLock::new(|| {
    part_schema(
        r#"{"type": "record", "name": "Block", "fields": [
            {"name": "count", "type": "long"},
            {"name": "data", "type": "bytes"},
            {"name": "sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}"#,
    )
});

/// What a file's header says. Errors are phrases about the file.
pub(crate) struct Container {
    pub schema: Schema,
    codec: Codec,
    sync_marker: Vec<u8>,
}

/// Some of a file's datums, unpacked.
pub(crate) struct Block {
    count: usize,
    data: Vec<u8>,
}

impl Container {
    /// Reads a header, unless the input is at its end.
    pub fn open(input: &mut impl BufRead) -> Result<Option<Self>, String> {
        if next_byte(input)?.is_none() {
            return Ok(None);
        }
        let [Value::Fixed(_, magic), Value::Map(metadata), Value::Fixed(_, sync_marker)] = read_part(&HEADER, input)?
        else {
            unreachable!("the values have the types of their schema")
        };
        if magic != CONTAINER_MAGIC {
            return Err(damaged("a block is followed by neither a block nor a header"));
        }
        let schema = text_of(&metadata, "avro.schema").ok_or_else(|| damaged("its header has no schema"))?;
        let schema = Schema::parse(&[schema]).map_err(|why| format!("its Avro schema cannot be used: {why}"))?;
        let codec = text_of(&metadata, "avro.codec").unwrap_or("null");
        let codec = codec.parse().map_err(|_| {
            format!("it is compressed with `{}`; write it with deflate, snappy or zstandard", excerpt(codec))
        })?;
        Ok(Some(Self { schema, codec, sync_marker }))
    }

    /// There is none at the end of the input, or where another file has been joined on.
    pub fn next_block(&self, input: &mut impl BufRead) -> Result<Option<Block>, String> {
        // As a count, the magic's first byte would be negative.
        if next_byte(input)?.is_none_or(|byte| byte == CONTAINER_MAGIC[0]) {
            return Ok(None);
        }
        let [Value::Long(count), Value::Bytes(mut data), Value::Fixed(_, sync_marker)] = read_part(&BLOCK, input)?
        else {
            unreachable!("the values have the types of their schema")
        };
        if sync_marker != self.sync_marker {
            return Err(damaged("a block does not end with the file's marker"));
        }
        self.codec.decompress(&mut data).map_err(describe)?;
        // A datum with a time in it takes a byte or more. Empty ones could go on for ever.
        let count = usize::try_from(count).ok().filter(|&count| count <= data.len());
        Ok(Some(Block {
            count: count.ok_or_else(|| damaged("a block's count of records does not fit its size"))?,
            data,
        }))
    }

    /// Nothing marks where a datum ends, so a fault in one leaves the whole block in doubt.
    pub fn datums<'a>(&self, block: &'a Block) -> Result<impl Iterator<Item = &'a [u8]>, String> {
        let (mut checking, mut cursor) = (Cursor::new(&block.data), Cursor::new(&block.data));
        let checked = (0..block.count).try_for_each(|_| checking.take_datum(&self.schema).map(drop));
        checked.and_then(|()| checking.finish()).map_err(|fault| {
            format!("the block that starts here cannot be read: {}", fault.into_rejection("the file's schema"))
        })?;
        Ok((0..block.count).map(move |_| cursor.take_datum(&self.schema).expect("the block has been checked")))
    }
}

fn part_schema(text: &str) -> apache_avro::Schema {
    // This belongs to the whole process, and has to be set before apache-avro first decodes anything.
    apache_avro::util::max_allocation_bytes(BLOCK_BYTES_MAX);
    apache_avro::Schema::parse_str(text).expect("the schema is valid")
}

/// The three fields of a header or a block.
fn read_part(schema: &apache_avro::Schema, input: &mut impl BufRead) -> Result<[Value; 3], String> {
    let part = GenericDatumReader::builder(schema).build().and_then(|reader| reader.read_value(input));
    let Value::Record(fields) = part.map_err(describe)? else { unreachable!("the schema is a record's") };
    Ok(<[_; 3]>::try_from(fields).expect("the schema has three fields").map(|(_, value)| value))
}

fn text_of<'a>(metadata: &'a HashMap<String, Value>, key: &str) -> Option<&'a str> {
    if let Value::Bytes(bytes) = metadata.get(key)? { str::from_utf8(bytes).ok() } else { None }
}

fn next_byte(input: &mut impl BufRead) -> Result<Option<u8>, String> {
    input.fill_buf().map(|bytes| bytes.first().copied()).map_err(|error| error.to_string())
}

fn describe(error: apache_avro::Error) -> String {
    let details = error.into_details();
    let cause = details.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if cause.is_some_and(|cause| cause.kind() == ErrorKind::UnexpectedEof) {
        "the Avro container file is cut off; copy it again once it has been written to its end".into()
    } else if matches!(details, Details::MemoryAllocation { .. }) {
        format!("the Avro container file is damaged, or has a block over the limit of {} MiB", BLOCK_BYTES_MAX >> 20)
    } else {
        damaged(&excerpt(&details.to_string()))
    }
}

fn damaged(how: &str) -> String {
    format!("the Avro container file is damaged: {how}")
}
