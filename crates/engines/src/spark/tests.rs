use pactgate_sql::error::SqlState;

use super::address::Address;
use super::mock::{Mock, Script, row_set};
use super::thrift::{CALL, Datum, Fields, Message, STRING};
use super::{Spark, catalog, fault, rows};
use crate::lake::client::{Cell, Client, all_rows};
use crate::options::{LakeConfig, Secret};

fn config(url: &str) -> LakeConfig {
    LakeConfig {
        url: url.into(),
        user: "tester".into(),
        password: None,
        token: None,
        ca: None,
        pool_size: 2,
    }
}

async fn against(script: Script) -> (Mock, Spark) {
    let mock = Mock::start(script).await;
    let spark = Spark::new(&config(&mock.url)).unwrap();
    (mock, spark)
}

fn message(value: Datum) -> Message {
    Message { kind: CALL, method: "m".into(), sequence: 7, body: Fields(vec![(1, value)]) }
}

#[test]
fn a_message_has_the_strict_layout() {
    let expected = [0x80, 1, 0, 1, 0, 0, 0, 1, b'm', 0, 0, 0, 7, 6, 0, 1, 0xff, 0xfe, 0];
    assert_eq!(message(Datum::I16(-2)).encode(), expected);
}

#[test]
fn every_type_round_trips_and_only_when_whole() {
    let sent = message(Datum::of([
        (1, Datum::Bool(true)),
        (2, Datum::I8(-1)),
        (3, Datum::I64(i64::MIN)),
        (4, Datum::List(4, vec![Datum::Double(0.5)])),
        (5, Datum::Map(STRING, 8, vec![Datum::text("é"), Datum::I32(3)])),
    ]));
    let mut bytes = sent.encode();
    assert_eq!(Message::decode(&bytes), Some(sent));
    assert!((0..bytes.len()).all(|end| Message::decode(&bytes[..end]).is_none()));
    bytes.push(0);
    assert_eq!(Message::decode(&bytes), None);
}

#[test]
fn depth_and_sizes_are_bounded() {
    let deep = (0..100).fold(Datum::I8(0), |inner, _| Datum::of([(1, inner)]));
    assert_eq!(Message::decode(&message(deep).encode()), None);
    for (size, present) in [(-1_i32, 0), (i32::MAX, 0), (5 << 20, 5 << 20)] {
        let mut bytes = message(Datum::List(2, Vec::new())).encode();
        bytes.truncate(bytes.len() - 5);
        bytes.extend(size.to_be_bytes());
        bytes.resize(bytes.len() + present + 1, 0);
        assert!(Message::decode(&bytes).is_none());
    }
}

#[test]
fn columns_become_rows() {
    let read = rows::read(row_set(&[((0..9).collect(), vec![2]), ((0..9).collect(), vec![0, 1])]))
        .unwrap();
    assert_eq!(read[1], [Cell::Null, Cell::Int(1)]);
    assert_eq!(read[8], [Cell::Int(8), Cell::Null]);
    assert_eq!(rows::read(row_set(&[(vec![], vec![]), (vec![1], vec![])])), None);
    assert_eq!(rows::read(Fields(vec![(2, Datum::List(12, vec![Datum::of(Vec::new())]))])), None);
}

#[test]
fn urls_take_jdbc_options() {
    for url in ["hive2://h/;transportMode=http;ssl=true", "hive2://h?transportMode=http&ssl=true"] {
        let Address { port, tls, http_path, .. } = Address::parse(url).unwrap();
        assert_eq!((port, tls, http_path.as_deref()), (10001, true, Some("cliservice")));
    }
    assert!(Address::parse("hive2://[::1]:1").unwrap().is_loopback());
    for url in [
        "http://h",
        "hive2://h/db",
        "hive2://h;ssl=1",
        "hive2://h;httpPath=x",
        "hive2://h;password=pw1",
    ] {
        assert!(!Address::parse(url).err().unwrap().to_string().contains("pw1"));
    }
}

#[test]
fn secrets_do_not_leave_the_host_in_the_clear() {
    let secret = Some(crate::options::Credential::Given(Secret::new("s")));
    let password = |url| Spark::new(&LakeConfig { password: secret.clone(), ..config(url) });
    let token = |url| Spark::new(&LakeConfig { token: secret.clone(), ..config(url) });
    assert!(password("hive2://spark.invalid").is_err());
    assert!(password("hive2://127.0.0.1").is_ok());
    assert!(token("hive2://spark.invalid;transportMode=http").is_err());
    assert!(token("hive2://127.0.0.1").is_err());
}

