//! Stands before a real server and changes its answers, to pose as a service that cannot be run here.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use keycase::live::link::Reply;
use redis::Parser;

use crate::support::Server;

/// Returns its port. `answer` gets each command's words, joined by spaces, and a way to ask the real server.
pub fn before(
    server: &Server,
    answer: impl Fn(&str, &mut dyn FnMut() -> Reply) -> Reply + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, backend) = (listener.local_addr().unwrap().port(), server.port);
    let serve = Arc::new(move |client: TcpStream| -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", backend))?;
        let (mut requests, mut replies) = (Parser::new(), Parser::new());
        client.set_nodelay(true)?;
        while let Ok(request) = requests.parse_value(&client).map(Reply::from) {
            let words: Vec<_> = request.items().iter().filter_map(Reply::text).collect();
            let mut real = || {
                let _ = (&server).write_all(&encoded(&request));
                replies.parse_value(&server).map_or(Reply::Nil, Reply::from)
            };
            (&client).write_all(&encoded(&answer(&words.join(" "), &mut real)))?;
        }
        Ok(())
    });
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
    port
}

pub fn bulk(text: &str) -> Reply {
    Reply::Bytes(text.into())
}

pub fn error(line: &str) -> Reply {
    Reply::Error(line.into())
}

pub fn text(reply: Reply) -> String {
    reply.text().unwrap_or_default().into()
}

fn encoded(reply: &Reply) -> Vec<u8> {
    match reply {
        Reply::Nil => b"$-1\r\n".into(),
        Reply::Integer(number) => format!(":{number}\r\n").into(),
        Reply::Error(line) => format!("-{line}\r\n").into(),
        Reply::Bytes(bytes) => [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat(),
        Reply::List(items) => format!("*{}\r\n", items.len()).bytes().chain(items.iter().flat_map(encoded)).collect(),
    }
}
