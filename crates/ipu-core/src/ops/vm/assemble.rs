//! From an expression to instructions, checking its types on the way.

use half::f16;
use rustc_hash::FxHashMap;

use super::loops::{Class, Loop};
use super::{Instruction, Routine, table};
use crate::cost::ops::{ROOT, SIMPLE};
use crate::numeric::{FloatFormat, Type};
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
    /// The type of the expression. `code` gives the same, or else the bits of halves that it only moves.
    pub result_type: Type,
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

/// The ways in which one part of an expression can be asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// In its own type or, if it is made of numbers alone, in this one.
    Plain(Option<Type>),
    CastTo(Type),
    /// The bits of a `half`, as an `unsigned short`. Widening it would quieten a NaN, and narrowing may saturate.
    HalfBits,
}

/// The part of an expression that is left without any outer casts to the type that it already has.
fn without_idle_casts(mut expr: &Expr) -> &Expr {
    while matches!(expr.0.kind, NodeKind::Cast) && expr.0.operands[0].0.element_type == expr.0.element_type {
        expr = &expr.0.operands[0];
    }
    expr
}

/// Whether an expression's outermost part only passes halves on, or chooses between them.
fn moves_halves(expr: &Expr, hint: Option<Type>) -> bool {
    let node = &without_idle_casts(expr).0;
    let only_moves = match node.kind {
        NodeKind::Tensor(_) | NodeKind::Number(_) | NodeKind::Select => true,
        NodeKind::Cast => is_choice_of_numbers(&node.operands[0]),
        _ => false,
    };
    only_moves && node.element_type.or(hint) == Some(Type::Half)
}

/// Whether an expression is a plain number, or a select that has no type yet.
fn is_choice_of_numbers(expr: &Expr) -> bool {
    expr.0.element_type.is_none() && matches!(expr.0.kind, NodeKind::Number(_) | NodeKind::Select)
}

struct Assembler {
    formula: Formula,
    known: FxHashMap<(*const Node, Form), Value>,
    /// The latest instruction that only rounds or wraps the one before it.
    settling: Option<usize>,
    /// The factors of each product of floats, by its register.
    products: FxHashMap<usize, [Value; 2]>,
}

impl Formula {
    /// An expression of numbers alone takes the type `hint`.
    pub fn assemble(expr: &Expr, hint: Option<Type>, saturates: bool) -> Result<Formula> {
        let form = if moves_halves(expr, hint) { Form::HalfBits } else { Form::Plain(hint) };
        Formula::with_inputs(expr, Vec::new(), form, saturates)
    }

    fn with_inputs(expr: &Expr, inputs: Vec<FormulaInput>, form: Form, saturates: bool) -> Result<Formula> {
        let code =
            Routine { instructions: Vec::new(), result_type: Type::Float, saturates, ends_unrounded: false };
        let mut assembler = Assembler {
            formula: Formula { code, result_type: Type::Float, inputs, arithmetic: Vec::new() },
            known: FxHashMap::default(),
            settling: None,
            products: FxHashMap::default(),
        };
        let result = assembler.in_form(expr, form)?;
        assembler.formula.result_type = if form == Form::HalfBits { Type::Half } else { result.element_type };
        let code = &mut assembler.formula.code;
        code.result_type = result.element_type;
        // Storing a `half` rounds it anyway.
        let rounds_twice = result.element_type == Type::Half && assembler.settling == Some(result.register);
        code.ends_unrounded = rounds_twice;
        code.instructions.truncate(result.register + usize::from(!rounds_twice));
        let mut unused = assembler.products;
        unused.remove(&result.register);
        for instruction in &code.instructions {
            let operands = match instruction {
                Instruction::Apply { operands, .. } => &operands[..],
                Instruction::EncodeQuarter(operands) => operands,
                _ => &[],
            };
            operands.iter().for_each(|operand| _ = unused.remove(operand));
        }
        unused.into_keys().for_each(|product| code.instructions[product] = Instruction::Absorbed);
        Ok(assembler.formula)
    }

