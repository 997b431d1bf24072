//! The addresses to listen on and to probe, which depend on whether this pod's network is IPv4 or IPv6.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::protocol::POD_IP_VARIABLE;

pub fn is_ipv6() -> bool {
    std::env::var(POD_IP_VARIABLE).is_ok_and(|address| address.parse::<Ipv6Addr>().is_ok())
}

pub fn every_address() -> IpAddr {
    if is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() }
}

/// Python's servers take no IPv4 connection on `::`.
pub fn loopback(port: u16) -> SocketAddr {
    if is_ipv6() { (Ipv6Addr::LOCALHOST, port).into() } else { (Ipv4Addr::LOCALHOST, port).into() }
}

/// In an IPv6 pod, `0.0.0.0` stands for `::`.
pub fn reachable(listen: SocketAddr) -> SocketAddr {
    if listen.ip() == Ipv4Addr::UNSPECIFIED {
        (every_address(), listen.port()).into()
    } else {
        listen
    }
}
