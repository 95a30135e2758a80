//! `popc`, which stands in for Poplar's compiler of codelets. It checks sources, and packs them into a `.gp` file.

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

use ipu_core::IpuModel;
use ipu_core::codelets::{CodeletOptions, write_package};

/// Build scripts take the third word as the version of Poplar, and choose their API by it.
const VERSION: &str = concat!("POPLAR version 3.4.0 (ipupy ", env!("CARGO_PKG_VERSION"), ")");
const TARGETS: [&str; 4] = ["cpu", "ipu1", "ipu2", "ipu21"];
const DEFAULT_CHIP: &str = "ipu2";

const USAGE: &str = "\
Usage: popc [OPTION]... FILE... -o OUTPUT.gp

Packs sources of C++ or C, with their headers and flags, and other .gp files into one .gp file for ipupy.
Each source is compiled at once with the host's compiler, which CXX chooses, so that its mistakes are reported.

  -o FILE           The file to write. By default it is a.gp.
  -I DIR            Search a folder for headers.
  -D NAME[=VALUE]   Define a macro. -U NAME removes one.
  --target=LIST     Check the sources for ipu2 if it is listed, or else for the last chip. The file serves any.
  -O, -g, -W...     Accepted, and of no effect.
  --list-targets    Print the names that --target takes.
  --version         Print the version of Poplar that this stands in for, and that of ipupy.

Other flags go to the host's compiler.";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Removes each use of an option from `arguments`, and returns its values.
fn take_values(arguments: &mut Vec<String>, names: &[&str]) -> Result<Vec<String>> {
    let mut values = Vec::new();
    let mut given = std::mem::take(arguments).into_iter();
    while let Some(word) = given.next() {
        let joined = |name: &&str| {
            let rest = word.strip_prefix(name)?;
            rest.strip_prefix('=').or((*name == "-o").then_some(rest))
        };
        if names.contains(&word.as_str()) {
            values.push(given.next().ok_or_else(|| format!("the flag {word} needs a value"))?);
        } else if let Some(value) = names.iter().find_map(joined) {
            values.push(value.to_owned());
        } else {
            arguments.push(word);
        }
    }
    Ok(values)
}

/// The chips among lists of targets. Codelets are the same on a CPU target as on the default chip.
fn chips(lists: &[String]) -> Result<Vec<&str>> {
    let mut chips = Vec::new();
    for name in lists.iter().flat_map(|list| list.split(',')) {
        if !TARGETS.contains(&name) {
            return Err(format!("there is no target {name:?}; choose among {}", TARGETS.join(", ")).into());
        }
        chips.extend((name != "cpu").then_some(name));
    }
    Ok(chips)
}

fn run() -> Result<()> {
    let mut arguments = Vec::new();
    for argument in std::env::args_os().skip(1) {
        arguments.push(argument.into_string().map_err(|word| format!("the argument {word:?} is not UTF-8"))?);
    }
    let answer = arguments.iter().find_map(|word| match word.as_str() {
        "--version" => Some(VERSION.to_owned()),
        "--list-targets" => Some(TARGETS.join(",")),
        "--help" | "-h" => Some(USAGE.to_owned()),
        _ => None,
    });
    if let Some(answer) = answer {
        return Ok(writeln!(std::io::stdout(), "{answer}")?);
    }

    let output = take_values(&mut arguments, &["-o", "--output"])?.pop().unwrap_or("a.gp".to_owned());
    let targets = take_values(&mut arguments, &["--target", "-target", "-t"])?;
    let (options, inputs) = CodeletOptions::from_popc_arguments(arguments)?;
    if inputs.is_empty() {
        return Err("no input files; see popc --help".into());
    }
    // Most programs run on the default chip, and compiling for each of the others would take as long again.
    let chips = chips(&targets)?;
    let chip = chips.last().copied().filter(|_| !chips.contains(&DEFAULT_CHIP)).unwrap_or(DEFAULT_CHIP);
    let device = IpuModel::preset(chip)?.create_device()?;
    Ok(write_package(&inputs, &options, device.target(), output)?)
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("popc: {error}");
            ExitCode::FAILURE
        }
    }
}
