"""What the WAL holds, by test_decoding.  It is the judge wherever we differ from Debezium."""

import base64
import re
from collections import defaultdict

SLOT = "truth"
UNCHANGED = "unchanged-toast-datum"
NOT_FINITE = {"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}
TOKEN = re.compile(
    r"""(old-key:|new-tuple:)|("(?:[^"]|"")*"|\w+)\[(.*?)\]:(B?'(?:[^']|'')*'|\S+)""", re.DOTALL)
ELEMENT = re.compile(r'[{}]|"(?:[^"\\]|\\.)*"|[^{},"]+', re.DOTALL)


def open_slot(db):
    db.server.allow_plugins("pgoutput", "test_decoding")
    db.sql("SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", SLOT)


def _unquote(token, quote):
    if token.endswith(quote):
        return token.partition(quote)[2][:-1].replace(quote * 2, quote)
    return token


def _with_commas(kind, text):
    """A few types have another delimiter in their arrays."""
    if kind == "box[]":
        return text.replace(",", " ").replace(";", ",")
    return text.replace(":", ",") if re.match(r"public\.geo.*\[]", kind) else text


def read(db):
    """{lsn: {image: {column: the texts that it can be}}}.  A null is left out."""
    with db.connect() as session:
        session.execute("SET search_path = pg_catalog; SET timezone = 'UTC'")
        rows = session.execute("SELECT (lsn - '0/0')::bigint, data FROM"
                               " pg_logical_slot_get_changes(%s, NULL, NULL)", [SLOT]).fetchall()
    changes, earlier = {}, defaultdict(list)
    for lsn, line in rows:
        if not (match := re.match(r"table (.*?): (INSERT|UPDATE|DELETE):(.*)", line, re.DOTALL)):
            continue
        images = changes[lsn] = {"before": {}, "after": {}}
        image = images["before" if match[2] == "DELETE" else "after"]
        for marker, column, kind, value in TOKEN.findall(match[3]):
            column = _unquote(column, '"')
            if marker:
                image = images["before" if marker == "old-key:" else "after"]
            elif value == UNCHANGED:
                image[column] = earlier[match[1], column][:]
            elif value != "null":
                image[column] = [_with_commas(kind, _unquote(value, "'"))]
                earlier[match[1], column] += image[column]
    return changes


def _array(text):
    stack = [[]]
    for token in ELEMENT.findall(text[text.index("{"):]):
        if token == "{":
            stack.append([])
        elif token == "}":
            stack[-2].append(stack.pop())
        elif token.startswith('"'):
            stack[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL))
        else:
            stack[-1].append(None if token == "NULL" else token)
    return stack[0][0]


def _spellings(text):
    """The text, and the strings that Debezium's modes make of bytes and numbers."""
    if re.fullmatch(r"\\x([0-9a-f]{2})*", text):
        data = bytes.fromhex(text[2:])
        return [text, data.hex(), base64.b64encode(data).decode(),
                base64.urlsafe_b64encode(data).decode()]
    if re.fullmatch(r"-?\$[0-9,.]+", text):
        return [text, re.sub("[$,]", "", text)]
    return [text, NOT_FINITE.get(text)]


def agrees(value, schema, text):
    """In nulls and in the shape of arrays, and exactly for integers and for what is sent as text.

    Values in Debezium's logical types are judged by Debezium, where it has them as scalars.
    """
    if value is None or text is None:
        return value is text
    schema = schema or {}
    if isinstance(value, list):
        if isinstance(text, str):
            text = _array(text) if "{" in text else re.findall(r"[^][, ]+", text)
        return len(value) == len(text) and all(
            agrees(item, schema.get("items"), element) for item, element in zip(value, text))
    if schema.get("name") == "cdc_decoder.Text" or (
            schema.get("type", "").startswith(("string", "int")) and "name" not in schema):
        return isinstance(text, str) and str(value) in _spellings(text)
    return not isinstance(text, list)
