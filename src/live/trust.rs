//! Decides which announced addresses may be dialled, since dialling sends the user's credentials.
//!
//! A hijacked server names its attacker as its primary, and through a tunnel an address means another machine.

use std::net::{IpAddr, Ipv4Addr};

use super::link::{Address, Dialer};
use super::target::Target;
use crate::evidence::Reading;
use crate::phrase::shell_word;

pub struct Trust<'a> {
    dialer: &'a dyn Dialer,
    target: &'a Target,
    /// The IP address of the host given.
    home: IpAddr,
    tunnelled: bool,
}

impl<'a> Trust<'a> {
    /// `peer` and `entry` are the far end of the first connection and what it said of itself.
    pub fn new(dialer: &'a dyn Dialer, target: &'a Target, peer: Option<IpAddr>, entry: &Reading) -> Self {
        let home = peer.map_or(Ipv4Addr::LOCALHOST.into(), |ip| ip.to_canonical());
        let own_port = target.address.port().is_none_or(|port| entry.number("tcp_port") == Some(port.into()));
        let process = entry.number("process_id").and_then(|id| u32::try_from(id).ok());
        let tunnelled = home.is_loopback() && !(own_port && process.is_some_and(|id| dialer.hosts_process(id)));
        Self { dialer, target, home, tunnelled }
    }

    /// Whether an announced address is the one that we came in by.
    pub fn is_entry(&self, announced: &Address, entry: &Reading) -> bool {
        let Address::Tcp { host, port } = announced else { return false };
        !self.tunnelled && entry.number("tcp_port") == Some((*port).into()) && host.parse() == Ok(self.home)
    }

    /// Where to dial for an announced address, or why not, with the option that would allow it.
    pub fn route(&self, announced: &Address) -> Result<Address, String> {
        let (true, Address::Tcp { host, port }) = (self.target.discover, announced) else {
            return Err("--no-discover is set".into());
        };
        if let Some((_, local)) = self.target.mapped.iter().find(|(remote, _)| remote == announced) {
            return Ok(local.clone());
        }
        if self.target.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) {
            return Ok(announced.clone());
        }
        if self.tunnelled {
            let local = if *port < 55536 { port + 10000 } else { port - 10000 };
            return Err(format!(
                "you are connected through a tunnel, so open a forward to it (ssh -L {}) and add --map {}",
                shell_word(&format!("{local}:{announced}")),
                shell_word(&format!("{announced}=127.0.0.1:{local}")),
            ));
        }
        if self.is_host_given(host) || self.is_in_verified_domain(host) {
            return Ok(announced.clone());
        }
        let ips: Vec<_> = self.dialer.resolve(host).iter().map(IpAddr::to_canonical).collect();
        match (ips.first(), &self.target.address) {
            (None, _) => Err("its name does not resolve here; name a way to it with --map".into()),
            // Another machine's loopback address is that machine, not ours.
            (Some(ip), Address::Tcp { host, .. }) if ip.is_loopback() && !self.home.is_loopback() => {
                Ok(Address::tcp(host, *port))
            }
            _ if ips.iter().all(|&ip| self.is_near(ip)) => {
                self.dialer.pin(host, &ips);
                Ok(announced.clone())
            }
            _ => Err(format!(
                "it is outside the private network of the host you gave; if it is yours, add --allow-host {}",
                shell_word(host)
            )),
        }
    }

    fn is_host_given(&self, announced: &str) -> bool {
        matches!(&self.target.address, Address::Tcp { host, .. } if host.eq_ignore_ascii_case(announced))
    }

    fn is_in_verified_domain(&self, announced: &str) -> bool {
        let name = self.target.verified_name.as_ref().filter(|name| name.parse::<IpAddr>().is_err());
        let domain = name.and_then(|name| name.split_once('.')).map(|(_, domain)| domain.to_lowercase());
        domain.is_some_and(|domain| domain.contains('.') && announced.to_lowercase().ends_with(&format!(".{domain}")))
    }

    fn is_near(&self, ip: IpAddr) -> bool {
        if ip == self.home || (ip.is_loopback() && self.home.is_loopback()) {
            return true;
        }
        let Some(network) = private_network(ip) else { return false };
        let home = if self.home.is_loopback() { self.dialer.own_address_towards(ip) } else { Some(self.home) };
        home.and_then(private_network) == Some(network)
    }
}

