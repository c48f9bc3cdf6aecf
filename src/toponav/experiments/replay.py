"""`toponav replay`: a recording through the stages, as fast as they go."""

from __future__ import annotations

import logging

from toponav.bags.reader import Bag
from toponav.settings import ReplaySettings

_log = logging.getLogger(__name__)


def replay(settings: ReplaySettings) -> int:
    with Bag(settings.bag) as bag:
        for loss in bag.losses:
            _log.warning("%s", loss)
        for topic, count in sorted(bag.counts.items()):
            print(f"{topic.name}: {count} of {topic.type}")
    return 0
