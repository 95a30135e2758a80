//! Counting what a vertex would issue on the chip, by editing its x86-64 assembly.
//!
//! We add code to each branch-free run of instructions, which adds that run's turns to a counter. The host needs many
//! instructions for some of the chip's single ones: it handles a vector of halves lane by lane, and converts each half
//! to a float and back. The listing gives each instruction's place in the source. From that we tell which instructions
//! are lanes of one operation, and which only emulate it, so that the operation counts once.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cost::issue::Issue;

/// Keeps the loops as they are written, as the IPU's compiler mostly does.
pub(super) fn flags(is_clang: bool) -> Vec<&'static str> {
    let mut flags = vec!["-g1", "-fno-unroll-loops", "-DIPUPY_COUNTED"];
    flags.extend(match is_clang {
        true => &["-fno-vectorize", "-fno-slp-vectorize", "-fno-builtin-memcpy", "-fno-builtin-memset"][..],
        false => &["-fno-tree-vectorize", "-fno-tree-loop-distribute-patterns"],
    });
    flags.extend(is_clang.then_some("-fno-builtin-memmove"));
    // Without it each conversion of a half is a call, around which every register is saved.
    #[cfg(target_arch = "x86_64")]
    flags.extend(is_x86_feature_detected!("f16c").then_some("-mf16c"));
    flags
}

/// The number of a file, a line and a column.
type Place<'a> = [&'a str; 3];

/// Whether a mangled name is that of an operator of the class that stands for half where the compiler has no such
/// type, or of a vector of those. Other names begin with their length.
fn is_half_operator(name: &str) -> bool {
    name.strip_prefix("_ZN5ipupy")
        .is_some_and(|rest| rest.starts_with(char::is_lowercase) && rest.contains("4Half"))
}

struct Instruction<'a> {
    /// Without the `v` of AVX.
    mnemonic: &'a str,
    operands: &'a str,
    place: Place<'a>,
}

impl Instruction<'_> {
    fn begins(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.mnemonic.starts_with(prefix))
    }

    fn callee(&self) -> Option<&str> {
        self.begins(&["call", "jmp"]).then(|| self.operands.split('@').next().unwrap_or_default())
    }

    fn converts_half(&self) -> bool {
        self.begins(&["cvtph2ps", "cvtps2ph"])
            || matches!(self.callee(), Some("__extendhfsf2" | "__truncsfhf2" | "__truncdfhf2"))
    }

    fn calls_half_operator(&self) -> bool {
        self.callee().is_some_and(is_half_operator)
    }

    fn ends_run(&self) -> bool {
        let returns_here = self.begins(&["call"]) && (self.converts_half() || self.calls_half_operator());
        self.begins(&["j", "call", "ret"]) && !returns_here
    }

    /// The chip keeps constants in registers, and has enough of them that it need not spill what the host does.
    fn accesses_memory(&self) -> bool {
        self.operands.contains('(')
            && !self.operands.contains("(%rip)")
            && !self.operands.contains("(%rsp)")
            && !self.begins(&["lea", "nop", "call", "jmp"])
    }

    fn stores(&self) -> bool {
        self.accesses_memory() && self.operands.ends_with(')') && self.begins(&["mov", "pextr"])
    }

    /// What it does apart from loading or storing.
    fn work(&self) -> Issue {
        // The chip's instructions have three operands, so they need no copies. Its branches compare by themselves.
        const FREE: &[&str] = &[
            "mov",
            "clt",
            "cqt",
            "cmpl",
            "cmpq",
            "cmpw",
            "cmpb",
            "test",
            "nop",
            "endbr",
            "push",
            "pop",
            "pxor",
            "xorp",
            "pinsr",
            "pextr",
            "insertps",
            "pblend",
            "shufp",
            "pshuf",
            "unpck",
            "punpck",
            "zeroupper",
            "broadcast",
            "pbroadcast",
            "permil",
            "psrldq",
        ];
        // A load or a store adds a constant to its address, or steps its pointer, for nothing.
        let steps_pointer = self.begins(&["addq", "subq", "addl", "subl"]) && self.operands.starts_with('$')
            || self.begins(&["lea"]) && self.operands.matches(',').count() == 1
            || self.begins(&["inc", "dec"]);
        match self.callee() {
            _ if self.converts_half() || self.begins(FREE) || steps_pointer => Issue::FREE,
            Some("__sanitizer_cov_trace_pc") => Issue::FREE,
            Some(_) if self.calls_half_operator() => Issue::AUX,
            Some(name) => Issue::of_function(name).unwrap_or(Issue::MAIN),
            _ if self.begins(&["cvtsi2", "cvtts", "cvtss2si"]) => Issue::CONVERT,
            _ if self.begins(&["divs", "divp"]) => Issue::DIVIDE,
            _ if self.begins(&["sqrt"]) => Issue::of_function("sqrt").unwrap_or_default(),
            _ if self.begins(&["div", "idiv"]) => Issue::INTEGER_DIVIDE,
            _ if self.operands.contains("%xmm") || self.operands.contains("%ymm") => Issue::AUX,
            _ => Issue::MAIN,
        }
    }
}

