//! The normalisations of `poplin` and `popnn`.
//!
//! PopLibs has a call for each stage, and hands the statistics to the program in between. So these are composed from
//! maps and reductions, where the core's normalisation is one operation. They all compute in `float`.

use ipu_core::ops::{self, Expr, ReduceOp};
use ipu_core::{Graph, Sequence, Tensor, Type};

use super::call::LibraryCall;
use crate::abi::{ErrorClass, Handle, Options, Owned, Result, Texts, refuse};

/// Whether statistics are those of a channel of the whole batch, or of a group of channels of one example.
#[repr(C)]
pub struct NormGrouping {
    is_batch: bool,
    flags: Texts,
}

/// The shape in which to see activations, and the shape in which some statistics or parameters broadcast over them.
struct Layout {
    activations: Vec<usize>,
    kept: Vec<usize>,
}

fn batch_and_channels(activations: &Tensor) -> Result<[usize; 2]> {
    match *activations.shape() {
        [batch, channels, ..] if activations.element_type().is_float() => Ok([batch, channels]),
        _ => refuse!(
            Library,
            "activations are half or float of shape [batch, channels, *field], unlike {activations:?}"
        ),
    }
}

impl NormGrouping {
    /// Whether a group takes every so many channels, and not consecutive ones.
    fn is_strided(&self) -> Result<bool> {
        let mut flags = Options::new(&self.flags);
        let is_strided = !self.is_batch && flags.take("groupNormStridedChannelGrouping")?.unwrap_or(false);
        flags.finish("this normalisation", &[])?;
        Ok(is_strided)
    }

    fn layout(&self, activations: &Tensor, groups: usize) -> Result<Layout> {
        let is_strided = self.is_strided()?;
        if self.is_batch {
            return Layout::by_channel(activations);
        }
        let [batch, channels] = batch_and_channels(activations)?;
        if groups == 0 || !channels.is_multiple_of(groups) {
            refuse!(Library, "a normalisation cannot divide {channels} channels into {groups} groups");
        }
        let (mut split, mut kept) = ([batch, groups, channels / groups], vec![batch, groups, 1]);
        if is_strided {
            split.swap(1, 2);
            kept.swap(1, 2);
        }
        kept.resize(activations.rank() + 1, 1);
        Ok(Layout { activations: [&split, &activations.shape()[2..]].concat(), kept })
    }

    /// The layout for statistics that have been found already, whose length gives the number of groups.
    fn layout_for(&self, activations: &Tensor, statistics: &Tensor) -> Result<Layout> {
        self.layout(activations, statistics.num_elements() / batch_and_channels(activations)?[0].max(1))
    }
}

fn wide(tensor: &Tensor) -> Expr {
    Expr::from(tensor).cast(Type::Float)
}

impl Layout {
    fn by_channel(activations: &Tensor) -> Result<Layout> {
        let mut kept = vec![1, batch_and_channels(activations)?[1]];
        kept.resize(activations.rank(), 1);
        Ok(Layout { activations: activations.shape().to_vec(), kept })
    }

    fn broadcast(&self, what: &str, given: &Tensor) -> Result<Expr> {
        let len: usize = self.kept.iter().product();
        if given.num_elements() != len {
            refuse!(Library, "the {what} for these activations must have {len} elements, unlike {given:?}");
        }
        Ok(wide(&given.reshape(&self.kept)?))
    }

    fn reduced(&self) -> Vec<usize> {
        (0..self.kept.len()).filter(|&dim| self.kept[dim] == 1).collect()
    }

    /// The number of activations that share one set of statistics.
    fn count(&self) -> f64 {
        self.reduced().into_iter().map(|dim| self.activations[dim] as f64).product()
    }
}

struct Steps<'a> {
    graph: &'a Graph,
    program: &'a mut Sequence,
    name: &'a str,
}

impl Steps<'_> {
    fn map(&mut self, expr: Expr, element_type: Type) -> Result<Tensor> {
        Ok(ops::map(self.graph, &expr.cast(element_type), self.program, self.name)?)
    }

    fn reduce(
        &mut self,
        terms: &Tensor,
        op: ReduceOp,
        layout: &Layout,
        element_type: Type,
    ) -> Result<Tensor> {
        let total = ops::reduce(
            self.graph,
            terms,
            &layout.reduced(),
            op,
            Some(element_type),
            self.program,
            self.name,
        )?;
        Ok(total.reshape(&layout.kept)?)
    }

    fn mean(&mut self, terms: &Tensor, layout: &Layout) -> Result<Expr> {
        Ok(Expr::from(self.reduce(terms, ReduceOp::Add, layout, Type::Float)?) * (1.0 / layout.count()))
    }
}

fn add(call: LibraryCall, body: impl FnOnce(Steps) -> Result<Owned>) -> Owned {
    call.add_several(|graph, program, name| {
        body(Steps { graph, program, name: if name.is_empty() { "norm" } else { name } })
    })
}

