"""Types with their ordinary and their edge values, and random values of each."""

import json
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Callable

SETUP = """
    CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; CREATE EXTENSION isn;
    CREATE TYPE mood AS ENUM ('sad', 'happy', 'é "q"');
    ALTER TYPE mood ADD VALUE 'fine' BEFORE 'happy';
    CREATE TYPE odd_mood AS ENUM ('a,b', 'c');
    CREATE TYPE pair AS (n int, t timestamptz);
    CREATE TYPE floatrange AS RANGE (subtype = float8);
    CREATE DOMAIN price AS numeric(8, 2);
    CREATE DOMAIN code AS varchar(5);
    CREATE DOMAIN moment AS timestamp(3);
"""


@dataclass
class Type:
    name: str
    values: list[str]
    random: Callable | None = None

    # Values that Debezium cannot convert.  In a NOT NULL column, they would stop it.
    lost: list[str] = field(default_factory=list)
    default: str | None = None
    can_be_key: bool = False

    def draw(self, rng):
        return self.random(rng) if self.random and rng.random() < 0.8 else rng.choice(self.values)


def text(rng, longest=20):
    return "".join(rng.choice("abcXYZ 019\"'\\/,{}\n\t\x01\x7féß€日😀")
                   for _ in range(rng.randrange(longest + 1)))


def integer(bits):
    return lambda rng: str(rng.randrange(-2**bits, 2**bits) >> rng.randrange(bits))


def number(whole, fraction):
    def draw(rng):
        return (f"{rng.choice('-+')}{rng.randrange(10**rng.randint(0, whole))}."
                + "".join(rng.choices("0123456789", k=rng.randint(0, fraction))))
    return draw


def floating(exponent):
    return lambda rng: (f"{rng.uniform(-10, 10):.{rng.randrange(17)}f}"
                        f"e{rng.randint(-exponent, exponent)}")


def moment(rng):
    return datetime(1700, 1, 1) + timedelta(microseconds=rng.randrange(550 * 365 * 86400 * 10**6))


def clock(rng):
    return moment(rng).strftime("%H:%M:%S.%f")


def zone(rng):
    return rng.choice(["+00", "-08", "+05:30"])


def document(rng):
    return json.dumps({text(rng, 5): rng.choice([1.5, None, text(rng), [1, {"a": True}]])
                       for _ in range(rng.randrange(4))}, ensure_ascii=rng.random() < 0.5)


def hstore(rng):
    def quoted(string):
        return '"' + string.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return ",".join(f"{quoted(text(rng, 6))}=>{rng.choice(['NULL', quoted(text(rng))])}"
                    for _ in range(rng.randrange(30)))


def points(count):
    return lambda rng: ",".join(f"({rng.randint(-99, 99) / 4},{rng.randint(-99, 99)})"
                                for _ in range(count))


def bits(shortest, longest):
    return lambda rng: "".join(rng.choices("01", k=rng.randint(shortest, longest)))


TIMESTAMPS = ["1969-12-31 23:59:59.999", "2024-02-29 12:00:00", "0300-05-01 BC", "20000-01-01",
              "infinity", "-infinity"]
FLOATS = ["0", "-0", "1.5", "100", "0.001", "9.99e-4", "9999999", "1e7", "NaN", "Infinity",
          "-Infinity"]

