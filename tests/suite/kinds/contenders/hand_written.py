"""The three locks that teams most often write themselves, on plain ZooKeeper calls."""

import posixpath
import threading

from kazoo.client import KazooClient
from kazoo.exceptions import NodeExistsError


def await_deletion(client: KazooClient, node: str) -> None:
    changed = threading.Event()
    if client.exists(node, watch=lambda _: changed.set()):
        changed.wait()


class SequenceLock:
    """Children lock_N of the path. Whole names are sorted, and the first holds."""

    def __init__(self, client: KazooClient, path: str) -> None:
        self.client, self.prefix, self.node = client, path + "/lock_", ""

    def queue(self, children: list[str]) -> list[str]:
        return sorted(children)

    def acquire(self, blocking: bool = True) -> bool:
        self.node = self.client.create(self.prefix, ephemeral=True, sequence=True, makepath=True)
        directory, name = posixpath.split(self.node)
        while True:
            queue = self.queue(self.client.get_children(directory))
            if queue[0] == name:
                return True
            if not blocking:
                self.release()
                return False
            await_deletion(self.client, posixpath.join(directory, queue[queue.index(name) - 1]))

    def release(self) -> None:
        self.client.delete(self.node)


class SiblingLock(SequenceLock):
    """Nodes NAME_lock_N under one root, for many names, in any letter case."""

    def __init__(self, client: KazooClient, path: str) -> None:
        super().__init__(client, path)
        self.prefix, self.name = path + "_lock_", posixpath.basename(path).lower()

    def queue(self, children: list[str]) -> list[str]:
        rivals = [child for child in children if "_lock_" in child and child.split("_lock_")[0].lower() == self.name]
        return sorted(rivals, key=lambda child: child[-10:])


class SingleLock:
    """Whoever creates the ephemeral node holds."""

    def __init__(self, client: KazooClient, path: str) -> None:
        self.client, self.path = client, path

    def acquire(self, blocking: bool = True) -> bool:
        while True:
            try:
                self.client.create(self.path, ephemeral=True, makepath=True)
                return True
            except NodeExistsError:
                if not blocking:
                    return False
                await_deletion(self.client, self.path)

    def release(self) -> None:
        self.client.delete(self.path)
