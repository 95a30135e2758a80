//! The host's kernels for the built-in operations and the collectives. Each reports a rate.

mod chip;

use chip::{chip, loaded, spread};
use criterion::{Criterion, Throughput};
use ipu_core::gcl::{self, CollectiveOperator};
use ipu_core::ops::{self, BinaryOp, Expr, ReduceOp, SortOrder, UnaryOp};
use ipu_core::{Graph, IpuModel, Result, Sequence, Tensor, Type, f16};

/// Appends an operation on a matrix.
type Operation<'a> = &'a dyn Fn(&Graph, &Tensor, &mut Sequence) -> Result<Tensor>;

/// Untouched memory is all one page of zeros, which would never leave the cache.
fn with_ones(graph: &Graph, tensor: Tensor) -> Result<Tensor> {
    match tensor.element_type() {
        Type::Half => graph.set_initial_value(&tensor, &vec![f16::ONE; tensor.num_elements()])?,
        _ => graph.set_initial_value(&tensor, &vec![1.0f32; tensor.num_elements()])?,
    }
    Ok(tensor)
}

fn large_operations(criterion: &mut Criterion) -> Result<()> {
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

fn on_a_matrix(criterion: &mut Criterion) -> Result<()> {
    use UnaryOp::*;
    const SIDE: usize = 2000;
    let mut group = criterion.benchmark_group("matrix_2000_squared");
    group.throughput(Throughput::Elements(SIDE.pow(2) as u64));
    // They lie between 0 and 1, in no order.
    let values: Vec<f32> =
        (1..=SIDE.pow(2)).map(|n| (n as f64 * std::f64::consts::SQRT_2).fract() as f32).collect();
    let mut time = |name: &str, add: Operation| {
        let ((device, graph), mut program) = (chip()?, Sequence::new());
        let matrix = spread(&graph, &[SIDE, SIDE])?;
        graph.set_initial_value(&matrix, &values)?;
        add(&graph, &matrix, &mut program)?;
        let mut engine = loaded(&device, &graph, program.into())?;
        group.bench_function(name, |bencher| bencher.iter(|| engine.run(0).unwrap()));
        Result::<()>::Ok(())
    };
    for op in [Asin, Cbrt, Cos, Erf, Exp, Exp2, Expm1, Gelu, GeluErf, Log, Log1p, Sigmoid, Sin, Tan, Tanh] {
        time(&format!("{op:?}"), &|graph, x, program| ops::map(graph, &Expr::unary(op, x), program, ""))?;
    }
    for op in [BinaryOp::Atan2, BinaryOp::Pow] {
        time(&format!("{op:?}"), &|graph, x, program| ops::map(graph, &Expr::binary(op, x, x), program, ""))?;
    }
    time("add_transposed", &|graph, x, program| {
        ops::map(graph, &(Expr::from(x) + x.transpose()), program, "")
    })?;
    for dim in [0, 1] {
        time(&format!("sum_{dim}"), &|graph, x, program| {
            ops::reduce(graph, x, &[dim], ReduceOp::Add, None, program, "")
        })?;
        time(&format!("softmax_{dim}"), &|graph, x, program| ops::softmax(graph, x, dim, program, ""))?;
        time(&format!("arg_max_{dim}"), &|graph, x, program| ops::arg_max(graph, x, dim, program, ""))?;
        time(&format!("sort_{dim}"), &|graph, x, program| {
            ops::sort(graph, x, dim, SortOrder::Ascending, program, "")
        })?;
    }
    let product = |graph: &Graph, a: &Tensor, b: &Tensor, program: &mut Sequence| {
        ops::matmul(graph, a, b, &Default::default(), program, "")
    };
    time("matrix_by_vector", &|graph, x, program| {
        product(graph, x, &x.slice(0..1, 0)?.transpose(), program)
    })?;
    time("vector_by_matrix", &|graph, x, program| product(graph, &x.slice(0..1, 0)?, x, program))?;
    time("matrix_by_transposed", &|graph, x, program| product(graph, x, &x.transpose(), program))
}

fn collectives(criterion: &mut Criterion) -> Result<()> {
    const REPLICAS: usize = 16;
    const SIDE: usize = 2048;
    let mut group = criterion.benchmark_group("collectives_16_replicas_16mib");
    group.throughput(Throughput::Bytes((REPLICAS * SIDE * SIDE * size_of::<f32>()) as u64));
    let mut time = |name: &str, add: Operation| {
        let mut model = IpuModel::default();
        model.num_ipus = REPLICAS;
        let device = model.create_device()?;
        let (graph, mut program) = (Graph::replicated(device.target(), REPLICAS)?, Sequence::new());
        add(&graph, &with_ones(&graph, spread(&graph, &[SIDE, SIDE])?)?, &mut program)?;
        let mut engine = loaded(&device, &graph, program.into())?;
        group.bench_function(name, |bencher| bencher.iter(|| engine.run(0).unwrap()));
        Result::<()>::Ok(())
    };
    let (add, options) = (CollectiveOperator::Add, &Default::default());
    time("all_reduce", &|graph, x, program| gcl::all_reduce_cross_replica(graph, x, add, program, options))?;
    time("all_reduce_transposed", &|graph, x, program| {
        gcl::all_reduce_cross_replica(graph, &x.transpose(), add, program, options)
    })?;
    time("reduce_scatter", &|graph, x, program| {
        gcl::reduce_scatter_cross_replica(graph, x, add, program, options)
    })?;
    time("all_gather", &|graph, x, program| {
        gcl::all_gather_cross_replica(graph, &x.slice(0..SIDE / REPLICAS, 0)?, program, options)
    })?;
    time("all_to_all", &|graph, x, program| {
        gcl::all_to_all_cross_replica(
            graph,
            &x.reshape(&[REPLICAS, SIDE * SIDE / REPLICAS])?,
            program,
            options,
        )
    })
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    large_operations(&mut criterion)?;
    on_a_matrix(&mut criterion)?;
    collectives(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}
