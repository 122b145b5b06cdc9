"""Network namespaces with no route out, as stand-ins for machines. They need Linux and root."""

import ipaddress
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

INTERFACE = "wire"
_LISTENING, _UNCONNECTED = "0A", "07"  # states in the kernel's tables of TCP and UDP sockets


def available():
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    return tools and subprocess.run(["unshare", "--net", "--uts", "true"], capture_output=True).returncode == 0


class Machine:
    """Its name is its address, so that whatever listens on its own name does so beyond loopback."""

    def __init__(self, holder, address):
        self.pid, self.address = holder.pid, address
        self.prefix = ["nsenter", f"--target={self.pid}", "--net", "--uts"]
        self._tables = Path(f"/proc/{self.pid}/net")

    def run(self, *command):
        subprocess.run([*self.prefix, *command], check=True)

    def listeners(self):
        found = set()
        for table, state in [("tcp", _LISTENING), ("tcp6", _LISTENING), ("udp", _UNCONNECTED), ("udp6", _UNCONNECTED)]:
            rows = (line.split() for line in self._lines(table)[1:])
            found |= {_address(row[1]) for row in rows if row[3] == state}
        return found

    @contextmanager
    def watching_listeners(self):
        """Yields the set of every address and port that is seen to listen."""
        seen, ended = set(), threading.Event()

        def watch():
            while not ended.wait(0.2):
                seen.update(self.listeners())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield seen
        finally:
            ended.set()
            watcher.join()

    def calls_out(self):
        """The kernel counts each connection, datagram and name look-up for which it has no route."""
        names, values = (line.split() for line in self._lines("snmp")[:2])
        return int(values[names.index("OutNoRoutes")]) + int(
            dict(map(str.split, self._lines("snmp6"))).get("Ip6OutNoRoutes", 0)
        )

    def _lines(self, table):
        path = self._tables / table
        return path.read_text().splitlines() if path.exists() else []  # a kernel may lack IPv6


@contextmanager
def two_machines():
    """Joined by a wire, and to nothing else."""
    with _machine("10.77.0.1") as first, _machine("10.77.0.2") as second:
        first.run("ip", "link", "add", INTERFACE, "type", "veth", "peer", "name", INTERFACE, "netns", str(second.pid))
        for machine in (first, second):
            machine.run("ip", "address", "add", f"{machine.address}/24", "dev", INTERFACE)
            machine.run("ip", "link", "set", INTERFACE, "up")
        yield first, second


@contextmanager
def _machine(address):
    hold = f"ip link set lo up && hostname {address} && echo ready && read _"
    command = ["unshare", "--net", "--uts", "sh", "-c", hold]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "ready\n"
        yield Machine(holder, address)


def _address(text):
    host, port = text.split(":")
    words = (int(host[start : start + 8], 16).to_bytes(4, sys.byteorder) for start in range(0, len(host), 8))
    address = ipaddress.ip_address(b"".join(words))
    return getattr(address, "ipv4_mapped", None) or address, int(port, 16)
