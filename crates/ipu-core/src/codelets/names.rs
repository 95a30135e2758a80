//! Comparing C++ names by structure, since each compiler, and each user, spells them differently.

use std::collections::BTreeMap;

const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "long", "int"];

/// The name as people write it.
pub(super) fn readable(name: &str) -> String {
    let respell = [
        ("(anonymous namespace)::", ""),
        ("{anonymous}::", ""),
        ("_Float16", "half"),
        ("ipupy::Half", "half"),
        ("short unsigned int", "unsigned short"),
        ("short int", "short"),
    ];
    respell.into_iter().fold(name.to_owned(), |name, (from, to)| name.replace(from, to))
}

/// A symbol as it is written in C++.
pub(super) fn demangled(symbol: &str) -> String {
    // Without the prefix, a C name such as `f` would be read as a type.
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    readable(&parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned()))
}

fn canonical_argument(text: &str, enumerators: &BTreeMap<String, i64>) -> String {
    // g++ writes an enumerator as a cast: `(ns::Op)2`.
    let text = text.rsplit(')').next().unwrap_or(text).trim().trim_start_matches("::");
    let mut words: Vec<&str> = text.split_whitespace().collect();
    if !words.is_empty() && words.iter().all(|word| INTEGER_WORDS.contains(word)) {
        let is_char = words.contains(&"char");
        words.retain(|&word| word != "int" && (is_char || word != "signed"));
        words.sort_unstable();
        return format!("{} int", words.join(" "));
    }
    let suffix = format!("::{text}");
    let mut similar = enumerators.iter().filter(|(name, _)| name.ends_with(&suffix)).map(|(_, value)| value);
    let enumerator =
        enumerators.get(text).or_else(|| similar.next().filter(|first| similar.all(|other| other == *first)));
    match (text, enumerator) {
        ("true", _) => "1".to_owned(),
        ("false", _) => "0".to_owned(),
        ("poplar::half" | "poplar::IeeeHalf", _) => "half".to_owned(),
        (_, Some(value)) => value.to_string(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
            text.trim_end_matches(['u', 'U', 'l', 'L']).to_owned()
        }
        _ => words.join(" "),
    }
}

/// One spelling for all that mean the same class.
pub(super) fn canonical(name: &str, enumerators: &BTreeMap<String, i64>) -> String {
    let name = readable(name);
    let (class, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    let piece = |piece: &str| match piece.strip_suffix(['<', '>', ',']) {
        Some(text) => canonical_argument(text, enumerators) + &piece[text.len()..],
        None => canonical_argument(piece, enumerators),
    };
    class.trim().trim_start_matches("::").to_owned()
        + &arguments.split_inclusive(['<', '>', ',']).map(piece).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_class_agree() {
        let enumerators = BTreeMap::from([("ns::Op::SUM".to_owned(), 2)]);
        let key = |name| canonical(name, &enumerators);
        assert_eq!(
            key("ns::Add<unsigned short,half,true,ns::Op::SUM,4>"),
            key("ns::Add<short unsigned int, _Float16, true, (ns::Op)2, 4U>")
        );
        assert_eq!(key("Add<unsigned>"), key("::Add< unsigned int >"));
        assert_ne!(key("Add<char>"), key("Add<signed char>"));
        assert_ne!(key("Add<int>"), key("Add<unsigned>"));
    }
}
