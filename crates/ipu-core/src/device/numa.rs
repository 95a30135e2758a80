//! The host's NUMA nodes, as Linux reports them.

use std::ops::RangeInclusive;

/// Parses a list such as `0-3,8`.
fn parse(list: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter(|part| !part.is_empty()).map(range).collect()
}

fn read(path: &str) -> Option<Vec<RangeInclusive<u32>>> {
    parse(&std::fs::read_to_string(path).ok()?)
}

/// The node of one of a machine's chips, which are taken to be spread evenly over the nodes that have processors.
pub(super) fn node_of(chip: usize, chips: usize) -> Option<u32> {
    let nodes: Vec<u32> = read("/sys/devices/system/node/has_cpu")?.into_iter().flatten().collect();
    nodes.get(chip * nodes.len() / chips).copied()
}

/// Whether this process may run on any processor of `node`.
pub(super) fn is_allowed(node: u32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let allowed = parse(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?)?;
    Some(intersect(&allowed, &read(&format!("/sys/devices/system/node/node{node}/cpulist"))?))
}

fn intersect(a: &[RangeInclusive<u32>], b: &[RangeInclusive<u32>]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a.start() <= b.end() && b.start() <= a.end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_affinity_reaches_a_node_only_through_a_shared_processor() {
        let node = parse("0-3,8\n").unwrap();
        assert!(intersect(&node, &parse("\t8-11").unwrap()));
        assert!(!intersect(&node, &parse("4-7,9").unwrap()));
        assert_eq!((parse(""), parse("x")), (Some(Vec::new()), None));
    }
}
