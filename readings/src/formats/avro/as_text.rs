//! Writes values of logical types, and raw bytes, as the text that a row holds.

use std::fmt::{Display, Write};

use jiff::Timestamp;
use jiff::tz::Offset;

use super::cursor::{Cursor, Fault};
use super::schema::{Binary, Integer};

const DAY: i128 = 86_400_000_000_000;

/// Enough for 300 digits. Spelling takes time by the square of the length.
const DECIMAL_BYTES_MAX: usize = 128;

/// A decimal with a greater scale is written with an exponent.
const PLAIN_SCALE_MAX: usize = 100;

/// A NaN is no value, where the text `NaN` may be a name.
#[inline]
pub(super) fn float(value: impl zmij::Float + Into<f64>, buffer: &mut zmij::Buffer) -> &str {
    if value.into().is_nan() { "" } else { buffer.format(value) }
}

/// Dates, and times that have no zone, are spelt as in ISO 8601, so that `time_zone` applies to them.
pub(super) fn integer(value: i64, meaning: Integer, text: &mut String) -> Result<(), Fault> {
    let civil = |unit: i128| {
        let nanos = i128::from(value) * unit;
        let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
        let time = range.contains(&nanos).then(|| Timestamp::from_nanosecond(nanos).ok()).flatten();
        time.map(|time| Offset::UTC.to_datetime(time)).ok_or(Fault::Malformed("a date is out of range"))
    };
    match meaning {
        Integer::Plain | Integer::Timestamp { .. } => text.push_str(itoa::Buffer::new().format(value)),
        Integer::Date => push(civil(DAY)?.date(), text),
        Integer::TimeOfDay { unit } => push(civil(unit.into())?.time(), text),
        Integer::LocalTimestamp { unit } => push(civil(unit.into())?, text),
    }
    Ok(())
}

pub(super) fn binary(bytes: &[u8], meaning: Binary, text: &mut String) -> Result<(), Fault> {
    match meaning {
        Binary::Plain => match str::from_utf8(bytes) {
            Ok(plain) if !plain.contains(char::is_control) => text.push_str(plain),
            _ => opaque(bytes, text),
        },
        Binary::Decimal { scale } => decimal(bytes, scale, text)?,
        Binary::BigDecimal => {
            let mut parts = Cursor::new(bytes);
            decimal(parts.bytes()?, parts.integer()?, text)?;
            parts.finish()?;
        }
        Binary::Uuid => {
            for part in [0..4, 4..6, 6..8, 8..10, 10..16] {
                text.extend((part.start > 0).then_some('-'));
                hexadecimal(&bytes[part], text);
            }
        }
    }
    Ok(())
}

/// It is no number, and different values stay different.
pub(super) fn opaque(bytes: &[u8], text: &mut String) {
    text.push_str("0x");
    hexadecimal(bytes, text);
}

fn hexadecimal(bytes: &[u8], text: &mut String) {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    text.extend(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
}

/// `unscaled` is a big-endian integer in two's complement.
fn decimal(unscaled: &[u8], scale: i64, text: &mut String) -> Result<(), Fault> {
    let mut buffer = [0; DECIMAL_BYTES_MAX];
    let magnitude = buffer.get_mut(..unscaled.len()).ok_or(Fault::Malformed("a decimal has more than 128 bytes"))?;
    magnitude.copy_from_slice(unscaled);
    if unscaled.first().is_some_and(|&first| first >= 0x80) {
        text.push('-');
        let mut carry = true;
        for byte in magnitude.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }
    let places = usize::try_from(scale).ok().filter(|&scale| scale <= PLAIN_SCALE_MAX);
    push_digits(magnitude, places.unwrap_or(0) + 1, text);
    match places {
        Some(0) => {}
        Some(places) => text.insert(text.len() - places, '.'),
        None => push(format_args!("e{}", -i128::from(scale)), text),
    }
    Ok(())
}

/// Writes a big-endian number, with leading zeros up to `width`, and uses it up.
fn push_digits(number: &mut [u8], width: usize, text: &mut String) {
    const GROUP_DIGITS: usize = 16;
    const GROUP: u64 = 10u64.pow(GROUP_DIGITS as u32);
    let mut lowest = 0;
    for byte in number.iter_mut() {
        let dividend = lowest << 8 | u64::from(*byte);
        (*byte, lowest) = ((dividend / GROUP) as u8, dividend % GROUP);
    }
    if number.iter().all(|&byte| byte == 0) {
        return push(format_args!("{lowest:0width$}"), text);
    }
    push_digits(number, width.saturating_sub(GROUP_DIGITS), text);
    push(format_args!("{lowest:0GROUP_DIGITS$}"), text);
}

fn push(value: impl Display, text: &mut String) {
    write!(text, "{value}").expect("a String takes any text");
}
