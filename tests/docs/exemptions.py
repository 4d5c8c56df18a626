"""The steps of the manual that no test here takes, and why."""

from support.docs import blocks

# Each key is a page, and words that only one of its commands or blocks has.

# The test or the make target that runs it. test_coverage.py checks that it exists.
RUN_ELSEWHERE = {
    ("README.md", "make demo"): "tests/test_examples.py::test_the_demo",  # All but the build.
    ("README.md", "make test"): "make test",
    ("docs/install.md", "make package"): "make test-package",
    ("docs/performance.md", "# all of it"): "make bench",
    ("docs/performance.md", "BENCH="): "make bench",
    ("docs/spark.md", "frazil.spark.load"): "tests/test_backfill.py::test_backfills",
}

CLOUD = "It needs a cloud account."
NOT_RUN = {
    ("docs/architecture.md", "DecodeQueue"): "It is a diagram.",
    ("docs/catalogs.md", "arn:aws:s3tables"): CLOUD,
    ("docs/development.md", "export CONDA_PREFIX"): "It only prepares the build below it.",
    ("docs/development.md", "cmake --preset"): "It is a second whole build. Its preset is checked.",
    ("docs/readers.md", "connector.name"): "It needs a Trino server, a download of over 700 MB.",
    ("docs/readers.md", "SELECT * FROM web.events"): CLOUD,
    ("docs/readers.md", "CREATE CATALOG INTEGRATION"): CLOUD,
    ("docs/snowplow-on-aws.md", "aws iam"): CLOUD,
}
EXEMPT = RUN_ELSEWHERE | NOT_RUN


def steps_with(page, words):
    return [step for block in blocks(page) for step in block.steps if words in step]


def exempt_steps(page):
    return {step for name, words in EXEMPT if name == page for step in steps_with(page, words)}
