//! A cache for what libraries have worked out for a graph, such as a matmul's plan, so that they solve each problem
//! once.

use std::any::{Any, TypeId};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::Graph;
use crate::support::error::Result;
use crate::support::threads::lock;

/// A table for each type of problem.
#[derive(Default)]
pub(super) struct Memo(FxHashMap<TypeId, Box<dyn Any + Send>>);

impl Memo {
    fn table<K: Send + 'static, V: Send + 'static>(&mut self) -> &mut FxHashMap<K, V> {
        let table =
            self.0.entry(TypeId::of::<(K, V)>()).or_insert_with(|| Box::new(FxHashMap::<K, V>::default()));
        table.downcast_mut().expect("each table is kept under its own type")
    }
}

impl Graph {
    /// What `solve` gives for `problem`, or has given for an equal one.
    pub(crate) fn remembered<K: Eq + Hash + Send + 'static, V: Clone + Send + 'static>(
        &self,
        problem: K,
        solve: impl FnOnce(&K) -> Result<V>,
    ) -> Result<V> {
        if let Some(known) = lock(&self.root.memo).table::<K, V>().get(&problem) {
            return Ok(known.clone());
        }
        // The lock is not held here, since solving one problem may pose others.
        let solution = solve(&problem)?;
        lock(&self.root.memo).table().insert(problem, solution.clone());
        Ok(solution)
    }
}
