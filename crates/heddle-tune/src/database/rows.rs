//! Keys and trials as the rows of `schema.sql`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, Row, params};
use serde_json::{Value as Json, json};

use super::file::Fault;
use super::{Entry, Work};
use crate::sort::sort;
use crate::{Config, ErrorKind, Failure, FailureKind, Key, Measurement, Outcome, Trial, Value};

type Result<T> = std::result::Result<T, Fault>;

const KEY: &str = "kernel, version, device, driver, variant, sizes";
const FAILURES: [(FailureKind, &str); 5] = [
    (FailureKind::Invalid, "invalid"),
    (FailureKind::Compile, "compile"),
    (FailureKind::Run, "run"),
    (FailureKind::Timeout, "timeout"),
    (FailureKind::Wrong, "wrong"),
];

/// The column `ranked`.
#[derive(Clone, Copy)]
pub enum List {
    Trials = 0,
    Ranking = 1,
}

fn columns(key: &Key) -> [String; 6] {
    let Key { kernel, version, device, driver, variant, sizes } = key.clone();
    [kernel, version, device, driver, variant, json!(sizes).to_string()]
}

/// The query for some columns of one key's row.
fn select(what: &str) -> String {
    format!("SELECT {what} FROM keys WHERE ({KEY}) = (?, ?, ?, ?, ?, ?)")
}

/// A key's id. It adds the key if need be, and notes when it was updated.
pub fn touch(sql: &Connection, key: &Key, updated: Option<SystemTime>) -> Result<i64> {
    let insert = format!("INSERT OR IGNORE INTO keys ({KEY}) VALUES (?, ?, ?, ?, ?, ?)");
    sql.execute(&insert, columns(key))?;
    let id = sql.query_row(&select("id"), columns(key), |row| row.get(0))?;
    let since_1970 = updated.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    if let Some(milliseconds) = since_1970.and_then(|it| i64::try_from(it.as_millis()).ok()) {
        sql.execute("UPDATE keys SET updated = ? WHERE id = ?", params![milliseconds, id])?;
    }
    Ok(id)
}

pub fn keys(sql: &Connection, kernel: Option<&str>) -> Result<Vec<Key>> {
    let mut query =
        sql.prepare(&format!("SELECT {KEY} FROM keys WHERE ?1 IS NULL OR kernel = ?1"))?;
    let (mut rows, mut keys) = (query.query(params![kernel])?, Vec::new());
    while let Some(row) = rows.next()? {
        let (kernel, version, device, driver, variant, sizes): (_, _, _, _, _, String) =
            row.try_into()?;
        let sizes = serde_json::from_str(&sizes).map_err(Fault::damaged)?;
        keys.push(Key { kernel, version, device, driver, variant, sizes });
    }
    sort(&mut keys, Key::cmp);
    Ok(keys)
}

pub fn remove(sql: &Connection, key: &Key) -> Result<()> {
    sql.execute(&format!("DELETE FROM keys WHERE id = ({})", select("id")), columns(key))?;
    Ok(())
}

pub fn entry(sql: &Connection, key: &Key) -> Result<Entry> {
    let mut entry = Entry::new(key.clone());
    let mut query =
        sql.prepare(&select("updated, operations, bytes, peak_operations, peak_bytes"))?;
    if let Some(row) = query.query(columns(key))?.next()? {
        let (updated, operations, bytes, peak_operations, peak_bytes): (Option<i64>, _, _, _, _) =
            row.try_into()?;
        let since_1970 = updated.and_then(|it| it.try_into().ok()).map(Duration::from_millis);
        entry.updated = since_1970.and_then(|it| UNIX_EPOCH.checked_add(it));
        entry.work = Work { operations, bytes, peak_operations, peak_bytes };
        entry.trials = list(sql, List::Trials, key)?;
        entry.ranking = list(sql, List::Ranking, key)?;
    }
    Ok(entry)
}

pub fn set_work(sql: &Connection, id: i64, work: Work) -> Result<()> {
    let Work { operations, bytes, peak_operations, peak_bytes } = work;
    check_finite(&[operations, bytes, peak_operations, peak_bytes])?;
    sql.execute(
        "UPDATE keys SET (operations, bytes, peak_operations, peak_bytes) = (?, ?, ?, ?)
         WHERE id = ?",
        params![operations, bytes, peak_operations, peak_bytes, id],
    )?;
    Ok(())
}

