"""Reads with pyarrow and pyiceberg, which have a Python of their own; see harness/lake.py."""

import json
import pickle
import sys

import pyarrow
import pyarrow.csv
import pyarrow.fs
import pyarrow.parquet
from pyiceberg.catalog.rest import RestCatalog


def file_system(s3):
    return pyarrow.fs.S3FileSystem(**s3) if s3 else pyarrow.fs.LocalFileSystem()


def names(s3, root):
    found = file_system(s3).get_file_info(
        pyarrow.fs.FileSelector(root, recursive=True, allow_not_found=True))
    return sorted(each.path.removeprefix(f"{root}/") for each in found if each.is_file)


def rows_in(files, path):
    if path.endswith(".parquet"):
        return pyarrow.parquet.read_table(path, filesystem=files, partitioning=None).to_pylist()
    with files.open_input_stream(path) as stream:
        if ".jsonl" in path:
            return [json.loads(line) for line in stream.read().splitlines()]
        return pyarrow.csv.read_csv(
            stream, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                null_values=[""], strings_can_be_null=True,
                quoted_strings_can_be_null=False)).to_pylist()


def files(s3, root):
    system = file_system(s3)
    return [rows_in(system, f"{root}/{name}") for name in names(s3, root)]


def load(catalog, name):
    return RestCatalog("test", **catalog).load_table(name)


def scan(catalog, name, **arguments):
    return load(catalog, name).scan(**arguments).to_arrow().to_pylist()


def count(catalog, name, **arguments):
    return len(load(catalog, name).scan(**arguments).to_arrow())


def planned(catalog, name, **arguments):
    """Each data file that a scan reads, with its number of delete files."""
    return {task.file.file_path: len(task.delete_files)
            for task in load(catalog, name).scan(**arguments).plan_files()}


def metadata(catalog, name):
    return json.loads(load(catalog, name).metadata.model_dump_json())


def referenced(catalog, name):
    table = load(catalog, name)
    manifests = [each for snapshot in table.snapshots() for each in snapshot.manifests(table.io)]
    return {*(snapshot.manifest_list for snapshot in table.snapshots()),
            *(manifest.manifest_path for manifest in manifests),
            *(entry.data_file.file_path for manifest in manifests
              for entry in manifest.fetch_manifest_entry(table.io))}


def append(catalog, name, rows):
    table = load(catalog, name)
    table.append(pyarrow.Table.from_pylist(rows, table.schema().as_arrow()))


def create(catalog, name, rows):
    connected = RestCatalog("test", **catalog)
    connected.create_namespace(name[0])
    connected.create_table(name, pyarrow.Table.from_pylist(rows).schema)
    append(catalog, name, rows)


def tag(catalog, name):
    table = load(catalog, name)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "kept").commit()
    return table.current_snapshot().snapshot_id


def set_property(catalog, name, key, value):
    load(catalog, name).transaction().set_properties({key: value}).commit_transaction()


def drop(catalog, name):
    RestCatalog("test", **catalog).drop_table(name)


if __name__ == "__main__":
    while sys.stdin.buffer.peek():
        function, arguments, named = pickle.load(sys.stdin.buffer)
        try:
            answer = None, globals()[function](*arguments, **named)
        except Exception as error:
            answer = repr(error), None
        pickle.dump(answer, sys.stdout.buffer, protocol=4)
        sys.stdout.buffer.flush()
