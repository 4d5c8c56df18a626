"""Advice for AWS's partitions beyond the usual one. A proxy plays their S3."""

import contextlib

import pytest

from support.proxy import answer
from support.stores import S3


@pytest.mark.parametrize(
    ("region", "partition"), [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")]
)
def test_a_denial_names_the_bucket_in_its_partition(frazil, region, partition):
    with contextlib.closing(S3()) as s3:
        s3.proxy.on("", answer(403, b"<Error><Code>AccessDenied</Code></Error>"))
        frazil.use(s3.lake(frazil.dir, {"s3.region": region}))
        failed = frazil.load(frazil.write("a.jsonl", [{"id": 1}]), "--table", "n.t", status=2)
        assert f" on arn:{partition}:s3:::{s3.bucket}" in failed.stderr
