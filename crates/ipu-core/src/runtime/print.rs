//! The text of a `PrintTensor`.

use half::f16;

use crate::numeric::Type;

/// Beyond this many elements, only the ends of each long dimension are shown, as in NumPy.
const SHOWN_IN_FULL: usize = 1000;
const SHOWN_AT_EACH_END: usize = 3;

pub(super) fn format_tensor(element_type: Type, shape: &[usize], bytes: &[u8]) -> String {
    if bytes.is_empty() {
        return "[]".to_owned();
    }
    format_part(element_type, shape, bytes, bytes.len() / element_type.size() > SHOWN_IN_FULL)
}

fn format_part(element_type: Type, shape: &[usize], bytes: &[u8], abridged: bool) -> String {
    let Some((&len, inner)) = shape.split_first() else { return format_element(element_type, bytes) };
    let part = |index: usize| {
        format_part(element_type, inner, &bytes[index * (bytes.len() / len)..][..bytes.len() / len], abridged)
    };
    let parts: Vec<String> = match abridged && len > 2 * SHOWN_AT_EACH_END {
        true => (0..SHOWN_AT_EACH_END)
            .map(part)
            .chain(["...".to_owned()])
            .chain((len - SHOWN_AT_EACH_END..len).map(part))
            .collect(),
        false => (0..len).map(part).collect(),
    };
    format!("[{}]", parts.join(", "))
}

pub(super) fn format_element(element_type: Type, bytes: &[u8]) -> String {
    match element_type {
        Type::Float => format!("{:?}", bytemuck::pod_read_unaligned::<f32>(bytes)),
        Type::Half => format!("{:?}", bytemuck::pod_read_unaligned::<f16>(bytes).to_f32()),
        Type::Bool => (bytes[0] != 0).to_string(),
        _ => element_type.decode_integer(bytes).to_string(),
    }
}
