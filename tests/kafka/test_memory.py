from streamer.kafka.log import Message
from streamer.kafka.memory import CLEAN_EVERY, MemoryLog
from streamer.kafka.reading import read_back, read_latest
from streamer.kafka.topics import HISTORY, Topic

STATE, HISTORIC = Topic("state", compacted=True), Topic("history", compacted=False)


async def stored(log, topic):
    return sum([len(batch.entries) async for batch in read_back(log, topic.name)])


async def test_churn_does_not_grow_a_compacted_topic():
    log = MemoryLog()
    await log.ensure(STATE)
    await log.write(STATE.name, [Message(b"stays", b"1")])
    for number in range(5 * CLEAN_EVERY):
        await log.write(STATE.name, [Message(b"%d" % number, b""), Message(b"%d" % number, None)])
    assert await stored(log, STATE) <= CLEAN_EVERY + 2
    assert list(await read_latest(log, STATE.name)) == [b"stays"]


async def test_a_reader_that_is_behind_misses_no_deletion():
    log = MemoryLog()
    await log.ensure(STATE)
    reader = log.reader()
    reader.seek(STATE.name, 0)
    await log.write(STATE.name, [Message(b"key", b"1")])
    await reader.poll(0.1)
    await log.write(STATE.name, [Message(b"key", None)])
    log.clean(STATE.name)
    [batch] = await reader.poll(0.1)
    assert [(entry.key, entry.value) for entry in batch.entries] == [(b"key", None)]


async def test_history_is_kept_for_as_long_as_the_caps_need_it():
    now = 0
    log = MemoryLog(lambda: now)
    await log.ensure(HISTORIC)
    for now in (0, 2, HISTORY + 1):
        await log.write(HISTORIC.name, [Message(b"%d" % now, b"")])
    log.clean(HISTORIC.name)
    assert list(await read_latest(log, HISTORIC.name)) == [b"2", b"%d" % now]
