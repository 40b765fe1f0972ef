"""A cache of answers that are slow to find, and that hold until a record changes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

MOST_ANSWERS = 64

T = TypeVar("T")


class Memo:
    """A least-recently-used cache for one commit. Each restricted view has its own."""

    def __init__(self) -> None:
        self._commit: str | None = None
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, commit: str, question: Hashable, answer: Callable[[], T]) -> T:
        """Return the cached answer to a question, or call `answer`. A new commit empties it all."""
        with self._lock:
            if commit != self._commit:
                self._commit, self._answers = commit, OrderedDict()
            if question in (answers := self._answers):
                answers.move_to_end(question)
                return cast("T", answers[question])
        found = answer()
        with self._lock:
            answers[question] = found
            if len(answers) > MOST_ANSWERS:
                answers.popitem(last=False)
        return found