    /// Routine whose lanes are `operands`, in that order, whether or not it uses them all.
    pub fn of_operands(expr: &Expr, operands: &[Tensor], saturates: bool) -> Result<Routine> {
        let inputs = operands.iter().cloned().map(FormulaInput::Tensor).collect();
        Ok(Formula::with_inputs(expr, inputs, Form::Plain(None), saturates)?.code)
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

/// Fails unless those operands that have a type have the same one.
fn check_alike(name: &str, operands: &[Expr]) -> Result<()> {
    let mut typed = operands.iter().filter_map(|operand| Some((operand, operand.0.element_type?)));
    if let Some((a, a_type)) = typed.next()
        && let Some((b, b_type)) = typed.find(|(_, other)| other.canonical() != a_type.canonical())
    {
        fail!(
            Type,
            "{name} cannot take {a_type} and {b_type}, in {a:?} and {b:?}; types never promote, so cast one"
        );
    }
    Ok(())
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
        let is_float =
            element_type.is_float() && operands.iter().all(|operand| operand.element_type.is_float());
        let operands = std::array::from_fn(|index| operands[index.min(operands.len() - 1)].register);
        self.push(Instruction::Apply { code, operands, failure, is_float }, element_type)
    }

    fn settled(&mut self, value: Value) -> Value {
        if value.element_type == Type::Half {
            self.settling = Some(value.register + 1);
            return self.push(Instruction::RoundToHalf(value.register), Type::Half);
        }
        table::settle(value.element_type)
            .map_or(value, |code| self.apply(code, &[value], value.element_type, None))
    }

    fn input(&mut self, input: FormulaInput) -> usize {
        let inputs = &mut self.formula.inputs;
        inputs.iter().position(|known| *known == input).unwrap_or_else(|| {
            inputs.push(input);
            inputs.len() - 1
        })
    }

    /// The value of a format that a plain number stands for.
    fn rounded(&self, number: Number, format: FloatFormat) -> f32 {
        let value = number.to_f64_for_rounding();
        // An infinity has not overflowed, so it stays.
        let saturates = self.formula.code.saturates && format == FloatFormat::Half && value.is_finite();
        format.nearest(if saturates { value.clamp(-format.largest(), format.largest()) } else { value })
    }

    fn constant(&mut self, number: Number, element_type: Type) -> Result<Value> {
        ensure!(element_type != Type::Quarter, Type, "a plain number cannot meet quarters; cast them first");
        let bits = match FloatFormat::of(element_type) {
            Some(format) => self.rounded(number, format).to_bits().into(),
            None => number.to_integer(element_type)? as u64,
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
        check_alike(name, operands)?;
        let wanted = common_type(operands).or(hint).or_else(|| operands.iter().map(default_type).max());
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.value(operand, wanted)?);
        }
        Ok(values)
    }

    /// Chooses between two values by the last of a select's operands. On the chip they have `chip_type`.
    fn select(&mut self, [a, b]: [Value; 2], operands: &[Expr], chip_type: Type) -> Result<Value> {
        ensure!(chip_type != Type::Quarter, Type, "select cannot take quarters; cast them first");
        let condition = self.condition(&operands[2])?;
        self.formula.arithmetic.push((SIMPLE, chip_type));
        Ok(self.apply(table::select(Class::of(a.element_type)), &[a, b, condition], a.element_type, None))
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
        // Only integers make an operator fail.
        let failure = op.failure().filter(|_| !given.is_float()).map(str::to_owned);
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
        let code = table::binary(op, Class::of(values[0].element_type));
        let value = self.apply(
            code,
            &values,
            op.result_type().unwrap_or(given),
            op.failure().filter(|_| !given.is_float()).map(str::to_owned),
        );
        if (op, given) == (BinaryOp::Mul, Type::Float) {
            self.products.insert(value.register, [values[0], values[1]]);
        }
        Ok(if op.result_type().is_some() { value } else { self.settled(value) })
    }

    fn value(&mut self, expr: &Expr, hint: Option<Type>) -> Result<Value> {
        self.in_form(expr, Form::Plain(hint.filter(|_| expr.0.element_type.is_none())))
    }

