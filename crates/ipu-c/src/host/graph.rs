//! `poplar::Graph` as a whole, and its codelets.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ipu_core::codelets::CodeletOptions;
use ipu_core::{Graph, Target};

use super::vertices::VertexTable;
use crate::abi::{ErrorClass, Handle, Owned, Result, Text, Texts, guard, refuse};

/// A graph, or a virtual graph, with what all of its relatives share.
pub(super) struct HostGraph {
    pub graph: Graph,
    pub top_level: Graph,
    pub vertices: Arc<Mutex<VertexTable>>,
}

impl HostGraph {
    fn relative(&self, graph: Graph) -> Owned {
        Owned::new(HostGraph { graph, top_level: self.top_level.clone(), vertices: self.vertices.clone() })
    }
}

impl<'a> Handle<'a> {
    pub(super) fn host_graph(self) -> Result<&'a HostGraph> {
        match self.optional()? {
            Some(graph) => Ok(graph),
            None => {
                refuse!(General, "this Graph is empty: it was default-constructed, or has been moved from")
            }
        }
    }

    pub(crate) fn graph(self) -> Result<&'a Graph> {
        Ok(&self.host_graph()?.graph)
    }
}

/// An empty graph.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_new(target: Handle, replication_factor: usize) -> Owned {
    ErrorClass::ObjectCreation.guard(|| {
        let target = target.get::<Target>()?;
        let graph = match replication_factor {
            1 => Graph::new(target),
            _ => Graph::replicated(target, replication_factor)?,
        };
        Ok(Owned::new(HostGraph { top_level: graph.clone(), graph, vertices: Arc::default() }))
    })
}

/// A view of some of a graph's tiles.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_virtual(graph: Handle, begin: usize, end: usize) -> Owned {
    ErrorClass::ObjectCreation
        .guard(|| Ok(graph.host_graph()?.relative(graph.graph()?.create_virtual_graph(begin..end)?)))
}

/// The graph that a virtual graph is a part of.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_top_level(graph: Handle) -> Owned {
    guard(|| graph.host_graph().map(|graph| graph.relative(graph.top_level.clone())))
}

/// The target of one replica.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_target(graph: Handle) -> Owned {
    guard(|| Ok(Owned::new(graph.graph()?.target().clone())))
}

/// The number of replicas.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_replication_factor(graph: Handle) -> usize {
    guard(|| Ok(graph.graph()?.replication_factor()))
}

/// Loads codelets from sources and `.gp` files, with the flags of `popc`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_codelets(graph: Handle, paths: Texts, flags: Text) {
    ErrorClass::Compilation.guard(|| {
        let paths: Vec<&Path> = paths.iter().map(Text::path).collect();
        Ok(graph.graph()?.add_codelet_files(&paths, &CodeletOptions::from_popc_flags(&flags.text())?)?)
    })
}

/// Loads codelets from the text of a source.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_codelet_source(graph: Handle, source: Text, flags: Text) {
    ErrorClass::Compilation.guard(|| {
        Ok(graph
            .graph()?
            .add_codelet_source(&source.text(), &CodeletOptions::from_popc_flags(&flags.text())?)?)
    })
}

/// Whether a vertex of this name can be added.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_has_codelet(graph: Handle, name: Text) -> bool {
    guard(|| Ok(graph.graph()?.codelet(&name.text()).is_ok()))
}

/// The graph as a string of JSON.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_json(graph: Handle) -> Owned {
    guard(|| Ok(Owned::new(graph.graph()?.to_json()?)))
}

/// The graph as a string for Graphviz.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_dot(graph: Handle) -> Owned {
    guard(|| Ok(Owned::new(graph.graph()?.to_dot()?)))
}