NUMBERS = [
    Type("numeric(10,2)", ["0", "123.45", "-0.01", "1.28", "-1.28", "99999999.99"], number(8, 2),
         ["NaN"], "1.5", True),
    Type("numeric(40,10)", ["1e29", "-1e-10"], number(30, 10)),
    Type("numeric(5)", ["128", "-128"], number(4, 0), default="7"),
    Type("numeric(3,5)", ["0.00123"]),
    Type("numeric(5,-2)", ["12300", "0"]),
    Type("numeric", ["0", "0.000", "1.500", "100", "-0.0100", "1e30", "1e-30"], number(25, 12),
         ["NaN", "Infinity", "-Infinity"], "1.5"),
    Type("money", ["0", "12.34", "-1234567.89"], number(9, 2), default="1"),
    Type("price", ["12.50"], number(6, 2), default="1"),
]
TIMES = [
    Type("date", ["1970-01-01", "1969-12-31", "1500-01-01", "0300-05-01 BC", "20000-01-01",
                  "infinity", "-infinity"], lambda rng: str(moment(rng).date()),
         default="CURRENT_DATE", can_be_key=True),
    Type("time", ["00:00", "23:59:59.999999", "24:00"], clock, default="'12:30'", can_be_key=True),
    Type("time(2)", ["01:02:03.5", "24:00"], clock, default="LOCALTIME"),
    Type("timetz", ["01:02:03.12+05:30", "00:00+00", "24:00+00", "24:00+02"],
         lambda rng: clock(rng) + zone(rng), ["10:00+01:02:03"], "'01:00Z'"),
    Type("timestamp", TIMESTAMPS + ["294276-12-31 23:59:59"], lambda rng: str(moment(rng)),
         default="'2020-01-02 03:04:05.678901'"),
    Type("timestamp(3)", TIMESTAMPS[:4], lambda rng: str(moment(rng)), default="now()",
         can_be_key=True),
    Type("timestamp(0)", TIMESTAMPS[1:]),
    Type("timestamptz", TIMESTAMPS + ["0001-01-01 00:00Z BC"],
         lambda rng: str(moment(rng)) + zone(rng), default="now()", can_be_key=True),
    Type("timestamptz(2)", ["2020-01-01 00:00:00.1+01"], default="'2020-01-01 00:00Z'"),
    Type("timestamptz(0)", ["2020-01-01 00:00Z"], default="(now() + '1 day')"),
    Type("moment", ["2020-01-01 00:00:00.123"]),
]
INTERVALS = [
    Type("interval", ["0", "1 year 2 mons 3 days 04:05:06.78", "00:00:01.001", "100 hours",
                      "-1 mons +2 days -00:00:00.5", "178000000 years"],
         lambda rng: f"{rng.randint(-30, 30)} mons {rng.randint(-40, 40)} days {clock(rng)}",
         default="'1 day'"),
    Type("interval day to second(2)", ["1 day 00:00:01.25"], default="make_interval(1)"),
]
BINARIES = [
    Type("bytea", ["\\x", "\\x00", "\\xfbfffe"],
         lambda rng: "\\x" + rng.randbytes(rng.randrange(40)).hex(), default="''", can_be_key=True),
]
HSTORES = [Type("hstore", ["", "a=>NULL", '"k\\"😀"=>"v\\\\"'], hstore)]
OTHERS = [
    Type("bool", ["true", "false"], default="true"),
    Type("int2", ["-32768", "32767"], integer(15), default="-5", can_be_key=True),
    Type("int4", ["-2147483648", "0"], integer(31), default="(1 + 2)", can_be_key=True),
    Type("int8", ["-9223372036854775808", "9223372036854775807"], integer(63),
         default="9223372036854775807", can_be_key=True),
    Type("oid", ["0", "4294967295"], default="1"),
    Type("float4", FLOATS + ["3.4028235e38", "1.17549435e-38", "-3e10", "1e-45"], floating(20),
         default="1.25"),
    Type("float8", FLOATS + ["2e23", "1.7976931348623157e308", "1e-300", "5e-324"], floating(100),
         default="random()"),
    Type("text", ["", "é \"q\" \\ / 😀", "\b\t\n\f\r\x01\x1f\x7f"], text, default="'it''s'",
         can_be_key=True),
    Type("varchar(30)", ["a"], text, default="lower('A')", can_be_key=True),
    Type("char(25)", ["", "a"], text, default="'a'", can_be_key=True),
    Type('"char"', ["a", "\\351"]),
    Type("name", ["", "abc"]),
    Type("citext", ["MiXed"], text, default="'a'"),
    Type("code", ["abc"], default="'a'"),
    Type("uuid", ["00000000-0000-0000-0000-000000000000"],
         lambda rng: str(uuid.UUID(bytes=rng.randbytes(16))), default="gen_random_uuid()",
         can_be_key=True),
    Type("json", ['{"b" : 1,"a":"\\n"}', "null"], document, default="'[]'"),
    Type("jsonb", ['{"b": 1.50, "a": ["\\u001f😀"]}', '"s"', "1e-3"], document,
         default="jsonb_build_object()"),
    Type("jsonpath", ["$.a[*] ? (@ > 1)"]),
    Type("xml", ["<a b='1'>é</a>"], default="'<a/>'"),
    Type("bit(1)", ["0", "1"], default="B'1'"),
    Type("bit(10)", ["0000000101", "1000000000", "0000000000"], bits(10, 10),
         default="B'0000000101'"),
    Type("varbit(1)", ["0", "1"], lost=[""]),
    Type("varbit", ["", "0001", "100000000"], bits(0, 70), default="B'110'"),
    Type("inet", ["192.0.2.1", "2001:db8::1/64"], default="'192.0.2.1'", can_be_key=True),
    Type("cidr", ["192.0.2.0/24"]),
    Type("macaddr", ["08:00:2b:01:02:03"]),
    Type("macaddr8", ["08:00:2b:01:02:03:04:05"]),
    Type("tsvector", ["a:1 b:2A"]),
    Type("tsquery", ["a & !b"]),
    Type("ltree", ["top.science", ""]),
    Type("isbn", ["0-393-04002-X"]),
    Type("mood", ["sad", "fine", 'é "q"'], default="'happy'", can_be_key=True),
    Type("odd_mood", ["a,b"]),
    Type("pair", ['(1,"2020-01-01 00:00+02")', "(,)"]),
    Type("int4range", ["[1,5]", "empty"]),
    Type("int8range", ["(,5)"]),
    Type("numrange", ["[1.50,)"]),
    Type("daterange", ["[2020-01-01,infinity)"]),
    Type("tsrange", ["[2020-01-01 01:02:03.5,)"]),
    Type("tstzrange", ["[2020-01-01 00:00+02,2021-01-01 00:00Z]"]),
    Type("floatrange", ["[0.1,1e100]"]),
    Type("int4multirange", ["{[1,3),[5,7)}", "{}"]),
    Type("int8multirange", ["{[1,3)}"]),
    Type("nummultirange", ["{[1.5,3)}"]),
    Type("datemultirange", ["{[2020-01-01,)}"]),
    Type("tsmultirange", ["{[2020-01-01,)}"]),
    Type("tstzmultirange", ["{[2020-01-01 00:00+02,)}"]),
    Type("point", ["(1.5,2)", "(NaN,Infinity)"], points(1)),
    Type("line", ["{1,2,3}"]),
    Type("lseg", ["[(1,2),(3,4)]"], points(2)),
    Type("box", ["(1,2),(3,4)"], points(2)),
    Type("path", ["[(1,2),(3,4)]", "((1,2),(3,4),(0,0))"], points(4)),
    Type("polygon", ["((1,2),(3,4),(0,0))", "((1,2))", "((0,0),(1,1),(0,0))"], points(5)),
    Type("circle", ["<(1,2),3>"]),
    Type("pg_lsn", ["16/B374D848"]),
    Type("pg_snapshot", ["10:20:10,14"]),
    Type("txid_snapshot", ["10:20:"]),
    Type("xid", ["5"]),
    Type("xid8", ["5"]),
    Type("cid", ["5"]),
    Type("tid", ["(1,2)"]),
    Type("refcursor", ["a"]),
    Type("aclitem", ["postgres=r/postgres"]),
    Type("regrole", ["postgres"], default="to_regrole('postgres')"),
    Type("int2vector", ["1 2"]),
    Type("oidvector", ["1 2"]),
    *(Type(name, [value]) for name, value in {
        "regclass": "pg_class", "regtype": "int4", "regproc": "now", "regprocedure": "now()",
        "regoper": "||/", "regoperator": "+(int4,int4)",
        "regnamespace": "public", "regconfig": "english", "regdictionary": "simple",
        "regcollation": '"C"'}.items()),
]
ALL = NUMBERS + TIMES + INTERVALS + BINARIES + HSTORES + OTHERS

POSTGIS = [
    Type("geometry", ["POINT(1 2)", "SRID=4326;LINESTRING(0 0,1 1)", "POINT Z (1 2 3)",
                      "GEOMETRYCOLLECTION EMPTY"]),
    Type("geometry(Point,3857)", ["SRID=3857;POINT(1 2)"]),
    Type("geography", ["POINT(1 2)", "POLYGON((0 0,1 0,1 1,0 0))"]),
]
PGVECTOR = [
    Type("vector", ["[1]", "[0.1,-2.5,1e-5,3e38,12345678]"]),
    Type("vector(3)", ["[1,2,3]"]),
    Type("halfvec", ["[0.1,-2.5,65504]"]),
    Type("sparsevec", ["{}/5", "{1:0.1,3:2,17:-1,20:1e-5,300:4}/1000"], lost=["{1:1}/40000"]),
]
