//! Where a file names fields, for errors about those that the data lacks.

use std::collections::HashMap;

use crate::diagnostic::{nearest, quoted_list};
use crate::limits::DIAGNOSTICS_MAX;
use crate::syntax::{Expr, Kind};
use crate::{Diagnostic, Span};

#[derive(Clone, Debug)]
pub(super) struct FieldUse {
    /// The path, joined with dots.
    pub name: String,
    pub span: Span,
}

pub(super) fn collect(expr: &Expr, uses: &mut Vec<FieldUse>) {
    expr.walk(&mut |expr| {
        if let Kind::Field(path) = &expr.kind {
            uses.push(FieldUse { name: path.join("."), span: expr.span.clone() });
        }
    });
}

/// The form in which the names of fields and columns compare.
pub(super) fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// One error for each use. `kinds` says what the `known` names are.
pub(super) fn unknown<'a>(
    uses: impl Iterator<Item = &'a FieldUse>,
    message: impl Fn(&str) -> String,
    kinds: &str,
    known: &[String],
) -> Vec<Diagnostic> {
    let list = if known.is_empty() { "none".into() } else { quoted_list(known) };
    let help = |name: &str| match nearest(name, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`? The {kinds} are {list}"),
        None => format!("the {kinds} are {list}"),
    };
    let mut helps = HashMap::new();
    let errors = uses.enumerate().map(|(position, FieldUse { name, span })| {
        let error = Diagnostic::error(span, message(name));
        // Later ones are only counted, so they are not worth a search.
        if position < DIAGNOSTICS_MAX { error.help(helps.entry(name).or_insert_with(|| help(name))) } else { error }
    });
    errors.collect()
}