fn check_gradient(whitened: &Tensor, gradient: &Tensor) -> Result<()> {
    if gradient.shape() != whitened.shape() {
        refuse!(
            Library,
            "a normalisation needs a gradient of shape {:?}, unlike {gradient:?}",
            whitened.shape()
        );
    }
    Ok(())
}

/// A list of the means and of the inverses of the standard deviations. A batch normalisation ignores `groups`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_norm_statistics(
    call: LibraryCall,
    activations: Handle,
    grouping: NormGrouping,
    groups: usize,
    eps: f64,
    is_unbiased: bool,
) -> Owned {
    add(call, |mut steps| {
        let layout = grouping.layout(activations.tensor()?, groups)?;
        let activations = activations.tensor()?.reshape(&layout.activations)?;
        let element_type = activations.element_type();
        let mean = steps.mean(&activations, &layout)?;
        let centred = steps.map(wide(&activations) - &mean, element_type)?;
        let squares = steps.reduce(&centred, ReduceOp::SquareAdd, &layout, Type::Float)?;
        let divisor = (layout.count() - f64::from(is_unbiased)).max(1.0);
        let inverse = (Expr::from(squares) * (1.0 / divisor) + eps).rsqrt();
        Ok(Owned::list([
            steps.map(mean, element_type)?.flatten()?,
            steps.map(inverse, element_type)?.flatten()?,
        ]))
    })
}

/// `(activations - mean) * inverse_deviation`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_norm_whiten(
    call: LibraryCall,
    activations: Handle,
    mean: Handle,
    inverse_deviation: Handle,
    grouping: NormGrouping,
) -> Owned {
    add(call, |mut steps| {
        let (activations, mean) = (activations.tensor()?, mean.tensor()?);
        let layout = grouping.layout_for(activations, mean)?;
        let centred = wide(&activations.reshape(&layout.activations)?) - layout.broadcast("mean", mean)?;
        let whitened = centred * layout.broadcast("inverse deviation", inverse_deviation.tensor()?)?;
        Ok(Owned::new(steps.map(whitened, activations.element_type())?.reshape(activations.shape())?))
    })
}

/// Multiplies each channel by its `gamma` and adds its `beta`, into `out`. Any of those three may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_scale_channels(
    call: LibraryCall,
    activations: Handle,
    gamma: Handle,
    beta: Handle,
    out: Handle,
) -> Owned {
    call.add(|call| {
        let activations = activations.tensor()?;
        let (layout, element_type) = (Layout::by_channel(activations)?, activations.element_type());
        let mut result = wide(activations);
        if let Some(gamma) = gamma.optional()? {
            result = result * layout.broadcast("scale", gamma)?;
        }
        if let Some(beta) = beta.optional()? {
            result = result + layout.broadcast("bias", beta)?;
        }
        Ok(Owned::new(call.map(&result.cast(element_type), out.optional()?)?))
    })
}

/// A list of the gradients at `gamma` and at `beta`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_norm_parameter_gradients(
    call: LibraryCall,
    whitened: Handle,
    gradient: Handle,
) -> Owned {
    add(call, |mut steps| {
        let (whitened, gradient) = (whitened.tensor()?, gradient.tensor()?);
        check_gradient(whitened, gradient)?;
        let layout = Layout::by_channel(whitened)?;
        let products = steps.map(wide(whitened) * wide(gradient), Type::Float)?;
        let at_gamma = steps.reduce(&products, ReduceOp::Add, &layout, gradient.element_type())?;
        let at_beta = steps.reduce(gradient, ReduceOp::Add, &layout, gradient.element_type())?;
        Ok(Owned::list([at_gamma.flatten()?, at_beta.flatten()?]))
    })
}

/// The gradient at the activations, from that at the whitened ones.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_norm_input_gradient(
    call: LibraryCall,
    whitened: Handle,
    gradient: Handle,
    inverse_deviation: Handle,
    grouping: NormGrouping,
) -> Owned {
    add(call, |mut steps| {
        let (given, inverse) = (gradient.tensor()?, inverse_deviation.tensor()?);
        check_gradient(whitened.tensor()?, given)?;
        let layout = grouping.layout_for(given, inverse)?;
        let inverse = layout.broadcast("inverse deviation", inverse)?;
        let whitened = wide(&whitened.tensor()?.reshape(&layout.activations)?);
        let gradient = given.reshape(&layout.activations)?;
        let products = steps.map(wide(&gradient) * &whitened, Type::Float)?;
        let through_statistics =
            steps.mean(&gradient, &layout)? + whitened * steps.mean(&products, &layout)?;
        let result = steps.map((wide(&gradient) - through_statistics) * inverse, given.element_type())?;
        Ok(Owned::new(result.reshape(given.shape())?))
    })
}

/// Refuses options that a normalisation would refuse.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_norm_check_options(grouping: NormGrouping) {
    ErrorClass::Library.guard(|| grouping.is_strided().map(drop))
}
