"""Hosts in network namespaces of their own, joined by a bridge that can cut them off."""

import ctypes
import os
import re
import select
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from support import skip

CLONE_NEWNET = 0x40000000


def ip(*words):
    subprocess.run(["ip", *words], check=True)


class Network(ExitStack):
    """Nothing in it has a route to the machine's own network."""

    def __init__(self, count):
        super().__init__()
        if os.geteuid() != 0 or not shutil.which("ip"):
            skip("it needs root and iproute2, for network namespaces")
        self.hub, *self.hosts = (f"forebay-{os.getpid()}-{it}" for it in ["hub", *range(count)])
        self.addresses = [f"10.77.0.{host + 1}" for host in range(count)]
        self.cut_off, self.has_fetched_tables = set(), False

    def __enter__(self):
        with ExitStack() as made:
            for name in [self.hub, *self.hosts]:
                ip("netns", "add", name)
                made.callback(ip, "netns", "delete", name)
            ip("-n", self.hub, "link", "add", "hub", "up", "type", "bridge")
            for host, (name, address) in enumerate(zip(self.hosts, self.addresses, strict=True)):
                pair = ["type", "veth", "peer", "name", "wire", "netns", name]
                ip("-n", self.hub, "link", "add", f"port{host}", "up", "master", "hub", *pair)
                ip("-n", name, "address", "add", f"{address}/24", "dev", "wire")
                for link in ("wire", "lo"):
                    ip("-n", name, "link", "set", link, "up")
            self.push(made.pop_all())
        return self

    def on(self, host):
        """What to put before a command."""
        return ["ip", "netns", "exec", self.hosts[host]]

    def cut(self, host):
        """Its packets are dropped in silence, and so are its calls to relayed servers."""
        self.cut_off.add(host)
        ip("-n", self.hub, "link", "set", f"port{host}", "nomaster")

    def part(self, host, other):
        """These two no longer hear each other, though each hears the rest."""
        for port in (host, other):
            isolated = ["type", "bridge_slave", "isolated", "on"]
            ip("-n", self.hub, "link", "set", f"port{port}", *isolated)

    def heal(self):
        self.cut_off.clear()
        for host in range(len(self.hosts)):
            for master in (["nomaster"], ["master", "hub"]):
                ip("-n", self.hub, "link", "set", f"port{host}", *master)

    def relay(self, port):
        """Gives each host the server that has this port on the machine's loopback, on its own."""
        for host, name in enumerate(self.hosts):
            # A thread that has entered a namespace is of no other use.
            with ThreadPoolExecutor(1) as thread:
                server = self.enter_context(thread.submit(listen_in, name, port).result())
            self.callback(server.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=self.serve, args=(host, server, port), daemon=True).start()

    def serve(self, host, server, port):
        with suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.socket()
                if host in self.cut_off or far.connect_ex(("127.0.0.1", port)) != 0:
                    near.close()
                    far.close()
                    continue
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.pipe, args=(near, far), daemon=True).start()

    def pipe(self, near, far):
        with near, far, suppress(OSError):
            while True:
                [ready, *_], _, _ = select.select([near, far], [], [])
                data = ready.recv(1 << 16)
                if not data:
                    return
                if re.match(rb"GET \S+/store/tables/", data):
                    self.has_fetched_tables = True
                (far if ready is near else near).sendall(data)


def listen_in(namespace, port):
    with open(f"/run/netns/{namespace}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0
    return socket.create_server(("127.0.0.1", port))