    /// Assembles a part of the expression, unless that has been done already.
    fn in_form(&mut self, expr: &Expr, form: Form) -> Result<Value> {
        let key = (std::sync::Arc::as_ptr(&expr.0), form);
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let value = match form {
            Form::Plain(hint) => self.plain(expr, hint),
            Form::CastTo(to) => self.cast_to(expr, to),
            Form::HalfBits => self.half_bits(without_idle_casts(expr)),
        }?;
        self.known.insert(key, value);
        Ok(value)
    }

    /// Plain numbers go straight to the new type, and not by way of their default one.
    fn cast_to(&mut self, expr: &Expr, to: Type) -> Result<Value> {
        let Node { kind, operands, element_type, .. } = &*expr.0;
        match kind {
            NodeKind::Number(number) if to.is_float() => self.constant(*number, to),
            NodeKind::Number(number) => self.constant(Number::Integer(number.cast_to_integer(to)?), to),
            NodeKind::Select if element_type.is_none() => {
                let a = self.in_form(&operands[0], Form::CastTo(to))?;
                let b = self.in_form(&operands[1], Form::CastTo(to))?;
                self.select([a, b], operands, to)
            }
            _ => {
                let value = self.value(expr, None)?;
                self.formula.arithmetic.extend((value.element_type != to).then_some((SIMPLE, to)));
                Ok(self.cast(value, to))
            }
        }
    }

    fn half_bits(&mut self, expr: &Expr) -> Result<Value> {
        const BITS: Type = Type::UnsignedShort;
        let Node { kind, operands, .. } = &*expr.0;
        match kind {
            NodeKind::Tensor(tensor) => {
                let input = self.input(FormulaInput::Tensor(tensor.clone()));
                Ok(self.push(Instruction::LoadBits { input }, BITS))
            }
            NodeKind::Number(number) => {
                let half = f16::from_f32(self.rounded(*number, FloatFormat::Half));
                self.constant(half.to_bits().into(), BITS)
            }
            NodeKind::Select => {
                check_alike("select", &operands[..2])?;
                let a = self.in_form(&operands[0], Form::HalfBits)?;
                let b = self.in_form(&operands[1], Form::HalfBits)?;
                self.select([a, b], operands, Type::Half)
            }
            _ => {
                let value = self.value(expr, Some(Type::Half))?;
                Ok(self.apply(table::half_bits(), &[value], BITS, None))
            }
        }
    }

    fn plain(&mut self, expr: &Expr, hint: Option<Type>) -> Result<Value> {
        let Node { kind, operands, element_type, .. } = &*expr.0;
        let own_type = element_type.or(hint).unwrap_or(default_type(expr));
        Ok(match kind {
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
                let values = self.alike("select", &operands[..2], hint)?;
                self.select([values[0], values[1]], operands, values[0].element_type)?
            }
            NodeKind::Clamp => {
                let values = self.alike("clamp", operands, hint)?;
                let given = values[0].element_type;
                ensure!(given != Type::Quarter, Type, "clamp cannot take quarters; cast them first");
                self.formula.arithmetic.extend([(SIMPLE, given); 2]);
                let clamped = self.apply(table::clamp(Class::of(given)), &values, given, None);
                self.settled(clamped)
            }
            NodeKind::Cast => self.in_form(&operands[0], Form::CastTo(own_type))?,
            NodeKind::DecodeQuarter => {
                let values =
                    [self.value(&operands[0], None)?, self.value(&operands[1], Some(Type::UnsignedChar))?];
                self.apply(table::decode_quarter(), &values, Type::Float, None)
            }
            NodeKind::EncodeQuarter(_) => {
                // The chip casts straight to a quarter, so the way through a float costs nothing.
                let value = self.value(&operands[0], Some(Type::Float))?;
                let registers =
                    [self.cast(value, Type::Float), self.value(&operands[1], Some(Type::UnsignedChar))?];
                self.formula.arithmetic.push((SIMPLE, Type::Half));
                self.push(Instruction::EncodeQuarter(registers.map(|value| value.register)), Type::Quarter)
            }
            NodeKind::Require(message) => {
                let values = [self.value(&operands[0], hint)?, self.condition(&operands[1])?];
                self.apply(table::require(Class::of(own_type)), &values, own_type, Some(message.clone()))
            }
            NodeKind::TooDeep => fail!(Value, "an expression is nested more than {MAX_NESTING} deep"),
        })
    }
}
