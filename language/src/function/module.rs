//! Runs a WebAssembly module within its budgets.

use std::sync::{Mutex, PoisonError};

use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{
    CompilationMode, Config, Engine, ExternType, Func, Instance, Store, StoreLimits, StoreLimitsBuilder, TrapCode, Val,
    ValType,
};
use wasmparser::{Parser, Payload};

use super::fault::Fault;
use crate::limits::{ARGUMENTS_MAX, FUEL_MAX, MODULE_BYTES_MAX, MODULE_MEMORY_MAX};

const EXPORT: &str = "value";
const TABLE_ELEMENTS_MAX: usize = 10_000;

pub struct Module {
    pub bytes: Vec<u8>,
    pub arity: usize,
    compiled: wasmi::Module,
    /// Instances that may be used again. There are none if the module has anywhere to keep state.
    idle: Option<Mutex<Vec<Running>>>,
}

struct Running {
    store: Store<StoreLimits>,
    value: Func,
}

impl Module {
    /// Takes the binary or the text format. An error says what to change.
    pub fn new(source: &[u8]) -> Result<Module, String> {
        let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
        let bytes = wat::parse_bytes(source).map_err(|error| format!("it is not WebAssembly: {}", one_line(&error)))?;
        let bytes = without_custom_sections(&bytes).unwrap_or_else(|| bytes.into_owned());
        if bytes.len() > MODULE_BYTES_MAX {
            return Err(Module::too_large());
        }
        let mut config = Config::default();
        // Lazy compilation would be paid for from the fuel of whichever call came first.
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager).ignore_custom_sections(true);
        let compiled = wasmi::Module::new(&Engine::new(&config), &bytes)
            .map_err(|error| format!("it is not a valid module: {}", one_line(&error)))?;
        if let Some(import) = compiled.imports().next() {
            return Err(format!("it imports `{}.{}`, and a module may import nothing", import.module(), import.name()));
        }
        let arity = arity_of(&compiled)?;
        let module = Module { idle: (!can_keep_state(&bytes)).then(Mutex::default), bytes, arity, compiled };
        module.start().map_err(|fault| format!("on being loaded, it {}", fault.what))?;
        Ok(module)
    }

    pub fn too_large() -> String {
        format!("a module is limited to {} KiB; build it optimised for size", MODULE_BYTES_MAX >> 10)
    }

    pub fn call(&self, arguments: &[f64]) -> Result<f64, Fault> {
        let idle = || self.idle.as_ref().map(|idle| idle.lock().unwrap_or_else(PoisonError::into_inner));
        let mut running = idle().and_then(|mut idle| idle.pop()).map_or_else(|| self.start(), Ok)?;
        let arguments: Vec<Val> = arguments.iter().map(|&argument| argument.into()).collect();
        let mut results = [Val::from(f64::NAN)];
        refuel(&mut running.store);
        let outcome = running.value.call(&mut running.store, &arguments, &mut results);
        let fuel_used = fuel_used(&running.store);
        idle().into_iter().zip([running]).for_each(|(mut idle, running)| idle.push(running));
        outcome.map_err(|error| fault(&error, fuel_used))?;
        Ok(results[0].f64().map_or(f64::NAN, f64::from))
    }

    fn start(&self) -> Result<Running, Fault> {
        let limits = StoreLimitsBuilder::new().memory_size(MODULE_MEMORY_MAX).memories(1);
        let limits = limits.table_elements(TABLE_ELEMENTS_MAX).tables(1).trap_on_grow_failure(true);
        let mut store = Store::new(self.compiled.engine(), limits.build());
        store.limiter(|limits| limits);
        refuel(&mut store);
        let instance =
            Instance::new(&mut store, &self.compiled, &[]).map_err(|error| fault(&error, fuel_used(&store)))?;
        Ok(Running { value: instance.get_func(&store, EXPORT).expect("the export has been checked"), store })
    }
}

fn arity_of(module: &wasmi::Module) -> Result<usize, String> {
    let Some(ExternType::Func(signature)) = module.get_export(EXPORT) else {
        return Err(format!("it exports no function named `{EXPORT}`"));
    };
    let (parameters, results) = (signature.params(), signature.results());
    if !(1..=ARGUMENTS_MAX).contains(&parameters.len()) {
        return Err(format!("`{EXPORT}` must take 1 to {ARGUMENTS_MAX} arguments, but takes {}", parameters.len()));
    }
    if results != [ValType::F64] || parameters.iter().any(|&parameter| parameter != ValType::F64) {
        let found = format!("takes {parameters:?} and gives {results:?}").to_lowercase();
        return Err(format!("`{EXPORT}` must take an f64 for each argument and give one f64, but {found}"));
    }
    Ok(parameters.len())
}

/// Names and debugging information can be most of a file. One that is damaged gives `None`.
fn without_custom_sections(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mut kept, mut start) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload.ok()?;
        let end = match (&payload, payload.as_section()) {
            (Payload::Version { range, .. }, _) => range.end,
            (_, Some((_, range))) => range.end,
            (_, None) => continue,
        };
        if !matches!(payload, Payload::CustomSection(_)) {
            kept.extend_from_slice(bytes.get(start..end)?);
        }
        start = end;
    }
    Some(kept)
}

fn can_keep_state(bytes: &[u8]) -> bool {
    Parser::new(0).parse_all(bytes).any(|payload| match payload {
        Ok(Payload::GlobalSection(globals)) => globals.into_iter().flatten().any(|global| global.ty.mutable),
        Ok(Payload::MemorySection(_) | Payload::TableSection(_)) | Err(_) => true,
        Ok(_) => false,
    })
}

fn refuel(store: &mut Store<StoreLimits>) {
    store.set_fuel(FUEL_MAX).expect("fuel is metered");
}

fn fuel_used(store: &Store<StoreLimits>) -> u64 {
    FUEL_MAX - store.get_fuel().expect("fuel is metered")
}

fn fault(error: &wasmi::Error, fuel_used: u64) -> Fault {
    use InstantiationError::*;
    let too_large = || {
        let memory = MODULE_MEMORY_MAX >> 20;
        (format!("asked for more than its {memory} MiB of memory, or {TABLE_ELEMENTS_MAX} table elements"), fuel_used)
    };
    let (what, fuel_wasted) = match (error.as_trap_code(), error.kind()) {
        (Some(TrapCode::OutOfFuel), _) => {
            (format!("ran out of fuel, which lasts about {FUEL_MAX} instructions"), FUEL_MAX)
        }
        (Some(TrapCode::GrowthOperationLimited), _) => too_large(),
        (Some(trap), _) => (format!("trapped: {trap}"), 0),
        (_, ErrorKind::Instantiation(FailedToInstantiateMemory(_) | FailedToInstantiateTable(_))) => too_large(),
        (_, ErrorKind::Instantiation(TooManyMemories | TooManyTables)) => {
            ("asked for more than one memory or table".into(), 0)
        }
        (_, ErrorKind::Instantiation(ElementSegmentDoesNotFit { .. })) => ("wrote past the end of its table".into(), 0),
        _ => (format!("failed: {}", one_line(error)), 0),
    };
    Fault { what, fuel_wasted }
}

/// The text format's errors go on to quote the source, after a line that gives the place.
fn one_line(error: &impl ToString) -> String {
    let text = error.to_string();
    let mut lines = text.lines();
    let (message, place) = (lines.next().unwrap_or_default(), lines.find_map(|line| line.split_once("<anon>:")));
    place.map_or(message.to_owned(), |(_, place)| format!("{message}, at line and column {place}"))
}
