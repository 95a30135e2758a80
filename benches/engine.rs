//! Dispatch and copies. Each name carries its size, and each reports a rate.

mod chip;

use std::hint::black_box;

use chip::{TILES, chip, loaded, spread, tiles};
use criterion::{Criterion, Throughput};
use ipu_core::{InOut, Program, Result, VertexKind, Vertices};

fn dispatch(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("dispatch");
    let increment = VertexKind::new("increment", ["x"], |mut x: InOut<f32>| x[0] += 1.0);
    for (vertices, steps) in [(6, 1000), (6 * TILES, 10)] {
        let (device, graph) = chip()?;
        let step = graph.add_compute_set("increment");
        graph.add_vertices(
            &step,
            Vertices::new(&increment, tiles(vertices)).connect("x", &spread(&graph, &[vertices])?),
        )?;
        let mut engine = loaded(&device, &graph, Program::repeat(steps, Program::execute(&step))?)?;
        group.throughput(Throughput::Elements(vertices as u64 * steps));
        group.bench_function(format!("{steps}_steps_of_{vertices}_vertices"), |bencher| {
            bencher.iter(|| engine.run(0).unwrap())
        });
    }
    Ok(())
}

fn copies(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("exchange");
    for floats in [1, 4, 16] {
        let ((device, graph), shape) = (chip()?, [TILES, TILES, floats]);
        let (from, to) = (spread(&graph, &shape)?, spread(&graph, &shape)?);
        graph.create_host_write("from", &from)?;
        let mut engine = loaded(&device, &graph, Program::copy(&from.dim_shuffle(&[1, 0, 2])?, &to)?)?;
        let source = vec![1.0f32; from.num_elements()];
        let mut destination = vec![2.0f32; from.num_elements()];
        engine.write_tensor("from", &source)?;
        group.throughput(Throughput::Bytes(4 * source.len() as u64));
        group.bench_function(format!("all_to_all_1472_tiles_{}b", 4 * floats), |bencher| {
            bencher.iter(|| engine.run(0).unwrap())
        });
        group.bench_function(format!("memcpy_beside_{}b", 4 * floats), |bencher| {
            bencher.iter(|| black_box(&mut destination).copy_from_slice(&source))
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    dispatch(&mut criterion)?;
    copies(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
