//! What a run must share with its checkpoint, and how it differs.

use super::Prepared;
use crate::output::checkpoint::Identity;
use crate::output::digest;
use std::collections::{BTreeMap, BTreeSet};

/// A table with more entries than this, or a value with more characters, is kept as a hash.
const LARGE: usize = 200;

pub(super) fn of(prepared: &Prepared) -> Identity {
    let mut values = BTreeMap::new();
    prepared.document.root.iter().for_each(|(key, value)| flatten(key.clone(), value, &mut values));
    // These change when a run stops or is watched, and never what it computes.
    values.retain(|key, _| {
        let is_timeout = key.starts_with("modules.") && key.ends_with(".timeout");
        !(is_timeout
            || key.starts_with("checkpoint")
            || ["time.end", "solver.max_steps", "output.formats", "format"].contains(&key.as_str()))
    });
    let hashed = |hash: &str| format!("sha256 {hash:.16}");
    values.insert("the order of the entities".into(), hashed(&digest(prepared.model.entities().join(".").as_bytes())));
    values.extend(prepared.files.iter().map(|(name, hash)| (format!("the data file {name}"), hashed(hash))));
    for (installed, hash) in &prepared.modules {
        values.insert(
            format!("the library of `{}`", installed.description.name),
            hash.as_deref().map_or("built in".into(), hashed),
        );
    }
    if let Some(members) = &prepared.members {
        values.extend([
            ("--members".into(), format!("{members:?}")),
            ("time.end".into(), prepared.model.end().to_string()),
        ]);
    }
    Identity { values, end: prepared.model.end() }
}

/// What keeps a run of the identity `new`, which starts at `start`, from going on from `old`.
pub(super) fn changes(old: &Identity, new: &Identity, start: f64) -> Vec<String> {
    let keys: BTreeSet<&String> = old.values.keys().chain(new.values.keys()).collect();
    let shown = |values: &BTreeMap<String, String>, key: &str| values.get(key).cloned().unwrap_or("absent".into());
    // A later version may do with a built-in provider what an earlier one did itself.
    let is_new_provider = |key: &str| {
        let name = key.strip_prefix("the library of ").unwrap_or_default();
        name == "`elements`" && !old.values.contains_key(key)
    };
    let changed = keys.into_iter().filter(|&key| old.values.get(key) != new.values.get(key) && !is_new_provider(key));
    let mut changes: Vec<String> = changed
        .map(|key| format!("{key} was {}, and is {}", shown(&old.values, key), shown(&new.values, key)))
        .collect();
    if (new.end - old.end) * (old.end - start) < 0.0 {
        changes.push(format!("time.end was {} s, and is {} s; it can only be made later", old.end, new.end));
    }
    changes
}

fn flatten(key: String, value: &toml::Value, values: &mut BTreeMap<String, String>) {
    match value {
        // An empty table counts only where it adds a component; a module that it enables is listed by its library.
        toml::Value::Table(table) if table.len() <= LARGE && !(table.is_empty() && key.starts_with("entities.")) => {
            table.iter().for_each(|(name, value)| flatten(format!("{key}.{name}"), value, values));
        }
        _ => {
            let mut text = String::new();
            write(value, &mut text);
            values
                .insert(key, if text.len() > LARGE { format!("sha256 {:.16}", digest(text.as_bytes())) } else { text });
        }
    }
}

/// The same text for 5 and 5.0.
fn write(value: &toml::Value, text: &mut String) {
    let mut all = |entries: &mut dyn Iterator<Item = (&str, &toml::Value)>| {
        text.push('[');
        for (index, (name, value)) in entries.enumerate() {
            text.extend([if index == 0 { "" } else { ", " }, name, if name.is_empty() { "" } else { " = " }]);
            write(value, text);
        }
        text.push(']');
    };
    match value {
        toml::Value::Table(table) => all(&mut table.iter().map(|(name, value)| (name.as_str(), value))),
        toml::Value::Array(list) => all(&mut list.iter().map(|value| ("", value))),
        toml::Value::Float(number) => text.push_str(zmij::Buffer::new().format(*number).trim_end_matches(".0")),
        toml::Value::Integer(number) => text.push_str(&number.to_string()),
        toml::Value::String(own) => text.push_str(&format!("{own:?}")),
        other => text.push_str(&other.to_string()),
    }
}
