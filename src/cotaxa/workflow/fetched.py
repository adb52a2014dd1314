"""A download stays as it was fetched until the user deletes it from `source/`."""

import shutil
from pathlib import Path

from cotaxa.workflow.digests import file_digest, text_digest
from cotaxa.workflow.records import Record, is_published, read_records


def generation(folder: Path, step: str) -> int:
    """How often the download was deleted. It is in the digest, as the content may then differ."""
    record = read_records(folder).get(step, Record())
    is_deleted = bool(record.digest) and not is_published(folder, step, record.digest)
    return int(record.settings.get("generation", 0)) + is_deleted


def reuse(folder: Path, role: str, name: str, address: str, sha256: str | None, to: Path) -> bool:
    """Copy the file `name`, if `folder` has it unchanged from this address, and say so."""
    file, note, records = folder / name, folder / f"{name}.source", read_records(folder)
    if not (file.is_file() and note.is_file()):
        return False
    content, noted = file_digest(file), note.read_text("utf-8").split()
    # Earlier releases noted the address without its tokens, and a digest of the table's in full.
    own = {"place": text_digest(address), "content": content}
    sources = [records.get(step, Record()).source for step in (f"download.{role}", "table")]
    is_same = own in sources or (address in noted and content in noted)
    if not is_same or (sha256 or content).strip().lower() != content:
        return False
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, to)
    shutil.copyfile(note, f"{to}.source")
    return True
