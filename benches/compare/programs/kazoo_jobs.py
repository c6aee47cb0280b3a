"""Reads the newest record of each job in a directory, pipelined: kazoo_jobs.py SERVERS PATH"""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
jobs = [f"{sys.argv[2]}/{name}" for name in client.get_children(sys.argv[2]) if name.endswith(".runs")]
listings = [(job, client.get_children_async(job)) for job in jobs]
records = [f"{job}/{max(name for name in names.get() if name != 'latest')}" for job, names in listings]
for record, data in [(record, client.get_async(record)) for record in records]:
    print(record, data.get()[0].decode())
client.stop()
