//! A `[[function]]` table.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ReadFile;
use super::keys::FUNCTION_KEYS;
use super::table::{Optional, Table};
use crate::function::Module;
use crate::limits::NAMED_FILE_BYTES_MAX;
use crate::lower::{Checked, function_name_problem};
use crate::{Diagnostic, Function};

/// Returns the name apart, so that calls of a function that is in error are no further errors.
pub(super) fn read(table: &mut Table<'_>, read_file: ReadFile<'_>) -> Checked<(String, Checked<Function>)> {
    table.reject_unknown(&FUNCTION_KEYS, |_, _| None);
    let (module, lipschitz) = (module(table, read_file), lipschitz(table));
    let Some(name) = table.text("name")?.map(|text| text.value) else {
        return table.fail("name", "this function needs a `name`", "expressions call it by that");
    };
    if let Some(help) = function_name_problem(&name) {
        let failed = table.fail("name", format!("`{name}` cannot name a function"), help);
        return Ok((name, failed));
    }
    let function = module.and_then(|module| Ok(tried_out(table, Function::of_module(&name, module), lipschitz?)));
    Ok((name, function))
}

fn module(table: &mut Table<'_>, read_file: ReadFile<'_>) -> Checked<Module> {
    if table.has("module") && table.has("module_base64") {
        return table.fail("module_base64", "the module is given twice", "keep either `module` or `module_base64`");
    }
    let written = table.parsed("module_base64", |text| {
        let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
        Module::new(&bytes.map_err(|error| format!("this is not base64: {error}"))?)
            .map_err(|why| format!("cannot use this module: {why}"))
    })?;
    let from_file = table.parsed("module", |name| {
        let bytes = read_file(name).map_err(|cause| format!("cannot read `{name}`: {cause}"))?;
        let module = if bytes.len() > NAMED_FILE_BYTES_MAX { Err(Module::too_large()) } else { Module::new(&bytes) };
        module.map_err(|why| format!("cannot use `{name}`: {why}"))
    })?;
    match written.or(from_file) {
        Some(module) => Ok(module),
        None => {
            table.fail("module", "this function needs a `module`", "name a .wasm or .wat file, relative to this one")
        }
    }
}

fn lipschitz(table: &mut Table<'_>) -> Optional<f64> {
    match table.number("lipschitz")? {
        Some(bound) if bound <= 0.0 => table.fail(
            "lipschitz",
            "`lipschitz` must be above zero",
            "it is the most that the value moves per unit of distance between arguments",
        ),
        bound => Ok(bound),
    }
}

/// A bound that is shown to be false is dropped.
fn tried_out(table: &mut Table<'_>, mut function: Function, lipschitz: Option<f64>) -> Function {
    function.lipschitz = lipschitz;
    if let Some((is_disproved, finding)) = function.try_out() {
        let (key, help) = match is_disproved {
            true => ("lipschitz", "it is ignored, so monitors that call the function outside an aggregate stream"),
            false => ("name", "a call that fails has an undefined value"),
        };
        table.report.warnings.push(Diagnostic::warning(&table.span_of(key), finding).help(help));
        function.lipschitz = lipschitz.filter(|_| !is_disproved);
    }
    function
}
