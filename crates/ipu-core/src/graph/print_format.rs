//! How a printed tensor is laid out.

/// How floats are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatFormat {
    /// As `Fixed`, unless the values are too large, too small or too far apart for that.
    #[default]
    Auto,
    /// With a fixed number of decimals.
    Fixed,
    /// With an exponent.
    Scientific,
    /// Each with as few digits as tell it from its neighbours, and with no padding.
    Shortest,
}

/// The layout of [`Program::print_tensor_with`](crate::Program::print_tensor_with). The default is Poplar's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrintFormat {
    /// Beyond this many elements, only the ends of each long dimension are shown. With 0, all always are.
    pub summarise_threshold: usize,
    /// How many parts are shown at each end.
    pub edge_items: usize,
    /// A longer row goes on in the next line. With 0, the whole tensor is on one line.
    pub max_line_width: usize,
    /// A float has one decimal fewer than this.
    pub digits: u8,
    /// How floats are written.
    pub float_format: FloatFormat,
    /// What stands between elements.
    pub separator: char,
    /// What stands before and after each dimension.
    pub brackets: [char; 2],
}

impl Default for PrintFormat {
    fn default() -> PrintFormat {
        PrintFormat {
            summarise_threshold: 1000,
            edge_items: 3,
            max_line_width: 75,
            digits: 8,
            float_format: FloatFormat::Auto,
            separator: ' ',
            brackets: ['[', ']'],
        }
    }
}
