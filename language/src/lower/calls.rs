//! The names that can be called, and their parameters.

use super::{Checked, Report};
use crate::limits::NAME_BYTES_MAX;
use crate::syntax::{Call, Expr, KEYWORDS, Kind};
use crate::{Diagnostic, Span};

const AGGREGATES: [(&str, &[&str]); 17] = [
    ("mean", &["x"]),
    ("fraction", &["condition"]),
    ("variance", &["x"]),
    ("stddev", &["x"]),
    ("covariance", &["x", "y"]),
    ("correlation", &["x", "y"]),
    ("histogram", &["x", "low", "high", "bins"]),
    ("sum", &["x"]),
    ("count", &["x"]),
    ("change", &["x"]),
    ("increase", &["x"]),
    ("rate", &["x"]),
    ("nodes", &[]),
    ("distinct", &["x"]),
    ("lowest", &["x"]),
    ("highest", &["x"]),
    ("quantile", &["x", "q"]),
];

pub(super) const OPTIONS: [&str; 4] = ["where", "window", "last", "ago"];

const FUNCTIONS: [(&str, &[&str]); 12] = [
    ("abs", &["a"]),
    ("sqrt", &["a"]),
    ("exp", &["a"]),
    ("ln", &["a"]),
    ("min", &["a", "b"]),
    ("max", &["a", "b"]),
    ("norm", &["vector"]),
    ("dot", &["vector", "vector"]),
    ("cosine", &["vector", "vector"]),
    ("entropy", &["p"]),
    ("kl", &["p", "q"]),
    ("matches", &["field", "'pattern'"]),
];

/// What other query languages call things.
const SYNONYMS: [(&str, &str); 13] = [
    ("avg", "mean"),
    ("average", "mean"),
    ("std", "stddev"),
    ("var", "variance"),
    ("corr", "correlation"),
    ("cov", "covariance"),
    ("log", "ln"),
    ("delta", "change"),
    ("median", "quantile(x, 0.5)"),
    ("percentile", "quantile"),
    ("count_distinct", "distinct"),
    ("minimum", "lowest"),
    ("maximum", "highest"),
];

pub(super) fn is_aggregate(call: &Call) -> bool {
    AGGREGATES.iter().any(|(name, _)| *name == call.name.text)
}

pub(super) fn has_aggregate(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Call(call) if is_aggregate(call)) || expr.children().into_iter().any(has_aggregate)
}

/// What to do, if a user's function cannot have this name.
pub fn function_name_problem(name: &str) -> Option<&'static str> {
    let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut ours = AGGREGATES.iter().chain(&FUNCTIONS).map(|(known, _)| known).chain(&KEYWORDS);
    if !is_word || name.len() > NAME_BYTES_MAX {
        return Some("use letters, digits and `_`, and begin with a letter");
    }
    ours.any(|known| known.eq_ignore_ascii_case(name))
        .then_some("expressions already have that word, so choose another")
}

/// Succeeds if the name is known and has as many arguments as it takes.
pub(super) fn check(call: &Call, span: &Span, report: &mut Report) -> Checked<()> {
    let name = call.name.text.as_str();
    let Some((_, parameters)) = AGGREGATES.iter().chain(&FUNCTIONS).find(|(known, _)| *known == name) else {
        return report.fail(unknown(call, report));
    };
    if let Some((option, _)) = call.options.first().filter(|_| !is_aggregate(call)) {
        let error = Diagnostic::error(&option.span, format!("`{name}` is not an aggregate, so it takes no options"));
        return report.fail(error);
    }
    let given = call.arguments.len();
    if given == parameters.len() || (name == "count" && given == 0) {
        return Ok(());
    }
    let takes = match parameters.len() {
        0 => "no arguments".into(),
        1 => "1 argument".into(),
        count => format!("{count} arguments"),
    };
    let help = match (name, given, call.options.first()) {
        ("min", 1, _) => "the least of the readings is `lowest(x)`".into(),
        ("max", 1, _) => "the greatest of the readings is `highest(x)`".into(),
        (_, 0, Some((option, _))) if !OPTIONS.contains(&option.text.as_str()) => "equality is written `==`".into(),
        _ => format!("write `{name}({})`", parameters.join(", ")),
    };
    report.fail(Diagnostic::error(span, format!("`{name}` takes {takes}, but has {given}")).help(help))
}

fn unknown(call: &Call, report: &Report) -> Diagnostic {
    let name = &call.name.text;
    let error = Diagnostic::error(&call.name.span, format!("unknown function `{name}`"));
    if let Some((_, ours)) = SYNONYMS.iter().find(|(theirs, _)| name.eq_ignore_ascii_case(theirs)) {
        return error.help(format!("did you mean `{ours}`?"));
    }
    let ours = AGGREGATES.iter().chain(&FUNCTIONS).map(|(name, _)| *name);
    let known: Vec<_> = ours.chain(report.functions.keys().map(String::as_str)).collect();
    error.suggest(name, "functions", &known)
}
