//! Matrix products. Each tile multiplies one block of each operand, and tiles that share results add them up.

mod shortcut;

use std::ops::Range;

use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use super::partition::{Cuboid, cuboids};
use super::product::kernel::Product;
use super::product::plan::{Axes, COLUMNS, GROUPS, INNER, Problem, ROWS, plain, volumes};
use super::product::{CHANNEL, GROUP, OUTER, Sliding, cut};
use super::reduce::{Reducer, Terms};
use super::{Expr, ReduceOp, Scalar};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure, fail};
use crate::support::ranges::even_piece;
use crate::target::Target;
use crate::tensor::{Array, Nest, Tensor, concat, count_elements, nests_of};
use crate::vertex::work::Work;

/// The options of [`matmul`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MatMulOptions {
    /// The type of the running sums: `float`, or for `half` inputs also `half`, which is faster and rounds.
    pub partials_type: Type,
    /// The type of the result. The default is that of the inputs.
    pub out_type: Option<Type>,
    /// The share of each tile's memory that the plan aims to keep its temporaries within. The default is 0.6.
    pub available_memory_proportion: f64,
}

impl Default for MatMulOptions {
    fn default() -> Self {
        MatMulOptions { partials_type: Type::Float, out_type: None, available_memory_proportion: 0.6 }
    }
}

/// A product, with one length for each of its four dimensions.
struct MatMulProblem {
    general: Problem,
    sizes: Axes<usize>,
}

/// A plan, with one count for each of the four dimensions.
struct MatMulPlan {
    serial: Axes<usize>,
    parallel: Axes<usize>,
    grains: Axes<usize>,
}

impl MatMulProblem {
    fn result_shape(&self, left_shape: &[usize]) -> Vec<usize> {
        [&left_shape[..left_shape.len() - 1], &[self.sizes[COLUMNS]]].concat()
    }

    fn plan(&self, graph: &Graph) -> Result<MatMulPlan> {
        let plan = self.general.plan(graph)?;
        Ok(MatMulPlan { serial: volumes(plan.serial), parallel: volumes(plan.parallel), grains: plan.grains })
    }
}

fn problem(
    target: &Target,
    inputs: Type,
    a: &[usize],
    b: &[usize],
    options: &MatMulOptions,
) -> Result<MatMulProblem> {
    let sizes = match (a, b) {
        (&[rows, inner], &[same, columns]) if inner == same => [1, rows, inner, columns],
        (&[groups, rows, inner], &[as_many, same, columns]) if (groups, inner) == (as_many, same) => {
            [groups, rows, inner, columns]
        }
        _ => fail!(
            Value,
            "matmul cannot multiply {a:?} by {b:?}: it takes [m, k] and [k, n], or [groups, m, k] and [groups, k, n]"
        ),
    };
    [a, b, &[sizes[0], sizes[1], sizes[3]]]
        .into_iter()
        .try_for_each(|shape| count_elements(shape).map(drop))?;
    let types = (inputs, options.partials_type, options.out_type);
    let general =
        Problem::new("matmul", target, sizes.map(plain), types, options.available_memory_proportion)?;
    Ok(MatMulProblem { general, sizes })
}

fn grouped(tensor: &Tensor) -> Result<Tensor> {
    if tensor.rank() == 2 { tensor.expand(&[0]) } else { Ok(tensor.clone()) }
}

/// The axes of the left operand, the right one and the result.
const A: [usize; 3] = [GROUPS, ROWS, INNER];
const B: [usize; 3] = [GROUPS, INNER, COLUMNS];
const OUT: [usize; 3] = [GROUPS, ROWS, COLUMNS];

fn sizes_of(a: &Tensor, b: &Tensor) -> Axes<usize> {
    [a.shape()[0], a.shape()[1], a.shape()[2], b.shape()[2]]
}

fn project(block: &Axes<Range<usize>>, axes: [usize; 3]) -> Cuboid {
    Cuboid(axes.into_iter().map(|axis| block[axis].clone()).collect())
}

fn tile_number(plan: &MatMulPlan, index: Axes<usize>) -> usize {
    index.into_iter().zip(plan.parallel).fold(0, |number, (index, count)| number * count + index)
}