#[test]
fn errors_are_classified() {
    for (trace, state, class) in [
        ("[DIVIDE_BY_ZERO] x SQLSTATE: 22012", "22012", "DIVIDE_BY_ZERO"),
        (
            "[CAST_INVALID_INPUT] '\nCaused by: org.apache.spark.E: [DATA]'",
            "22P02",
            "CAST_INVALID_INPUT",
        ),
        ("[UNRESOLVED_COLUMN.X] x SQLSTATE: 42703; line 1", "0A000", "UNRESOLVED_COLUMN.X"),
        (
            "[FAILED_READ_FILE] x\n\tat y\nCaused by: org.apache.spark.E: [CAST_OVERFLOW] z",
            "22003",
            "CAST_OVERFLOW",
        ),
        ("java.lang.ArithmeticException: long overflow", "22003", ""),
        ("java.lang.IllegalStateException: [DATA]", "58000", ""),
    ] {
        let fault = fault::from_engine("", &format!("Error running query: {trace}"));
        assert_eq!((fault.state.as_str(), fault.class.as_str()), (state, class));
    }
    let raised = "Error running query: [USER_RAISED_EXCEPTION] \
                  org.apache.spark.SparkRuntimeException: \
                  [USER_RAISED_EXCEPTION] a [B] c SQLSTATE: P0001\n\tat x";
    assert_eq!(fault::from_engine("P0001", raised).message, "a [B] c");
}

#[test]
fn delta_history_is_oldest_first() {
    let row = |version, time: &str| {
        vec![
            Cell::Int(version),
            Cell::Text(time.into()),
            Cell::Null,
            Cell::Null,
            Cell::Text("WRITE".into()),
        ]
    };
    let rows = vec![row(1, "1970-01-01 00:00:02.5"), row(0, "1970-01-01 00:00:01")];
    let log = catalog::delta(rows).unwrap().log;
    let log: Vec<_> = log.iter().map(|(time, id)| (time.timestamp_millis(), *id)).collect();
    assert_eq!(log, [(1000, 0), (2500, 1)]);
}

#[tokio::test]
async fn a_session_is_reused_and_then_closed() {
    let (mut mock, spark) = against(Script::OneRow).await;
    for _ in 0..2 {
        assert_eq!(all_rows(&spark, "q").await.unwrap(), [[Cell::Int(7)]]);
    }
    drop(spark);
    let calls = mock.until("CloseSession").await;
    let count = |method: &str| calls.iter().filter(|call| *call == method).count();
    assert_eq!(
        (count("OpenSession"), count("CloseOperation"), count("CancelOperation")),
        (1, 2, 0)
    );
}

#[tokio::test]
async fn a_dead_idle_session_is_replaced() {
    let (_mock, spark) = against(Script::HangUpWhenIdle).await;
    for _ in 0..2 {
        assert_eq!(all_rows(&spark, "q").await.unwrap(), [[Cell::Int(7)]]);
    }
}

#[tokio::test]
async fn a_cut_result_never_looks_whole() {
    let (_mock, spark) = against(Script::CutMidResult).await;
    let mut pages = spark.start("q").await.unwrap();
    assert!(pages.next().await.unwrap().is_some());
    for _ in 0..2 {
        assert_eq!(pages.next().await.unwrap_err().state, SqlState::CONNECTION_FAILURE);
    }
}

#[tokio::test]
async fn dropping_the_start_cancels() {
    let (mut mock, spark) = against(Script::NeverFinish).await;
    tokio::select! {
        _ = spark.start("q") => panic!("the statement ended"),
        _ = mock.until("GetOperationStatus") => {}
    }
    assert_eq!(mock.until("CloseOperation").await.last().unwrap(), "CancelOperation");
}

#[tokio::test]
async fn dropping_the_pages_cancels() {
    let (mut mock, spark) = against(Script::EndlessRows).await;
    drop(spark.start("q").await.unwrap());
    assert_eq!(mock.until("CloseOperation").await.last().unwrap(), "CancelOperation");
}

#[tokio::test]
async fn an_oversized_frame_is_refused() {
    let (_mock, spark) = against(Script::OversizedFrame).await;
    assert_eq!(all_rows(&spark, "q").await.unwrap_err().state, SqlState::PROGRAM_LIMIT_EXCEEDED);
}

#[tokio::test]
async fn a_refused_login_says_so() {
    let (_mock, spark) = against(Script::RefuseLogin).await;
    assert_eq!(
        all_rows(&spark, "q").await.unwrap_err().message,
        "Spark refused the login: check `user` and `password`"
    );
}
