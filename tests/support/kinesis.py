"""kinesalite as Kinesis. moto has the service too, but its shards split and merge wrongly.

stream = kinesis.new_stream(shards=2)
stream.put([{"id": 1}, b"raw bytes"])
frazil.write("p.sql", stream.pipeline())    # Into the table n.t.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from support.installs import node_package
from support.minio import ACCESS_KEY, REGION, SECRET_KEY, aws_client
from support.servers import shared_server
from support.waiting import wait_until

KINESALITE = "kinesalite@3.3.3"
# Its own command listens on every interface.
SERVE = """
const [, library, port] = process.argv;
const options = {createStreamMs: 0, updateStreamMs: 0, deleteStreamMs: 0, shardLimit: 10000};
require(library)(options).listen(Number(port), "127.0.0.1");
"""
KEYS = f"ACCESS KEY ID = '{ACCESS_KEY}', SECRET ACCESS KEY = '{SECRET_KEY}', REGION = '{REGION}'"


def shard_id(number: int) -> str:
    return f"shardId-{number:012}"


def encoded(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def aggregated(parts: Sequence[tuple[str, Any]]) -> bytes:
    """Keys and values, packed as the Kinesis Producer Library does."""

    def varint(number: int) -> bytes:
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    def field(number: int, data: bytes) -> bytes:
        return varint(number << 3 | 2) + varint(len(data)) + data

    keys = list(dict.fromkeys(key for key, _ in parts))
    body = b"".join(field(1, key.encode()) for key in keys)
    for key, value in parts:
        body += field(3, varint(1 << 3) + varint(keys.index(key)) + field(3, encoded(value)))
    return b"\xf3\x89\x9a\xc2" + body + hashlib.md5(body).digest()


class Kinesis:
    """What the `kinesis` fixture gives. `client` is boto3's."""

    def __init__(self) -> None:
        def launch(port: int, folder: Path) -> list[object]:
            node, modules = node_package(KINESALITE)
            return [node, "-e", SERVE, modules / "kinesalite", port]

        self.url = shared_server("kinesalite", launch)
        self.client = aws_client("kinesis", self.url)

    def new_stream(self, shards: int = 1) -> "Stream":
        stream = Stream(self, f"s{uuid.uuid4().hex[:12]}")
        stream.create(shards)
        return stream


class Stream:
    def __init__(self, kinesis: Kinesis, name: str) -> None:
        self.client, self.url, self.name = kinesis.client, kinesis.url, name

    def _describe(self) -> Any:
        return self.client.describe_stream(StreamName=self.name)["StreamDescription"]

    def _await_active(self) -> None:
        wait_until(lambda: self._describe()["StreamStatus"] == "ACTIVE", f"stream {self.name}")

    def _hash_keys(self, shard: int) -> tuple[int, int]:
        keys = self._describe()["Shards"][shard]["HashKeyRange"]
        return int(keys["StartingHashKey"]), int(keys["EndingHashKey"])

    def create(self, shards: int = 1) -> None:
        self.client.create_stream(StreamName=self.name, ShardCount=shards)
        self._await_active()

    def delete(self) -> None:
        self.client.delete_stream(StreamName=self.name)
        wait_until(lambda: self.name not in self.client.list_streams(Limit=10000)["StreamNames"])

    def put(self, values: Iterable[Any], key: str = "", shard: int | None = None) -> list[str]:
        """Sends bytes and text as they are, and anything else as JSON. Gives sequence numbers."""
        place = {} if shard is None else {"ExplicitHashKey": str(self._hash_keys(shard)[0])}
        records = [
            {"Data": data, "PartitionKey": key or hashlib.md5(data).hexdigest()} | place
            for data in map(encoded, values)
        ]
        numbers = []
        for start in range(0, len(records), 500):
            reply = self.client.put_records(StreamName=self.name, Records=records[start:][:500])
            numbers += [record["SequenceNumber"] for record in reply["Records"]]
        return numbers

    def split(self, shard: int) -> None:
        middle = str(sum(self._hash_keys(shard)) // 2)
        self.client.split_shard(
            StreamName=self.name, ShardToSplit=shard_id(shard), NewStartingHashKey=middle
        )
        self._await_active()

    def merge(self, shard: int, next_shard: int) -> None:
        self.client.merge_shards(
            StreamName=self.name,
            ShardToMerge=shard_id(shard),
            AdjacentShardToMerge=shard_id(next_shard),
        )
        self._await_active()

    def pipeline(
        self,
        source: str = "",
        format: str = "FORMAT JSON",
        sink: str = "COMMIT INTERVAL = '100ms'",
        columns: str = "",
        url: str = "",
    ) -> str:
        """Statements that sink the stream into n.t. `url` is that of a proxy."""
        return f"""
            CREATE CONNECTION aws TO AWS ({KEYS}, ENDPOINT = '{url or self.url}');
            CREATE SOURCE s {columns} FROM KINESIS CONNECTION aws
              (STREAM = '{self.name}'{source and ", "}{source}) {format};
            CREATE SINK out FROM s INTO ICEBERG (NAMESPACE 'n', TABLE 't') WITH ({sink});
        """
