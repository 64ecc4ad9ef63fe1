"""Encoded partitions that Dask keeps between passes, as far as there is room."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from icselect.data.partitions.cluster import extra, room_to_keep
from icselect.data.partitions.partition import View
from icselect.data.partitions.scans import (
    PartitionEncoder,
    PassWork,
    ScanTask,
    encode_partition,
)


class PartitionStore:
    """The encoded partitions that Dask holds for us. They are freed with this."""

    def __init__(self) -> None:
        self.users = 0
        self._size = 0
        # By view, encoder and partition: Dask's handle on what is kept, and the place among its results.
        self._held: dict[tuple[View, PartitionEncoder | None, int], tuple[Any, int]] = {}

    def get(self, scan: ScanTask, number: int) -> tuple[Any, int] | None:
        return self._held.get((scan.view, scan.encoder, number))

    def fill(self, work: PassWork, shared: Any, unread: Sequence[Any]) -> None:
        """Encode and keep the partitions that this pass visits, while there is room."""
        dask, lacking = extra("dask"), []
        for number in range(len(unread)):
            places = {
                (scan.view, scan.encoder): place
                for place, scan in enumerate(work.scans)
                if scan.encoder is not None and scan.visits(number) and self.get(scan, number) is None
            }
            if places:
                lacking.append((number, places, sum(own.sizes.get(number, 0) for _, own in places)))
        if not lacking:
            return
        room, chosen = room_to_keep(self._size + sum(size for *_, size in lacking)), []
        for number, places, size in lacking:
            if 0 < size <= room - self._size:
                self._size += size
                encoded = dask.delayed(encode_partition)(
                    shared, unread[number], number, list(places.values()), size
                )
                chosen.append((number, places, encoded))
        handles = dask.persist(*(encoded for *_, encoded in chosen)) if chosen else ()
        for (number, places, _), handle in zip(chosen, handles, strict=True):
            self._held |= {(*key, number): (handle, place) for place, key in enumerate(places)}

    def clear(self) -> None:
        self._size, self._held = 0, {}
