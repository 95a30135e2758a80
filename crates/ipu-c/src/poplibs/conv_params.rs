//! `poplin::ConvParams`: what it does to each axis of the field, and the parameters of its two gradients.

use crate::abi::{ErrorClass, Result, refuse};

/// One axis of the input or of the kernel. It is truncated, dilated, padded and flipped, in that order.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct OperandAxis {
    pub(super) len: usize,
    pub(super) truncation: [usize; 2],
    pub(super) dilation: usize,
    pub(super) padding: [usize; 2],
    pub(super) is_flipped: bool,
}

/// One axis of the output. It is truncated, strided and padded, in that order.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct OutputAxis {
    pub(super) truncation: [usize; 2],
    pub(super) stride: usize,
    pub(super) padding: [usize; 2],
}

/// One axis of the field of a convolution.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ConvAxis {
    pub(super) input: OperandAxis,
    pub(super) kernel: OperandAxis,
    pub(super) output: OutputAxis,
}

/// The lengths along one axis at each stage of a convolution.
#[repr(C)]
#[derive(Default)]
pub struct ConvLengths {
    truncated_input: usize,
    transformed_input: usize,
    truncated_kernel: usize,
    transformed_kernel: usize,
    untransformed_output: usize,
    output: usize,
}

impl OperandAxis {
    pub(super) fn truncated(self) -> usize {
        self.len - self.truncation[0] - self.truncation[1]
    }

    pub(super) fn dilated(self) -> usize {
        self.truncated().checked_sub(1).map_or(0, |gaps| gaps * self.dilation + 1)
    }

    fn transformed(self) -> usize {
        self.padding[0] + self.dilated() + self.padding[1]
    }

    /// The padding that comes first after any flip.
    fn lead(self) -> usize {
        self.padding[usize::from(self.is_flipped)]
    }

    /// The transform of an output that undoes this one, apart from its flip.
    fn undone(self) -> OutputAxis {
        OutputAxis { truncation: self.padding, stride: self.dilation, padding: self.truncation }
    }
}

impl ConvAxis {
    /// The other methods may only be called on an axis that has passed this check.
    pub(super) fn checked(self) -> Result<ConvAxis> {
        if [self.input.dilation, self.kernel.dilation, self.output.stride].contains(&0) {
            refuse!(Library, "a convolution cannot have a stride or a dilation of 0");
        }
        let check = |what: &str, len: usize, [lower, upper]: [usize; 2]| {
            if lower + upper > len {
                refuse!(Library, "a convolution cannot truncate its {what} of {len} by {lower} and {upper}");
            }
            Ok(())
        };
        check("input", self.input.len, self.input.truncation)?;
        check("kernel", self.kernel.len, self.kernel.truncation)?;
        let (input, kernel) = (self.input.transformed(), self.kernel.transformed());
        if kernel > input + 1 {
            refuse!(
                Library,
                "a convolution has a kernel that spans {kernel}, but its input has only {input}"
            );
        }
        check("output", self.untransformed_output(), self.output.truncation)?;
        Ok(self)
    }

    fn untransformed_output(self) -> usize {
        match (self.input.transformed(), self.kernel.transformed()) {
            (0, _) => 0,
            (input, kernel) => input + 1 - kernel,
        }
    }

    /// The number of outputs that are not padding.
    pub(super) fn windows(self) -> usize {
        let [lower, upper] = self.output.truncation;
        (self.untransformed_output() - lower - upper).div_ceil(self.output.stride)
    }

    pub(super) fn output_len(self) -> usize {
        self.output.padding[0] + self.windows() + self.output.padding[1]
    }

    /// Where the first tap of the first window lies, counted from the first element of the dilated input.
    ///
    /// Padding the kernel and truncating the output both move that tap forwards.
    pub(super) fn first_tap(self) -> i64 {
        (self.kernel.lead() + self.output.truncation[0]) as i64 - self.input.lead() as i64
    }

    /// The gradient at the output, with the transform that puts each element back where its window began.
    fn output_gradient(self, is_flipped: bool) -> OperandAxis {
        let mut axis = OperandAxis {
            len: self.output_len(),
            truncation: self.output.padding,
            dilation: self.output.stride,
            padding: [self.output.truncation[0], 0],
            is_flipped,
        };
        axis.padding[1] = self.untransformed_output() - axis.transformed();
        axis
    }

    /// The axis of the convolution that gives the gradient at the input, from weights that have been flipped.
    fn for_input_gradient(self) -> ConvAxis {
        let (mut input, mut kernel) = (self.output_gradient(self.input.is_flipped), self.kernel);
        input.padding = input.padding.map(|padding| padding + kernel.transformed().saturating_sub(1));
        kernel.truncation.reverse();
        kernel.padding.reverse();
        kernel.is_flipped ^= self.input.is_flipped;
        ConvAxis { input, kernel, output: self.input.undone() }
    }

    /// The axis of the convolution that gives the gradient at the weights. Its kernel is the gradient at the output.
    pub(super) fn for_weight_gradient(self) -> ConvAxis {
        ConvAxis {
            input: OperandAxis { is_flipped: self.input.is_flipped ^ self.kernel.is_flipped, ..self.input },
            kernel: self.output_gradient(self.kernel.is_flipped),
            output: self.kernel.undone(),
        }
    }
}

/// The lengths along one axis. It refuses an axis that makes no sense.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_conv_lengths(axis: ConvAxis) -> ConvLengths {
    ErrorClass::Library.guard(|| {
        let axis = axis.checked()?;
        Ok(ConvLengths {
            truncated_input: axis.input.truncated(),
            transformed_input: axis.input.transformed(),
            truncated_kernel: axis.kernel.truncated(),
            transformed_kernel: axis.kernel.transformed(),
            untransformed_output: axis.untransformed_output(),
            output: axis.output_len(),
        })
    })
}

/// One axis of `getGradientParams`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_input_gradient_axis(axis: ConvAxis) -> ConvAxis {
    ErrorClass::Library.guard(|| Ok(axis.checked()?.for_input_gradient()))
}

/// One axis of `getWeightUpdateParams`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_weight_gradient_axis(axis: ConvAxis) -> ConvAxis {
    ErrorClass::Library.guard(|| Ok(axis.checked()?.for_weight_gradient()))
}
