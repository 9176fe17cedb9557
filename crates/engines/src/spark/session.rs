//! A HiveServer2 session, and the calls of TCLIService that are made in one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fault;
use super::rows::{self, Rows};
use super::thrift::{CALL, Datum, Fields, Message, REPLY, STRING};
use super::transport::{Endpoint, Transport};
use crate::EngineError;
use crate::lake::client::Fault;

/// Version 10 of the protocol, whose versions count from zero.
const PROTOCOL_V10: i32 = 9;
const FETCH_NEXT: i32 = 0;

const SETTINGS: [(&str, &str); 18] = [
    ("spark.sql.session.timeZone", "UTC"),
    ("spark.sql.ansi.enabled", "true"),
    // Or `${...}` in a literal would read the server's environment.
    ("spark.sql.variable.substitute", "false"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.datetime.java8API.enabled", "true"),
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.crossJoin.enabled", "true"),
    // From `id = 3 AND 1 / (id - 3) > 0` it makes an error, whether or not there is such a row.
    (
        "spark.sql.optimizer.excludedRules",
        "org.apache.spark.sql.catalyst.optimizer.ConstantPropagation",
    ),
    // It copies a condition across a join, where it can fail on a row that has no match.
    ("spark.sql.constraintPropagation.enabled", "false"),
    // An error would be seen or not by a race with an empty stage, which hidden rows slow down.
    (
        "spark.sql.adaptive.optimizer.excludedRules",
        "org.apache.spark.sql.execution.adaptive.AQEPropagateEmptyRelation",
    ),
    // Each nested lambda takes it several, and masks inside JSON need over the default of 100.
    ("spark.sql.analyzer.maxIterations", "2000"),
    // Or DESCRIBE cuts the type of a struct short after 25 fields.
    ("spark.sql.debug.maxToStringFields", "10000"),
    // It would run one partition at a time, inside a fetch, which blocks the connection.
    ("spark.sql.thriftServer.incrementalCollect", "false"),
    // A poll returns as soon as the query ends. This is how long a cancellation waits behind one.
    ("hive.server2.long.polling.timeout", "500ms"),
];

/// Settings by which Kyuubi cuts a result short without saying so.
const ROW_LIMITS: [&str; 2] =
    ["kyuubi.operation.result.max.rows", "spark.sql.watchdog.forcedMaxOutputRows"];

/// Checks that a session has its settings. A gateway can drop them in silence, and answers would
/// then be wrong.
pub(super) fn check_settings(
    found: &BTreeMap<String, String>,
    catalogs: &[&str],
) -> Result<(), EngineError> {
    let caches =
        catalogs.iter().map(|name| (format!("spark.sql.catalog.{name}.cache-enabled"), "false"));
    let fixed = SETTINGS
        .iter()
        .filter(|(name, _)| name.starts_with("spark.") && !name.contains("thriftServer"));
    let mut wanted = fixed.map(|(name, value)| ((*name).to_owned(), *value)).chain(caches);
    if let Some((name, value)) = wanted.find(|(name, value)| {
        found.get(name).is_none_or(|actual| !actual.eq_ignore_ascii_case(value))
    }) {
        return Err(EngineError::Unsupported(format!(
            "Spark did not take the setting {name}={value}; let Pactgate's sessions set it"
        )));
    }
    let is_limit = |(key, value): &(&String, &String)| {
        ROW_LIMITS.iter().any(|limit| key.ends_with(limit))
            && value.trim().parse::<i64>().is_ok_and(|rows| rows > 0)
    };
    found.iter().find(is_limit).map_or(Ok(()), |(key, _)| {
        Err(EngineError::Unsupported(format!(
            "{key} would cut results short; lift it for Pactgate's login"
        )))
    })
}

pub(super) struct Session {
    /// The connection. It is `None` only once `drop` has taken it.
    transport: Option<Transport>,
    handle: Datum,
    /// The catalogs that it reads without their caches.
    pub uncached: Arc<BTreeSet<String>>,
}

/// The server's name for a statement.
pub(super) struct Operation(Datum);

impl Session {
    pub async fn open(
        endpoint: &Endpoint,
        user: &str,
        uncached: Arc<BTreeSet<String>>,
    ) -> Result<Self, Fault> {
        let mut transport = endpoint.connect().await?;
        // A cached table stays at its snapshot for as long as it is read, and so would a mapping
        // table.
        let caches = uncached
            .iter()
            .map(|name| (format!("spark.sql.catalog.{name}.cache-enabled"), "false"));
        let fixed = SETTINGS.iter().map(|(name, value)| ((*name).to_owned(), *value));
        let settings = fixed.chain(caches).flat_map(|(name, value)| {
            [Datum::text(&format!("set:hiveconf:{name}")), Datum::text(value)]
        });
        let request = vec![
            (1, Datum::I32(PROTOCOL_V10)),
            (2, Datum::text(user)),
            (4, Datum::Map(STRING, STRING, settings.collect())),
        ];
        let reply = call(&mut transport, "OpenSession", request).await;
        let (mut reply, _) = reply.map_err(|fault| Fault::unreachable(fault.message))?;
        let handle = reply.take(3).ok_or_else(fault::malformed)?;
        Ok(Self { transport: Some(transport), handle, uncached })
    }

    /// Submits a statement, and returns before it is even parsed.
    pub async fn execute(&mut self, sql: &str) -> Result<Operation, Fault> {
        let request = vec![(1, self.handle.clone()), (2, Datum::text(sql)), (4, Datum::Bool(true))];
        let (mut reply, _) = self.call("ExecuteStatement", request).await?;
        reply.take(2).map(Operation).ok_or_else(fault::malformed)
    }

    pub async fn is_finished(&mut self, operation: &Operation) -> Result<bool, Fault> {
        let mut status = async || {
            let (mut reply, _) =
                self.call("GetOperationStatus", vec![(1, operation.0.clone())]).await?;
            Ok::<_, Fault>((reply.int(2), reply.text(3), reply.text(5)))
        };
        let (state, code, trace) = match status().await? {
            // Spark marks a statement as failed a moment before it records why.
            (Some(5), _, trace) if trace.is_empty() => status().await?,
            status => status,
        };
        match state {
            // Initialized, running, pending.
            Some(0 | 1 | 7) => Ok(false),
            Some(2) => Ok(true),
            // Cancelled, closed, timed out.
            Some(3 | 4 | 8) => Err(fault::cancelled()),
            Some(5) => Err(fault::from_engine(&code, &trace)),
            _ => Err(fault::malformed()),
        }
    }

    /// Up to `count` rows, and the bytes that they took. Only an empty batch marks the end.
    pub async fn fetch(
        &mut self,
        operation: &Operation,
        count: usize,
    ) -> Result<(Rows, usize), Fault> {
        let count = Datum::I64(i64::try_from(count).unwrap_or(1));
        let request = vec![(1, operation.0.clone()), (2, Datum::I32(FETCH_NEXT)), (3, count)];
        let (mut reply, size) = self.call("FetchResults", request).await?;
        Ok((reply.fields(3).and_then(rows::read).ok_or_else(fault::malformed)?, size))
    }

    pub async fn cancel(&mut self, operation: &Operation) -> Result<(), Fault> {
        self.call("CancelOperation", vec![(1, operation.0.clone())]).await.map(drop)
    }

    pub async fn close(&mut self, operation: Operation) -> Result<(), Fault> {
        self.call("CloseOperation", vec![(1, operation.0)]).await.map(drop)
    }

    async fn call(&mut self, method: &str, request: Request) -> Result<(Fields, usize), Fault> {
        call(self.transport.as_mut().ok_or_else(fault::malformed)?, method, request).await
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let runtime = tokio::runtime::Handle::try_current();
        if let (Some(mut transport), Ok(runtime)) = (self.transport.take(), runtime) {
            let request = vec![(1, self.handle.clone())];
            runtime
                .spawn(async move { call(&mut transport, "CloseSession", request).await.is_ok() });
        }
    }
}

type Request = Vec<(i16, Datum)>;

/// The reply, if its status is success, and its size in bytes.
async fn call(
    transport: &mut Transport,
    method: &str,
    request: Request,
) -> Result<(Fields, usize), Fault> {
    let body = Fields(vec![(1, Datum::of(request))]);
    let sent = Message { kind: CALL, method: method.into(), sequence: rand::random(), body };
    let bytes = transport.exchange(sent.encode()).await?;
    let mut message = Message::decode(&bytes)
        .filter(|answer| answer.method == sent.method && answer.sequence == sent.sequence)
        .ok_or_else(fault::malformed)?;
    if message.kind != REPLY {
        return Err(fault::from_engine("", &message.body.text(1)));
    }
    let mut reply = message.body.fields(0).ok_or_else(fault::malformed)?;
    let mut status = reply.fields(1).ok_or_else(fault::malformed)?;
    match status.int(1) {
        // Success, success with information, still executing.
        Some(0..=2) => Ok((reply, bytes.len())),
        _ => Err(fault::from_engine(&status.text(3), &status.text(5))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_setting_or_a_row_limit_is_named() {
        let taken =
            || BTreeMap::from(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert!(check_settings(&taken(), &[]).is_ok());
        let error = check_settings(&taken(), &["lake"]).unwrap_err();
        assert!(error.to_string().contains("lake.cache-enabled"));
        for (name, value) in [
            ("spark.sql.ansi.enabled", "false"),
            ("spark.kyuubi.operation.result.max.rows", "1000"),
        ] {
            let mut found = taken();
            found.insert(name.to_owned(), value.to_owned());
            assert!(check_settings(&found, &[]).unwrap_err().to_string().contains(name));
        }
    }
}
