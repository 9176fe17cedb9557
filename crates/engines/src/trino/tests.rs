//! Faults that a real engine does not produce on demand.

use std::sync::Arc;

use pactgate_sql::error::SqlState;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Trino, page};
use crate::lake::client::{Cell, Client, Fault, all_rows};
use crate::options::{LakeConfig, Secret};

const POST: &str = "POST /v1/statement";

/// A coordinator whose every answer the test gives.
struct Mock {
    listener: TcpListener,
    url: String,
}

fn config(url: &str) -> LakeConfig {
    let url = url.to_owned();
    let user = "reader".to_owned();
    LakeConfig { url, user, password: None, token: None, ca: None, pool_size: 1 }
}

impl Mock {
    async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self { listener, url }
    }

    fn client(&self) -> Arc<Trino> {
        Arc::new(Trino::new(&config(&self.url)).unwrap())
    }

    /// Reads the next request, which must be this one.
    async fn receive(&self, request: &str) -> TcpStream {
        let accept =
            tokio::time::timeout(std::time::Duration::from_secs(60), self.listener.accept());
        let mut stream = BufReader::new(accept.await.expect(request).unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
        }
        assert!(head.starts_with(&format!("{request} ")), "{head}");
        assert!(head.contains("x-trino-user: reader\r\n"), "{head}");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse::<usize>().unwrap())];
        stream.read_exact(&mut body).await.unwrap();
        stream.into_inner()
    }

    async fn answer(&self, request: &str, status: &str, body: &str) {
        reply(self.receive(request).await, status, body).await;
    }

    fn page(&self, rows: Value, next: Option<&str>) -> String {
        json!({
            "nextUri": next.map(|path| format!("{}{path}", self.url)),
            "columns": [{"name": "a", "type": "bigint"}],
            "data": rows,
            "stats": {"state": if next.is_some() { "RUNNING" } else { "FINISHED" }},
        })
        .to_string()
    }

    async fn serve(&self, request: &str, rows: Value, next: Option<&str>) {
        self.answer(request, "200 OK", &self.page(rows, next)).await;
    }

    async fn run(&self, script: impl Future<Output = ()>) -> Result<Vec<Vec<Cell>>, Fault> {
        let client = self.client();
        tokio::join!(all_rows(&*client, "SELECT 1"), script).0
    }
}

async fn reply(mut stream: TcpStream, status: &str, body: &str) {
    let length = body.len();
    let text =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
    stream.write_all(text.as_bytes()).await.unwrap();
}

#[tokio::test]
async fn busy_gateways_lost_connections_and_empty_pages_lose_no_row() {
    let mock = Mock::new().await;
    let rows = mock.run(async {
        mock.answer(POST, "503 Unavailable", "").await;
        mock.serve(POST, Value::Null, Some("/1")).await;
        mock.answer("GET /1", "429 Slow\r\nretry-after: 0", "").await;
        mock.serve("GET /1", json!([[1]]), Some("/2")).await;
        drop(mock.receive("GET /2").await);
        mock.serve("GET /2", json!([]), Some("/3")).await;
        mock.serve("GET /3", json!([[2]]), None).await;
    });
    assert_eq!(rows.await.unwrap(), [[Cell::Int(1)], [Cell::Int(2)]]);
}

#[tokio::test]
async fn refusals_name_their_cause() {
    let mock = Mock::new().await;
    for (status, cause) in
        [("401 No", "`password`"), ("403 No", "`user`"), ("429 Slow\r\nretry-after: 86400", "rate")]
    {
        let fault = mock.run(mock.answer(POST, status, "")).await.unwrap_err();
        assert_eq!(fault.state, SqlState::CONNECTION_FAILURE);
        assert!(fault.message.contains(cause), "{fault:?}");
    }
}

#[tokio::test]
async fn a_result_that_is_cut_is_an_error() {
    let mock = Mock::new().await;
    let rows = mock.run(async {
        mock.serve(POST, json!([[1]]), Some("/1")).await;
        for _ in 0..4 {
            let part = b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"data\":[[2]";
            mock.receive("GET /1").await.write_all(part).await.unwrap();
        }
        mock.answer("DELETE /1", "200 OK", "").await;
    });
    assert_eq!(rows.await.unwrap_err().state, SqlState::CONNECTION_FAILURE);
}

