//! `OptionFlags`: each call takes the keys that it honours, and then names those that it only accepts.

use std::collections::BTreeMap;
use std::str::FromStr;

use ipu_core::dynamic::suggestion;

use super::{Result, Texts, refuse};

pub(crate) struct Options {
    given: BTreeMap<String, String>,
    honoured: Vec<&'static str>,
}

impl Options {
    pub(crate) fn new(flags: &Texts) -> Options {
        let pairs =
            flags.chunks_exact(2).map(|pair| (pair[0].text().into_owned(), pair[1].text().into_owned()));
        Options { given: pairs.collect(), honoured: Vec::new() }
    }

    /// Lets the JSON object in an environment variable override what the program gave.
    pub(crate) fn override_from(&mut self, variable: &str) -> Result<()> {
        if let Some(json) = std::env::var(variable).ok().filter(|json| !json.trim().is_empty()) {
            self.given.extend(Options::parse(&json, variable)?);
        }
        Ok(())
    }

    pub(crate) fn parse(json: &str, origin: &str) -> Result<BTreeMap<String, String>> {
        let values: BTreeMap<String, serde_json::Value> = match serde_json::from_str(json) {
            Ok(values) => values,
            Err(error) => refuse!(InvalidOption, "{origin} is not a JSON object: {error}"),
        };
        let as_text =
            |value: serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(values.into_iter().map(|(key, value)| (key, as_text(value))).collect())
    }

    pub(crate) fn take<T: FromStr>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.honoured.push(key);
        let Some(value) = self.given.remove(key) else { return Ok(None) };
        match value.parse() {
            Ok(parsed) => Ok(Some(parsed)),
            Err(_) => refuse!(InvalidOption, "option {key:?} cannot be {value:?}"),
        }
    }

    /// Refuses any key that has not been taken and is not in `accepted`.
    pub(crate) fn finish(self, user: &str, accepted: &[&str]) -> Result<()> {
        match self.given.keys().find(|key| !accepted.contains(&key.as_str())) {
            Some(key) => {
                let known = self.honoured.iter().chain(accepted);
                refuse!(InvalidOption, "{user} has no option {key:?}{}", suggestion(key, known))
            }
            None => Ok(()),
        }
    }
}

/// The keys and values of a JSON object, as a list of strings in which they alternate.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_options_parse(json: super::Text) -> super::Owned {
    super::guard(|| {
        let options = Options::parse(&json.text(), "the text of the options")?;
        Ok(super::Owned::list(options.into_iter().flat_map(|(key, value)| [key, value])))
    })
}
