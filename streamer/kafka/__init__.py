"""The log: its protocol, on a broker and in memory; topics, CloudEvents and security."""
