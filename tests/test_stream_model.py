"""Seeded random sequences of stream operations, checked against a model of the rules in `streams/states.rs`.

Each element that the host offers is a new number, so a transfer that is lost, repeated or misplaced shows.
"""

import collections
import copy
import dataclasses
import itertools
import random
import threading
import time
from concurrent.futures import Future

import ipupy as ipu
import numpy as np
import pytest
from helpers import Rig

PROGRAMS = {
    "in": ["in"],
    "out": ["out"],
    "echo": ["in", "out"],
    "twice": ["in", "out", "in", "out"],
    "abort": ["in", "abort"],
}
PATIENCE = 30
# Unlike a timeout of 0, this counts as a wait, which a failed run ends.
MOMENT = 1e-6


class PlannedError(Exception):
    """What a callback or a feed raises. Its number tells which did."""


class ExpectedError(Exception):
    """The model's prediction of an error: its type, a part of its message, and the number of its cause."""

    def __init__(self, kind, text, cause=None):
        self.kind, self.text, self.cause = kind, text, cause


class WouldWaitError(Exception):
    """The operation would rightly wait for another thread, so the test leaves it out."""


@dataclasses.dataclass(eq=False)
class Array:
    rows: list  # [transfer][replica]
    next: list  # by replica


@dataclasses.dataclass(eq=False)
class Callback:
    number: int
    replicas: range
    failing_calls: set
    calls: int = 0

    def call(self):
        """The numbers that this call gives to its replicas."""
        self.calls += 1
        if self.calls in self.failing_calls:
            raise ExpectedError(ipu.StreamError, "callback", self.number)
        return [self.number * 10_000 + self.calls * 10 + replica for replica in self.replicas]


@dataclasses.dataclass(eq=False)
class Opening:
    number: int
    replicas: range
    ended_runs: int
    failed_runs: int
    state: str = "open"
    failed_at: int = 0
    # Only a feed has transfers of its own.
    transfers: list | None = None
    sent: int = 0
    pulled: int = 0
    fails_at_end: bool = False


class Stream:
    def __init__(self, replicas, depth):
        self.depth, self.all = depth, range(replicas)
        self.connections = [None] * replicas
        self.rings = [[] for _ in self.all]
        self.fetched = [None] * replicas
        self.openings = []
        self.failures = 0

    def queue(self, replicas):
        return [
            each for each in self.openings if each.state != "closed" and set(each.replicas) & set(replicas)
        ]

    def connect(self, replicas, connection):
        if connection != "ring":
            for opening in self.queue(replicas):
                opening.state = "closed"
        if replicas == self.all:
            self.fetched = [None for _ in self.all]
        for replica, old in enumerate(self.connections):
            if replica in replicas:
                self.connections[replica] = connection
            elif isinstance(old, Callback) and len(old.replicas) > 1:
                self.connections[replica] = None

    def open(self, opening):
        for earlier in self.queue(opening.replicas):
            if earlier.state == "open" and None in (earlier.transfers, opening.transfers):
                raise ExpectedError(ipu.StreamError, "open already")
        self.openings.append(opening)
        self.connect(opening.replicas, "ring")

    def fail(self, opening):
        if opening.state == "open":
            self.failures += 1
            opening.state, opening.failed_at = "failed", self.failures

    def has_room(self, opening):
        is_first = self.queue(opening.replicas)[0] is opening
        return is_first and all(len(self.rings[replica]) < self.depth for replica in opening.replicas)

    def push(self, replicas, values):
        for replica, value in zip(replicas, values, strict=True):
            self.rings[replica].append(value)

    def run_feeds(self):
        while (queue := self.queue(self.all)) and queue[0].state == "open" and queue[0].transfers is not None:
            feed = queue[0]
            feed.pulled = min(feed.sent + 1, len(feed.transfers))
            if feed.sent < len(feed.transfers):
                if not self.has_room(feed):
                    return
                self.push(self.all, feed.transfers[feed.sent])
                feed.sent += 1
            elif feed.fails_at_end:
                self.fail(feed)
            else:
                feed.state = "closed"

    def wait(self, replicas, blocked_at):
        """A Copy waits for these replicas' rings. One that holds `blocked_at` transfers blocks it."""
        blocked = [replica for replica in replicas if len(self.rings[replica]) == blocked_at]
        firsts = {replica: next(iter(self.queue([replica])), None) for replica in replicas}
        failed = [first for first in firsts.values() if first and first.state == "failed"]
        if failed:
            earliest = min(failed, key=lambda opening: opening.failed_at)
            earliest.state = "closed"
            raise ExpectedError(ipu.StreamError, "source", earliest.number)
        for replica, first in firsts.items():
            if first is None:
                raise ExpectedError(ipu.StreamError, "is closed")
            if replica in blocked and any(
                len(self.rings[r]) == self.depth - blocked_at for r in first.replicas
            ):
                raise ExpectedError(ipu.StreamError, "full for one replica and empty for another")
        if blocked:
            raise WouldWaitError

    def copy_in(self):
        self.run_feeds()
        holds = [self.fetched[r] is not None or bool(self.rings[r]) for r in self.all]
        first = self.connections[0]
        if isinstance(first, Callback) and len(first.replicas) > 1 and len(set(holds)) > 1:
            raise ExpectedError(ipu.StreamError, "only some replicas")
        self.wait([r for r in self.all if self.connections[r] == "ring" and not holds[r]], blocked_at=0)
        for replica, connection in enumerate(self.connections):
            if isinstance(connection, Callback) and not holds[replica] and connection.replicas[0] == replica:
                for served, value in zip(connection.replicas, connection.call(), strict=True):
                    self.fetched[served] = value
        return [self.take(replica) for replica in self.all]

    def take(self, replica):
        if (value := self.fetched[replica]) is not None:
            self.fetched[replica] = None
            return value
        if self.rings[replica]:
            return self.rings[replica].pop(0)
        return self.next_row(replica)[replica]

    def next_row(self, replica):
        array = self.connections[replica]
        array.next[replica] += 1
        return array.rows[(array.next[replica] - 1) % len(array.rows)]

    def copy_out(self, values, received):
        self.wait([r for r in self.all if self.connections[r] == "ring"], blocked_at=self.depth)
        errors = []
        for replica, connection in enumerate(self.connections):
            if connection == "ring":
                self.rings[replica].append(values[replica])
            elif isinstance(connection, Array):
                self.next_row(replica)[replica] = values[replica]
            elif connection.replicas[0] == replica:
                received.append((connection.number, [values[served] for served in connection.replicas]))
                try:
                    connection.call()
                except ExpectedError as error:
                    errors.append(error)
        if errors:
            raise errors[0]


