//! The options of `compileGraph` and of an Engine.

use std::path::PathBuf;

use ipu_core::EngineOptions;

use crate::abi::{Options, Result, Texts};

/// Keys that only concern Poplar's own compiler, runtime and tools. `docs/cpp-options.md` lists them.
const ACCEPTED: &str = include_str!("accepted_engine_options.txt");

const REPORT_SWITCHES: [&str; 3] =
    ["autoReport.all", "autoReport.outputGraphProfile", "autoReport.outputExecutionProfile"];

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

        let traps = flags.take("debug.floatPointOpException")?;
        let control = &mut core.floating_point;
        (control.invalid, control.divide_by_zero, control.overflow) = (traps, traps, traps);
        control.stochastic_rounding = flags.take("prng.enableStochasticRounding")?;
        control.nan_on_overflow = flags.take("debug.nanOverflowMode")?;

        let mut wants_report = false;
        for key in REPORT_SWITCHES {
            wants_report |= flags.take(key)?.unwrap_or(false);
        }
        let folder = flags.take("autoReport.directory")?.unwrap_or_else(|| PathBuf::from("."));
        flags.finish("an Engine", &ACCEPTED.lines().collect::<Vec<_>>())?;
        Ok(HostEngineOptions { core, report_folder: wants_report.then_some(folder) })
    }
}
