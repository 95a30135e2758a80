//! Changes to a graph that take several steps, and happen either completely or not at all.
//!
//! One thread at a time has a transaction open. Every other thread waits until it ends before it uses the graph, so
//! none can see the variables that a failure takes away again, or add its own after them.

use std::sync::{MutexGuard, PoisonError};
use std::thread;

use super::{Contents, Graph};
use crate::support::error::Result;
use crate::support::threads::lock;

/// Ends a transaction when it is dropped, even by a panic.
struct Transaction<'a> {
    graph: &'a Graph,
    is_outermost: bool,
    has_succeeded: bool,
    variables_before: usize,
    random_streams_before: u64,
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let mut contents = self.graph.contents();
        if !self.has_succeeded {
            contents.variables.truncate(self.variables_before);
            contents.random_streams = self.random_streams_before;
        }
        if self.is_outermost {
            contents.transaction_owner = None;
            self.graph.root.transaction_ended.notify_all();
        }
    }
}

impl Graph {
    /// Locks the contents, once no other thread has a transaction open.
    pub(super) fn contents(&self) -> MutexGuard<'_, Contents> {
        let is_taken = |contents: &mut Contents| {
            contents.transaction_owner.is_some_and(|owner| owner != thread::current().id())
        };
        let waited = self.root.transaction_ended.wait_while(lock(&self.root.contents), is_taken);
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `change`. If that fails, the variables that it added are removed, and its random streams are given back.
    ///
    /// `change` may map and initialise only the variables that it adds, and must keep no view of them if it fails.
    /// That is why no code of a user's may run in it. Transactions can be nested.
    pub(crate) fn transaction<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut transaction = {
            let mut contents = self.contents();
            Transaction {
                graph: self,
                is_outermost: contents.transaction_owner.replace(thread::current().id()).is_none(),
                has_succeeded: false,
                variables_before: contents.variables.len(),
                random_streams_before: contents.random_streams,
            }
        };
        let result = change();
        transaction.has_succeeded = result.is_ok();
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::{Error, Graph, IpuModel, Result, Type};

    #[test]
    fn a_failure_takes_away_no_other_threads_variables() -> Result<()> {
        const EACH: usize = 50;
        let graph =
            Graph::new(IpuModel { tiles_per_ipu: 2, ..IpuModel::default() }.create_device()?.target());
        let add = || graph.add_variable(Type::Float, &[1], "").map(|tensor| tensor.name().to_owned());
        let add_and_fail = || {
            add()?;
            std::thread::yield_now();
            graph.transaction(add)?;
            Err::<(), _>(Error::Value("refused".to_owned()))
        };
        let work = || {
            let mut names = Vec::new();
            for _ in 0..EACH {
                assert!(graph.transaction(add_and_fail).is_err());
                names.push(add().unwrap());
            }
            names
        };
        let names: BTreeSet<String> = std::thread::scope(|scope| {
            [scope.spawn(work), scope.spawn(work)]
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect()
        });
        assert_eq!(names, (0..2 * EACH).map(|number| format!("variable {number}")).collect());
        Ok(())
    }
}
