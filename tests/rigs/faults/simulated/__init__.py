"""The three roles against a fake cluster, under fake time. docs/safety-testing.md has the method."""
