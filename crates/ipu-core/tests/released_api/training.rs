//! Sorting, seeds, windows, activations and losses.

use ipu_core::dynamic::OperationCall;
use ipu_core::ops::{
    self, Activation, Distribution, DropoutOptions, Loss, LossScales, MatMulOptions, MatMulPart,
    RandomOptions, Scalar, Seed, SortOrder, TopKOptions, Update, Windows,
};
use ipu_core::{Graph, Result, Sequence, Tensor, Type};

type Call = OperationCall<'static>;
type Pair = Result<(Tensor, Tensor)>;
type Out<'a> = Option<&'a Tensor>;

variants! { SortOrder: Ascending = 0, Descending = 1 }
variants! { MatMulPart: Left = 0, Right = 1, Output = 2 }
variants! { Update: Replace = 0, Add = 1, Mul = 2, Max = 3 }
variants! { Loss: SumSquared = 0, CrossEntropy = 1 }
variants! { Activation: Sigmoid = 0, HardSigmoid = 1, Relu = 2, Tanh = 3, Gelu = 4, GeluErf = 5, Swish = 6, Softmax = 7, ScaledSoftmax = 8 }

const _: fn(&Graph, &Tensor, usize, SortOrder, &mut Sequence, &str) -> Result<Tensor> = ops::sort;
const _: fn(&Graph, &Tensor, &Tensor, usize, SortOrder, &mut Sequence, &str) -> Pair = ops::sort_key_value;
const _: fn(&Graph, &Tensor, usize, usize, &TopKOptions, &mut Sequence, &str) -> Pair = ops::top_k;
const _: fn(&Graph, &Tensor, usize, &mut Sequence, &str) -> Result<Tensor> = ops::arg_min;
const _: fn(&Graph, &Tensor, &Scalar, [&Tensor; 2], &MatMulOptions, &mut Sequence, &str) -> Result<()> =
    ops::matmul_acc;
const _: fn(&Graph, MatMulPart, Type, [&[usize]; 2], &str, &MatMulOptions) -> Result<Tensor> =
    ops::create_matmul_tensor;
const _: fn(&Graph, Type, [&[usize]; 2], &MatMulOptions) -> Result<String> = ops::describe_matmul_plan;
const _: fn(&Graph, &Tensor, &Tensor, &Tensor, Update, &mut Sequence, &str) -> Result<()> = ops::multi_update;
const _: fn(&Tensor, &[usize], &[usize]) -> Windows = Windows::new;
const _: fn(&Graph, &Tensor, &Windows, &mut Sequence, &str) -> Result<Tensor> = ops::slice_windows;
const _: fn(&Graph, &Tensor, (&Tensor, Out), &Windows, Update, &mut Sequence, &str) -> Result<()> =
    ops::update_windows;
const _: fn(&Graph, Type, &[usize], &[usize], &str) -> Result<Tensor> = ops::create_sliceable_tensor;
const _: fn(&Tensor, u32) -> Result<Seed> = Seed::new;
const _: fn(&Graph, &Tensor, Distribution, &RandomOptions, &mut Sequence, &str) -> Result<Tensor> = ops::draw;
const _: fn(&Graph, &Tensor, f64, &DropoutOptions, &mut Sequence, &str) -> Result<Tensor> = ops::dropout;
const _: fn(&Graph, &Seed, &mut Sequence, &str) -> Result<()> = ops::set_seed;
const _: fn(Activation) -> f64 = Activation::scale;
const _: fn(&Graph, &Tensor, Activation, &mut Sequence, &str) -> Result<Tensor> = ops::activation;
const _: fn(&Graph, &Tensor, &Tensor, Activation, &mut Sequence, &str) -> Result<Tensor> =
    ops::activation_grad;
const _: fn(&Graph, &Tensor, &Tensor, Loss, &LossScales, &mut Sequence, &str) -> Pair = ops::loss;
const _: fn(&Graph, &Tensor, &Tensor, &Tensor, &mut Sequence, &str) -> Result<()> = ops::count_correct;

const _: fn(Call, &Tensor, i64, SortOrder, Out) -> Result<Tensor> = Call::sort;
const _: fn(Call, &Tensor, &Tensor, i64, SortOrder, [Out; 2]) -> Pair = Call::sort_key_value;
const _: fn(Call, &Tensor, Out, usize, i64, &TopKOptions, [Out; 2]) -> Pair = Call::top_k;
const _: fn(Call, &Tensor, usize, i64, &TopKOptions) -> Result<Tensor> = Call::top_k_keys;
const _: fn(Call, &Tensor, i64, Out) -> Result<Tensor> = Call::arg_min;
const _: [fn(Call, &Tensor, i64) -> Pair; 2] = [Call::max_and_arg_max, Call::min_and_arg_min];
const _: fn(Call, &Tensor, &Tensor, &Tensor, Update) -> Result<()> = Call::multi_update;
const _: fn(Call, &Tensor, &Windows, Out) -> Result<Tensor> = Call::slice_windows;
const _: fn(Call, &Tensor, &Tensor, Out, &Windows, Update) -> Result<()> = Call::update_windows;
const _: fn(Call, &Tensor, &Scalar, [&Tensor; 2], &MatMulOptions) -> Result<()> = Call::matmul_acc;
const _: fn(Call, &Tensor, Activation, Out) -> Result<Tensor> = Call::activation;
const _: fn(Call, &Tensor, &Tensor, Activation, Out) -> Result<Tensor> = Call::activation_grad;
const _: fn(Call, &Tensor, &Tensor, Loss, &LossScales, [Out; 2]) -> Pair = Call::loss;
const _: fn(Call, &Tensor, &Tensor, &Tensor) -> Result<()> = Call::count_correct;
const _: fn(Call, &Tensor, Distribution, &RandomOptions, Out) -> Result<Tensor> = Call::draw;
const _: fn(Call, &Tensor, f64, &DropoutOptions, Out) -> Result<Tensor> = Call::dropout;
const _: fn(Call, &Seed) -> Result<()> = Call::set_seed;
