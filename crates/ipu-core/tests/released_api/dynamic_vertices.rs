//! What a binding needs for host data and for vertices of its own.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use ipu_core::dynamic::*;
use ipu_core::{Cause, FieldRef, Graph, Result, Tensor, Type, VertexKind, Vertices};

// Values
implements!(Values<'static>: Clone + Copy + Send + Sync);
const _: fn(Type, &[u8]) -> Values = |element_type, bytes| Values { element_type, bytes };
const _: fn(&Values) -> usize = |values| values.count();
const _: fn(&Graph, &[usize], Values, &str) -> Result<Tensor> = Graph::add_constant_values;
const _: fn(&Graph, &Tensor, Values) -> Result<()> = Graph::set_initial_values;

// Argument and Column
implements!(Argument: Clone + Debug + Send + Sync);
const _: Argument = Argument::Missing;
const _: fn(Tensor) -> Argument = Argument::Tensor;
const _: fn(Type, u64) -> Argument = Argument::Scalar;
const _: fn(Vec<Tensor>) -> Argument = Argument::List;
const _: fn(Type, Vec<u8>) -> Argument = Argument::Vector;
const _: fn(Values) -> Result<Argument> = Argument::scalar;
const _: fn(f32) -> Argument = Argument::value;
implements!(Column: Clone + Debug + Send + Sync);
const _: fn(Argument) -> Column = Column::Same;
const _: fn(Vec<Argument>) -> Column = Column::Each;
const _: fn(Tensor) -> Column = Column::Rows;
const _: fn(Type, Vec<u8>) -> Column = Column::Scalars;
const _: fn(Values) -> Column = Column::scalars;
const _: fn(Vertices, &str, Column) -> Vertices = Vertices::column;
const _: fn(&Graph, &FieldRef, Argument) -> Result<()> = Graph::set_argument;
const _: fn(&Graph, &FieldRef) -> Result<VertexKind> = Graph::kind_of;

// Declarations
variants! { Role: Input = 0, Output = 1, InOut = 2, State = 3 }
variants! { Layout: Contiguous = 0, Rows = 1, Strided = 2 }
variants! { Structure: Single = 0, List = 1, Vector = 2, Regions = 3 }
variants! { Mode: Fast = 0, Checked = 1 }
const _: [fn(Role) -> bool; 2] = [Role::reads, Role::writes];
const _: fn(String, Role, Type, Layout) -> Field = Field::new;
fields! { Field: name: String, role: Role, element_type: Type, rank: Option<usize>, layout: Layout }
fields! { Field: structure: Structure, alignment: usize }
const _: fn(String, Vec<Field>, Arc<dyn Kernel>) -> Declaration = Declaration::new;
fields! { Declaration: name: String, fields: Vec<Field>, all_workers: bool, kernel: Arc<dyn Kernel> }
const _: unsafe fn(Declaration) -> VertexKind = VertexKind::declare;
const _: fn(&VertexKind) -> &[Field] = VertexKind::fields;
const _: fn(&VertexKind, &str) -> Result<usize> = VertexKind::field_index;
variant_fields!(Form, Form::Array: rank: usize, layout: Layout);
const _: [Form; 4] = [Form::State, Form::List, Form::Vector, Form::Regions];

// Kernels
struct Code;

impl Entry for Code {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let _: Option<&Arc<dyn Any + Send + Sync>> = call.owner();
        let mut arguments: Arguments = call.arguments();
        let array: RawArray = arguments.array();
        let _: (*mut u8, &[usize], &[isize], usize) = (array.data, array.shape, array.strides, array.count());
        let _: Vec<RawArray> = arguments.list().collect();
        let _: ((usize, &[u64]), f32) = (arguments.vector(4), arguments.state());
        Ok(())
    }
}

struct Source;

impl Kernel for Source {
    fn prepare(self: Arc<Self>, _: &[Form], _: Mode) -> Result<Arc<dyn Entry>, Cause> {
        Ok(Arc::new(Widened::new(Vec::new(), Arc::new(Code))))
    }
}

implements!(Bare: Clone + Entry);
fields! { Bare: code: unsafe extern "C" fn(*const u64, *const usize) -> u64 }
fields! { Bare: explain: Arc<dyn Fn(u64) -> Cause + Send + Sync> }
const _: () = assert!(OFFSET_BITS == 40);