/// The product of `[m, k]` and `[k, n]`, or of groups of them, by the plan that takes the fewest cycles.
pub fn matmul(
    graph: &Graph,
    a: &Tensor,
    b: &Tensor,
    options: &MatMulOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    ensure!(
        a.element_type() == b.element_type(),
        Type,
        "matmul cannot multiply {} by {}: their types differ",
        a.describe(),
        b.describe()
    );
    [a, b].into_iter().try_for_each(|operand| graph.check_owns(operand))?;
    let problem = problem(graph.target(), a.element_type(), a.shape(), b.shape(), options)?;
    let (out_type, shape) = (problem.general.output, problem.result_shape(a.shape()));
    build(graph, program, name, "matmul", |builder| {
        if problem.sizes.contains(&0) {
            let out = builder.linear_variable(out_type, &shape)?;
            return builder.map_into(&0.into(), &out).map(|()| out);
        }
        let (plan, mut parts) = (problem.plan(graph)?, Vec::new());
        let a = builder.in_reach(&problem, &plan, grouped(a)?, A)?;
        let b = builder.in_reach(&problem, &plan, grouped(b)?, B)?;
        for (index, step) in cut(problem.sizes.map(|len| 0..len), plan.grains, plan.serial) {
            let operands = [project(&step, A).of(&a)?, project(&step, B).of(&b)?];
            parts.push((index, builder.multiply(&problem, &plan, operands, out_type)?));
        }
        for (dim, axis) in OUT.into_iter().enumerate().rev() {
            let join = |same: &[(Axes<usize>, Tensor)]| {
                Ok((same[0].0, concat(&same.iter().map(|part| part.1.clone()).collect::<Vec<_>>(), dim)?))
            };
            parts = parts.chunk_by(|a, b| a.0[..axis] == b.0[..axis]).map(join).collect::<Result<_>>()?;
        }
        parts[0].1.reshape(&shape)
    })
}

/// Adds operands for [`matmul`], each block of which is spread over the tiles that the plan sends it to.
pub fn create_matmul_inputs(
    graph: &Graph,
    element_type: Type,
    shapes: [&[usize]; 2],
    names: [&str; 2],
    options: &MatMulOptions,
) -> Result<(Tensor, Tensor)> {
    let problem = problem(graph.target(), element_type, shapes[0], shapes[1], options)?;
    graph.transaction(|| {
        let a = add_part(graph, &problem, MatMulPart::Left, shapes[0], names[0])?;
        Ok((a, add_part(graph, &problem, MatMulPart::Right, shapes[1], names[1])?))
    })
}

/// One of the three tensors of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatMulPart {
    /// The left operand.
    Left,
    /// The right operand.
    Right,
    /// The result.
    Output,
}

/// Adds one of the tensors of a [`matmul`] whose operands have `element_type` and `shapes`, laid out for its plan.
pub fn create_matmul_tensor(
    graph: &Graph,
    part: MatMulPart,
    element_type: Type,
    shapes: [&[usize]; 2],
    name: &str,
    options: &MatMulOptions,
) -> Result<Tensor> {
    let problem = problem(graph.target(), element_type, shapes[0], shapes[1], options)?;
    let shape = match part {
        MatMulPart::Left => shapes[0].to_vec(),
        MatMulPart::Right => shapes[1].to_vec(),
        MatMulPart::Output => problem.result_shape(shapes[0]),
    };
    graph.transaction(|| add_part(graph, &problem, part, &shape, name))
}

/// A description of how [`matmul`] splits a product of operands with `element_type` and `shapes`.
pub fn describe_matmul_plan(
    graph: &Graph,
    element_type: Type,
    shapes: [&[usize]; 2],
    options: &MatMulOptions,
) -> Result<String> {
    let problem = problem(graph.target(), element_type, shapes[0], shapes[1], options)?;
    if problem.sizes.contains(&0) {
        return Ok("The product is empty, and needs no plan.\n".to_owned());
    }
    Ok(problem.general.plan(graph)?.to_string())
}

