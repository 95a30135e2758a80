//! Solves the 2-D heat equation on all 1,472 tiles of an ipu2, and checks the result against a plain loop.
//!
//! Each tile holds one block of the plate. Its vertex also takes the four edges that border on that block;
//! they lie on other tiles, and that alone makes the compiler plan a halo exchange. The rim is insulated.

use std::time::Instant;

use ipu_core::{
    Engine, Graph, Input, IpuModel, Output, Program, Result, Rows, Tensor, Type, VertexKind, Vertices,
};

const DOWN: usize = 184;
const ACROSS: usize = 8;
const HEIGHT: usize = 12;
const WIDTH: usize = 256;
const ROWS: usize = DOWN * HEIGHT;
const COLUMNS: usize = ACROSS * WIDTH;
const ALPHA: f32 = 0.2;
const STEPS: u64 = 100;

fn update(centre: f32, [above, below, left, right]: [f32; 4]) -> f32 {
    (1.0 - 4.0 * ALPHA) * centre + ALPHA * (above + below + left + right)
}

fn diffuse(
    old: Rows<Input<f32>>,
    north: Input<f32>,
    south: Input<f32>,
    west: Input<f32>,
    east: Input<f32>,
    mut new: Rows<Output<f32>>,
) {
    for i in 0..HEIGHT {
        let above = &if i > 0 { old.row(i - 1) } else { &north }[..WIDTH];
        let below = &if i < HEIGHT - 1 { old.row(i + 1) } else { &south }[..WIDTH];
        let (row, result) = (&old.row(i)[..WIDTH], &mut new.row_mut(i)[..WIDTH]);
        let point = |j: usize, left, right| update(row[j], [above[j], below[j], left, right]);
        result[0] = point(0, west[i], row[1]);
        for j in 1..WIDTH - 1 {
            result[j] = point(j, row[j - 1], row[j + 1]);
        }
        result[WIDTH - 1] = point(WIDTH - 1, row[WIDTH - 2], east[i]);
    }
}

/// A variable that is stored block by block, which suits the host's caches, viewed as one plate.
fn add_plate(graph: &Graph, name: &str) -> Result<Tensor> {
    let blocks = graph.add_variable(Type::Float, &[DOWN * ACROSS, HEIGHT, WIDTH], name)?;
    graph.map_rows(&blocks, 0..DOWN * ACROSS)?;
    blocks.reshape(&[DOWN, ACROSS, HEIGHT, WIDTH])?.dim_shuffle(&[0, 2, 1, 3])?.reshape(&[ROWS, COLUMNS])
}

/// One block for each tile, from a plate or from a strip of it for each block.
fn blocks(plate: &Tensor) -> Result<Tensor> {
    let height = plate.shape()[0] / DOWN;
    let width = plate.shape()[1] / ACROSS;
    plate.reshape(&[DOWN, height, ACROSS, width])?.dim_shuffle(&[0, 2, 1, 3])?.reshape(&[
        DOWN * ACROSS,
        height,
        width,
    ])
}

/// The rows or columns just before and just after each block. At the rim a block is its own neighbour.
fn borders(plate: &Tensor, size: usize, dim: usize) -> Result<(Tensor, Tensor)> {
    let len = plate.shape()[dim];
    let (before, after): (Vec<_>, Vec<_>) =
        (0..len).step_by(size).map(|first| (first.max(1) - 1, (first + size).min(len - 1))).unzip();
    Ok((blocks(&plate.take(&before, dim)?)?, blocks(&plate.take(&after, dim)?)?))
}

fn add_step(graph: &Graph, kind: &VertexKind, old: &Tensor, new: &Tensor) -> Result<Program> {
    let (north, south) = borders(old, HEIGHT, 0)?;
    let (west, east) = borders(old, WIDTH, 1)?;
    let vertices = Vertices::new(kind, 0..DOWN * ACROSS)
        .connect("old", &blocks(old)?)
        .connect("north", &north)
        .connect("south", &south)
        .connect("west", &west)
        .connect("east", &east)
        .connect("new", &blocks(new)?)
        // Six float operations a point, two points at a time.
        .perf_estimate(300 + 3 * (HEIGHT * WIDTH) as u64);
    let step = graph.add_compute_set(&format!("{} to {}", old.name(), new.name()));
    graph.add_vertices(&step, vertices)?;
    Ok(Program::execute(&step))
}

fn step_plainly(plate: &[f32]) -> Vec<f32> {
    let at = |i: usize, j: usize| plate[i.min(ROWS - 1) * COLUMNS + j.min(COLUMNS - 1)];
    let point = |i: usize, j: usize| {
        update(at(i, j), [at(i.max(1) - 1, j), at(i + 1, j), at(i, j.max(1) - 1), at(i, j + 1)])
    };
    (0..ROWS * COLUMNS).map(|index| point(index / COLUMNS, index % COLUMNS)).collect()
}

fn main() -> Result<()> {
    let device = IpuModel::preset("ipu2")?.create_device()?;
    let graph = Graph::new(device.target());
    let even = add_plate(&graph, "even")?;
    let odd = add_plate(&graph, "odd")?;
    graph.create_host_write("plate", &even)?;
    graph.create_host_read("plate", &even)?;
    let kind =
        VertexKind::new("diffuse", ["old", "north", "south", "west", "east", "new"], diffuse).all_workers();
    let pair =
        Program::sequence([add_step(&graph, &kind, &even, &odd)?, add_step(&graph, &kind, &odd, &even)?])?;

    let plate: Vec<f32> = (0..ROWS * COLUMNS).map(|index| (index * index % 1009) as f32).collect();
    let mut engine = Engine::new(&graph, Program::repeat(STEPS / 2, pair)?)?;
    engine.load(&device)?;
    engine.write_tensor("plate", &plate)?;
    let began = Instant::now();
    engine.run(0)?;
    let elapsed = began.elapsed();

    let expected = (0..STEPS).fold(plate, |plate, _| step_plainly(&plate));
    assert!(engine.read_tensor::<f32>("plate")? == expected, "the plate differs from the plain loop's");
    println!(
        "{STEPS} steps on a {ROWS} x {COLUMNS} plate match a plain loop. Simulating them took {elapsed:.2?}.\n"
    );
    println!("{}", engine.profile()?);
    Ok(())
}
