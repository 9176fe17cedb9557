//! The Postgres protocol as frames over a socket, towards clients and towards PostgreSQL alike.

use std::io;
use std::pin::pin;
use std::task::Poll;

use bytes::{Buf, BufMut, BytesMut};
use futures::FutureExt;
use pactgate_sql::error::{SqlError, SqlState};
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use pgwire::messages::data::FieldDescription as Column;

/// A frame's tag and length.
const HEADER: usize = 5;
const SMALL_READ: usize = 4 << 10;
const LARGE_READ: usize = 128 << 10;

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

pub struct Wire {
    socket: Box<dyn Socket>,
    input: BytesMut,
    /// Written by [`Wire::flush`].
    pub output: BytesMut,
    /// Whether the last read filled the buffer, so that more is probably on its way.
    streaming: bool,
}

pub struct Frame {
    pub tag: u8,
    pub body: BytesMut,
}

pub fn violation(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::PROTOCOL_VIOLATION, message)
}

impl Frame {
    pub fn decode<M: Message>(mut self) -> Result<M, SqlError> {
        let length = self.body.len() + 4;
        let message = M::decode_body(&mut self.body, length, &DecodeContext::default());
        message
            .ok()
            .filter(|_| self.body.is_empty())
            .ok_or_else(|| violation("invalid message format"))
    }

    /// Checks that the body starts with so many strings in UTF-8. The decoder would mend them
    /// silently.
    pub fn with_strings(self, count: usize) -> Result<Self, SqlError> {
        let mut strings = self.body.split_inclusive(|byte| *byte == 0);
        for _ in 0..count {
            let string = strings.next().filter(|string| string.ends_with(&[0]));
            std::str::from_utf8(string.ok_or_else(|| violation("invalid string in message"))?)
                .map_err(|_| SqlError::not_utf8())?;
        }
        Ok(self)
    }
}

/// The tag and the body's length of the frame at the start of `bytes`.
fn header(bytes: &[u8]) -> io::Result<Option<(u8, usize)>> {
    let Some([tag, length @ ..]) = bytes.first_chunk::<HEADER>() else { return Ok(None) };
    let length =
        usize::try_from(i32::from_be_bytes(*length)).ok().and_then(|length| length.checked_sub(4));
    Ok(Some((
        *tag,
        length
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "invalid message length"))?,
    )))
}

/// The tag and the body of the frame at the start of `bytes`, if it is whole, and what follows it.
pub fn split_frame(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (tag, length) = header(bytes).ok()??;
    let (body, rest) = bytes.get(HEADER..)?.split_at_checked(length)?;
    Some((tag, body, rest))
}

/// The bodies of the whole frames at the start of `frames`.
pub fn frame_bodies(mut frames: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (_, body, rest) = split_frame(frames)?;
        frames = rest;
        Some(body)
    })
}

/// The cells in the body of a `DataRow`.
pub fn cells(row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut left = row.get(2..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (length, rest) = left.split_first_chunk::<4>()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (cell, rest) = rest.split_at_checked(length.unwrap_or(0))?;
        left = rest;
        Some(length.map(|_| cell))
    })
}

impl Wire {
    pub fn new(socket: impl Socket + 'static) -> Self {
        Self {
            socket: Box::new(socket),
            input: BytesMut::new(),
            output: BytesMut::new(),
            streaming: false,
        }
    }

    pub fn send(&mut self, message: &impl Message) {
        let start = self.output.len();
        if message.encode(&mut self.output).is_err() {
            self.output.truncate(start);
            tracing::error!("a reply was too large to encode");
        }
    }

