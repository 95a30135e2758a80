//! The crate as a Rust user meets it.

use std::sync::Arc;

use ipu_core::{
    Bool, Cause, Device, Engine, EngineOptions, Error, Graph, InOut, Input, IpuModel, Observer, Output,
    Program, Progress, Result, Rows, Type, VertexKind, Vertices, concat, f16,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn small_graph() -> Result<(Device, Graph)> {
    let mut model = IpuModel::default();
    model.tiles_per_ipu = 4;
    let device = model.create_device()?;
    let graph = Graph::new(device.target());
    Ok((device, graph))
}

fn run(device: &Device, graph: &Graph, program: Program) -> Result<Engine> {
    let mut engine = Engine::new(graph, program)?;
    engine.load(device)?;
    engine.run(0)?;
    Ok(engine)
}

#[test]
fn a_closure_sees_rows_slices_and_state() -> Result<()> {
    let function = |grid: Rows<Input<i32>>, mut sums: Output<f16>, mut flag: InOut<Bool>, negate: bool| {
        for row in 0..grid.num_rows() {
            sums[row] =
                f16::from_f32(grid.row(row).iter().sum::<i32>() as f32 * if negate { -1.0 } else { 1.0 });
        }
        flag[0] = (!bool::from(flag[0])).into();
    };
    let kind = VertexKind::new("sum_rows", ["grid", "sums", "flag", "negate"], function);
    let (device, graph) = small_graph()?;
    let grid = graph.add_constant(&[3, 4], &(0..12).collect::<Vec<i32>>(), "grid")?;
    let sums = graph.add_variable(Type::Half, &[3], "sums")?;
    let flag = graph.add_variable(Type::Bool, &[], "flag")?;
    let step = graph.add_compute_set("step");
    let vertex = graph.add_vertex(&step, &kind)?;
    for (tile, (name, tensor)) in
        [("grid", grid.slice(1..3, 1)?), ("sums", sums.reverse(0)?), ("flag", flag.clone())]
            .iter()
            .enumerate()
    {
        graph.set_tile_mapping(tensor, tile)?;
        graph.connect(&vertex.field(name), tensor)?;
    }
    graph.set_field_value(&vertex.field("negate"), true)?;
    graph.set_vertex_tile(&vertex, 3)?;
    graph.set_initial_value(&flag, &[false])?;
    graph.create_host_read("sums", &sums)?;
    graph.create_host_read("flag", &flag)?;

    let mut engine = run(&device, &graph, Program::execute(&step))?;
    assert_eq!(engine.read_tensor::<f16>("sums")?, [-19.0, -11.0, -3.0].map(f16::from_f32));
    assert_eq!(engine.read_tensor::<Bool>("flag")?, [true.into()]);
    assert!(matches!(engine.read_tensor::<f32>("sums"), Err(Error::Type(_))));
    Ok(())
}

#[test]
fn a_panic_or_an_error_fails_the_vertex() -> Result<()> {
    let panics = VertexKind::new("panics", ["n"], |n: u32| assert!(n < 2, "n is {n}"));
    let fails =
        VertexKind::new("fails", ["n"], |n: u32| if n < 2 { Ok(()) } else { Err(format!("n is {n}")) });
    for kind in [panics, fails] {
        let (device, graph) = small_graph()?;
        let step = graph.add_compute_set("step");
        graph.add_vertices(&step, Vertices::new(&kind, 0..4).set_each("n", &[0u32, 1, 2, 3]))?;
        let error = run(&device, &graph, Program::execute(&step)).unwrap_err();
        assert!(matches!(error, Error::Vertex { cause: Some(_), .. }));
        assert!(error.to_string().contains("tile 2") && error.to_string().ends_with("n is 2"), "{error}");
    }
    Ok(())
}

#[test]
fn an_observer_stops_an_endless_loop() -> Result<()> {
    struct Impatient;
    impl Observer for Impatient {
        fn poll(&self, progress: Progress) -> Result<(), Cause> {
            if progress.activity == "running" { Err("enough".into()) } else { Ok(()) }
        }
    }
    let (device, graph) = small_graph()?;
    let mut options = EngineOptions::default();
    options.observer = Some(Arc::new(Impatient));
    let mut engine = Engine::with_options(&graph, Program::repeat(u64::MAX, Program::sync())?, options)?;
    engine.load(&device)?;
    assert!(matches!(engine.run(0), Err(Error::Interrupted(_))));
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, failure_persistence: None, ..ProptestConfig::default() })]

    /// Large enough to be cut into pieces for threads, and into boxes for the cache.
    #[test]
    fn a_large_rotated_transpose_moves_every_element(rows in 1usize..400, columns in 1usize..400, depth in 1usize..4, cut in 0usize..400) {
        let (device, graph) = small_graph()?;
        let cut = cut % columns;
        let values = (0..(rows * columns * depth) as u32).collect::<Vec<_>>();
        let source = graph.add_constant(&[rows, columns, depth], &values, "source")?;
        let destination = graph.add_variable(Type::UnsignedInt, &[columns, rows, depth], "destination")?;
        graph.set_tile_mapping(&source, 0)?;
        graph.set_tile_mapping(&destination, 1)?;
        graph.create_host_read("destination", &destination)?;
        let rotated = concat(&[source.slice(cut.., 1)?, source.slice(..cut, 1)?], 1)?.dim_shuffle(&[1, 0, 2])?;
        let mut options = EngineOptions::default();
        options.allow_out_of_memory = true;
        let mut engine = Engine::with_options(&graph, Program::copy(&rotated, &destination)?, options)?;
        engine.load(&device)?;
        engine.run(0)?;
        let expected = (0..values.len()).map(|i| values[(i / depth % rows * columns + (i / depth / rows + cut) % columns) * depth + i % depth]);
        prop_assert!(engine.read_tensor::<u32>("destination")?.into_iter().eq(expected));
    }
}
