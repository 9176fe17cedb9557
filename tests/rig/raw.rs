use bytes::BytesMut;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A client that sends whatever messages it is told to.
pub struct Raw {
    pub socket: TcpStream,
    pub out: BytesMut,
}

impl Raw {
    pub async fn log_in(port: u16, database: &str) -> Self {
        let mut raw = Self {
            socket: TcpStream::connect(("127.0.0.1", port)).await.unwrap(),
            out: BytesMut::new(),
        };
        let mut scram = ScramSha256::new(b"secret", ChannelBinding::unsupported());
        frontend::startup_message([("user", "ana"), ("database", database)], &mut raw.out).unwrap();
        raw.next().await.unwrap();
        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut raw.out).unwrap();
        scram.update(&raw.next().await.unwrap().1[4..]).unwrap();
        frontend::sasl_response(scram.message(), &mut raw.out).unwrap();
        assert!(raw.until_ready().await.ends_with('Z'));
        raw
    }

    pub fn send(&mut self, tag: u8, body: &[u8]) -> &mut Self {
        self.out.extend([tag]);
        self.out.extend((u32::try_from(body.len()).unwrap() + 4).to_be_bytes());
        self.out.extend(body);
        self
    }

    /// Sends what is waiting, and reads one message. `None` once the connection is closed.
    pub async fn next(&mut self) -> Option<(u8, Vec<u8>)> {
        self.socket.write_all_buf(&mut self.out).await.ok()?;
        let tag = self.socket.read_u8().await.ok()?;
        let mut body = vec![0; self.socket.read_u32().await.ok()? as usize - 4];
        self.socket.read_exact(&mut body).await.ok()?;
        Some((tag, body))
    }

    /// The tags up to `ReadyForQuery`, with each error's SQLSTATE in brackets.
    pub async fn until_ready(&mut self) -> String {
        let mut tags = String::new();
        while !tags.ends_with('Z')
            && let Some((tag, body)) = self.next().await
        {
            tags.push(tag.into());
            if tag == b'E' {
                let state = body
                    .split(|byte| *byte == 0)
                    .find_map(|field| field.strip_prefix(b"C"))
                    .unwrap();
                tags += &format!("[{}]", String::from_utf8_lossy(state));
            }
        }
        tags
    }
}
