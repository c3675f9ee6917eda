"""Network and namespace isolation, so that commands reach only the intended arm."""

import contextlib
import errno
import hashlib
import importlib.metadata
import os
import socket
from collections.abc import Iterable, Iterator

from simreal_ros.errors import SimrealError
from simreal_ros.graph.process import Process, Stage
from simreal_ros.share import share_path

PRIVATE_DOMAINS = range(215, 232)
"""Their ports lie above Linux's ephemeral range, and people rarely choose them."""
_KILTED_RCLPY = 9
_CYCLONE = (
    "<CycloneDDS><Domain><Discovery><ParticipantIndex>auto</ParticipantIndex>"
    "<MaxAutoParticipantIndex>63</MaxAutoParticipantIndex></Discovery></Domain></CycloneDDS>"
)
"""Without multicast, as on loopback, Cyclone allows ten processes by default. A pair with RViz has more."""


def dds_environment(*, network: bool) -> dict[str, str]:
    """The variables that keep DDS on this host, unless the user asked for the network."""
    if network:
        return {}
    if "fastrtps" not in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        humble = os.environ.get("ROS_DISTRO") == "humble"
        local = {"ROS_LOCALHOST_ONLY": "1"} if humble else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        # Cyclone reads each entry in turn, so the user's own settings come last and prevail.
        own = os.environ.get("CYCLONEDDS_URI", "").removeprefix(_CYCLONE).lstrip(",")
        return local | {"CYCLONEDDS_URI": ",".join(filter(None, [_CYCLONE, own]))}
    return {
        **dict.fromkeys(_profile_variables(), str(share_path("config", "loopback.xml"))),
        # Any other range, like the older switch, adds a transport that listens on every interface.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        # Jazzy warns of this one whenever it is set.
        **({"ROS_LOCALHOST_ONLY": "0"} if os.environ.get("ROS_LOCALHOST_ONLY") else {}),
    }


def _profile_variables() -> list[str]:
    """Kilted renamed the variable, and warns of the old name. Unless the release is known, set both."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
        if int(importlib.metadata.version("rclpy").partition(".")[0]) >= _KILTED_RCLPY:
            return ["FASTDDS_DEFAULT_PROFILES_FILE"]
    return ["FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"]


@contextlib.contextmanager
def private_domain() -> Iterator[None]:
    """Give this process and its children a loopback domain in which no other node runs."""
    before = os.environ.copy()
    for domain in PRIVATE_DOMAINS:
        # RTPS gives each domain 250 ports. Offset 5 is unused, so holding it reserves the domain;
        # from offset 10, each participant takes two.
        base = 7400 + 250 * domain
        with socket.socket(type=socket.SOCK_DGRAM) as reservation:
            try:
                reservation.bind(("127.0.0.1", base + 5))
                for port in range(base + 10, base + 74, 2):
                    with socket.socket(type=socket.SOCK_DGRAM) as probe:
                        probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            variables = dds_environment(network=False) | {"ROS_DOMAIN_ID": str(domain)}
            os.environ.update(variables)
            try:
                yield
            finally:
                for name in variables:
                    os.environ.pop(name, None)
                os.environ.update({name: before[name] for name in variables if name in before})
            return
    raise SimrealError("ROS domains 215 to 231 are all in use on this host. End another demo or test run.")


def claim_namespace(namespace: str) -> socket.socket:
    """Reserve a namespace for one backend, until the socket closes or its process dies.

    Two backends on the same topics would both obey: a policy meant for the twin would move the real arm.
    """
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0simreal_ros/{domain}/{hashlib.sha256(namespace.encode()).hexdigest()}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return claim  # Only Linux has such addresses.
        claim.close()
        raise SimrealError(
            f"An arm already runs in the namespace {namespace} of ROS domain {domain}, and would obey this "
            "one's commands. Stop it, or choose another namespace."
        ) from None
    return claim


def check_unclaimed(processes: Iterable[Process]) -> None:
    for process in processes:
        if process.stage is Stage.ARM:
            claim_namespace(process.namespace or "/").close()
