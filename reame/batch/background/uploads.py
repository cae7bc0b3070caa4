"""Stores a file of requests, under the tags of all its lines so that each of them can erase it."""

import secrets
import shutil
from typing import BinaryIO

from reame.batch import openai_format
from reame.batch.background.records import CONTENT, FILE, file_record, using_disk
from reame.batch.store import JobRecord, JobStore, add_tags
from reame.config.private_files import open_private
from reame.errors import ConfigError, RequestError
from reame.files.inputs import read_json_lines
from reame.memory.ownership import hash_tag
from reame.protocol.wire import MOST_BODY_BYTES


def store_upload(store: JobStore, upload: BinaryIO, filename: str, tenant: str) -> JobRecord:
    file = file_record(FILE + secrets.token_hex(16), tenant, filename, "batch")
    with using_disk(), store.creating(file, [hash_tag(file.id)]) as folder:
        with open_private(folder / CONTENT) as content:
            shutil.copyfileobj(upload, content)
        try:
            rows = read_json_lines(folder / CONTENT, longest=MOST_BODY_BYTES)
            add_tags(folder, map(hash_tag, openai_format.users(rows)))
        except ConfigError as error:
            raise RequestError(f"file: {error}", "file") from None
    return file
