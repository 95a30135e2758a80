//! The collectives. `ipupy.gcl` gives them their Python signatures.

use ipu_core::gcl::{
    self, Chunk, Chunks, CollectiveOperator, CollectiveOptions, CommGroup, CommGroupType, Method,
};
use pyo3::prelude::*;

use crate::arguments::{Choice, Integer, choice};
use crate::error::{Result, fail};
use crate::ops::Library;
use crate::tensor::Tensor;

choice!(CollectiveOperator { ADD = Add, MEAN = Mean, MUL = Mul, MIN = Min, MAX = Max, LOGICAL_AND = LogicalAnd, LOGICAL_OR = LogicalOr, SQUARE_ADD = SquareAdd, LOCAL = Local });
choice!(CommGroupType { ALL = All, CONSECUTIVE = Consecutive, ORTHOGONAL = Orthogonal });
choice!(Method { AUTO = Auto, CLOCKWISE_RING = ClockwiseRing, ANTICLOCKWISE_RING = AnticlockwiseRing, BIDIRECTIONAL_RING_PAIR = BidirectionalRingPair, MEET_IN_MIDDLE_RING = MeetInMiddleRing });

/// A Library, with a group and a method.
#[pyclass(module = "ipupy._native", frozen)]
pub struct Collectives {
    library: Py<Library>,
    group: CommGroup,
    method: Method,
}

impl Collectives {
    fn add<T>(
        &self,
        collective: impl FnOnce(
            &ipu_core::Graph,
            &mut ipu_core::Sequence,
            &CollectiveOptions,
        ) -> ipu_core::Result<T>,
    ) -> Result<T> {
        self.library.get().add(|graph, program, name| {
            let mut options = CollectiveOptions::default();
            (options.group, options.method, options.name) = (self.group, self.method, name.to_owned());
            collective(graph, program, &options)
        })
    }
}

#[pymethods]
impl Collectives {
    #[new]
    fn new(library: Py<Library>, group: Option<&Bound<PyAny>>, method: &Bound<PyAny>) -> Result<Self> {
        let parse = |group: &Bound<PyAny>| -> Result<_> {
            if !group.hasattr("stride")? {
                fail!(Type, "a group is a CommGroup, not {}", group.repr()?);
            }
            let count = |name| group.getattr(name)?.extract::<Integer>()?.count(name);
            Ok(CommGroup::new(Choice::parse(&group.getattr("type")?)?, count("size")?, count("stride")?))
        };
        Ok(Collectives {
            library,
            group: group.map(parse).transpose()?.unwrap_or_default(),
            method: Choice::parse(method)?,
        })
    }

    fn reduce_scatter_within(&self, t: &Tensor, op: &Bound<PyAny>) -> Result<Vec<(Tensor, usize, usize)>> {
        let op = Choice::parse(op)?;
        let chunks = self
            .add(|graph, program, options| {
                gcl::reduce_scatter_within_replica(graph, &t.0, op, program, options)
            })?
            .chunks;
        Ok(chunks.into_iter().map(|chunk| (Tensor(chunk.tensor), chunk.index, chunk.offset)).collect())
    }

    fn all_gather_within(
        &self,
        chunks: Vec<(PyRef<Tensor>, Integer, Integer)>,
        original: &Tensor,
    ) -> Result<Tensor> {
        let chunk = |(tensor, index, offset): &(PyRef<Tensor>, Integer, Integer)| {
            Ok(Chunk::new(
                tensor.0.clone(),
                index.count("a chunk's index")?,
                offset.count("a chunk's offset")?,
            ))
        };
        let chunks = Chunks::new(chunks.iter().map(chunk).collect::<PyResult<_>>()?, original.0.clone());
        self.add(|graph, program, options| gcl::all_gather_within_replica(graph, &chunks, program, options))
            .map(Tensor)
    }

    fn all_reduce(&self, t: &Tensor, op: &Bound<PyAny>, within: bool) -> Result<Tensor> {
        let op = Choice::parse(op)?;
        let all_reduce = if within { gcl::all_reduce_within_replica } else { gcl::all_reduce_cross_replica };
        self.add(|graph, program, options| all_reduce(graph, &t.0, op, program, options)).map(Tensor)
    }

    fn reduce_scatter(&self, t: &Tensor, op: &Bound<PyAny>) -> Result<Tensor> {
        let op = Choice::parse(op)?;
        self.add(|graph, program, options| {
            gcl::reduce_scatter_cross_replica(graph, &t.0, op, program, options)
        })
        .map(Tensor)
    }

    fn all_gather(&self, t: &Tensor) -> Result<Tensor> {
        self.add(|graph, program, options| gcl::all_gather_cross_replica(graph, &t.0, program, options))
            .map(Tensor)
    }

    fn all_to_all(&self, t: &Tensor) -> Result<Tensor> {
        self.add(|graph, program, options| gcl::all_to_all_cross_replica(graph, &t.0, program, options))
            .map(Tensor)
    }

    fn broadcast(&self, t: &Tensor, root: Integer) -> Result<Tensor> {
        let root = root.count("root")?;
        self.add(|graph, program, options| gcl::broadcast_cross_replica(graph, &t.0, root, program, options))
            .map(Tensor)
    }
}
