//! A checked monitor, ready for the engine.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::diagnostic::{nearest, quoted_list};
use crate::{Formula, Function, Nanos, RowExpr, Source, Term};

#[derive(Clone, Debug, PartialEq)]
pub struct Monitor {
    pub name: String,
    pub source: Source,
    /// In order of name. They are no part of `source`, since another location changes no site's windows.
    pub locations: Vec<String>,
    pub formula: Formula,
    pub rule: Rule,
    pub every: Nanos,
    /// The monitor's own `where`, which decides whether a reading belongs to a group.
    pub filter: Option<RowExpr>,
    pub group_by: Vec<GroupField>,
    pub expire_after: Option<Nanos>,
    pub start: Start,
    pub strategy: Strategy,
    pub labels: BTreeMap<String, String>,
    /// Those that it calls anywhere, in order of name.
    pub functions: Vec<Function>,
    /// A monitor file that holds this monitor alone, in one spelling: layout, comments, key order and spelt-out
    /// defaults leave it the same.
    pub definition: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Alert {
        when: Term,
        resolve_when: Option<Term>,
        /// The `for` key; 0 without it.
        hold: Nanos,
        /// The two sides of each comparison in `when`, as written. The verdict may rest on other terms: a quantile
        /// against a constant is decided by a fraction.
        shown: Vec<(Term, Term)>,
    },
    Track {
        value: Term,
        tolerance: f64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupField {
    /// The key in an event's `by`.
    pub name: String,
    pub value: RowExpr,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Latest,
    Earliest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    #[default]
    Auto,
    SafeZone,
    Ball,
    Stream,
}

impl Monitor {
    /// Whether each group lies within one node, so that its site can decide it alone.
    pub fn is_per_node(&self) -> bool {
        self.group_by.iter().any(|field| field.name == "$node")
    }
}

impl Strategy {
    pub const ALL: [Self; 4] = [Self::Auto, Self::SafeZone, Self::Ball, Self::Stream];
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::SafeZone => "safe-zone",
            Self::Ball => "ball",
            Self::Stream => "stream",
        })
    }
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        choose("strategy", word, &Self::ALL)
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Latest => "latest",
            Self::Earliest => "earliest",
        })
    }
}

impl FromStr for Start {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        choose("start", word, &[Self::Latest, Self::Earliest])
    }
}

pub(crate) fn choose<T: Copy + fmt::Display>(kind: &str, word: &str, choices: &[T]) -> Result<T, String> {
    let names: Vec<_> = choices.iter().map(T::to_string).collect();
    if let Some(position) = names.iter().position(|name| name == word) {
        return Ok(choices[position]);
    }
    Err(match nearest(word, names.iter().map(String::as_str)) {
        Some(near) => format!("unknown {kind} `{word}`; did you mean `{near}`?"),
        None => format!("unknown {kind} `{word}`; the choices are {}", quoted_list(&names)),
    })
}