/// The private block that an address lies in. Link-local addresses, which hold metadata services, are in none.
fn private_network(ip: IpAddr) -> Option<u128> {
    match ip {
        IpAddr::V4(ip) => match ip.octets() {
            [100, 100, 100, 200] => None,
            [first @ 10, ..] | [first @ 172, 16..32, ..] | [first @ 192, 168, ..] | [first @ 100, 64..128, ..] => {
                Some(first.into())
            }
            _ => None,
        },
        IpAddr::V6(ip) => ip.is_unique_local().then(|| ip.to_bits() >> 80),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::evidence::Moment;
    use crate::live::link::{Link, LinkError};

    /// A machine at 192.168.1.2 that dials nothing.
    struct Unplugged;

    impl Dialer for Unplugged {
        fn dial(&self, _: &Address) -> Result<Box<dyn Link>, LinkError> {
            Err(LinkError::Refused)
        }
        fn resolve(&self, host: &str) -> Vec<IpAddr> {
            vec![host.parse().unwrap_or([203, 0, 113, 7].into())]
        }
        fn own_address_towards(&self, _: IpAddr) -> Option<IpAddr> {
            Some([192, 168, 1, 2].into())
        }
        fn now(&self) -> Moment {
            Moment::EARLIEST
        }
        fn wait(&self, _: Duration) {}
    }

    fn route(target: &Target, announced: &str) -> Result<String, String> {
        let mut entry = Reading::default();
        entry.absorb_info("tcp_port:6379\nprocess_id:70");
        let Address::Tcp { host, .. } = &target.address else { unreachable!() };
        let trust = Trust::new(&Unplugged, target, Unplugged.resolve(host).pop(), &entry);
        trust.route(&Address::parse(announced).unwrap()).map(|address| address.to_string())
    }

    fn given(address: &str) -> Target {
        Target::at(Address::parse(address).unwrap())
    }

    #[test]
    fn credentials_stay_within_the_private_network_of_the_host_given() {
        assert!(route(&given("10.0.0.5:6379"), "10.9.0.6:6379").is_ok());
        for stranger in ["203.0.113.9:6379", "192.168.0.1:6379", "169.254.0.9:80", "evil.example:6379"] {
            assert!(route(&given("10.0.0.5:6379"), stranger).unwrap_err().contains("--allow-host"), "{stranger}");
        }
    }

    #[test]
    fn a_server_on_this_machine_has_this_machines_network() {
        assert!(route(&given("127.0.0.1:6379"), "192.168.1.9:6379").is_ok());
        assert!(route(&given("127.0.0.1:6379"), "10.0.0.6:6379").is_err());
    }

    #[test]
    fn a_remote_servers_loopback_is_not_ours() {
        assert_eq!(route(&given("10.0.0.5:6379"), "127.0.0.1:6380").unwrap(), "10.0.0.5:6380");
    }

    #[test]
    fn a_domain_counts_only_under_verified_tls() {
        let mut target = given("a.cache.example.com:6379");
        assert!(route(&given("10.0.0.5:6379"), "b.cache.example.com:6379").is_err());
        target.address = Address::tcp("10.0.0.5", 6379);
        target.verified_name = Some("a.cache.example.com".into());
        assert!(route(&target, "b.cache.example.com:6379").is_ok());
        assert!(route(&target, "b.evilcache.example.com:6379").is_err());
    }

    #[test]
    fn behind_a_tunnel_only_mapped_addresses_are_followed() {
        let mut target = given("127.0.0.1:7000");
        assert!(route(&target, "127.0.0.1:6380").unwrap_err().contains("--map 127.0.0.1:6380=127.0.0.1:16380"));
        target.mapped.push((Address::tcp("127.0.0.1", 6380), Address::tcp("127.0.0.1", 7001)));
        assert_eq!(route(&target, "127.0.0.1:6380").unwrap(), "127.0.0.1:7001");
    }
}
