"""Runs commands in one process that may not reach past loopback, and writes down how each ended and what listened."""

import json
import shlex
import sys
from pathlib import Path

import psutil

LOCAL = ("127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost")
record = {"statuses": [], "reached": [], "listening": []}


def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in LOCAL:
            record["reached"].append(address[0])
            raise OSError("no network")


sys.addaudithook(refuse_the_network)
from medcode_spark.cli.main import main  # noqa: E402

for line in json.loads(sys.argv[1]):
    try:
        main(shlex.split(line))
        record["statuses"].append(0)
    except SystemExit as stop:
        record["statuses"].append(stop.code)
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        sockets = process.net_connections() if process.status() != psutil.STATUS_ZOMBIE else ()
        record["listening"] += [one.laddr.ip for one in sockets if one.status == "LISTEN" and one.laddr.ip not in LOCAL]
        record["reached"] += [one.raddr.ip for one in sockets if one.raddr and one.raddr.ip not in LOCAL]
Path(sys.argv[2]).write_text(json.dumps(record))
