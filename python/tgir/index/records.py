"""Looking up a record, and its original picture."""

from pathlib import Path

from tgir.errors import ImageError, InputError
from tgir.io.images import Box, Picture, read_picture
from tgir.io.spelling import id_spelling
from tgir.store import Reader, StoredRecord


def find_key(reader: Reader, record_id: str) -> int | None:
    """Ids are in NFC, but macOS hands out decomposed names, and a shell raw bytes."""
    if not isinstance(record_id, str):
        raise InputError(f"An id is a string, not {record_id!r}.")
    is_text = not any("\udc80" <= letter <= "\udcff" for letter in record_id)
    return (is_text and reader.key_of(record_id)) or reader.key_of(id_spelling(record_id))


def require_key(reader: Reader, record_id: str) -> int:
    if (key := find_key(reader, record_id)) is not None:
        return key
    example = "".join(f" Its ids look like {other!r}." for other in reader.ids(limit=1))
    raise InputError(f"The index has no record {reader.naming(record_id)}.{example}")


def require_record(reader: Reader, record_id: str) -> StoredRecord:
    return reader.require_records([require_key(reader, record_id)])[0]


def original_file(record: StoredRecord) -> Path:
    if record.source.file is None:
        raise ImageError(
            f"{record.id!r} was added from memory, so the index has no file for it. "
            "Pass its picture as `image`."
        )
    if not record.source.file.exists():
        raise ImageError(
            f"The original of {record.id!r} is no longer at {record.source.file}. "
            "If its folder has moved, run `tgir index` on the new one with --moved-from."
        )
    return record.source.file


def original(record: StoredRecord, enough: int | None = None, box: Box | None = None) -> Picture:
    return read_picture(original_file(record), page=record.source.page, enough=enough, box=box)
