"""What these commands decide before they reach a broker or a cluster."""

import json

import pytest

from tests.support.stack import free_port


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("run --replay --execute pods.json", "--replay refuses --execute"),
        ("run --replay", "--replay needs a FILE"),
        ("run pods.json", "only with --replay"),
        ("pause", "give --cluster NAME or --all"),
        ("resume --all --cluster prod", "not both"),
        ("pause --all --for 0s", "--for must be more than 0s"),
        ("forget prod/eu", "prod/eu"),
    ],
)
def test_a_misuse_is_named(streamer, arguments, problem):
    done = streamer.run(*arguments.split(), "--brokers", f"127.0.0.1:{free_port()}")
    assert done.returncode == 2
    assert problem in done.stderr


def test_topics_follows_the_settings(streamer, tmp_path):
    config = tmp_path / "settings.yaml"
    config.write_text("kafka: {createTopics: false, topics: {eventsPrefix: acme.state.}}")
    printed = json.loads(streamer.run("topics", "--cluster", "prod", "--config", config, "--output", "json").stdout)
    assert printed["topics"][0]["name"] == "acme.state.prod"
    assert [(acl["name"], acl["operations"]) for acl in printed["acls"] if acl["role"] == "informer"] == [
        ("acme.state.prod", ["Read", "Write", "DescribeConfigs"])
    ]

    config.write_text("kafka: {topics: {eventsPrefix: streamer.}}")
    assert "begins with the prefix streamer." in streamer.run("topics", "--config", config).stderr
