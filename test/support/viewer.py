"""What a Rerun file holds, as Rerun reads it."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest

pytest.importorskip("rerun", reason="needs the extra `view`")

from rerun.chunk import RrdReader


def _rows(chunk):
    """Times as nanoseconds, which Python's own types cannot hold."""
    batch = chunk.to_record_batch()
    columns = [one.cast(pa.int64()) if pa.types.is_temporal(one.type) else one for one in batch.columns]
    return pa.record_batch(columns, names=batch.schema.names).to_pylist()


class Saved:
    def __init__(self, path):
        reader = RrdReader(path)
        self._rows = defaultdict(list)
        for chunk in reader.stream():
            self._rows[chunk.entity_path] += _rows(chunk)
        self.layouts = [
            str([_rows(chunk) for chunk in reader.stream(store=store)]) for store in reader.blueprints()
        ]

    @property
    def paths(self):
        return set(self._rows)

    def series(self, path, component):
        """Its times in seconds, and the first value at each."""
        rows = [row for row in self._rows[path] if row.get(component) and row.get("time") is not None]
        rows.sort(key=lambda row: row["time"])
        return np.array([row["time"] / 1e9 for row in rows]), [row[component][0] for row in rows]

    def angles(self, joint, series):
        time, degrees = self.series(f"/angles/{joint}/{series}", "Scalars:scalars")
        return time, np.radians(degrees)

    @property
    def captions(self):
        return self.series("/caption", "TextDocument:text")[1]

    @property
    def text(self):
        """Everything but the pictures."""
        return str([rows for path, rows in self._rows.items() if "cameras" not in path] + self.layouts)