/// The numbers that the listing gives to two of our own headers.
#[derive(Default)]
struct Headers<'a> {
    half: Option<&'a str>,
    vectors: Option<&'a str>,
}

fn issue(run: &[Instruction], headers: &Headers) -> Issue {
    let of_halves = |each: &&Instruction| each.converts_half() || each.calls_half_operator();
    let half_places: FxHashSet<Place> = run.iter().filter(of_halves).map(|each| each.place).collect();
    // How often each place does one thing, on so many lanes that the chip would do at once.
    let mut repeats = FxHashMap::<(Place, &str), (Issue, u64, u64)>::default();
    for each in run.iter().filter(|each| Some(each.place[0]) != headers.half || each.calls_half_operator()) {
        let is_in_vectors = Some(each.place[0]) == headers.vectors;
        let is_half = half_places.contains(&each.place) || is_in_vectors && !half_places.is_empty();
        let lanes = if is_half { 4 } else { 1 + u64::from(is_in_vectors) };
        let mut note = |what, issue, lanes| {
            repeats.entry((each.place, what)).or_insert((issue, lanes, 0)).2 += 1;
        };
        if each.stores() {
            note("store", Issue::MAIN, lanes.max(2));
        } else if each.accesses_memory() {
            note("load", Issue::MAIN, lanes);
        }
        let work = each.work();
        let packs_lanes = is_half && work == Issue::MAIN && !each.ends_run();
        if !packs_lanes {
            note(each.mnemonic, work, lanes);
        }
    }
    repeats.values().fold(Issue::FREE, |sum, &(issue, lanes, count)| sum + issue.times(count.div_ceil(lanes)))
}

/// It changes no flags, and steps over the red zone.
fn add_to_counter(turns: u64) -> String {
    format!(
        "\tleaq -128(%rsp), %rsp\n\tpushq %rax\n\tmovq ipupy_turns(%rip), %rax\n\tleaq {turns}(%rax), %rax\n\
         \tmovq %rax, ipupy_turns(%rip)\n\tpopq %rax\n\tleaq 128(%rsp), %rsp\n"
    )
}

pub(super) fn instrument(assembly: &str) -> String {
    let (mut output, mut text_of_run) = (String::new(), String::new());
    let (mut run, mut headers, mut place) = (Vec::new(), Headers::default(), Place::default());
    let mut is_in_half_operator = false;
    for line in assembly.lines() {
        let code = line.split('#').next().unwrap_or_default().trim();
        let (word, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let mut words = operands.split_whitespace();
        let mut ends_run = false;
        match word {
            ".loc" => place = std::array::from_fn(|_| words.next().unwrap_or_default()),
            ".file" if operands.contains("ipupy") && operands.contains("half.hpp") => {
                headers.half = words.next()
            }
            ".file" if operands.contains("ipupy") && operands.contains("vectors.hpp") => {
                headers.vectors = words.next()
            }
            ".type" => is_in_half_operator = is_half_operator(operands.trim()),
            // Nothing jumps to the labels that only debug information refers to.
            _ if word.ends_with(':') => {
                ends_run = ![".LBB", ".LBE", ".LBI", ".LVL", ".LVU", ".Ltmp"]
                    .iter()
                    .any(|start| word.starts_with(start))
                    || word.contains('_')
            }
            _ if word.starts_with(|c: char| c.is_ascii_lowercase()) => {
                let mnemonic = word.strip_prefix('v').unwrap_or(word);
                let instruction = Instruction { mnemonic, operands: operands.trim(), place };
                ends_run = instruction.ends_run();
                run.push(instruction);
            }
            _ => {}
        }
        // A run begins at its first instruction, and its count goes before that.
        if run.is_empty() { &mut output } else { &mut text_of_run }.extend([line, "\n"]);
        if ends_run {
            let turns = issue(&std::mem::take(&mut run), &headers).turns();
            output.extend((turns > 0 && !is_in_half_operator).then(|| add_to_counter(turns)));
            output += &std::mem::take(&mut text_of_run);
        }
    }
    output + &text_of_run
}
