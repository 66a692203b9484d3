"""The deliberate differences from Debezium.  docs/debezium.md lists each under its name.

Each rule takes one column of one row image, and says whether it accounts for the difference.
"""

import base64
import json
import math
import re
from dataclasses import dataclass
from decimal import Decimal

ABSENT = "(no row)"
PLACEHOLDER = "__debezium_unavailable_value"
NOT_FINITE = ("NaN", "Infinity", "-Infinity")
MISREAD_SCALE = 2046  # of numeric(p,-2)
INT64_ENDS = (2**63 - 1, -2**63)


@dataclass(frozen=True)
class Float:
    """A number with a fraction, as it was written."""

    text: str


@dataclass
class Cell:
    image: str
    known_to_debezium: bool
    our_schema: dict | None
    their_schema: dict | None
    ours: object
    theirs: object

    def name(self):
        """The logical name of Debezium's schema, or of its items."""
        schema = self.their_schema or {}
        return schema.get("items", schema).get("name", "").rpartition(".")[2]

    def value(self):
        """Ours, with its escapes read."""
        def read(value):
            if isinstance(value, list):
                return [read(item) for item in value]
            if isinstance(value, str):
                return re.sub(r"\\(u....|[nrtbf])", lambda m: json.loads(f'"{m[0]}"'), value)
            return value

        return read(self.ours)

    def as_text(self):
        return isinstance(self.ours, str) and (
            self.our_schema is None or self.our_schema.get("name") == "cdc_decoder.Text")


def everywhere(ours, theirs, explains):
    """Do two values differ only where `explains` accepts the pair?"""
    if ours == theirs or explains(ours, theirs):
        return True
    if isinstance(ours, dict) and isinstance(theirs, dict) and list(ours) == list(theirs):
        ours, theirs = list(ours.values()), list(theirs.values())
    return (isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs)
            and all(everywhere(a, b, explains) for a, b in zip(ours, theirs)))


def contains(value, test):
    if isinstance(value, (list, dict)):
        return any(contains(item, test)
                   for item in (value.values() if isinstance(value, dict) else value))
    return test(value)


def decimal(encoded, scale):
    return Decimal(f"{int.from_bytes(base64.b64decode(encoded), 'big', signed=True)}e{-int(scale)}")


def null_as_default(cell):
    default = (cell.their_schema or {}).get("default")
    return cell.ours is None and default is not None and cell.theirs == default


def invented_before(cell):
    required = cell.their_schema is None or not cell.their_schema["optional"] or cell.name() in (
        "Geometry", "Circle", "Line")
    return cell.image == "before" and cell.ours is None and cell.theirs is not None and required


def lost_value(cell):
    lost = cell.theirs is None or (cell.theirs in ("", []) and cell.ours != cell.theirs)
    return lost and cell.ours is not None


def lost_element(cell):
    return isinstance(cell.theirs, list) and (
        cell.as_text() and None in cell.theirs
        or everywhere(cell.ours, cell.theirs, lambda ours, theirs: theirs is None))


def nested_array(cell):
    return (isinstance(cell.ours, list) and isinstance(cell.theirs, list)
            and all(isinstance(row, list) for row in cell.ours)
            and all(row is None or str(row).startswith("[L") for row in cell.theirs))


def not_finite_float(cell):
    return cell.as_text() and contains(cell.theirs, lambda number: number in NOT_FINITE)


def out_of_range(cell):
    return cell.as_text() and contains(cell.theirs, lambda number: number in INT64_ENDS)


def trailing_zeros(cell):
    def more_zeros(ours, theirs):
        return (all(isinstance(v, dict) and list(v) == ["scale", "value"] for v in (ours, theirs))
                and ours["scale"] > theirs["scale"]
                and decimal(ours["value"], ours["scale"])
                == decimal(theirs["value"], theirs["scale"]))

    return everywhere(cell.ours, cell.theirs, more_zeros)


def scales(cell):
    return [int(schema.get("items", schema).get("parameters", {}).get("scale", 0))
            for schema in (cell.our_schema or {}, cell.their_schema or {})]


def negative_scale(cell):
    our_scale, their_scale = scales(cell)

    def is_same_number(ours, theirs):
        if not (isinstance(ours, str) and isinstance(theirs, str)):
            return False
        if our_scale < 0:
            return decimal(ours, our_scale) == decimal(theirs, their_scale)
        return theirs == f"{ours}.{'0' * MISREAD_SCALE}"

    return everywhere(cell.ours, cell.theirs, is_same_number)


def interval_rounding(cell):
    return (cell.name() == "MicroDuration" and isinstance(cell.ours, int)
            and math.isclose(cell.ours, cell.theirs, abs_tol=1, rel_tol=1e-15))


def iso_edges(cell):
    def is_edge(ours, theirs):
        return ours in ("infinity", "-infinity") or (ours, theirs) == ("24:00:00Z", "00:00:00Z")

    return cell.name().startswith("Iso") and everywhere(cell.ours, cell.theirs, is_edge)


def toast_filled(cell):
    """Debezium has a placeholder that could pass for data."""
    return cell.theirs in ([PLACEHOLDER], list(PLACEHOLDER.encode()), PLACEHOLDER) \
        and cell.ours != cell.theirs and len(str(cell.ours)) > 2000


# Those that may also change the column's schema in that one message.
RESHAPING_RULES = [invented_before, not_finite_float, out_of_range, nested_array, lost_value,
                   lost_element]
VALUE_RULES = [null_as_default, trailing_zeros, negative_scale, interval_rounding, iso_edges,
               toast_filled]

# With those that explain() and the comparison find by other means.
NAMES = {rule.__name__ for rule in RESHAPING_RULES + VALUE_RULES} | {
    "dropped_column", "enum_comma", "truncate", "message_collection", "inexact_key"}


def without(schema, member):
    return {name: without(value, member) if isinstance(value, dict) else value
            for name, value in schema.items() if name != member}


def explain_schema(cell):
    """The names of the differences between the two schemas, or None if there is another."""
    ours, theirs, names = cell.our_schema, cell.their_schema, []
    if ours is None:
        return names
    if theirs["optional"] and "default" in theirs:
        theirs = without(theirs, "default")
        names.append("null_as_default")
    if scales(cell)[0] < 0 or str(theirs.get("default")).endswith("0" * MISREAD_SCALE):
        ours, theirs = (without(without(schema, "scale"), "default") for schema in (ours, theirs))
        names.append("negative_scale")
    if "\\\\," in str(ours) and str(ours).replace("\\\\,", ",") == str(theirs):
        return names + ["enum_comma"]
    return names if str(ours) == str(theirs) else None


def explain(cell):
    """The names of the differences in a cell, or None if one is not deliberate."""
    # For bit[], Debezium declares a single bit string, and never has a value.
    is_bit_array = (cell.their_schema and cell.theirs in (None, ABSENT)
                    and cell.our_schema["type"] == "array" != cell.their_schema["type"])
    if not cell.known_to_debezium or is_bit_array:
        return ["dropped_column"]
    names = explain_schema(cell)
    if cell.ours == cell.theirs and str(cell.ours) == str(cell.theirs) and names is not None:
        return names
    for rule in RESHAPING_RULES + (VALUE_RULES if names is not None else []):
        if rule(cell):
            return (names or []) + [rule.__name__]
    return None
