"""How results are shown to people: on a terminal, or as a page of HTML."""
