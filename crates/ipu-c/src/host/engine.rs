//! `poplar::Engine`: compiling, running and profiles. A `poplar::Executable` is an Engine that no one has used yet.

use std::io::Write;
use std::sync::{Arc, Mutex};

use ipu_core::dynamic::{ClaimedEngine, ProfiledRuns, SharedEngine, lock};
use ipu_core::{Cause, Engine, Error, Observer};
use serde_json::Value;

use super::engine_options::HostEngineOptions;
use crate::abi::{Callback, ErrorClass, Handle, Handles, Owned, Result, Text, Texts, guard, refuse};

struct HostEngine {
    engine: SharedEngine,
    printer: Arc<Printer>,
    clock_frequency: f64,
}

/// Takes printed tensors to a C++ stream.
#[derive(Default)]
struct Printer(Mutex<Option<Callback>>);

impl Observer for Printer {
    fn warn(&self, text: &str) -> Result<(), Cause> {
        warn(text);
        Ok(())
    }

    fn print(&self, text: &str) -> Result<(), Cause> {
        let mut line = Text::of(text);
        lock(&self.0).as_mut().map_or(Ok(()), |print| print.call(&[(&raw mut line).cast()]))
    }
}

fn warn(text: &str) {
    _ = writeln!(std::io::stderr(), "ipupy: warning: {text}");
}

impl<'a> Handle<'a> {
    fn host_engine(self) -> Result<&'a HostEngine> {
        match self.optional()? {
            Some(engine) => Ok(engine),
            None => refuse!(Runtime, "this Engine or Executable is empty: it has been moved from"),
        }
    }

    pub(super) fn engine(self) -> Result<ClaimedEngine> {
        Ok(self.host_engine()?.engine.claim()?)
    }
}

/// Checks and compiles programs.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_compile(graph: Handle, programs: Handles, flags: Texts) -> Owned {
    ErrorClass::Compilation.guard(|| {
        let (host_graph, printer) = (graph.host_graph()?, Arc::new(Printer::default()));
        let HostEngineOptions { mut core, report_folder } = HostEngineOptions::new(&flags)?;
        core.observer = Some(printer.clone());
        let graph = &host_graph.top_level;
        lock(&host_graph.vertices).complete(graph)?;
        let programs = programs.iter().map(|program| program.program()).collect::<Result<Vec<_>>>()?;
        let engine = SharedEngine::new(Engine::with_options(graph, programs, core)?);
        engine.claim()?.profile_runs(ProfiledRuns::All);
        if let Some(folder) = report_folder {
            engine.claim()?.save_profile_in(folder);
        }
        Ok(Owned::new(HostEngine { engine, printer, clock_frequency: graph.target().tile_clock_frequency }))
    })
}

/// Checks the options of an Engine that is made from an Executable, and applies those that concern runs.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_configure(engine: Handle, flags: Texts) {
    guard(|| {
        let mut engine = engine.engine()?;
        if let Some(folder) = HostEngineOptions::new(&flags)?.report_folder {
            engine.save_profile_in(folder);
        }
        Ok(())
    })
}

/// Has `print` called with a pointer to the Text of each printed tensor.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_print_to(engine: Handle, print: Callback) {
    guard(|| {
        // The claim keeps a callback from replacing itself while it runs.
        let _claim = engine.engine()?;
        *lock(&engine.host_engine()?.printer.0) = Some(print);
        Ok(())
    })
}

/// Allocates the variables on a device.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_load(engine: Handle, device: Handle) {
    ErrorClass::Runtime.guard(|| Ok(engine.engine()?.load(&*device.device()?)?))
}

/// Runs a program to its end.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_run(engine: Handle, program: usize) {
    ErrorClass::Runtime.guard(|| match engine.host_engine()?.engine.run(program) {
        Err(Error::Program(message)) => refuse!(Application, "{message}"),
        outcome => Ok(outcome?),
    })
}

/// Chooses whether later runs are added to the profile.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_set_profiling(engine: Handle, is_on: bool) {
    let runs = if is_on { ProfiledRuns::All } else { ProfiledRuns::NoMore };
    guard(|| engine.engine().map(|mut engine| engine.profile_runs(runs)))
}

/// Forgets the runs in the profile.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_reset_profile(engine: Handle) {
    guard(|| engine.engine().map(|mut engine| engine.reset_profile()))
}

/// The simulated length of all runs so far.
#[repr(C)]
#[derive(Default)]
pub struct Elapsed {
    cycles: u64,
    seconds: f64,
}

/// The simulated length of all runs so far.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_elapsed(engine: Handle) -> Elapsed {
    guard(|| {
        let cycles = engine.engine()?.elapsed_cycles().0;
        Ok(Elapsed { cycles, seconds: cycles as f64 / engine.host_engine()?.clock_frequency })
    })
}

/// The summary of the profile, as a string. Before any run, it has only the memory.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_summary(engine: Handle, with_runs: bool) -> Owned {
    guard(|| {
        let engine = engine.engine()?;
        let memory = engine.memory().to_string();
        let profile = engine.profile().ok().filter(|_| with_runs).map(|profile| profile.to_string());
        let execution = profile.map(|text| format!("Execution:\n{}\n", text.trim_end_matches(&memory)));
        Ok(Owned::new(format!("{}Memory Usage:\n{memory}\n", execution.unwrap_or_default())))
    })
}

/// The saved form of the profile or, without `with_runs` or before any run, of the memory report.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_profile(engine: Handle, with_runs: bool) -> Owned {
    guard(|| {
        let engine = engine.engine()?;
        let profile = engine.profile().ok().filter(|_| with_runs);
        let json = profile.map_or_else(|| engine.memory().to_json(), |profile| profile.to_json());
        Ok(Owned::new(serde_json::from_str::<Value>(&json).unwrap_or_default()))
    })
}

/// The member of a JSON object that has this key or, of an array, the one at this index.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_json_member(json: Handle, key: Text, index: usize) -> Owned {
    guard(|| {
        let (json, key) = (json.get::<Value>()?, key.text());
        match if key.is_empty() { json.get(index) } else { json.get(&*key) } {
            Some(member) => Ok(Owned::new(member.clone())),
            None if key.is_empty() => refuse!(Index, "this part of the profile has no element {index}"),
            None => refuse!(
                Index,
                "this part of the profile has no {key:?}; ipupy's profiles have keys of their own"
            ),
        }
    })
}

/// The number of members of a JSON object or array.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_json_len(json: Handle) -> usize {
    guard(|| match json.get()? {
        Value::Array(members) => Ok(members.len()),
        Value::Object(members) => Ok(members.len()),
        other => refuse!(Type, "{other} has no members"),
    })
}

/// A JSON value as a string. With `is_unquoted`, a JSON string gives only its contents.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_json_text(json: Handle, is_pretty: bool, is_unquoted: bool) -> Owned {
    guard(|| {
        Ok(Owned::new(match json.get()? {
            Value::String(text) if is_unquoted => text.clone(),
            json if is_pretty => format!("{json:#}"),
            json => json.to_string(),
        }))
    })
}
