//! Counting what a vertex would issue on the chip, by editing its LLVM code.

use std::fmt::Write;

use super::issue::Issue;

/// The name of the 64-bit variable to which [`count_llvm_code`] has code add its turns.
pub const LLVM_COUNTER: &str = "ipupy_turns";

/// The lanes of the first vector type in an instruction. The chip's compiler would not have vectorised the loop.
fn lanes(instruction: &str) -> u64 {
    let length = |after: &str| after.split_once(" x ")?.0.parse().ok();
    instruction.split('<').skip(1).find_map(length).unwrap_or(1)
}

fn issue_of_call(instruction: &str) -> Issue {
    let Some((_, name)) = instruction.split_once('@') else { return Issue::MAIN };
    let name = name.split('(').next().unwrap_or(name);
    let Some(intrinsic) = name.strip_prefix("llvm.") else {
        return Issue::of_function(name.trim_start_matches("numba_")).unwrap_or(Issue::MAIN);
    };
    match intrinsic.split('.').next().unwrap_or(intrinsic) {
        "masked" | "smin" | "smax" | "umin" | "umax" | "abs" | "ctpop" | "ctlz" | "cttz" => Issue::MAIN,
        "vector" => Issue::AUX,
        other => Issue::of_function(other).unwrap_or(Issue::FREE),
    }
}

fn issue(opcode: &str, instruction: &str) -> Issue {
    let operand_is_constant = || {
        instruction.ends_with(|c: char| c.is_ascii_digit() || c == ')' || c == '>') && {
            instruction.rsplit(',').next().is_some_and(|last| !last.contains('%'))
        }
    };
    let each = match opcode {
        "fadd" | "fsub" | "fmul" | "fneg" | "fcmp" => Issue::AUX,
        "sitofp" | "uitofp" | "fptosi" | "fptoui" => Issue::CONVERT,
        "fdiv" => Issue::DIVIDE,
        "frem" => Issue::INTEGER_DIVIDE,
        // A division by a constant becomes a multiplication and a shift.
        "sdiv" | "udiv" | "srem" | "urem" if operand_is_constant() => Issue::MAIN.times(3),
        "sdiv" | "udiv" | "srem" | "urem" => Issue::INTEGER_DIVIDE,
        // Loads and stores step their pointers for nothing, and a counted loop pays only its branch.
        "add" if operand_is_constant() => Issue::FREE,
        // A branch with weights is one of numba's own checks, which the chip's code would not have.
        "br" if instruction.starts_with("label") || instruction.contains("!prof") => Issue::FREE,
        "load" | "store" | "br" | "switch" | "ret" | "add" | "sub" | "mul" | "shl" | "lshr" | "ashr"
        | "and" | "or" | "xor" | "select" => Issue::MAIN,
        "call" => issue_of_call(instruction),
        _ => Issue::FREE,
    };
    each.times(lanes(instruction))
}

/// Takes the text of an optimised LLVM module. Each block of the result adds the turns that a worker would take for
/// it to the variable [`LLVM_COUNTER`].
pub fn count_llvm_code(module: &str) -> String {
    let mut output = format!("@{LLVM_COUNTER} = global i64 0\n");
    let (mut block, mut is_in_function) = (Issue::FREE, false);
    for (number, line) in module.lines().enumerate() {
        is_in_function = line.starts_with("define ") || is_in_function && line != "}";
        let code = line.trim_start();
        let code =
            if code.starts_with('%') { code.split_once(" = ").map_or(code, |parts| parts.1) } else { code };
        let code = ["tail ", "notail "].iter().find_map(|mark| code.strip_prefix(mark)).unwrap_or(code);
        if is_in_function && let Some((opcode, instruction)) = code.split_once(' ') {
            block = block + issue(opcode, instruction);
            if matches!(opcode, "br" | "switch" | "ret") {
                let (turns, old) = (std::mem::take(&mut block).turns(), format!("%ipupy.{number}"));
                let _ = writeln!(
                    output,
                    "  {old} = load i64, ptr @{LLVM_COUNTER}\n  {old}.new = add i64 {old}, {turns}\n  \
                     store i64 {old}.new, ptr @{LLVM_COUNTER}"
                );
            }
        }
        if line.starts_with("source_filename") || line.starts_with("target ") {
            // These have to come before any definition.
            output.insert_str(0, &format!("{line}\n"));
        } else {
            output.extend([line, "\n"]);
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vectorised_block_counts_as_its_lanes_on_two_pipelines() {
        let module = "define void @f(ptr %p) {\n  %a = load <4 x float>, ptr %p\n  \
                      %b = fdiv <4 x float> %a, %a\n  store <4 x float> %b, ptr %p\n  ret void\n}\n";
        // Four divisions of three turns, beside half of the nine loads, stores and returns.
        assert!(count_llvm_code(module).contains("add i64 %ipupy.4, 16\n"));
    }
}