#[tokio::test]
async fn only_a_finished_query_ends_a_result() {
    let mock = Mock::new().await;
    for body in ["{}", "<html>", r#"{"stats":{"state":"RUNNING"}}"#] {
        let fault = mock.run(mock.answer(POST, "200 OK", body)).await.unwrap_err();
        assert_eq!(fault.state.as_str(), "58000");
    }
}

#[tokio::test]
async fn an_error_arrives_inside_a_success() {
    let mock = Mock::new().await;
    let rows = mock.run(async {
        mock.serve(POST, json!([[1]]), Some("/1")).await;
        let error = json!({"errorName": "DIVISION_BY_ZERO", "message": "Division by zero"});
        let body = json!({"stats": {"state": "FAILED"}, "error": error}).to_string();
        mock.answer("GET /1", "200 OK", &body).await;
    });
    let fault = rows.await.unwrap_err();
    assert_eq!(fault.state, SqlState::DIVISION_BY_ZERO);
    assert_eq!(fault.class, "DIVISION_BY_ZERO");
}

#[tokio::test]
async fn a_link_to_another_origin_is_refused() {
    let mock = Mock::new().await;
    let other = Mock::new().await;
    let body = other.page(Value::Null, Some("/1"));
    let fault = mock.run(mock.answer(POST, "200 OK", &body)).await.unwrap_err();
    assert!(fault.message.contains("another scheme, host or port"), "{fault:?}");
}

#[tokio::test]
async fn dropping_the_pages_cancels() {
    let mock = Mock::new().await;
    let client = mock.client();
    drop(tokio::join!(client.start("SELECT 1"), mock.serve(POST, Value::Null, Some("/1"))));
    mock.answer("DELETE /1", "200 OK", "").await;
}

#[tokio::test]
async fn dropping_a_start_cancels() {
    let mock = Mock::new().await;
    let client = mock.client();
    let stream = tokio::select! {
        _ = client.start("SELECT 1") => panic!("there was no answer yet"),
        stream = mock.receive(POST) => stream,
    };
    reply(stream, "200 OK", &mock.page(Value::Null, Some("/1"))).await;
    mock.answer("DELETE /1", "200 OK", "").await;
}

#[tokio::test]
async fn dropping_a_poll_cancels_and_does_not_end_the_result() {
    let mock = Mock::new().await;
    let client = mock.client();
    let (pages, ()) =
        tokio::join!(client.start("SELECT 1"), mock.serve(POST, Value::Null, Some("/1")));
    let mut pages = pages.unwrap();
    let _unanswered = tokio::select! {
        _ = pages.next() => panic!("there was no answer yet"),
        stream = mock.receive("GET /1") => stream,
    };
    mock.answer("DELETE /1", "200 OK", "").await;
    assert_eq!(pages.next().await.unwrap_err().state, SqlState::QUERY_CANCELED);
}

#[test]
fn credentials_need_https() {
    let secret = Some(crate::options::Credential::Given(Secret::new("s")));
    let plain = config("http://127.0.0.1");
    let password = LakeConfig { password: secret.clone(), ..plain.clone() };
    for config in [password, LakeConfig { token: secret, ..plain }] {
        assert!(Trino::new(&config).err().unwrap().to_string().contains("https://"));
    }
}

#[test]
fn cells_are_exact_and_bounded() {
    let body = br#"{"stats":{"state":"FINISHED"},
        "data":[[null, true, -9223372036854775808, -0.0, 1.0E30, "a\n"]]}"#;
    let text = |text: &str| Cell::Text(text.to_owned());
    let row = [
        Cell::Null,
        Cell::Bool(true),
        Cell::Int(i64::MIN),
        text("-0.0"),
        text("1.0E30"),
        text("a\n"),
    ];
    assert_eq!(page::read(body, 7).unwrap().rows, [row]);
    assert_eq!(page::read(body, 6).err().unwrap().state, SqlState::PROGRAM_LIMIT_EXCEEDED);
}
