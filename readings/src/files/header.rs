//! Finds the delimiter and the header in the first lines of a file.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use isoline_language::Source;

use crate::formats::csv::cells::Cells;
use crate::matching::fold;

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];

#[derive(Clone)]
pub(super) struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The lines up to the header's own. It is 0 if the names are the source's `columns`.
    pub lines: usize,
}

impl Header {
    /// The names up to the last that is not empty.
    pub fn named(&self) -> &[String] {
        &self.names[..self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)]
    }

    /// Whether a line fits below this, with something like a time where the time belongs.
    fn has_row(&self, source: &Source, line: &str) -> bool {
        let mut cells = Cells::new(self.delimiter);
        cells.start(line) && cells.fit(self.names.len(), self.named().len()) && self.has_time(source, &cells)
    }

    /// Whether a line that gave no reading, and has a header below it, is that header's title and no damaged row.
    pub fn leaves_as_title(&self, source: &Source, cells: &Cells) -> bool {
        let starts_with_digit =
            cells.iter().next().is_some_and(|cell| cell.starts_with(|it: char| it.is_ascii_digit()));
        let is_cut_off_row = self.has_time(source, cells) && (cells.filled_len() > 1 || starts_with_digit);
        cells.filled_len() < self.named().len() && !is_cut_off_row
    }

    fn has_time(&self, source: &Source, cells: &Cells) -> bool {
        let is_time = |name: &str| source.time.iter().any(|time| fold(time) == fold(name));
        let has_digit = |cell: &str| cell.bytes().any(|byte| byte.is_ascii_digit());
        self.names.iter().zip(cells.iter()).any(|(name, cell)| has_digit(cell) && is_time(name))
    }
}

/// `sample` must have a line that is not blank.
pub(super) fn find(source: &Source, sample: &[String]) -> Header {
    let delimiters = source.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    match &source.columns {
        Some(columns) => {
            let delimiter = delimiter_for_width(columns.len(), delimiters, sample);
            let listed =
                Header { delimiter, names: columns.iter().map(|name| name.trim().to_owned()).collect(), lines: 0 };
            let starts_with_row = sample.first().is_some_and(|line| columns.len() > 1 && listed.has_row(source, line));
            own_header(source, columns, delimiters, sample)
                .filter(|own| own.lines == 1 || !starts_with_row)
                .unwrap_or(listed)
        }
        None => first_header(source, delimiters, sample),
    }
}

/// The header that a line is, if it names the node, the time and any `columns`. Exports that were joined end to end
/// have one each. `current` is the delimiter so far.
pub(super) fn repeated(source: &Source, current: u8, line: &str, number: usize) -> Option<Header> {
    // This spares nearly every row the splitting.
    if !fold(line).contains(&fold(source.time.first()?)) {
        return None;
    }
    // A title can be a sentence with the wanted names in it.
    let others = DELIMITERS.into_iter().filter(|&other| source.delimiter.is_none() && other != b' ');
    [current].into_iter().chain(others).find_map(|delimiter| {
        let mut cells = Cells::new(delimiter);
        let names: HashSet<String> = cells.start(line).then(|| cells.iter().map(fold).collect())?;
        let mut wanted = source.node.iter().chain(&source.time).chain(source.columns.iter().flatten());
        let is_header = wanted.all(|name| name.is_empty() || names.contains(&fold(name)));
        is_header.then(|| Header { delimiter, names: cells.iter().map(str::to_owned).collect(), lines: number })
    })
}

/// The best header may be that of a later export. An earlier one has a row of its own below it.
fn first_header(source: &Source, delimiters: &[u8], sample: &[String]) -> Header {
    let best = best_header(source, delimiters, sample);
    let above = &sample[..best.lines.saturating_sub(1)];
    let earlier = above.iter().enumerate().find_map(|(index, line)| {
        let header = repeated(source, best.delimiter, line, index + 1)?;
        let row = above[index + 1..].iter().find(|line| !line.trim().is_empty())?;
        header.has_row(source, row).then_some(header)
    });
    earlier.unwrap_or(best)
}

/// A header that names all the columns is believed, since it may have them in another order.
fn own_header(source: &Source, columns: &[String], delimiters: &[u8], sample: &[String]) -> Option<Header> {
    let header = first_header(source, delimiters, sample);
    let names: HashSet<String> = header.names.iter().map(|name| fold(name)).collect();
    columns.iter().all(|column| column.is_empty() || names.contains(&fold(column))).then_some(header)
}

fn delimiter_for_width(width: usize, delimiters: &[u8], sample: &[String]) -> u8 {
    let score = |delimiter| {
        let mut cells = Cells::new(delimiter);
        let fitting =
            sample.iter().filter(|line| cells.start(line) && (cells.filled_len()..=cells.len()).contains(&width));
        fitting.filter(|line| !line.trim().is_empty()).count()
    };
    delimiters.iter().copied().min_by_key(|&delimiter| Reverse(score(delimiter))).unwrap_or(b',')
}

/// Why a line may be the header, the strongest evidence first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    /// How many of the node's and the time's fields it names. A title or a row hardly names any.
    wanted_names: usize,
    has_columns: bool,
    /// A title can be a sentence with the wanted names in it.
    not_split_at_spaces: bool,
    /// How many lines its delimiter splits into the usual number of cells.
    regular_lines: usize,
    as_wide_as_most: bool,
    line: Reverse<usize>,
    width: usize,
}

fn best_header(source: &Source, delimiters: &[u8], sample: &[String]) -> Header {
    let wanted: Vec<String> = source.node.iter().chain(&source.time).map(|name| fold(name)).collect();
    let mut best = None;
    for &delimiter in delimiters {
        let mut cells = Cells::new(delimiter);
        let (usual_width, regular_lines) = usual_width(&mut cells, sample);
        for (index, line) in sample.iter().enumerate() {
            if !cells.start(line) || cells.filled_len() == 0 {
                continue;
            }
            let names: Vec<String> = cells.iter().map(fold).collect();
            let evidence = HeaderScore {
                wanted_names: wanted.iter().filter(|name| names.contains(name)).count(),
                has_columns: cells.filled_len() > 1 && usual_width > 1,
                not_split_at_spaces: delimiter != b' ',
                regular_lines,
                as_wide_as_most: cells.filled_len() >= usual_width,
                line: Reverse(index),
                width: cells.filled_len(),
            };
            if best.as_ref().is_none_or(|(best, _)| evidence > *best) {
                best = Some((
                    evidence,
                    Header { delimiter, names: cells.iter().map(str::to_owned).collect(), lines: index + 1 },
                ));
            }
        }
    }
    best.map_or(Header { delimiter: delimiters[0], names: Vec::new(), lines: 0 }, |(_, header)| header)
}

/// The commonest number of cells in a line, and how many lines have it.
fn usual_width(cells: &mut Cells, sample: &[String]) -> (usize, usize) {
    let mut lines_by_width = BTreeMap::<usize, usize>::new();
    for line in sample {
        if cells.start(line) && cells.filled_len() > 0 {
            *lines_by_width.entry(cells.filled_len()).or_default() += 1;
        }
    }
    lines_by_width.into_iter().max_by_key(|&(_, lines)| lines).unwrap_or_default()
}
