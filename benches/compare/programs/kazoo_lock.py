"""Runs a command under kazoo's Lock: kazoo_lock.py SERVERS PATH COMMAND..."""

import subprocess
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1], timeout=40)
client.start(60)
with client.Lock(sys.argv[2]):
    status = subprocess.call(sys.argv[3:])
client.stop()
sys.exit(status)
