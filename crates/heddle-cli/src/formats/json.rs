//! What the formats in JSON share: objects that keep their order, and errors that have a line.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{Result, anyhow, ensure};
use heddle_tune::{Config, Value};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::MAX_PARAMETERS;

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        anyhow!("line {}, column {}: {}", error.line(), error.column(), cause(&error))
    })
}

/// Its message, without its place.
pub fn cause(error: &serde_json::Error) -> String {
    let whole = error.to_string();
    whole.rsplit_once(" at line ").map_or(&*whole, |(cause, _)| cause).into()
}

pub fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into())
}

/// An object's members, in order.
pub struct Members<T>(pub Vec<(String, T)>);

impl<T: Serialize> Serialize for Members<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

impl Members<Json> {
    pub fn of(config: &Config) -> Self {
        let member = |(name, value): (&str, &Value)| {
            let json = match value {
                Value::Int(number) => json!(number),
                Value::Float(number) if number.is_finite() => json!(number),
                Value::Float(number) => json!({ "bits": format!("{:x}", number.to_bits()) }),
                Value::Bool(is_on) => json!(is_on),
                other => json!(other.to_string()),
            };
            (name.into(), json)
        };
        Self(config.iter().map(member).collect())
    }

    /// What has no kind of its own, such as a list, becomes text.
    pub fn config(&self) -> Result<Config> {
        ensure!(self.0.len() <= MAX_PARAMETERS, "it has over {MAX_PARAMETERS} parameters");
        let mut config = Config::default();
        for (name, json) in &self.0 {
            ensure!(config.get(name).is_none(), "the parameter {name:?} is there twice");
            let bits = json["bits"].as_str().and_then(|bits| u64::from_str_radix(bits, 16).ok());
            let value = (json.as_i64().map(Value::Int))
                .or(json.as_f64().or(bits.map(f64::from_bits)).map(Value::Float))
                .or(json.as_bool().map(Value::Bool))
                .or_else(|| json.as_str().map(Value::from));
            config.set(name, value.unwrap_or_else(|| json.to_string().into()));
        }
        Ok(config)
    }
}

/// An object that stands for something, if it makes sense.
pub trait Check: DeserializeOwned {
    type Meaning;

    fn check(self) -> Result<Self::Meaning>;
}

/// Checks an object while it is parsed, so that an error has the line on which the object ends.
pub struct Checked<T: Check>(pub T::Meaning);

impl<'de, T: Check> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Checker(PhantomData))
    }
}

struct Checker<T>(PhantomData<T>);

impl<'de, T: Check> Visitor<'de> for Checker<T> {
    type Value = Checked<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let object = T::deserialize(MapAccessDeserializer::new(map))?;
        object.check().map(Checked).map_err(Error::custom)
    }
}
