//! From an expression to instructions, checking its types on the way.

use half::f16;
use rustc_hash::FxHashMap;

use super::loops::{Class, Loop};
use super::simd::HALF_MAX;
use super::{Instruction, Routine, table};
use crate::cost::ops::{ROOT, SIMPLE};
use crate::numeric::Type;
use crate::ops::expr::{Node, NodeKind, common_type};
use crate::ops::{BinaryOp, Expr, Number, UnaryOp};
use crate::support::error::{Result, ensure, fail};
use crate::support::limits::MAX_NESTING;
use crate::tensor::{Shape, Strides, Tensor};
use crate::vertex::work::Rate;

/// Something that differs from element to element.
#[derive(PartialEq)]
pub enum FormulaInput {
    Tensor(Tensor),
    Position(Shape, Strides),
}

/// An assembled expression.
pub struct Formula {
    pub code: Routine,
    pub inputs: Vec<FormulaInput>,
    /// What the chip would do for each element.
    pub arithmetic: Vec<(Rate, Type)>,
}

/// An instruction's result.
#[derive(Clone, Copy)]
struct Value {
    register: usize,
    element_type: Type,
}

struct Assembler {
    formula: Formula,
    known: FxHashMap<(*const Node, Option<Type>), Value>,
    /// The latest instruction that only rounds or wraps the one before it.
    settling: Option<usize>,
    /// The factors of each product of floats, by its register.
    products: FxHashMap<usize, [Value; 2]>,
}

impl Formula {
    /// An expression of numbers alone takes the type `hint`.
    pub fn assemble(expr: &Expr, hint: Option<Type>, saturates: bool) -> Result<Formula> {
        Formula::with_inputs(expr, Vec::new(), hint, saturates)
    }

    fn with_inputs(
        expr: &Expr,
        inputs: Vec<FormulaInput>,
        hint: Option<Type>,
        saturates: bool,
    ) -> Result<Formula> {
        let code = Routine { instructions: Vec::new(), result_type: Type::Float, saturates };
        let mut assembler = Assembler {
            formula: Formula { code, inputs, arithmetic: Vec::new() },
            known: FxHashMap::default(),
            settling: None,
            products: FxHashMap::default(),
        };
        let result = assembler.value(expr, hint)?;
        let code = &mut assembler.formula.code;
        code.result_type = result.element_type;
        // Storing a `half` rounds it anyway.
        let rounds_twice = result.element_type == Type::Half && assembler.settling == Some(result.register);
        code.instructions.truncate(result.register + usize::from(!rounds_twice));
        let mut unused = assembler.products;
        unused.remove(&result.register);
        for instruction in &code.instructions {
            if let Instruction::Apply { operands, .. } = instruction {
                operands.iter().for_each(|operand| _ = unused.remove(operand));
            }
        }
        unused.into_keys().for_each(|product| code.instructions[product] = Instruction::Absorbed);
        Ok(assembler.formula)
    }

    /// Routine whose lanes are `operands`, in that order, whether or not it uses them all.
    pub fn of_operands(expr: &Expr, operands: &[Tensor], saturates: bool) -> Result<Routine> {
        let inputs = operands.iter().cloned().map(FormulaInput::Tensor).collect();
        Ok(Formula::with_inputs(expr, inputs, None, saturates)?.code)
    }
}

/// The type that operands which are all plain numbers have by default.
fn default_type(expr: &Expr) -> Type {
    match expr.0.kind {
        NodeKind::Number(Number::Bool(_)) => Type::Bool,
        NodeKind::Number(Number::Integer(_)) => Type::Int,
        _ => Type::Float,
    }
}

/// The unsigned integer type of the same size.
pub fn unsigned(element_type: Type) -> Type {
    [Type::UnsignedChar, Type::UnsignedShort, Type::UnsignedInt, Type::UnsignedLongLong]
        [element_type.size().ilog2() as usize]
}

impl Assembler {
    fn push(&mut self, instruction: Instruction, element_type: Type) -> Value {
        self.formula.code.instructions.push(instruction);
        Value { register: self.formula.code.instructions.len() - 1, element_type }
    }

    fn apply(
        &mut self,
        code: Loop,
        operands: &[Value],
        element_type: Type,
        failure: Option<String>,
    ) -> Value {
        let operands = std::array::from_fn(|index| operands[index.min(operands.len() - 1)].register);
        self.push(Instruction::Apply { code, operands, failure }, element_type)
    }

