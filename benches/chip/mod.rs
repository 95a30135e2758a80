//! A full chip, and tensors that are spread over it.

use ipu_core::{Device, Engine, Graph, IpuModel, Program, Result, Tensor, Type};

pub const TILES: usize = 1472;

pub fn chip() -> Result<(Device, Graph)> {
    let device = IpuModel::default().create_device()?;
    let graph = Graph::new(device.target());
    Ok((device, graph))
}

pub fn tiles(count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| index * TILES / count)
}

pub fn spread(graph: &Graph, shape: &[usize]) -> Result<Tensor> {
    let tensor = graph.add_variable(Type::Float, shape, "")?;
    graph.map_rows(&tensor, tiles(shape[0]))?;
    Ok(tensor)
}

pub fn loaded(device: &Device, graph: &Graph, program: Program) -> Result<Engine> {
    let mut engine = Engine::new(graph, program)?;
    engine.load(device)?;
    Ok(engine)
}
