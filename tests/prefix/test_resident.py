from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from reame._testing import Resident

from tests.support.scripted import scripted_backend

CELLS, SLOTS = 48, 16
ROOTS = (b"a" * 32, b"b" * 32)
roots = st.sampled_from(ROOTS)
lines = st.lists(st.integers(0, 1), min_size=1, max_size=12)


def shared(a, b):
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


class ResidentIndex(RuleBasedStateMachine):
    """Checks the index against plain lists of tokens, and against what the backend really holds."""

    def __init__(self):
        super().__init__()
        self.backend = scripted_backend(cells=CELLS)
        self.resident = Resident(self.backend)
        self.pinned = {}
        self.released = []
        self.may_have_evicted = False

    @precondition(lambda self: len(self.pinned) < 4)
    @rule(root=roots, line=lines)
    def start(self, root, line):
        match = self.resident.find(root, line)
        self.may_have_evicted |= len(self.pinned) + len(self.released) >= SLOTS
        slot = self.resident.acquire(root, match)
        new = line[match.length :]
        self.may_have_evicted |= self.resident.used_cells + len(new) > CELLS
        assert self.resident.make_room(len(new))
        self.backend.truncate(slot, match.length)  # Raises if the backend holds fewer.
        if new:
            entries = [(token, match.length + i, slot, True) for i, token in enumerate(new)]
            cold = scripted_backend().run([(token, i, 0, True) for i, token in enumerate(line)])
            assert self.backend.run(entries)[-1].tolist() == cold[-1].tolist()
            self.resident.append(slot, new)
        self.pinned[slot] = root, line

    @precondition(lambda self: self.pinned)
    @rule(data=st.data())
    def cut_and_release(self, data):
        slot = data.draw(st.sampled_from(sorted(self.pinned)))
        root, line = self.pinned.pop(slot)
        length = data.draw(st.integers(0, len(line)))
        self.resident.truncate(slot, length)
        self.resident.release(slot)
        self.released.append((root, line[:length]))

    @rule(root=roots, line=lines)
    def look_up(self, root, line):
        def longest(held):
            return max((shared(line, other) for its_root, other in held if its_root == root), default=0)

        most = longest([*self.pinned.values(), *self.released])
        least = longest(self.pinned.values()) if self.may_have_evicted else most
        assert least <= self.resident.find(root, line).length <= most

    @invariant()
    def the_ledger_is_true(self):
        assert self.resident.used_cells == self.backend.used_cells
        distinct = {(root, *line[: n + 1]) for root, line in self.pinned.values() for n in range(len(line))}
        assert self.resident.unpinned_cells == CELLS - len(distinct)


TestResidentIndex = ResidentIndex.TestCase
TestResidentIndex.settings = settings(max_examples=60, stateful_step_count=80, deadline=None)
