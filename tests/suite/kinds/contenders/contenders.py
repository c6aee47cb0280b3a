"""kazoo's locks, with no option set, and the hand-written ones. The orders on stdin are described in foreign.rs."""

import sys
import threading
import time
from pathlib import Path

from hand_written import SequenceLock, SiblingLock, SingleLock
from kazoo.client import KazooClient
from kazoo.recipe.lock import Lock, ReadLock, WriteLock

KINDS = {
    "kazoo-lock": Lock,
    "kazoo-write": WriteLock,
    "kazoo-read": ReadLock,
    "sequence": SequenceLock,
    "sibling": SiblingLock,
    "single": SingleLock,
}


def log(directory: Path, event: str) -> None:
    with directory.with_name("log").open("a") as file:
        file.write(event + "\n")


# When a test is over its directory goes, and nobody will ask for its lock again.
def on_error(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not FileNotFoundError:
        threading.__excepthook__(failure)


def obey(client: KazooClient, verb: str, kind: str, path: str, directory: Path) -> None:
    lock, wanted = KINDS[kind](client, path), directory / "wanted"
    if verb == "repeat":
        while wanted.exists():
            lock.acquire()
            log(directory, "+" + kind)
            time.sleep(0.002)
            log(directory, "-" + kind)
            lock.release()
    elif lock.acquire(blocking=verb == "hold"):
        (directory / "held").touch()
        while verb == "hold" and wanted.exists():
            time.sleep(0.01)
        lock.release()
    (directory / "done").touch()


def main() -> None:
    threading.excepthook = on_error
    client = KazooClient(sys.argv[1], timeout=40)
    client.start(timeout=60)
    for line in sys.stdin:
        verb, kind, path, directory = line.rstrip("\n").split(" ", 3)
        threading.Thread(target=obey, args=(client, verb, kind, path, Path(directory)), daemon=True).start()


if __name__ == "__main__":
    main()
