//! Random numbers from a counter-based generator.
//!
//! An element's value is a hash of its position, the Engine's seed, the replica, the operation and how often that
//! has run. So it depends on neither the tile mapping nor the threads, and is fresh on each execution.

use super::builder::build;
use super::expr::{Distribution, NodeKind};
use super::{Expr, Number};
use crate::graph::{Graph, Sequence};
use crate::numeric::{FloatFormat, Type};
use crate::support::error::{Result, ensure, fail};
use crate::tensor::Tensor;

/// Adds a tensor like `like`, whose values `shape_values` makes of random numbers.
///
/// `bound` is the operand of the distribution, if it has one.
fn generate(
    graph: &Graph,
    like: &Tensor,
    (distribution, bound): (Distribution, Option<u64>),
    shape_values: impl FnOnce(Expr) -> Expr,
    program: &mut Sequence,
    [name, default_name]: [&str; 2],
) -> Result<Tensor> {
    build(graph, program, name, default_name, |builder| {
        builder.check_inputs([like])?;
        let key =
            Expr::new(NodeKind::RandomKey(graph.next_random_stream()), [], Some(Type::UnsignedLongLong));
        let operands = [Expr::position(like.shape()), key].into_iter().chain(bound.map(Expr::from));
        let drawn_type = if bound.is_some() { Type::UnsignedLongLong } else { Type::Float };
        let drawn = Expr::new(NodeKind::Random(distribution), operands, Some(drawn_type));
        let out = builder.variable_like([like], like.element_type(), like.shape())?;
        builder.map_into(&shape_values(drawn).cast(like.element_type()), &out).map(|()| out)
    })
}

fn fits_float(number: f64) -> bool {
    (number as f32).is_finite()
}

/// The least and the greatest value of a format between two bounds, or else twice the value nearest to them.
fn inner_bounds(format: FloatFormat, low: f64, high: f64) -> (f32, f32) {
    let (least, greatest) = (format.round_up(low), format.round_down(high));
    if least <= greatest {
        return (least, greatest);
    }
    let nearest = format.nearest(low.midpoint(high));
    (nearest, nearest)
}

/// Uniform from `low` to `high`, both included, with the type, shape and tiles of `like`.
pub fn uniform(
    graph: &Graph,
    like: &Tensor,
    low: impl Into<Number>,
    high: impl Into<Number>,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let (element_type, names) = (like.element_type(), [name, "uniform"]);
    match (FloatFormat::of(element_type), low.into(), high.into()) {
        (Some(format), low, high) => {
            let (low, high) = (low.to_f64_for_rounding(), high.to_f64_for_rounding());
            ensure!(
                low <= high && fits_float(low) && fits_float(high),
                Value,
                "uniform needs bounds in order that fit in a float, not {low:?} and {high:?}"
            );
            let (least, greatest) = inner_bounds(format, low, high);
            ensure!(least.is_finite(), Value, "no {element_type} lies between {low:?} and {high:?}");
            let [low, high] = [low, high].map(|bound| bound.clamp(-format.largest(), format.largest()));
            let scale =
                |share: Expr| (share.clone() * high + (Expr::from(1.0) - share) * low).clamp(least, greatest);
            generate(graph, like, (Distribution::Unit, None), scale, program, names)
        }
        (None, Number::Integer(low), Number::Integer(high)) => {
            let range = element_type.integer_range();
            ensure!(
                low <= high && range.contains(&low) && range.contains(&high),
                Value,
                "uniform needs bounds in order that fit in {element_type}, not {low} and {high}"
            );
            let distribution = (Distribution::UpTo, Some((high - low) as u64));
            generate(graph, like, distribution, |drawn| drawn + low as u64, program, names)
        }
        _ => fail!(Type, "uniform needs integer bounds for {}", like.describe()),
    }
}

/// Normally distributed, with the type, shape and tiles of `like`.
pub fn normal(
    graph: &Graph,
    like: &Tensor,
    mean: f64,
    std_dev: f64,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let Some(format) = FloatFormat::of(like.element_type()) else {
        fail!(Type, "normal needs half or float, unlike {}", like.describe())
    };
    ensure!(
        std_dev >= 0.0 && fits_float(mean) && fits_float(std_dev),
        Value,
        "normal cannot have mean {mean} and standard deviation {std_dev}"
    );
    // Without any spread the mean is itself the result, and must not be rounded to a float on its way to a half.
    let mean = if std_dev == 0.0 { format.nearest(mean).into() } else { mean };
    let scale = |drawn: Expr| drawn * std_dev + mean;
    generate(graph, like, (Distribution::Normal, None), scale, program, [name, "normal"])
}

/// 1 with a given probability and otherwise 0, with the type, shape and tiles of `like`.
pub fn bernoulli(
    graph: &Graph,
    like: &Tensor,
    probability: f64,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    ensure!(
        (0.0..=1.0).contains(&probability),
        Value,
        "the probability is {probability}, but must be from 0 to 1"
    );
    let compare = |share: Expr| share.lt(probability);
    generate(graph, like, (Distribution::Unit, None), compare, program, [name, "bernoulli"])
}
