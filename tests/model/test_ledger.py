import random

from streamer.model.ledger import Ledger, PackedLedger

KINDS = ("Pod", "Node", "Unheard")


def test_a_reader_and_the_writer_agree_on_every_change_and_tally():
    chance, writer, reader = random.Random(1), Ledger(), PackedLedger()
    keys = [f"{chance.choice(KINDS)}/shop/{number}".encode() for number in range(20_000)]  # More than its buckets.
    for _ in range(60_000):
        record = chance.choice(keys), chance.choice([None, b"", b"one", b"two"])
        assert reader.record(*record) == writer.record(*record)
    assert [reader.tally(kind) for kind in KINDS] == [writer.tally(kind) for kind in KINDS]
    assert reader.tally("Pod").count > 1000

    for key in keys:
        reader.record(key, None)
    assert reader.tally("Pod") == Ledger().tally("Pod")


def test_an_empty_key_disturbs_no_neighbour(monkeypatch):
    monkeypatch.setattr("streamer.model.ledger._BUCKETS", 1)
    for number in range(2000):  # One digest in 256 ends in a zero byte.
        writer, reader = Ledger(), PackedLedger()
        for record in ((b"Pod/shop/web", b"%d" % number), (b"", b"junk"), (b"", None), (b"Pod/shop/web", b"new")):
            assert reader.record(*record) == writer.record(*record)
        assert reader.tally("Pod") == writer.tally("Pod")
