//! The step that sets the floating-point control.

use super::builder::build;
use super::draft::Draft;
use crate::graph::{Graph, Sequence};
use crate::numeric::FloatingPointBehaviour;
use crate::support::error::{Cause, Result};
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::work::{Arithmetic, Work};

/// Appends a step that changes the floating-point control of every tile, until another such step or a load.
///
/// The control governs the built-in operations. Users' vertices always round to nearest, and have no traps.
pub fn set_floating_point_behaviour(
    graph: &Graph,
    behaviour: FloatingPointBehaviour,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    build(graph, program, name, "set_floating_point_behaviour", |builder| {
        let kind = builtin("ops::SetFloatingPointBehaviour".to_owned(), Vec::new(), SetBehaviour(behaviour));
        let arithmetic = Arithmetic { streamed: Vec::new(), operators: Vec::new() };
        let mut draft = Draft::new(&kind);
        draft.add(builder.tile(0), Work::Elementwise { arithmetic: arithmetic.into(), elements: 0 }, [])?;
        builder.execute(&kind, draft)
    })
}

struct SetBehaviour(FloatingPointBehaviour);

impl HostKernel for SetBehaviour {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        fields.call().generator.change_behaviour(self.0);
        Ok(())
    }
}
