//! A Thrift server on loopback that misbehaves on request.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::thrift::{Datum, Fields, Message, REPLY, write_sized};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Script {
    OneRow,
    RefuseLogin,
    NeverFinish,
    EndlessRows,
    CutMidResult,
    OversizedFrame,
    HangUpWhenIdle,
}

pub(super) struct Mock {
    pub url: String,
    calls: mpsc::UnboundedReceiver<String>,
}

impl Mock {
    pub async fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("hive2://{}", listener.local_addr().unwrap());
        let (log, calls) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, script, log.clone()));
            }
        });
        Self { url, calls }
    }

    /// Waits for a call of `method`, and returns the calls that came before it.
    pub async fn until(&mut self, method: &str) -> Vec<String> {
        let mut earlier = Vec::new();
        loop {
            match self.calls.recv().await.unwrap() {
                call if call == method => return earlier,
                call => earlier.push(call),
            }
        }
    }
}

/// A `TRowSet` of columns of `bigint`, each with its bitmap of nulls.
pub(super) fn row_set(columns: &[(Vec<i64>, Vec<u8>)]) -> Fields {
    let columns = columns.iter().map(|(values, nulls)| {
        let values = Datum::List(10, values.iter().copied().map(Datum::I64).collect());
        Datum::of([(5, Datum::of([(1, values), (2, Datum::Bytes(nulls.clone()))]))])
    });
    Fields(vec![(3, Datum::List(12, columns.collect()))])
}

async fn frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; socket.read_u32().await? as usize];
    socket.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn serve(
    mut socket: TcpStream,
    script: Script,
    log: mpsc::UnboundedSender<String>,
) -> io::Result<()> {
    for expected in ["PLAIN", "\0tester\0anonymous"] {
        socket.read_u8().await?;
        assert_eq!(frame(&mut socket).await?, expected.as_bytes());
    }
    socket.write_all(&[if script == Script::RefuseLogin { 3 } else { 5 }, 0, 0, 0, 0]).await?;
    let mut fetches = 0;
    loop {
        let call = Message::decode(&frame(&mut socket).await?).unwrap();
        let method = String::from_utf8(call.method.clone()).unwrap();
        let _ = log.send(method.clone());
        let mut reply = vec![(1, Datum::of([(1, Datum::I32(0))]))];
        match method.as_str() {
            "OpenSession" => reply.push((3, Datum::of([(1, Datum::text("session"))]))),
            "ExecuteStatement" => {
                fetches = 0;
                reply.push((2, Datum::of([(1, Datum::text("operation"))])));
            }
            "GetOperationStatus" => {
                reply.push((2, Datum::I32(if script == Script::NeverFinish { 1 } else { 2 })));
            }
            "FetchResults" => {
                fetches += 1;
                let values = match script {
                    Script::OversizedFrame => return socket.write_u32(u32::MAX).await,
                    Script::CutMidResult if fetches > 1 => return Ok(()),
                    _ if fetches == 1 || script == Script::EndlessRows => vec![7],
                    _ => Vec::new(),
                };
                reply.push((3, Datum::Struct(row_set(&[(values, Vec::new())]))));
            }
            _ => {}
        }
        let message = Message { kind: REPLY, body: Fields(vec![(0, Datum::of(reply))]), ..call };
        let mut out = Vec::new();
        write_sized(&message.encode(), &mut out);
        socket.write_all(&out).await?;
        if script == Script::HangUpWhenIdle && method == "CloseOperation" {
            return Ok(());
        }
    }
}
