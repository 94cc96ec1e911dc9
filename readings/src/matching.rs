//! How a name in the input is compared with a wanted one.

/// How well a name matches. Where several do, the best one gives the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    #[default]
    None,
    OtherCase,
    /// The same but for surrounding spaces, or dots in place of nesting.
    Loose,
    Exact,
}

/// The form in which names that match loosely are equal.
pub(crate) fn fold(name: &str) -> String {
    name.trim().chars().flat_map(char::to_lowercase).collect()
}
