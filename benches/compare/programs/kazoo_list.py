"""Reads what `zklock list` reads of a directory of locks, pipelined: kazoo_list.py SERVERS PATH"""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
locks = [f"{sys.argv[2]}/{name}" for name in client.get_children(sys.argv[2])]
listings = [(lock, client.get_children_async(lock)) for lock in locks]
nodes = [f"{lock}/{name}" for lock, names in listings for name in names.get() if "-lock-" in name]
for node, data in [(node, client.get_async(node)) for node in nodes]:
    print(node, data.get()[0].decode())
client.stop()
