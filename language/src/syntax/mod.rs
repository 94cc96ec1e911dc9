//! Expressions as they are written.

mod lexer;
mod parser;
mod print;
mod tree;

pub(crate) use lexer::{KEYWORDS, is_word};
pub(crate) use parser::parse;
pub(crate) use print::{Number, Path, Quoted};
pub(crate) use tree::{Call, Expr, Infix, Kind, Name, Precedence};
