//! The programs that an Engine is given, and how one of them is chosen.

use crate::graph::{Program, Sequence};

/// The programs of an Engine: one, a list, or a list with names.
#[derive(Clone, Debug)]
pub struct Programs(pub(super) Vec<(Option<String>, Program)>);

impl Programs {
    /// Programs that can be run by name, as well as by their place in the list.
    pub fn named(programs: impl IntoIterator<Item = (impl Into<String>, impl Into<Program>)>) -> Programs {
        Programs(programs.into_iter().map(|(name, program)| (Some(name.into()), program.into())).collect())
    }
}

impl<P: Into<Program>> FromIterator<P> for Programs {
    fn from_iter<I: IntoIterator<Item = P>>(programs: I) -> Programs {
        Programs(programs.into_iter().map(|program| (None, program.into())).collect())
    }
}

impl<P: Into<Program>, const N: usize> From<[P; N]> for Programs {
    fn from(programs: [P; N]) -> Programs {
        programs.into_iter().collect()
    }
}

impl<P: Into<Program>> From<Vec<P>> for Programs {
    fn from(programs: Vec<P>) -> Programs {
        programs.into_iter().collect()
    }
}

impl From<&Program> for Programs {
    fn from(program: &Program) -> Programs {
        [program].into()
    }
}

impl From<&Sequence> for Programs {
    fn from(sequence: &Sequence) -> Programs {
        [sequence].into()
    }
}

impl From<Program> for Programs {
    fn from(program: Program) -> Programs {
        [program].into()
    }
}

impl From<Sequence> for Programs {
    fn from(sequence: Sequence) -> Programs {
        [sequence].into()
    }
}

/// One of an Engine's programs, by its place in the list or by its name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ProgramRef<'a> {
    /// Its place in the list.
    Index(usize),
    /// Its name.
    Name(&'a str),
}

impl From<usize> for ProgramRef<'_> {
    fn from(index: usize) -> Self {
        ProgramRef::Index(index)
    }
}

impl<'a> From<&'a str> for ProgramRef<'a> {
    fn from(name: &'a str) -> Self {
        ProgramRef::Name(name)
    }
}
