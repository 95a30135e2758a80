//! A graph as text for other tools: JSON, and Graphviz's dot.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::{Value, json};

use super::{Graph, VertexSet};
use crate::support::error::Result;

const FORMAT_VERSION: u32 = 1;

impl Graph {
    /// Lists the variables, the compute sets of the user's own, and the streams. Nothing reads it back.
    pub fn to_json(&self) -> Result<String> {
        let contents = self.snapshot()?;
        let variables = contents.variables.iter().map(|variable| {
            let (name, element_type) = (&*variable.name, variable.element_type.name());
            json!({"name": name, "type": element_type, "shape": *variable.shape, "constant": variable.constant})
        });
        let compute_sets = contents.compute_sets.iter().map(|set| {
            let mut counts = BTreeMap::<&str, usize>::new();
            for batch in &set.batches {
                *counts.entry(batch.kind.name()).or_default() += batch.tiles.len();
            }
            json!({"name": &*set.name, "vertices": counts})
        });
        let streams = contents.streams.iter().map(|stream| {
            let (handle, element_type) = (stream.handle(), stream.element_type().name());
            json!({"handle": handle, "type": element_type, "elements": stream.num_elements()})
        });
        let graph = json!({
            "format": "ipupy graph",
            "version": FORMAT_VERSION,
            "tiles": self.root.replica.num_tiles(),
            "replicas": self.replication_factor(),
            "variables": Value::from_iter(variables),
            "compute_sets": Value::from_iter(compute_sets),
            "streams": Value::from_iter(streams),
        });
        Ok(graph.to_string())
    }

    /// Draws which variables each kind of vertex reads and writes, in each compute set of the user's own.
    pub fn to_dot(&self) -> Result<String> {
        let contents = self.snapshot()?;
        let mut lines = BTreeSet::new();
        for (number, set) in contents.compute_sets.iter().enumerate() {
            for (kind, variable, is_written) in connections(set)? {
                let step = Value::from(format!("{number}: {}\n{kind}", set.name));
                lines.insert(format!("{step} [shape=box]"));
                lines.insert(format!(
                    "v{variable} [label={}]",
                    Value::from(&*contents.variables[variable].name)
                ));
                lines.insert(if is_written {
                    format!("{step} -> v{variable}")
                } else {
                    format!("v{variable} -> {step}")
                });
            }
        }
        let mut dot = "digraph {\n".to_owned();
        lines.iter().for_each(|line| _ = writeln!(dot, "  {line};"));
        Ok(dot + "}\n")
    }
}

/// Each kind of vertex in a set, with a variable that it uses, and whether that use is a write.
fn connections(set: &VertexSet) -> Result<BTreeSet<(&str, usize, bool)>> {
    let mut found = BTreeSet::new();
    for batch in &set.batches {
        for (field, column) in batch.kind.fields().iter().zip(&batch.columns) {
            for vertex in 0..batch.tiles.len() {
                for tensor in column.get(vertex)?.tensors() {
                    for block in tensor.elements()?.blocks() {
                        let connection = |is_written| (batch.kind.name(), block.var.index(), is_written);
                        found.extend(field.role.reads().then(|| connection(false)));
                        found.extend(field.role.writes().then(|| connection(true)));
                    }
                }
            }
        }
    }
    Ok(found)
}
