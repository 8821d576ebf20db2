"""`streamer schema` prints the AsyncAPI document, or a record's JSON Schema."""

import json

import click

from streamer.cli.options import shared_options
from streamer.kafka.contract.asyncapi import asyncapi
from streamer.kafka.contract.schemas import NAMES, schema_of
from streamer.settings.loading import Configuration

ASYNCAPI = "asyncapi"


@click.command("schema")
@click.argument("name", type=click.Choice([ASYNCAPI, *NAMES], case_sensitive=False), default=ASYNCAPI)
@shared_options(logs=False)
def command(configuration: Configuration, name: str) -> None:
    """Print one record's JSON Schema or, by default, the AsyncAPI document of all topics and records.

    The topics have the names that the settings give them. No broker is asked.
    """
    document = asyncapi(configuration.settings.kafka.topics) if name == ASYNCAPI else schema_of(name)
    click.echo(json.dumps(document, indent=2))
