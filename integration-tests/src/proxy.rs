//! A stand-in for a wide-area link, which counts what crosses it and can be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Sub;
use std::sync::{Arc, Mutex};
use std::thread;

/// TCP payload, without the headers of TCP and IP.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes from clients.
    pub up: u64,
    pub down: u64,
    /// How many packets of up to 1,448 bytes that would take, without acknowledgements.
    pub packets: u64,
}

impl Sub for Traffic {
    type Output = Traffic;

    fn sub(self, earlier: Traffic) -> Traffic {
        Traffic { up: self.up - earlier.up, down: self.down - earlier.down, packets: self.packets - earlier.packets }
    }
}

#[derive(Default)]
struct State {
    is_cut: bool,
    connections: Vec<TcpStream>,
    traffic: Traffic,
}

/// Forwards from one loopback port to another.
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn to(target: u16) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&proxy.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { break };
                let mut locked = state.lock().unwrap();
                if !locked.is_cut
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", target))
                {
                    for (from, to, is_up) in [(&client, &server, true), (&server, &client, false)] {
                        let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                        thread::spawn(move || relay(from, to, is_up, &state));
                    }
                    locked.connections.push(client);
                }
            }
        });
        proxy
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn traffic(&self) -> Traffic {
        self.state.lock().unwrap().traffic
    }

    /// Breaks every connection, and hangs up on new ones.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = true;
        state.connections.drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }

    pub fn restore(&self) {
        self.state.lock().unwrap().is_cut = false;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, is_up: bool, state: &Mutex<State>) {
    to.set_nodelay(true).ok();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..count]).is_ok()
    {
        let traffic = &mut state.lock().unwrap().traffic;
        *(if is_up { &mut traffic.up } else { &mut traffic.down }) += count as u64;
        traffic.packets += count.div_ceil(1448) as u64;
    }
    to.shutdown(Shutdown::Both).ok();
}
