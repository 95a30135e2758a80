//! The text of a `PrintTensor` that has a format: one row on each line, in aligned columns.

use half::f16;

use super::print::format_element;
use crate::graph::{FloatFormat, PrintFormat};
use crate::numeric::Type;

struct Table<'a> {
    format: &'a PrintFormat,
    is_summarised: bool,
}

pub(super) fn format_table(
    format: &PrintFormat,
    element_type: Type,
    shape: &[usize],
    bytes: &[u8],
) -> String {
    let size = element_type.size();
    if bytes.is_empty() {
        return String::from_iter(format.brackets);
    }
    let table =
        Table { format, is_summarised: (1..bytes.len() / size).contains(&format.summarise_threshold) };
    // Only the elements that are shown decide the notation and the width of the columns.
    let mut shown = vec![0];
    for &len in shape {
        let within = |outer: usize| table.shown_parts(len).flatten().map(move |part| outer * len + part);
        shown = shown.into_iter().flat_map(within).collect();
    }
    let elements: Vec<&[u8]> = shown.into_iter().map(|index| &bytes[index * size..][..size]).collect();
    let cells = table.cells(element_type, &elements);
    let is_padded = format.float_format != FloatFormat::Shortest;
    let width = cells.iter().map(String::len).max().filter(|_| is_padded).unwrap_or(0);
    let mut text = String::new();
    table.write(&mut text, shape, 0, &mut cells.iter().map(|cell| format!("{cell:>width$}")));
    text
}

impl Table<'_> {
    /// The parts of a dimension that are shown. `None` stands for those that are left out.
    fn shown_parts(&self, len: usize) -> impl Iterator<Item = Option<usize>> + use<> {
        let edge = self.format.edge_items;
        let gap =
            if self.is_summarised && len > edge.saturating_mul(2) { edge..len - edge } else { len..len };
        (0..gap.start).map(Some).chain((!gap.is_empty()).then_some(None)).chain((gap.end..len).map(Some))
    }

    fn cells(&self, element_type: Type, elements: &[&[u8]]) -> Vec<String> {
        let read: fn(&[u8]) -> f32 = match element_type {
            Type::Half => |bytes| bytemuck::pod_read_unaligned::<f16>(bytes).to_f32(),
            Type::Float => bytemuck::pod_read_unaligned,
            _ => return elements.iter().map(|element| format_element(element_type, element)).collect(),
        };
        let values: Vec<f32> = elements.iter().map(|element| read(element)).collect();
        let decimals = usize::from(self.format.digits.saturating_sub(1));
        let notation = match self.format.float_format {
            FloatFormat::Auto if needs_exponents(&values) => FloatFormat::Scientific,
            chosen => chosen,
        };
        let cell = |value: &f32| match notation {
            _ if !value.is_finite() => value.to_string().to_lowercase(),
            FloatFormat::Shortest => value.to_string(),
            FloatFormat::Scientific => {
                let text = format!("{value:.decimals$e}");
                let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
                format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
            }
            _ => format!("{value:.decimals$}"),
        };
        values.iter().map(cell).collect()
    }

    fn write(
        &self,
        text: &mut String,
        shape: &[usize],
        depth: usize,
        cells: &mut impl Iterator<Item = String>,
    ) {
        let Some((&len, inner)) = shape.split_first() else { return text.extend(cells.next()) };
        let PrintFormat { separator, brackets: [open, close], max_line_width, .. } = *self.format;
        let has_rows = !inner.is_empty() && max_line_width > 0;
        let new_line = |text: &mut String, indent: usize| {
            text.truncate(text.trim_end_matches(' ').len());
            text.push_str(&format!("\n{:indent$}", ""));
        };
        text.push(open);
        for (place, part) in self.shown_parts(len).enumerate() {
            if place > 0 {
                text.push(separator);
            }
            if has_rows {
                new_line(text, depth + 1);
            }
            if part.is_some() && !inner.is_empty() {
                self.write(text, inner, depth + 1, cells);
                continue;
            }
            let cell = part.and_then(|_| cells.next()).unwrap_or_else(|| "...".to_owned());
            let column = || text.len() - text.rfind('\n').map_or(0, |end| end + 1);
            if place > 0 && !has_rows && max_line_width > 0 && column() + cell.len() >= max_line_width {
                new_line(text, depth + 1);
            }
            text.push_str(&cell);
        }
        if has_rows {
            new_line(text, depth);
        }
        text.push(close);
    }
}

/// NumPy's rule, which Poplar follows.
fn needs_exponents(values: &[f32]) -> bool {
    let sizes = || values.iter().map(|value| value.abs()).filter(|&size| size.is_finite() && size > 0.0);
    let (least, most) = (sizes().fold(f32::INFINITY, f32::min), sizes().fold(0.0, f32::max));
    most >= 1e8 || least < 1e-4 || most / least > 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(shape: &[usize], values: &[f32]) -> String {
        format_table(&PrintFormat::default(), Type::Float, shape, bytemuck::cast_slice(values))
    }

    #[test]
    fn rows_have_their_own_lines_and_columns_are_aligned() {
        assert_eq!(table(&[], &[2.5]), "2.5000000");
        assert_eq!(table(&[2], &[7.0, 4.5]), "[7.0000000 4.5000000]");
        assert_eq!(table(&[2, 1], &[1.0, -10.0]), "[\n [  1.0000000]\n [-10.0000000]\n]");
        assert_eq!(table(&[2], &[1.0, 2e9]), "[1.0000000e+00 2.0000000e+09]");
    }

    #[test]
    fn a_long_tensor_shows_its_ends() {
        let values: Vec<i32> = (0..1001).collect();
        let text = format_table(&PrintFormat::default(), Type::Int, &[1001], bytemuck::cast_slice(&values));
        assert_eq!(text, "[   0    1    2 ...  998  999 1000]");
    }
}
