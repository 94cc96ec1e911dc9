//! Reads a pattern's `when`. From loosest to tightest: `then` and `then not`, `or`, `and`, `while`.

use std::iter::Peekable;
use std::vec;

use super::composite::{Composite, Operator, RESOLVED, keyword, origin_of};
use crate::limits::{NAME_BYTES_MAX, PATTERN_TOKENS_MAX};
use crate::{Diagnostic, Span, is_name};

/// `offsets` has the position in the file of each byte of `text`, and of its end.
pub(crate) fn parse(text: &str, offsets: &[usize]) -> Result<Composite, Diagnostic> {
    let tokens = tokens(text, offsets)?;
    let end = offsets[text.len()];
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), end: end..end };
    let whole = parser.sequence()?;
    parser
        .tokens
        .next()
        .map_or(Ok(whole), |(token, span)| Err(unexpected(token, &span, "`and`, `or`, `then` or `while`")))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Name(&'a str),
    /// A keyword in lower case, or any other character.
    Sign(&'a str),
}

fn tokens<'a>(text: &'a str, offsets: &[usize]) -> Result<Vec<(Token<'a>, Span)>, Diagnostic> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
    let mut tokens = Vec::new();
    let (mut rest, mut count, mut opened) = (text.trim_start(), 0, 0);
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len())];
        let (token, length) = match rest.strip_prefix('`').and_then(|after| after.split_once('`')) {
            Some((name, _)) => (Token::Name(name), name.len() + 2),
            None if word.is_empty() => (Token::Sign(&rest[..first.len_utf8()]), first.len_utf8()),
            None => (keyword(word).map_or(Token::Name(word), Token::Sign), word.len()),
        };
        let start = text.len() - rest.len();
        let span = offsets[start]..offsets[start + length];
        // Parentheses count apart, since a stored definition has more of them than was written.
        count += usize::from(!matches!(token, Token::Sign("(" | ")")));
        // The parser recurses at each `(`, and more than this many could not all be closed.
        opened += usize::from(token == Token::Sign("("));
        if count > PATTERN_TOKENS_MAX || tokens.len().max(2 * opened) > 3 * PATTERN_TOKENS_MAX {
            let error = Diagnostic::error(&span, format!("a pattern is limited to {PATTERN_TOKENS_MAX} words"));
            return Err(error.help("make a part of it a pattern of its own, and name that here"));
        }
        tokens.push((token, span));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    tokens: Peekable<vec::IntoIter<(Token<'a>, Span)>>,
    end: Span,
}

type Parsed = Result<Composite, Diagnostic>;

impl Parser<'_> {
    fn sequence(&mut self) -> Parsed {
        let mut left = self.alternatives()?;
        while self.takes("then") {
            let operator = if self.takes("not") { Operator::ThenNot } else { Operator::Then };
            left = Composite::Join(left.into(), operator, self.alternatives()?.into());
        }
        Ok(left)
    }

    fn alternatives(&mut self) -> Parsed {
        let mut left = self.conjunction()?;
        while self.takes("or") {
            left = Composite::Join(left.into(), Operator::Or, self.conjunction()?.into());
        }
        Ok(left)
    }

    fn conjunction(&mut self) -> Parsed {
        let mut left = self.gated()?;
        while self.takes("and") {
            left = Composite::Join(left.into(), Operator::And, self.gated()?.into());
        }
        Ok(left)
    }

    fn gated(&mut self) -> Parsed {
        let mut inner = if self.takes("(") { self.parenthesised()? } else { Composite::Event(self.name()?.0) };
        while self.takes("while") {
            let (name, span) = self.name()?;
            if name.ends_with(RESOLVED) {
                return Err(Diagnostic::error(&span, "`while` takes a monitor's name, and holds while that is firing"));
            }
            inner = Composite::While(inner.into(), name);
        }
        Ok(inner)
    }

    fn parenthesised(&mut self) -> Parsed {
        let inner = self.sequence()?;
        match self.tokens.next() {
            Some((Token::Sign(")"), _)) => Ok(inner),
            Some((token, span)) => Err(unexpected(token, &span, "`)`")),
            None => Err(Diagnostic::error(&self.end, "a `)` is missing")),
        }
    }

    fn name(&mut self) -> Result<(String, Span), Diagnostic> {
        match self.tokens.next() {
            Some((Token::Name(name), span)) if is_name(origin_of(name)) => Ok((name.to_owned(), span)),
            Some((Token::Name(name), span)) => Err(Diagnostic::error(&span, format!("`{name}` cannot name an event"))
                .help(format!(
                    "a name has up to {NAME_BYTES_MAX} bytes of letters, digits, `-` and `_`; alone it stands for a \
                     monitor's firing, and with `{RESOLVED}` for its resolving"
                ))),
            Some((token, span)) => Err(unexpected(token, &span, "an event's name")),
            None => Err(Diagnostic::error(&self.end, "an event's name is missing")),
        }
    }

    fn takes(&mut self, sign: &str) -> bool {
        self.tokens.next_if(|(token, _)| *token == Token::Sign(sign)).is_some()
    }
}

fn unexpected(token: Token<'_>, span: &Span, wanted: &str) -> Diagnostic {
    let (Token::Name(found) | Token::Sign(found)) = token;
    let error = Diagnostic::error(span, format!("expected {wanted}, not `{found}`"));
    match found {
        ";" | "," => error.help("a sequence is written `a then b`"),
        "&" | "|" => error.help("write `and` or `or`"),
        "not" | "!" => error.help("an absence needs an event to start it, as in `a then not b`"),
        "within" => error.help("`within` is a key of its own, as in `within = \"10m\"`"),
        ">" | "<" | "=" | "(" => error.help("a pattern joins events by name; a comparison belongs in a `[[monitor]]`"),
        _ => error,
    }
}
