//! What the tests of single passes share.

use super::{Code, Context, Executable, Options, compile, lower};
use crate::support::observer::{Unobserved, Watch};
use crate::vertex::kernel::Mode;
use crate::{Graph, IpuModel, Program, Result, Tensor, Type};

/// A graph for a small machine.
pub(crate) struct Bench {
    pub graph: Graph,
}

impl Bench {
    pub fn new(num_ipus: usize, tiles_per_ipu: usize) -> Result<Bench> {
        let device = IpuModel { num_ipus, tiles_per_ipu, ..IpuModel::default() }.create_device()?;
        Ok(Bench { graph: Graph::new(device.target()) })
    }

    /// A variable that lies on one tile.
    pub fn on_tile(&self, element_type: Type, shape: &[usize], tile: usize) -> Result<Tensor> {
        let variable = self.graph.add_variable(element_type, shape, "")?;
        self.graph.set_tile_mapping(&variable, tile)?;
        Ok(variable)
    }

    /// A matrix of floats whose rows are dealt out to the tiles in turn.
    pub fn rows(&self, rows: usize, columns: usize) -> Result<Tensor> {
        let variable = self.graph.add_variable(Type::Float, &[rows, columns], "")?;
        self.graph.map_rows(&variable, (0..rows).map(|row| row % self.graph.target().num_tiles()))?;
        Ok(variable)
    }

    pub fn compile(&self, program: Program, mode: Mode) -> Result<Executable> {
        compile(
            &self.graph,
            &program.into(),
            Options { mode, ..Options::ESTIMATING },
            &Watch::new(&Unobserved, ""),
        )
    }
}

/// Lowers a program, and hands its code to the pass under test.
pub(super) fn with_context<T>(
    graph: &Graph,
    program: Program,
    pass: impl FnOnce(&Context, Code) -> Result<T>,
) -> Result<T> {
    let watch = Watch::new(&Unobserved, "");
    let context = Context::new(graph, Options { mode: Mode::Checked, ..Options::ESTIMATING }, &watch)?;
    let code = lower::lower(&context, &program.into())?.verified();
    pass(&context, code)
}
