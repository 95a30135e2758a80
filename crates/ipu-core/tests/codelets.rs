//! C++ codelets as a Rust user meets them.
#![cfg(feature = "codelets")]

use ipu_core::{Engine, Graph, IpuModel, Program, Type, Vertices};

const SOURCE: &str = "
#include <poplar/Vertex.hpp>
using namespace poplar;
struct Weigh : Vertex {
    Vector<Input<Vector<int>>> rows;
    Vector<int> weights;
    Output<int> out;
    void compute() {
        *out = 0;
        for (unsigned i = 0; i < rows.size(); ++i)
            for (int term : rows[i]) *out += weights[i] * term;
    }
};
struct Count : Vertex {
    Input<Vector<int>> in;
    Output<int> out;
    void compute() { *out = in.size(); }
};
";

#[test]
fn fields_take_lists_and_tensors_of_different_shapes() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("weigh.cpp");
    std::fs::write(&path, SOURCE)?;
    // SAFETY: this is the only test in its process, so nothing else reads the environment.
    unsafe { std::env::set_var("XDG_CACHE_HOME", folder.path()) };

    let device = IpuModel::default().create_device()?;
    let graph = Graph::new(device.target());
    graph.add_codelets(&path, &Default::default())?;
    let terms = graph.add_constant(&[3], &[1, 2, 3], "terms")?;
    let out = graph.add_variable(Type::Int, &[3], "out")?;
    graph.map_rows(&terms, 0..3)?;
    graph.map_rows(&out, 0..3)?;
    graph.create_host_read("out", &out)?;

    let rows = [terms.slice(..1, 0)?, terms.slice(1.., 0)?];
    let step = graph.add_compute_set("step");
    let weigh = graph.add_vertex(&step, &graph.codelet("Weigh")?)?;
    graph.set_vertex_tile(&weigh, 0)?;
    graph.connect_list(&weigh.field("rows"), &rows)?;
    graph.set_field_values(&weigh.field("weights"), &[100, 10])?;
    graph.connect(&weigh.field("out"), &out.index(0)?)?;
    let counts = Vertices::new(&graph.codelet("Count")?, 1..3);
    graph.add_vertices(&step, counts.connect_each("in", rows).connect("out", &out.slice(1.., 0)?))?;

    let mut engine = Engine::new(&graph, Program::execute(&step))?;
    engine.load(&device)?;
    engine.run(0)?;
    assert_eq!(engine.read_tensor::<i32>("out")?, [100 + 10 * (2 + 3), 1, 2]);
    Ok(())
}
