"""The shipped documents, used as a consumer would use them."""

import json
from datetime import datetime

from cloudevents.core.bindings.kafka import KafkaMessage, from_binary_event
from jsonschema import Draft7Validator, FormatChecker

from tests.support import ROOT

SCHEMAS = ROOT / "config" / "schemas"
FORMATS = FormatChecker(())
FORMATS.checks("date-time", ValueError)(lambda text: not isinstance(text, str) or datetime.fromisoformat(text).tzinfo)


def shipped(name):
    return json.loads((SCHEMAS / f"{name}.json").read_text())


def validate(key, headers, data):
    """Check a record against its own schema and against the AsyncAPI document."""
    name, document = headers["ce_type"].split(".")[2], shipped("asyncapi")
    schema, message = shipped(name), document["components"]["messages"][name]
    payload = message["payload"]
    if name == "object":
        kind = key.partition("/")[0]
        schema, payload = schema | {"$ref": f"#/definitions/{kind}"}, {"$ref": f"#/components/schemas/{kind}"}
    Draft7Validator(message["headers"]).validate(headers)
    Draft7Validator(schema, format_checker=FORMATS).validate(data)
    Draft7Validator({"components": document["components"], **payload}, format_checker=FORMATS).validate(data)


def events(broker, topic):
    """The topic through confluent-kafka and the CloudEvents SDK, each record checked against the shipped schemas."""
    found = []
    for record in broker.read(topic):
        if record.value is not None:
            headers = {name: value.encode() for name, value in record.headers.items()}
            found.append(from_binary_event(KafkaMessage(headers, record.key, record.value)))
            validate(record.key, record.headers, found[-1].get_data())
    return found