pub fn set_ranking(sql: &Connection, id: i64, ranking: &[Trial]) -> Result<()> {
    sql.execute("DELETE FROM trials WHERE key = ? AND ranked = 1", params![id])?;
    append(sql, List::Ranking, id, ranking)
}

pub fn append(sql: &Connection, list: List, id: i64, trials: &[Trial]) -> Result<()> {
    let mut insert = sql.prepare(
        "INSERT INTO trials (key, ranked, config, seconds, joules, bytes, failure, message)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    for trial in trials {
        let (mut seconds, mut joules, mut bytes, mut kind, mut message) = Default::default();
        match &trial.outcome {
            Outcome::Measured(it) => {
                (seconds, joules) = (Some(it.seconds), it.joules);
                bytes = it.bytes.map(u64::cast_signed);
            }
            Outcome::Failed(it) => {
                kind = FAILURES.iter().find(|(kind, _)| *kind == it.kind).map(|(_, name)| name);
                message = Some(&it.message);
            }
        }
        check_finite(&[seconds, joules])?;
        let config = encode(&trial.config);
        insert.execute(params![id, list as i64, config, seconds, joules, bytes, kind, message])?;
    }
    Ok(())
}

pub fn list(sql: &Connection, list: List, key: &Key) -> Result<Vec<Trial>> {
    let mut query = sql.prepare(&format!(
        "SELECT config, seconds, joules, bytes, failure, message FROM trials
         WHERE key = ({}) AND ranked = {} ORDER BY id",
        select("id"),
        list as i64
    ))?;
    let (mut rows, mut trials) = (query.query(columns(key))?, Vec::new());
    while let Some(row) = rows.next()? {
        trials.push(trial(row)?);
    }
    Ok(trials)
}

fn trial(row: &Row) -> Result<Trial> {
    let config = decode(&row.get::<_, String>(0)?);
    let config = config.ok_or_else(|| Fault::damaged("a configuration cannot be read"))?;
    let Some(failure) = row.get::<_, Option<String>>(4)? else {
        let bytes = row.get::<_, Option<i64>>(3)?.map(i64::cast_unsigned);
        let measurement = Measurement { seconds: row.get(1)?, joules: row.get(2)?, bytes };
        return Ok(Trial::new(config, measurement));
    };
    let known = FAILURES.iter().find(|(_, name)| *name == failure);
    let &(kind, _) = known.ok_or_else(|| Fault::damaged("a failure is of no known kind"))?;
    Ok(Trial::new(config, Failure { kind, message: row.get(5)? }))
}

/// SQLite would store NaN as NULL, and JSON has no infinity.
fn check_finite(figures: &[Option<f64>]) -> Result<()> {
    match figures.iter().flatten().find(|figure| !figure.is_finite()) {
        Some(figure) => Err(Fault(ErrorKind::InvalidInput, format!("a figure is {figure}"))),
        None => Ok(()),
    }
}

/// A float goes as text, since JSON's numbers lack some and are not read back to the bit.
fn encode(config: &Config) -> String {
    let pair = |(name, value): (&str, &Value)| match value {
        Value::Int(number) => json!([name, number]),
        Value::Float(nan) if nan.is_nan() => json!([name, [format!("NaN:{:x}", nan.to_bits())]]),
        Value::Float(number) => json!([name, [format!("{number:?}")]]),
        Value::Bool(is_on) => json!([name, is_on]),
        Value::Text(text) => json!([name, text]),
    };
    Json::Array(config.iter().map(pair).collect()).to_string()
}

fn decode(text: &str) -> Option<Config> {
    let mut config = Config::default();
    for pair in text.parse::<Json>().ok()?.as_array()? {
        let value = match &pair[1] {
            Json::Number(number) => Value::Int(number.as_i64()?),
            Json::Bool(is_on) => Value::Bool(*is_on),
            Json::String(text) => Value::Text(text.clone()),
            float => Value::Float(match float[0].as_str()?.strip_prefix("NaN:") {
                Some(bits) => f64::from_bits(u64::from_str_radix(bits, 16).ok()?),
                None => float[0].as_str()?.parse().ok()?,
            }),
        };
        config.set(pair[0].as_str()?, value);
    }
    Some(config)
}
