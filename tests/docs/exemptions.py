"""The steps of the manual that no test here takes, and why."""

from support.docs import blocks

BUILD = "It builds. test_the_build_commands_exist checks its target."
CLOUD = "It needs a cloud account."
ENGINE = "It is for an engine that is not here."
OUTPUT = "It is sample output."

# A page, and words that only one of its commands or blocks has.
EXEMPT = {
    ("README.md", "make demo"): BUILD,
    ("README.md", "make test"): BUILD,
    ("docs/architecture.md", "DecodeQueue"): "It is a diagram.",
    ("docs/catalogs.md", "arn:aws:s3tables"): CLOUD,
    ("docs/check.md", '"steps"'): OUTPUT,
    ("docs/development.md", "export CONDA_PREFIX"): BUILD,
    ("docs/development.md", "cmake --preset"): BUILD,
    ("docs/install.md", "make package"): BUILD,
    ("docs/load.md", "INPUT..."): "It is a synopsis of the commands below it.",
    ("docs/performance.md", "# all of it"): BUILD,
    ("docs/performance.md", "BENCH="): BUILD,
    ("docs/readers.md", "connector.name"): ENGINE,
    ("docs/readers.md", "SELECT * FROM web.events"): ENGINE,
    ("docs/readers.md", "CREATE CATALOG INTEGRATION"): ENGINE,
    ("docs/readers.md", "icebergS3"): ENGINE,
    ("docs/run.md", "records/s"): OUTPUT,
    ("docs/select.md", "Scan shop.orders"): OUTPUT,
    ("docs/snowplow-on-aws.md", "aws iam"): CLOUD,
    ("docs/spark.md", "frazil.spark.load"): "tests/test_backfill.py runs it.",
    ("docs/storage.md", "access is denied"): OUTPUT,
}


def steps_with(page, words):
    return [step for block in blocks(page) for step in block.steps if words in step]


def exempt_steps(page):
    return {step for name, words in EXEMPT if name == page for step in steps_with(page, words)}
