//! Profiles and their parts inside a user's own serde data, where no file gives them a version.

use std::fmt::Debug;

use ipu_core::{Engine, Graph, IpuModel, MemoryReport, Profile, Program, Type};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

fn profile() -> ipu_core::Result<Profile> {
    let mut model = IpuModel::default();
    model.tiles_per_ipu = 3;
    let graph = Graph::new(model.create_device()?.target());
    let from = graph.add_variable(Type::Float, &[2, 4], "from")?;
    let to = graph.add_variable(Type::Float, &[2, 4], "to")?;
    graph.map_rows(&from, 0..2)?;
    graph.map_rows(&to, 1..3)?;
    Engine::new(&graph, Program::copy(&from, &to)?)?.estimate(0, None)
}

fn assert_survives<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(&serde_json::from_str::<T>(&serde_json::to_string(value).unwrap()).unwrap(), value);
}

#[test]
fn a_profile_and_its_parts_read_back_equal() {
    let profile = profile().unwrap();
    assert_survives(&profile);
    assert_survives(&profile.steps()[0]);
    assert_survives::<MemoryReport>(profile.memory());
}

#[test]
fn tables_that_disagree_are_refused() {
    let mut value = serde_json::to_value(profile().unwrap()).unwrap();
    value["memory"]["peak"] = json!([]);
    let error = serde_json::from_value::<MemoryReport>(value["memory"].clone()).unwrap_err();
    assert!(error.to_string().contains("do not agree"), "{error}");
    assert!(serde_json::from_value::<Profile>(value).is_err());
}