/// Adds `scale` times the product of `a` and `b` to `sum`.
///
/// The product has the type of `sum`, unless the options give it another.
pub fn matmul_acc(
    graph: &Graph,
    sum: &Tensor,
    scale: &Scalar,
    [a, b]: [&Tensor; 2],
    options: &MatMulOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    let sum_type = sum.element_type();
    ensure!(sum_type.is_float(), Type, "a product cannot be added to {}", sum.describe());
    let options = MatMulOptions { out_type: options.out_type.or(Some(sum_type)), ..options.clone() };
    build(graph, program, name, "matmul_acc", |builder| {
        let product = matmul(graph, a, b, &options, &mut builder.steps, &builder.name)?;
        builder.check_fits(sum_type, product.shape(), sum)?;
        let wide = |term: Expr| term.cast(Type::Float);
        let total = wide(sum.into()) + wide(scale.as_expr("a scale")?) * wide(product.into());
        builder.part("add", |builder| builder.map_into(&total.cast(sum_type), sum))
    })
}

/// Adds a variable, and spreads each of its blocks over the tiles that use that block.
fn add_part(
    graph: &Graph,
    problem: &MatMulProblem,
    part: MatMulPart,
    shape: &[usize],
    name: &str,
) -> Result<Tensor> {
    let (element_type, axes, shared) = match part {
        MatMulPart::Left => (problem.general.inputs, A, COLUMNS),
        MatMulPart::Right => (problem.general.inputs, B, ROWS),
        MatMulPart::Output => (problem.general.output, OUT, INNER),
    };
    let variable = graph.add_variable(element_type, shape, name)?;
    if problem.sizes.contains(&0) {
        return graph.map_linearly(&variable, &Default::default()).map(|()| variable);
    }
    let (plan, whole, mut parts) = (problem.plan(graph)?, grouped(&variable)?, Vec::new());
    let (users, grain) = (plan.parallel[shared], graph.target().vector_width(element_type));
    let mut counts = plan.parallel;
    counts[shared] = 1;
    let steps = cut(problem.sizes.map(|len| 0..len), plan.grains, plan.serial);
    for (_, step) in steps.filter(|(index, _)| index[shared] == 0) {
        for (mut index, block) in cut(step, plan.grains, counts) {
            let block = project(&block, axes).of(&whole)?.flatten()?;
            for user in 0..users {
                index[shared] = user;
                let share = even_piece(block.num_elements(), grain, users, user);
                parts.push(Ok((block.slice(share, 0)?, tile_number(&plan, index).into())));
            }
        }
    }
    graph.map_parts(&whole, parts).map(|()| variable)
}

