//! What every command that reads data files shows of it.

use isoline_readings::{FileError, Summary};

use crate::monitor_file::LoadedFile;
use crate::progress;
use crate::terminal::{note, printable};

/// Shows a bar while `read` runs, which reports the bytes that it has read and their total.
pub fn read_with_bar<T>(
    file: &LoadedFile,
    read: impl FnOnce(&mut dyn FnMut(u64, Option<u64>)) -> Result<T, FileError>,
) -> anyhow::Result<T> {
    let mut bar = None;
    read(&mut |bytes, total| bar.get_or_insert_with(|| progress::bytes("reading", total)).set_position(bytes))
        .map_err(|error| file.data_error(error))
}

/// Says which rows and values were left out.
pub fn print_warnings(summary: &Summary) {
    for warning in summary.warnings() {
        // Examples are indented under the line that they belong to.
        let prefix = if warning.starts_with(' ') { "" } else { "warning: " };
        note(format_args!("{prefix}{}", printable(&warning)));
    }
}