    /// Reads whatever has arrived. Cancel-safe.
    pub async fn fill(&mut self) -> io::Result<()> {
        self.input.reserve(if self.streaming { LARGE_READ } else { SMALL_READ });
        let read = self.socket.read_buf(&mut self.input).await?;
        self.streaming = read >= SMALL_READ;
        if read == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// As [`Wire::fill`], and meanwhile writes the output. A peer may stop reading until its own
    /// output has been taken. Cancel-safe.
    pub async fn flush_and_fill(&mut self) -> io::Result<()> {
        std::future::poll_fn(|context| {
            let flushed = pin!(self.flush()).poll(context);
            match flushed {
                Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                _ => pin!(self.fill()).poll(context),
            }
        })
        .await
    }

    pub fn buffered(&self) -> usize {
        self.input.len()
    }

    /// What has arrived and has not been taken.
    pub fn unread(&self) -> &[u8] {
        &self.input
    }

    /// Takes so many of the bytes that have arrived.
    pub fn skip(&mut self, bytes: usize) {
        self.input.advance(bytes.min(self.input.len()));
    }

    /// The tags of the whole frames that have arrived.
    pub fn tags(&self) -> impl Iterator<Item = u8> {
        std::iter::successors(split_frame(&self.input), |(.., rest)| split_frame(rest))
            .map(|(tag, ..)| tag)
    }

    /// The tag and length of the next frame, whether or not all of it has arrived.
    pub fn next_header(&self) -> io::Result<Option<(u8, usize)>> {
        header(&self.input)
    }

    /// The next frame's tag and body, if all of it has arrived.
    pub fn peek(&self) -> Option<(u8, &[u8])> {
        split_frame(&self.input).map(|(tag, body, _)| (tag, body))
    }

    /// The next frame, if all of it has arrived.
    pub fn take(&mut self) -> io::Result<Option<Frame>> {
        let Some((tag, length)) =
            header(&self.input)?.filter(|(_, length)| self.input.len() >= HEADER + length)
        else {
            return Ok(None);
        };
        self.input.advance(HEADER);
        Ok(Some(Frame { tag, body: self.input.split_to(length) }))
    }

    /// Hands over all the whole frames with this tag that come next, in one piece, with their
    /// number.
    pub fn take_run(&mut self, tag: u8, receive: impl FnOnce(&[u8], u64)) {
        let mut rest = &self.input[..];
        let mut count = 0;
        while let Ok(Some((next, length))) = header(rest)
            && let Some(after) = rest.get(HEADER + length..).filter(|_| next == tag)
        {
            rest = after;
            count += 1;
        }
        let taken = self.input.len() - rest.len();
        if let Some(run) = self.input.get(..taken).filter(|_| count > 0) {
            receive(run, count);
        }
        self.input.advance(taken);
    }

    /// Waits for a frame of at most `limit` bytes. Cancel-safe.
    pub async fn frame(&mut self, limit: usize) -> io::Result<Frame> {
        loop {
            if self.next_header()?.is_some_and(|(_, length)| length > limit) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "message too long"));
            }
            if let Some(frame) = self.take()? {
                return Ok(frame);
            }
            self.fill().await?;
        }
    }

    /// Waits for exactly so many bytes.
    pub async fn bytes(&mut self, count: usize) -> io::Result<BytesMut> {
        while self.input.len() < count {
            self.fill().await?;
        }
        Ok(self.input.split_to(count))
    }

    /// Throws away the next frame, whose body has this length, without holding it in memory.
    pub async fn discard(&mut self, length: usize) -> io::Result<()> {
        let mut left = HEADER + length;
        while left > self.input.len() {
            left -= self.input.len();
            self.input.clear();
            self.fill().await?;
        }
        self.input.advance(left);
        Ok(())
    }

    /// Waits until the peer has taken the output, which is what holds back a fast engine.
    /// Cancel-safe.
    pub async fn flush(&mut self) -> io::Result<()> {
        self.socket.write_all_buf(&mut self.output).await?;
        self.socket.flush().await
    }

    /// As [`Wire::flush`], but gives up on a peer that takes nothing for so long.
    pub async fn flush_within(
        &mut self,
        write_timeout: Option<std::time::Duration>,
    ) -> io::Result<()> {
        // Most writes are taken at once, and need no timer.
        if let Some(flushed) = self.flush().now_or_never() {
            return flushed;
        }
        let Some(write_timeout) = write_timeout else { return self.flush().await };
        loop {
            let waiting = self.output.len();
            match tokio::time::timeout(write_timeout, self.flush()).await {
                Err(_) if self.output.len() < waiting => {}
                outcome => return outcome?,
            }
        }
    }

    /// Lets go of buffers that one large message or result made grow.
    pub fn shrink(&mut self) {
        for buffer in [&mut self.input, &mut self.output] {
            if buffer.is_empty() && buffer.try_reclaim(LARGE_READ / 2) {
                *buffer = BytesMut::new();
            }
        }
        self.streaming = false;
    }

    /// Whether the peer has begun a TLS handshake, without asking first.
    pub async fn starts_with_tls(&mut self) -> io::Result<bool> {
        const HANDSHAKE: u8 = 0x16;
        self.fill().await.map(|()| self.input.first() == Some(&HANDSHAKE))
    }

    /// The socket, with what has been read from it put back.
    pub fn rewound(self) -> Box<dyn Socket> {
        let (reading, writing) = tokio::io::split(self.socket);
        Box::new(tokio::io::join(
            AsyncReadExt::chain(io::Cursor::new(self.input), reading),
            writing,
        ))
    }

    /// The socket, for a TLS handshake. Bytes that came early were not encrypted, and are refused.
    pub fn into_socket(self) -> io::Result<Box<dyn Socket>> {
        if self.input.is_empty() {
            Ok(self.socket)
        } else {
            Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "unencrypted data after a request for TLS",
            ))
        }
    }
}

/// Appends a `DataRow`.
pub fn write_row<'a>(out: &mut BytesMut, cells: impl ExactSizeIterator<Item = Option<&'a [u8]>>) {
    let length = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
    out.put_u8(b'D');
    let start = out.len();
    out.put_i32(0);
    out.put_u16(u16::try_from(cells.len()).unwrap_or(u16::MAX));
    for cell in cells {
        out.put_i32(cell.map_or(-1, |bytes| length(bytes.len())));
        out.extend_from_slice(cell.unwrap_or_default());
    }
    let total = length(out.len() - start);
    if let Some(slot) = out.get_mut(start..start + 4) {
        slot.copy_from_slice(&total.to_be_bytes());
    }
}
