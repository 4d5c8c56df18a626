"""The inputs that the manual's examples take for granted, and ways to load them."""

from support.inputs import json_lines

EVENTS = [{"id": 1, "page": "/"}, {"id": 2, "page": "/cart"}]
LOCAL_LAKE = (
    "CREATE CONNECTION lake TO ICEBERG CATALOG (CATALOG TYPE 'SQL', WAREHOUSE 'warehouse');"
)


def values(lake, table, *columns):
    return sorted(tuple(row[column] for column in columns) for row in lake.rows(table))


def load(frazil, table, records, *flags):
    frazil.load("-", "--table", table, *flags, input=json_lines(records))


def run_once(frazil, *statements):
    frazil.run("run", frazil.write("pipeline.sql", "\n".join(statements)), "--once")


def file_source(frazil, name, records):
    frazil.write(f"{name}.jsonl", records)
    return f"CREATE SOURCE {name} FROM FILES ('{name}.jsonl') FORMAT JSON;"


def topic_with(kafka, messages, **message):
    topic = kafka.new_topic()
    kafka.produce(topic, messages, **message)
    return topic
