//! Counting what a vertex executes, by editing its x86-64 assembly.
//!
//! Scalar x86 code has about one instruction for each of a worker's turns. Each straight run of instructions adds
//! its weight to a counter.

use crate::cost::ops::{DIVIDE, INTEGER_DIVIDE, POWER, ROOT, SERIES, TRIGONOMETRIC};
use crate::vertex::work::Rate;

/// Keeps the loops as they are written, as the IPU's compiler mostly does.
pub(super) fn flags(is_clang: bool) -> &'static [&'static str] {
    match is_clang {
        true => &[
            "-fno-vectorize",
            "-fno-slp-vectorize",
            "-fno-unroll-loops",
            "-fno-builtin-memcpy",
            "-fno-builtin-memset",
            "-fno-builtin-memmove",
        ],
        false => &["-fno-tree-vectorize", "-fno-unroll-loops", "-fno-tree-loop-distribute-patterns"],
    }
}

fn turns(work: Rate) -> u64 {
    if let Rate::TurnsPerElement(turns) = work { turns } else { 1 }
}

/// A call into the host's libraries stands for what the chip would do instead.
fn call_weight(callee: &str) -> u64 {
    let name = callee.split('@').next().unwrap_or(callee);
    match name.strip_suffix('f').filter(|_| name != "erf").unwrap_or(name) {
        "__sanitizer_cov_trace_pc" | "__extendhfsf2" | "__truncsfhf2" => 0,
        "exp" | "exp2" | "log" | "log2" => turns(DIVIDE),
        "sqrt" | "tanh" => turns(ROOT),
        "erf" | "expm1" | "log1p" => turns(SERIES),
        "pow" | "cbrt" => turns(POWER),
        "fmod" => turns(INTEGER_DIVIDE),
        "sin" | "cos" | "tan" | "sincos" | "asin" | "acos" | "atan" | "atan2" => turns(TRIGONOMETRIC),
        _ => 1,
    }
}

fn weight(mnemonic: &str, operands: &str) -> u64 {
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    match () {
        // The chip's branches compare by themselves, and its three-operand instructions need no copies.
        () if begins(&["cmp", "test", "comis", "ucomis", "nop", "endbr"]) => 0,
        () if begins(&["movap", "pxor", "xorps"]) && !operands.contains('(') => 0,
        () if begins(&["divs", "divp"]) => turns(DIVIDE),
        () if begins(&["sqrt"]) => turns(ROOT),
        () if begins(&["div", "idiv"]) => turns(INTEGER_DIVIDE),
        () if begins(&["call", "jmp"]) => call_weight(operands),
        () => 1,
    }
}

/// It changes no flags, and steps over the red zone.
fn add_to_counter(turns: u64) -> String {
    format!(
        "\tleaq -128(%rsp), %rsp\n\tpushq %rax\n\tmovq ipupy_turns(%rip), %rax\n\tleaq {turns}(%rax), %rax\n\
         \tmovq %rax, ipupy_turns(%rip)\n\tpopq %rax\n\tleaq 128(%rsp), %rsp\n"
    )
}

pub(super) fn instrument(assembly: &str) -> String {
    let mut output = String::new();
    let mut run = String::new();
    let mut total = 0;
    for line in assembly.lines() {
        let code = line.split('#').next().unwrap_or_default().trim();
        let (mnemonic, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let is_instruction =
            mnemonic.starts_with(|c: char| c.is_ascii_lowercase()) && !mnemonic.ends_with(':');
        let is_label = mnemonic.ends_with(':') && operands.is_empty();
        let ends_run =
            is_instruction && ["j", "call", "ret"].iter().any(|prefix| mnemonic.starts_with(prefix));
        if is_instruction {
            total += weight(mnemonic, operands.trim());
        }
        // A run begins at its first instruction, and its count goes before that.
        if run.is_empty() && !is_instruction { &mut output } else { &mut run }.extend([line, "\n"]);
        if is_label || ends_run {
            output.extend([
                if total > 0 { add_to_counter(total) } else { String::new() },
                std::mem::take(&mut run),
            ]);
            total = 0;
        }
    }
    output + &run
}
