"""Tracks in XML: SUMO's floating-car output, and GPX."""

import reprlib
from collections import defaultdict
from xml.parsers import expat

from iabsim.places.cells import Cells
from iabsim.places.source import MAX_POSITIONS, Source, what_it_seems

MAX_DEPTH = 50
MAX_ELEMENTS = 20 * MAX_POSITIONS
SUMO_KINDS = ("vehicle", "person", "container")
SUMO_ROOT, GPX_ROOT = "fcd-export", "gpx"


class Markup:
    """Gathers a row for each position as the parser passes it. `root` tells the format."""

    def __init__(self, source: Source) -> None:
        self._source, self.root = source, ""
        self._open: list[str] = []  # the elements that have begun and not ended
        self._elements = self._gpx_tracks = 0
        self._step_time = ""
        self._time_parts: list[str] = []
        self._rows: list[dict[str, str]] = []
        self._left_out: dict[str, list[str]] = defaultdict(list)
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._text, self._doctype
        try:
            parser.Parse(source.path.read_bytes(), True)
        except expat.ExpatError as error:
            source.refuse(
                f"it is not whole, valid XML ({expat.ErrorString(error.code)}). If the program "
                "that wrote it was stopped, export it again.",
                f"line {error.lineno}",
            )
        except LookupError, ValueError:
            source.refuse("the encoding that it declares cannot be read. Save it in UTF-8.")

    def cells(self) -> Cells:
        rows = [row for row in self._rows if row["time"]]
        self._left_out["without a time"] = [row["place"] for row in self._rows if not row["time"]]
        if not rows:
            self._source.refuse(
                "it has no position with a time. Export a recording, and not a planned route or "
                "a list of waypoints."
            )
        texts = {name: [row[name] for row in rows] for name in rows[0]}
        return Cells(self._source, texts, texts.pop("place"), self._left_out)

    @property
    def _place(self) -> str:
        return f"line {self._parser.CurrentLineNumber}"

    def _doctype(self, _name: str, _system: object, _public: object, has_own_rules: int) -> None:
        if has_own_rules:
            self._source.refuse(
                "it defines entities or defaults of its own, which can expand without end. Remove "
                "its <!DOCTYPE>.",
                self._place,
            )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, parent = name.rpartition(":")[2], self._open[-1] if self._open else ""
        self._open.append(tag)
        self._elements += 1
        if len(self._open) > MAX_DEPTH or self._elements > MAX_ELEMENTS:
            self._source.refuse(
                f"it has over {MAX_ELEMENTS:,} elements, or nests them over {MAX_DEPTH} deep. Cut "
                "it to your area.",
                self._place,
            )
        if not parent:
            self._take_root(tag)
        elif self.root == SUMO_ROOT:
            if tag == "timestep":
                self._step_time = attributes.get("time", "")
            elif tag in SUMO_KINDS:
                row = self._add(tag, attributes, ue="id", x="x", y="y")
                row |= {"time": self._step_time, "kind": tag}
        elif tag == "trk":
            self._gpx_tracks += 1
        elif tag == "trkpt":
            row = self._add(tag, attributes, longitude="lon", latitude="lat")
            row |= {"time": "", "ue": f"track {self._gpx_tracks}"}
        elif tag in ("wpt", "rtept"):
            self._left_out["waypoints or points of a route"].append(self._place)

    def _take_root(self, tag: str) -> None:
        if tag not in (SUMO_ROOT, GPX_ROOT):
            seems = what_it_seems(f"<{tag}>")
            self._source.refuse(
                f"it seems to be {seems}, with the root {reprlib.repr(tag)}. The only XML formats "
                "that iabsim reads are GPX and SUMO's --fcd-output. Export one of those, or CSV."
            )
        self.root = tag

    def _add(self, tag: str, attributes: dict[str, str], **columns: str) -> dict[str, str]:
        for name in columns.values():
            if name not in attributes:
                self._source.refuse(
                    f"this {tag} has no {name}. Export the file again, with that attribute.",
                    self._place,
                )
        row = {column: attributes[name].strip() for column, name in columns.items()}
        row["place"] = self._place
        self._rows.append(row)
        self._source.check_count(len(self._rows))
        return row

    def _text(self, text: str) -> None:
        if self._open[-2:] == ["trkpt", "time"]:
            self._time_parts.append(text)

    def _end(self, _: str) -> None:
        if self.root == GPX_ROOT and self._open[-2:] == ["trkpt", "time"]:
            self._rows[-1]["time"], self._time_parts = "".join(self._time_parts).strip(), []
        self._open.pop()
