"""Reads the audit log as an operator does."""

import json


async def audited(daemon, *filters):
    """The records, newest first."""
    listed = await daemon.cli("audit", "--json", *filters)
    assert listed.code == 0, listed.err
    return [json.loads(line) for line in listed.out.splitlines()]


def traffic_of(record, site):
    (traffic,) = (each for each in record["traffic"] if (each["host"], each["port"]) == (site.name, site.port))
    return traffic
