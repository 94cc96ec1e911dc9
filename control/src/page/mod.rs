//! The page and the backtest's report, from the files in `page/`.

mod assets;
mod report;
mod routes;

pub use report::report;
pub use routes::routes;
