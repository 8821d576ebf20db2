"""An event loop whose time jumps to the next timer, and on which one simulated process can be frozen."""

import asyncio
import contextvars
import selectors

EPOCH = 1_800_000_000
TICK = 1e-5  # Each turn of the loop takes this long, so that waiting for a moment by spinning ends.

current_process = contextvars.ContextVar("process", default=None)


def now():
    return EPOCH + asyncio.get_running_loop().time()


def later(seconds, callback, *arguments):
    """Outside any simulated process, so nothing can freeze it."""
    loop = asyncio.get_running_loop()
    asyncio.SelectorEventLoop.call_at(loop, loop.time() + seconds, callback, *arguments, context=contextvars.Context())


class _Jump(selectors.SelectSelector):
    time = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        self.time += timeout + TICK
        return []


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)

    def time(self):
        return self._jump.time

    def call_soon(self, callback, *args, context=None):
        return _Freezable(callback, args, context).schedule(super().call_soon)

    def call_at(self, when, callback, *args, context=None):
        return _Freezable(callback, args, context).schedule(super().call_at, when)


class _Freezable:
    def __init__(self, callback, args, context):
        self._callback, self._args, self.context = callback, args, context

    def schedule(self, call, *when):
        self._handle = call(*when, self, context=self.context)
        return self._handle

    def __call__(self):
        process = current_process.get()
        if process is not None and process.frozen:
            self.context = self.context or contextvars.copy_context()
            process.held_up.append(self)
        elif not self._handle.cancelled():
            self._callback(*self._args)
