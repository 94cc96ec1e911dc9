//! Progress bars. They go to standard error, only if that is a terminal, and vanish when dropped.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Counts things, such as readings. Without a total, it shows how many so far.
pub fn count(label: &'static str, total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(label, total, "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left"),
        None => bar(label, total, "{spinner} {msg} {human_pos}"),
    }
}

pub fn bytes(label: &'static str, total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(label, total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => bar(label, total, "{spinner} {msg} {bytes}"),
    }
}

/// Takes the bars off the screen while `print` runs.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

fn bar(label: &'static str, total: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    let bar = ProgressBar::with_draw_target(total, indicatif::ProgressDrawTarget::hidden());
    BARS.add(bar.with_style(style).with_message(label).with_finish(ProgressFinish::AndClear))
}
