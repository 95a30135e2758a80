//! The compiler. Its passes are private, so each case compiles a program that gives the passes in its name much to do.
//!
//! `link` has work only where there are C++ vertices, which `codelets.rs` has.

#[expect(dead_code, reason = "nothing here is loaded")]
mod chip;

use chip::{TILES, chip, spread, tiles};
use criterion::{Criterion, Throughput};
use ipu_core::ops::{self, Expr};
use ipu_core::{Engine, Graph, InOut, Input, Output, Program, Result, Sequence, VertexKind, Vertices};

/// Builds a program of so many parts.
type Workload = fn(&Graph, usize) -> Result<Program>;

/// One compute set, whose vertices each have three fields on their own tile.
fn many_vertices(graph: &Graph, count: usize) -> Result<Program> {
    let add =
        VertexKind::new("add", ["a", "b", "sum"], |a: Input<f32>, b: Input<f32>, mut sum: Output<f32>| {
            sum[0] = a[0] + b[0]
        });
    let (a, step) = (spread(graph, &[count])?, graph.add_compute_set("add"));
    let (b, sum) = (graph.clone_tensor(&a, "b")?, graph.clone_tensor(&a, "sum")?);
    graph.add_vertices(
        &step,
        Vertices::new(&add, tiles(count)).connect("a", &a).connect("b", &b).connect("sum", &sum),
    )?;
    Ok(Program::execute(&step))
}

/// Vertices that read and write different columns of one variable, so that every field has to be compared.
fn interleaved_fields(graph: &Graph, count: usize) -> Result<Program> {
    let add = VertexKind::new("add", ["a", "sum"], |a: Input<f32>, mut sum: InOut<f32>| sum[0] += a[0]);
    let (pairs, step) = (spread(graph, &[count, 2])?, graph.add_compute_set("add"));
    let (a, sum) = (pairs.slice(0..1, 1)?, pairs.slice(1..2, 1)?);
    graph.add_vertices(&step, Vertices::new(&add, tiles(count)).connect("a", &a).connect("sum", &sum))?;
    Ok(Program::execute(&step))
}

/// One small step, many times over.
fn many_sites(graph: &Graph, count: usize) -> Result<Program> {
    Program::sequence(std::iter::repeat_n(many_vertices(graph, 1)?, count))
}

/// Copies that do not depend on each other.
fn many_copies(graph: &Graph, count: usize) -> Result<Program> {
    let (from, to) = (spread(graph, &[count, 4])?, spread(graph, &[count, 4])?);
    let copy = |row: usize| Program::copy(&from.index(row)?, &to.index(count - 1 - row)?);
    Program::sequence((0..count).map(copy).collect::<Result<Vec<_>>>()?)
}

/// A chain of element-wise steps on so many tiles, each of which gives a temporary.
fn chain(graph: &Graph, count: usize, tiles: usize) -> Result<Program> {
    let (mut tensor, mut program) = (spread(graph, &[tiles, 16])?, Sequence::new());
    for _ in 0..count {
        tensor = ops::map(graph, &(Expr::from(&tensor) + 1.0), &mut program, "")?;
    }
    Ok(program.into())
}

/// Exchanges in which every tile sends to every other.
fn all_to_all(graph: &Graph, count: usize) -> Result<Program> {
    let copy = |words: usize| {
        let shape = [TILES, TILES, words];
        Program::copy(&spread(graph, &shape)?.dim_shuffle(&[1, 0, 2])?, &spread(graph, &shape)?)
    };
    Program::sequence((1..=count).map(copy).collect::<Result<Vec<_>>>()?)
}

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("compile");
    let cases: [(&str, usize, &str, Workload); 8] = [
        ("lower", 100_000, "sites", many_sites),
        ("merge_copies", 10_000, "copies", many_copies),
        ("find_uses_and_lifetimes", 10_000, "temporaries", |graph, count| chain(graph, count, 1)),
        ("check_races", 100_000, "vertices", interleaved_fields),
        ("plan_exchanges", 2, "all_to_alls", all_to_all),
        ("occupancy_and_shortcuts", 1000, "wide_steps", |graph, count| chain(graph, count, TILES)),
        ("find_costs_and_dispatch", 100_000, "vertices", many_vertices),
        ("find_costs_and_dispatch", 1_000_000, "vertices", many_vertices),
    ];
    for (passes, count, parts, workload) in cases {
        let (_, graph) = chip()?;
        let program = workload(&graph, count)?;
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("{passes}/{count}_{parts}"), |bencher| {
            bencher.iter(|| Engine::new(&graph, program.clone()).unwrap())
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
