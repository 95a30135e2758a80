//! The API for bindings takes bytes and sizes on trust from nobody, since safe code can call it.

use ipu_core::dynamic::{Argument, Column, SharedEngine, Values};
use ipu_core::{Engine, Graph, Input, IpuModel, Output, Program, Result, Type, VertexKind, Vertices};

fn model() -> IpuModel {
    let mut model = IpuModel::default();
    model.tiles_per_ipu = 2;
    model
}

fn floats(bytes: &[u8]) -> Values<'_> {
    Values { element_type: Type::Float, bytes }
}

#[test]
fn bytes_that_are_not_the_right_elements_are_refused() -> Result<()> {
    let device = model().create_device()?;
    let graph = Graph::new(device.target());
    let pair = graph.add_variable(Type::Float, &[2], "pair")?;
    graph.set_tile_mapping(&pair, 0)?;
    graph.create_host_write("pair", &pair)?;
    graph.create_host_read("pair", &pair)?;
    let engine = SharedEngine::new(Engine::new(&graph, ipu_core::Sequence::new())?);
    let mut engine = engine.claim()?;
    engine.load(&device)?;
    for len in [0, 7, 9, 12] {
        let mut bytes = vec![0; len];
        assert!(graph.add_constant_values(&[2], floats(&bytes), "").is_err(), "{len}");
        assert!(graph.set_initial_values(&pair, floats(&bytes)).is_err(), "{len}");
        assert!(Argument::scalar(floats(&bytes)).is_err(), "{len}");
        assert!(engine.write_values("pair", floats(&bytes), &[2]).is_err(), "{len}");
        assert!(engine.read_bytes("pair", &mut bytes).is_err(), "{len}");
    }
    Ok(())
}

#[test]
fn unaligned_bytes_are_read_rightly() -> Result<()> {
    let device = model().create_device()?;
    let graph = Graph::new(device.target());
    let mut buffer = [0u32; 3];
    let bytes = &mut bytemuck::cast_slice_mut::<u32, u8>(&mut buffer)[1..9];
    bytes.copy_from_slice(bytemuck::cast_slice(&[1.5f32, -2.0]));
    let pair = graph.add_constant_values(&[2], floats(bytes), "pair")?;
    graph.set_tile_mapping(&pair, 0)?;
    graph.create_host_read("pair", &pair)?;
    let mut engine = Engine::new(&graph, ipu_core::Sequence::new())?;
    engine.load(&device)?;
    assert_eq!(engine.read_tensor::<f32>("pair")?, [1.5, -2.0]);
    Ok(())
}

#[test]
fn arguments_that_do_not_fit_their_field_are_refused() -> Result<()> {
    let scale = VertexKind::new("scale", ["x", "y", "by"], |x: Input<f32>, mut y: Output<f32>, by: f32| {
        y[0] = by * x[0];
    });
    let graph = Graph::new(model().create_device()?.target());
    let x = graph.add_variable(Type::Float, &[2, 1], "x")?;
    graph.map_rows(&x, 0..2)?;
    let y = graph.clone_tensor(&x, "y")?;
    let compiles = |field: &str, column: Column| {
        let step = graph.add_compute_set("scale");
        let sound = Vertices::new(&scale, 0..2).connect("x", &x).connect("y", &y).set("by", 2.0f32);
        graph.add_vertices(&step, sound.column(field, column)).is_ok()
            && Engine::new(&graph, Program::execute(&step)).is_ok()
    };
    assert!(compiles("by", Column::scalars(Values::of(&[1.0f32, 2.0]))));
    assert!(!compiles("by", Column::Scalars(Type::Float, vec![0; 7])));
    assert!(!compiles("by", Column::Each(vec![Argument::value(1.0f32)])));
    assert!(!compiles("by", Column::Same(Argument::value(1u8))));
    assert!(!compiles("by", Column::Same(Argument::Vector(Type::Float, vec![0; 8]))));
    assert!(!compiles("y", Column::Same(Argument::value(1.0f32))));
    assert!(!compiles("x", Column::Same(Argument::List(vec![x.clone()]))));
    assert!(!compiles("x", Column::Rows(x.reinterpret(Type::Int)?)));
    Ok(())
}
