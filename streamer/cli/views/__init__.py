"""Formats results for people: on a terminal, or as a page of HTML."""
