"""The defence against server-side request forgery (SSRF).

Each host that a link names is resolved, and its IP addresses are checked against the network zone
of the document that held the link. So a public manifest cannot lead into a private network.
"""

import ipaddress
import socket
from enum import IntEnum

from tgir.settings import setting
from tgir.sources.remote.session import RemoteError

_IPV4_INSIDE = [ipaddress.ip_network(block) for block in ("64:ff9b::/96", "::ffff:0:0/96")]
# These clouds' metadata services are not link-local, so they must be named.
_METADATA = {"100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd20:ce::254"}


class NetworkZone(IntEnum):
    """How far into a network a link may lead. No link leads further than its own document lay."""

    PUBLIC = 0
    PRIVATE = 1
    ANY = 2
    """Even link-local and reserved addresses. Only an address that the user gave has this."""


def permitted(host: str, port: int, zone: NetworkZone) -> tuple[list[str], NetworkZone]:
    """Resolve a host, and return its IP addresses that lie within `zone`, and their links' zone.

    Connect to these and not to the name, which could resolve differently a second time.

    Raises:
        RemoteError: All of the host's addresses lie beyond the zone.
    """
    found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    is_named = host in setting("private_hosts").lower().replace(",", " ").split()
    limit = max(zone, NetworkZone.PRIVATE) if is_named else zone
    if not (usable := [ip for ip in dict.fromkeys(found) if _needed_for(ip) <= limit]):
        if limit == NetworkZone.PRIVATE or min(map(_needed_for, found)) == NetworkZone.ANY:
            raise RemoteError(f"{host} is a link-local or reserved address, which no link may name")
        raise RemoteError(
            f"{host} is a private address, and a public server named it. If it is yours, list it "
            "in TGIR_PRIVATE_HOSTS"
        )
    return usable, min(zone, NetworkZone.PRIVATE, *map(_needed_for, usable))


def _needed_for(text: str) -> NetworkZone:
    """Return the zone in which an IP address lies, also if IPv6 wraps an IPv4 address."""
    ip = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        is_wrapped = any(ip in block for block in _IPV4_INSIDE)
        ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if is_wrapped else ip.sixtofour or ip
    if ip.is_loopback:
        return NetworkZone.PRIVATE
    if ip.is_link_local or ip.is_multicast or ip.is_reserved or str(ip) in _METADATA:
        return NetworkZone.ANY
    is_site_local = isinstance(ip, ipaddress.IPv6Address) and ip.is_site_local
    return NetworkZone.PUBLIC if ip.is_global and not is_site_local else NetworkZone.PRIVATE
