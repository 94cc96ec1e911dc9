//! The tree of a pattern's `when`, and its spelling.

use std::fmt;

/// Added to a monitor's name, it stands for the monitor's resolving.
pub const RESOLVED: &str = ".resolved";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Composite {
    /// A name, which may end in [`RESOLVED`].
    Event(String),
    Join(Box<Composite>, Operator, Box<Composite>),
    /// What occurs while the named monitor is firing.
    While(Box<Composite>, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Then,
    ThenNot,
}

/// The monitor, pattern or outside event that an event's name comes from.
pub fn origin_of(event: &str) -> &str {
    event.strip_suffix(RESOLVED).unwrap_or(event)
}

impl Composite {
    pub(crate) fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Composite)) {
        see(self);
        match self {
            Self::Event(_) => {}
            Self::Join(left, _, right) => [left, right].into_iter().for_each(|side| side.visit(see)),
            Self::While(inner, _) => inner.visit(see),
        }
    }
}

/// Every operator inside another is in parentheses, which shows how the text was read.
impl fmt::Display for Composite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inner =
            |part: &Composite| if matches!(part, Self::Event(_)) { part.to_string() } else { format!("({part})") };
        match self {
            Self::Event(name) => f.write_str(&quoted(name)),
            Self::Join(left, operator, right) => write!(f, "{} {operator} {}", inner(left), inner(right)),
            Self::While(part, monitor) => write!(f, "{} while {}", inner(part), quoted(monitor)),
        }
    }
}

impl Operator {
    pub(crate) const ALL: [Self; 4] = [Self::And, Self::Or, Self::Then, Self::ThenNot];
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::And => "and",
            Self::Or => "or",
            Self::Then => "then",
            Self::ThenNot => "then not",
        })
    }
}

const KEYWORDS: [&str; 5] = ["and", "or", "then", "not", "while"];

/// A name as it must be written.
fn quoted(name: &str) -> String {
    if keyword(name).is_some() { format!("`{name}`") } else { name.to_owned() }
}

pub(crate) fn keyword(word: &str) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word))
}
