//! A link between the proxy and PostgreSQL that a test can break.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::{Database, eventually};

#[derive(Default)]
struct Shared {
    down: bool,
    /// How often the open connections have been forgotten.
    forgotten: usize,
    /// The engine's bytes that may still pass before a connection stalls.
    allowance: Option<usize>,
    links: Vec<JoinHandle<()>>,
}

pub struct Relay {
    /// The database's URL, by way of the relay.
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Relay {
    /// It lasts as long as the test's runtime.
    pub async fn to(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let engine = format!("127.0.0.1:{}", database.port);
        let url = database.url().replace(&engine, &listener.local_addr().unwrap().to_string());
        let relay = Self { url, shared: Arc::default() };
        let shared = Arc::clone(&relay.shared);
        tokio::spawn(async move {
            while let Ok((proxy, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                if !state.down {
                    let link = link(proxy, engine.clone(), Arc::clone(&shared));
                    state.links.push(tokio::spawn(link));
                }
            }
        });
        relay
    }

    /// While down, it hangs up on new connections. It keeps the port, so that no other test gets
    /// it.
    pub fn set_down(&self, down: bool) {
        self.shared.lock().unwrap().down = down;
    }

    /// The connection that carries the engine past so many more bytes falls silent for good.
    pub fn stall_after(&self, bytes: usize) {
        self.shared.lock().unwrap().allowance = Some(bytes);
    }

    pub async fn stalled(&self) {
        eventually("a stall", async || self.shared.lock().unwrap().allowance.is_none()).await;
    }

    /// Every open connection stays open and passes nothing, as if a firewall had forgotten it.
    pub fn forget(&self) {
        self.shared.lock().unwrap().forgotten += 1;
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        self.shared.lock().unwrap().links.drain(..).for_each(|link| link.abort());
    }
}

async fn link(mut proxy: TcpStream, engine: String, shared: Arc<Mutex<Shared>>) {
    let mut engine = TcpStream::connect(engine).await.unwrap();
    let ((mut from_proxy, mut to_proxy), (mut from_engine, mut to_engine)) =
        (proxy.split(), engine.split());
    let opened = shared.lock().unwrap().forgotten;
    let replies = async {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(read @ 1..) = from_engine.read(&mut buffer).await {
            let is_forgotten = shared.lock().unwrap().forgotten > opened;
            if is_forgotten || exhausts(&shared, read) {
                std::future::pending::<()>().await;
            }
            if to_proxy.write_all(&buffer[..read]).await.is_err() {
                break;
            }
        }
    };
    tokio::select! {
        () = replies => {}
        _ = tokio::io::copy(&mut from_proxy, &mut to_engine) => {}
    }
}

fn exhausts(shared: &Mutex<Shared>, bytes: usize) -> bool {
    let mut shared = shared.lock().unwrap();
    let Some(left) = shared.allowance else { return false };
    shared.allowance = left.checked_sub(bytes);
    shared.allowance.is_none()
}
