//! The options of `compileGraph` and of an Engine.

use std::path::PathBuf;

use ipu_core::EngineOptions;

use super::program::ipupy_warn_of_floating_point_controls;
use crate::abi::{Options, Result, Texts};

/// Keys that only concern Poplar's own compiler, runtime and tools. `docs/cpp.md` lists them.
const ACCEPTED: &str = include_str!("accepted_engine_options.txt");

const REPORT_SWITCHES: [&str; 3] =
    ["autoReport.all", "autoReport.outputGraphProfile", "autoReport.outputExecutionProfile"];
const FLOATING_POINT_CONTROLS: [&str; 3] =
    ["prng.enableStochasticRounding", "debug.floatPointOpException", "debug.nanOverflowMode"];

pub(super) struct HostEngineOptions {
    pub core: EngineOptions,
    pub report_folder: Option<PathBuf>,
}

impl HostEngineOptions {
    pub(super) fn new(flags: &Texts) -> Result<HostEngineOptions> {
        let mut flags = Options::new(flags);
        flags.override_from("POPLAR_ENGINE_OPTIONS")?;

        let mut core = EngineOptions::default();
        core.allow_out_of_memory = flags.take("debug.allowOutOfMemory")?.unwrap_or(false);
        core.seed = flags.take("prng.seed")?.unwrap_or(0);
        core.checked = flags.take("ipupy.checked")?.unwrap_or(false);
        core.count_instructions = flags.take("ipupy.countInstructions")?.unwrap_or(false);
        core.threads = flags.take("ipupy.threads")?;

        let mut any_is_set = |keys: [&'static str; 3]| -> Result<bool> {
            keys.into_iter().try_fold(false, |found, key| Ok(flags.take(key)?.unwrap_or(false) || found))
        };
        if any_is_set(FLOATING_POINT_CONTROLS)? {
            ipupy_warn_of_floating_point_controls();
        }
        let wants_report = any_is_set(REPORT_SWITCHES)?;
        let folder = flags.take("autoReport.directory")?.unwrap_or_else(|| PathBuf::from("."));
        flags.finish("an Engine", &ACCEPTED.lines().collect::<Vec<_>>())?;
        Ok(HostEngineOptions { core, report_folder: wants_report.then_some(folder) })
    }
}
