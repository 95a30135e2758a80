//! The wording that messages and summaries share.

use std::fmt::Display;

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 tile`, `2 tiles`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A user's name with its control characters escaped, so that it cannot steer a terminal.
pub(crate) fn printable(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// The end of a message about an unknown name: the nearest known one, or else what there is.
pub fn suggestion<S: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = S>) -> String {
    const LISTED: usize = 8;
    let mut known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    known.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)).then(a.cmp(b)));
    match known.first() {
        None => "; there are none".to_owned(),
        Some(nearest) if likeness(nearest) > 0.7 => format!("; did you mean {nearest:?}?"),
        Some(_) => {
            let listed: Vec<String> = known.iter().take(LISTED).map(|name| format!("{name:?}")).collect();
            format!("; known: {}{}", listed.join(", "), if known.len() > LISTED { ", ..." } else { "" })
        }
    }
}
