//! Client properties, as the user gives them.

/// A later one overrides an earlier one.
pub type Properties = Vec<(String, String)>;

/// Errors quote only such keys. Anything else may be a stray piece of a secret.
pub(super) fn is_property_name(key: &str) -> bool {
    let is_legal = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || "._-".contains(letter);
    !key.is_empty() && key.chars().all(is_legal)
}

pub(super) fn is_secret(key: &str) -> bool {
    key.ends_with(".password") || key.ends_with(".secret")
}
