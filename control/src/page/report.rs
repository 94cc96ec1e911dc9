//! One file that holds a backtest's values and the code that draws them.

use serde::Serialize;

use super::assets::assets;

const TEMPLATE: &str = include_str!("../../page/report.html");
const STYLE: &str = include_str!("../../page/shared.css");
/// Each comes after those that it imports.
const MODULES: &[(&str, &str)] = assets!["dom.js", "format.js", "plot.js", "report.js"];

/// `data` must have the shape of `Report` in `page/report.js`.
pub fn report(data: &impl Serialize) -> serde_json::Result<String> {
    let lines = MODULES.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.starts_with("import "));
    let script = lines.collect::<Vec<_>>().join("\n");
    // In JSON a `<` can only be in a string. Without one, no text can end the element that holds it.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    // The data goes in last, so that nothing in it is taken for a placeholder.
    Ok(TEMPLATE.replacen("/*style*/", STYLE, 1).replacen("/*script*/", &script, 1).replacen("/*data*/", &data, 1))
}
