//! The collectives. `ipupy.gcl` gives them their Python signatures.

use ipu_core::gcl::{Chunk, Chunks, CollectiveOperator, CollectiveOptions, CommGroup, CommGroupType, Method};
use pyo3::prelude::*;

use crate::arguments::{Choice, Integer, choice};
use crate::error::{Result, fail};
use crate::ops::{OperationCall, given};
use crate::tensor::Tensor;

choice!(CollectiveOperator { ADD = Add, MEAN = Mean, MUL = Mul, MIN = Min, MAX = Max, LOGICAL_AND = LogicalAnd, LOGICAL_OR = LogicalOr, SQUARE_ADD = SquareAdd, LOCAL = Local });
choice!(CommGroupType { ALL = All, CONSECUTIVE = Consecutive, ORTHOGONAL = Orthogonal });
choice!(Method { AUTO = Auto, CLOCKWISE_RING = ClockwiseRing, ANTICLOCKWISE_RING = AnticlockwiseRing, BIDIRECTIONAL_RING_PAIR = BidirectionalRingPair, MEET_IN_MIDDLE_RING = MeetInMiddleRing });

fn count(object: &Bound<PyAny>, attribute: &str) -> PyResult<usize> {
    object.getattr(attribute)?.extract::<Integer>()?.count(attribute)
}

/// Fails unless `object` has all the attributes of one of the dataclasses in `ipupy.gcl`.
fn check_class(object: &Bound<PyAny>, class: &str, attributes: &[&str]) -> PyResult<()> {
    for attribute in attributes {
        if !object.hasattr(*attribute)? {
            fail!(Type, "expected a {class}, not {}", object.repr()?);
        }
    }
    Ok(())
}

fn comm_group(group: &Bound<PyAny>) -> Result<CommGroup> {
    check_class(group, "CommGroup", &["type", "size", "stride"])?;
    Ok(CommGroup::new(
        Choice::parse(&group.getattr("type")?)?,
        count(group, "size")?,
        count(group, "stride")?,
    ))
}

fn chunks_of(object: &Bound<PyAny>) -> Result<Chunks> {
    let tensor = |attribute: Bound<PyAny>| Result::Ok(attribute.cast::<Tensor>()?.get().0.clone());
    check_class(object, "Chunks", &["chunks", "original_input"])?;
    let mut chunks = Vec::new();
    for chunk in object.getattr("chunks")?.try_iter()? {
        let chunk = chunk?;
        check_class(&chunk, "Chunk", &["tensor", "index", "offset"])?;
        chunks.push(Chunk::new(
            tensor(chunk.getattr("tensor")?)?,
            count(&chunk, "index")?,
            count(&chunk, "offset")?,
        ));
    }
    Ok(Chunks::new(chunks, tensor(object.getattr("original_input")?)?))
}

/// An OperationCall, with a group and a method.
#[pyclass(module = "ipupy._native", frozen)]
pub struct CollectiveCall {
    call: Py<OperationCall>,
    options: CollectiveOptions,
}

#[pymethods]
impl CollectiveCall {
    #[new]
    fn new(call: Py<OperationCall>, group: Option<&Bound<PyAny>>, method: &Bound<PyAny>) -> Result<Self> {
        let mut options = CollectiveOptions::default();
        options.group = group.map(comm_group).transpose()?.unwrap_or_default();
        options.method = Choice::parse(method)?;
        Ok(CollectiveCall { call, options })
    }

    fn reduce_scatter_within(
        &self,
        t: &Tensor,
        op: &Bound<PyAny>,
        out: Option<&Bound<PyAny>>,
    ) -> Result<Vec<(Tensor, usize, usize)>> {
        let (op, out) = (Choice::parse(op)?, out.map(chunks_of).transpose()?);
        let result = self
            .call
            .get()
            .add(|call| call.reduce_scatter_within_replica(&t.0, op, &self.options, out.as_ref()))?;
        Ok(result.chunks.into_iter().map(|chunk| (Tensor(chunk.tensor), chunk.index, chunk.offset)).collect())
    }

    fn all_gather_within(&self, chunks: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let chunks = chunks_of(chunks)?;
        self.call
            .get()
            .add(|call| call.all_gather_within_replica(&chunks, &self.options, given(out)))
            .map(Tensor)
    }

    fn all_reduce_within(&self, t: &Tensor, op: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let op = Choice::parse(op)?;
        self.call
            .get()
            .add(|call| call.all_reduce_within_replica(&t.0, op, &self.options, given(out)))
            .map(Tensor)
    }

    fn all_reduce(&self, t: &Tensor, op: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let op = Choice::parse(op)?;
        self.call
            .get()
            .add(|call| call.all_reduce_cross_replica(&t.0, op, &self.options, given(out)))
            .map(Tensor)
    }

    fn reduce_scatter(&self, t: &Tensor, op: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let op = Choice::parse(op)?;
        self.call
            .get()
            .add(|call| call.reduce_scatter_cross_replica(&t.0, op, &self.options, given(out)))
            .map(Tensor)
    }

    fn all_gather(&self, t: &Tensor, out: Option<&Tensor>) -> Result<Tensor> {
        self.call.get().add(|call| call.all_gather_cross_replica(&t.0, &self.options, given(out))).map(Tensor)
    }

    fn all_to_all(&self, t: &Tensor, out: Option<&Tensor>) -> Result<Tensor> {
        self.call.get().add(|call| call.all_to_all_cross_replica(&t.0, &self.options, given(out))).map(Tensor)
    }

    fn broadcast(&self, t: &Tensor, root: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let root = root.count("root")?;
        self.call
            .get()
            .add(|call| call.broadcast_cross_replica(&t.0, root, &self.options, given(out)))
            .map(Tensor)
    }
}