class Model:
    def __init__(self, replicas, depth):
        self.streams = {"in": Stream(replicas, depth), "out": Stream(replicas, depth)}
        self.tensor = [0] * replicas
        self.received, self.output_arrays = [], []
        self.ended_runs = self.failed_runs = 0
        self.latest_failed = False

    def run(self, program, is_async):
        is_refused = True
        try:
            if program not in PROGRAMS:
                raise ExpectedError(KeyError, program)
            for name, stream in self.streams.items():
                if name in PROGRAMS[program] and None in stream.connections:
                    raise ExpectedError(ipu.StreamError, "not connected")
            is_refused = False
            self.ended_runs += 1
            for step in PROGRAMS[program]:
                self.step(step)
            self.latest_failed = False
        except ExpectedError:
            if is_async or not is_refused:
                self.failed_runs, self.latest_failed = self.failed_runs + 1, True
            raise

    def step(self, step):
        if step == "in":
            self.tensor = self.streams["in"].copy_in()
        elif step == "out":
            self.streams["out"].copy_out(self.tensor, self.received)
        else:
            raise ExpectedError(ipu.ProgramError, "abort")

    def give_up(self, opening, timeout, is_behind_failure=False):
        if timeout and self.latest_failed and self.failed_runs > opening.failed_runs:
            raise ExpectedError(ipu.StreamError, "the latest run failed")
        if timeout and is_behind_failure:
            raise ExpectedError(ipu.StreamError, "an earlier source failed")
        raise ExpectedError(TimeoutError, "timed out")

    def put(self, opening, values, timeout):
        stream = self.streams["in"]
        if opening.state != "open":
            raise ExpectedError(ipu.StreamError, "is closed")
        if not stream.has_room(opening):
            self.give_up(opening, timeout, is_behind_failure=stream.queue(opening.replicas)[0] is not opening)
        stream.push(opening.replicas, values)

    def get(self, opening, timeout):
        rings = [self.streams["out"].rings[replica] for replica in opening.replicas]
        if opening.state != "open":
            raise ExpectedError(ipu.StreamError, "is closed")
        if not all(rings):
            self.give_up(opening, timeout)
        return [ring.pop(0) for ring in rings]

    def drain(self, opening):
        if opening.state != "open":
            raise ExpectedError(ipu.StreamError, "is closed")
        if self.ended_runs == opening.ended_runs:
            raise WouldWaitError
        available = min(len(self.streams["out"].rings[replica]) for replica in opening.replicas)
        return [self.get(opening, 0) for _ in range(available)]


