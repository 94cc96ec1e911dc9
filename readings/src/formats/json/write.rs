//! Writes values of the JSON records that the rows of files are sent as.

use jiter::Jiter;

pub(crate) fn write_string(text: &str, bytes: &mut Vec<u8>) {
    serde_json::to_writer(bytes, text).expect("a Vec takes any bytes");
}

/// Writes a number bare, exactly as it is spelt, and anything else as a string.
pub(crate) fn write_value(text: &str, bytes: &mut Vec<u8>) {
    let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && Jiter::new(text.as_bytes()).next_number_bytes().is_ok_and(|number| number.len() == text.len())
        // An identifier such as 12e4567 would make other programs refuse the record.
        && text.parse().is_ok_and(f64::is_finite);
    if is_number { bytes.extend_from_slice(text.as_bytes()) } else { write_string(text, bytes) }
}
