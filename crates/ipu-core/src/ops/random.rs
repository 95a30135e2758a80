//! Random numbers from a counter-based generator.
//!
//! An element's value is a hash of its position, the Engine's seed, the replica, the operation and how often that
//! has run. So it depends on neither the tile mapping nor the threads, and is fresh on each execution.

use super::builder::build;
use super::expr::{Distribution, NodeKind};
use super::{Expr, Number};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure, fail};
use crate::tensor::Tensor;

fn draw(graph: &Graph, like: &Tensor, distribution: Distribution, bound: Option<u64>) -> Result<Expr> {
    // Taking a number for a call that then fails would change the values of every later one.
    graph.check_owns(like)?;
    let key = Expr::new(NodeKind::RandomKey(graph.next_random_stream()), [], Some(Type::UnsignedLongLong));
    let operands = [Expr::position(like.shape()), key].into_iter().chain(bound.map(Expr::from));
    let element_type = if bound.is_some() { Type::UnsignedLongLong } else { Type::Float };
    Ok(Expr::new(NodeKind::Random(distribution), operands, Some(element_type)))
}

fn fits_float(number: f64) -> bool {
    (number as f32).is_finite()
}

fn generate(
    graph: &Graph,
    like: &Tensor,
    values: Expr,
    program: &mut Sequence,
    [name, default_name]: [&str; 2],
) -> Result<Tensor> {
    build(graph, program, name, default_name, |builder| {
        let out = builder.variable_like([like], like.element_type(), like.shape())?;
        builder.map_into(&values.cast(like.element_type()), &out).map(|()| out)
    })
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
    let real = |number| match number {
        Number::Bool(truth) => f64::from(u8::from(truth)),
        Number::Integer(integer) => integer as f64,
        Number::Real(real) => real,
    };
    let low = low.into();
    let high = high.into();
    let range = like.element_type().integer_range();
    let values = match (like.element_type().is_float(), low, high) {
        (true, ..) => {
            let (low, high) = (real(low), real(high));
            ensure!(
                low <= high && fits_float(low) && fits_float(high),
                Value,
                "uniform needs bounds in order that fit in a float, not {low:?} and {high:?}"
            );
            let share = draw(graph, like, Distribution::Unit, None)?;
            (share.clone() * high + (Expr::from(1.0) - share) * low).clamp(low, high)
        }
        (false, Number::Integer(low), Number::Integer(high)) => {
            let fit = low <= high && range.contains(&low) && range.contains(&high);
            ensure!(
                fit,
                Value,
                "uniform needs bounds in order that fit in {}, not {low} and {high}",
                like.element_type()
            );
            draw(graph, like, Distribution::UpTo, Some((high - low) as u64))? + low as u64
        }
        _ => fail!(Type, "uniform needs integer bounds for {}", like.describe()),
    };
    generate(graph, like, values, program, [name, "uniform"])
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
    ensure!(like.element_type().is_float(), Type, "normal needs half or float, unlike {}", like.describe());
    ensure!(
        std_dev >= 0.0 && fits_float(mean) && fits_float(std_dev),
        Value,
        "normal cannot have mean {mean} and standard deviation {std_dev}"
    );
    generate(
        graph,
        like,
        draw(graph, like, Distribution::Normal, None)? * std_dev + mean,
        program,
        [name, "normal"],
    )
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
    generate(
        graph,
        like,
        draw(graph, like, Distribution::Unit, None)?.lt(probability),
        program,
        [name, "bernoulli"],
    )
}