impl Builder<'_> {
    /// An operand, or a copy of it in row-major order if its blocks would reach their tiles in crumbs.
    fn in_reach(
        &mut self,
        problem: &MatMulProblem,
        plan: &MatMulPlan,
        operand: Tensor,
        axes: [usize; 3],
    ) -> Result<Tensor> {
        let first_piece = |whole, counts| cut(whole, plan.grains, counts).next().map(|(_, block)| block);
        let step = first_piece(problem.sizes.map(|len| 0..len), plan.serial);
        let Some(block) = step.and_then(|step| first_piece(step, plan.parallel)) else { return Ok(operand) };
        let nests = project(&block, axes).of(&operand)?.nests_with_positions()?;
        let is_transposed =
            |nest: &Nest| nest.axes.last().is_some_and(|inner| inner.strides[0].unsigned_abs() > 1);
        if !nests.iter().any(is_transposed) || !self.is_scattered(&nests, 0)? {
            return Ok(operand);
        }
        let tiles: Vec<_> = (0..self.target().num_tiles()).map(|tile| self.tile(tile)).collect();
        self.rearranged(
            &operand,
            &Tensor::placeholder_of_shape(problem.general.inputs, operand.shape()),
            &tiles,
        )
    }

    /// One serial step.
    fn multiply(
        &mut self,
        problem: &MatMulProblem,
        plan: &MatMulPlan,
        [a, b]: [Tensor; 2],
        out_type: Type,
    ) -> Result<Tensor> {
        let out = self.variable(out_type, &[a.shape()[0], a.shape()[1], b.shape()[2]])?;
        let product = Product {
            inputs: problem.general.inputs,
            output: out_type,
            orders: [[GROUP, OUTER, CHANNEL], [GROUP, CHANNEL, OUTER], [GROUP, OUTER, CHANNEL]]
                .map(|axes| axes[..].into()),
            sliding: [Sliding::NONE; 3],
            is_depthwise: false,
            rounds_every: problem.general.rounds_every(self.target()),
            saturates: self.target().accurate_half(),
            layers: Vec::new(),
        };
        let metadata = self.metadata_of(&[&a, &b])?;
        self.with_shortcut(|builder| {
            builder.multiply_on_tiles(problem, plan, product.clone(), [&a, &b, &out], &metadata)?;
            shortcut::in_host_blocks(&builder.name, problem, plan, product, [&a, &b, &out], &metadata)
        })?;
        Ok(out)
    }

    fn multiply_on_tiles(
        &mut self,
        problem: &MatMulProblem,
        plan: &MatMulPlan,
        product: Product,
        [a, b, out]: [&Tensor; 3],
        metadata: &[Tensor],
    ) -> Result<()> {
        let sizes = sizes_of(a, b);
        let depth = plan.parallel[INNER];
        let output = if depth == 1 { out.element_type() } else { problem.general.partials };
        let kind = Product { output, ..product }.into_kind("MatMul", problem.general.partials);
        let mut products = Draft::new(&kind);
        let mut sums = Reducer::new(
            self,
            ReduceOp::Add,
            [output, Type::Float, out.element_type()],
            Terms::PartialProducts,
        )?;
        // The partial results of each block lie together, one layer after another.
        let all_partials = match depth {
            1 => None,
            _ => Some(
                self.part("partials", |builder| builder.variable(output, &[depth * out.num_elements()]))?,
            ),
        };
        let (mut mapping, mut used) = (Vec::new(), 0);

        let mut counts = plan.parallel;
        counts[INNER] = 1;
        for (mut index, mut block) in cut(sizes.map(|len| 0..len), plan.grains, counts) {
            let results = project(&block, OUT).of(out)?;
            let len = results.num_elements();
            let layers = match &all_partials {
                Some(all) => Some(all.slice(used..used + depth * len, 0)?.reshape(&[depth, len])?),
                None => None,
            };
            used += depth * len;
            for layer in 0..depth {
                (index[INNER], block[INNER]) =
                    (layer, even_piece(sizes[INNER], plan.grains[INNER], depth, layer));
                let tile = self.tile(tile_number(plan, index));
                let own = layers
                    .as_ref()
                    .map_or(Ok(results.clone()), |all| all.index(layer)?.reshape(results.shape()))?;
                mapping.push(Ok((own.elements()?, tile)));
                let work = Work::Product(problem.general.work(block.clone().map(|range| plain(range.len()))));
                let ports = [
                    Port::of(&project(&block, A).of(a)?)?,
                    Port::of(&project(&block, B).of(b)?)?,
                    Port::of(&own)?,
                ];
                let metadata = metadata.iter().map(Port::of).collect::<Result<Vec<_>>>()?;
                products.add(tile, work, ports.into_iter().chain(metadata).map(FieldValue::Tensor))?;

                let grain = if len >= depth * results.shape()[2] { results.shape()[2] } else { 1 };
                let share = even_piece(len, grain, depth, layer);
                if let Some(layers) = layers.as_ref().filter(|_| !share.is_empty()) {
                    let outputs =
                        cuboids(results.shape(), share.clone()).map(|part| Port::of(&part.of(&results)?));
                    let outputs = outputs.collect::<Result<Vec<_>>>()?;
                    mapping.extend(outputs.iter().map(|port| Ok((port.region.clone(), tile))));
                    let terms = layers.slice(share, 1)?;
                    sums.add(
                        tile,
                        &nests_of(terms.shape(), &[Array::Tensor(&terms), Array::Counter(&[0, 1])])?,
                        outputs,
                    )?;
                }
            }
        }
        self.graph.map_regions(mapping)?;
        self.execute(&kind, products)?;
        if depth > 1 { self.part("partials", |builder| sums.finish(builder)) } else { Ok(()) }
    }
}
