//! Just enough of Trino's HTTP protocol, written apart from the proxy's so that it can check it.

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::engine_setting;

/// HTTP/1.0 has no chunks, and ends each reply by closing the connection.
async fn request(method: &str, url: &str, body: &str) -> Value {
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let request = format!(
        "{method} /{path} HTTP/1.0\r\nHost: {host}\r\nX-Trino-User: tests\r\n\
         X-Trino-Time-Zone: UTC\r\nX-Trino-Client-Capabilities: PARAMETRIC_DATETIME\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = TcpStream::connect(host).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).await.unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1)
        .unwrap_or_else(|_| panic!("{reply}"))
}

/// `server` names a variable of `scripts/with-engines`.
pub async fn run(server: &str, sql: &str) -> Vec<Vec<Value>> {
    let mut page = request("POST", &(engine_setting(server) + "/v1/statement"), sql).await;
    let mut rows = Vec::new();
    loop {
        assert!(page["error"].is_null(), "{sql}: {}", page["error"]["message"]);
        for row in page["data"].as_array().into_iter().flatten() {
            rows.push(row.as_array().unwrap().clone());
        }
        let Some(next) = page["nextUri"].as_str().map(str::to_owned) else { return rows };
        page = request("GET", &next, "").await;
    }
}
