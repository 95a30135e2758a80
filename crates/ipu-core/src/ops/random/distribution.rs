//! The distributions, each as a formula over the generator's raw numbers.

use crate::numeric::{FloatFormat, Number, Type};
use crate::ops::Expr;
use crate::ops::expr::{NodeKind, RawDistribution};
use crate::support::error::{Result, ensure, fail};

/// What [`draw`](super::draw) draws from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Distribution {
    /// Uniform between two bounds, both included. An integer type needs integer bounds.
    Uniform {
        /// The least value.
        low: Number,
        /// The greatest value.
        high: Number,
    },
    /// Between two positive bounds, with a logarithm that is uniform. An integer type rounds down.
    LogUniform {
        /// The least value.
        low: f64,
        /// The greatest value.
        high: f64,
    },
    /// Normal, for `half` and `float`.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        std_dev: f64,
    },
    /// Normal, but without the values that are far from the mean.
    TruncatedNormal {
        /// The mean.
        mean: f64,
        /// The standard deviation, before the truncation.
        std_dev: f64,
        /// How many standard deviations a value may be from the mean.
        alpha: f64,
    },
    /// Either 1 or 0.
    Bernoulli {
        /// The probability of a 1.
        probability: f64,
    },
}

/// Raw random numbers, one for each position.
pub(super) struct Draws {
    pub position: Expr,
    pub key: Expr,
}

impl Draws {
    pub fn of(self, distribution: RawDistribution, operand: Option<u64>) -> Expr {
        let is_integer = matches!(distribution, RawDistribution::UpTo);
        let operands = [self.position, self.key].into_iter().chain(operand.map(Expr::from));
        let drawn_type = if is_integer { Type::UnsignedLongLong } else { Type::Float };
        Expr::new(NodeKind::Random(distribution), operands, Some(drawn_type))
    }

    fn shares(self) -> Expr {
        self.of(RawDistribution::Unit, None)
    }
}

impl Distribution {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Distribution::Uniform { .. } => "uniform",
            Distribution::LogUniform { .. } => "log_uniform",
            Distribution::Normal { .. } => "normal",
            Distribution::TruncatedNormal { .. } => "truncated_normal",
            Distribution::Bernoulli { .. } => "bernoulli",
        }
    }

    /// Values of `element_type`. `what` describes the result in errors.
    pub(super) fn values(self, draws: Draws, element_type: Type, what: &str) -> Result<Expr> {
        let scaled = |drawn: Expr, mean: f64, std_dev: f64| {
            let name = self.name();
            let Some(format) = FloatFormat::of(element_type) else {
                fail!(Type, "{name} needs half or float, unlike {what}")
            };
            let is_valid = std_dev >= 0.0 && fits_float(mean) && fits_float(std_dev);
            ensure!(is_valid, Value, "{name} cannot have mean {mean} and standard deviation {std_dev}");
            // Without any spread the mean is itself the result, and must not be rounded to a float on its way to a half.
            Ok(drawn * std_dev + if std_dev == 0.0 { format.nearest(mean).into() } else { mean })
        };
        let values = match self {
            Distribution::Uniform { low, high } => uniform(draws, element_type, low, high, what)?,
            Distribution::LogUniform { low, high } => log_uniform(draws, element_type, low, high)?,
            Distribution::Normal { mean, std_dev } => {
                scaled(draws.of(RawDistribution::Normal, None), mean, std_dev)?
            }
            Distribution::TruncatedNormal { mean, std_dev, alpha } => {
                ensure!(alpha > 0.0, Value, "alpha is {alpha}, but must be above 0");
                scaled(draws.of(RawDistribution::TruncatedNormal, Some(alpha.to_bits())), mean, std_dev)?
            }
            Distribution::Bernoulli { probability } => {
                let is_valid = (0.0..=1.0).contains(&probability);
                ensure!(is_valid, Value, "the probability is {probability}, but must be from 0 to 1");
                draws.shares().lt(probability)
            }
        };
        Ok(values.cast(element_type))
    }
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

fn between(share: Expr, low: f64, high: f64) -> Expr {
    share.clone() * high + (Expr::from(1.0) - share) * low
}

fn uniform(draws: Draws, element_type: Type, low: Number, high: Number, what: &str) -> Result<Expr> {
    match (FloatFormat::of(element_type), low, high) {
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
            Ok(between(draws.shares(), low, high).clamp(least, greatest))
        }
        (None, Number::Integer(low), Number::Integer(high)) => {
            let range = element_type.integer_range();
            ensure!(
                low <= high && range.contains(&low) && range.contains(&high),
                Value,
                "uniform needs bounds in order that fit in {element_type}, not {low} and {high}"
            );
            Ok(draws.of(RawDistribution::UpTo, Some((high - low) as u64)) + low as u64)
        }
        _ => fail!(Type, "uniform needs integer bounds for {what}"),
    }
}

fn log_uniform(draws: Draws, element_type: Type, low: f64, high: f64) -> Result<Expr> {
    ensure!(
        0.0 < low && low <= high && fits_float(high),
        Value,
        "log_uniform needs positive bounds in order that fit in a float, not {low:?} and {high:?}"
    );
    let values = between(draws.shares(), low.ln(), high.ln()).exp();
    if let Some(format) = FloatFormat::of(element_type) {
        let (least, greatest) = inner_bounds(format, low, high);
        ensure!(least.is_finite(), Value, "no {element_type} lies between {low:?} and {high:?}");
        return Ok(values.clamp(least, greatest));
    }
    let (least, greatest) = (low.ceil() as i128, (high as i128).min(*element_type.integer_range().end()));
    ensure!(least <= greatest, Value, "no {element_type} lies between {low:?} and {high:?}");
    Ok(values.cast(element_type).clamp(Number::Integer(least), Number::Integer(greatest)))
}
