//! What a report says in plain words: why a program is slow, or why it does not fit.

use std::fmt;

use super::ids::TileId;
use super::text::printable;

/// The cause that a [`Finding`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// One tile has far more work in a step than the others.
    OverloadedTile,
    /// A variable is moved into another layout each time that it is read.
    RearrangedOperand,
    /// An exchange waits for one tile to send.
    SlowSender,
    /// An exchange waits for one tile to receive.
    SlowReceiver,
    /// Some IPUs have nothing to do for much of the run.
    IdleIpu,
    /// Most of the run goes to transfers to and from the host.
    HostTransfers,
    /// Many of the cycles rest on a guess.
    GuessedCycles,
    /// A variable is heaped on a tile that overflows.
    UnevenVariable,
    /// A variable is spread out, and still fills much of a tile that overflows.
    LargeVariable,
    /// The message buffers of a step fill much of a tile that overflows.
    LargeBuffers,
    /// Code, vertex state and stacks fill much of a tile that overflows.
    LargeCode,
}

impl FindingKind {
    /// The name, in snake case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::OverloadedTile => "overloaded_tile",
            Self::RearrangedOperand => "rearranged_operand",
            Self::SlowSender => "slow_sender",
            Self::SlowReceiver => "slow_receiver",
            Self::IdleIpu => "idle_ipu",
            Self::HostTransfers => "host_transfers",
            Self::GuessedCycles => "guessed_cycles",
            Self::UnevenVariable => "uneven_variable",
            Self::LargeVariable => "large_variable",
            Self::LargeBuffers => "large_buffers",
            Self::LargeCode => "large_code",
        }
    }

    /// What usually helps.
    pub const fn cure(self) -> &'static str {
        match self {
            Self::OverloadedTile => {
                "Spread the step's vertices evenly over more tiles. A built-in operation works where its data \
                 is, so spread its tensors, for example with map_linearly."
            }
            Self::RearrangedOperand => {
                "Map the variable as the step wants it, for example with create_matmul_inputs, \
                 create_conv_inputs or clone. Or copy it into that layout once, outside the loop."
            }
            Self::SlowSender => "Spread that data over more tiles, best of all onto those that read it.",
            Self::SlowReceiver => {
                "Spread the destination, or the vertices that read this data, over more tiles."
            }
            Self::IdleIpu => {
                "Give each IPU an equal share of the work. If they take turns, make a pipeline of them, so \
                 that each works on another batch."
            }
            Self::HostTransfers => {
                "Keep data on the IPU between uses, send it in a smaller type, or do more work for each transfer."
            }
            Self::GuessedCycles => {
                "Give those vertices a perf_estimate, or run them with count_instructions."
            }
            Self::UnevenVariable => "Spread it over more tiles, for example with map_linearly.",
            Self::LargeVariable => {
                "Use a smaller batch or element type, split it among more IPUs, or keep it in a remote buffer."
            }
            Self::LargeBuffers => {
                "Map the step's operands to the tiles that use them, or split the step. For a product or a \
                 convolution, lower available_memory_proportion."
            }
            Self::LargeCode => {
                "Use Repeat or functions for steps that recur, add fewer and larger vertices, and exchange \
                 fewer, longer pieces."
            }
        }
    }
}

/// One reason why a program is slow or does not fit. `Display` gives the problem, its source line and its cure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The cause, which also gives the usual [cure](FindingKind::cure).
    pub kind: FindingKind,
    /// What is wrong and what it costs, in a sentence or two.
    pub problem: String,
    /// The cycles at stake or, in a finding about memory, the bytes on its tile.
    pub cost: u64,
    /// The index, among the profile's steps, of the step that is most to blame.
    pub step: Option<usize>,
    /// The name of the variable that is most to blame.
    pub variable: Option<String>,
    /// The tile that is most to blame.
    pub tile: Option<TileId>,
    /// The line that added the step. For a variable, it is the line of the first step that uses it.
    pub source_line: Option<String>,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, cost: u64, problem: String) -> Finding {
        Finding { kind, problem, cost, step: None, variable: None, tile: None, source_line: None }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.problem)?;
        if let Some(line) = &self.source_line {
            write!(f, " See {}.", printable(line))?;
        }
        write!(f, " {}", self.kind.cure())
    }
}

/// A numbered list for a terminal. Each of its lines begins with a line break.
pub(crate) fn numbered(findings: &[Finding]) -> String {
    const WIDTH: usize = 100;
    let mut text = String::new();
    for (finding, number) in findings.iter().zip(1..) {
        text += &format!("\n  {number}.");
        let mut column = 0;
        for word in finding.to_string().split(' ') {
            let length = 1 + word.chars().count();
            if column > 0 && column + length > WIDTH {
                text += "\n    ";
                column = 0;
            }
            text += &format!(" {word}");
            column += length;
        }
    }
    text
}
