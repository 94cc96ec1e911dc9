//! Files of client properties, as kcat and Java clients have them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::properties::{Properties, is_property_name, is_secret};
use crate::{Error, Result};

const FILE_BYTES_MAX: u64 = 1 << 20;

/// Errors give a line's number and never its text, which may be a secret.
pub fn read_properties(path: &Path) -> Result<Properties> {
    let wrong = |why: String| Error::Setting(format!("cannot read the properties in {}: {why}", path.display()));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes));
    if read.map_err(|error| wrong(error.to_string()))? as u64 > FILE_BYTES_MAX {
        return Err(wrong("the file is larger than 1 MiB".into()));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    parse(&text.ok_or_else(|| wrong("the file is not UTF-8 text".into()))?).map_err(wrong)
}

fn parse(text: &str) -> Result<Properties, String> {
    let mut properties = Properties::new();
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    while let Some((line, number)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let mut line = line.to_owned();
        while line.ends_with('\\') {
            line.pop();
            line += lines.next().map_or("", |(next, _)| next);
        }
        let entry = line.split_once(['=', ':']).map(|(key, value)| (key.trim(), value.trim()));
        let Some((key, value)) = entry.filter(|(key, _)| is_property_name(key)) else {
            return Err(format!(
                "line {number} is not KEY=VALUE with a key in lower case; if it continues a value, end the line \
                 before it with `\\`"
            ));
        };
        let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let value = match (is_secret(key), unquoted) {
            (true, Some(_)) => {
                return Err(format!(
                    "line {number} has `{key}` in quotes; remove them, or use -X if they are part of the value"
                ));
            }
            (true, None) => value.into(),
            // Java escapes these when it writes a file.
            (false, _) => unquoted.unwrap_or(value).replace("\\:", ":").replace("\\=", "="),
        };
        properties.push((key.into(), value));
    }
    Ok(properties)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_files_read_as_the_clean_one() {
        let clean = parse("bootstrap.servers=a:1,b:2\nsasl.password=p#=: \\w\n").unwrap();
        assert_eq!(clean[1], ("sasl.password".into(), "p#=: \\w".into()));
        for untidy in [
            "\u{feff}# Kafka\r\n\r\n  bootstrap.servers = a:1,b:2 \r\n! old \\\r\nsasl.password\t=\tp#=: \\w",
            "bootstrap.servers: a\\:1,\\\n    b\\:2\nsasl.password: p#=: \\w",
            "bootstrap.servers=\"a:1,b:2\"\nsasl.password=p#=: \\w\n\n",
        ] {
            assert_eq!(parse(untidy).unwrap(), clean, "{untidy}");
        }
    }

    #[test]
    fn a_wrong_line_is_numbered_and_not_shown() {
        for line in ["hunter2", "MIIhunter2+/==", "sasl.password hunter2=", "sasl.password='hunter2'"] {
            let message = parse(&format!("a.b=\\\n c\n{line}")).unwrap_err();
            assert!(message.starts_with("line 3 ") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert!(read_properties(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 1 MiB"));
    }
}
