//! Names that are made of several values, such as a node's or a series'.

/// Appends the parts to `name`, with `/` between them.
///
/// A `/` or `\` gets a backslash before it, so that `a/b` with `c` is not `a` with `b/c`. The last part needs none,
/// since it is all that is left. So a host and a path are simply `web-1//var`.
pub fn join_parts<'a>(parts: impl IntoIterator<Item = &'a str>, name: &mut String) {
    let mut parts = parts.into_iter().peekable();
    while let Some(part) = parts.next() {
        if parts.peek().is_none() {
            return name.push_str(part);
        }
        for character in part.chars() {
            if matches!(character, '/' | '\\') {
                name.push('\\');
            }
            name.push(character);
        }
        name.push('/');
    }
}

/// The first part of a name that was joined from at least two.
pub fn first_part(name: &str) -> String {
    let (mut part, mut characters) = (String::new(), name.chars());
    while let Some(character) = characters.next().filter(|&character| character != '/') {
        part.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    part
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn different_parts_give_different_names() {
        let parts = ["a", "a/", "/a", "a/b", r"a\", r"a\/b", "b", "b/a", "/", r"\", ""];
        let mut names = HashSet::new();
        for (first, second) in parts.iter().flat_map(|first| parts.map(|second| (*first, second))) {
            let mut name = String::new();
            join_parts([first, second], &mut name);
            assert_eq!(first_part(&name), first);
            assert!(names.insert(name), "{first} and {second}");
        }
        assert!(names.contains("a//a") && names.contains(r"a\/b/b"));
    }
}
