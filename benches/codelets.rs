//! A C++ vertex on every tile, beside the same loop called directly. Both use one thread.

use criterion::{Criterion, Throughput};
use ipu_core::{Engine, EngineOptions, Graph, IpuModel, Program, Type, Vertices};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scale.cpp");
const TILES: usize = 1472;
const FLOATS: usize = 2000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = IpuModel::default().create_device()?;
    let graph = Graph::new(device.target());
    let mut options = EngineOptions::default();
    graph.add_codelets(SOURCE, &Default::default())?;
    let x = graph.add_variable(Type::Float, &[TILES, FLOATS], "x")?;
    let step = graph.add_compute_set("scale");
    let input = vec![1.0f32; TILES * FLOATS];
    let mut output = vec![0.0f32; TILES * FLOATS];
    graph.map_rows(&x, 0..TILES)?;
    graph.set_initial_value(&x, &input)?;
    graph.add_vertices(
        &step,
        Vertices::new(&graph.codelet("Scale")?, 0..TILES)
            .connect("x", &x)
            .connect("y", &graph.clone_tensor(&x, "y")?),
    )?;
    options.threads = Some(1);
    let mut engine = Engine::with_options(&graph, Program::execute(&step), options)?;
    engine.load(&device)?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("scale.so");
    std::process::Command::new("g++")
        .args(["-O2", "-ftree-vectorize", "-shared", "-fPIC", SOURCE, "-o"])
        .arg(&path)
        .status()?;
    // SAFETY: the library is our own, built just now.
    let library = unsafe { libloading::Library::new(&path) }?;
    // SAFETY: it defines this function with this type.
    let scale = unsafe { library.get::<unsafe extern "C" fn(*const f32, *mut f32, u32)>(b"scale_directly") }?;
    // SAFETY: both slices have `FLOATS` elements.
    let scale = |(x, y): (&[f32], &mut [f32])| unsafe { scale(x.as_ptr(), y.as_mut_ptr(), FLOATS as u32) };

    let mut direct = || input.chunks(FLOATS).zip(output.chunks_mut(FLOATS)).for_each(scale);
    let mut ours = || engine.run(0).unwrap();

    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("codelet_1472_tiles_2000_floats");
    group.throughput(Throughput::Elements((TILES * FLOATS) as u64));
    group.bench_function("ours", |bencher| bencher.iter(&mut ours));
    group.bench_function("direct", |bencher| bencher.iter(&mut direct));

    // Criterion times one after the other, and a shared machine changes its speed meanwhile.
    let mut ratios: Vec<f64> = (0..101).map(|_| seconds(&mut ours) / seconds(&mut direct)).collect();
    ratios.sort_by(f64::total_cmp);
    println!("ours / direct, timed in turn: {:.2}", ratios[ratios.len() / 2]);
    Ok(())
}

fn seconds(work: &mut impl FnMut()) -> f64 {
    let began = std::time::Instant::now();
    (0..20).for_each(|_| work());
    began.elapsed().as_secs_f64()
}