def elements(values):
    """A transfer has two elements for each replica: a number and its negative."""
    return np.multiply.outer(np.array(values, np.int32), np.array([1, -1], np.int32))


def numbers(transfers):
    assert (transfers[..., 0] == -transfers[..., 1]).all()
    return np.atleast_1d(transfers[..., 0]).tolist()


def in_thread(work, *arguments):
    """Like `run_async`, for any call, so that a hang fails the test instead of stopping it."""
    future = Future()

    def carry_out():
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=carry_out, daemon=True).start()
    return future


class Trial:
    """Does each operation both to an Engine and to its model."""

    def __init__(self, seed, outcomes):
        self.random, self.outcomes = random.Random(seed), outcomes
        self.replicas, depth = 1 + seed % 3, self.random.randint(1, 3)
        self.model = Model(self.replicas, depth)
        rig = Rig(2, replicas=self.replicas)
        t = rig.data(np.zeros(2, np.int32))
        rig.graph.create_host_read("t", t)
        steps = {
            "in": ipu.Copy(rig.graph.add_host_to_device_fifo("in", ipu.INT, 2, buffering_depth=depth), t),
            "out": ipu.Copy(t, rig.graph.add_device_to_host_fifo("out", ipu.INT, 2, buffering_depth=depth)),
            "abort": ipu.Abort("abort"),
        }
        programs = {name: ipu.Sequence(*map(steps.get, each)) for name, each in PROGRAMS.items()}
        self.engine = ipu.Engine(rig.graph, programs, threads=1)
        self.engine.load(rig.device)
        self.counter = itertools.count(1)
        self.ends, self.pulled, self.received, self.output_arrays = {}, collections.Counter(), [], []

    def fresh(self, replicas):
        return [next(self.counter) for _ in replicas]

    def some_replicas(self):
        """The argument `replica`, and the replicas that it stands for."""
        replica = self.random.choice([None, self.random.randrange(self.replicas)])
        return replica, range(self.replicas) if replica is None else range(replica, replica + 1)

    def some_end(self, name):
        """Mostly one that is open."""
        openings = self.model.streams[name].openings
        candidates = [each for each in openings if each.state == "open"] + openings[-1:]
        if not candidates:
            raise WouldWaitError
        opening = self.random.choice(candidates)
        return opening, self.ends[opening.number]

    def both(self, predict, act):
        """Checks that `act` returns or raises what `predict` does, and returns whether they succeeded."""
        try:
            expected = predict()
        except ExpectedError as error:
            expected = error
        if not isinstance(expected, ExpectedError):
            assert act() == expected
            return True
        with pytest.raises(expected.kind, match=expected.text) as raised:
            act()
        if expected.cause is not None:
            assert raised.value.__cause__.args == (expected.cause,)
        self.outcomes[expected.text] += 1
        return False

    def connect_array(self, name):
        stream = self.model.streams[name]
        rows = [self.fresh(stream.all) for _ in range(self.random.randint(1, 3))]
        array = elements(rows)
        self.engine.connect_stream(name, array)
        stream.connect(stream.all, Array(rows, [0] * self.replicas))
        if name == "out":
            self.output_arrays.append(array)
            self.model.output_arrays.append(rows)

    def connect_callback(self, name):
        replica, replicas = self.some_replicas()
        callback = Callback(next(self.counter), replicas, set(self.random.sample(range(1, 8), 2)))
        twin = copy.deepcopy(callback)

        def call(transfer=None):
            if transfer is not None:
                self.received.append((twin.number, numbers(transfer)))
            try:
                return elements(twin.call())
            except ExpectedError:
                raise PlannedError(twin.number) from None

        self.engine.connect_stream_to_callback(name, call, replica)
        self.model.streams[name].connect(replicas, callback)

    def add_opening(self, name, replicas, make_end, **feed):
        opening = Opening(next(self.counter), replicas, self.model.ended_runs, self.model.failed_runs, **feed)

        def act():
            self.ends[opening.number] = make_end(opening)

        self.both(lambda: self.model.streams[name].open(opening), act)

    def open(self, name):
        replica, replicas = self.some_replicas()
        self.add_opening(name, replicas, lambda _: self.engine.open_stream(name, replica))

    def feed(self, _):
        replicas, pulled = range(self.replicas), self.pulled

        def source(feed):
            for transfer in feed.transfers:
                pulled[feed.number] += 1
                yield elements(transfer)
            if feed.fails_at_end:
                raise PlannedError(feed.number)

        self.add_opening(
            "in",
            replicas,
            lambda feed: self.engine.feed("in", source(feed)),
            transfers=[self.fresh(replicas) for _ in range(self.random.randrange(5))],
            fails_at_end=self.random.random() < 0.3,
        )

    def put(self, _):
        opening, writer = self.some_end("in")
        if opening.transfers is None:
            values, timeout = self.fresh(opening.replicas), self.random.choice([0, MOMENT])
            self.both(
                lambda: self.model.put(opening, values, timeout),
                lambda: writer.put(elements(values), timeout),
            )

    def get(self, _):
        (opening, reader), timeout = self.some_end("out"), self.random.choice([0, MOMENT])
        self.both(lambda: self.model.get(opening, timeout), lambda: numbers(reader.get(timeout)))

    def drain(self, _):
        opening, reader = self.some_end("out")
        self.both(
            lambda: self.model.drain(opening),
            lambda: list(map(numbers, in_thread(list, reader).result(PATIENCE))),
        )

    def close(self, name):
        opening, end = self.some_end(name)
        end.close()
        if opening.state == "open":
            opening.state = "closed"

    def fail(self, _):
        opening, writer = self.some_end("in")
        writer.fail(PlannedError(opening.number))
        self.model.streams["in"].fail(opening)

    def run(self, _):
        program, is_async = self.random.choice([*PROGRAMS, "echo", "typo"]), self.random.random() < 0.5
        before = copy.deepcopy(self.model)
        start = self.engine.run_async if is_async else lambda program: in_thread(self.engine.run, program)
        try:
            has_run = self.both(
                lambda: self.model.run(program, is_async), lambda: start(program).result(PATIENCE)
            )
        except WouldWaitError:
            self.model = before
        else:
            self.outcomes["ran"] += has_run

    def check(self):
        """Waits for the feeds to get as far as they can, and compares all that the host can see."""
        self.model.streams["in"].run_feeds()
        openings = [opening for stream in self.model.streams.values() for opening in stream.openings]
        expected = [(each.state == "open", each.pulled) for each in openings]
        deadline = time.monotonic() + PATIENCE
        while (
            actual := [
                ("open" in repr(self.ends[each.number]), self.pulled[each.number]) for each in openings
            ]
        ) != expected and time.monotonic() < deadline:
            time.sleep(1e-4)
        assert actual == expected
        assert numbers(self.engine.read_tensor("t")) == self.model.tensor
        assert self.received == self.model.received
        assert list(map(numbers, self.output_arrays)) == self.model.output_arrays


OPERATIONS = {
    Trial.connect_array: 1,
    Trial.connect_callback: 3,
    Trial.open: 6,
    Trial.feed: 2,
    Trial.put: 6,
    Trial.get: 4,
    Trial.drain: 1,
    Trial.close: 4,
    Trial.fail: 1,
    Trial.run: 10,
}


def try_seed(seed, outcomes):
    trial, done = Trial(seed, outcomes), []
    for operation in trial.random.choices(list(OPERATIONS), OPERATIONS.values(), k=100):
        name = trial.random.choice(["in", "out"])
        done.append(operation.__name__)
        try:
            operation(trial, name)
            trial.check()
        except WouldWaitError:
            done.pop()
        except BaseException as error:
            error.add_note(f"seed {seed}, after: {' '.join(done)}")
            raise


def test_random_operations_follow_the_model():
    outcomes = collections.Counter()
    for seed in range(60):
        try_seed(seed, outcomes)
    # The sequences reach every outcome that the model has.
    assert set(+outcomes) == {
        *("ran", "typo", "not connected", "abort", "callback", "source", "is closed", "open already"),
        *("only some replicas", "full for one replica and empty for another"),
        *("timed out", "the latest run failed", "an earlier source failed"),
    }
