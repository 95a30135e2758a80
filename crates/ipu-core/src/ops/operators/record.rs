//! What is known about an operator, and the macros that turn its record into Rust items.

use super::{BinaryOp, COMPOSITE_RECORDS, UnaryOp};
use crate::numeric::Type;
use crate::ops::Expr;
use crate::support::error::{Result, ensure, fail};
use crate::support::text::{counted, suggestion};

/// The description of an element-wise operator, from which each language's wrappers are generated.
///
/// ```
/// use ipu_core::dynamic::Operator;
///
/// let div = Operator::find("div")?;
/// assert_eq!((div.cpp_function, div.cpp_class), (Some("popops::div"), Some("Divide")));
/// let half = div.apply(&[1.0.into(), 2.0.into()])?;
/// # Ok::<(), ipu_core::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Operator {
    /// Its name in Python and Rust, such as `"bitwise_and"`.
    pub name: &'static str,
    /// The names of its operands, in order.
    pub operands: &'static [&'static str],
    /// What it computes, as one line of Markdown.
    pub doc: &'static str,
    /// The heading under which an index lists it.
    pub category: &'static str,
    /// Its function in PopLibs with the namespace, such as `"popops::bitwiseAnd"`, if there is one.
    pub cpp_function: Option<&'static str>,
    /// Its class in `popops::expr`, such as `"BitwiseAnd"`, if there is one.
    pub cpp_class: Option<&'static str>,
    /// Takes one expression for each operand.
    pub(super) build: fn(&[Expr]) -> Expr,
}

impl Operator {
    /// Every operator.
    pub fn all() -> impl Iterator<Item = &'static Operator> {
        UnaryOp::RECORDS.iter().chain(BinaryOp::RECORDS).chain(COMPOSITE_RECORDS)
    }

    /// The operator with this [`name`](Operator::name).
    pub fn find(name: &str) -> Result<&'static Operator> {
        match Operator::all().find(|operator| operator.name == name) {
            Some(operator) => Ok(operator),
            None => fail!(
                Key,
                "there is no operator {name:?}{}",
                suggestion(name, Operator::all().map(|operator| operator.name))
            ),
        }
    }

    /// The expression that applies it. The operands' types are checked when that is computed.
    pub fn apply(&self, operands: &[Expr]) -> Result<Expr> {
        ensure!(
            operands.len() == self.operands.len(),
            Type,
            "{} takes {}, not {}",
            self.name,
            counted(self.operands.len(), "operand"),
            operands.len()
        );
        Ok((self.build)(operands))
    }
}

/// The types on which an operator makes sense.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Domain {
    Any,
    Numbers,
    Floats,
    Integers,
    Bools,
    /// Integers and bools.
    Bits,
}

impl Domain {
    pub fn contains(self, element_type: Type) -> bool {
        let is_float = element_type.is_float();
        let is_bool = element_type == Type::Bool;
        match self {
            _ if element_type == Type::Quarter => false,
            Domain::Any => true,
            Domain::Numbers => !is_bool,
            Domain::Floats => is_float,
            Domain::Integers => element_type.is_integer(),
            Domain::Bools => is_bool,
            Domain::Bits => !is_float,
        }
    }
}

macro_rules! record {
    (@optional _) => { None };
    (@optional $name:literal) => { Some($name) };
    ($name:ident, $operands:expr, [$($doc:literal)*], $category:ident, $function:tt, $class:tt, $build:expr) => {
        Operator {
            name: stringify!($name),
            operands: &$operands,
            doc: concat!($($doc),*).trim_ascii(),
            category: $category,
            cpp_function: record::record!(@optional $function),
            cpp_class: record::record!(@optional $class),
            build: $build,
        }
    };
}

/// Makes an enum of operators, with a method of `Expr` and an [`Operator`] for each.
macro_rules! operators {
    ($(#[$about:meta])* $enum:ident $arity:tt {$(
        $(#[doc = $doc:literal])*
        $variant:ident $name:ident: $domain:ident $(=> $result:ident)?, $rate:ident, $category:ident,
        cpp($function:tt, $class:tt) $(, fails $failure:literal)?;
    )*}) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $($(#[doc = $doc])* $variant,)*
        }

        impl $enum {
            /// Every one of them.
            pub const ALL: &[$enum] = &[$($enum::$variant),*];

            const RECORDS: &[Operator] = &[$(record::record!(
                $name, operators!(@operands $arity), [$($doc)*], $category, $function, $class,
                operators!(@build $arity $name)
            )),*];

            /// PopLibs' name, in snake case.
            pub const fn name(self) -> &'static str {
                match self { $($enum::$variant => stringify!($name),)* }
            }

            pub(super) fn domain(self) -> Domain {
                match self { $($enum::$variant => Domain::$domain,)* }
            }

            /// The type of the result, unless it is that of the operands.
            pub(super) fn result_type(self) -> Option<Type> {
                match self { $($enum::$variant => None$(.or(Some(Type::$result)))?,)* }
            }

            pub(super) fn usual_rate(self) -> Rate {
                match self { $($enum::$variant => $rate,)* }
            }

            /// What the vertex reports if the kernel refuses its operands.
            pub(super) fn failure(self) -> Option<&'static str> {
                match self { $($enum::$variant => None$(.or(Some($failure)))?,)* }
            }
        }

        #[allow(clippy::should_implement_trait, reason = "the traits are implemented too, by these")]
        impl Expr {
            $(operators!(@method $arity $(#[doc = $doc])* $variant $name);)*
        }
    };
    (@operands unary) => { ["a"] };
    (@operands binary) => { ["a", "b"] };
    (@build unary $name:ident) => { |operands| Expr::$name(operands[0].clone()) };
    (@build binary $name:ident) => { |operands| Expr::$name(operands[0].clone(), &operands[1]) };
    (@method unary $(#[$doc:meta])* $variant:ident $name:ident) => {
        $(#[$doc])*
        pub fn $name(self) -> Expr {
            Expr::unary(UnaryOp::$variant, self)
        }
    };
    (@method binary $(#[$doc:meta])* $variant:ident $name:ident) => {
        $(#[$doc])*
        pub fn $name(self, other: impl Into<Expr>) -> Expr {
            Expr::binary(BinaryOp::$variant, self, other)
        }
    };
}

/// Makes a method of `Expr` and an [`Operator`] for each operator that builds its own expression.
macro_rules! composite_operators {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident($first:ident $(, $other:ident)*): $category:ident, cpp($function:tt, $class:tt) => $body:block
    )*) => {
        const COMPOSITE_RECORDS: &[Operator] = &[$(record::record!(
            $name, [stringify!($first) $(, stringify!($other))*], [$($doc)*], $category, $function, $class,
            |operands| match operands {
                [$first $(, $other)*] => Expr::$name($first.clone() $(, $other)*),
                _ => unreachable!("`Operator::apply` has counted the operands"),
            }
        )),*];

        impl Expr {$(
            $(#[doc = $doc])*
            pub fn $name(self $(, $other: impl Into<Expr>)*) -> Expr {
                let $first = self;
                $(let $other: Expr = $other.into();)*
                $body
            }
        )*}
    };
}

pub(super) use {composite_operators, operators, record};
