//! TOML and JSON as one kind of tree, in which each value knows its line.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde_json::value::RawValue;
use toml::de::{DeTable, DeValue};

use crate::formats::json;
use crate::tune::expression::{Expression, Item, Names};

const MAX_DEPTH: usize = 32;

pub struct Node {
    /// The file and line.
    pub place: String,
    /// The key that it, or the list that holds it, is under.
    pub key: String,
    content: Content,
}

enum Content {
    Item(Item),
    List(Vec<Node>),
    Table(Vec<Node>),
    Null,
}

/// A file's text.
pub struct Text<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Text<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    pub fn place(&self, offset: usize) -> String {
        let line = self.line_ends.partition_point(|&end| end < offset) + 1;
        format!("{}:{line}", self.path.display())
    }

    pub fn toml(&self) -> Result<Node> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let place = self.place(error.span().map_or(0, |span| span.start));
            anyhow!("{place}: {}", error.message())
        })?;
        self.toml_node("the file", 0, &DeValue::Table(table.into_inner()))
    }

    fn toml_node(&self, key: &str, offset: usize, value: &DeValue) -> Result<Node> {
        let place = self.place(offset);
        let too_large = || anyhow!("{place}: `{key}` is not a number of 64 bits");
        let content = match value {
            DeValue::String(text) => Content::Item(Item::Text((**text).into())),
            DeValue::Boolean(is_on) => Content::Item(Item::Bool(*is_on)),
            DeValue::Integer(number) => {
                let number = i64::from_str_radix(number.as_str(), number.radix());
                Content::Item(Item::Int(number.map_err(|_| too_large())?))
            }
            DeValue::Float(number) => {
                Content::Item(Item::Float(number.as_str().parse().map_err(|_| too_large())?))
            }
            DeValue::Datetime(_) => return Err(anyhow!("{place}: `{key}` may not be a date")),
            DeValue::Array(values) => {
                let nodes =
                    values.iter().map(|it| self.toml_node(key, it.span().start, it.get_ref()));
                Content::List(nodes.collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                let nodes = (entries.iter())
                    .map(|(key, it)| self.toml_node(key.get_ref(), key.span().start, it.get_ref()));
                Content::Table(nodes.collect::<Result<_>>()?)
            }
        };
        Ok(Node { place, key: key.into(), content })
    }

    pub fn json(&self) -> Result<Node> {
        let root = serde_json::from_str(self.text).map_err(|error| {
            anyhow!("{}:{}: {}", self.path.display(), error.line(), json::cause(&error))
        })?;
        self.json_node("the file", root, 0)
    }

    fn json_node(&self, key: &str, raw: &RawValue, depth: usize) -> Result<Node> {
        let (text, inner) = (raw.get(), |key, raw| self.json_node(key, raw, depth + 1));
        let place = self.place(text.as_ptr().addr() - self.text.as_ptr().addr());
        ensure!(depth < MAX_DEPTH, "{place}: it is nested more than {MAX_DEPTH} deep");
        let bad = |error| anyhow!("{place}: {error}");
        let entries: BTreeMap<String, &RawValue>;
        let content = match text.as_bytes()[0] {
            b'{' => {
                entries = serde_json::from_str(text).map_err(bad)?;
                Content::Table(entries.iter().map(|(k, raw)| inner(k, raw)).collect::<Result<_>>()?)
            }
            b'[' => {
                let values: Vec<&RawValue> = serde_json::from_str(text).map_err(bad)?;
                Content::List(values.iter().map(|raw| inner(key, raw)).collect::<Result<_>>()?)
            }
            b'"' => {
                Content::Item(Item::Text(serde_json::from_str::<String>(text).map_err(bad)?.into()))
            }
            b't' | b'f' => Content::Item(Item::Bool(text == "true")),
            b'n' => Content::Null,
            _ => Content::Item(match text.parse() {
                Ok(number) => Item::Int(number),
                Err(_) => Item::Float(serde_json::from_str(text).map_err(bad)?),
            }),
        };
        Ok(Node { place, key: key.into(), content })
    }
}

impl Node {
    pub fn error(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {cause}", self.place)
    }

    pub fn must_be(&self, wanted: &str) -> anyhow::Error {
        self.error(format!("`{}` must be {wanted}", self.key))
    }

    pub fn entries(&self) -> Result<&[Node]> {
        let Content::Table(nodes) = &self.content else { return Err(self.must_be("a table")) };
        Ok(nodes)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Table(nodes) = &self.content else { return None };
        nodes.iter().find(|node| node.key == key && !matches!(node.content, Content::Null))
    }

    pub fn require(&self, key: &str) -> Result<&Node> {
        self.entries()?;
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    /// Refuses any other key, which is likely misspelt.
    pub fn allow(&self, keys: &[&str]) -> Result<()> {
        let Some(other) = self.entries()?.iter().find(|node| !keys.contains(&&*node.key)) else {
            return Ok(());
        };
        Err(other.error(format!(
            "`{}` is not known here; these are: {}",
            other.key,
            keys.join(", ")
        )))
    }

    /// The entries of the table under a key, if there is one.
    pub fn table(&self, key: &str) -> Result<&[Node]> {
        self.get(key).map_or(Ok(&[]), Self::entries)
    }

    /// The elements of the list under a key. Anything else counts as a list of one.
    pub fn list(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], |node| match &node.content {
            Content::List(nodes) => nodes,
            _ => std::slice::from_ref(node),
        })
    }

    pub fn item(&self) -> Result<Item> {
        match &self.content {
            Content::Item(item) => Ok(item.clone()),
            Content::List(nodes) => {
                nodes.iter().map(Self::item).collect::<Result<_>>().map(Item::List)
            }
            _ => Err(self.must_be("a value or a list")),
        }
    }

    pub fn text(&self) -> Result<&str> {
        let Content::Item(Item::Text(text)) = &self.content else {
            return Err(self.must_be("text"));
        };
        Ok(text)
    }

    /// Whether a switch is there and on.
    pub fn flag(&self, key: &str) -> Result<bool> {
        let Some(node) = self.get(key) else { return Ok(false) };
        Ok(node.item()?.as_int().ok_or_else(|| node.must_be("true or false"))? != 0)
    }

    /// What its text stands for.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, value)| value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.must_be(&format!("one of {}, not {text:?}", names.join(", ")))
        })
    }

    /// Text is parsed, and anything else stands for itself.
    pub fn expression(&self, names: &Names) -> Result<Expression> {
        match self.item()? {
            Item::Text(text) => Expression::parse(&text, &self.place, names),
            item => Ok(Expression::constant(item, &self.place)),
        }
    }

    /// The expression under a key, if there is one.
    pub fn optional(&self, key: &str, names: &Names) -> Result<Option<Expression>> {
        self.get(key).map(|node| node.expression(names)).transpose()
    }
}
