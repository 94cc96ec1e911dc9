//! The form of a reading while it waits to be sorted. It never outlives the process.

use std::io;

use isoline_language::{Fields, Reading};

use super::outcome::FileError;

/// A missing number is NaN and a missing text is empty, as no value can be either.
pub(super) fn pack_reading(reading: &Reading, fields: &Fields, bytes: &mut Vec<u8>) {
    pack_text(&reading.node, bytes);
    for (slot, field) in fields.as_slice().iter().enumerate() {
        if field.usage.text {
            pack_text(reading.text(slot).unwrap_or_default(), bytes);
        }
        if field.usage.number {
            bytes.extend_from_slice(&reading.number(slot).unwrap_or(f64::NAN).to_le_bytes());
        }
    }
}

pub(super) fn unpack_reading(mut bytes: &[u8], fields: &Fields, reading: &mut Reading) -> Option<()> {
    reading.reset(fields);
    reading.node.push_str(take_text(&mut bytes)?);
    for (slot, field) in fields.as_slice().iter().enumerate() {
        if field.usage.text {
            let text = take_text(&mut bytes)?;
            if !text.is_empty() {
                reading.set_text(slot, text);
            }
        }
        if field.usage.number {
            reading.set_number(slot, f64::from_le_bytes(take(&mut bytes)?));
        }
    }
    Some(())
}

pub(super) fn pack_text(text: &str, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(&(text.len() as u32).to_le_bytes());
    bytes.extend_from_slice(text.as_bytes());
}

pub(super) fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = u32::from_le_bytes(take(bytes)?) as usize;
    str::from_utf8(bytes.split_off(..length)?).ok()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

pub(super) fn damaged() -> FileError {
    FileError::Temporary(io::Error::other("it does not hold what was written"))
}
