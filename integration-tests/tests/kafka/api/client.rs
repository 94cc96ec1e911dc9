//! An HTTP/1.0 client, which sends exactly the headers that it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use isoline_integration_tests::{Process, wait_for};
use serde_json::Value;

pub struct Served {
    pub process: Process,
    pub address: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

pub struct Stream(BufReader<TcpStream>);

#[derive(Debug, Default, PartialEq)]
pub struct Message {
    pub id: String,
    pub kind: String,
    pub data: Value,
}

impl Served {
    pub fn start(command: &mut Command) -> Served {
        let mut process = Process::spawn(command.args(["--listen", "127.0.0.1:0"]));
        process.wait_for_log("http://127.0.0.1:");
        let address = wait_for("the whole address", || {
            let log = process.stderr();
            Ok(log.split_once("http://").and_then(|(_, rest)| rest.split_once('/')).ok_or(log.clone())?.0.to_owned())
        });
        Served { process, address }
    }

    /// `route` is a method and a path, which is under `/api/v1/` unless it starts with a slash.
    pub fn call(&self, route: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        let (mut reply, mut rest) = self.open(route, headers, body.as_ref());
        rest.read_to_string(&mut reply.body).unwrap();
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), &[], "").ok()
    }

    /// Asks until the answer is one that `is_awaited`.
    #[track_caller]
    pub fn get_when(&self, path: &str, is_awaited: impl Fn(&Value) -> bool) -> Value {
        wait_for(path, || {
            let reply = self.call(&format!("GET {path}"), &[], "");
            (reply.status == 200).then(|| reply.ok()).filter(&is_awaited).ok_or(reply.body)
        })
    }

    #[track_caller]
    pub fn stream(&self, query: &str, headers: &[&str]) -> Stream {
        let (reply, rest) = self.open(&format!("GET events/stream{query}"), headers, b"");
        assert!(reply.status == 200 && reply.head.contains("content-type: text/event-stream"), "{reply:?}");
        Stream(rest)
    }

    fn open(&self, route: &str, headers: &[&str], body: &[u8]) -> (Reply, BufReader<TcpStream>) {
        let (method, path) = route.split_once(' ').unwrap();
        let root = if path.starts_with('/') { "" } else { "/api/v1/" };
        let mut request = format!("{method} {root}{path} HTTP/1.0\r\nContent-Length: {}\r\n", body.len());
        let host = format!("Host: {}", self.address);
        let host = Some(&*host).filter(|_| !headers.iter().any(|header| header.starts_with("Host:")));
        request.extend(headers.iter().copied().chain(host).chain([""]).flat_map(|line| [line, "\r\n"]));
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        socket.write_all(&[request.as_bytes(), body].concat()).unwrap();
        let mut rest = BufReader::new(socket);
        let head = paragraph(&mut rest).join("\n").to_lowercase();
        (Reply { status: head[9..12].parse().unwrap(), head, body: String::new() }, rest)
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    /// Returns the first error.
    #[track_caller]
    pub fn refuses(&self, status: u16, phrase: &str) -> Value {
        assert!(self.status == status && self.head.contains("content-type: application/json"), "{self:?}");
        let error = serde_json::from_str::<Value>(&self.body).unwrap()["errors"][0].take();
        assert!(error["message"].as_str().unwrap().contains(phrase), "{self:?}");
        error
    }
}

impl Stream {
    /// The next message that has data.
    pub fn read(&mut self) -> Message {
        // Keep-alives would hold off the socket's timeout for ever.
        for _ in 0..20 {
            let mut message = Message::default();
            for line in paragraph(&mut self.0) {
                match line.split_once(": ") {
                    Some(("id", id)) => message.id = id.into(),
                    Some(("event", kind)) => message.kind = kind.into(),
                    Some(("data", data)) => message.data = serde_json::from_str(data).unwrap(),
                    _ => {}
                }
            }
            if !message.data.is_null() {
                return message;
            }
        }
        panic!("the stream has no more messages");
    }

    pub fn read_until(&mut self, is_awaited: impl Fn(&Value) -> bool) -> Message {
        std::iter::repeat_with(|| self.read()).take(100).find(|it| is_awaited(&it.data)).expect("it is never sent")
    }
}

fn paragraph(reader: &mut impl BufRead) -> Vec<String> {
    reader.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}
