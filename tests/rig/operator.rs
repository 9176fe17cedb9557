//! What an operator does to a running proxy: signals it, probes it and reads its metrics.

use std::process::Command;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Proxy, eventually};

impl Proxy {
    /// `name` is as for `kill`, such as `TERM`.
    pub fn send_signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for the process to end.
    pub async fn exit_code(&mut self) -> Option<i32> {
        eventually("the proxy exits", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap().code()
    }

    pub fn http_port(&self) -> u16 {
        let log = self.log();
        let rest = log.split("serving HTTP on 127.0.0.1:").nth(1);
        let port = rest.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        port.unwrap_or_else(|| panic!("{log}")).parse().unwrap()
    }

    /// The status and the body. HTTP/1.0 ends its reply by closing the connection.
    pub async fn probe(&self, path: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(("127.0.0.1", self.http_port())).await.unwrap();
        let request = format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// The value of a series, named with its labels but without `pactgate_`.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let (prefix, (_, text)) = (format!("pactgate_{series} "), self.probe("/metrics").await);
        text.lines().find_map(|line| Some(line.strip_prefix(&prefix)?.parse().unwrap()))
    }

    pub async fn metric_reaches(&self, series: &str, value: f64) {
        let what = format!("{series} is {value}");
        eventually(&what, async || self.metric(series).await == Some(value)).await;
    }
}