    fn settled(&mut self, value: Value) -> Value {
        let Some(code) = table::settle(value.element_type, self.formula.code.saturates) else { return value };
        self.settling = Some(value.register + 1);
        self.apply(code, &[value], value.element_type, None)
    }

    fn input(&mut self, input: FormulaInput) -> usize {
        let inputs = &mut self.formula.inputs;
        inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            inputs.push(input);
            inputs.len() - 1
        })
    }

    fn constant(&mut self, number: Number, element_type: Type) -> Result<Value> {
        let (integer, real) = match number {
            Number::Bool(truth) => (Some(truth.into()), u8::from(truth).into()),
            Number::Integer(integer) => (Some(integer), integer as f64),
            Number::Real(real) => (None, real),
        };
        let limit = if self.formula.code.saturates { HALF_MAX.into() } else { f64::INFINITY };
        let bits = match (element_type, integer) {
            (Type::Half, _) => f16::from_f64(real.clamp(-limit, limit)).to_f32().to_bits().into(),
            (Type::Float, _) => (real as f32).to_bits().into(),
            (_, Some(integer)) if element_type.integer_range().contains(&integer) => integer as u64,
            (_, Some(integer)) => fail!(Value, "the number {integer} does not fit in {element_type}"),
            (_, None) => fail!(
                Type,
                "the number {real:?} is a float, and cannot meet {element_type}; types never promote, so cast"
            ),
        };
        Ok(self.push(Instruction::Constant { bits, class: Class::of(element_type) }, element_type))
    }

    fn cast(&mut self, value: Value, to: Type) -> Value {
        if value.element_type.canonical() == to.canonical()
            || (value.element_type, to) == (Type::Half, Type::Float)
        {
            return Value { element_type: to, ..value };
        }
        let converted = self.apply(table::cast(Class::of(value.element_type), to), &[value], to, None);
        if to == Type::Half { self.settled(converted) } else { converted }
    }

    /// Assembles operands that must have one type.
    fn alike(&mut self, name: &str, operands: &[Expr], hint: Option<Type>) -> Result<Vec<Value>> {
        let wanted = common_type(operands).or(hint).or_else(|| operands.iter().map(default_type).max());
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.value(operand, wanted)?);
        }
        if let [a, b] = values[..]
            && a.element_type.canonical() != b.element_type.canonical()
        {
            let types = format!("{} and {}", a.element_type, b.element_type);
            fail!(
                Type,
                "{name} cannot take {types}, in {:?} and {:?}; types never promote, so cast one",
                operands[0],
                operands[1]
            );
        }
        Ok(values)
    }

    fn condition(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.value(expr, Some(Type::Bool))?;
        ensure!(
            value.element_type == Type::Bool,
            Type,
            "the condition of a select comes last and is a bool, unlike {expr:?}"
        );
        Ok(value)
    }

    fn unary(&mut self, op: UnaryOp, operands: &[Expr], hint: Option<Type>) -> Result<Value> {
        let mut value = self.alike(op.name(), operands, hint.filter(|_| op.result_type().is_none()))?[0];
        let given = value.element_type;
        ensure!(
            op.domain().contains(given),
            Type,
            "{} makes no sense for {given}, in {:?}",
            op.name(),
            operands[0]
        );
        self.formula.arithmetic.push((op.usual_rate(), given));
        if matches!(op, UnaryOp::CountLeadingZeros | UnaryOp::Popcount) {
            value = self.cast(value, unsigned(given));
        }
        let class = Class::of(value.element_type);
        let failure = Some("the square root of a negative integer".to_owned());
        value = self.apply(table::unary(op, class), &[value], op.result_type().unwrap_or(given), failure);
        if op == UnaryOp::CountLeadingZeros && given.size() < class.size() {
            let widening =
                self.constant(Number::Integer(8 * (class.size() - given.size()) as i128), given)?;
            value = self.apply(table::binary(BinaryOp::Sub, class), &[value, widening], given, None);
        }
        Ok(if op.result_type().is_some() { value } else { self.settled(value) })
    }

    /// Makes one loop of a product and the sum that takes it, so that all operands come from memory at once.
    fn with_product(&mut self, op: BinaryOp, [first, second]: [Value; 2]) -> Option<Value> {
        let factors = |value: Value| self.products.get(&value.register).copied();
        let (code, term, [a, b]) = match (op, factors(first), factors(second)) {
            (BinaryOp::Add, _, Some(factors)) => (table::plus_product(), first, factors),
            (BinaryOp::Add, Some(factors), _) => (table::plus_product(), second, factors),
            (BinaryOp::Sub, _, Some(factors)) => (table::minus_product(), first, factors),
            _ => return None,
        };
        Some(self.apply(code, &[term, a, b], Type::Float, None))
    }

    fn binary(&mut self, op: BinaryOp, operands: &[Expr], hint: Option<Type>) -> Result<Value> {
        let mut values = self.alike(op.name(), operands, hint.filter(|_| op.result_type().is_none()))?;
        let given = values[0].element_type;
        ensure!(
            op.domain().contains(given),
            Type,
            "{} makes no sense for {given}, in {:?} and {:?}",
            op.name(),
            operands[0],
            operands[1]
        );
        self.formula.arithmetic.push((op.rate(given), given));
        if given == Type::Float
            && let Some(fused) = self.with_product(op, [values[0], values[1]])
        {
            return Ok(fused);
        }
        if op == BinaryOp::ShiftRight {
            values = values.into_iter().map(|value| self.cast(value, unsigned(given))).collect();
        }
        let failure =
            if op == BinaryOp::Pow { "an integer to a negative power" } else { "integer division by zero" };
        let code = table::binary(op, Class::of(values[0].element_type));
        let value = self.apply(code, &values, op.result_type().unwrap_or(given), Some(failure.to_owned()));
        if (op, given) == (BinaryOp::Mul, Type::Float) {
            self.products.insert(value.register, [values[0], values[1]]);
        }
        Ok(if op.result_type().is_some() { value } else { self.settled(value) })
    }

    fn value(&mut self, expr: &Expr, hint: Option<Type>) -> Result<Value> {
        let Node { kind, operands, element_type, .. } = &*expr.0;
        let key = (std::sync::Arc::as_ptr(&expr.0), hint.filter(|_| element_type.is_none()));
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let own_type = element_type.or(hint).unwrap_or(default_type(expr));
        let value = match kind {
            NodeKind::Tensor(tensor) => {
                let input = self.input(FormulaInput::Tensor(tensor.clone()));
                self.push(Instruction::Load { input }, own_type)
            }
            NodeKind::Position(shape, strides) => {
                let input = self.input(FormulaInput::Position(shape.clone(), strides.clone()));
                self.push(Instruction::Position { input }, own_type)
            }
            NodeKind::Number(number) => self.constant(*number, own_type)?,
            NodeKind::RandomKey(stream) => self.push(Instruction::RandomKey(*stream), own_type),
            NodeKind::Random(distribution) => {
                let values = operands
                    .iter()
                    .map(|operand| self.value(operand, Some(Type::UnsignedLongLong)))
                    .collect::<Result<Vec<_>>>()?;
                // The chip has a generator in hardware.
                self.formula.arithmetic.push((ROOT, own_type));
                self.apply(table::random(*distribution), &values, own_type, None)
            }
            NodeKind::Unary(op) => self.unary(*op, operands, hint)?,
            NodeKind::Binary(op) => self.binary(*op, operands, hint)?,
            NodeKind::Select => {
                let mut values = self.alike("select", &operands[..2], hint)?;
                values.push(self.condition(&operands[2])?);
                self.formula.arithmetic.push((SIMPLE, values[0].element_type));
                self.apply(
                    table::select(Class::of(values[0].element_type)),
                    &values,
                    values[0].element_type,
                    None,
                )
            }
            NodeKind::Cast => {
                let is_integer = matches!(operands[0].0.kind, NodeKind::Number(Number::Integer(_)));
                let value = self.value(&operands[0], is_integer.then_some(Type::LongLong))?;
                self.formula
                    .arithmetic
                    .extend((value.element_type != own_type).then_some((SIMPLE, own_type)));
                self.cast(value, own_type)
            }
            NodeKind::Require(message) => {
                let values = [self.value(&operands[0], hint)?, self.condition(&operands[1])?];
                self.apply(table::require(Class::of(own_type)), &values, own_type, Some(message.clone()))
            }
            NodeKind::TooDeep => fail!(Value, "an expression is nested more than {MAX_NESTING} deep"),
        };
        self.known.insert(key, value);
        Ok(value)
    }
}
