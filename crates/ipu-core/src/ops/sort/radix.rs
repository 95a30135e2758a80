//! A stable sort that counts the digits of its keys.

/// From this length on, counting the digits of a row's keys is quicker than comparing them.
const WORTH_COUNTING: usize = 128;

/// Sorts entries by the low `key_bytes` of their keys. `spare` is as long. Equal keys are in order already.
pub(super) fn sort_by_digits<T: Copy + Ord>(
    entries: &mut Vec<T>,
    spare: &mut Vec<T>,
    key_bytes: usize,
    key: impl Fn(T) -> u32,
) {
    if entries.len() < WORTH_COUNTING {
        return entries.sort_unstable();
    }
    if entries.is_sorted() {
        return;
    }
    let digit = |entry: T, byte: usize| usize::from((key(entry) >> (8 * byte)) as u8);
    let mut counts = [[0u32; 256]; 4];
    for &entry in entries.iter() {
        for (byte, counts) in counts.iter_mut().enumerate() {
            counts[digit(entry, byte)] += 1;
        }
    }
    for (byte, places) in counts.iter_mut().enumerate().take(key_bytes) {
        if places[digit(entries[0], byte)] as usize == entries.len() {
            continue;
        }
        let mut before = 0;
        for place in places.iter_mut() {
            before += std::mem::replace(place, before);
        }
        for &entry in entries.iter() {
            let place = &mut places[digit(entry, byte)];
            spare[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(entries, spare);
    }
}
