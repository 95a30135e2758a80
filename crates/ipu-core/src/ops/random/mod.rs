//! Random numbers from a counter-based generator.
//!
//! An element's value is a hash of its position, the Engine's seed, the replica, the operation and how often that
//! has run. So it depends on neither the tile mapping nor the threads, and is fresh on each execution. With a [`Seed`]
//! it is a hash of the position and that seed alone, so the same seed gives the same numbers again.

mod distribution;

pub use self::distribution::Distribution;
use self::distribution::Draws;
use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use super::expr::{NodeKind, RawDistribution};
use super::{Expr, Number};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::Type;
use crate::support::error::{Cause, Result, ensure};
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::work::{Arithmetic, Work};

/// A seed that is known only at run time.
#[derive(Clone, Debug)]
pub struct Seed {
    words: Tensor,
    modifier: u32,
}

impl Seed {
    /// `words` is two `unsigned int`. Each `modifier` gives other numbers for the same words.
    pub fn new(words: &Tensor, modifier: u32) -> Result<Seed> {
        let what = || format!("a seed is two unsigned int, unlike {}", words.describe());
        ensure!(words.element_type() == Type::UnsignedInt, Type, "{}", what());
        ensure!(words.num_elements() == 2, Value, "{}", what());
        Ok(Seed { words: words.flatten()?, modifier })
    }
}

/// The options of [`draw`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RandomOptions {
    /// Without one, each execution gives fresh numbers.
    pub seed: Option<Seed>,
    /// The type of the result. The default is that of the tensor that it is like.
    pub out_type: Option<Type>,
}

/// Random numbers with the shape and tiles of `like`.
pub fn draw(
    graph: &Graph,
    like: &Tensor,
    distribution: Distribution,
    options: &RandomOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, distribution.name(), |builder| {
        builder.check_inputs([like])?;
        let element_type = options.out_type.unwrap_or(like.element_type());
        let what = options.out_type.map_or_else(|| like.describe(), |given| given.to_string());
        let values =
            distribution.values(builder.draws(like.shape(), options.seed.as_ref())?, element_type, &what)?;
        let out = builder.variable_like([like], element_type, like.shape())?;
        builder.map_into(&values, &out).map(|()| out)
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
    let distribution = Distribution::Uniform { low: low.into(), high: high.into() };
    draw(graph, like, distribution, &RandomOptions::default(), program, name)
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
    draw(graph, like, Distribution::Normal { mean, std_dev }, &RandomOptions::default(), program, name)
}

/// 1 with a given probability and otherwise 0, with the type, shape and tiles of `like`.
pub fn bernoulli(
    graph: &Graph,
    like: &Tensor,
    probability: f64,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    draw(graph, like, Distribution::Bernoulli { probability }, &RandomOptions::default(), program, name)
}

/// The options of [`dropout`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DropoutOptions {
    /// The same seed gives the same mask, which a backward pass needs.
    pub seed: Option<Seed>,
    /// What the kept elements are multiplied by. The default is the reciprocal of the probability of keeping one.
    pub scale: Option<f64>,
    /// The mask has this tensor's shape, which has to broadcast to the input's. If the two shapes are the same, the
    /// result also has its tiles.
    pub mask_like: Option<Tensor>,
}

/// Keeps and scales each element with a given probability, and otherwise multiplies it by 0.
pub fn dropout(
    graph: &Graph,
    tensor: &Tensor,
    keep_probability: f64,
    options: &DropoutOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let (element_type, like) = (tensor.element_type(), options.mask_like.as_ref().unwrap_or(tensor));
    ensure!(element_type.is_float(), Type, "dropout needs half or float, unlike {}", tensor.describe());
    like.broadcast_to(tensor.shape())?;
    let scale = options.scale.unwrap_or(if keep_probability > 0.0 { keep_probability.recip() } else { 0.0 });
    build(graph, program, name, "dropout", |builder| {
        builder.check_inputs([tensor, like])?;
        let draws = builder.draws(like.shape(), options.seed.as_ref())?;
        let mask =
            Distribution::Bernoulli { probability: keep_probability }.values(draws, Type::Float, "a mask")?;
        let out = builder.variable_like([like, tensor], element_type, tensor.shape())?;
        let kept = Expr::from(tensor).cast(Type::Float) * (mask * scale);
        builder.map_into(&kept.cast(element_type), &out).map(|()| out)
    })
}

/// Appends a step that replaces the Engine's seed on the replica that runs it.
///
/// The operations without a seed of their own, and the generator of C++ vertices, then start again. So what follows
/// gives the same numbers after the same seed, on any replica.
pub fn set_seed(graph: &Graph, seed: &Seed, program: &mut Sequence, name: &str) -> Result<()> {
    build(graph, program, name, "set_seed", |builder| {
        let key = builder.key_of(seed)?;
        let field = Field::new("key", Role::Input, key.element_type(), Layout::Strided);
        let kind = builtin("ops::SetSeed".to_owned(), vec![field], SetSeed);
        let arithmetic = Arithmetic { streamed: vec![key.element_type()], operators: Vec::new() };
        let work = Work::Elementwise { arithmetic: arithmetic.into(), elements: 1 };
        let mut draft = Draft::new(&kind);
        draft.add(builder.tile(0), work, [FieldValue::Tensor(Port::of(&key.flatten()?)?)])?;
        builder.execute(&kind, draft)
    })
}

struct SetSeed;

impl HostKernel for SetSeed {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let generator = fields.call().generator;
        fields.input().run().iter().for_each(|key| generator.restart(key));
        Ok(())
    }
}

impl Builder<'_> {
    /// A scalar that is a hash of a seed's words and its modifier.
    fn key_of(&mut self, seed: &Seed) -> Result<Tensor> {
        let word = |index| seed.words.index(index).map(|word| Expr::from(word).cast(Type::UnsignedLongLong));
        let key = word(0)?.shift_left(32).bitwise_or(word(1)?);
        let hash = Draws { position: seed.modifier.into(), key }.of(RawDistribution::UpTo, Some(u64::MAX));
        self.part("seed", |builder| builder.map(&hash))
    }

    fn draws(&mut self, shape: &[usize], seed: Option<&Seed>) -> Result<Draws> {
        let key = match seed {
            Some(seed) => self.key_of(seed)?.into(),
            None => Expr::new(
                NodeKind::RandomKey(self.graph.next_random_stream()),
                [],
                Some(Type::UnsignedLongLong),
            ),
        };
        Ok(Draws { position: Expr::position(shape), key })
    }
}
