//! Matches the names in the input with the names that are wanted.

use std::ops::Range;

use foldhash::HashMap;
use isoline_language::{Fields, Source};

/// Inputs whose keys never repeat must not make the cache grow for ever.
const CACHE_BYTES_MAX: usize = 1 << 20;
const CACHE_ENTRY_BYTES: usize = 64;

/// How well a name matches. Where several do, the best one gives the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    #[default]
    None,
    /// The same but for letter case, surrounding spaces, or dots in place of nesting.
    Loose,
    Exact,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Match {
    pub cell: usize,
    pub fit: Fit,
}

/// A place in a record's tree of objects, below which something is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level(usize);

/// What a key leads to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    matches: Range<usize>,
    pub inside: Option<Level>,
}

impl Step {
    pub fn leading_to(level: Level) -> Self {
        Self { matches: 0..0, inside: Some(level) }
    }

    pub fn has_matches(&self) -> bool {
        !self.matches.is_empty()
    }
}

#[derive(Default)]
struct KnownKeys {
    path: Vec<String>,
    steps: HashMap<Box<str>, Step>,
}

struct Wanted {
    path: Vec<String>,
    folded: String,
}

/// The wanted names, numbered as a row's cells are: the fields by slot, then the node's parts, then the time's.
///
/// Each key is compared with them once, and costs one hash lookup from then on.
pub(crate) struct Names {
    wanted: Vec<Wanted>,
    levels: Vec<KnownKeys>,
    matches: Vec<Match>,
    cache_bytes: usize,
}

impl Names {
    pub const TOP: Level = Level(0);

    pub fn new(source: &Source, fields: &Fields) -> Self {
        let fields = fields.as_slice().iter().map(|field| field.path.clone());
        let node_and_time = source.node.iter().chain(&source.time).map(|name| vec![name.clone()]);
        let wanted = fields.chain(node_and_time).map(|path| Wanted { folded: fold_path(&path), path }).collect();
        Self { wanted, levels: vec![KnownKeys::default()], matches: Vec::new(), cache_bytes: 0 }
    }

    /// Wants one more name, after all the others, and returns its cell. Call this before the first `step`.
    pub fn add(&mut self, name: &str) -> usize {
        self.wanted.push(Wanted { folded: fold(name), path: vec![name.to_owned()] });
        self.wanted.len() - 1
    }

    pub fn len(&self) -> usize {
        self.wanted.len()
    }

    pub fn name(&self, cell: usize) -> String {
        self.wanted[cell].path.join(".")
    }

    /// The names of these cells, each once.
    pub fn names(&self, cells: impl Iterator<Item = usize>) -> Vec<String> {
        let mut names = Vec::new();
        for name in cells.map(|cell| self.name(cell)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    #[inline]
    pub fn step(&mut self, level: Level, key: &str) -> Step {
        match self.levels[level.0].steps.get(key) {
            Some(step) => step.clone(),
            None => self.learn(level, key),
        }
    }

    #[inline]
    pub fn matches(&self, step: &Step) -> &[Match] {
        &self.matches[step.matches.clone()]
    }

    /// Call this between rows, as it may invalidate every `Step` and `Level`. It says whether it has.
    pub fn trim_cache(&mut self) -> bool {
        let is_full = self.cache_bytes > CACHE_BYTES_MAX;
        if is_full {
            self.levels = vec![KnownKeys::default()];
            self.matches.clear();
            self.cache_bytes = 0;
        }
        is_full
    }

    #[cold]
    fn learn(&mut self, level: Level, key: &str) -> Step {
        let mut path = self.levels[level.0].path.clone();
        path.push(key.to_owned());
        let folded = fold_path(&path);
        let first_match = self.matches.len();
        let mut leads_further = false;
        for (cell, wanted) in self.wanted.iter().enumerate() {
            match wanted.folded.strip_prefix(&folded) {
                Some("") => {
                    self.matches.push(Match { cell, fit: if wanted.path == path { Fit::Exact } else { Fit::Loose } });
                }
                Some(rest) => leads_further |= rest.starts_with('.'),
                None => {}
            }
        }
        let inside = leads_further.then(|| {
            self.levels.push(KnownKeys { path, steps: HashMap::default() });
            Level(self.levels.len() - 1)
        });
        let step = Step { matches: first_match..self.matches.len(), inside };
        if self.cache_bytes <= CACHE_BYTES_MAX || leads_further || step.has_matches() {
            self.cache_bytes += key.len() + CACHE_ENTRY_BYTES;
            self.levels[level.0].steps.insert(key.into(), step.clone());
        }
        step
    }
}

/// The form in which names that match loosely are equal.
pub(crate) fn fold(name: &str) -> String {
    name.trim().chars().flat_map(char::to_lowercase).collect()
}

fn fold_path(path: &[String]) -> String {
    path.iter().map(|step| fold(step)).collect::<Vec<_>>().join(".")
}
