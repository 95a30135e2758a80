//! Dispatch, copies, kernels and compilation. Each name carries its size, and each reports a rate.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use ipu_core::gcl::{self, CollectiveOperator};
use ipu_core::ops::{self, Expr, ReduceOp};
use ipu_core::{
    Device, Engine, Graph, InOut, Input, IpuModel, Output, Program, Result, Sequence, Tensor, Type,
    VertexKind, Vertices, f16,
};

const TILES: usize = 1472;

fn chip() -> Result<(Device, Graph)> {
    let device = IpuModel::default().create_device()?;
    let graph = Graph::new(device.target());
    Ok((device, graph))
}

fn tiles(count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| index * TILES / count)
}

fn spread(graph: &Graph, shape: &[usize]) -> Result<Tensor> {
    let tensor = graph.add_variable(Type::Float, shape, "")?;
    graph.map_rows(&tensor, tiles(shape[0]))?;
    Ok(tensor)
}

fn loaded(device: &Device, graph: &Graph, program: Program) -> Result<Engine> {
    let mut engine = Engine::new(graph, program)?;
    engine.load(device)?;
    Ok(engine)
}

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

/// Untouched memory is all one page of zeros, which would never leave the cache.
fn with_ones(graph: &Graph, tensor: Tensor) -> Result<Tensor> {
    match tensor.element_type() {
        Type::Half => graph.set_initial_value(&tensor, &vec![f16::ONE; tensor.num_elements()])?,
        _ => graph.set_initial_value(&tensor, &vec![1.0f32; tensor.num_elements()])?,
    }
    Ok(tensor)
}

fn kernels(criterion: &mut Criterion) -> Result<()> {
    const FLOATS: usize = 30_000_000;
    const SIDE: usize = 2048;
    let mut group = criterion.benchmark_group("kernels");
    let mut time = |name: &str, throughput, add: &dyn Fn(&Graph, &mut Sequence) -> Result<Tensor>| {
        let (device, graph) = chip()?;
        let mut program = Sequence::new();
        add(&graph, &mut program)?;
        let mut engine = loaded(&device, &graph, program.into())?;
        group.throughput(throughput).bench_function(name, |bencher| bencher.iter(|| engine.run(0).unwrap()));
        Result::<()>::Ok(())
    };
    let vector = |graph: &Graph| {
        let vector = graph.add_variable(Type::Float, &[FLOATS], "")?;
        graph.map_linearly(&vector, &Default::default())?;
        with_ones(graph, vector)
    };
    time("triad_30m_floats", Throughput::Bytes(3 * 4 * FLOATS as u64), &|graph, program| {
        ops::map(graph, &(Expr::from(vector(graph)?) * 3.0 + vector(graph)?), program, "")
    })?;
    time("sum_30m_floats", Throughput::Bytes(4 * FLOATS as u64), &|graph, program| {
        ops::reduce(graph, &vector(graph)?, &[0], ReduceOp::Add, None, program, "")
    })?;
    for element_type in [Type::Float, Type::Half] {
        let operations = Throughput::Elements(2 * SIDE.pow(3) as u64);
        time(&format!("matmul_2048_cubed_{element_type}"), operations, &|graph, program| {
            let options = Default::default();
            let (a, b) =
                ops::create_matmul_inputs(graph, element_type, [&[SIDE; 2]; 2], ["a", "b"], &options)?;
            ops::matmul(graph, &with_ones(graph, a)?, &with_ones(graph, b)?, &options, program, "")
        })?;
    }
    Ok(())
}

fn all_reduce(criterion: &mut Criterion) -> Result<()> {
    const REPLICAS: usize = 16;
    const BYTES: usize = 16 << 20;
    let mut model = IpuModel::default();
    model.num_ipus = REPLICAS;
    let device = model.create_device()?;
    let graph = Graph::replicated(device.target(), REPLICAS)?;
    let mut program = Sequence::new();
    let terms = with_ones(&graph, spread(&graph, &[4096, BYTES / 4 / 4096])?)?;
    gcl::all_reduce_cross_replica(
        &graph,
        &terms,
        CollectiveOperator::Add,
        &mut program,
        &Default::default(),
    )?;
    let mut engine = loaded(&device, &graph, program.into())?;
    let mut group = criterion.benchmark_group("collectives");
    group.throughput(Throughput::Bytes((REPLICAS * BYTES) as u64));
    group.bench_function("all_reduce_16_replicas_16mib", |bencher| bencher.iter(|| engine.run(0).unwrap()));
    Ok(())
}

fn compilation(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("compile");
    let add =
        VertexKind::new("add", ["a", "b", "sum"], |a: Input<f32>, b: Input<f32>, mut sum: Output<f32>| {
            sum[0] = a[0] + b[0]
        });
    let compile = |count: usize| {
        let (_, graph) = chip()?;
        let a = spread(&graph, &[count])?;
        let step = graph.add_compute_set("add");
        let b = graph.clone_tensor(&a, "b")?;
        let sum = graph.clone_tensor(&a, "sum")?;
        graph.add_vertices(
            &step,
            Vertices::new(&add, tiles(count)).connect("a", &a).connect("b", &b).connect("sum", &sum),
        )?;
        Engine::new(&graph, Program::execute(&step))
    };
    for count in [100_000, 1_000_000] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("{count}_vertices"), |bencher| bencher.iter(|| compile(count).unwrap()));
    }
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    dispatch(&mut criterion)?;
    copies(&mut criterion)?;
    kernels(&mut criterion)?;
    all_reduce(&mut criterion)?;
    compilation(&mut criterion);
    criterion.final_summary();
    Ok(())
}
