use std::time::Duration;

use keycase::live::link::{Address, Dialer, Reply};
use keycase::live::request::Verb;
use keycase::live::socket::Network;

use crate::support::{Server, on_every_build};

#[test]
fn an_error_in_a_pipeline_leaves_the_other_replies_readable() {
    on_every_build(|build| {
        let server = Server::start(build, &["rename-command SLOWLOG \"\""]);
        let network = Network::new(Duration::from_secs(10), None).unwrap();
        let mut link = network.dial(&Address::tcp("127.0.0.1", server.port)).unwrap();
        let replies = link.exchange(&[Verb::SlowlogGet.bare(), Verb::Pttl.with("absent")]).unwrap();
        assert_eq!((replies[0].error_code(), &replies[1]), (Some("ERR"), &Reply::Integer(-2)));
    });
}
